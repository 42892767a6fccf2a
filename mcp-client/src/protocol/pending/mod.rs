//! Decides which call a response belongs to.
//!
//! This is a state machine with no socket, lock or clock. [`Calls`](super::calls::Calls) puts it
//! behind a lock and runs its one timer.
//!
//! A call is *waiting* from [`register`](PendingCalls::register) until it is *settled*, which means
//! that it has got its response or an error, or until its caller cancels it.

#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use mcp_testkit_core::{Message, model::LogLevel};
use tokio::sync::oneshot;

use super::{call_options::CallOptions, progress::ProgressTracker};
use crate::{error::Error, hooks::Handler};

/// How many cancelled ids are remembered, to tell a late response from a second one.
const MAX_CANCELLED_IDS: usize = 256;

/// Whether a broken rule fails a call even where the server's meaning is clear.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Strictness {
    Tolerant,
    Strict,
}

/// A call that waits for its response.
pub(super) struct Waiter {
    pub(super) response: oneshot::Sender<Result<Message, Error>>,
    pub(super) options: Arc<CallOptions>,
    /// This is set if the call asked for progress.
    pub(super) progress: Option<Arc<ProgressTracker>>,
    /// The least severe logs that a stateless call asked for.
    pub(super) log_level: Option<LogLevel>,
}

/// Whom a response is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Recipient {
    /// This call, which is waiting.
    Waiting(u64),
    /// This call, which has been cancelled or has failed before its response came.
    Cancelled(u64),
    /// This call, which has already been settled.
    Settled(u64),
    /// The earlier call `id`, although the response came in the stream of `owner`, which still
    /// waits. The right response may yet follow.
    Replayed { id: u64, owner: u64 },
    /// No call that the response could be for. `owner` is set if that call still waits.
    Unknown { owner: Option<u64> },
}

/// A call that is to fail with `error`, unless its own response comes soon.
#[derive(Debug)]
pub(super) struct DelayedFailure {
    pub(super) id: u64,
    pub(super) error: Error,
}

/// A response that could not be used, and the calls that it may have been for.
struct LostResponse {
    candidates: Vec<u64>,
    error: Error,
}

/// The calls that wait for a response, by request id.
pub(super) struct PendingCalls {
    waiting: BTreeMap<u64, Waiter>,
    /// The last calls that stopped waiting before their response came, newest first.
    cancelled: VecDeque<u64>,
    /// The highest id that has dropped out of `cancelled`. Any up to it may have been cancelled.
    highest_forgotten: u64,
    /// The least severe logs that any cancelled call asked for, since those may still come.
    cancelled_log_level: Option<LogLevel>,
    lost: Option<LostResponse>,
    /// In strict mode, a broken rule that no call has failed for yet.
    unreported: Option<Error>,
    /// Why the connection ended. No call can wait after this is set.
    closed: Option<Error>,
}

impl PendingCalls {
    pub(super) fn new() -> Self {
        Self {
            waiting: BTreeMap::new(),
            cancelled: VecDeque::new(),
            highest_forgotten: 0,
            cancelled_log_level: None,
            lost: None,
            unreported: None,
            closed: None,
        }
    }

    /// Lets a call wait. It fails at once if the connection has ended, or if it is the first call
    /// since a rule was broken in strict mode.
    pub(super) fn register(&mut self, id: u64, waiter: Waiter) -> Result<(), Error> {
        if let Some(error) = &self.closed {
            return Err(error.clone());
        }
        if !waiter.options.is_own
            && let Some(error) = self.unreported.take()
        {
            return Err(error);
        }
        self.waiting.insert(id, waiter);
        Ok(())
    }

    /// The call `id`, if it is waiting.
    pub(super) fn waiter(&self, id: u64) -> Option<&Waiter> {
        self.waiting.get(&id)
    }

    pub(super) fn is_waiting(&self, id: u64) -> bool {
        self.waiting.contains_key(&id)
    }

    /// Whether the call `id` may have stopped waiting before its response came. The server may not
    /// know that yet.
    pub(super) fn may_be_cancelled(&self, id: u64) -> bool {
        !self.is_waiting(id) && (id <= self.highest_forgotten || self.cancelled.contains(&id))
    }

    /// Whether `id` is the only call that the server can be working on.
    pub(super) fn is_alone(&self, id: u64) -> bool {
        self.cancelled.is_empty() && self.waiting.keys().all(|&waiting| waiting == id)
    }

    /// The least severe logs that any call which the server may be working on has asked for.
    pub(super) fn lowest_log_level(&self) -> Option<LogLevel> {
        let levels = self.waiting.values().filter_map(|waiter| waiter.log_level);
        levels.chain(self.cancelled_log_level).min()
    }

    pub(super) fn is_closed(&self) -> bool {
        self.closed.is_some()
    }

    /// Whom a response is for.
    ///
    /// `id` is the number in its id, if that has one. `owner` is the request in whose own HTTP
    /// response it came; it can settle no other call then. The ids from 1 up to `next_id` have
    /// been given out.
    pub(super) fn recipient(&self, id: Option<u64>, owner: Option<u64>, next_id: u64) -> Recipient {
        if let Some(id) = id
            && owner.is_none_or(|owner| owner == id)
            && self.is_waiting(id)
        {
            return Recipient::Waiting(id);
        }
        let issued_id = id.filter(|id| (1..next_id).contains(id));
        let waiting_owner = owner.filter(|&owner| self.is_waiting(owner));
        match (issued_id, waiting_owner) {
            (Some(id), None) if self.may_be_cancelled(id) => Recipient::Cancelled(id),
            (Some(id), None) => Recipient::Settled(id),
            (Some(id), Some(owner)) if id < owner => Recipient::Replayed { id, owner },
            (_, owner) => Recipient::Unknown { owner },
        }
    }

