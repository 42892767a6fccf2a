//! Waiting for what a client does.

use std::time::Duration;

use mcp_testkit_core::{clock::paused_clock_advice, journal::Entry, model::Change};
use tokio::time::timeout;

use super::endpoint::Endpoint;
use crate::{call::Call, matchers::Matcher, reply::Gate, session::Stage, shared::VerifyError};

/// How long a wait lasts for the mocks to count a call that has reached them. That takes
/// microseconds, unless a responder blocks its thread, perhaps until the test goes on.
const COUNTING_TIMEOUT: Duration = Duration::from_millis(100);

impl Endpoint {
    /// The first request or notification, past or future, that `matcher` wants. To leave out the
    /// past ones, use [`wait_for_next`](Self::wait_for_next).
    ///
    /// When it returns, the mocks have counted the call. So it also waits for an interceptor that
    /// holds the call back, but gives the call all the same when the time is up.
    ///
    /// # Errors
    ///
    /// If none has come within the [`wait_timeout`](crate::ListenerBuilder::wait_timeout).
    pub async fn wait_for(&self, matcher: impl Matcher) -> Result<Call, VerifyError> {
        self.wait_after(0, matcher, "a call").await
    }

    /// Like [`wait_for`](Self::wait_for), for a call that comes after this function is called. So
    /// call it, then act, and then await it.
    ///
    /// ```
    /// # use mcp_testkit_listener::{Listener, matchers::method, model::Change};
    /// # #[tokio::main] async fn main() {
    /// # let server = Listener::start().unwrap();
    /// # let client = mcp_testkit_client::Client::connect(server.url()).await.unwrap();
    /// client.list_tools().await.unwrap();
    ///
    /// let listed_again = server.wait_for_next(method("tools/list"));
    /// client.list_tools().await.unwrap();
    /// listed_again.await.unwrap();
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// If none has come within the `wait_timeout`, counted from the `await`.
    pub fn wait_for_next<M: Matcher>(
        &self,
        matcher: M,
    ) -> impl Future<Output = Result<Call, VerifyError>> + Send + use<M> {
        let past_entries = self.journal().recorded();
        let endpoint = self.clone();
        async move {
            let what = "a new call, since `wait_for_next` was called,";
            endpoint.wait_after(past_entries, matcher, what).await
        }
    }

    /// Waits until some client would hear of `change`, in either era.
    ///
    /// # Errors
    ///
    /// If none has subscribed within the `wait_timeout`.
    pub async fn wait_for_subscriber(&self, change: &Change) -> Result<(), VerifyError> {
        let subscribed = self.engine().sessions.wait_for_subscriber(change);
        timeout(self.options().wait_timeout, subscribed)
            .await
            .map_err(|_| self.timed_out(&format!("a subscriber to {change:?}")))
    }

    /// A closed gate that follows this endpoint's `wait_timeout` from the start.
    pub fn gate(&self) -> Gate {
        let gate = Gate::new();
        gate.follow(self.options().wait_timeout);
        gate
    }

    async fn wait_after(
        &self,
        past_entries: u64,
        matcher: impl Matcher,
        what: &str,
    ) -> Result<Call, VerifyError> {
        let mut found = None;
        let arrived = async {
            let is_wanted = |entry: &Entry| {
                found = self.matching_call(entry, &matcher);
                found.is_some()
            };
            self.journal().wait_after(past_entries, is_wanted).await;
            if let Some(call) = &found {
                call.control().reached(Stage::Matching).await;
                _ = timeout(COUNTING_TIMEOUT, call.control().reached(Stage::Counted)).await;
            }
        };
        _ = timeout(self.options().wait_timeout, arrived).await;
        found.ok_or_else(|| {
            let condition = matcher.describe_masked(self.journal().masker());
            self.timed_out(&format!("{what} where {condition}"))
        })
    }

    fn timed_out(&self, awaited: &str) -> VerifyError {
        let waited = self.options().wait_timeout;
        let problem = format!("waited {waited:?} for {awaited}{}", paused_clock_advice());
        VerifyError::new(vec![problem], &self.engine().shared)
    }
}
