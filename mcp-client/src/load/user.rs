//! A virtual user as a host's closure sees it.

use std::{fmt, sync::Arc};

use mcp_testkit_core::model::CallToolResult;
use serde::Serialize;
use tokio::time::Instant;

use super::recorder::{StepName, StepRecorder};
use crate::{client::Client, error::Error};

/// One virtual user, in one iteration of a closure.
#[derive(Clone)]
pub struct User {
    pub(super) client: Client,
    pub(super) recorder: Arc<StepRecorder>,
    pub(super) iteration: u64,
}

impl User {
    /// The user's own client. Calls on it are measured only inside [`measure`](Self::measure).
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Which user this is, counted from 0.
    pub fn number(&self) -> usize {
        self.recorder.user_number
    }

    /// Which of this user's iterations this is, counted from 0.
    pub fn iteration(&self) -> u64 {
        self.iteration
    }

    /// Calls a tool, and measures the call.
    ///
    /// # Errors
    ///
    /// As [`Client::call_tool`]. The failure is already counted.
    pub async fn call_tool(
        &self,
        tool: &str,
        arguments: impl Serialize,
    ) -> Result<CallToolResult, Error> {
        let started = Instant::now();
        let outcome = self.client.call_tool_raw(tool, arguments).await;
        let size = outcome.as_ref().map(|(_, json)| json.as_str().len());
        self.recorder
            .record_result(StepName::tool_call(tool), started, size);
        outcome.map(|(result, _)| result)
    }

    /// Measures any work as a step with this label. An error that is not the client's counts as a
    /// failed check.
    ///
    /// # Errors
    ///
    /// With the error of the work, which is already counted.
    pub async fn measure<T, E: std::error::Error + 'static>(
        &self,
        step: &str,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let name = StepName::repeated(step);
        let started = Instant::now();
        let outcome = work.await;
        match &outcome {
            Ok(_) => self.recorder.record_result(name, started, Ok(0)),
            Err(error) => self.recorder.record_error(name, started, error),
        }
        outcome
    }
}

impl fmt::Debug for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("User")
            .field("number", &self.number())
            .field("iteration", &self.iteration)
            .finish()
    }
}
