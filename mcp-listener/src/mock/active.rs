//! A mock while it is mounted.

use std::{
    cmp::Reverse,
    collections::HashMap,
    sync::{Arc, Weak},
    time::Instant,
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Mock, responder::Responder};
use crate::{call::Call, shared::Shared};

/// A mounted mock with its counts, which stay exact whatever the journal has dropped.
pub(crate) struct ActiveMock {
    pub(crate) mock: Mock,
    pub(crate) rank: Rank,
    mounting: Arc<Mounting>,
    counts: Mutex<Counts>,
}

/// What the mocks of one `mount` share.
pub(super) struct Mounting {
    /// Its endpoint never uses this number again, not even after a reset.
    pub(super) id: u64,
    pub(super) endpoint: Weak<Shared>,
    /// Whether they come before all other mocks, whatever the priority.
    pub(super) overrides: bool,
    /// Signalled when one of the mocks takes a call.
    pub(super) call_taken: Notify,
}

/// A mock's place in the order of trying, lowest first. No two mocks of an endpoint have the same.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Rank {
    /// The id of its mounting if that overrides, so that the latest such comes first.
    overriding: Reverse<Option<u64>>,
    priority: Reverse<i32>,
    mounting_id: u64,
    number: u64,
}

struct Counts {
    /// The calls that matched, whether or not it took them.
    matched: u64,
    taken: u64,
    first_call: Option<FirstCall>,
    random: fastrand::Rng,
}

/// When a mock took its first call.
#[derive(Clone, Copy)]
pub(super) struct FirstCall {
    /// The call's place in the order of arrival. It says nothing about another endpoint's calls.
    pub(super) exchange: u64,
    pub(super) taken_at: Instant,
}

/// How many calls each `per_session` mock has taken in one session.
#[derive(Default)]
struct TakenInSession(HashMap<Rank, u64>);

/// A call that a mock has taken.
pub(crate) struct Taken {
    /// Who answers it. A mock with no responder only counts.
    pub(crate) responder: Option<Arc<dyn Responder>>,
}

impl ActiveMock {
    /// `number` counts the mocks that were mounted since the last reset.
    pub(super) fn new(mock: Mock, mounting: Arc<Mounting>, number: u64, seed: u64) -> Self {
        // Each mock has a generator of its own, so that calls to others do not change its draws.
        let random = fastrand::Rng::with_seed(seed ^ number.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let priority = Reverse(mock.effective_priority());
        Self {
            mock,
            rank: Rank {
                overriding: Reverse(mounting.overrides.then_some(mounting.id)),
                priority,
                mounting_id: mounting.id,
                number,
            },
            mounting,
            counts: Mutex::new(Counts {
                matched: 0,
                taken: 0,
                first_call: None,
                random,
            }),
        }
    }

    /// Takes and counts the call, if it matches and it is one that the mock wants.
    pub(crate) fn take(&self, call: &Call) -> Option<Taken> {
        if !self.mock.matches(call) {
            return None;
        }
        let mut taken_before = self.count(call)?;
        self.mounting.call_taken.notify_waiters();
        if self.mock.per_session {
            taken_before = call.session_state(|TakenInSession(counts)| {
                let count = counts.entry(self.rank).or_default();
                *count += 1;
                *count - 1
            });
        }
        Some(Taken {
            responder: self.mock.responder_after(taken_before).cloned(),
        })
    }

    /// Counts a call that matches. If the mock takes it, this gives how many it took before.
    fn count(&self, call: &Call) -> Option<u64> {
        let mock = &self.mock;
        let mut counts = self.counts.lock();
        counts.matched += 1;
        let is_used_up = mock.up_to.is_some_and(|max| counts.taken >= max);
        let is_selected = mock.on_call.is_empty() || mock.on_call.contains(&counts.matched);
        if is_used_up || !is_selected {
            return None;
        }
        if mock
            .chance
            .is_some_and(|chance| counts.random.f64() >= chance)
        {
            return None;
        }
        if counts.first_call.is_none() {
            let exchange = call.reply_channel().exchange();
            counts.first_call = Some(FirstCall {
                exchange,
                taken_at: Instant::now(),
            });
        }
        counts.taken += 1;
        Some(counts.taken - 1)
    }

    /// The mock as a message names it, masked as its endpoint masks.
    pub(crate) fn describe(&self) -> String {
        match self.mounting.endpoint.upgrade() {
            Some(endpoint) => self.mock.describe(endpoint.masker()),
            None => self.mock.to_string(),
        }
    }

    pub(super) fn taken(&self) -> u64 {
        self.counts.lock().taken
    }

    pub(super) fn first_call(&self) -> Option<FirstCall> {
        self.counts.lock().first_call
    }

    /// A name that its endpoint never gives to another mock.
    pub(super) fn id(&self) -> String {
        format!("{}-{}", self.rank.mounting_id, self.rank.number)
    }

    pub(super) fn mounting_id(&self) -> u64 {
        self.mounting.id
    }

    pub(super) fn shares_endpoint_with(&self, other: &Self) -> bool {
        self.mounting.endpoint.ptr_eq(&other.mounting.endpoint)
    }
}
