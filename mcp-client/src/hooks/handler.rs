//! The trait through which the user answers a server's questions.

use async_trait::async_trait;
use mcp_testkit_core::{
    RpcError,
    model::{Answer, Capabilities, Question, QuestionKind},
};
use serde_json::json;

/// Answers a server's questions, in either era: elicitation, sampling and roots.
///
/// An async closure that takes a [`Question`] is a handler, and [`Answers`] gives fixed ones. Where
/// an accepted form leaves out a field that has a default, the client fills it in. One that panics
/// fails the test; see [`Client::verify`](crate::Client::verify).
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
pub struct Answers(Vec<(QuestionKind, Answer)>);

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

    /// Answers every request for the roots with these URIs.
    pub fn roots(self, uris: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(QuestionKind::Roots, Answer::roots(uris))
    }

    fn with(mut self, kind: QuestionKind, answer: Answer) -> Self {
        self.0.push((kind, answer));
        self
    }
}

#[async_trait]
impl Handler for Answers {
    async fn answer(&self, question: Question) -> Result<Answer, RpcError> {
        // The answer that was set last wins.
        for (kind, answer) in self.0.iter().rev() {
            if question.kind() == Some(*kind) {
                return Ok(answer.clone());
            }
        }
        Err(RpcError::method_not_found(question.method()))
    }

    fn capabilities(&self) -> Capabilities {
        declaring(self.0.iter().map(|(kind, _)| *kind))
    }
}
