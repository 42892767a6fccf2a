//! The client under a sweep, as the sweep sees it.

use async_trait::async_trait;

use crate::host::Listener;

/// Something that runs a client from its start to its end, for [`Sweep::run_client`]. Implement it
/// for a client that is no Rust closure, such as a process.
///
/// ```
/// use mcp_testkit_listener::{Listener, async_trait, sweep::{RunEnd, SweptClient}};
///
/// struct Agent;
///
/// #[async_trait]
/// impl SweptClient for Agent {
///     async fn run(&self, server: &Listener) -> RunEnd {
///         match mcp_testkit_client::Client::connect(server.url()).await {
///             Ok(client) => RunEnd::Succeeded(client.revision().to_string()),
///             Err(error) => RunEnd::Failed(format!("could not connect: {error}")),
///         }
///     }
/// }
/// ```
///
/// [`Sweep::run_client`]: super::Sweep::run_client
#[async_trait]
#[allow(unused_variables, reason = "the names document the parameters")]
pub trait SweptClient: Send + Sync {
    /// A shell command that runs the case of this name again, or the whole sweep for `None`.
    fn command_for(&self, case: Option<&str>) -> Option<String> {
        None
    }

    /// Runs the client once against `server`. Many runs go on side by side, so it must not block.
    /// One that hangs is dropped, which must end all that it has started.
    async fn run(&self, server: &Listener) -> RunEnd;
}

mcp_testkit_core::forward_through_pointers! {
    #[async_trait]
    impl SweptClient {
        fn command_for(&self, case: Option<&str>) -> Option<String>;
        async fn run(&self, server: &Listener) -> RunEnd;
    }
}

/// How one run of a client ended. The first line of a reason follows the words "the client", as
/// "exited with status 1" does, and any further lines are shown below it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum RunEnd {
    /// It did its job, with this output.
    Succeeded(String),
    /// It gave up in an orderly way, for this reason.
    Failed(String),
    /// It panicked or died of a signal, for this reason.
    Crashed(String),
    /// It could not be started, for this reason, which says nothing about the client.
    NotStarted(String),
}
