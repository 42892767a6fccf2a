//! Checking that a client did what was expected.

use std::sync::atomic::Ordering;

use super::endpoint::Endpoint;
use crate::{
    mock::Mounted,
    shared::{Shared, VerifyError},
};

impl Endpoint {
    /// Fails verification unless each of these is called, and their first calls come in this order.
    /// They may be mounted on other listeners too.
    pub fn expect_order<'a>(&self, order: impl IntoIterator<Item = &'a Mounted>) {
        self.engine()
            .registry
            .expect_order(Mounted::order(order.into_iter()));
    }

    /// Checks expected counts and order, and that no call went unmatched, no responder or
    /// observer panicked and no fault was impossible.
    ///
    /// # Errors
    ///
    /// With each thing that is wrong. What it has reported is not reported again on drop.
    pub fn verify(&self) -> Result<(), VerifyError> {
        let verdict = self.engine().registry.verify();
        *self.engine().shared.reported_problems.lock() = match &verdict {
            Ok(()) => Vec::new(),
            Err(error) => error.problems().to_vec(),
        };
        verdict
    }

    /// Runs the body of a test that returns a `Result`, and then verifies. If the body fails, the
    /// test shows that error; a check on drop would panic first, and hide it.
    ///
    /// ```
    /// # use mcp_testkit_listener::{Listener, Mock, Reply};
    /// # use mcp_testkit_client::Client;
    /// # #[tokio::main]
    /// async fn main() -> Result<(), Box<dyn std::error::Error>> {
    ///     let server = Listener::start()?;
    ///     server.mount(Mock::tool("now").respond(Reply::text("noon")).expect(1));
    ///     server.verify_after(async {
    ///         let client = Client::connect(server.url()).await?;
    ///         client.call_tool("now", ()).await?;
    ///         Ok(())
    ///     }).await
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// With the body's error. What verification then finds is printed to standard error.
    ///
    /// # Panics
    ///
    /// If the body succeeds and verification fails.
    pub async fn verify_after<T, E>(
        &self,
        body: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let outcome = {
            let _deferring = DeferredChecks::begin(&self.engine().shared);
            body.await
        };
        if let Err(error) = self.verify() {
            assert!(outcome.is_err(), "{error}");
            eprintln!("The test failed, and then {error}");
        }
        outcome
    }

    /// What is likely a mistake in the mounted mocks, such as a `times` that has no effect. Each is
    /// also written to standard error, unless the verbosity is below `Warn`.
    pub fn warnings(&self) -> Vec<String> {
        self.engine().shared.warnings.lines()
    }

    /// Like `verify`, but it succeeds if the user has already seen every problem.
    pub(super) fn verify_unreported(&self) -> Result<(), VerifyError> {
        match self.engine().registry.verify() {
            Err(error) if error.is_news_to(&self.engine().shared) => Err(error),
            _ => Ok(()),
        }
    }
}

/// While it lives, a `Scoped` guard leaves its unmet expectations to the next verification.
struct DeferredChecks<'a>(&'a Shared);

impl<'a> DeferredChecks<'a> {
    fn begin(shared: &'a Shared) -> Self {
        shared.deferred_checks.fetch_add(1, Ordering::Relaxed);
        Self(shared)
    }
}

impl Drop for DeferredChecks<'_> {
    fn drop(&mut self) {
        self.0.deferred_checks.fetch_sub(1, Ordering::Relaxed);
    }
}
