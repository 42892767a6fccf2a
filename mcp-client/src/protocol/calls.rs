//! The waiting calls of a connection, shared among its tasks.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use mcp_testkit_core::Message;
use parking_lot::Mutex;

use super::{
    background::Background,
    pending::{DelayedFailure, PendingCalls, Recipient, Strictness},
};
use crate::error::Error;

/// How long a call whose response seems lost still waits, in case that response was a stray one.
const LOST_RESPONSE_DELAY: Duration = Duration::from_millis(750);

/// Gives out request ids, from 1. An id is also the number of its exchange in the journal, so all
/// attempts to connect share one counter, as they share the journal.
#[derive(Clone)]
pub(super) struct RequestIds(Arc<AtomicU64>);

impl RequestIds {
    pub(super) fn new() -> Self {
        Self(Arc::new(AtomicU64::new(1)))
    }

    fn take(&self) -> u64 {
        self.0.fetch_add(1, Ordering::Relaxed)
    }

    fn peek(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// [`PendingCalls`] behind a lock, with the ids and the timer that it needs. Clones share them.
///
/// The closures run under that lock. They must not write to the journal, whose observers may call
/// the client.
#[derive(Clone)]
pub(super) struct Calls {
    pending: Arc<Mutex<PendingCalls>>,
    ids: RequestIds,
    background: Background,
}

impl Calls {
    pub(super) fn new(ids: RequestIds, background: Background) -> Self {
        Self {
            pending: Arc::new(Mutex::new(PendingCalls::new())),
            ids,
            background,
        }
    }

    pub(super) fn new_id(&self) -> u64 {
        self.ids.take()
    }

    /// The id that the next request will have.
    pub(super) fn next_id(&self) -> u64 {
        self.ids.peek()
    }

    /// Asks the state machine something.
    pub(super) fn read<T>(&self, ask: impl FnOnce(&PendingCalls) -> T) -> T {
        ask(&self.pending.lock())
    }

    /// Changes the state machine, and starts the timer if that shows whose response was lost.
    pub(super) fn update<T>(&self, change: impl FnOnce(&mut PendingCalls) -> T) -> T {
        let mut pending = self.pending.lock();
        let output = change(&mut pending);
        let failure = pending.resolve_lost_response();
        drop(pending);
        if let Some(failure) = failure {
            self.fail_later(failure);
        }
        output
    }

    pub(super) fn is_waiting(&self, id: u64) -> bool {
        self.read(|pending| pending.is_waiting(id))
    }

    /// See [`PendingCalls::recipient`].
    pub(super) fn recipient(&self, id: Option<u64>, owner: Option<u64>) -> Recipient {
        self.read(|pending| pending.recipient(id, owner, self.ids.peek()))
    }

    /// See [`PendingCalls::settle`].
    pub(super) fn settle(&self, id: u64, outcome: Result<Message, Error>) {
        self.update(|pending| pending.settle(id, outcome));
    }

    /// See [`PendingCalls::lose_response`].
    pub(super) fn lose_response(&self, owner: Option<u64>, error: Error, strictness: Strictness) {
        self.update(|pending| pending.lose_response(owner, error, strictness));
    }

    fn fail_later(&self, failure: DelayedFailure) {
        let calls = self.clone();
        self.background.spawn(async move {
            tokio::time::sleep(LOST_RESPONSE_DELAY).await;
            calls.settle(failure.id, Err(failure.error));
        });
    }
}
