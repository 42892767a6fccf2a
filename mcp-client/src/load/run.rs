//! Configuring a load test, and running it from the first user to the report.

use std::{fmt, sync::Arc, time::Duration};

use tokio::{
    sync::mpsc,
    task::JoinHandle,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    collector::{Collector, RunEnd},
    cpu::CpuShortage,
    measurement::{Reporter, Reporters},
    pacing::{Pacing, Schedule},
    pool::{UserPool, resume_panic},
    report::Report,
    shortfalls::Plan,
    threshold::Threshold,
    workload::Workload,
};

/// How long a test runs that has neither a duration nor a number of iterations.
const DEFAULT_DURATION: Duration = Duration::from_secs(10);
/// How long iterations in flight get after [`Running::interrupt`].
const INTERRUPT_GRACE: Duration = Duration::from_millis(500);

/// A load test, ready to run. By default one user iterates without pause for ten seconds.
///
/// ```
/// use mcp_testkit_client::{load::Load, scenario::Scenario};
///
/// # async fn test(url: &str) {
/// let scenario = Scenario::load("suite.yaml").unwrap().server(url);
/// let load = Load::new(scenario).users(20).iterations(100);
/// load.threshold("errors<1%".parse().unwrap()).run().await.assert_passed();
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Load {
    workload: Workload,
    users: usize,
    ramp_up: Duration,
    think_time: Duration,
    duration: Option<Duration>,
    iterations: Option<u64>,
    arrival_rate: Option<f64>,
    thresholds: Vec<Threshold>,
    reporters: Reporters,
}

impl Load {
    /// A test of this workload, scenario or path.
    pub fn new(workload: impl Into<Workload>) -> Self {
        Self {
            workload: workload.into(),
            users: 1,
            ramp_up: Duration::ZERO,
            think_time: Duration::ZERO,
            duration: None,
            iterations: None,
            arrival_rate: None,
            thresholds: Vec::new(),
            reporters: Reporters::default(),
        }
    }

    /// Sets the number of users. At a fixed arrival rate, each start goes to one that is free.
    pub fn users(self, users: usize) -> Self {
        Self { users, ..self }
    }

    /// Spreads the users' starts evenly over this time. The time is part of the duration. At a
    /// fixed arrival rate, it comes before the duration.
    pub fn ramp_up(self, ramp_up: Duration) -> Self {
        Self { ramp_up, ..self }
    }

    /// Sets how long each user pauses between iterations. A fixed arrival rate has no pauses.
    pub fn think_time(self, think_time: Duration) -> Self {
        Self { think_time, ..self }
    }

    /// Sets for how long iterations are started. Those in flight at the end are waited for.
    pub fn duration(self, duration: Duration) -> Self {
        Self {
            duration: Some(duration),
            ..self
        }
    }

    /// Ends the test after this many iterations for each user. At a fixed arrival rate, it is the
    /// number of starts for all users together.
    pub fn iterations(self, iterations: u64) -> Self {
        Self {
            iterations: Some(iterations),
            ..self
        }
    }

    /// Starts this many iterations a second, however slow the server is. The first starts when all
    /// users are set up. A start waits for a free user, and the wait counts as latency. After a
    /// second of waiting, the start is dropped.
    ///
    /// # Panics
    ///
    /// If the rate is not between 0.001 and 10,000,000.
    #[track_caller]
    pub fn arrival_rate(self, per_second: f64) -> Self {
        assert!(
            (1e-3..=1e7).contains(&per_second),
            "the arrival rate must be between 0.001 and 10,000,000, not {per_second}"
        );
        Self {
            arrival_rate: Some(per_second),
            ..self
        }
    }

    /// Adds a condition for passing.
    pub fn threshold(mut self, threshold: Threshold) -> Self {
        self.thresholds.push(threshold);
        self
    }

    /// Adds a reporter.
    pub fn reporter(mut self, reporter: impl Reporter) -> Self {
        self.reporters.add(Arc::new(reporter));
        self
    }

    /// Runs the test to its end.
    ///
    /// # Panics
    ///
    /// If an action or a reporter panics.
    pub async fn run(self) -> Report {
        self.start().finish().await
    }

    /// Starts the test in the background, on the current runtime.
    pub fn start(mut self) -> Running {
        let collector = Arc::new(Collector::new(
            self.plan(),
            self.thresholds.clone(),
            self.workload.describe_targets(),
        ));
        collector.warn(self.workload.warnings());
        self.reporters.add(collector.clone());
        let interrupt = CancellationToken::new();
        let task = tokio::spawn(self.run_users(collector.clone(), interrupt.clone()));
        Running {
            collector,
            task: Some(task),
            _interrupt_on_drop: interrupt.clone().drop_guard(),
            interrupt,
        }
    }

