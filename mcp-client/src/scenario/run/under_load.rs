//! One virtual user of a scenario: it draws a test for each iteration, and reports each call.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use fastrand::Rng;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::{
    attempt::{Attempt, FAILED_CHECK},
    explain,
    servers::Servers,
    session::Session,
    steps::StepWatcher,
};
use crate::{
    actions::Sample,
    client::{Client, ClientBuilder},
    scenario::plan::{Step, Strictness, Test},
};

/// Takes the label, the subject and the sample of each call.
pub(crate) type OnSample<'a> = &'a (dyn Fn(&str, Option<&str>, &Sample) + Sync);

/// A user's place among those that rows are dealt to.
#[derive(Clone)]
pub(crate) struct Seat {
    /// What `{{user}}` stands for.
    pub(crate) user: usize,
    /// Its position among the users of this process.
    pub(crate) position: usize,
    /// How many users this process has.
    pub(crate) users: Arc<AtomicUsize>,
    /// The number of this process's first user, which is not 0 on most workers of a Locust master.
    pub(crate) first_user: usize,
    /// It is cancelled when the user is to stop, and ends its think time.
    pub(crate) stop: CancellationToken,
}

pub(crate) struct ScenarioUser {
    session: Session,
    seat: Seat,
    random: Rng,
    /// For each test, how often this user has drawn it.
    draws: Vec<usize>,
    connects_in_tests: bool,
}

impl ScenarioUser {
    pub(in crate::scenario) fn new(
        servers: Servers,
        mut builder: ClientBuilder,
        seed: u64,
        seat: Seat,
    ) -> Self {
        let plan = servers.plan.clone();
        builder.options.revision = builder.options.revision.or(plan.revision);
        let mut strictnesses = plan
            .tests
            .iter()
            .map(|test| &test.strictness)
            .chain([&plan.strictness]);
        let is_strict = strictnesses.any(|it| it.all_rules || !it.rules.is_empty());
        #[cfg(feature = "schema")]
        if is_strict {
            builder = builder.check_schemas();
        }
        let mut session = Session::new(servers, builder, seat.user);
        if is_strict {
            session.watch_deviations();
        }
        Self {
            session,
            random: Rng::with_seed(
                Rng::with_seed(seed).u64(..)
                    ^ Rng::with_seed(seat.user as u64).u64(..).rotate_left(1),
            ),
            seat,
            draws: vec![0; plan.tests.len()],
            connects_in_tests: plan.test_steps().any(Step::connects),
        }
    }

    /// Connects and runs the setup. Says whether the user can iterate.
    pub(crate) async fn set_up(&mut self, on_sample: OnSample<'_>) -> bool {
        let plan = self.session.plan().clone();
        if let Err(error) = self.session.servers.check_given().and(plan.check_weights()) {
            on_sample("connect", None, &error.into());
            return false;
        }
        for server in self.session.connected.clone() {
            let started = Instant::now();
            let outcome = self.session.connect(server).await;
            let mut sample = outcome.map_or_else(Sample::from, |()| Sample::success(""));
            sample.duration = started.elapsed();
            on_sample("connect", plan.servers[server].name.as_deref(), &sample);
            if !sample.is_success() {
                return false;
            }
        }
        self.run(&plan.setup, false, &Strictness::default(), on_sample)
            .await
    }

    /// Draws a test and runs it. Says whether it held.
    pub(crate) async fn iterate(&mut self, iteration: u64, on_sample: OnSample<'_>) -> bool {
        let plan = self.session.plan().clone();
        let position = self.draw(&plan.tests);
        let test = &plan.tests[position];
        let scope = &mut self.session.scope;
        let mark = scope.mark();
        scope.counters.iteration = iteration;
        plan.set_changing_variables(scope);
        if let Some(rows) = &test.rows {
            let row = &rows.rows[self.seat.row(self.draws[position], rows.rows.len())];
            for (name, value) in &row.cells {
                scope.set(name.clone(), value.clone());
            }
        }
        self.draws[position] += 1;
        let has_held = self
            .run(&test.steps, test.keeps_going, &test.strictness, on_sample)
            .await;
        self.session.scope.forget_since(mark);
        has_held
    }

