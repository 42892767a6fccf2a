//! Counting the errors of each step, with those together that differ only in their ids.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{
    measurement::{MAX_ROWS, Measurement, OTHERS, Phase},
    report::ErrorGroup,
};

/// How many different errors one step has. Further ones are counted together as [`OTHERS`].
const MAX_GROUPS_OF_A_STEP: usize = 20;
/// A number after one of these says what kind of error it is, and so is no id.
const WORDS_BEFORE_CODES: &[&str] = &["http", "status", "code", "error"];
const MAX_CODE_BYTES: usize = 6;

/// A step's phase, label and tool.
type StepKey = (Phase, String, Option<String>);

#[derive(Default)]
pub(super) struct ErrorGroups {
    by_step: BTreeMap<StepKey, Vec<Group>>,
}

struct Group {
    folded: String,
    /// Its message stays whole for as long as all its errors have had the same.
    shown: ErrorGroup,
}

impl ErrorGroups {
    pub(super) fn add(&mut self, measurement: &Measurement<'_>, message: &str) {
        let Measurement {
            phase, step, tool, ..
        } = *measurement;
        let mut key = (phase, step.to_owned(), tool.map(str::to_owned));
        if self.by_step.len() >= MAX_ROWS && !self.by_step.contains_key(&key) {
            key = (phase, OTHERS.to_owned(), None);
        }
        let groups = self.by_step.entry(key.clone()).or_default();
        let mut folded = fold_ids(message);
        if groups.len() >= MAX_GROUPS_OF_A_STEP && groups.iter().all(|it| it.folded != folded) {
            folded = OTHERS.to_owned();
        }
        let Some(group) = groups.iter_mut().find(|group| group.folded == folded) else {
            let shown = ErrorGroup {
                phase,
                step: key.1,
                tool: key.2,
                message: message.to_owned(),
                example: message.to_owned(),
                count: 1,
            };
            return groups.push(Group { folded, shown });
        };
        group.shown.count += 1;
        if group.shown.example != message {
            group.shown.message = folded;
        }
    }

    /// The groups of each step together, the commonest first.
    pub(super) fn sorted(&self) -> Vec<ErrorGroup> {
        let shown = |groups: &Vec<Group>| Vec::from_iter(groups.iter().map(|it| it.shown.clone()));
        let mut steps = Vec::from_iter(self.by_step.values().map(shown));
        steps.sort_by_key(|groups| Reverse(groups.iter().map(|it| it.count).sum::<u64>()));
        for groups in &mut steps {
            groups.sort_by_key(|group| Reverse(group.count));
        }
        steps.concat()
    }
}

/// `message` with `#` in place of each word that has a digit in it, such as a number or a UUID.
fn fold_ids(message: &str) -> String {
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    let mut folded = String::new();
    let mut word_before = "";
    for piece in message.split_inclusive(|c| !is_in_word(c)) {
        let word = piece.trim_end_matches(|c| !is_in_word(c));
        let is_code = word.len() <= MAX_CODE_BYTES
            && WORDS_BEFORE_CODES
                .iter()
                .any(|it| it.eq_ignore_ascii_case(word_before));
        if word.contains(|c: char| c.is_ascii_digit()) && !is_code {
            folded.push('#');
            folded.push_str(&piece[word.len()..]);
        } else {
            folded.push_str(piece);
        }
        word_before = word;
    }
    folded
}
