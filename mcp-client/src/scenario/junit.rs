//! A report as JUnit XML.

use std::time::Duration;

use mcp_testkit_core::findings::junit::{self, Case, Outcome, Suite};

use super::report::{Report, Status, TestResult};

impl Report {
    /// JUnit XML with a suite for each scenario. Notes are the output of their tests.
    pub fn to_junit(&self) -> String {
        let mut suites = Vec::new();
        for tests in self.tests.chunk_by(|a, b| a.scenario == b.scenario) {
            suites.push(Suite {
                name: tests[0].scenario.clone(),
                cases: tests.iter().map(case).collect(),
                time: Duration::from_secs_f64(tests.iter().map(|test| test.seconds).sum()),
            });
        }
        // CI goes by the failures in the file, and an empty or interrupted run has none.
        if !self.passed() && self.count(Status::Failed) == 0 {
            let message = if self.incomplete {
                "the run did not come to its end"
            } else {
                "no test ran"
            };
            suites.push(Suite {
                name: "mcp-testkit test".to_owned(),
                cases: vec![Case::new(
                    "the run",
                    Outcome::failed("run", message, message),
                )],
                time: Duration::ZERO,
            });
        }
        junit::write("mcp-testkit test", &suites)
    }
}

fn case(test: &TestResult) -> Case {
    let outcome = match (test.status, test.failures.first()) {
        (_, Some(first)) => {
            let path = first.path.as_ref().map(|path| format!("{path}: "));
            let message = path.unwrap_or_default() + &first.message;
            Outcome::failed("step", &message, &test.to_string())
        }
        (Status::Skipped, None) => {
            Outcome::Skipped("connecting or the setup had failed".to_owned())
        }
        (_, None) => Outcome::Passed,
    };
    Case {
        output: test.notes.join("\n"),
        time: Some(Duration::from_secs_f64(test.seconds)),
        ..Case::new(&test.full_name(), outcome)
    }
}
