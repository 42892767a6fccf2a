//! The trait through which the user answers a server's questions.

use async_trait::async_trait;
use mcp_testkit_core::{
    RpcError,
    model::{Answer, Capabilities, Content, Question, QuestionKind},
};
use serde_json::{Value, json};

/// Answers a server's questions, in either era: elicitation, sampling and roots.
///
/// An async closure that takes a [`Question`] is a handler, and [`Answers`] gives fixed ones. Where
/// an accepted form leaves out a field that has a default, the client fills it in. One that panics
/// fails the test; see [`Client::verify`](crate::Client::verify). If the server withdraws its
/// question, the handler's future is dropped.
///
/// ```
/// use mcp_testkit_client::model::{Answer, Question, QuestionKind};
/// use mcp_testkit_client::{Handler, RpcError, async_trait};
///
/// struct Cautious;
///
/// #[async_trait]
/// impl Handler for Cautious {
///     async fn answer(&self, question: Question) -> Result<Answer, RpcError> {
///         match question.kind() {
///             Some(QuestionKind::Elicitation) => Ok(Answer::decline()),
///             _ => Err(RpcError::method_not_found(question.method())),
///         }
///     }
/// }
/// ```
#[async_trait]
pub trait Handler: Send + Sync + 'static {
    /// Answers one question.
    async fn answer(&self, question: Question) -> Result<Answer, RpcError>;

    /// Says which kinds of question the client declares. By default it declares all three.
    fn capabilities(&self) -> Capabilities {
        declaring(QuestionKind::ALL.iter().copied())
    }
}

mcp_testkit_core::forward_through_pointers! {
    #[async_trait]
    impl Handler beside closures {
        fn capabilities(&self) -> Capabilities;
        async fn answer(&self, question: Question) -> Result<Answer, RpcError>;
    }
}

fn declaring(kinds: impl IntoIterator<Item = QuestionKind>) -> Capabilities {
    let mut capabilities = Capabilities::new();
    for kind in kinds {
        capabilities = capabilities.with(kind.capability(), json!({}));
    }
    capabilities
}

#[async_trait]
impl<F, Fut> Handler for F
where
    F: Fn(Question) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<Answer, RpcError>> + Send,
{
    async fn answer(&self, question: Question) -> Result<Answer, RpcError> {
        self(question).await
    }
}

/// A [`Handler`] with one fixed answer for each kind of question. It declares only those kinds.
///
/// ```
/// use mcp_testkit_client::{Answers, Client, model::Answer};
///
/// let answers = Answers::new().elicitation(Answer::accept(serde_json::json!({ "name": "Ada" })));
/// let builder = Client::builder().handler(answers);
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Answers {
    by_kind: Vec<(QuestionKind, Answer)>,
    for_url: Option<Answer>,
    tool_use: Option<Answer>,
}

impl Answers {
    /// Starts with no answers.
    pub fn new() -> Self {
        Self::default()
    }

    /// Answers every form with this.
    pub fn elicitation(self, answer: Answer) -> Self {
        self.with(QuestionKind::Elicitation, answer)
    }

    /// Answers every request for a model's message with this text.
    pub fn sampling(self, text: &str) -> Self {
        self.with(QuestionKind::Sampling, Answer::sampled("mcp-testkit", text))
    }

    /// Answers every request to open a URL with this, such as [`Answer::consent`].
    pub fn url_elicitation(mut self, answer: Answer) -> Self {
        self.for_url = Some(answer);
        self
    }

    /// Has the model use this tool when it is offered. Once the tool's result is there, the model
    /// answers with the text of [`sampling`](Self::sampling).
    pub fn tool_use(mut self, name: &str, input: Value) -> Self {
        let tool_use = Content::tool_use("use-1", name, input);
        self.tool_use = Some(Answer::using_tools("mcp-testkit", [tool_use]));
        self
    }

    /// The use of a tool that answers `question`, if there is one.
    fn tool_use_for(&self, question: &Question) -> Option<&Answer> {
        let answer = self.tool_use.as_ref()?;
        let uses = answer.tool_uses();
        let (name, _) = uses.first()?.as_tool_use()?;
        let is_offered = question.tools().iter().any(|tool| tool.name() == name);
        let is_forbidden = question.params()["toolChoice"]["mode"] == "none";
        (is_offered && !is_forbidden && question.tool_results().is_empty()).then_some(answer)
    }

    /// Answers every request for the roots with these URIs.
    pub fn roots(self, uris: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(QuestionKind::Roots, Answer::roots(uris))
    }

    fn with(mut self, kind: QuestionKind, answer: Answer) -> Self {
        self.by_kind.push((kind, answer));
        self
    }
}

#[async_trait]
impl Handler for Answers {
    async fn answer(&self, question: Question) -> Result<Answer, RpcError> {
        let for_url = self.for_url.as_ref().filter(|_| question.url().is_some());
        if let Some(answer) = for_url.or_else(|| self.tool_use_for(&question)) {
            return Ok(answer.clone());
        }
        // The answer that was set last wins.
        for (kind, answer) in self.by_kind.iter().rev() {
            if question.kind() == Some(*kind) {
                return Ok(answer.clone());
            }
        }
        Err(RpcError::method_not_found(question.method()))
    }

    fn capabilities(&self) -> Capabilities {
        let mut declared = declaring(self.by_kind.iter().map(|(kind, _)| *kind));
        if self.for_url.is_some() {
            let modes = match declared.has("elicitation") {
                true => json!({ "form": {}, "url": {} }),
                false => json!({ "url": {} }),
            };
            declared = declared.with("elicitation", modes);
        }
        if self.tool_use.is_some() {
            declared = declared.with("sampling", json!({ "tools": {} }));
        }
        declared
    }
}
