//! The public [`Scenario`]: a plan, with the servers and the options that it runs with.

use std::{fmt, path::PathBuf, sync::Arc};

use super::{
    location::Location,
    plan::Plan,
    report::{Report, Status, TestResult},
    run::{explain, round::SuiteOptions, servers::Servers, suite},
};
use crate::{actions::Path, client::ClientBuilder, error::Error, target::Target};

/// Tests that have been read from a file and checked. It runs as a regression suite with
/// [`run`](Self::run), and under load as the workload of `Load::new`. Cloning is cheap.
///
/// ```no_run
/// use mcp_testkit_client::{Command, scenario::Scenario};
///
/// # async fn test() {
/// let scenario = Scenario::load("tests/memory.yaml").unwrap();
/// scenario.server(Command::new("./my-server")).run().await.assert_passed();
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Scenario {
    pub(super) servers: Servers,
    pub(crate) builder: ClientBuilder,
    options: SuiteOptions,
    #[cfg_attr(
        not(feature = "load"),
        allow(dead_code, reason = "only load draws at random")
    )]
    pub(super) seed: u64,
}

impl Scenario {
    pub(super) fn new(plan: Plan) -> Self {
        Self {
            servers: Servers {
                plan: Arc::new(plan),
                given: Arc::default(),
            },
            builder: ClientBuilder::default(),
            options: SuiteOptions::default(),
            seed: 0,
        }
    }

    /// Sends the steps that name no server to `target`, in place of the file's `server`.
    pub fn server(mut self, target: impl Into<Target>) -> Self {
        Arc::make_mut(&mut self.servers.given).push((None, target.into()));
        self
    }

    /// Replaces the entry of this name under the file's `servers`.
    pub fn named_server(mut self, name: &str, target: impl Into<Target>) -> Self {
        Arc::make_mut(&mut self.servers.given).push((Some(name.to_owned()), target.into()));
        self
    }

    /// Connects with these options. If they are [`strict`](ClientBuilder::strict), a deviation
    /// fails the test that it comes in. Where there is a default server, headers and credentials
    /// go to no other.
    pub fn client(self, builder: ClientBuilder) -> Self {
        Self { builder, ..self }
    }

    /// Runs only the tests whose names have this text in them, in any case. Load takes no filter.
    pub fn filter(mut self, text: &str) -> Self {
        self.options.filter = text.to_lowercase();
        self
    }

    /// Runs the suite once in each revision that its servers speak, on new connections.
    pub fn in_all_revisions(mut self) -> Self {
        self.options.in_all_revisions = true;
        self
    }

    /// Has `on_result` called as each test ends.
    pub fn on_result(mut self, on_result: impl Fn(&TestResult) + Send + Sync + 'static) -> Self {
        self.options.on_result = Some(Arc::new(on_result));
        self
    }

    /// Sets the seed with which tests and think times are drawn under load. It is 0 by default.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The name of its main file.
    pub fn name(&self) -> &str {
        &self.servers.plan.file
    }

    /// The files that it was read from: its own, those that it includes, and those with its rows.
    pub fn files(&self) -> &[PathBuf] {
        &self.servers.plan.files
    }

    /// Whether a target that is given with [`server`](Self::server) would be used. It is not if the
    /// file begins with `MCP_CONNECT`, or names a server in each step.
    pub fn takes_a_server(&self) -> bool {
        self.servers.takes_a_default()
    }

    /// Checks, without connecting, that each step has a server. A run does so too.
    ///
    /// # Errors
    ///
    /// If a server is missing or its entry has a mistake, or if a given target would not be used.
    pub fn check(&self) -> Result<(), Error> {
        if self.options.in_all_revisions
            && self.servers.to_connect().is_empty()
            && self.servers.check().is_ok()
        {
            return Err(Error::usage(format_args!(
                "{}: to run in all revisions, it needs a \"server\" or a target in place of MCP_CONNECT",
                self.name()
            )));
        }
        self.servers.check()
    }

    /// Connects, and runs the setup, the tests and the teardown. Whatever goes wrong is in the report.
    pub async fn run(&self) -> Report {
        self.run_until(std::future::pending()).await
    }

    /// Like [`run`](Self::run), but when `stop` ends, only the teardown is still run.
    pub async fn run_until(&self, stop: impl Future<Output = ()>) -> Report {
        match self.check() {
            Ok(()) => {
                Box::pin(suite::run(
                    &self.servers,
                    self.builder.clone(),
                    &self.options,
                    stop,
                ))
                .await
            }
            Err(error) => self.report_of_mistake(&error),
        }
    }

    fn report_of_mistake(&self, error: &Error) -> Report {
        let location = Location::without_source(self.name(), 1);
        let mut result = TestResult::new("connecting".to_owned(), self.name(), &location, None);
        result.status = Status::Failed;
        let masker = &self.servers.plan.masker;
        result.failures = vec![explain::failure_at(&location, &error.to_string(), masker)];
        Report {
            tests: vec![result],
            incomplete: true,
            ..Report::default()
        }
    }
}

impl From<Path> for Scenario {
    /// One test with the path's steps, which goes on after a failed one.
    fn from(path: Path) -> Self {
        Self::new(Plan::of_path(path, "path"))
    }
}

impl fmt::Debug for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scenario").field(&self.name()).finish()
    }
}
