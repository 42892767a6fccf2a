//! What each virtual user does.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};
use mcp_testkit_core::{Masker, RawJson, model::CallToolResult};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::time::Instant;

use super::{Measurement, Outcome, Phase, Reporter, measurement::Reporters};
use crate::{
    Arguments, Client, ClientBuilder, Error, Target,
    actions::{Context, Path, PathStep, Sample, personalize},
};

/// Each user's journal keeps only its latest entries, as there may be thousands of users.
const JOURNAL: (usize, usize) = (100, 256 * 1024);

type Body = dyn Fn(User) -> BoxFuture<'static, Result<(), Error>> + Send + Sync;

/// What each virtual user does: a [`Path`] of actions, or a closure. A path converts into one.
#[derive(Clone)]
#[must_use]
pub struct Workload {
    work: Work,
    builder: ClientBuilder,
}

#[derive(Clone)]
enum Work {
    Path(Arc<Path>),
    Closure(Target, Arc<Body>),
}

impl Workload {
    /// Each user connects to `target`, and runs `body` for each iteration. What the body measures
    /// through its [`User`] is reported; if that is nothing, the iteration as a whole is.
    pub fn closure<F: Future<Output = Result<(), Error>> + Send + 'static>(
        target: impl Into<Target>,
        body: impl Fn(User) -> F + Send + Sync + 'static,
    ) -> Self {
        Self {
            work: Work::Closure(target.into(), Arc::new(move |user| body(user).boxed())),
            builder: Client::builder(),
        }
    }

    /// Each user connects to `target`, and calls one tool with arguments written as `name=value`,
    /// in which `{{user}}` and `{{iteration}}` stand for those numbers.
    pub fn tool(target: impl Into<Target>, tool: &str, arguments: Vec<String>) -> Result<Self, Error> {
        struct Plan {
            tool: String,
            written: Vec<String>,
            /// The arguments, once they are known never to change.
            fixed: std::sync::OnceLock<RawJson>,
        }

        let parse = |written: &[String], user, iteration| {
            Arguments::parse(written.iter().map(|argument| personalize(argument, user, iteration)))
        };
        parse(&arguments, 0, 0)?;
        let varies = arguments.iter().any(|argument| personalize(argument, 0, 0) != *argument);
        let plan = Arc::new(Plan { tool: tool.to_owned(), written: arguments, fixed: Default::default() });
        Ok(Self::closure(target, move |user: User| {
            let plan = plan.clone();
            async move {
                let json = match plan.fixed.get() {
                    Some(json) => json.clone(),
                    None => {
                        Box::pin(
                            parse(&plan.written, user.number(), user.iteration())?.resolve(user.client(), &plan.tool),
                        )
                        .await?
                    }
                };
                if !varies {
                    plan.fixed.get_or_init(|| json.clone());
                }
                user.call_tool(&plan.tool, json).await.map(drop)
            }
        }))
    }

    /// Connects with these options. Each user's journal is cut to its latest 100 entries.
    pub fn with_builder(self, builder: ClientBuilder) -> Self {
        Self { builder, ..self }
    }

    fn builder(&self) -> ClientBuilder {
        self.builder
            .clone()
            .limits(self.builder.0.limits.clone().with_journal_entries(JOURNAL.0).with_journal_bytes(JOURNAL.1))
    }
}

impl From<Path> for Workload {
    fn from(path: Path) -> Self {
        Self { work: Work::Path(Arc::new(path)), builder: Client::builder() }
    }
}

impl fmt::Debug for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workload").finish_non_exhaustive()
    }
}

/// One virtual user, in one iteration of a closure.
#[derive(Clone)]
pub struct User {
    client: Client,
    gauge: Arc<Gauge>,
    iteration: u64,
}

/// Where one user's measurements go.
struct Gauge {
    number: usize,
    reporters: Reporters,
    /// How late the iteration began; its first step bears that.
    lateness: Mutex<Duration>,
    has_measured: AtomicBool,
    has_failed: AtomicBool,
}

impl Gauge {
    fn record(
        &self,
        phase: Phase,
        (step, tool): (&str, Option<&str>),
        took: Duration,
        outcome: Result<usize, &Sample>,
    ) {
        let error = outcome.err().map(|failure| Masker::new().excerpt(failure.content().as_bytes(), 300));
        let (outcome, bytes) = match outcome {
            Ok(bytes) => (Outcome::Success, bytes),
            Err(failure) if failure.status() == Sample::SERVER_ERROR => (Outcome::ToolError, failure.bytes()),
            Err(_) => (Outcome::TransportError, 0),
        };
        self.has_measured.store(true, Ordering::Relaxed);
        self.has_failed.fetch_or(error.is_some(), Ordering::Relaxed);
        let duration = took + std::mem::take(&mut *self.lateness.lock());
        self.reporters.report(&Measurement { phase, step, tool, outcome, duration, bytes, error: error.as_deref() });
    }

    fn record_result(
        &self,
        phase: Phase,
        name: (&str, Option<&str>),
        started: Instant,
        outcome: Result<usize, &Error>,
    ) {
        let outcome = outcome.map_err(|error| Sample::from(error.clone()));
        self.record(phase, name, started.elapsed(), outcome.as_ref().copied());
    }
}

