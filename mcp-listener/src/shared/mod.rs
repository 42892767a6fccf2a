//! What every layer of one endpoint uses: its options, its recorder and its shutdown.

mod caller;
mod options;
mod problems;
mod verify_error;

use std::{
    fmt,
    io::{self, Write},
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering},
    },
    time::Duration,
};

use mcp_testkit_core::{
    Deviation, LimitExceeded, Masker, Observer, RawJson, Revision,
    budget::{Backlog, Held},
    journal::{Recorder, Verbosity},
    json::ObjectWriter,
    text,
    wire::meta,
};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

pub use caller::Caller;
pub(crate) use options::{DEFAULT_WAIT_TIMEOUT, Options};
use problems::Problems;
pub use verify_error::VerifyError;

/// The state of one endpoint that knows nothing of calls, mocks or sessions.
pub(crate) struct Shared {
    pub(crate) options: Options,
    /// Writes the journal and the log. It calls observers, which may call the listener back, so it
    /// must never be used while a lock is held.
    pub(crate) recorder: Recorder,
    /// One permit for each responder that may run at a time.
    pub(crate) workers: Arc<Semaphore>,
    /// The `_meta` that names this server in stateless results.
    pub(crate) server_meta: RawJson,
    /// Cancelled when the endpoint stops.
    pub(crate) shutdown: CancellationToken,
    pub(crate) problems: Problems,
    /// What the latest failed `verify` gave to the user.
    pub(crate) reported_problems: Mutex<Vec<String>>,
    /// What is likely a mistake in the test, but fails nothing.
    pub(crate) warnings: Problems,
    /// How many `verify_after` are under way. Until they end, no guard panics on drop.
    pub(crate) deferred_checks: AtomicUsize,
    /// What all sessions together keep of their clients.
    kept_by_sessions: Backlog,
    jitter: Mutex<fastrand::Rng>,
    next_serial: AtomicU64,
}

impl Shared {
    pub(crate) fn new(options: Options, observers: Vec<Arc<dyn Observer>>) -> Self {
        let masker = options.masker.clone();
        let workers = options.workers.clamp(1, Semaphore::MAX_PERMITS);
        Self {
            recorder: Recorder::new(&options.limits, masker, observers, options.verbosity)
                .allowing(&options.allowed_rules),
            workers: Arc::new(Semaphore::new(workers)),
            server_meta: ObjectWriter::new()
                .raw(meta::SERVER_INFO, &options.server_info.clone().into())
                .finish(),
            shutdown: CancellationToken::new(),
            problems: Problems::default(),
            reported_problems: Mutex::default(),
            warnings: Problems::default(),
            deferred_checks: AtomicUsize::new(0),
            kept_by_sessions: Backlog::default(),
            jitter: Mutex::new(fastrand::Rng::with_seed(options.seed)),
            next_serial: AtomicU64::new(1),
            options,
        }
    }

    /// A number that this endpoint has not used before. It is never 0.
    pub(crate) fn next_serial(&self) -> u64 {
        self.next_serial.fetch_add(1, Ordering::Relaxed)
    }

    /// Counts bytes that a session keeps. A peer can open many sessions, so they share one limit.
    pub(crate) fn keep_for_session(&self, bytes: usize) -> Result<Held, LimitExceeded> {
        self.kept_by_sessions.hold(bytes, &self.options.limits)
    }

    pub(crate) fn masker(&self) -> &Masker {
        self.recorder.journal().masker()
    }

    pub(crate) fn log(&self, level: Verbosity, line: fmt::Arguments<'_>) {
        self.recorder.log(level, line);
    }

    /// Logs something that went wrong, and makes verification fail with it.
    pub(crate) fn report_problem(&self, problem: impl fmt::Display) {
        let problem = self.masker().mask(&problem.to_string());
        self.log(Verbosity::Error, format_args!("{problem}"));
        self.problems.add(problem);
    }

    /// Warns of a likely mistake in the test.
    pub(crate) fn warn(&self, warning: &str) {
        self.log(Verbosity::Warn, format_args!("{warning}"));
        if self.options.verbosity >= Verbosity::Warn {
            // Few tests show `tracing`, and the harness hides what `eprintln!` prints in one that
            // passes, which is where this matters.
            _ = writeln!(
                io::stderr(),
                "mcp-testkit: warning: {}",
                text::printable(warning)
            );
        }
        self.warnings.add(warning.to_owned());
    }

    /// Journals what a client did wrong in `revision`. In strict mode a deviation that is not
    /// allowed fails verification, and the first such one is given back as the reason to refuse.
    pub(crate) fn report_deviations(
        &self,
        deviations: impl IntoIterator<Item = Deviation>,
        revision: Revision,
    ) -> Option<Deviation> {
        let mut reason = None;
        for deviation in deviations {
            let deviation = self.recorder.deviate(deviation, revision);
            if self.options.strict && !self.recorder.allows(&deviation) {
                self.report_problem(format_args!("the client broke the protocol: {deviation}"));
                reason.get_or_insert(deviation);
            }
        }
        reason
    }

    /// A time from `min` to `max`, drawn from the seed. A fixed time uses up no draw.
    pub(crate) fn draw_delay(&self, min: Duration, max: Duration) -> Duration {
        if min == max {
            return min;
        }
        min + (max - min).mul_f64(self.jitter.lock().f64())
    }

    /// Runs `work` as a task until it ends or the endpoint stops.
    pub(crate) fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        // Without the box, each future that wraps `work` would hold room for a copy of it.
        let work = Box::pin(work);
        tokio::spawn(self.shutdown.clone().run_until_cancelled_owned(work));
    }
}

/// 128 bits that nobody can guess, as text.
pub(crate) fn random_token() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system gives random bytes");
    format!("{:032x}", u128::from_ne_bytes(bytes))
}

/// Whether `text` looks like what [`random_token`] gives.
pub(crate) fn is_random_token(text: &str) -> bool {
    text.len() == 32
        && text
            .bytes()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}
