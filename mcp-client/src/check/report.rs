//! The outcome of a run, for a person, a test and CI.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    time::Duration,
};

use mcp_testkit_core::findings::{
    Allowance, Finding, Subject,
    junit::{self, Case, Outcome, Suite},
};
use mcp_testkit_core::text;
use serde::Serialize;

use super::settings::Settings;

/// A fault in the definitions of more tools than this is one finding about the server.
const MAX_TOOLS_OF_A_FAULT: usize = 10;

/// How many names of tools a note lists.
const MAX_LISTED_NAMES: usize = 12;

/// What a run has found, and what it did not reach. `Display` gives it as text, and `Serialize` as
/// the command's `--json` does.
#[derive(Clone, Serialize)]
#[must_use = "a report fails nothing until it is asked, as with `assert_clean`"]
pub struct Report {
    pub(super) seed: u64,
    pub(super) findings: Vec<Finding>,
    pub(super) tools: Vec<ToolSummary>,
    pub(super) unreached: Vec<String>,
    pub(super) allowed: Vec<Finding>,
    pub(super) interrupted: bool,
    #[serde(skip)]
    pub(super) elapsed: Duration,
    /// What a saved scenario needs to run the check again.
    #[serde(skip)]
    pub(super) settings: Settings,
}

/// How far a run got with one tool.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ToolSummary {
    /// The tool's name.
    pub name: String,
    /// How often it was called.
    pub calls: u64,
    /// How many of those calls were valid and succeeded.
    pub successes: u64,
    /// Whether it was never called.
    pub skipped: bool,
    /// Why it was skipped, or why it got only some of its inputs.
    pub reason: Option<String>,
}

impl Report {
    /// Takes the findings of a run: the errors first, and those that are allowed apart.
    pub(super) fn set_findings(&mut self, findings: Vec<Finding>, allowances: &[Allowance]) {
        let is_allowed = |finding: &Finding| allowances.iter().any(|it| it.covers(finding));
        let (allowed, mut findings): (Vec<_>, Vec<_>) = findings.into_iter().partition(is_allowed);
        findings.sort_by_key(|finding| !finding.is_error());
        self.allowed = allowed;
        for group in groups(&findings) {
            match group[..] {
                [first, ..]
                    if group.len() > MAX_TOOLS_OF_A_FAULT && first.arguments().is_none() =>
                {
                    self.findings.push(merged(first, &group));
                }
                _ => self.findings.extend(group.into_iter().cloned()),
            }
        }
    }

    /// The findings, the errors first.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// The findings that fail the run.
    pub fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.is_error())
    }

    /// The findings that [`allow`](super::Check::allow) has set aside.
    pub fn allowed(&self) -> &[Finding] {
        &self.allowed
    }

    /// Each listed tool.
    pub fn tools(&self) -> &[ToolSummary] {
        &self.tools
    }

    /// What the run could not look at, each in a sentence.
    pub fn unreached(&self) -> &[String] {
        &self.unreached
    }

    /// The seed of the random inputs.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// Whether the run was ended from outside, lost its server, or ran out of its budget before
    /// it had called a tool or while an answer was overdue. It then has no verdict, unless it has
    /// found an error.
    pub fn was_interrupted(&self) -> bool {
        self.interrupted
    }

    /// Whether the run came to its end and found no error.
    pub fn passed(&self) -> bool {
        !self.interrupted && self.errors().next().is_none()
    }

    /// Asserts that the run has [`passed`](Self::passed). Warnings fail nothing.
    ///
    /// # Panics
    ///
    /// If it has not, with the whole report.
    #[track_caller]
    pub fn assert_clean(&self) {
        assert!(self.passed(), "the server did not pass its check\n\n{self}");
    }

    /// JUnit XML with a test for the server, for each tool, and for whatever else has a finding.
    /// What the run did not reach is one skipped test.
    pub fn to_junit(&self) -> String {
        let interruption = Finding::error("interrupted", "the run did not come to its end");
        let interruption = self.interrupted.then_some(&interruption);
        let mut by_subject: HashMap<&Subject, Vec<&Finding>> = HashMap::new();
        for finding in interruption.into_iter().chain(&self.findings) {
            by_subject
                .entry(finding.subject())
                .or_default()
                .push(finding);
        }
        let mut subjects = vec![(Subject::Server, None)];
        for tool in &self.tools {
            let skipped = tool.reason.as_deref().filter(|_| tool.skipped);
            subjects.push((Subject::Tool(tool.name.clone()), skipped));
        }
        subjects.extend(self.findings.iter().map(|it| (it.subject().clone(), None)));

        let mut seen = HashSet::new();
        let mut cases = Vec::new();
        for (subject, skipped) in subjects.iter().filter(|(it, _)| seen.insert(it)) {
            let findings = by_subject.remove(subject).unwrap_or_default();
            cases.push(Case::of_findings(&subject.to_string(), &findings, *skipped));
        }
        if !self.unreached.is_empty() {
            let notes = self.unreached.join("\n");
            cases.push(Case::new("not reached", Outcome::Skipped(notes)));
        }
        let name = "mcp-testkit check";
        let suite = Suite {
            name: name.to_owned(),
            cases,
            time: self.elapsed,
        };
        junit::write(name, &[suite])
    }
}

