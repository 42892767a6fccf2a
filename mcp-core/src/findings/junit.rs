//! JUnit XML, which CI systems show as a list of tests.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::finding::Finding;

/// The tests of one file or one run.
#[derive(Debug, Clone)]
pub struct Suite {
    /// What CI shows above its tests.
    pub name: String,
    /// Its tests.
    pub cases: Vec<Case>,
    /// How long it took.
    pub time: Duration,
}

/// One test of a report.
#[derive(Debug, Clone)]
pub struct Case {
    /// What was tested.
    pub name: String,
    /// How it ended.
    pub outcome: Outcome,
    /// What there is to say of it that fails nothing.
    pub output: String,
    /// How long it took, if that is known.
    pub time: Option<Duration>,
}

/// How a test ended.
#[derive(Debug, Clone)]
pub enum Outcome {
    /// It passed.
    Passed,
    /// It did not run, for this reason.
    Skipped(String),
    /// It failed.
    Failed {
        /// A word for the kind of failure.
        kind: String,
        /// The failure on one line.
        message: String,
        /// All of it.
        description: String,
    },
}

impl Outcome {
    /// A failure.
    pub fn failed(kind: &str, message: &str, description: &str) -> Self {
        Self::Failed {
            kind: kind.to_owned(),
            message: message.to_owned(),
            description: description.to_owned(),
        }
    }
}

impl Case {
    /// A test with no output and no time.
    pub fn new(name: &str, outcome: Outcome) -> Self {
        Self {
            name: name.to_owned(),
            outcome,
            output: String::new(),
            time: None,
        }
    }

    /// A test that an error among `findings` fails, and whose output is their warnings. With no
    /// error it is skipped, if a reason for that is given.
    pub fn of_findings(name: &str, findings: &[&Finding], skipped: Option<&str>) -> Self {
        let (errors, warnings): (Vec<&Finding>, Vec<_>) =
            findings.iter().partition(|it| it.is_error());
        let outcome = match (errors.first(), skipped) {
            (Some(first), _) => {
                Outcome::failed(first.rule(), first.message(), &paragraphs(&errors))
            }
            (None, Some(reason)) => Outcome::Skipped(reason.to_owned()),
            (None, None) => Outcome::Passed,
        };
        Self {
            output: paragraphs(&warnings),
            ..Self::new(name, outcome)
        }
    }
}

/// The XML of a report.
pub fn write(name: &str, suites: &[Suite]) -> String {
    let mut report = Report::new(name);
    report.set_time(suites.iter().map(|suite| suite.time).sum());
    for suite in suites {
        let mut written = TestSuite::new(&suite.name);
        written.set_time(suite.time);
        written.add_test_cases(suite.cases.iter().map(|case| test_case(case, &suite.name)));
        report.add_test_suite(written);
    }
    let xml = report.to_string().expect("writing to memory cannot fail");
    // XML has no way to write these two characters.
    xml.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn test_case(case: &Case, suite_name: &str) -> TestCase {
    let mut test = TestCase::new(&case.name, status(&case.outcome));
    test.set_classname(suite_name);
    if !case.output.is_empty() {
        test.set_system_out(&case.output);
    }
    if let Some(time) = case.time {
        test.set_time(time);
    }
    test
}

fn status(outcome: &Outcome) -> TestCaseStatus {
    match outcome {
        Outcome::Passed => TestCaseStatus::success(),
        Outcome::Skipped(reason) => {
            let mut status = TestCaseStatus::skipped();
            status.set_message(reason);
            status
        }
        Outcome::Failed {
            kind,
            message,
            description,
        } => {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status
                .set_type(kind)
                .set_message(message)
                .set_description(description);
            status
        }
    }
}

fn paragraphs(findings: &[&Finding]) -> String {
    Vec::from_iter(findings.iter().map(ToString::to_string)).join("\n\n")
}
