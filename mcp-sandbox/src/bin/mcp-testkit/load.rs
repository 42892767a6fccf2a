//! `mcp-testkit load`: runs a load test, and judges its report.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use clap::Args;
use indicatif::ProgressBar;
use mcp_testkit_client::{
    Party, RawJson,
    load::{Load, Report, Threshold, Workload, locust::Worker},
    scenario::Scenario,
};
use mcp_testkit_core::text::parse_duration;

use crate::{
    failure::Failure,
    findings::Findings,
    interrupt::interruption,
    mask::MaskFlags,
    notes::print_note,
    output::{check_outputs, print_json, print_text, write_output},
    target::TargetFlags,
    variables::VariableFlags,
};

/// The Locust master decides these, so their flags make no sense for a worker.
const NOT_WITH_LOCUST: [&str; 9] = [
    "users",
    "duration",
    "iterations",
    "ramp_up",
    "rate",
    "threshold",
    "json",
    "html",
    "junit",
];
const REDRAW_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Args)]
#[command(
    mut_group("server_place", |group| group.required(false)),
    mut_arg("var", |flag| flag.conflicts_with("tool")),
)]
pub(crate) struct LoadTest {
    /// The tool to call
    #[arg(required_unless_present = "path", requires = "server_place")]
    tool: Option<String>,
    /// Its arguments, in which {{user}} and {{iteration}} stand for those numbers
    #[arg(value_name = "name=value")]
    arguments: Vec<String>,
    /// A scenario or a path, in place of a tool. A target replaces its server
    #[arg(long, value_name = "FILE", conflicts_with = "tool")]
    path: Option<PathBuf>,
    #[command(flatten)]
    variables: VariableFlags,
    /// The seed with which a scenario's tests and think times are drawn
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    /// How many virtual users, each with its own client
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    users: u32,
    /// How many threads the users run on; by default one for each core, and never more than users
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// For how long calls are started; 10s unless --iterations is given
    #[arg(long, value_parser = parse_duration)]
    duration: Option<Duration>,
    /// End after this many iterations for each user; with --rate, in all
    #[arg(long, value_parser = clap::value_parser!(u64).range(1..))]
    iterations: Option<u64>,
    /// Spread the users' starts over this time
    #[arg(long, default_value = "0", value_parser = parse_duration)]
    ramp_up: Duration,
    /// Pause this long between a user's iterations
    #[arg(long, default_value = "0", value_parser = parse_duration, conflicts_with = "rate")]
    think_time: Duration,
    /// Start this many iterations a second, with the users as the pool
    #[arg(long, value_parser = parse_rate)]
    rate: Option<f64>,
    /// A condition such as 'p95<200ms' or 'errors<1%'; repeatable. With none, any error fails
    #[arg(long)]
    threshold: Vec<Threshold>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Also write the report as one HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also write each threshold's verdict as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Work for this Locust master, which then sets the users and has the report
    #[arg(long, value_name = "HOST:PORT", conflicts_with_all = NOT_WITH_LOCUST)]
    locust: Option<String>,
    /// How long the Locust master may be out of reach; by default 5m at the start, and then 1m
    #[arg(long, value_parser = parse_duration, requires = "locust")]
    master_timeout: Option<Duration>,
    #[command(flatten)]
    mask: MaskFlags,
    #[command(flatten)]
    target: TargetFlags,
}

impl LoadTest {
    /// How many threads its runtime is to have.
    pub(crate) fn threads(&self) -> usize {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let wanted = self.threads.map_or(cores, usize::from);
        match self.locust {
            Some(_) => wanted,
            None => wanted.min(self.users as usize),
        }
    }

    pub(crate) async fn run(self) -> Result<(), Failure> {
        let findings = Findings::about(Party::Server);
        let outcome = self.run_and_print(&findings).await;
        findings.judge(outcome, self.target.strict)
    }

    async fn run_and_print(&self, findings: &Findings) -> Result<(), Failure> {
        let scenario = self
            .path
            .as_ref()
            .map(|file| self.scenario(file))
            .transpose()?;
        let inputs = scenario
            .iter()
            .flat_map(Scenario::files)
            .chain(&self.target.config);
        check_outputs(&[("--html", &self.html), ("--junit", &self.junit)], inputs)?;
        let workload = match scenario {
            Some(scenario) => scenario.into(),
            None => self.tool_workload()?,
        };
        workload.check()?;
        let workload =
            workload.with_client(self.target.builder(findings)?.masker(self.mask.masker()?));
        for warning in workload.warnings() {
            print_note(format_args!("warning: {warning}"));
        }
        if let Some(master) = &self.locust {
            let mut worker = Worker::new(workload).think_time(self.think_time);
            if let Some(master_timeout) = self.master_timeout {
                worker = worker.master_timeout(master_timeout);
            }
            let interrupted = interruption()?;
            worker
                .run_until(master, async { _ = interrupted.await })
                .await?;
            return Ok(());
        }
        let report = run_with_progress(self.load(workload)).await?;
        if self.json {
            print_json(RawJson::encode(&report).map_err(Failure::incomplete)?)?;
        } else {
            print_text(&report)?;
        }
        write_output(&self.html, || report.to_html())?;
        write_output(&self.junit, || report.to_junit())?;
        judge(&report)
    }

