//! The course of a sweep: the first run, the cases side by side, and the second tries.

use std::sync::Arc;

use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use mcp_testkit_core::{
    clock::paused_clock_advice,
    findings::{Allowance, Finding, Reproduction},
    method,
};

use super::{
    catalog::FaultRow,
    outcome::{CaseReport, Outcome},
    plan::{self, Case, Place, Trouble},
    report::SweepReport,
    run::{Run, Runner},
    verdict::{Judge, excuse_failure},
    watch::{SeenRequest, Task},
};

const SIDE_BY_SIDE_ADVICE: &str = "If it cannot run beside itself, set the number of jobs to 1.";

/// A sweep whose options have been checked.
pub(super) struct Schedule<'a> {
    pub(super) runner: Runner<'a>,
    pub(super) faults: &'a [FaultRow],
    /// The names of the cases or faults to run. With none, all are run.
    pub(super) only: Vec<String>,
    pub(super) allowances: Vec<Allowance>,
    pub(super) jobs: usize,
}

/// The run that counts for a case, and the one before it if there was a second try.
struct Tries {
    last: Run,
    earlier: Option<Run>,
}

impl Schedule<'_> {
    /// The error says why the sweep has stopped.
    pub(super) async fn run(&self) -> Result<SweepReport, String> {
        let first = self
            .runner
            .run(Task::Learn(self.faults.to_vec()), None)
            .await?;
        self.require_success(&first)?;
        let mut report = SweepReport::default();
        let mut targets = targets(&first, &mut report.unreached);
        targets.extend(task_targets(&first, self.faults));
        let Some((_, request)) = targets.last() else {
            return Err("the client made no handshake, list or call that was answered".to_owned());
        };
        (report.revision, report.transport) = (Some(request.revision), Some(request.transport));
        let cases = self.select(plan::cases(self.faults, &targets, first.has_opened_get))?;

        // One more run with no fault, among the others, tells what the faults are not to blame for.
        let with_control: Vec<_> = cases.iter().map(Some).chain([None]).collect();
        let mut tries = self.try_each(&with_control).await?;
        let control = tries.pop().expect("there is a run for each case").last;
        if let Some(why) = control.why_not_successful(self.runner.timeout) {
            return Err(format!(
                "in a second run with no fault, the client {why}\n{SIDE_BY_SIDE_ADVICE}"
            ));
        }
        let judge = Judge {
            first: &first,
            second: &control,
            steady_output: first
                .output()
                .filter(|output| Some(*output) == control.output()),
            timeout: self.runner.timeout,
        };
        if judge.steady_output.is_none() {
            let note =
                "wrong results, since the client's output differs between runs with no fault";
            report.unreached.push(note.to_owned());
        }
        let mut judged = Vec::new();
        for (case, tries) in cases.iter().zip(&tries) {
            judged.push(self.judge(&judge, case, tries));
        }
        note_unreached(&judged, &tries, &mut report);
        let of_client = judge.first_deviations().into_iter();
        let of_client = of_client
            .map(|finding| self.with_command(finding, None))
            .collect();
        report.set_cases(of_client, judged, &self.allowances);
        Ok(report)
    }

    fn require_success(&self, first: &Run) -> Result<(), String> {
        let mut lines = Vec::new();
        if let Some(why) = first.why_not_successful(self.runner.timeout) {
            lines.push(format!(
                "with no fault, the client {why}{}",
                paused_clock_advice()
            ));
        }
        if !first.has_sent_anything {
            lines.push(
                "the client sent nothing to the mock; does it use the URL that it is given?"
                    .to_owned(),
            );
        } else if !first.problems.is_empty() {
            lines.push("with no fault, the mocks are not satisfied:".to_owned());
            lines.extend(first.problems.iter().map(|problem| format!("- {problem}")));
        }
        if lines.is_empty() {
            return Ok(());
        }
        // A refused message is often why it failed.
        lines.extend(
            first
                .deviations
                .first()
                .map(|it| format!("it broke a rule: {it}")),
        );
        Err(lines.join("\n"))
    }

    fn select(&self, mut cases: Vec<Case>) -> Result<Vec<Case>, String> {
        let is_named = |case: &Case, name: &str| name == case.name() || name == case.fault_name();
        for name in &self.only {
            if !cases.iter().any(|case| is_named(case, name)) {
                return Err(format!(
                    "{name} does not apply to this client's transport, revision or requests"
                ));
            }
        }
        if !self.only.is_empty() {
            cases.retain(|case| self.only.iter().any(|name| is_named(case, name)));
        }
        Ok(cases)
    }

    /// Runs each case, where `None` has no fault. A failure that a busy machine could have caused
    /// gets a second try once the rest are done.
    async fn try_each(&self, cases: &[Option<&Case>]) -> Result<Vec<Tries>, String> {
        let runs = self.run_side_by_side(cases).await?;
        let is_doubtful = |case: Option<&Case>, run: &Run| {
            let refuses_legal =
                case.is_some_and(|it| it.is_legal) && run.outcome() == Outcome::Failed;
            refuses_legal || run.failed_before_fault()
        };
        let pairs = || cases.iter().copied().zip(&runs);
        let doubtful: Vec<_> = pairs()
            .filter(|(case, run)| is_doubtful(*case, run))
            .map(|(case, _)| case)
            .collect();
        let mut second_runs = self.run_side_by_side(&doubtful).await?.into_iter();
        let mut all = Vec::new();
        for (case, run) in cases.iter().zip(runs) {
            let second = if is_doubtful(*case, &run) {
                second_runs.next()
            } else {
                None
            };
            all.push(match second {
                Some(last) => Tries {
                    last,
                    earlier: Some(run),
                },
                None => Tries {
                    last: run,
                    earlier: None,
                },
            });
        }
        Ok(all)
    }

    /// Gives the runs in the order of `cases`.
    async fn run_side_by_side(&self, cases: &[Option<&Case>]) -> Result<Vec<Run>, String> {
        let mut waiting = Vec::new();
        for (index, case) in cases.iter().enumerate() {
            let (task, quirk) = match case.map(|case| &case.trouble) {
                Some(Trouble::Fault(row, request)) => {
                    (Task::Strike(row.clone(), request.clone()), None)
                }
                Some(Trouble::Quirk(row)) => (Task::Count, Some(*row)),
                None => (Task::Count, None),
            };
            waiting.push(
                async move { Ok::<_, String>((index, self.runner.run(task, quirk).await?)) }
                    .boxed(),
            );
        }
        let mut runs: Vec<_> = stream::iter(waiting)
            .buffer_unordered(self.jobs)
            .try_collect()
            .await?;
        runs.sort_by_key(|(index, _)| *index);
        Ok(runs.into_iter().map(|(_, run)| run).collect())
    }

    fn judge(&self, judge: &Judge<'_>, case: &Case, tries: &Tries) -> CaseReport {
        let mut report = judge.case(case, &tries.last);
        if let Some(earlier) = &tries.earlier
            && earlier.has_met_fault
        {
            // A second try excuses the failure, but nothing else that the first one did.
            for finding in judge.case(case, earlier).findings {
                if report.findings.iter().all(|it| it.rule() != finding.rule()) {
                    report.findings.push(excuse_failure(finding));
                }
            }
        }
        let findings = std::mem::take(&mut report.findings).into_iter();
        report.findings = findings
            .map(|it| self.with_command(it, Some(&report.name)))
            .collect();
        report
    }

    fn with_command(&self, finding: Finding, case: Option<&str>) -> Finding {
        finding.with_reproduce(Reproduction {
            command: self.runner.client.command_for(case),
            ..Reproduction::default()
        })
    }
}

