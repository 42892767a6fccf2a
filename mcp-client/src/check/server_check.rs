//! The trait of a check that runs once, and how one is run.

use std::time::Duration;

use async_trait::async_trait;
use mcp_testkit_core::findings::{Finding, Severity};
use serde_json::Value;

use super::{
    request::Request,
    rules,
    server::Server,
    symptoms,
    trial::{Trial, means_no_answer},
};
use crate::error::Error;

/// A check that runs once for a server.
///
/// If the server crashes or hangs during it, it is run a second time, and that becomes a finding.
/// So does an [error of its own](Error::other). Any other error that it returns, such as the
/// server's refusal, is noted as something that was not reached.
///
/// ```
/// use mcp_testkit_client::check::{Check, Finding, Server, ServerCheck, Subject};
/// use mcp_testkit_client::{Error, async_trait};
///
/// struct Described;
///
/// #[async_trait]
/// impl ServerCheck for Described {
///     fn name(&self) -> &str {
///         "descriptions"
///     }
///
///     async fn check(&self, server: &mut Server) -> Result<(), Error> {
///         for tool in server.tools().to_vec() {
///             if tool.description().is_none() {
///                 let finding = Finding::warning("undescribed", "it has no description");
///                 server.report(finding.about(Subject::Tool(tool.name().into())));
///             }
///         }
///         Ok(())
///     }
/// }
///
/// let check = Check::new().server_check(Described);
/// ```
#[async_trait]
pub trait ServerCheck: Send + Sync + 'static {
    /// What it checks, as in "the check of descriptions".
    fn name(&self) -> &str;

    /// Looks at `server`, and reports to it.
    async fn check(&self, server: &mut Server) -> Result<(), Error>;

    /// Whether it runs after the tools have been called. By default it runs before.
    fn follows_calls(&self) -> bool {
        false
    }
}

mcp_testkit_core::forward_through_pointers! {
    #[async_trait]
    impl ServerCheck {
        fn name(&self) -> &str;
        fn follows_calls(&self) -> bool;
        async fn check(&self, server: &mut Server) -> Result<(), Error>;
    }
}

/// Runs `check`. This fails if the server cannot be reached any more.
pub(super) async fn run(server: &mut Server, check: &dyn ServerCheck) -> Result<(), Error> {
    server.show_progress(check.name());
    let Some(first) = attempt(server, check).await? else {
        return Ok(());
    };
    let entry = server.ledger.open(&first, None);
    let once = first.clone().with_severity(Severity::Warning);
    let once = once.with_details("This was seen once, and no second try has shown it.");
    server.ledger.write(entry, once);
    match attempt(server, check).await {
        Ok(None) => Ok(()),
        outcome => {
            server.ledger.write(entry, first);
            outcome.map(drop)
        }
    }
}

/// Runs `check` once, and gives the crash or hang that it has met.
async fn attempt(server: &mut Server, check: &dyn ServerCheck) -> Result<Option<Finding>, Error> {
    if server.link.is_lost() {
        server.link.client().await?;
    }
    let outcome = check.check(server).await;
    if server.link.is_lost() {
        // Either the check could not begin, or what it sent has been reported as the cause.
        server.link.client().await?;
    }
    let mut trial = Trial::new(Request::new(check.name(), Value::Null), Ok(Value::Null));
    server.link.watch(&mut trial, Duration::ZERO).await;
    trial.failed_afterwards = false;
    match outcome {
        Err(error) if means_no_answer(&error) => trial.outcome = Err(error),
        Err(Error::Other(error)) => {
            let message = format!("the check of {} failed: {error}", check.name());
            server.report(Finding::error(rules::CHECK_FAILED, message));
        }
        Err(error) => server.note_unreached(format_args!(
            "the check of {} could not go on: {error}",
            check.name()
        )),
        Ok(()) => {}
    }
    server.link.opening_deviations.append(&mut trial.deviations);
    server.report_deviations();
    let finding = symptoms::no_answer(&trial).pop().map(|finding| {
        let message = format!("in the check of {}, {}", check.name(), finding.message());
        let tools = server
            .good_calls()
            .iter()
            .map(Request::subject)
            .filter(|_| check.follows_calls());
        let command = server
            .setup
            .command_line
            .check(tools, server.pinned_revision());
        finding
            .with_message(message)
            .with_cause(check.name())
            .with_reproduce(command)
    });
    if trial.is_unanswered() {
        server.link.disconnect().await;
    }
    server.link.restore_builder().await;
    Ok(finding)
}
