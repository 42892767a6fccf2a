//! Judging one run by the first.

use std::{collections::HashSet, time::Duration};

use mcp_testkit_core::{
    Deviation,
    findings::{Finding, Severity, Subject},
};

use super::{
    client::RunEnd,
    outcome::{CaseReport, Outcome},
    plan::{Case, Place},
    repeats,
    run::Run,
};
use crate::pipeline::IMPOSSIBLE_FAULT;

const HANG: &str = "hang";
const CRASH: &str = "crash";
const REFUSES_LEGAL: &str = "refuses-legal";
const REPEATS_CALL: &str = "repeats-call";
const WRONG_RESULT: &str = "wrong-result";
pub(super) const RULES: [&str; 5] = [HANG, CRASH, REFUSES_LEGAL, REPEATS_CALL, WRONG_RESULT];

/// How much of two outputs is shown, from a little before where they part.
const SHOWN_OUTPUT_CHARS: usize = 200;
const SHOWN_COMMON_CHARS: usize = 60;

/// What every case is measured against.
pub(super) struct Judge<'a> {
    /// The run with no fault.
    pub(super) first: &'a Run,
    /// A second such run, which tells what differs from run to run in any case.
    pub(super) second: &'a Run,
    /// Their output, if it is the same.
    pub(super) steady_output: Option<&'a str>,
    pub(super) timeout: Duration,
}

impl Run {
    pub(super) fn output(&self) -> Option<&str> {
        match &self.end {
            Some(RunEnd::Succeeded(output)) => Some(output),
            _ => None,
        }
    }

    /// Why it did not succeed, as words that follow "the client".
    pub(super) fn why_not_successful(&self, timeout: Duration) -> Option<String> {
        match &self.end {
            Some(RunEnd::Succeeded(_)) => None,
            Some(RunEnd::Failed(why) | RunEnd::Crashed(why) | RunEnd::NotStarted(why)) => {
                Some(self.masker.mask(why))
            }
            None => Some(format!("did not end within {timeout:?}")),
        }
    }

    /// Whether the mock's reply left no room for the fault, as progress does for `gzip`.
    fn was_fault_impossible(&self) -> bool {
        self.problems
            .iter()
            .any(|problem| problem.contains(IMPOSSIBLE_FAULT))
    }

    pub(super) fn outcome(&self) -> Outcome {
        match &self.end {
            _ if !self.has_met_fault || self.was_fault_impossible() => Outcome::NotReached,
            Some(RunEnd::Succeeded(_)) => Outcome::Survived,
            Some(RunEnd::Crashed(_)) => Outcome::Crashed,
            Some(_) => Outcome::Failed,
            None => Outcome::Hung,
        }
    }

    /// Whether it went wrong while the server had done nothing unusual yet.
    pub(super) fn failed_before_fault(&self) -> bool {
        !self.has_met_fault && self.output().is_none()
    }
}

