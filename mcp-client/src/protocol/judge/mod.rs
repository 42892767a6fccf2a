//! Judges the server. Every deviation that the client records is recorded in this folder.
//!
//! | File | Judges |
//! |---|---|
//! | [`messages`] | each request and notification, with [`progress`] and [`changes`] |
//! | [`responses`] | the ids of responses |
//! | [`results`] | each answer to a request, with [`errors`] |
//! | [`tasks`] | the beginning, states and questions of a task |
//! | [`tools`] | the tools of a list, with `output` for their results |
//! | [`http`] | statuses, headers and streams |
//! | [`probe`] | nothing: it finds the answers to the probe that are not to be judged |
//!
//! [`asked`] remembers what the client has asked for. To add a rule, name it in core, check it in
//! one of those files, and choose its effect by the method of [`Judge`] that records it. The answers
//! to raw messages are not judged.

mod asked;
mod changes;
pub(super) mod errors;
pub(super) mod http;
pub(super) mod messages;
#[cfg(feature = "schema")]
pub(super) mod output;
pub(super) mod probe;
pub(super) mod progress;
mod recent;
pub(super) mod responses;
pub(crate) mod results;
mod rules;
pub(super) mod tasks;
pub(super) mod tools;

use std::sync::Arc;

use mcp_testkit_core::{
    Deviation, Masker, Message, RawJson, Revision, TransportKind, journal::Recorder, method,
    model::Capabilities,
};
use parking_lot::Mutex;

use self::{asked::Asked, recent::Recent};
use super::{call_options::CallOptions, calls::Calls, pending::Strictness, session::Session};
use crate::{error::Error, hooks::Options};

/// How much of the server's text a deviation quotes.
const MAX_EXCERPT_BYTES: usize = 200;

/// A request of ours, as its answer is judged.
pub(super) struct SentRequest<'a> {
    pub(super) id: u64,
    pub(super) method: &'a str,
    pub(super) params: Option<&'a RawJson>,
    pub(super) session: &'a Session,
    pub(super) options: &'a CallOptions,
}

impl SentRequest<'_> {
    /// Whether it asks a server of unknown era if it is stateless.
    pub(super) fn is_probe(&self) -> bool {
        self.session.is_proposal() && self.method == method::DISCOVER
    }

    fn param(&self, key: &str) -> Option<RawJson> {
        self.params?.get(key)
    }
}

/// A request or notification of the server's, and where it came.
#[derive(Clone, Copy)]
pub(super) struct Arrival<'a> {
    pub(super) message: &'a Message,
    pub(super) session: &'a Session,
    /// The request in whose own HTTP response it came.
    pub(super) owner: Option<u64>,
}

impl Arrival<'_> {
    fn method(&self) -> &str {
        self.message.method().unwrap_or_default()
    }

    fn param(&self, key: &str) -> Option<RawJson> {
        self.message.params()?.get(key)
    }
}

/// What the server has sent in its session, as far as later messages are judged by it.
#[derive(Default)]
struct History {
    /// The ids of its requests, each with the owner of that request.
    request_ids: Recent<Option<u64>>,
    /// The ids of its events, each with the size of that event.
    event_ids: Recent<usize>,
    /// For each cursor of a list, whether the page that gave it was public.
    public_cursors: Recent<bool>,
    /// How its tasks have ended, by their ids.
    task_endings: Recent<tasks::Ending>,
}

/// Records the rules that the server breaks, and fails calls for them as the mode demands.
///
/// Recording runs the user's observers, which may call the client. So hold no lock while judging.
pub(crate) struct Judge {
    recorder: Arc<Recorder>,
    calls: Calls,
    is_strict: bool,
    transport: TransportKind,
    /// What the client can do.
    declared: Capabilities,
    /// The revision whose sections deviations cite.
    revision: Mutex<Revision>,
    asked: Asked,
    history: Mutex<History>,
    /// What came before a revision was agreed on, each message with its owner.
    early_messages: Mutex<Vec<(Message, Option<u64>)>>,
}