/// The request for each place that has one. The others are noted in `unreached`.
fn targets(first: &Run, unreached: &mut Vec<String>) -> Vec<(Place, Arc<SeenRequest>)> {
    let mut targets = Vec::new();
    for place in Place::OF_REQUESTS {
        match plan::request_for(place, &first.seen.requests, &first.repeatable_tools) {
            Some(request) => targets.push((place, Arc::new(request.clone()))),
            None => unreached.push(format!("faults on a {place}, since the client made none")),
        }
    }
    let is_struck = |request: &SeenRequest| targets.iter().any(|(_, it)| it.label == request.label);
    let others: Vec<_> = first
        .seen
        .requests
        .iter()
        .filter(|it| it.must_not_repeat(&first.repeatable_tools) && !is_struck(it))
        .map(|it| it.label.as_str())
        .collect();
    if !others.is_empty() {
        unreached.push(format!(
            "faults on {}, since only one tool is struck",
            others.join(", ")
        ));
    }
    targets
}

/// The targets of a client that follows a task: its first request about it, and the call that
/// begins it, for the faults of the task itself.
fn task_targets(first: &Run, faults: &[FaultRow]) -> Vec<(Place, Arc<SeenRequest>)> {
    let requests = &first.seen.requests;
    let look = plan::request_for(Place::Task, requests, &first.repeatable_tools).cloned();
    let of_tool =
        |it: &&SeenRequest| it.method == method::CALL_TOOL && it.name == first.seen.tool_of_task;
    let mut call = requests.iter().find(of_tool).cloned();
    if let Some(call) = &mut call {
        let of_task = faults.iter().filter(|row| row.is_of_task());
        call.faults = of_task.map(|row| (row.clone(), false)).collect();
    }
    look.into_iter()
        .chain(call)
        .map(|request| (Place::Task, Arc::new(request)))
        .collect()
}

fn note_unreached(judged: &[CaseReport], tries: &[Tries], report: &mut SweepReport) {
    let missed: Vec<_> = judged
        .iter()
        .filter(|it| it.outcome == Outcome::NotReached)
        .collect();
    for alike in missed.chunk_by(|a, b| a.reason == b.reason) {
        let names = Vec::from_iter(alike.iter().map(|case| case.name.as_str())).join(", ");
        let reason = alike[0].reason.as_deref().unwrap_or_default();
        report.unreached.push(format!("{names}: {reason}"));
    }
    if tries.iter().any(|tries| tries.last.failed_before_fault()) {
        let why = format!(
            "in some cases the client failed before it met the fault\n{SIDE_BY_SIDE_ADVICE}"
        );
        report.stopped = Some(why);
    } else if missed.len() == judged.len() {
        report.stopped = Some("the client met none of the faults".to_owned());
    }
}
