//! What came of making a step's call once.

use mcp_testkit_core::RawJson;

use crate::{
    actions::Sample,
    error::Error,
    scenario::expect::{events::Seen, miss::Miss, response::Response},
};

/// The status of a sample whose step did not get what it expects.
pub(super) const FAILED_CHECK: &str = "FAILED-CHECK";

/// What came of one call.
pub(super) struct Attempt {
    /// How the call itself went, whatever is expected of it.
    pub(super) sample: Sample,
    pub(super) misses: Vec<Miss>,
    /// What may be wrong with the step, and fails nothing. It is not masked.
    pub(super) hints: Vec<String>,
    /// What was called and with which arguments, if the step got so far.
    pub(super) name: Option<String>,
    pub(super) arguments: Option<RawJson>,
    /// Whether the step has failed because its call did, and not for an expectation.
    pub(super) has_call_failed: bool,
    pub(super) has_timed_out: bool,
    /// It is `None` if no answer came, or if nothing looks at it.
    pub(super) response: Option<Response>,
    pub(super) progress: Seen,
}

impl Attempt {
    pub(super) fn new(sample: Sample, response: Option<Response>) -> Self {
        Self {
            sample,
            misses: Vec::new(),
            hints: Vec::new(),
            name: None,
            arguments: None,
            has_call_failed: false,
            has_timed_out: false,
            response,
            progress: Seen::default(),
        }
    }

    pub(super) fn of_error(error: Error) -> Self {
        Self {
            has_timed_out: matches!(error, Error::Timeout(_)),
            ..Self::new(error.clone().into(), Response::of_error(&error))
        }
    }

    /// The scenario is at fault, so nothing was sent.
    pub(super) fn not_made(problem: String) -> Self {
        Self::new(
            Sample::failure(FAILED_CHECK, format!("the step cannot run: {problem}")),
            None,
        )
    }
}
