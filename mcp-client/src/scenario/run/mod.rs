//! Running a plan: one step, the tests of a file in order, or tests drawn under load.

pub(super) mod answerer;
pub(super) mod attempt;
pub(super) mod calls;
pub(super) mod explain;
pub(super) mod judging;
pub(super) mod outcome;
pub(super) mod round;
pub(super) mod servers;
pub(super) mod session;
pub(super) mod steps;
pub(super) mod suite;
#[cfg(feature = "load")]
pub(super) mod under_load;
