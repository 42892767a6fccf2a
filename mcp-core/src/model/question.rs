//! A server's questions and a client's answers.

use serde_json::{Value, json};

use super::{Capabilities, Content, object};
use crate::{method, revision::Revision};

/// What a server can ask of a client.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum QuestionKind {
    /// Input from the user.
    Elicitation,
    /// A message from the client's language model.
    Sampling,
    /// The folders that the server may work in.
    Roots,
}

impl QuestionKind {
    /// All kinds.
    pub const ALL: &[Self] = &[Self::Elicitation, Self::Sampling, Self::Roots];

    /// The method that asks it.
    pub fn method(self) -> &'static str {
        match self {
            Self::Elicitation => method::ELICIT,
            Self::Sampling => method::CREATE_MESSAGE,
            Self::Roots => method::LIST_ROOTS,
        }
    }

    /// The capability that a client declares when it can answer.
    pub fn capability(self) -> &'static str {
        match self {
            Self::Elicitation => "elicitation",
            Self::Sampling => "sampling",
            Self::Roots => "roots",
        }
    }
}

object! {
    /// A server's question to a client, the same in both eras: a `method` and its `params`.
    Question, "method" is_string
}

impl Question {
    /// A question of this kind with any parameters.
    pub fn new(kind: QuestionKind, params: Value) -> Self {
        Self::empty()
            .with("method", kind.method())
            .with("params", params)
    }

    /// Asks the user to fill in a form that `schema` describes.
    pub fn elicit(message: &str, schema: Value) -> Self {
        Self::new(
            QuestionKind::Elicitation,
            json!({ "message": message, "requestedSchema": schema }),
        )
    }

    /// Asks the user for one line of text, which the answer holds under `field`.
    pub fn elicit_text(message: &str, field: &str) -> Self {
        Self::elicit(
            message,
            json!({
                "type": "object",
                "properties": { field: { "type": "string" } },
                "required": [field],
            }),
        )
    }

    /// Asks the client's language model to answer `prompt`.
    pub fn sample(prompt: &str, max_tokens: u32) -> Self {
        let messages = json!([{ "role": "user", "content": Content::text(prompt) }]);
        Self::new(
            QuestionKind::Sampling,
            json!({ "messages": messages, "maxTokens": max_tokens }),
        )
    }

    /// Asks for the client's roots.
    pub fn roots() -> Self {
        Self::new(QuestionKind::Roots, json!({}))
    }

    /// The method.
    pub fn method(&self) -> &str {
        object::text(&self.0, "method")
    }

    /// The kind, if it is one that the protocol has.
    pub fn kind(&self) -> Option<QuestionKind> {
        QuestionKind::ALL
            .iter()
            .copied()
            .find(|kind| kind.method() == self.method())
    }

    /// The capability, such as `elicitation.url`, that this question needs and that a client which
    /// `declared` these capabilities in `revision` does not have.
    #[doc(hidden)]
    pub fn missing_capability(
        &self,
        declared: &Capabilities,
        revision: Revision,
    ) -> Option<&'static str> {
        let kind = self.kind()?;
        let params = self.params();
        let is_elicitation = kind == QuestionKind::Elicitation;
        if !declared.has(kind.capability()) || (is_elicitation && !revision.has_elicitation()) {
            return Some(kind.capability());
        }
        let has = |mode| revision.has_question_modes() && declared.has(mode);
        let uses_tools = !params["tools"].is_null() || !params["toolChoice"].is_null();
        let needed = match kind {
            QuestionKind::Elicitation if params["mode"] == "url" => "elicitation.url",
            // A client that names no mode has forms.
            QuestionKind::Elicitation if has("elicitation.url") => "elicitation.form",
            QuestionKind::Sampling if uses_tools => "sampling.tools",
            _ => return None,
        };
        if has(needed) { None } else { Some(needed) }
    }

    pub(super) fn with_params(self, change: impl FnOnce(&mut object::Object)) -> Self {
        let mut params = self.params().as_object().cloned().unwrap_or_default();
        change(&mut params);
        self.with("params", params)
    }

    /// The parameters; null if there are none.
    pub fn params(&self) -> &Value {
        self.get("params").unwrap_or(&Value::Null)
    }
}

object! {
    /// A client's answer to a [`Question`].
    Answer
}

impl Answer {
    /// The user filled in the form.
    pub fn accept(content: Value) -> Self {
        Self::empty()
            .with("action", "accept")
            .with("content", content)
    }

    /// The user said no.
    pub fn decline() -> Self {
        Self::empty().with("action", "decline")
    }

    /// The user dismissed the form.
    pub fn cancel() -> Self {
        Self::empty().with("action", "cancel")
    }

    /// The language model `model` wrote `text`.
    pub fn sampled(model: &str, text: impl Into<String>) -> Self {
        Self::empty()
            .with("role", "assistant")
            .with("content", Content::text(text))
            .with("model", model)
            .with("stopReason", "endTurn")
    }

    /// The client's roots are at these URIs.
    pub fn roots(uris: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::empty().with(
            "roots",
            Value::from_iter(uris.into_iter().map(|uri| json!({ "uri": uri.into() }))),
        )
    }

    /// What the user did with a form: `accept`, `decline` or `cancel`.
    pub fn action(&self) -> Option<&str> {
        self.get("action")?.as_str()
    }

    /// The form's values or the sampled content; null if there is none.
    pub fn content(&self) -> &Value {
        self.get("content").unwrap_or(&Value::Null)
    }

    /// The text of a sampled message, its blocks one a line.
    pub fn text(&self) -> String {
        object::joined_text(
            self.content()
                .as_object()
                .into_iter()
                .chain(object::objects(&self.0, "content")),
        )
    }

    /// The URIs of the roots.
    pub fn root_uris(&self) -> Vec<&str> {
        object::objects(&self.0, "roots")
            .map(|root| object::text(root, "uri"))
            .collect()
    }
}
