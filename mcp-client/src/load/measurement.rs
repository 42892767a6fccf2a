//! The record of one step, and the trait that receives it.

use std::{sync::Arc, time::Duration};

use serde::Serialize;
use tokio::time::Instant;

/// How many different steps a report has. Further ones are counted together as [`OTHERS`].
pub(super) const MAX_ROWS: usize = 100;
/// How many different errors a report has. Further ones are counted together as [`OTHERS`].
pub(super) const MAX_MESSAGES: usize = 50;
pub(super) const OTHERS: &str = "(others)";

/// Receives each measurement as it comes. It runs on the user's own task, so it should be quick.
/// A panic in it ends the run. A closure is a reporter.
///
/// ```
/// use std::time::Duration;
/// use mcp_testkit_client::{actions::Path, load::{Load, Measurement, Reporter}};
///
/// struct SlowLog(Duration);
///
/// impl Reporter for SlowLog {
///     fn report(&self, measurement: &Measurement<'_>) {
///         let Measurement { user, step, duration, .. } = measurement;
///         if *duration > self.0 {
///             eprintln!("user {user}: {step} took {duration:?}");
///         }
///     }
/// }
///
/// # let path = Path::new();
/// let load = Load::new(path).reporter(SlowLog(Duration::from_secs(1)));
/// ```
pub trait Reporter: Send + Sync + 'static {
    /// Takes one measurement.
    fn report(&self, measurement: &Measurement<'_>);
}

mcp_testkit_core::forward_through_pointers! {
    impl Reporter beside closures {
        fn report(&self, measurement: &Measurement<'_>);
    }
}

impl<F: Fn(&Measurement<'_>) + Send + Sync + 'static> Reporter for F {
    fn report(&self, measurement: &Measurement<'_>) {
        self(measurement);
    }
}

/// All reporters of a run. Each gets every measurement.
#[derive(Clone, Default)]
pub(super) struct Reporters {
    list: Vec<Arc<dyn Reporter>>,
}

impl Reporters {
    pub(super) fn add(&mut self, reporter: Arc<dyn Reporter>) {
        self.list.push(reporter);
    }
}

impl Reporter for Reporters {
    fn report(&self, measurement: &Measurement<'_>) {
        for reporter in &self.list {
            reporter.report(measurement);
        }
    }
}

/// One step that one user ran.
///
/// A report's `calls` counts those of [`Phase::Iteration`] that have [`is_call`](Self::is_call),
/// and its latencies come from the same. Its `errors` counts those of any phase that did not succeed.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Measurement<'a> {
    /// The user's number, counted from 0.
    pub user: usize,
    /// The phase in which the step ran.
    pub phase: Phase,
    /// The step's label.
    pub step: &'a str,
    /// The tool that the step called.
    pub tool: Option<&'a str>,
    /// Whether the step succeeded, or how it failed.
    pub outcome: Outcome,
    /// How long the step took. At a fixed arrival rate, an iteration's first step counts from its
    /// intended start.
    pub duration: Duration,
    /// The size of the response.
    pub bytes: usize,
    /// For a failure, the start of its message, masked.
    pub error: Option<&'a str>,
    /// When the step ended, which gives its place in the timeline.
    pub ended: Instant,
    /// Whether it adds to the number of calls. A failed check of calls that are already counted
    /// does not, nor does a repeated step that reached no server.
    pub is_call: bool,
}

impl Measurement<'_> {
    /// Whether this is a repeated step that reached no server, as when a connection is refused.
    pub fn is_unsent(&self) -> bool {
        self.outcome == Outcome::TransportError && !self.is_call
    }
}

/// One of the three parts of what a user does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Phase {
    /// The steps that run once at the start, such as connecting.
    Setup,
    /// The repeated steps.
    Iteration,
    /// The steps that run once at the end.
    Teardown,
}

/// How a step went.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The step succeeded.
    Success,
    /// The server returned a tool error or a JSON-RPC error.
    ToolError,
    /// The step could not be completed.
    TransportError,
    /// A scenario's expectation was missed, a closure panicked or failed with an error that is not
    /// the client's, or an action failed with a status of its own.
    FailedCheck,
}