    /// The position of a test, by chance in proportion to its weight.
    fn draw(&mut self, tests: &[Test]) -> usize {
        let total: f64 = tests.iter().map(|test| test.weight).sum();
        let mut left = self.random.f64() * total;
        let mut drawn = 0;
        for (position, test) in tests
            .iter()
            .enumerate()
            .filter(|(_, test)| test.weight > 0.0)
        {
            drawn = position;
            left -= test.weight;
            if left < 0.0 {
                break;
            }
        }
        drawn
    }

    /// Whether a process or stream has ended that no test opens again.
    pub(crate) fn has_lost_connection(&self) -> bool {
        !self.connects_in_tests && self.session.clients().any(Client::is_closed)
    }

    /// Runs the teardown, unless the user never connected, and closes its clients.
    pub(crate) async fn tear_down(&mut self, iteration: u64, on_sample: OnSample<'_>) {
        let plan = self.session.plan().clone();
        self.session.scope.counters.iteration = iteration;
        let has_connected =
            self.session.connected.is_empty() || self.session.clients().next().is_some();
        if has_connected {
            self.run(&plan.teardown, true, &Strictness::default(), on_sample)
                .await;
        }
        self.session.close().await;
    }

    async fn run(
        &mut self,
        steps: &[Step],
        keeps_going: bool,
        strictness: &Strictness,
        on_sample: OnSample<'_>,
    ) -> bool {
        let mut watcher = Recorder {
            on_sample,
            random: &mut self.random,
            stop: &self.seat.stop,
        };
        self.session
            .run_steps(steps, keeps_going, strictness, &mut watcher)
            .await
    }
}

impl Seat {
    /// Which of `count` rows the user takes after `taken` others. Rows are dealt as cards are, and
    /// each user goes round its own hand. With fewer rows than users, each goes round them all.
    fn row(&self, taken: usize, count: usize) -> usize {
        let users = self.users.load(Relaxed).max(self.position + 1);
        let in_deck = if count < users {
            (self.position + taken) % count
        } else {
            let hand = (count - self.position).div_ceil(users);
            self.position + taken % hand * users
        };
        // Workers know nothing of one another, so each cuts the deck at another place.
        let cut = match self.first_user {
            0 => 0,
            first_user => Rng::with_seed(first_user as u64).usize(..count),
        };
        (in_deck + cut) % count
    }
}

/// Turns attempts into samples, and takes the think times.
struct Recorder<'a> {
    on_sample: OnSample<'a>,
    random: &'a mut Rng,
    stop: &'a CancellationToken,
}

impl StepWatcher for Recorder<'_> {
    fn finished(&mut self, session: &Session, step: &Step, attempt: Attempt, _: u64) {
        let call = &attempt.sample;
        let mut sample = match attempt.misses.first() {
            None => Sample::success(""),
            Some(_) if attempt.has_call_failed => Sample::failure(
                call.status().to_owned(),
                explain::shown(call.content(), &session.masker()),
            ),
            Some(miss) => {
                let failure = explain::failure(step, &attempt, miss, &session.masker());
                let path = failure
                    .path
                    .map(|path| format!(" at {path}"))
                    .unwrap_or_default();
                Sample::failure(FAILED_CHECK, failure.message + &path)
            }
        };
        sample.duration = call.duration();
        sample.is_unsent = call.is_unsent;
        (self.on_sample)(
            &step.label,
            step.subject.as_deref(),
            &sample.with_bytes(call.bytes()),
        );
    }

    /// Such a call is load on the server, but no error, so it has a row of its own.
    fn retried(&mut self, step: &Step, attempt: Attempt) {
        if attempt.sample.is_unsent {
            return;
        }
        let mut sample = Sample::success("").with_bytes(attempt.sample.bytes());
        sample.duration = attempt.sample.duration();
        (self.on_sample)(
            &format!("{} (tried again)", step.label),
            step.subject.as_deref(),
            &sample,
        );
    }

    async fn think(&mut self, (shortest, longest): (Duration, Duration)) {
        let pause = shortest.saturating_add((longest - shortest).mul_f64(self.random.f64()));
        // The test goes on without its pauses once the user is to stop, so that it can clean up.
        self.stop.run_until_cancelled(Box::pin(sleep(pause))).await;
    }
}