impl Judge {
    pub(super) fn new(
        recorder: Arc<Recorder>,
        calls: Calls,
        options: &Options,
        transport: TransportKind,
    ) -> Self {
        Self {
            recorder,
            calls,
            is_strict: options.strict,
            transport,
            declared: options.declared_capabilities(),
            revision: Mutex::new(options.revision.unwrap_or(Revision::LATEST)),
            asked: Asked::default(),
            history: Mutex::default(),
            early_messages: Mutex::default(),
        }
    }

    pub(super) fn asked(&self) -> &Asked {
        &self.asked
    }

    /// Says that a new session is being asked for, in which the server's ids begin anew.
    pub(super) fn propose_session(&self, revision: Revision) {
        self.set_revision(revision);
        *self.history.lock() = History::default();
    }

    /// Says which revision is in use from now on.
    pub(super) fn set_revision(&self, revision: Revision) {
        *self.revision.lock() = revision;
    }

    fn revision(&self) -> Revision {
        *self.revision.lock()
    }

    /// Whether all of the server's messages come on one stream, and so in the order of sending.
    fn has_shared_stream(&self) -> bool {
        self.transport != TransportKind::Http
    }

    /// Whether `error` fails calls even where their meaning is clear.
    pub(super) fn strictness_about(&self, error: &Error) -> Strictness {
        let is_allowed =
            matches!(error, Error::Deviation(deviation) if self.recorder.allows(deviation));
        if self.is_strict && !is_allowed {
            Strictness::Strict
        } else {
            Strictness::Tolerant
        }
    }

    /// The start of something that the server sent, masked and safe to print.
    pub(super) fn excerpt(&self, text: impl AsRef<[u8]>) -> String {
        self.masker().excerpt(text.as_ref(), MAX_EXCERPT_BYTES)
    }

    fn masker(&self) -> &Masker {
        self.recorder.journal().masker()
    }

    fn record(&self, deviation: Deviation) -> Deviation {
        self.recorder.deviate(deviation, self.revision())
    }

    /// Records a rule that fails no call, not even in strict mode.
    fn record_only(&self, deviation: Deviation) {
        self.record(deviation);
    }

    /// Records a rule that is found while a stream is read, away from any caller. In strict mode it
    /// fails the call that it `concerns`, or else all that wait, or else the next one.
    fn report(&self, deviation: Deviation, concerns: Option<u64>) {
        self.report_all([deviation], concerns);
    }

    /// Like [`report`](Self::report), for all the `deviations` of one message. Calls fail once.
    fn report_all(&self, deviations: impl IntoIterator<Item = Deviation>, concerns: Option<u64>) {
        if let Err(error) = self.tolerate_all(deviations, &CallOptions::default()) {
            self.calls
                .update(|pending| pending.fail_for_rule(concerns, error));
        }
    }

    /// Records a rule that is found within a call. In strict mode it is that call's error.
    fn tolerate(&self, deviation: Deviation) -> Result<(), Error> {
        let deviation = self.record(deviation);
        if self.is_strict && !self.recorder.allows(&deviation) {
            return Err(Error::Deviation(deviation));
        }
        Ok(())
    }

    /// Records all the `deviations` of one answer. In strict mode the first that is not allowed is
    /// the error of the call, unless its `options` say that the client made it for itself.
    fn tolerate_all(
        &self,
        deviations: impl IntoIterator<Item = Deviation>,
        options: &CallOptions,
    ) -> Result<(), Error> {
        let mut outcome = Ok(());
        for deviation in deviations {
            outcome = outcome.and(self.tolerate(deviation));
        }
        if options.is_own { Ok(()) } else { outcome }
    }

    /// Records all the `deviations` of an answer that has lost its meaning. The one at `cause` is
    /// the call's error.
    fn fatal_among(&self, mut deviations: Vec<Deviation>, cause: usize) -> Error {
        let error = self.fatal(deviations.remove(cause));
        for deviation in deviations {
            self.record_only(deviation);
        }
        error
    }

    /// Records a rule that ends a call in either mode, and gives the call's error.
    fn fatal(&self, deviation: Deviation) -> Error {
        Error::Deviation(self.record(deviation))
    }
}
