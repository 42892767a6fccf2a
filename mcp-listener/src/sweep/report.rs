//! The outcome of a sweep, for a person, a test and CI.

use std::{fmt, time::Duration};

use mcp_testkit_core::{
    Revision, TransportKind,
    findings::{
        Allowance, Finding, Subject,
        junit::{self, Suite},
    },
    text,
};
use serde::Serialize;

use super::{
    outcome::{CaseReport, Outcome},
    table,
};

/// What a sweep has found, and what it did not reach. `Display` gives it as text, and `Serialize`
/// as the command's `--json` does.
#[derive(Clone, Default, Serialize)]
#[must_use = "a report fails nothing until it is asked, as with `assert_clean`"]
pub struct SweepReport {
    pub(super) revision: Option<Revision>,
    pub(super) transport: Option<TransportKind>,
    findings: Vec<Finding>,
    cases: Vec<CaseReport>,
    pub(super) unreached: Vec<String>,
    allowed: Vec<Finding>,
    pub(super) stopped: Option<String>,
    #[serde(skip)]
    pub(super) elapsed: Duration,
}

impl SweepReport {
    pub(super) fn stopped(why: impl fmt::Display) -> Self {
        let lines = why.to_string();
        let lines = lines.lines().map(text::printable);
        Self {
            stopped: Some(Vec::from_iter(lines).join("\n")),
            ..Self::default()
        }
    }

    /// Takes the findings of the run with no fault and the cases, and sets the allowed ones apart.
    pub(super) fn set_cases(
        &mut self,
        mut of_client: Vec<Finding>,
        mut cases: Vec<CaseReport>,
        allowances: &[Allowance],
    ) {
        let is_allowed = |finding: &mut Finding| allowances.iter().any(|it| it.covers(finding));
        let of_cases = cases.iter_mut().map(|case| &mut case.findings);
        for findings in [&mut of_client].into_iter().chain(of_cases) {
            self.allowed.extend(findings.extract_if(.., is_allowed));
            self.findings.extend(findings.iter().cloned());
        }
        self.findings.sort_by_key(|finding| !finding.is_error());
        self.cases = cases;
    }

    /// The findings, the errors first.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// The findings that fail the sweep.
    pub fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.is_error())
    }

    /// The findings that [`allow`](super::Sweep::allow) has set aside.
    pub fn allowed(&self) -> &[Finding] {
        &self.allowed
    }

    /// Each case that was run.
    pub fn cases(&self) -> &[CaseReport] {
        &self.cases
    }

    /// What the sweep could not look at, each in a sentence.
    pub fn unreached(&self) -> &[String] {
        &self.unreached
    }

    /// Why the sweep has no whole verdict, as when the client fails with no fault.
    pub fn why_stopped(&self) -> Option<&str> {
        self.stopped.as_deref()
    }

    /// Whether the sweep came to its end and found no error.
    pub fn passed(&self) -> bool {
        self.stopped.is_none() && self.errors().next().is_none()
    }

    /// Asserts that the sweep has [`passed`](Self::passed). Warnings fail nothing.
    ///
    /// # Panics
    ///
    /// If it has not, with the whole report.
    #[track_caller]
    pub fn assert_clean(&self) {
        assert!(self.passed(), "the client did not pass its sweep\n\n{self}");
    }

    /// JUnit XML with a test for the runs with no fault, and one for each case.
    pub fn to_junit(&self) -> String {
        let stop = self.stopped.as_deref().map(|why| {
            let (summary, rest) = why.split_once('\n').unwrap_or((why, ""));
            Finding::error("stopped", summary)
                .with_details(rest)
                .about(Subject::Client)
        });
        let of_client = self
            .findings
            .iter()
            .filter(|it| *it.subject() == Subject::Client);
        let of_client = Vec::from_iter(stop.iter().chain(of_client));
        let mut tests = vec![junit::Case::of_findings("client", &of_client, None)];
        for case in &self.cases {
            let skipped = case
                .reason
                .as_deref()
                .filter(|_| case.outcome == Outcome::NotReached);
            tests.push(junit::Case {
                time: Some(case.elapsed),
                ..junit::Case::of_findings(&case.name, &Vec::from_iter(&case.findings), skipped)
            });
        }
        let name = "mcp-testkit check-client";
        let suite = Suite {
            name: name.to_owned(),
            cases: tests,
            time: self.elapsed,
        };
        junit::write(name, &[suite])
    }

    /// Of the findings that have one rule and the same details, only the first is written whole.
    fn write_findings(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_alike = |a: &Finding, b: &Finding| {
            a.rule() == b.rule() && a.severity() == b.severity() && a.details() == b.details()
        };
        for (index, finding) in self.findings.iter().enumerate() {
            if self.findings[..index]
                .iter()
                .any(|it| is_alike(it, finding))
            {
                continue;
            }
            writeln!(f, "{finding}")?;
            let case = self
                .cases
                .iter()
                .find(|case| case.findings.contains(finding));
            if let (Some(case), None) = (case, finding.reproduce()) {
                writeln!(f, "  run it alone with: .only({:?})", case.name)?;
            }
            for other in self.findings[index + 1..]
                .iter()
                .filter(|it| is_alike(it, finding))
            {
                writeln!(f, "  also {}: {}", other.subject(), other.message())?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

impl fmt::Display for SweepReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.cases.is_empty() {
            table::write(f, &self.cases)?;
            writeln!(f)?;
        }
        self.write_findings(f)?;
        for note in &self.unreached {
            writeln!(f, "not reached: {note}")?;
        }
        if let Some(why) = &self.stopped {
            writeln!(f, "stopped: {why}")?;
        }
        let errors = self.errors().count();
        write!(
            f,
            "{errors} error(s) and {} warning(s)",
            self.findings.len() - errors
        )?;
        if !self.allowed.is_empty() {
            write!(f, ", and {} allowed", self.allowed.len())?;
        }
        write!(f, "; {} case(s)", self.cases.len())?;
        if let (Some(revision), Some(transport)) = (self.revision, self.transport) {
            write!(f, " in {revision} over {transport},")?;
        }
        write!(f, " in {:.1} s", self.elapsed.as_secs_f64())
    }
}

impl fmt::Debug for SweepReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
