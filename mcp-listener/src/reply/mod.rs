//! What the listener answers, as plain values. The pipeline renders and sends them.

mod failure;
mod fault;
mod gate;
mod parts;
mod quirk;
mod task;

use std::time::Duration;

use mcp_testkit_core::{
    RawJson, RpcError,
    json::ObjectWriter,
    model::{Change, Content, LogMessage, Progress, Question, ResourceContents},
};
use serde::Serialize;
use serde_json::Value;

pub use failure::Failure;
pub use fault::Fault;
pub use gate::Gate;
pub(crate) use parts::{
    Blocks, Framing, Payload, Replacement, RoundState, Step, Tampering, TaskFault, WireFault,
};
pub use quirk::Quirk;
use task::TaskPlan;

/// An answer to a call, with whatever happens on the way to it.
///
/// A reply is written once for all revisions, and content fits itself to the call: text is a tool's
/// result, a resource's contents or a prompt's message. What the `after_` methods add happens in
/// the order of the calls, before the answer is sent.
///
/// ```
/// use std::time::Duration;
/// use mcp_testkit_listener::{Fault, Reply, model::Progress};
///
/// let reply = Reply::text("done")
///     .after_progress(Progress::new(1.0, Some(2.0)))
///     .after_delay(Duration::from_millis(50))
///     .with_fault(Fault::cut_after(20));
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Reply {
    pub(crate) payload: Payload,
    pub(crate) steps: Vec<Step>,
    pub(crate) faults: Vec<WireFault>,
    /// The questions to ask first, each with the key of its answer.
    pub(crate) questions: Vec<(String, Question)>,
    /// How many of the steps were added before the first question. Only a task keeps to that order.
    pub(crate) steps_before_questions: usize,
    pub(crate) round_state: Option<Box<RoundState>>,
    /// If this is set, the answer is the outcome of a task.
    pub(crate) task: Option<Box<TaskPlan>>,
    /// Whether it passes the call on even if a fault takes the place of the response.
    runs_next_responder: bool,
}

impl Reply {
    pub(crate) fn of(payload: Payload) -> Self {
        Self {
            payload,
            steps: Vec::new(),
            faults: Vec::new(),
            questions: Vec::new(),
            steps_before_questions: 0,
            round_state: None,
            task: None,
            runs_next_responder: false,
        }
    }

    /// Text.
    pub fn text(text: impl AsRef<str>) -> Self {
        Self::of(Payload::Content(Blocks {
            blocks: vec![text_block(text.as_ref())],
            ..Blocks::default()
        }))
    }

    /// A structured result, with its JSON also as text for clients that read only that.
    pub fn structured(value: impl Serialize) -> Self {
        Self::encoded(value, |json| {
            Payload::Content(Blocks {
                blocks: vec![text_block(json.as_str())],
                structured: Some(json),
                ..Blocks::default()
            })
        })
    }

    /// An image.
    pub fn image(bytes: impl AsRef<[u8]>, mime_type: &str) -> Self {
        Self::content([Content::image(bytes, mime_type)])
    }

    /// A sound.
    pub fn audio(bytes: impl AsRef<[u8]>, mime_type: &str) -> Self {
        Self::content([Content::audio(bytes, mime_type)])
    }

    /// A resource: embedded in a tool's result or a prompt, or as what `resources/read` gives.
    pub fn resource(contents: ResourceContents) -> Self {
        Self::content([Content::resource(contents)])
    }

    /// Any blocks of content.
    pub fn content(blocks: impl IntoIterator<Item = Content>) -> Self {
        Self::written_content(blocks.into_iter().map(Into::into).collect())
    }

    /// Blocks of content that are sent as they are written, with every digit of their numbers.
    pub(crate) fn written_content(blocks: Vec<RawJson>) -> Self {
        Self::of(Payload::Content(Blocks {
            blocks,
            may_need_lowering: true,
            ..Blocks::default()
        }))
    }

    /// A tool's result that says the tool failed. Other methods get an internal error.
    pub fn tool_error(message: impl AsRef<str>) -> Self {
        Self::of(Payload::Content(Blocks {
            blocks: vec![text_block(message.as_ref())],
            is_error: true,
            ..Blocks::default()
        }))
    }

    /// A JSON-RPC error.
    pub fn error(error: RpcError) -> Self {
        Self::of(Payload::Error(error))
    }

    /// The whole `result` of any method, as JSON or a type of the [`model`](crate::model). Fields
    /// that the revision requires of every result are added, and content of a kind that it lacks
    /// is converted.
    pub fn result(result: impl Serialize) -> Self {
        Self::encoded(result, Payload::Result)
    }

    /// A whole JSON-RPC envelope that goes out as it is, even if it is not valid MCP. Only its `id`
    /// is replaced with the request's, and `"jsonrpc": "2.0"` is added if it has no `jsonrpc`.
    pub fn envelope(envelope: impl Serialize) -> Self {
        Self::encoded(envelope, Payload::Envelope)
    }

    /// Leaves the answer to the next mock that matches, then the fallback, then the built-in
    /// methods. Faults and `after_` steps on this reply apply to that answer. Its questions are
    /// asked before the call goes on.
    pub fn pass() -> Self {
        Self::of(Payload::Pass)
    }

    /// Asks the client a question. The responder is then called again, and finds the answer with
    /// [`Call::answer`](crate::Call::answer). However many rounds it takes, it is one call.
    pub fn ask(key: &str, question: Question) -> Self {
        Self::of(Payload::Ask).after_asking(key, question)
    }

    /// First asks the client this question, unless it has been answered.
    pub fn after_asking(mut self, key: &str, question: Question) -> Self {
        if self.questions.is_empty() {
            self.steps_before_questions = self.steps.len();
        }
        self.questions.push((key.to_owned(), question));
        self
    }

