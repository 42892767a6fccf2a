use std::{collections::BTreeMap, fmt};

use mcp_testkit_core::text::printable;
use serde::Serialize;

use super::Phase;

/// What a load test measured. `Display` is a table, and it serializes to JSON.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// How long it ran, setup and teardown included.
    pub seconds: f64,
    /// The steps of all iterations, failed ones included.
    pub calls: u64,
    /// The steps that failed, in any phase.
    pub errors: u64,
    /// `calls` over `seconds`.
    pub calls_per_second: f64,
    /// At a fixed arrival rate, the starts that found no user.
    pub dropped_starts: u64,
    /// The users that an interruption cut short.
    pub interrupted_users: usize,
    /// The steps of all iterations together.
    pub total: Row,
    /// Each step and tool. The setup's rows give the connect time.
    pub steps: Vec<Row>,
    /// How often each error came.
    pub error_messages: BTreeMap<String, u64>,
    /// The iterations' steps over time, in at most 128 equal parts.
    pub timeline: Vec<Moment>,
    /// How each threshold came out.
    pub thresholds: Vec<Verdict>,
}

/// The measurements of one step and tool.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Row {
    /// When in a user's life it runs.
    pub phase: Phase,
    /// The step's label.
    pub step: String,
    /// The tool that it calls.
    pub tool: Option<String>,
    /// How often it ran.
    pub calls: u64,
    /// How often it succeeded.
    pub successes: u64,
    /// How often the server returned a tool error or a JSON-RPC error.
    pub tool_errors: u64,
    /// How often it could not be completed.
    pub transport_errors: u64,
    /// `calls` over the run's length.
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

/// One part of the timeline.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Moment {
    /// When it ended.
    pub seconds: f64,
    /// All steps.
    pub calls_per_second: f64,
    /// The failed ones.
    pub errors_per_second: f64,
    /// The latency of the successes.
    pub latency: Option<Latency>,
}

/// How a [`Threshold`](super::Threshold) came out.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The threshold, as it was written.
    pub threshold: String,
    /// The value, in the threshold's unit or milliseconds; `None` if nothing was measured.
    pub actual: Option<f64>,
    /// Whether it holds. One with nothing measured does not.
    pub passed: bool,
}

impl Row {
    /// Tool errors and transport errors together.
    pub fn errors(&self) -> u64 {
        self.tool_errors + self.transport_errors
    }
}

impl Report {
    /// Whether every threshold holds. With none, whether something ran and nothing failed or was
    /// dropped.
    pub fn passed(&self) -> bool {
        match &self.thresholds[..] {
            [] => self.calls > 0 && self.errors == 0 && self.dropped_starts == 0,
            thresholds => thresholds.iter().all(|verdict| verdict.passed),
        }
    }

    /// Asserts that it [`passed`](Self::passed).
    ///
    /// # Panics
    ///
    /// If not, with the whole report.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.passed(), "the load test failed:\n{self}");
    }

    pub(super) fn headline(&self) -> String {
        format!(
            "{} calls in {:.1} s, {:.0} a second; {} errors, {} dropped starts",
            self.calls, self.seconds, self.calls_per_second, self.errors, self.dropped_starts
        )
    }

    /// The table's cells, its header first.
    pub(super) fn cells(&self) -> Vec<Vec<String>> {
        let header =
            ["step", "calls", "per second", "tool errors", "transport errors", "p50 ms", "p95 ms", "p99 ms", "max ms"]
                .map(str::to_owned)
                .into();
        let cells = |row: &Row| {
            let name =
                printable(format!("{} {}", row.step, row.tool.as_deref().unwrap_or_default()).trim_end()).into_owned();
            let counts = [
                name,
                row.calls.to_string(),
                format!("{:.1}", row.calls_per_second),
                row.tool_errors.to_string(),
                row.transport_errors.to_string(),
            ];
            let times = row.latency.map_or(["-"; 4].map(str::to_owned), |it| {
                [it.p50_ms, it.p95_ms, it.p99_ms, it.max_ms].map(|ms| format!("{ms:.2}"))
            });
            counts.into_iter().chain(times).collect()
        };
        [header].into_iter().chain(self.steps.iter().chain([&self.total]).map(cells)).collect()
    }

    /// The errors and verdicts, a line each.
    pub(super) fn remarks(&self) -> Vec<String> {
        let errors = self.error_messages.iter().map(|(message, count)| format!("{count} × {message}"));
        let verdicts = self.thresholds.iter().map(|verdict| {
            let actual = verdict.actual.map_or("nothing was measured".to_owned(), |actual| format!("{actual:.2}"));
            format!("{}: {} ({actual})", if verdict.passed { "passed" } else { "FAILED" }, verdict.threshold)
        });
        errors.chain(verdicts).map(|line| printable(&line).into_owned()).collect()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cells = self.cells();
        for row in &cells {
            for (column, cell) in row.iter().enumerate() {
                let width = cells.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
                if column == 0 { write!(f, "{cell:<width$}") } else { write!(f, "  {cell:>width$}") }?;
            }
            writeln!(f)?;
        }
        write!(f, "\n{}", self.headline())?;
        self.remarks().iter().try_for_each(|line| write!(f, "\n{line}"))
    }
}
