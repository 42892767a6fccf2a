//! The figures of a load test, and whether it passed.

use std::{collections::BTreeMap, fmt};

use mcp_testkit_core::text::printable;
use serde::Serialize;

use super::measurement::Phase;

/// What a load test measured. `Display` is a table, and it serializes to JSON.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The servers that were tested, masked. A path that connects by itself has none.
    pub target: Option<String>,
    /// When the test began, in UTC, as in `2026-12-29T22:30:00Z`.
    pub date: String,
    /// The ways in which the run did not apply the load that was asked for. Any of them fails it.
    pub shortfalls: Vec<String>,
    /// What a reader should know before trusting the figures. A warning does not fail the run.
    pub warnings: Vec<String>,
    /// How long the test ran, setup and teardown included.
    pub seconds: f64,
    /// The number of steps in all iterations. Failed ones count, unless they reached no server.
    pub calls: u64,
    /// The number of steps that failed, in any phase.
    pub errors: u64,
    /// `calls` over the time in which users iterated, which leaves out the first setup and the
    /// last teardown.
    pub calls_per_second: f64,
    /// At a fixed arrival rate, the starts that found no user.
    pub dropped_starts: u64,
    /// Whether the test was ended early.
    pub interrupted: bool,
    /// The users that an interruption cut short. Their last steps are not counted.
    pub interrupted_users: usize,
    /// The steps of all iterations together.
    pub total: Row,
    /// A row for each step and tool. The setup's rows give the connect time.
    pub steps: Vec<Row>,
    /// How often each error came.
    pub error_messages: BTreeMap<String, u64>,
    /// The errors of each step, with those together that differ only in their ids and numbers.
    pub error_groups: Vec<ErrorGroup>,
    /// The iterations' steps over time, in at most 128 equal intervals.
    pub timeline: Vec<Moment>,
    /// How each threshold came out.
    pub thresholds: Vec<Verdict>,
}

/// The measurements of one step and tool.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Row {
    /// The phase in which the step runs.
    pub phase: Phase,
    /// The step's label.
    pub step: String,
    /// The tool that the step calls. In a scenario it may be a resource or a prompt.
    pub tool: Option<String>,
    /// How often the step ran.
    pub calls: u64,
    /// How often the step succeeded.
    pub successes: u64,
    /// How often the server returned a tool error or a JSON-RPC error.
    pub tool_errors: u64,
    /// How often the step could not be completed.
    pub transport_errors: u64,
    /// How many of the transport errors of a repeated step reached no server. They are not `calls`.
    pub unsent: u64,
    /// How often a scenario's expectation was missed, an action failed with a status of its own, or
    /// a closure panicked or failed with an error that is not the client's. A closure adds to
    /// `calls` only if it had measured nothing.
    pub failed_checks: u64,
    /// `calls` over the time in which users iterated; for setup and teardown, over the whole run.
    pub calls_per_second: f64,
    /// The size of all responses.
    pub bytes: u64,
    /// The latency of the successes.
    pub latency: Option<Latency>,
    /// The latency of the failures.
    pub failure_latency: Option<Latency>,
}

/// Percentiles from an HDR histogram, in milliseconds.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Latency {
    pub mean_ms: f64,
    pub p50_ms: f64,
    pub p90_ms: f64,
    pub p95_ms: f64,
    pub p99_ms: f64,
    pub max_ms: f64,
}

/// One interval of the timeline.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Moment {
    /// When the interval ended, in seconds since the start of the test.
    pub seconds: f64,
    /// The rate of all steps.
    pub calls_per_second: f64,
    /// The rate of the steps that failed.
    pub errors_per_second: f64,
    /// The latency of the successes.
    pub latency: Option<Latency>,
    /// The most users that were iterating at once.
    pub users: usize,
}

/// The errors of one step that have the same message, apart from ids and numbers.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ErrorGroup {
    /// The phase in which the step runs.
    pub phase: Phase,
    /// The step's label.
    pub step: String,
    /// The tool that the step calls.
    pub tool: Option<String>,
    /// The message, with `#` in place of its ids and numbers if they differed.
    pub message: String,
    /// The first such message as it came, masked.
    pub example: String,
    /// How many came.
    pub count: u64,
}

/// How a [`Threshold`](super::Threshold) came out.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The threshold, as it was written.
    pub threshold: String,
    /// The measured value, or `None` if nothing was measured. A latency is in milliseconds, and
    /// any other value in the threshold's unit.
    pub actual: Option<f64>,
    /// Whether the threshold holds. It does not if nothing was measured.
    pub passed: bool,
    /// What `Display` writes after the value.
    #[serde(skip)]
    pub(super) unit: &'static str,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = if self.passed { "passed" } else { "FAILED" };
        write!(f, "{outcome}: {} ", printable(&self.threshold))?;
        match self.actual {
            Some(actual) => write!(f, "(it was {}{})", (actual * 1e3).round() / 1e3, self.unit),
            None => f.write_str("(nothing was measured)"),
        }
    }
}

impl Row {
    /// Tool errors, transport errors and failed checks together.
    pub fn errors(&self) -> u64 {
        self.tool_errors + self.transport_errors + self.failed_checks
    }
}

impl Report {
    /// Whether the load was applied and every threshold holds. A test with no thresholds passes if
    /// it made a call and nothing failed.
    pub fn passed(&self) -> bool {
        if !self.shortfalls.is_empty() {
            return false;
        }
        if self.thresholds.is_empty() {
            return self.calls > 0 && self.errors == 0;
        }
        self.thresholds.iter().all(|verdict| verdict.passed)
    }

    /// Asserts that the test [`passed`](Self::passed).
    ///
    /// # Panics
    ///
    /// If the test failed. The message has the whole report.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.passed(), "the load test failed:\n{self}");
    }
}
