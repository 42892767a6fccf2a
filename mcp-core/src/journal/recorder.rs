//! Writing to a journal, to observers and to the log.

use std::{
    any::Any,
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use parking_lot::Mutex;

use super::{
    attachment::Attachment,
    entry::{Direction, Entry},
    log::Journal,
    observer::{Event, Observer, Verbosity},
};
use crate::{
    limits::Limits,
    mask::Masker,
    revision::{Revision, TransportKind},
    rules::{Deviation, Rule, Unchecked},
    text,
};

/// A body below this size is copied, since it may be a slice that keeps a larger buffer alive.
const COPIED_BELOW: usize = 64 * 1024;

/// An [`Entry`] that is about to be recorded. See there for the meaning of the fields.
#[doc(hidden)]
#[derive(Clone, Copy)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Draft<'a> {
    pub direction: Direction,
    pub transport: TransportKind,
    pub revision: Option<Revision>,
    pub exchange: u64,
    pub status: Option<StatusCode>,
    pub headers: Option<&'a HeaderMap>,
    pub caller: Option<&'a Arc<str>>,
}

impl Draft<'_> {
    /// A draft with nothing else known.
    pub fn new(direction: Direction, transport: TransportKind) -> Self {
        Self {
            direction,
            transport,
            revision: None,
            exchange: 0,
            status: None,
            headers: None,
            caller: None,
        }
    }
}

/// Writes to a [`Journal`], to observers and to the log. A client or a listener holds one.
#[doc(hidden)]
pub struct Recorder {
    journal: Journal,
    limits: Limits,
    observers: Vec<Arc<dyn Observer>>,
    verbosity: Verbosity,
    allowed: Vec<Rule>,
    /// The first panic in the user's code. Later ones mostly repeat it or follow from it.
    first_panic: Mutex<Option<String>>,
}

impl Recorder {
    /// Begins a journal.
    pub fn new(
        limits: &Limits,
        masker: Masker,
        observers: Vec<Arc<dyn Observer>>,
        verbosity: Verbosity,
    ) -> Self {
        Self {
            journal: Journal::new(masker),
            limits: limits.clone(),
            observers,
            verbosity,
            allowed: Vec::new(),
            first_panic: Mutex::default(),
        }
    }

    /// Lets the peer break these rules.
    #[must_use]
    pub fn allowing(mut self, rules: &[Rule]) -> Self {
        self.allowed.extend_from_slice(rules);
        self
    }

    /// Whether `deviation` is against a rule that the peer may break, and so must fail nothing.
    pub fn allows(&self, deviation: &Deviation) -> bool {
        self.allowed
            .iter()
            .any(|rule| rule.name() == deviation.rule())
    }

    /// The limits that it was given.
    #[doc(hidden)]
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// The journal that it writes to.
    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    /// Records what went over the wire.
    pub fn record(&self, draft: Draft<'_>, body: &Bytes) {
        self.record_with(draft, body, None);
    }

    /// Like [`record`](Self::record), and keeps `attachment` with the entry.
    pub fn record_with(
        &self,
        draft: Draft<'_>,
        body: &Bytes,
        attachment: Option<Arc<dyn Attachment>>,
    ) {
        let origin = self.journal.origin();
        let large_body = (body.len() >= COPIED_BELOW).then(|| Box::new(body.clone()));
        let small_body = if large_body.is_some() { &[][..] } else { body };
        let copied = pack(draft.headers, small_body);
        let entry = Entry {
            origin: origin.clone(),
            elapsed: origin.started.elapsed(),
            direction: draft.direction,
            transport: draft.transport,
            revision: draft.revision,
            exchange: draft.exchange,
            status: draft.status,
            caller: draft.caller.cloned(),
            headers_end: copied.len() - small_body.len(),
            copied,
            large_body,
            attachment,
        };
        self.tell_observers(&Event::Message(&entry));
        if self.verbosity == Verbosity::Debug {
            self.log(Verbosity::Debug, format_args!("{entry}"));
        }
        self.journal.add_entry(entry, &self.limits);
    }

