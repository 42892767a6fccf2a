//! Starting and stopping the tasks of virtual users.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use tokio::{
    sync::mpsc,
    task::{JoinError, JoinSet},
};
use tokio_util::sync::CancellationToken;

use super::{
    measurement::Reporters,
    pacing::{Pacing, PacingStats},
    virtual_user::VirtualUser,
    workload::Workload,
};
use crate::scenario::Seat;

/// The virtual users that are running, each in a task of its own.
pub(super) struct UserPool {
    workload: Workload,
    reporters: Reporters,
    pacing: Pacing,
    stats: Arc<PacingStats>,
    /// One token for each user that has not been told to stop, oldest first.
    stop_tokens: Vec<CancellationToken>,
    tasks: JoinSet<()>,
    first_user_number: usize,
    next_user_number: usize,
    /// Among how many users the rows of a scenario are dealt.
    planned_users: Arc<AtomicUsize>,
}

impl UserPool {
    pub(super) fn new(
        workload: Workload,
        reporters: Reporters,
        pacing: Pacing,
        stats: Arc<PacingStats>,
        first_user_number: usize,
    ) -> Self {
        Self {
            workload,
            reporters,
            pacing,
            stats,
            stop_tokens: Vec::new(),
            tasks: JoinSet::new(),
            first_user_number,
            next_user_number: first_user_number,
            planned_users: Arc::default(),
        }
    }

    /// Says how many users there will be once all have started.
    pub(super) fn plan_for(&self, users: usize) {
        self.planned_users.store(users, Relaxed);
    }

    /// Starts a user. It drops `setup_guard` when its setup has ended, so a channel whose senders
    /// are these guards closes when all users are set up.
    pub(super) fn add_user(&mut self, setup_guard: Option<mpsc::Sender<()>>) {
        let reporters = self.reporters.clone();
        let mut user = VirtualUser::new(&self.workload, self.next_user_number, reporters);
        let stop = CancellationToken::new();
        let seat = Seat {
            user: self.next_user_number,
            position: self.size(),
            users: self.planned_users.clone(),
            first_user: self.first_user_number,
            stop: stop.clone(),
        };
        self.next_user_number += 1;
        self.stop_tokens.push(stop.clone());
        let pacing = self.pacing.clone();
        let stats = self.stats.clone();
        let builder = Box::new(self.workload.builder());
        self.tasks.spawn(async move {
            // The setup and the teardown are boxed, so that the task is small while it iterates.
            let is_ready = Box::pin(user.set_up(*builder, seat)).await;
            drop(setup_guard);
            if is_ready {
                pacing.run_iterations(&mut user, &stop, &stats).await;
            } else {
                stats.tally.lock().failed_setup += 1;
            }
            Box::pin(user.tear_down()).await;
        });
    }

    /// Starts more users, or tells the newest to stop after their current iteration.
    pub(super) fn resize(&mut self, users: usize) {
        self.remove_finished();
        while self.size() < users {
            self.add_user(None);
        }
        for stop in self.stop_tokens.drain(users..) {
            stop.cancel();
        }
    }

    /// How many users have not been told to stop.
    pub(super) fn size(&self) -> usize {
        self.stop_tokens.len()
    }

    /// Waits until every user has ended.
    pub(super) async fn finished(&mut self) {
        while let Some(ended) = self.tasks.join_next().await {
            resume_panic(ended);
        }
    }

    /// Drops the users that are still running, and gives their number.
    pub(super) async fn abort(&mut self) -> usize {
        self.remove_finished();
        let running = self.tasks.len();
        self.tasks.shutdown().await;
        running
    }

    fn remove_finished(&mut self) {
        while let Some(ended) = self.tasks.try_join_next() {
            resume_panic(ended);
        }
    }
}

/// Panics if the task did. A panic in a host's action or reporter must not go unnoticed.
pub(super) fn resume_panic(ended: Result<(), JoinError>) {
    if let Err(error) = ended
        && let Ok(panic) = error.try_into_panic()
    {
        std::panic::resume_unwind(panic);
    }
}
