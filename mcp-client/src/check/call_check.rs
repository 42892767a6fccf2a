//! The trait that judges each answer.

use mcp_testkit_core::findings::Finding;

use super::trial::Trial;

/// Judges what came of a request. A closure is one.
///
/// Its findings are laid at the request's subject, confirmed, and shrunk to the smallest arguments
/// that give the same rule and [cause](Finding::with_cause). So it must judge by the trial alone.
///
/// ```
/// use mcp_testkit_client::check::{Check, Finding, Trial};
///
/// let check = Check::new().call_check(|trial: &Trial| {
///     let is_leak = trial.text().contains("postgres://");
///     Vec::from_iter(is_leak.then(|| Finding::error("leak", "it shows the database's address")))
/// });
/// ```
pub trait CallCheck: Send + Sync + 'static {
    /// Gives what is wrong with `trial`.
    fn check(&self, trial: &Trial) -> Vec<Finding>;
}

mcp_testkit_core::forward_through_pointers! {
    impl CallCheck beside closures {
        fn check(&self, trial: &Trial) -> Vec<Finding>;
    }
}

impl<F: Fn(&Trial) -> Vec<Finding> + Send + Sync + 'static> CallCheck for F {
    fn check(&self, trial: &Trial) -> Vec<Finding> {
        self(trial)
    }
}
