//! One test in every revision and transport.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use mcp_testkit_core::{BoxError, Revision, TransportKind, text};

use crate::{
    client::{Client, ClientBuilder},
    target::Target,
};

/// Runs one test body in each revision that a server speaks, over each of its transports.
///
/// ```
/// use mcp_testkit_client::harness::Matrix;
/// # use mcp_testkit_listener::{Listener, Mock, Reply};
///
/// # #[tokio::main] async fn main() {
/// # let server = Listener::start().unwrap();
/// # server.mount(Mock::tool("now").respond(Reply::text("noon")));
/// Matrix::new(server.url())
///     .and(server.sse_url())
///     .run(async |client| {
///         assert_eq!(client.call_tool("now", ()).await.unwrap().text(), "noon");
///     })
///     .await;
/// # }
/// ```
///
/// Each case has a connection of its own, and so a new server if the client starts it. The cases
/// run one after another, and go on after a failure.
#[derive(Debug, Clone)]
#[must_use = "a matrix does nothing until it is run"]
pub struct Matrix {
    targets: Vec<Target>,
    builder: ClientBuilder,
    required: Option<Vec<Revision>>,
}

/// What has happened in the cases so far.
#[derive(Default)]
struct Results {
    passed: Vec<(Revision, TransportKind)>,
    failures: Vec<String>,
}

impl Matrix {
    /// Tests the server at `target`.
    pub fn new(target: impl Into<Target>) -> Self {
        Self {
            targets: vec![target.into()],
            builder: Client::builder(),
            required: None,
        }
    }

    /// Also tests it at another target, such as one on another transport.
    pub fn and(mut self, target: impl Into<Target>) -> Self {
        self.targets.push(target.into());
        self
    }

    /// Connects with these options, such as a handler or `strict`.
    pub fn client(mut self, builder: ClientBuilder) -> Self {
        self.builder = builder;
        self
    }

    /// Runs in these revisions only, and fails if the server refuses one that its transport can
    /// carry. Without this, a revision that the server refuses is left out.
    pub fn revisions(mut self, revisions: impl IntoIterator<Item = Revision>) -> Self {
        self.required = Some(revisions.into_iter().collect());
        self
    }

    /// Runs `body` in each case, and gives the cases that ran.
    ///
    /// # Panics
    ///
    /// With each case in which the body panicked or the client could not connect, and if a target
    /// had no case at all.
    pub async fn run(&self, body: impl AsyncFn(Client)) -> Vec<(Revision, TransportKind)> {
        self.try_run(async |client| {
            body(client).await;
            Ok(())
        })
        .await
    }

    /// Like [`run`](Self::run), for a body that uses `?`.
    ///
    /// # Panics
    ///
    /// As `run`, and with each case in which the body gave an error.
    pub async fn try_run(
        &self,
        body: impl AsyncFn(Client) -> Result<(), BoxError>,
    ) -> Vec<(Revision, TransportKind)> {
        let mut results = Results::default();
        for target in &self.targets {
            self.run_target(target, &body, &mut results).await;
        }
        assert!(results.failures.is_empty(), "{}", results.describe());
        results.passed
    }

    async fn run_target(
        &self,
        target: &Target,
        body: &impl AsyncFn(Client) -> Result<(), BoxError>,
        results: &mut Results,
    ) {
        // Once the transport is known, a refusal can only be about the revision.
        let mut probe = self.builder.clone();
        probe.options.minds_shutdown_panic = false;
        let (newest, transport) = match probe.connect(target.clone()).await {
            Ok(client) => {
                client.close().await;
                (client.revision(), client.transport())
            }
            Err(error) => return results.failures.push(format!("{target}: {error}")),
        };
        let cases_before = results.count();
        let revisions = self.required.as_deref().unwrap_or(Revision::ALL);
        for &revision in revisions.iter().filter(|it| it.runs_on(transport)) {
            // An older server may ignore a stateless request or exit on it, and so not refuse it.
            if self.required.is_none() && revision.is_stateless() && !newest.is_stateless() {
                continue;
            }
            let case = format!("{revision} over {transport} ({target})");
            let builder = self.builder.clone().revision(revision).transport(transport);
            let outcome = match builder.connect(target.clone()).await {
                Ok(client) => run_case(client, body).await,
                Err(error) if self.required.is_none() && error.refuses_revision() => continue,
                Err(error) => Err(format!("cannot connect: {error}")),
            };
            match outcome {
                Ok(()) => results.passed.push((revision, transport)),
                Err(failure) => results.failures.push(format!("{case}: {failure}")),
            }
        }
        if results.count() == cases_before {
            let failure = format!("{target}: none of the revisions ran over {transport}");
            results.failures.push(failure);
        }
    }
}

async fn run_case(
    client: Client,
    body: &impl AsyncFn(Client) -> Result<(), BoxError>,
) -> Result<(), String> {
    let running = AssertUnwindSafe(async { body(client.clone()).await });
    let outcome = match running.catch_unwind().await {
        Ok(outcome) => outcome.map_err(|error| text::causes(&*error)),
        Err(panic) => Err(text::panic_message(&*panic)),
    };
    client.close().await;
    // A handler's panic is the cause of whatever the body then saw.
    let verdict = client.verify().map_err(|error| error.to_string());
    let masker = client.journal().masker();
    verdict
        .and(outcome)
        .map_err(|failure| masker.mask(&failure))
}

impl Results {
    fn count(&self) -> usize {
        self.passed.len() + self.failures.len()
    }

    fn describe(&self) -> String {
        let mut report = format!("{} of {} cases failed:", self.failures.len(), self.count());
        for failure in &self.failures {
            let lines: Vec<_> = failure.lines().map(text::printable).collect();
            report += &format!("\n- {}", lines.join("\n  "));
        }
        for (revision, transport) in &self.passed {
            report += &format!("\npassed: {revision} over {transport}");
        }
        report
    }
}