    /// The handler of the call that a question is for, if that call has one of its own.
    ///
    /// On a shared stream nothing says which call that is, so the oldest with a handler is taken.
    pub(super) fn handler_for(&self, owner: Option<u64>) -> Option<Arc<dyn Handler>> {
        let handler_of = |waiter: &Waiter| waiter.options.handler.clone();
        match owner {
            Some(owner) => handler_of(self.waiter(owner)?),
            None => self.waiting.values().find_map(handler_of),
        }
    }

    /// The options of the call that a notification is for: its `owner`, or the only one that waits.
    pub(super) fn only_candidate(&self, owner: Option<u64>) -> Option<Arc<CallOptions>> {
        if let Some(owner) = owner {
            return Some(self.waiter(owner)?.options.clone());
        }
        let mut calls = self
            .waiting
            .values()
            .filter(|it| !it.options.is_subscription);
        let only = calls.next().filter(|_| calls.next().is_none())?;
        Some(only.options.clone())
    }

    /// Gives the call `id` its outcome. Nothing happens if it no longer waits.
    pub(super) fn settle(&mut self, id: u64, outcome: Result<Message, Error>) {
        if let Some(waiter) = self.waiting.remove(&id) {
            if outcome.is_err() {
                self.remember_cancelled(id, &waiter);
            }
            _ = waiter.response.send(outcome);
        }
    }

    /// Stops the call `id` from waiting. Gives `false` if it had already been settled.
    pub(super) fn cancel(&mut self, id: u64) -> bool {
        let Some(waiter) = self.waiting.remove(&id) else {
            return false;
        };
        self.remember_cancelled(id, &waiter);
        true
    }

    fn remember_cancelled(&mut self, id: u64, waiter: &Waiter) {
        if self.cancelled.len() == MAX_CANCELLED_IDS
            && let Some(oldest) = self.cancelled.pop_back()
        {
            self.highest_forgotten = self.highest_forgotten.max(oldest);
        }
        self.cancelled.push_front(id);
        let levels = waiter.log_level.into_iter();
        self.cancelled_log_level = levels.chain(self.cancelled_log_level).min();
    }

    /// Fails a call for a rule that was broken in strict mode: the call that it `concerns` if that
    /// one waits, or else all that expect a response, or else the next one.
    pub(super) fn fail_for_rule(&mut self, concerns: Option<u64>, error: Error) {
        if let Some(id) = concerns
            && self.is_waiting(id)
        {
            self.settle(id, Err(error));
            return;
        }
        let mut ids = self.expecting_response();
        ids.retain(|id| {
            self.waiter(*id)
                .is_some_and(|waiter| !waiter.options.is_own)
        });
        if ids.is_empty() {
            self.unreported.get_or_insert(error);
            return;
        }
        for id in ids {
            self.settle(id, Err(error.clone()));
        }
    }

    /// Takes the `error` of a response that cannot be used, so that its call does not hang.
    ///
    /// If the `owner` is not known, the call is found by elimination: it is the last of those now
    /// waiting to be left without a response.
    pub(super) fn lose_response(
        &mut self,
        owner: Option<u64>,
        error: Error,
        strictness: Strictness,
    ) {
        if let Some(owner) = owner {
            self.settle(owner, Err(error));
        } else if strictness == Strictness::Strict {
            self.fail_for_rule(None, error);
        } else {
            let candidates = self.expecting_response();
            self.lost = Some(LostResponse { candidates, error });
        }
    }

    /// Takes the `error` of a wrong response in the stream of `owner`, where the right one may
    /// still follow.
    pub(super) fn doubt_response(&mut self, owner: u64, error: Error, strictness: Strictness) {
        if strictness == Strictness::Strict {
            self.settle(owner, Err(error));
        } else {
            let candidates = vec![owner];
            self.lost = Some(LostResponse { candidates, error });
        }
    }

    /// Finds the call whose response was lost, once only one candidate still waits. Call this after
    /// every change.
    ///
    /// The response may have been a stray one, so the call fails only after a delay. One that went
    /// past a limit was surely the real one, and fails the call at once.
    pub(super) fn resolve_lost_response(&mut self) -> Option<DelayedFailure> {
        let lost = self.lost.as_mut()?;
        lost.candidates.retain(|id| self.waiting.contains_key(id));
        if lost.candidates.len() > 1 {
            return None;
        }
        let LostResponse { candidates, error } = self.lost.take()?;
        let id = *candidates.first()?;
        if matches!(error, Error::Limit(_)) {
            self.settle(id, Err(error));
            return None;
        }
        Some(DelayedFailure { id, error })
    }

    /// Fails all calls, now and later. The first error that closes the connection is kept.
    pub(super) fn close(&mut self, error: Error) {
        let error = self.closed.get_or_insert(error);
        for waiter in std::mem::take(&mut self.waiting).into_values() {
            _ = waiter.response.send(Err(error.clone()));
        }
    }

    /// The waiting calls, except subscriptions, which expect no prompt response.
    fn expecting_response(&self) -> Vec<u64> {
        self.waiting
            .iter()
            .filter(|(_, waiter)| !waiter.options.is_subscription)
            .map(|(id, _)| *id)
            .collect()
    }
}
