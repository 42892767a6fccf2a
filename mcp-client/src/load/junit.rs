//! A report as JUnit XML.

use std::time::Duration;

use mcp_testkit_core::{
    findings::junit::{self, Case, Outcome, Suite},
    text::printable,
};

use super::{report::Report, table::summary};

const NAME: &str = "mcp-testkit load";

impl Report {
    /// JUnit XML with a test for each threshold, and one that the load was applied. With no
    /// thresholds, there is a test that nothing failed.
    pub fn to_junit(&self) -> String {
        let case = |name: &str, has_passed: bool, message: &str| {
            let outcome = match has_passed {
                true => Outcome::Passed,
                false => Outcome::failed("load", message, &self.to_string()),
            };
            Case {
                output: message.to_owned(),
                ..Case::new(name, outcome)
            }
        };
        let shortfalls = self.shortfalls.join("; ");
        let mut cases = vec![case(
            "the load was applied",
            shortfalls.is_empty(),
            &shortfalls,
        )];
        for verdict in &self.thresholds {
            cases.push(case(
                &printable(&verdict.threshold),
                verdict.passed,
                &verdict.to_string(),
            ));
        }
        if self.thresholds.is_empty() {
            cases.push(case(
                "no errors",
                self.calls > 0 && self.errors == 0,
                &summary(self),
            ));
        }
        let suite = Suite {
            name: NAME.to_owned(),
            cases,
            time: Duration::from_secs_f64(self.seconds),
        };
        junit::write(NAME, &[suite])
    }
}
