//! What became of one case.

use std::{fmt, time::Duration};

use mcp_testkit_core::findings::Finding;
use serde::Serialize;

use super::plan::Place;

/// How the client's run ended in one case. Whether that is right is for the findings to say.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Outcome {
    /// It succeeded.
    Survived,
    /// It gave up in an orderly way.
    Failed,
    /// It did not end in time.
    Hung,
    /// It panicked, or died of a signal.
    Crashed,
    /// It never met the fault.
    NotReached,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Survived => "survives",
            Self::Failed => "fails",
            Self::Hung => "hangs",
            Self::Crashed => "crashes",
            Self::NotReached => "not reached",
        })
    }
}

/// One case of a sweep, and what came of it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct CaseReport {
    /// Its name for [`Sweep::only`](super::Sweep::only), such as `reset@call`.
    pub name: String,
    /// The name of its fault or quirk.
    pub fault: String,
    /// Where that struck.
    pub place: Place,
    /// Whether the specification allows it there, so that the client must survive.
    pub legal: bool,
    /// How the run ended.
    pub outcome: Outcome,
    /// What the client said when it failed, or why the fault was not reached.
    pub reason: Option<String>,
    #[serde(skip)]
    pub(super) findings: Vec<Finding>,
    #[serde(skip)]
    pub(super) elapsed: Duration,
}
