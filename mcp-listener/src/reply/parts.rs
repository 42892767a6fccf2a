//! What a reply is made of: its payload, the steps before it, and the faults in sending it.

use std::{fmt, time::Duration};

use http::{HeaderMap, StatusCode};
use mcp_testkit_core::{
    RawJson, RpcError,
    model::{Change, LogMessage, Progress},
};
use serde_json::Value;

use super::gate::Gate;

/// What the response says, before it is rendered for a method and a revision.
#[derive(Debug, Clone)]
pub(crate) enum Payload {
    /// Nothing: a later mock, the fallback or a built-in method answers.
    Pass,
    /// Nothing yet: the responder runs again once its questions are answered.
    Ask,
    /// The smallest valid result of the method.
    Empty,
    Content(Blocks),
    Result(RawJson),
    Error(RpcError),
    Envelope(RawJson),
    /// A stream of these changes, in place of a response.
    Listen(Vec<Change>),
}

/// Content that can become a tool's result, a resource's contents or a prompt's messages.
#[derive(Debug, Clone, Default)]
pub(crate) struct Blocks {
    pub(crate) blocks: Vec<RawJson>,
    /// Whether a block may be of a kind that some revision lacks.
    pub(crate) may_need_lowering: bool,
    pub(crate) structured: Option<RawJson>,
    pub(crate) is_error: bool,
}

/// Something that happens before the response is sent.
#[derive(Debug, Clone)]
pub(crate) enum Step {
    Progress(Progress),
    Log(LogMessage),
    Notify(Change),
    CompleteElicitation(String),
    Delay { min: Duration, max: Duration },
    WaitAt(Gate),
    Ping,
    StdoutNoise(String),
    StderrFlood { bytes: usize },
}

/// A fault in how the response is sent, or in place of sending it.
#[derive(Debug, Clone)]
pub(crate) enum WireFault {
    Replace(Replacement),
    Tamper(Tampering),
    Frame(Framing),
    Interrupt { retry: Duration },
    AnswerAfterCancel,
    SendTwice,
    Task(TaskFault),
}

/// What happens in place of a task's outcome.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum TaskFault {
    NeverEnds,
    Vanishes,
    FailsLate,
}

/// What happens in place of the response.
#[derive(Debug, Clone)]
pub(crate) enum Replacement {
    Hang,
    EndlessProgress { interval: Duration },
    Status(Box<HttpAnswer>),
    ExpireSession,
    EndStream,
    Reset,
}

/// An HTTP response that carries no message.
#[derive(Debug, Clone)]
pub(crate) struct HttpAnswer {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) body: String,
}

/// Changes to the text of the response.
#[derive(Debug, Clone)]
pub(crate) enum Tampering {
    BrokenJson,
    WrongId,
    StringId,
    NullId,
    Pad(usize),
    NextCursor(Value),
}

/// Changes to how the response travels.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Framing {
    Stream,
    Crlf,
    SplitData,
    Comments,
    NoEventName,
    EmptyEvent,
    KeepOpen,
    Charset,
    Gzip,
    Cut(usize),
    Drip(Duration),
    /// Drips only where a reader is likely to trip, so that a large message takes no longer.
    DripInParts,
}

/// A responder's own state. It may hold anything, so `Debug` does not show it.
#[derive(Clone)]
pub(crate) struct RoundState(pub(crate) Value);

impl fmt::Debug for RoundState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl WireFault {
    /// Whether it answers with an HTTP status of its own.
    pub(crate) fn sets_status(&self) -> bool {
        matches!(
            self,
            Self::Replace(Replacement::Status(_) | Replacement::ExpireSession)
        )
    }

    /// The fault as its user wrote it, for messages.
    pub(crate) fn name(&self) -> String {
        let name = match self {
            Self::Replace(Replacement::Status(answer)) => {
                return format!("status {}", answer.status.as_u16());
            }
            Self::Replace(Replacement::Hang) => "hang",
            Self::Replace(Replacement::EndlessProgress { .. }) => "endless_progress",
            Self::Replace(Replacement::ExpireSession) => "expired_session",
            Self::Replace(Replacement::EndStream) => "end_stream",
            Self::Replace(Replacement::Reset) => "reset",
            Self::Interrupt { .. } => "interrupt",
            Self::AnswerAfterCancel => "answer_after_cancel",
            Self::SendTwice => "doubled_response",
            Self::Task(TaskFault::NeverEnds) => "task_never_ends",
            Self::Task(TaskFault::Vanishes) => "task_vanishes",
            Self::Task(TaskFault::FailsLate) => "task_fails_late",
            Self::Tamper(Tampering::BrokenJson) => "broken_json",
            Self::Tamper(Tampering::WrongId) => "wrong_id",
            Self::Tamper(Tampering::StringId) => "string_id",
            Self::Tamper(Tampering::NullId) => "null_id",
            Self::Tamper(Tampering::Pad(_)) => "oversized",
            Self::Tamper(Tampering::NextCursor(_)) => "next_cursor",
            Self::Frame(Framing::Stream) => "event_stream",
            Self::Frame(Framing::Crlf) => "crlf",
            Self::Frame(Framing::SplitData) => "split_data",
            Self::Frame(Framing::Comments) => "comments",
            Self::Frame(Framing::NoEventName) => "no_event_name",
            Self::Frame(Framing::EmptyEvent) => "empty_event",
            Self::Frame(Framing::KeepOpen) => "keep_open",
            Self::Frame(Framing::Charset) => "charset",
            Self::Frame(Framing::Gzip) => "gzip",
            Self::Frame(Framing::Cut(_)) => "cut_after",
            Self::Frame(Framing::Drip(_) | Framing::DripInParts) => "drip",
        };
        name.to_owned()
    }
}