    fn scenario(&self, file: &Path) -> Result<Scenario, Failure> {
        let scenario = self
            .variables
            .builder()?
            .masker(self.mask.masker()?)
            .load(file)?
            .seed(self.seed);
        Ok(match self.target.optional_target()? {
            Some(target) => scenario.server(target),
            None => scenario,
        })
    }

    fn tool_workload(&self) -> Result<Workload, Failure> {
        let tool = self.tool.as_deref().unwrap_or_default();
        let arguments: Vec<_> = self.arguments.iter().map(String::as_str).collect();
        Ok(Workload::tool(self.target.target()?, tool, &arguments)?)
    }

    fn load(&self, workload: Workload) -> Load {
        let mut load = Load::new(workload)
            .users(self.users as usize)
            .ramp_up(self.ramp_up)
            .think_time(self.think_time);
        if let Some(duration) = self.duration {
            load = load.duration(duration);
        }
        if let Some(iterations) = self.iterations {
            load = load.iterations(iterations);
        }
        if let Some(rate) = self.rate {
            load = load.arrival_rate(rate);
        }
        for threshold in &self.threshold {
            load = load.threshold(threshold.clone());
        }
        load
    }
}

fn parse_rate(text: &str) -> Result<f64, &'static str> {
    match text.trim().parse() {
        Ok(rate) if (1e-3..=1e7).contains(&rate) => Ok(rate),
        _ => Err("expected a number from 0.001 to 10000000"),
    }
}

/// Runs the test until it ends or is interrupted. On a terminal it shows the figures so far.
async fn run_with_progress(load: Load) -> Result<Report, Failure> {
    let mut interrupted = std::pin::pin!(interruption()?);
    let mut running = load.start();
    let progress = ProgressBar::new_spinner();
    let mut redraw = tokio::time::interval(REDRAW_INTERVAL);
    let report = loop {
        tokio::select! {
            report = running.finish() => break report,
            _ = &mut interrupted => {
                running.interrupt();
                break running.finish().await;
            }
            _ = redraw.tick(), if !progress.is_hidden() => {
                progress.set_message(progress_line(&running.snapshot()));
                progress.tick();
            }
        }
    };
    progress.finish_and_clear();
    Ok(report)
}

fn progress_line(report: &Report) -> String {
    let p95 = report
        .total
        .latency
        .as_ref()
        .map_or(0.0, |latency| latency.p95_ms);
    format!(
        "{:.0} s: {} calls, {:.0} a second, {} errors, p95 {p95:.2} ms",
        report.seconds, report.calls, report.calls_per_second, report.errors
    )
}

/// Turns a report that did not pass into the failure that explains it best.
fn judge(report: &Report) -> Result<(), Failure> {
    if report.passed() {
        // A threshold on latency alone lets any number of errors pass, which is easy to overlook.
        if report.errors > 0 {
            print_note(format_args!(
                "note: the run passed with {} error(s); only a threshold on errors can fail it for them",
                report.errors
            ));
        }
        return Ok(());
    }
    let incomplete: u64 = report.steps.iter().map(|row| row.transport_errors).sum();
    let mut missed = Vec::new();
    for result in &report.thresholds {
        if !result.passed {
            missed.push(result.threshold.as_str());
        }
    }
    let has_missed = !missed.is_empty() && report.calls > 0;

    let mut reasons = Vec::new();
    if !report.shortfalls.is_empty() {
        reasons.push(format!(
            "the load was not applied: {}",
            report.shortfalls.join("; ")
        ));
    }
    if has_missed {
        reasons.push(format!("missed the threshold(s) {}", missed.join(", ")));
    } else if incomplete > 0 {
        reasons.push(format!("{incomplete} step(s) could not be completed"));
    } else if report.errors > 0 {
        reasons.push(format!("{} step(s) failed", report.errors));
    } else if report.calls == 0 {
        reasons.push("no call was completed".to_owned());
    } else if report.dropped_starts > 0 {
        reasons.push("raise --users".to_owned());
    }
    let message = reasons.join("; ");

    // Only a missed threshold, the server's own errors and dropped starts are a verdict on it.
    let server_failed = report.errors > 0 || report.dropped_starts > 0;
    if has_missed || (server_failed && incomplete == 0 && !report.interrupted) {
        return Err(Failure::check(message));
    }
    Err(Failure::incomplete(message))
}
