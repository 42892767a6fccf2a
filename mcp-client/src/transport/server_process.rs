//! What a test can ask of a server's process.

use std::{
    fmt,
    process::ExitStatus,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use super::process::Process;
use crate::{error::Error, time_limit::within};

/// The process of a server that a client has started. It can still be asked after it has ended.
///
/// ```no_run
/// use std::time::Duration;
/// use mcp_testkit_client::{Client, Command};
///
/// # async fn test() -> Result<(), mcp_testkit_client::Error> {
/// let client = Client::connect(Command::new("my-server")).await?;
/// let process = client.process().unwrap();
/// process.wait_for_stderr("ready", Duration::from_secs(5)).await?;
///
/// client.close().await;
/// assert!(process.wait_for_exit(Duration::from_secs(5)).await?.success());
/// assert!(!process.whole_stderr().contains("ERROR"));
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct ServerProcess(pub(super) Arc<Process>);

impl ServerProcess {
    /// The last 20 lines of its standard error so far, masked and safe to print. If a backtrace has
    /// pushed a panic's message out of them, that comes first.
    pub fn stderr(&self) -> String {
        self.0.stderr.last_lines().join("\n")
    }

    /// Its standard error so far, up to the last 256 KiB, as it was written. Nothing is masked, so
    /// that a test can assert that the server logs no secret.
    pub fn whole_stderr(&self) -> String {
        self.0.stderr.unmasked()
    }

    /// Waits until its standard error holds `text`. That is another pipe than the replies', so a
    /// line may be read after the reply that followed it.
    ///
    /// # Errors
    ///
    /// After `timeout`, or as soon as standard error ends without it, with the last lines.
    pub async fn wait_for_stderr(&self, text: &str, timeout: Duration) -> Result<(), Error> {
        let stderr = &self.0.stderr;
        let wanted = format!("{:?}", stderr.masker.mask(text));
        let waiting_for = || self.with_last_lines(&format!("the server to write {wanted}"));
        within(Some(timeout), waiting_for, async {
            if stderr.comes_to_hold(text).await {
                return Ok(());
            }
            let message = format!("the server ended without writing {wanted}");
            Err(Error::broken(self.with_last_lines(&message)))
        })
        .await
    }

    /// How it ended. This is `None` while it runs, and if the client has killed it.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.0.status.get().copied()
    }

    /// Waits until it has ended and all of its standard error has been read.
    ///
    /// # Errors
    ///
    /// After `timeout`, and if the client has had to kill it.
    pub async fn wait_for_exit(&self, timeout: Duration) -> Result<ExitStatus, Error> {
        let waiting_for = || self.with_last_lines("the server to exit");
        within(Some(timeout), waiting_for, async {
            self.0.exited().await;
            Ok(())
        })
        .await?;
        self.0.wait_for_last_output().await;
        let killed = || Error::broken(self.with_last_lines("the client has killed the server"));
        self.exit_status().ok_or_else(killed)
    }

    /// Whether it went on running when [`close`](crate::Client::close) ended its input, and so was
    /// asked to terminate.
    pub fn outlived_its_input(&self) -> bool {
        self.0.outlived_input.load(Ordering::Acquire)
    }

    /// Waits until it has ended, and all processes that it started have been killed.
    pub async fn ended(&self) {
        self.0.exited().await;
    }

    fn with_last_lines(&self, message: &str) -> String {
        match self.0.stderr.describe() {
            Some(lines) => format!("{message}; {lines}"),
            None => message.to_owned(),
        }
    }
}

impl fmt::Debug for ServerProcess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ServerProcess({})", self.0.name)
    }
}