    /// Records a rule that was broken in `revision`, and gives it back as the journal has it.
    pub fn deviate(&self, deviation: Deviation, revision: Revision) -> Deviation {
        let deviation = deviation.recorded(revision, self.journal.masker());
        if self.allows(&deviation) {
            self.log(Verbosity::Info, format_args!("allowed: {deviation}"));
            self.journal.add_allowed(&deviation);
            return deviation;
        }
        self.tell_observers(&Event::Deviation(&deviation));
        self.log(Verbosity::Warn, format_args!("{deviation}"));
        self.journal.add_deviation(&deviation);
        deviation
    }

    /// Gives `deviation` as the journal would have it, without recording it.
    pub fn as_recorded(&self, deviation: Deviation, revision: Revision) -> Deviation {
        deviation.recorded(revision, self.journal.masker())
    }

    /// Records that `subject` could not be checked, and why.
    pub fn note_unchecked(&self, subject: impl fmt::Display, reason: impl fmt::Display) {
        let unchecked = Unchecked::new(subject, reason, self.journal.masker());
        if self.journal.add_unchecked(&unchecked) {
            self.log(Verbosity::Warn, format_args!("{unchecked}"));
        }
    }

    /// Logs a line, masked, to `tracing` and to observers.
    pub fn log(&self, level: Verbosity, line: fmt::Arguments<'_>) {
        if level > self.verbosity {
            return;
        }
        let line = self
            .journal
            .masker()
            .excerpt(line.to_string().as_bytes(), 2000);
        match level {
            Verbosity::Error => tracing::error!(target: "mcp_testkit", "{line}"),
            Verbosity::Warn => tracing::warn!(target: "mcp_testkit", "{line}"),
            Verbosity::Info => tracing::info!(target: "mcp_testkit", "{line}"),
            Verbosity::Debug => tracing::debug!(target: "mcp_testkit", "{line}"),
        }
        self.tell_observers(&Event::Log(level, &line));
    }

    /// Keeps a panic of the user's code, so that its test can fail. Gives its description, masked.
    pub fn note_panic(&self, who: &str, panic: &dyn Any) -> String {
        let description = format!("{who} panicked: {}", text::panic_message(panic));
        let description = self.journal.masker().mask(&description);
        self.first_panic
            .lock()
            .get_or_insert_with(|| description.clone());
        description
    }

    /// The first panic that was noted.
    pub fn first_panic(&self) -> Option<String> {
        self.first_panic.lock().clone()
    }

    /// Forgets the panic that was noted.
    pub fn forget_panic(&self) {
        *self.first_panic.lock() = None;
    }

    fn tell_observers(&self, event: &Event<'_>) {
        for observer in &self.observers {
            // It mostly runs in a task of ours, where a panic would end that task and fail nothing.
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| observer.observe(event))) {
                self.note_panic("an observer", &*panic);
            }
        }
    }
}

/// The headers as `name:value` lines and then the body, in one allocation.
fn pack(headers: Option<&HeaderMap>, body: &[u8]) -> Box<[u8]> {
    let size = |headers: &HeaderMap| {
        headers
            .iter()
            .map(|(name, value)| name.as_str().len() + value.len() + 2)
            .sum()
    };
    let mut lines = Vec::with_capacity(headers.map_or(0, size) + body.len());
    for (name, value) in headers.into_iter().flatten() {
        lines.extend_from_slice(name.as_str().as_bytes());
        lines.push(b':');
        lines.extend_from_slice(value.as_bytes());
        lines.push(b'\n');
    }
    lines.extend_from_slice(body);
    lines.into()
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Recorder").field(&self.journal).finish()
    }
}

impl fmt::Debug for Draft<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Draft")
            .field("direction", &self.direction)
            .finish_non_exhaustive()
    }
}
