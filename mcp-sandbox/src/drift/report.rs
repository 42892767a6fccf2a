//! The findings of a drift check, and how they are printed.

use std::fmt;

use mcp_testkit_core::text;
use serde::Serialize;

/// How many of the latest findings a new one is compared with.
const MAX_COMPARED: usize = 1000;

/// How a server differs from a mocks file. `Display` gives a line for each finding.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Drift {
    findings: Vec<Finding>,
    skipped: Vec<String>,
    /// What was to be accepted, but matches no breaking finding.
    #[serde(rename = "unusedAcceptances", skip_serializing_if = "Vec::is_empty")]
    unused_acceptances: Vec<String>,
}

/// One difference between the server and the file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Finding {
    subject: String,
    pointer: String,
    message: String,
    breaking: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    accepted: bool,
}

/// Whether a difference can make a client fail. The worse verdict sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    Breaking,
    Compatible,
}

impl Drift {
    /// All differences, the breaking ones first.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// The calls of the file that could not be repeated, each with the reason.
    pub fn skipped(&self) -> &[String] {
        &self.skipped
    }

    /// Whether a client that works with the file may fail with the server.
    pub fn is_breaking(&self) -> bool {
        self.findings.iter().any(Finding::is_breaking)
    }

    /// Asserts that no difference is breaking.
    ///
    /// # Panics
    ///
    /// If any is. The message lists all differences.
    #[track_caller]
    pub fn assert_compatible(&self) {
        assert!(
            !self.is_breaking(),
            "the server has drifted from the mocks file:\n{self}"
        );
    }

    pub(super) fn new() -> Self {
        Self {
            findings: Vec::new(),
            skipped: Vec::new(),
            unused_acceptances: Vec::new(),
        }
    }

    /// Adds a finding. Its texts may quote the server, so they are made safe to print.
    pub(super) fn add(&mut self, subject: &str, pointer: &str, message: &str, verdict: Verdict) {
        let finding = Finding {
            subject: text::printable(subject).into_owned(),
            pointer: text::printable(pointer).into_owned(),
            message: text::printable(message).into_owned(),
            breaking: verdict == Verdict::Breaking,
            accepted: false,
        };
        // A call that is repeated many times finds the same each time.
        if self
            .findings
            .iter()
            .rev()
            .take(MAX_COMPARED)
            .all(|known| *known != finding)
        {
            self.findings.push(finding);
        }
    }

    /// Notes a call that could not be repeated.
    pub(super) fn skip(&mut self, subject: &str, reason: &str) {
        let line = format!("{subject}: {reason}");
        self.skipped.push(text::printable(&line).into_owned());
    }

    /// Accepts the breaking findings that `known` names.
    pub(super) fn accept(&mut self, known: &str) {
        let mut is_used = false;
        for finding in &mut self.findings {
            if (finding.breaking || finding.accepted) && finding.is_named_by(known) {
                finding.breaking = false;
                finding.accepted = true;
                is_used = true;
            }
        }
        if !is_used {
            self.unused_acceptances
                .push(text::printable(known).into_owned());
        }
    }

    pub(super) fn sort_breaking_first(&mut self) {
        self.findings
            .sort_by_key(|finding| (!finding.breaking, !finding.accepted));
    }
}

impl Finding {
    /// What differs, such as `tool "echo"`.
    pub fn subject(&self) -> &str {
        &self.subject
    }

    /// The place in its definition or result, as a JSON Pointer; empty for the whole.
    pub fn pointer(&self) -> &str {
        &self.pointer
    }

    /// How it differs, with secrets masked.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Whether a client that works with the file may fail because of it.
    pub fn is_breaking(&self) -> bool {
        self.breaking
    }

    /// Whether it would be breaking, had it not been [accepted](super::DriftCheck::accept).
    pub fn is_accepted(&self) -> bool {
        self.accepted
    }

    /// Whether `known` is this finding's line, or its start up to the end of a word or a step.
    fn is_named_by(&self, known: &str) -> bool {
        // A shell takes quotes away, so they do not count.
        let words = |text: &str| {
            let line = text.trim().trim_start_matches("breaking:").replace('"', "");
            line.split_whitespace()
                .map(|word| word.trim_end_matches(':'))
                .collect::<Vec<_>>()
                .join(" ")
        };
        let known = words(known);
        let name = self
            .subject
            .split_once(' ')
            .map_or("", |(_kind, name)| name);
        !known.is_empty()
            && [&self.subject, name].iter().any(|subject| {
                let line = words(&format!("{subject} {} {}", self.pointer, self.message));
                line.strip_prefix(&known)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '/']))
            })
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = if self.breaking {
            "breaking"
        } else if self.accepted {
            "accepted"
        } else {
            "compatible"
        };
        write!(f, "{verdict}: {}: ", self.subject)?;
        if !self.pointer.is_empty() {
            write!(f, "{}: ", self.pointer)?;
        }
        f.write_str(&self.message)
    }
}

impl fmt::Display for Drift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for finding in &self.findings {
            writeln!(f, "{finding}")?;
        }
        for call in &self.skipped {
            writeln!(f, "skipped: {call}")?;
        }
        for known in &self.unused_acceptances {
            writeln!(f, "note: nothing breaking matches the accepted {known:?}")?;
        }
        if self.findings.is_empty() {
            return f.write_str("No drift.");
        }
        let total = self.findings.len();
        let breaking = self
            .findings
            .iter()
            .filter(|finding| finding.breaking)
            .count();
        write!(f, "{total} difference(s), {breaking} breaking.")
    }
}