/// The findings in their order, with those together that say the same of several tools.
fn groups(findings: &[Finding]) -> Vec<Vec<&Finding>> {
    let mut groups: Vec<Vec<&Finding>> = Vec::new();
    for finding in findings {
        // An error of a call has arguments and a command of its own, and so stands alone.
        let can_join = |it: &Finding| {
            matches!(it.subject(), Subject::Tool(_)) && (!it.is_error() || it.arguments().is_none())
        };
        let is_alike = |group: &&mut Vec<&Finding>| {
            let first = group[0];
            can_join(first)
                && first.rule() == finding.rule()
                && first.severity() == finding.severity()
                && first.cause() == finding.cause()
        };
        match groups
            .iter_mut()
            .filter(|_| can_join(finding))
            .find(is_alike)
        {
            Some(group) => group.push(finding),
            None => groups.push(vec![finding]),
        }
    }
    groups
}

fn merged(first: &Finding, group: &[&Finding]) -> Finding {
    let names = Vec::from_iter(group.iter().map(|finding| finding.subject().name()));
    let message = format!(
        "in {} tools, as in {}: {}",
        group.len(),
        first.subject(),
        first.message()
    );
    let finding = first.clone().about(Subject::Server).with_message(message);
    // The request of the first would not show the others.
    let finding = finding.with_expectation(None);
    finding.with_details(format_args!("tools: {}", names.join(", ")))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for group in groups(&self.findings) {
            writeln!(f, "{}", group[0])?;
            for other in &group[1..] {
                writeln!(f, "  also {}: {}", other.subject(), other.message())?;
            }
            writeln!(f)?;
        }
        for note in &self.unreached {
            writeln!(f, "not reached: {note}")?;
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
        let called = self.tools.iter().filter(|tool| !tool.skipped).count();
        let calls: u64 = self.tools.iter().map(|tool| tool.calls).sum();
        write!(
            f,
            "; {calls} call(s) of {called} of the {} tool(s) in {:.1} s, with the seed {}",
            self.tools.len(),
            self.elapsed.as_secs_f64(),
            self.seed
        )
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// One note for each reason why tools were not, or not wholly, checked.
pub(super) fn notes_about(tools: &[ToolSummary]) -> Vec<String> {
    let mut seen = HashSet::new();
    let reasons = tools.iter().filter_map(|tool| tool.reason.as_ref());
    let note = |reason: &String| {
        let alike = tools
            .iter()
            .filter(|tool| tool.reason.as_ref() == Some(reason));
        format!(
            "{}: {reason}",
            list_names(alike.map(|tool| tool.name.as_str()))
        )
    };
    reasons
        .filter(|reason| seen.insert(*reason))
        .map(note)
        .collect()
}

pub(super) fn list_names<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.collect();
    let shown = names
        .iter()
        .take(MAX_LISTED_NAMES)
        .map(|name| format!("{:?}", text::prefix(name, 100)));
    let shown = Vec::from_iter(shown).join(", ");
    match names.len() {
        0 => "no tools".to_owned(),
        1 => format!("tool {shown}"),
        2..=MAX_LISTED_NAMES => format!("tools {shown}"),
        count => format!("tools {shown} and {} more", count - MAX_LISTED_NAMES),
    }
}