impl Judge<'_> {
    pub(super) fn case(&self, case: &Case, run: &Run) -> CaseReport {
        let outcome = run.outcome();
        let why = run.why_not_successful(self.timeout);
        let mut findings = Vec::new();
        if outcome != Outcome::NotReached {
            findings.extend(self.ending(case, run, why.as_deref().unwrap_or_default()));
            findings.extend(self.repeated_calls(case, run));
            findings.extend(self.deviations(case, run));
        }
        let reason = match why {
            _ if run.was_fault_impossible() => {
                "the mock's own reply rules the fault out".to_owned()
            }
            Some(why) if !run.has_met_fault => format!("before the fault, the client {why}"),
            None if !run.has_met_fault => "the client did not make that request again".to_owned(),
            why => why.unwrap_or_default(),
        };
        let reason = reason
            .lines()
            .next()
            .map(|line| run.masker.excerpt(line.as_bytes(), 500));
        CaseReport {
            name: case.name(),
            fault: case.fault_name().to_owned(),
            place: case.place,
            legal: case.is_legal,
            outcome,
            reason,
            findings: findings
                .into_iter()
                .map(|it| about(case, it).masked(&run.masker))
                .collect(),
            elapsed: run.elapsed,
        }
    }

    fn ending(&self, case: &Case, run: &Run, why: &str) -> Option<Finding> {
        match run.outcome() {
            Outcome::Hung => Some(explained(HANG, "the client", why).with_details(
                "If its own timeout is longer than that, shorten it or raise the sweep's.",
            )),
            Outcome::Crashed => Some(explained(CRASH, "the client", why)),
            Outcome::Failed if case.is_legal => {
                let opening = "the specification allows this, but the client";
                let finding = explained(REFUSES_LEGAL, opening, why);
                if case.fault().is_some_and(|row| row.is_optional_for_client()) {
                    return Some(finding.with_severity(Severity::Warning));
                }
                Some(finding)
            }
            Outcome::Survived => self.other_output(case, run.output()?, run),
            Outcome::Failed | Outcome::NotReached => None,
        }
    }

    fn other_output(&self, case: &Case, output: &str, run: &Run) -> Option<Finding> {
        let expected = self.steady_output?;
        let may_differ = case.fault().is_some_and(|row| row.changes_result())
            || run.seen.dialect != self.first.seen.dialect;
        if output == expected || may_differ {
            return None;
        }
        // They are masked whole, since a cut could part a secret from its name.
        let (expected, output) = (run.masker.mask(expected), run.masker.mask(output));
        let common = expected
            .chars()
            .zip(output.chars())
            .take_while(|(a, b)| a == b);
        let skipped = common.count().saturating_sub(SHOWN_COMMON_CHARS);
        let shown = |text: &str| {
            let part: String = text
                .chars()
                .skip(skipped)
                .take(SHOWN_OUTPUT_CHARS)
                .collect();
            let ellipsis = if skipped > 0 { "…" } else { "" };
            format!(
                "{ellipsis}{}",
                mcp_testkit_core::text::printable(part.trim_end())
            )
        };
        let message = "the client succeeded with other output than without the fault";
        let (expected, output) = (shown(&expected), shown(&output));
        let details = format_args!("without it: {expected}\nwith it:    {output}");
        Some(Finding::warning(WRONG_RESULT, message).with_details(details))
    }

    fn repeated_calls(&self, case: &Case, run: &Run) -> Option<Finding> {
        if case.fault().is_some_and(|row| row.reports_failure()) {
            return None;
        }
        let repeat = repeats::find(run, [self.first, self.second])?;
        let message = format_args!(
            "the client sent a call again, so that it ran {} times: {}",
            repeat.count, repeat.description
        );
        let mut finding = Finding::error(REPEATS_CALL, message)
            .with_details("The tool is marked neither readOnlyHint nor idempotentHint.");
        if !repeat.is_certain {
            finding = finding.with_severity(Severity::Warning).with_details(
                "With no fault, too, the number of its calls differs from run to run.",
            );
        }
        if case
            .request()
            .is_some_and(|request| request.revision.is_stateless())
            && case.fault().is_some_and(|row| row.breaks_stream())
        {
            finding = finding.with_details(
                "2026-07-28 has a client send a request again whose stream broke. If the tool can \
                 bear that, mark it so.",
            );
        }
        Some(finding)
    }

    /// The rules that the client breaks only in this case.
    fn deviations(&self, case: &Case, run: &Run) -> Vec<Finding> {
        let mut known: HashSet<_> = self.usual_deviations().map(Deviation::rule).collect();
        if case.place == Place::Handshake && !case.is_legal {
            // The listener has agreed on a session, but the client has not learnt of it. So it may
            // begin again, or say goodbye without knowing the revision or the id.
            known.extend(["initialize", "version-header", "session-header"]);
        }
        if case.place == Place::List && !case.is_legal {
            // Only the list tells a client which tools need a task or a header.
            known.extend(["task-support", "mirrored-header"]);
        }
        deviation_findings(run.deviations.iter(), known)
    }

    fn usual_deviations(&self) -> impl Iterator<Item = &Deviation> {
        self.first.deviations.iter().chain(&self.second.deviations)
    }

    /// The rules that the client breaks with no fault.
    pub(super) fn first_deviations(&self) -> Vec<Finding> {
        let findings = deviation_findings(self.usual_deviations(), HashSet::new());
        findings
            .into_iter()
            .map(|it| it.about(Subject::Client))
            .collect()
    }
}

/// A finding of a first try, where a second one has not failed.
pub(super) fn excuse_failure(finding: Finding) -> Finding {
    if finding.rule() != REFUSES_LEGAL {
        return finding;
    }
    finding
        .with_severity(Severity::Warning)
        .with_details("That was in only one of two tries.")
}

/// A finding for the first breach of each rule that is not `known`.
fn deviation_findings<'a>(
    deviations: impl Iterator<Item = &'a Deviation>,
    mut known: HashSet<&str>,
) -> Vec<Finding> {
    let finding = |deviation: &Deviation| {
        Finding::error(deviation.rule(), deviation.message())
            .with_details(format_args!("specification: {}", deviation.section()))
    };
    deviations
        .filter(|it| known.insert(it.rule()))
        .map(finding)
        .collect()
}

/// An error whose message ends with the first line of `why`, and has the others below it.
fn explained(rule: &str, opening: &str, why: &str) -> Finding {
    let (summary, rest) = why.split_once('\n').unwrap_or((why, ""));
    Finding::error(rule, format_args!("{opening} {summary}")).with_details(rest)
}

fn about(case: &Case, finding: Finding) -> Finding {
    let finding = finding.about(Subject::Fault(case.fault_name().to_owned()));
    match case.request() {
        Some(request) => {
            let message = format!("on {}, {}", request.label, finding.message());
            finding.with_message(message)
        }
        None => finding,
    }
}
