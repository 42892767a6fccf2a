//! Carrying out a master's orders.

use std::{sync::Arc, time::Duration};

use mcp_testkit_core::BoxError;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep, timeout};

use super::{
    master::{Heartbeat, Master, Order, UserClasses, UserCounts},
    stats::Stats,
};
use crate::load::{
    cpu::BusyMeter, measurement::Reporters, pacing::Pacing, pool::UserPool, workload::Workload,
};

/// How often the master gets a heartbeat and the latest statistics.
const REPORT_INTERVAL: Duration = Duration::from_secs(1);
/// How long calls in flight get after `stop`, unless the master's `stop_timeout` is longer.
const STOP_GRACE: Duration = Duration::from_secs(2);
/// How long calls in flight get before our last report. After `quit`, the master waits only half a
/// second for it.
const QUIT_GRACE: Duration = Duration::from_millis(250);
/// How long the socket's task gets to write the last messages. Sending only queues them.
const FLUSH_TIME: Duration = Duration::from_millis(250);
/// How long our last messages may take. The master may be gone by then.
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(2);
/// Each worker numbers its users from its index times this, so that no two share a number.
const MAX_USERS_PER_WORKER: usize = 1_000_000;
/// The version that a worker announces. Locust takes this one as compatible with any of its own.
const ANY_VERSION: i32 = -1;

/// A worker's state while it is connected to a master.
pub(super) struct Session {
    master: Master,
    workload: Workload,
    think_time: Duration,
    worker_index: usize,
    /// How long the master lets users finish their iterations.
    stop_timeout: Duration,
    busy: BusyMeter,
    stats: Arc<Stats>,
    /// The users that the master last asked for. It expects to hear the same classes back.
    classes: UserClasses,
    /// `None` while no test is running.
    users: Option<UserPool>,
}

impl Session {
    pub(super) fn new(master: Master, workload: Workload, think_time: Duration) -> Self {
        Self {
            master,
            workload,
            think_time,
            worker_index: 0,
            stop_timeout: Duration::ZERO,
            busy: BusyMeter::new(),
            stats: Arc::default(),
            classes: UserClasses::new(),
            users: None,
        }
    }

    /// Works until the master says to quit or `stop` ends. Fails if the master is silent or out of
    /// reach for too long.
    pub(super) async fn run(mut self, stop: impl Future<Output = ()>) -> Result<(), BoxError> {
        tokio::select! {
            biased;
            () = stop => {}
            outcome = self.follow_orders() => if outcome.is_err() {
                // The users' servers must have ended before the program does.
                self.drop_users().await;
                return outcome;
            }
        }
        self.quit().await;
        Ok(())
    }

    /// Returns when the master says to quit.
    async fn follow_orders(&mut self) -> Result<(), BoxError> {
        self.master.send("client_ready", ANY_VERSION).await?;
        let mut report_timer = interval(REPORT_INTERVAL);
        report_timer.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let order = tokio::select! {
                biased;
                order = self.master.receive() => order,
                _ = report_timer.tick() => {
                    self.master.patience_left()?;
                    self.send_heartbeat().await?;
                    self.send_stats().await?;
                    continue;
                }
            };
            match order {
                Order::Acknowledge { index: Some(index) } => self.worker_index = index,
                Order::Spawn {
                    classes,
                    stop_timeout,
                } => {
                    self.stop_timeout = stop_timeout;
                    self.spawn(classes).await?;
                }
                Order::Reconnect => self.master.reconnect().await?,
                Order::Stop => self.stop_test().await?,
                Order::Quit => return Ok(()),
                Order::Acknowledge { index: None } | Order::Other => {}
            }
        }
    }

    /// Starts or stops users until there are as many as all `classes` have together.
    async fn spawn(&mut self, classes: UserClasses) -> Result<(), BoxError> {
        self.master.send("spawning", ()).await?;
        let mut total = 0_usize;
        for count in classes.values() {
            total = total.saturating_add(*count);
        }
        self.classes = classes;
        let mut users = self.users.take().unwrap_or_else(|| self.new_pool());
        let total = total.min(MAX_USERS_PER_WORKER);
        users.plan_for(total);
        users.resize(total);
        self.users = Some(users);
        self.master
            .send("spawning_complete", self.user_counts())
            .await
    }

    fn new_pool(&self) -> UserPool {
        let mut reporters = Reporters::default();
        reporters.add(self.stats.clone());
        let pacing = Pacing::FixedUsers {
            think_time: self.think_time,
            max_iterations: None,
        };
        let first_user_number = self.worker_index.saturating_mul(MAX_USERS_PER_WORKER);
        UserPool::new(
            self.workload.clone(),
            reporters,
            pacing,
            Arc::default(),
            first_user_number,
        )
    }

    async fn stop_test(&mut self) -> Result<(), BoxError> {
        let grace = self.stop_timeout.max(STOP_GRACE);
        let began = Instant::now();
        // The master gives up on a worker that has sent no heartbeat for three seconds.
        while let Some(left) = grace.checked_sub(began.elapsed()) {
            self.send_heartbeat().await?;
            if self.stop_users(left.min(REPORT_INTERVAL)).await {
                break;
            }
        }
        self.drop_users().await;
        self.send_stats().await?;
        self.master.send("client_stopped", ()).await?;
        self.master.send("client_ready", ANY_VERSION).await
    }

    async fn quit(&mut self) {
        if !self.stop_users(QUIT_GRACE).await && self.stop_timeout > QUIT_GRACE {
            // The master may not outlive this wait, so it first gets what there is.
            let _ = timeout(FAREWELL_TIMEOUT, self.send_stats()).await;
            self.stop_users(self.stop_timeout - QUIT_GRACE).await;
        }
        self.drop_users().await;
        let farewell = async {
            self.send_stats().await?;
            self.master.send("quit", ()).await
        };
        if let Ok(Ok(())) = timeout(FAREWELL_TIMEOUT, farewell).await {
            sleep(FLUSH_TIME).await;
        }
    }

    /// Tells all users to stop, and returns whether they did so within `time_limit`.
    async fn stop_users(&mut self, time_limit: Duration) -> bool {
        let Some(users) = &mut self.users else {
            return true;
        };
        users.resize(0);
        timeout(time_limit, users.finished()).await.is_ok()
    }

    /// Drops the users that are still running.
    async fn drop_users(&mut self) {
        if let Some(mut users) = self.users.take() {
            users.abort().await;
        }
        for count in self.classes.values_mut() {
            *count = 0;
        }
    }

    async fn send_heartbeat(&mut self) -> Result<(), BoxError> {
        let state = match self.users {
            Some(_) => "running",
            None => "ready",
        };
        let heartbeat = Heartbeat {
            state,
            current_cpu_usage: (self.busy.read() * 100.0) as u8,
        };
        self.master.send("heartbeat", heartbeat).await
    }

    async fn send_stats(&mut self) -> Result<(), BoxError> {
        let report = self.stats.take_report(self.user_counts());
        self.master.send("stats", report).await
    }

    fn user_counts(&self) -> UserCounts {
        UserCounts {
            user_classes_count: self.classes.clone(),
            user_count: self.users.as_ref().map_or(0, UserPool::size),
        }
    }
}
