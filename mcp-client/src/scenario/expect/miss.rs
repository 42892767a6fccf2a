//! One way in which a step has failed, before it is masked and shown.

use mcp_testkit_core::RawJson;

use crate::scenario::location::Location;

/// One way in which a step has failed. Nothing in it is masked.
#[derive(Clone, Default)]
pub(in crate::scenario) struct Miss {
    /// The expectation that failed, or `None` if it is the step as a whole.
    pub(in crate::scenario) location: Option<Location>,
    /// What went wrong, where no two values show it.
    pub(in crate::scenario) problem: Option<String>,
    /// What was looked at: a JSONPath, or a word such as `error`.
    pub(in crate::scenario) path: String,
    /// The words before the expected value, such as `at least`.
    pub(in crate::scenario) relation: String,
    pub(in crate::scenario) expected: Option<RawJson>,
    /// It is `None` if nothing was found.
    pub(in crate::scenario) actual: Option<RawJson>,
    /// More to know about the actual value, such as its length, and a value that follows the words.
    pub(in crate::scenario) remark: Option<(String, Option<RawJson>)>,
}

impl Miss {
    pub(in crate::scenario) fn problem(problem: impl ToString) -> Self {
        Self {
            problem: Some(problem.to_string()),
            ..Self::default()
        }
    }

    pub(in crate::scenario) fn expected(relation: &str, expected: Option<RawJson>) -> Self {
        Self {
            relation: relation.to_owned(),
            expected,
            ..Self::default()
        }
    }

    pub(in crate::scenario) fn got(self, actual: Option<RawJson>) -> Self {
        Self { actual, ..self }
    }

    pub(in crate::scenario) fn with_remark(self, remark: impl ToString) -> Self {
        Self {
            remark: Some((remark.to_string(), None)),
            ..self
        }
    }

    pub(in crate::scenario) fn with_remark_on(self, words: &str, value: RawJson) -> Self {
        Self {
            remark: Some((words.to_owned(), Some(value))),
            ..self
        }
    }

    /// The same miss, seen from the value that holds the compared one at `path`.
    pub(in crate::scenario) fn under(mut self, path: &str) -> Self {
        self.path.insert_str(0, path);
        self
    }
}

impl From<String> for Box<Miss> {
    fn from(problem: String) -> Self {
        Box::new(Miss::problem(problem))
    }
}
