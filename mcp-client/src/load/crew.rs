//! The virtual users that are running.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{Mutex, mpsc},
    task::JoinSet,
    time::Instant,
};
use tokio_util::sync::CancellationToken;

use super::{Workload, measurement::Reporters, workload::Life};

/// When a user begins its next iteration.
#[derive(Clone)]
pub(super) enum Pace {
    /// After a pause, and perhaps only so many times.
    Own { think_time: Duration, iterations: Option<u64> },
    /// When a start is due; each says when it was meant to be.
    Arrivals(Arc<Mutex<mpsc::Receiver<Instant>>>),
}

pub(super) struct Crew {
    workload: Workload,
    reporters: Reporters,
    pace: Pace,
    /// One for each user that has not been told to stop.
    stops: Vec<CancellationToken>,
    tasks: JoinSet<()>,
    next_number: usize,
}

impl Crew {
    pub(super) fn new(workload: Workload, reporters: Reporters, pace: Pace, first_number: usize) -> Self {
        Self { workload, reporters, pace, stops: Vec::new(), tasks: JoinSet::new(), next_number: first_number }
    }

    /// Adds a user, which drops `until_ready` when its setup is through.
    pub(super) fn add(&mut self, until_ready: impl Send + 'static) {
        let (mut life, pace, stop) = (
            Life::new(self.workload.clone(), self.next_number, self.reporters.clone()),
            self.pace.clone(),
            CancellationToken::new(),
        );
        self.next_number += 1;
        self.stops.push(stop.clone());
        self.tasks.spawn(async move {
            let is_ready = Box::pin(life.set_up()).await;
            drop(until_ready);
            if is_ready {
                pace.drive(&mut life, &stop).await;
            }
            Box::pin(life.tear_down()).await;
        });
    }

    /// Adds users, or lets the newest finish their iteration and leave.
    pub(super) fn resize(&mut self, users: usize) {
        while self.tasks.try_join_next().is_some() {}
        (self.stops.len()..users).for_each(|_| self.add(()));
        self.stops.drain(users..).for_each(|stop| stop.cancel());
    }

    #[cfg(feature = "locust")]
    pub(super) fn size(&self) -> usize {
        self.stops.len()
    }

    pub(super) async fn finished(&mut self) {
        while self.tasks.join_next().await.is_some() {}
    }

    /// Drops the users that are still running, and gives their number.
    pub(super) async fn abort(&mut self) -> usize {
        while self.tasks.try_join_next().is_some() {}
        let running = self.tasks.len();
        self.tasks.shutdown().await;
        running
    }
}

impl Pace {
    async fn drive(&self, life: &mut Life, stop: &CancellationToken) {
        let mut done = 0;
        while !stop.is_cancelled() {
            let lateness = match self {
                Self::Own { iterations: Some(most), .. } if done >= *most => None,
                Self::Own { think_time, .. } if done == 0 || think_time.is_zero() => Some(Duration::ZERO),
                Self::Own { think_time, .. } => {
                    stop.run_until_cancelled(tokio::time::sleep(*think_time)).await.map(|()| Duration::ZERO)
                }
                Self::Arrivals(due) => stop
                    .run_until_cancelled(async { due.lock().await.recv().await })
                    .await
                    .flatten()
                    .map(|due| due.elapsed()),
            };
            let Some(lateness) = lateness else { break };
            if !life.iterate(lateness).await {
                break;
            }
            done += 1;
            // An iteration that fails without waiting must not starve the other users.
            tokio::task::coop::consume_budget().await;
        }
    }
}
