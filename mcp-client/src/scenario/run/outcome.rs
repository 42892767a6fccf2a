//! The failures and notes that the steps of one test give in a functional run.

use mcp_testkit_core::Deviation;

use super::{
    attempt::Attempt,
    explain,
    session::Session,
    steps::{StepWatcher, broken_rule},
};
use crate::scenario::{plan::Step, report::Failure};

/// How many notes one test keeps.
const MAX_NOTES: usize = 10;

/// What the steps of one test have shown.
#[derive(Default)]
pub(super) struct Outcome {
    pub(super) failures: Vec<Failure>,
    pub(super) notes: Vec<String>,
    pub(super) has_timed_out: bool,
}

impl StepWatcher for Outcome {
    fn finished(&mut self, session: &Session, step: &Step, attempt: Attempt, tries: u64) {
        self.has_timed_out |= attempt.has_timed_out;
        for hint in &attempt.hints {
            self.notes.push(explain::shown(
                &format!("{}: {hint}", step.location),
                &session.masker(),
            ));
        }
        if attempt.misses.is_empty() {
            return;
        }
        let masker = session.masker();
        let explained = attempt
            .misses
            .iter()
            .map(|miss| explain::failure(step, &attempt, miss, &masker));
        self.failures.extend(explained);
        if tries > 1 {
            self.notes.push(format!(
                "the step was tried {tries} times, and this was the last"
            ));
        }
    }

    fn noted(&mut self, session: &Session, deviation: &Deviation) {
        if self.notes.len() < MAX_NOTES {
            let note = explain::shown(&broken_rule(deviation), &session.masker());
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
    }
}