    /// Keeps a value for the next round, which reads it with
    /// [`Call::round_state`](crate::Call::round_state). The client never sees it.
    pub fn with_round_state(mut self, state: impl Into<Value>) -> Self {
        self.round_state = Some(Box::new(RoundState(state.into())));
        self
    }

    /// First reports progress, if the client asked for it.
    pub fn after_progress(self, progress: Progress) -> Self {
        self.after(Step::Progress(progress))
    }

    /// First sends a log message, if it is severe enough for the client.
    pub fn after_log(self, message: LogMessage) -> Self {
        self.after(Step::Log(message))
    }

    /// First announces a change to every client that subscribed to it.
    pub fn after_notifying(self, change: Change) -> Self {
        self.after(Step::Notify(change))
    }

    /// First says that the user has finished at `url`, as
    /// [`Endpoint::complete_elicitation`](crate::Endpoint::complete_elicitation) does.
    pub fn after_completing_elicitation(self, url: &str) -> Self {
        self.after(Step::CompleteElicitation(url.to_owned()))
    }

    /// First waits.
    pub fn after_delay(self, delay: Duration) -> Self {
        self.after(Step::Delay {
            min: delay,
            max: delay,
        })
    }

    /// First waits until the test releases `gate`.
    pub fn after_gate(self, gate: &Gate) -> Self {
        self.after(Step::WaitAt(gate.clone()))
    }

    /// Delivers the reply with a fault. Several can be combined.
    pub fn with_fault(mut self, fault: Fault) -> Self {
        fault.apply_to(&mut self);
        self
    }

    /// Puts the answer of `other` in place of this reply's, and keeps the steps, faults and
    /// questions of both. An [`Interceptor`](crate::Interceptor) edits a reply with it.
    pub fn with_answer(mut self, mut other: Self) -> Self {
        other.round_state = other.round_state.or(self.round_state.take());
        other.inherit(self)
    }

    /// The gates that it waits at.
    pub(crate) fn gates(&self) -> impl Iterator<Item = &Gate> {
        let in_task = self.task.iter().flat_map(|plan| &plan.steps);
        self.steps
            .iter()
            .chain(in_task)
            .filter_map(|step| match step {
                Step::WaitAt(gate) => Some(gate),
                _ => None,
            })
    }

    /// Whether the client gets a tool error, a JSON-RPC error, or no answer at all.
    pub fn is_error(&self) -> bool {
        if self.replacement().is_some() {
            return true;
        }
        match &self.payload {
            Payload::Error(_) => true,
            Payload::Content(content) => content.is_error,
            Payload::Result(result) => result
                .get("isError")
                .is_some_and(|flag| flag.as_str() == "true"),
            Payload::Envelope(envelope) => envelope.get("error").is_some(),
            Payload::Pass | Payload::Ask | Payload::Empty | Payload::Listen(_) => false,
        }
    }

    fn after(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    fn encoded(value: impl Serialize, payload: impl FnOnce(RawJson) -> Payload) -> Self {
        match RawJson::encode(&value) {
            Ok(json) => Self::of(payload(json.on_one_line())),
            Err(error) => Self::error(RpcError::internal(format!(
                "The reply cannot be written as JSON: {error}"
            ))),
        }
    }

    /// The first fault that happens in place of the response.
    pub(crate) fn replacement(&self) -> Option<&Replacement> {
        self.faults.iter().find_map(|fault| match fault {
            WireFault::Replace(replacement) => Some(replacement),
            _ => None,
        })
    }

    /// Whether it leaves the answer to whoever comes next.
    pub(crate) fn passes(&self) -> bool {
        matches!(self.payload, Payload::Pass)
            && (self.runs_next_responder || self.replacement().is_none())
    }

    /// Whether it has no answer, and only asks questions.
    pub(crate) fn only_asks(&self) -> bool {
        matches!(self.payload, Payload::Ask)
    }

    /// Its questions, with those within its task.
    pub(crate) fn all_questions(&self) -> impl Iterator<Item = &(String, Question)> {
        self.questions
            .iter()
            .chain(self.task.iter().flat_map(|plan| &plan.questions))
    }

    /// Drops the questions of a reply that passes the call on, now that they are answered.
    pub(crate) fn forget_questions(&mut self) {
        self.questions.clear();
        if let Some(plan) = self.task.as_mut().filter(|plan| !plan.questions.is_empty()) {
            plan.questions.clear();
            plan.steps
                .drain(..std::mem::take(&mut plan.steps_before_questions));
        }
    }

    /// Whether it has neither steps nor faults.
    pub(crate) fn is_plain(&self) -> bool {
        self.steps.is_empty() && self.faults.is_empty()
    }

    /// Adds the steps, faults, questions and task of an `earlier` reply that passed the call on.
    /// Its steps come first.
    pub(crate) fn inherit(mut self, earlier: Self) -> Self {
        if let Some(plan) = earlier.task {
            self = self.within(*plan);
        }
        self.steps_before_questions = match earlier.questions.is_empty() {
            true => earlier.steps.len() + self.steps_before_questions,
            false => earlier.steps_before_questions,
        };
        self.steps.splice(..0, earlier.steps);
        self.faults.extend(earlier.faults);
        self.questions.extend(earlier.questions);
        self.runs_next_responder |= earlier.runs_next_responder;
        self
    }
}

fn text_block(text: &str) -> RawJson {
    ObjectWriter::with_capacity(text.len() + 32)
        .string("type", "text")
        .string("text", text)
        .finish()
}

impl From<Fault> for Reply {
    fn from(fault: Fault) -> Self {
        Self::pass().with_fault(fault)
    }
}
