//! The tasks that an endpoint holds. They belong to a caller, and to no session or connection.

mod task;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use mcp_testkit_core::{LimitExceeded, Limits};
use parking_lot::Mutex;

pub(crate) use self::task::{HeldTask, Next, Outcome, TaskQuestion, TaskTimes};
use crate::shared::Caller;

/// All tasks that have not expired. The limits `queue` and `backlog_bytes` bound them.
#[derive(Default)]
pub(crate) struct Tasks {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    by_id: HashMap<String, Entry>,
    /// The ids of those that have ended, oldest first. These make room for new ones.
    ended: BTreeMap<u64, String>,
    bytes: usize,
}

struct Entry {
    task: Arc<HeldTask>,
    /// The size of its request while it runs, and then that of its outcome.
    bytes: usize,
}

impl Tasks {
    /// Fails if tasks that still run take up all the room.
    pub(crate) fn add(
        &self,
        task: Arc<HeldTask>,
        bytes: usize,
        limits: &Limits,
    ) -> Result<(), LimitExceeded> {
        let mut state = self.state.lock();
        state.make_room(1, bytes, limits)?;
        state.bytes += bytes;
        state
            .by_id
            .insert(task.id().to_owned(), Entry { task, bytes });
        Ok(())
    }

    /// Notes that `task` has ended, and now keeps only its outcome.
    pub(crate) fn note_end(&self, task: &HeldTask, limits: &Limits) {
        let bytes = task.outcome_bytes();
        let state = &mut *self.state.lock();
        let Some(entry) = state.by_id.get_mut(task.id()) else {
            return;
        };
        state.bytes = state.bytes - entry.bytes + bytes;
        entry.bytes = bytes;
        // The outcome is kept in any case, since its client has not had it yet.
        _ = state.make_room(0, 0, limits);
        state.ended.insert(task.number(), task.id().to_owned());
    }

    /// The task with this id. One of another caller counts as unknown.
    pub(crate) fn find(&self, id: &str, caller: Option<&Caller>) -> Option<Arc<HeldTask>> {
        let task = self.state.lock().by_id.get(id)?.task.clone();
        task.belongs_to(caller).then_some(task)
    }

    /// All of them, oldest first.
    pub(crate) fn all(&self) -> Vec<Arc<HeldTask>> {
        let mut all: Vec<_> = self
            .state
            .lock()
            .by_id
            .values()
            .map(|it| it.task.clone())
            .collect();
        all.sort_by_key(|task| task.number());
        all
    }

    pub(crate) fn forget(&self, id: &str) {
        self.state.lock().forget(id);
    }

    pub(crate) fn forget_all(&self) {
        let state = std::mem::take(&mut *self.state.lock());
        for entry in state.by_id.into_values() {
            entry.task.mark_gone();
        }
    }
}

impl State {
    fn make_room(
        &mut self,
        count: usize,
        bytes: usize,
        limits: &Limits,
    ) -> Result<(), LimitExceeded> {
        loop {
            let fits = limits
                .check_queue(self.by_id.len() + count)
                .and(limits.check_backlog_bytes(self.bytes + bytes));
            match self.ended.values().next() {
                Some(oldest) if fits.is_err() => self.forget(&oldest.clone()),
                _ => return fits,
            }
        }
    }

    fn forget(&mut self, id: &str) {
        if let Some(Entry { task, bytes }) = self.by_id.remove(id) {
            self.bytes -= bytes;
            self.ended.remove(&task.number());
            task.mark_gone();
        }
    }
}
