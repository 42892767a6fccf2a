//! A report as text. The HTML page shows the same table and lines.

use std::fmt;

use mcp_testkit_core::text::printable;

use super::{
    measurement::Phase,
    report::{ErrorGroup, Latency, Report, Row},
};

const COLUMNS: usize = 9;
const HEADER: [&str; COLUMNS] = [
    "step",
    "calls",
    "per second",
    "tool errors",
    "transport errors",
    "p50 ms",
    "p95 ms",
    "p99 ms",
    "max ms",
];
/// `write!` panics if it is asked to pad to more than this.
const MAX_COLUMN_WIDTH: usize = u16::MAX as usize;

/// The cells of one line of the table.
pub(super) type Line = [String; COLUMNS];

/// The lines of the table. The first is the header, and the last is the total.
pub(super) fn table(report: &Report) -> Vec<Line> {
    let mut lines = vec![HEADER.map(str::to_owned)];
    for row in &report.steps {
        if row.calls == 0 && row.unsent == 0 {
            continue;
        }
        lines.push(row_line(row));
        if row.errors() > row.unsent {
            lines.push(failure_line(row));
        }
    }
    lines.push(row_line(&report.total));
    lines
}

/// A step's label and its tool, safe to print.
pub(super) fn step_name(step: &str, tool: Option<&str>) -> String {
    printable(format!("{step} {}", tool.unwrap_or_default()).trim_end()).into_owned()
}

fn row_line(row: &Row) -> Line {
    let rate = match row.phase {
        Phase::Iteration => format!("{:.1}", row.calls_per_second),
        Phase::Setup | Phase::Teardown => "-".to_owned(),
    };
    let [p50, p95, p99, max] = latency_cells(row.latency);
    [
        step_name(&row.step, row.tool.as_deref()),
        row.calls.to_string(),
        rate,
        row.tool_errors.to_string(),
        row.transport_errors.to_string(),
        p50,
        p95,
        p99,
        max,
    ]
}

/// The line under a row that gives the latency of its failures.
fn failure_line(row: &Row) -> Line {
    let [p50, p95, p99, max] = latency_cells(row.failure_latency);
    [
        "  of these, failed".to_owned(),
        (row.errors() - row.unsent).to_string(),
        String::new(),
        String::new(),
        String::new(),
        p50,
        p95,
        p99,
        max,
    ]
}

fn latency_cells(latency: Option<Latency>) -> [String; 4] {
    let Some(latency) = latency else {
        return ["-"; 4].map(str::to_owned);
    };
    let times = [
        latency.p50_ms,
        latency.p95_ms,
        latency.p99_ms,
        latency.max_ms,
    ];
    times.map(|milliseconds| format!("{milliseconds:.2}"))
}

/// One sentence with the totals of the run.
pub(super) fn summary(report: &Report) -> String {
    let mut line = format!(
        "{} calls in {:.1} s, {:.1} a second; {} errors",
        report.calls, report.seconds, report.calls_per_second, report.errors
    );
    if report.total.failed_checks > 0 {
        line += &format!(", {} of them failed checks", report.total.failed_checks);
    }
    if report.dropped_starts > 0 {
        line += &format!("; {} dropped starts", report.dropped_starts);
    }
    if report.interrupted {
        let users = report.interrupted_users;
        line += &format!("; interrupted, with {users} users cut short");
    }
    line
}

/// What must be read before the figures: the shortfalls, and then the warnings.
pub(super) fn opening_lines(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    for shortfall in &report.shortfalls {
        lines.push(format!("FAILED: the load was not applied: {shortfall}"));
    }
    for warning in &report.warnings {
        lines.push(format!("warning: {warning}"));
    }
    lines
}

/// Each group of errors with its count and its step.
pub(super) fn error_lines(report: &Report) -> Vec<String> {
    let line = |group: &ErrorGroup| {
        let step = step_name(&group.step, group.tool.as_deref());
        format!("{} × {} ({step})", group.count, printable(&group.message))
    };
    report.error_groups.iter().map(line).collect()
}

fn column_widths(lines: &[Line]) -> [usize; COLUMNS] {
    let mut widths = [0; COLUMNS];
    for line in lines {
        for (width, cell) in widths.iter_mut().zip(line) {
            *width = cell.chars().count().clamp(*width, MAX_COLUMN_WIDTH);
        }
    }
    widths
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let opening = opening_lines(self);
        if !opening.is_empty() {
            writeln!(f, "{}\n", opening.join("\n"))?;
        }
        let lines = table(self);
        let [name_width, figure_widths @ ..] = column_widths(&lines);
        for [name, figures @ ..] in &lines {
            write!(f, "{name:<name_width$}")?;
            for (figure, width) in figures.iter().zip(figure_widths) {
                write!(f, "  {figure:>width$}")?;
            }
            writeln!(f)?;
        }
        write!(f, "\n{}", summary(self))?;
        for line in error_lines(self) {
            write!(f, "\n{line}")?;
        }
        for verdict in &self.thresholds {
            write!(f, "\n{verdict}")?;
        }
        Ok(())
    }
}
