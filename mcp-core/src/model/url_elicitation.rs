//! Elicitation that sends the user to a URL, since 2025-11-25.

use serde_json::{Value, json};

use super::{Answer, Question, QuestionKind};
use crate::wire::RpcError;

impl Question {
    /// Asks the user to open `url`, for input that must not pass through the client.
    pub fn elicit_url(message: &str, url: &str) -> Self {
        let params = json!({ "mode": "url", "message": message, "url": url });
        Self::new(QuestionKind::Elicitation, params)
    }

    /// The URL that the user is to open, if this asks for that.
    pub fn url(&self) -> Option<&str> {
        let params = self.params();
        params["url"].as_str().filter(|_| params["mode"] == "url")
    }

    /// The id by which a server of 2025-11-25 says that the user has finished at the URL.
    pub fn elicitation_id(&self) -> Option<&str> {
        self.params()["elicitationId"].as_str()
    }

    /// Sets the id. Without one, the listener makes it up.
    #[must_use]
    pub fn with_elicitation_id(self, id: &str) -> Self {
        self.with_params(|params| _ = params.insert("elicitationId".into(), id.into()))
    }
}

impl Answer {
    /// The user agreed to open the URL.
    pub fn consent() -> Self {
        Self::decline().with("action", "accept")
    }
}

impl RpcError {
    /// The error by which a server of 2025-11-25 has the user open these URLs before the call is
    /// sent again. Each question is a [`Question::elicit_url`].
    pub fn url_elicitation_required(questions: impl IntoIterator<Item = Question>) -> Self {
        let elicitations = Value::from_iter(questions.into_iter().map(|it| it.params().clone()));
        let message = "The user must first finish at a URL";
        Self::new(Self::URL_ELICITATION_REQUIRED, message)
            .with_data(json!({ "elicitations": elicitations }))
    }

    /// The questions in such an error. Any other error has none.
    pub fn elicitations(&self) -> Vec<Question> {
        let data = self
            .data()
            .filter(|_| self.code() == Self::URL_ELICITATION_REQUIRED);
        let listed = data.and_then(|data| data.get("elicitations")?.decode_small().ok());
        let question = |params| Question::new(QuestionKind::Elicitation, params);
        let listed: Vec<Value> = listed.unwrap_or_default();
        listed.into_iter().map(question).collect()
    }
}
