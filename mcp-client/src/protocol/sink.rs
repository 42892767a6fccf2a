//! The sending end of a stream of events.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use mcp_testkit_core::{
    Limits, RawJson,
    budget::{Backlog, Held},
};
use tokio::sync::mpsc;

/// Takes events for the user. It never waits, and counts the events that find the queue full.
#[derive(Clone)]
pub(crate) struct Sink<T> {
    sender: mpsc::Sender<(T, Held)>,
    missed: Arc<AtomicU64>,
    backlog: Backlog,
    limits: Limits,
}

impl<T> Sink<T> {
    pub(crate) fn new(
        sender: mpsc::Sender<(T, Held)>,
        missed: Arc<AtomicU64>,
        limits: Limits,
    ) -> Self {
        Self {
            sender,
            missed,
            backlog: Backlog::default(),
            limits,
        }
    }

    /// Queues an event, which counts as large as the `json` that it was made from.
    pub(super) fn send(&self, event: T, json: &RawJson) {
        let held = self.backlog.hold(json.decoded_bytes(), &self.limits);
        if !held.is_ok_and(|held| self.sender.try_send((event, held)).is_ok()) {
            self.missed.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Whether the user still holds the receiving end.
    pub(super) fn is_wanted(&self) -> bool {
        !self.sender.is_closed()
    }
}