impl User {
    /// The user's own client.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Which user this is, counted from 0.
    pub fn number(&self) -> usize {
        self.gauge.number
    }

    /// Which of this user's iterations this is, counted from 0.
    pub fn iteration(&self) -> u64 {
        self.iteration
    }

    /// Calls a tool, and measures that.
    pub async fn call_tool(&self, tool: &str, arguments: impl Serialize) -> Result<CallToolResult, Error> {
        let started = Instant::now();
        let outcome = self.client.call_tool_raw(tool, arguments).await;
        self.gauge.record_result(
            Phase::Iteration,
            ("tools/call", Some(tool)),
            started,
            outcome.as_ref().map(|(_, raw)| raw.as_str().len()),
        );
        outcome.map(|(result, _)| result)
    }

    /// Measures any work as a step with this label.
    pub async fn measure<T>(&self, step: &str, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let started = Instant::now();
        let outcome = work.await;
        self.gauge.record_result(Phase::Iteration, (step, None), started, outcome.as_ref().map(|_| 0));
        outcome
    }
}

impl fmt::Debug for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("User").field("number", &self.number()).field("iteration", &self.iteration).finish()
    }
}

/// One virtual user from setup to teardown.
pub(super) struct Life {
    workload: Workload,
    gauge: Arc<Gauge>,
    context: Context,
    iteration: u64,
}

impl Life {
    pub(super) fn new(workload: Workload, number: usize, reporters: Reporters) -> Self {
        let gauge = Arc::new(Gauge {
            number,
            reporters,
            lateness: Mutex::default(),
            has_measured: false.into(),
            has_failed: false.into(),
        });
        Self { context: Context::with_builder(workload.builder()), workload, gauge, iteration: 0 }
    }

    /// False if the user cannot go on.
    pub(super) async fn set_up(&mut self) -> bool {
        match &self.workload.work {
            Work::Path(path) => run_steps(path, Phase::Setup, &path.setup, &mut self.context, &self.gauge, 0).await,
            Work::Closure(target, _) => {
                let started = Instant::now();
                let client = self.workload.builder().connect(target.clone()).await;
                self.gauge.record_result(Phase::Setup, ("connect", None), started, client.as_ref().map(|_| 0));
                client.map(|client| self.context.insert(Context::CLIENT, client)).is_ok()
            }
        }
    }

    /// False if the user's connection is over, so that it could only fail from now on.
    pub(super) async fn iterate(&mut self, lateness: Duration) -> bool {
        let (gauge, iteration) = (&self.gauge, self.iteration);
        self.iteration += 1;
        *gauge.lateness.lock() = lateness;
        match (&self.workload.work, self.context.get::<Client>(Context::CLIENT)) {
            (Work::Path(path), _) => {
                let before = self.context.get::<Client>(Context::CLIENT).cloned();
                let succeeded =
                    Box::pin(run_steps(path, Phase::Iteration, &path.steps, &mut self.context, gauge, iteration)).await;
                succeeded
                    || !before
                        .is_some_and(|client| client.is_closed() && self.context.client().is_ok_and(Client::is_closed))
            }
            (Work::Closure(_, body), Some(client)) => {
                gauge.has_measured.store(false, Ordering::Relaxed);
                gauge.has_failed.store(false, Ordering::Relaxed);
                let started = Instant::now();
                let work = std::panic::AssertUnwindSafe(body(User {
                    client: client.clone(),
                    gauge: gauge.clone(),
                    iteration,
                }));
                let outcome = work.catch_unwind().await.unwrap_or_else(|_| Err(Error::usage("the closure panicked")));
                if !gauge.has_measured.load(Ordering::Relaxed)
                    || (outcome.is_err() && !gauge.has_failed.load(Ordering::Relaxed))
                {
                    gauge.record_result(Phase::Iteration, ("iteration", None), started, outcome.as_ref().map(|()| 0));
                }
                outcome.is_ok() || !client.is_closed()
            }
            (Work::Closure(..), None) => false,
        }
    }

    pub(super) async fn tear_down(mut self) {
        if let Work::Path(path) = &self.workload.work {
            run_steps(path, Phase::Teardown, &path.teardown, &mut self.context, &self.gauge, self.iteration).await;
        }
        if let Some(client) = self.context.remove::<Client>(Context::CLIENT) {
            client.close().await;
        }
    }
}

async fn run_steps(
    path: &Path,
    phase: Phase,
    steps: &[PathStep],
    context: &mut Context,
    gauge: &Gauge,
    iteration: u64,
) -> bool {
    let mut succeeded = true;
    for step in steps {
        let sample = path.run_step(step, context, gauge.number, iteration).await;
        gauge.record(
            phase,
            (&step.label, step.tool.as_deref()),
            sample.duration(),
            if sample.is_success() { Ok(sample.bytes()) } else { Err(&sample) },
        );
        succeeded &= sample.is_success();
        if !succeeded && phase == Phase::Setup {
            break;
        }
    }
    succeeded
}