    /// The task of the test. It starts the users, waits for the end, and stops them.
    async fn run_users(self, collector: Arc<Collector>, interrupt: CancellationToken) {
        let pacing = self.pacing();
        let mut pool = UserPool::new(
            self.workload.clone(),
            self.reporters.clone(),
            pacing.clone(),
            collector.pacing_stats.clone(),
            0,
        );
        let run = async {
            self.start_users(&mut pool, &pacing).await;
            pool.finished().await;
        };
        let mut cpu = CpuShortage::default();
        // The users are stopped in the same way, whatever ends this wait.
        tokio::select! {
            biased;
            () = interrupt.cancelled() => {}
            _ = timeout(self.plan().time_limit, run) => {}
            never = cpu.watch() => never,
        }
        collector.warn(cpu.warning());
        collector.record_end(stop_users(pool, &pacing, &interrupt).await);
    }

    fn plan(&self) -> Plan {
        Plan {
            users: self.users,
            ramp_up: self.ramp_up,
            time_limit: match self.arrival_rate {
                None => self.effective_duration(),
                // A schedule ends by itself, so that each of its starts is either run or dropped.
                Some(_) => Duration::MAX,
            },
            allows_dropped_starts: self.thresholds.iter().any(Threshold::limits_dropped_starts),
        }
    }

    fn effective_duration(&self) -> Duration {
        match (self.duration, self.iterations) {
            (Some(duration), _) => duration,
            (None, Some(_)) => Duration::MAX,
            (None, None) => DEFAULT_DURATION,
        }
    }

    fn pacing(&self) -> Pacing {
        match self.arrival_rate {
            Some(rate) => {
                let schedule = Schedule::new(rate, self.effective_duration(), self.iterations);
                Pacing::ArrivalRate(Arc::new(schedule))
            }
            None => Pacing::FixedUsers {
                think_time: self.think_time,
                max_iterations: self.iterations,
            },
        }
    }

    /// Starts the users over the ramp-up time. A schedule begins when all of them are set up.
    async fn start_users(&self, pool: &mut UserPool, pacing: &Pacing) {
        let began = Instant::now();
        let (setup_guard, mut setups) = mpsc::channel(1);
        let plan = self.plan();
        pool.plan_for(self.users);
        for number in 0..self.users {
            let wait = plan.start_of(number).saturating_sub(began.elapsed());
            if !wait.is_zero() {
                sleep(wait).await;
            }
            pool.add_user(Some(setup_guard.clone()));
        }
        drop(setup_guard);
        if let Pacing::ArrivalRate(schedule) = pacing {
            // Nothing is sent on the channel. This returns when the last guard is dropped.
            setups.recv().await;
            schedule.begin();
        }
    }
}

/// Tells all users to stop, and waits for them. After an interruption the wait is short.
async fn stop_users(mut pool: UserPool, pacing: &Pacing, interrupt: &CancellationToken) -> RunEnd {
    pool.resize(0);
    let is_interrupted = interrupt
        .run_until_cancelled(pool.finished())
        .await
        .is_none();
    if is_interrupted {
        let _ = timeout(INTERRUPT_GRACE, pool.finished()).await;
    }
    let aborted_users = pool.abort().await;
    RunEnd {
        at: Instant::now(),
        is_interrupted,
        aborted_users,
        unmade_starts: pacing.unmade_starts(),
    }
}

impl fmt::Debug for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Load")
            .field("users", &self.users)
            .field("duration", &self.duration)
            .finish_non_exhaustive()
    }
}

/// A load test under way. Dropping this interrupts the test.
pub struct Running {
    collector: Arc<Collector>,
    /// `None` once the task has been waited for.
    task: Option<JoinHandle<()>>,
    interrupt: CancellationToken,
    _interrupt_on_drop: DropGuard,
}

impl Running {
    /// The report so far.
    pub fn snapshot(&self) -> Report {
        self.collector.summarize()
    }

    /// Ends the test early, which fails it. Users get half a second to finish, and are then dropped.
    pub fn interrupt(&self) {
        self.interrupt.cancel();
    }

    /// Waits for the end of the test. If the future is dropped, the test goes on.
    ///
    /// # Panics
    ///
    /// If an action or a reporter panicked.
    pub async fn finish(&mut self) -> Report {
        if let Some(task) = &mut self.task {
            let ended = task.await;
            self.task = None;
            resume_panic(ended);
        }
        self.snapshot()
    }
}

impl fmt::Debug for Running {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Running").finish_non_exhaustive()
    }
}
