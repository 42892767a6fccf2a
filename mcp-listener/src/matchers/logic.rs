//! Matchers that combine other matchers.

use mcp_testkit_core::Masker;

use super::{Condition, IndexKey, Matcher};
use crate::call::Call;

/// Matches when all of its matchers do.
pub(crate) struct All(pub(crate) Vec<Box<dyn Matcher>>);

/// Matches when at least one of its matchers does.
pub(crate) struct Any(pub(crate) Vec<Box<dyn Matcher>>);

struct Not<M>(M);

/// Matches when `matcher` does not.
pub fn not(matcher: impl Matcher) -> Condition {
    Condition::new(Not(matcher))
}

/// Adds the keys of `matchers` that must all hold, up to the first part that has none. That may be a
/// user's code, which is to see the same calls with an index as without.
pub(crate) fn add_leading_keys(matchers: &[impl Matcher], keys: &mut Vec<IndexKey>) -> bool {
    matchers.iter().all(|matcher| matcher.add_index_keys(keys))
}

/// The descriptions of `matchers`, joined by `word`.
fn joined(matchers: &[Box<dyn Matcher>], word: &str, masker: &Masker) -> String {
    let parts: Vec<_> = matchers
        .iter()
        .map(|matcher| matcher.describe_masked(masker))
        .collect();
    if parts.len() == 1 {
        parts.concat()
    } else {
        format!("({})", parts.join(word))
    }
}

impl Matcher for All {
    fn matches(&self, call: &Call) -> bool {
        self.0.iter().all(|matcher| matcher.matches(call))
    }

    fn describe(&self) -> String {
        self.describe_masked(&Masker::new())
    }

    fn describe_masked(&self, masker: &Masker) -> String {
        joined(&self.0, " and ", masker)
    }

    fn explain(&self, call: &Call) -> Vec<String> {
        self.0
            .iter()
            .filter(|matcher| !matcher.matches(call))
            .flat_map(|matcher| matcher.explain(call))
            .collect()
    }

    fn add_index_keys(&self, keys: &mut Vec<IndexKey>) -> bool {
        add_leading_keys(&self.0, keys)
    }
}

impl Matcher for Any {
    fn matches(&self, call: &Call) -> bool {
        self.0.iter().any(|matcher| matcher.matches(call))
    }

    fn describe(&self) -> String {
        self.describe_masked(&Masker::new())
    }

    fn describe_masked(&self, masker: &Masker) -> String {
        joined(&self.0, " or ", masker)
    }

    fn explain(&self, call: &Call) -> Vec<String> {
        let misses: Vec<_> = self
            .0
            .iter()
            .map(|matcher| matcher.explain(call).join(", "))
            .collect();
        vec![misses.join("; or ")]
    }
}

impl<M: Matcher> Matcher for Not<M> {
    fn matches(&self, call: &Call) -> bool {
        !self.0.matches(call)
    }

    fn describe(&self) -> String {
        self.describe_masked(&Masker::new())
    }

    fn describe_masked(&self, masker: &Masker) -> String {
        format!("not {}", self.0.describe_masked(masker))
    }

    fn explain(&self, call: &Call) -> Vec<String> {
        vec![format!(
            "must not hold, but does: {}",
            self.0.describe_masked(call.masker())
        )]
    }
}
