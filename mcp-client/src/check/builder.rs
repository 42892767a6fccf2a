//! The options of a check, and the ways to run one.

use std::{fmt, future::pending, sync::Arc, time::Duration};

use mcp_testkit_core::findings::Allowance;
use serde_json::Value;

use super::{
    call_check::CallCheck,
    definitions::hosts::Host,
    link::Connect,
    options::{Calls, Options},
    report::Report,
    reproduce::{CommandLine, DEFAULT_TIMEOUT},
    run,
    server::Status,
    server_check::ServerCheck,
    value_source::{Argument, ValueSource},
};
use crate::{
    client::{Client, ClientBuilder},
    error::Error,
    target::Target,
};

/// A longer budget is cut to this, so that it can be added to the time.
const MAX_BUDGET: Duration = Duration::from_secs(365 * 24 * 3600);

/// Finds a server's bugs with no test written. One check can run many times.
///
/// ```no_run
/// use mcp_testkit_client::{Command, check::Check};
///
/// # async fn test() -> Result<(), mcp_testkit_client::Error> {
/// let check = Check::new().call_all_tools().skip_tool("send_email").value("city", "Paris");
/// check.run(Command::new("./my-server")).await?.assert_clean();
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Check {
    options: Options,
    target_words: Option<Vec<String>>,
}

impl Default for Check {
    fn default() -> Self {
        let options = Options {
            client: Client::builder().timeout(DEFAULT_TIMEOUT),
            calls: Calls::ReadOnly,
            named_tools: Vec::new(),
            skipped_tools: Vec::new(),
            seed: 0,
            budget: Duration::from_secs(60),
            hosts: Vec::new(),
            allowances: Vec::new(),
            values: Vec::new(),
            sources: Vec::new(),
            call_checks: Vec::new(),
            server_checks: Vec::new(),
            on_progress: None,
        };
        Self {
            options,
            target_words: None,
        }
    }
}

impl Check {
    /// A check that calls only the tools that are marked `readOnlyHint`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Connects with this builder. A call that takes longer than its timeout is a hang; without
    /// this method that is 10 seconds. Without a handler, the client declines every form.
    pub fn client(self, builder: ClientBuilder) -> Self {
        self.with(|options| options.client = builder)
    }

    /// Calls every tool, with whatever effects it has.
    pub fn call_all_tools(self) -> Self {
        self.with(|options| options.calls = Calls::All)
    }

    /// Calls no tool, other than those named with [`tool`](Self::tool).
    pub fn call_no_tools(self) -> Self {
        self.with(|options| options.calls = Calls::None)
    }

    /// Calls this tool, whether or not it is read-only. Once any is named, only those are called.
    pub fn tool(self, name: &str) -> Self {
        self.with(|options| options.named_tools.push(name.to_owned()))
    }

    /// Never calls this tool. The run fails with [`Error::Usage`] if the server lists none of that
    /// name, since a misspelt name would have the real one called.
    pub fn skip_tool(self, name: &str) -> Self {
        self.with(|options| options.skipped_tools.push(name.to_owned()))
    }

    /// Sets the seed of the random inputs. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        self.with(|options| options.seed = seed)
    }

    /// Sets how long the run may take once it has connected. The default is a minute.
    pub fn budget(self, budget: Duration) -> Self {
        self.with(|options| options.budget = budget.min(MAX_BUDGET))
    }

    /// Makes the definitions that break this host errors, and not warnings.
    pub fn host(self, host: Host) -> Self {
        self.with(|options| options.hosts.push(host))
    }

    /// Sets aside the findings of a rule: `crash` for all, or `crash:search` for one tool, prompt
    /// or resource.
    pub fn allow(self, rule: &str) -> Self {
        self.with(|options| options.allowances.push(Allowance::new(rule)))
    }

    /// Tries `value` first for each argument of this name, or with `tool.name` for that of one tool.
    pub fn value(self, name: &str, value: impl Into<Value>) -> Self {
        let (name, value) = (name.to_owned(), value.into());
        let check = self.with(|options| options.values.push((name.clone(), value.clone())));
        check.values(move |argument: &Argument<'_>| {
            if !argument.is_named(&name) {
                return Vec::new();
            }
            vec![value.clone()]
        })
    }

    /// Adds a source of values for arguments.
    pub fn values(self, source: impl ValueSource) -> Self {
        self.with(|options| options.sources.push(Arc::new(source)))
    }

    /// Adds a check of each answer.
    pub fn call_check(self, check: impl CallCheck) -> Self {
        self.with(|options| options.call_checks.push(Arc::new(check)))
    }

    /// Adds a check that runs once.
    pub fn server_check(self, check: impl ServerCheck) -> Self {
        self.with(|options| options.server_checks.push(Arc::new(check)))
    }

    /// Calls `show` whenever the run moves on.
    pub fn on_progress(self, show: impl Fn(&Status) + Send + Sync + 'static) -> Self {
        self.with(|options| options.on_progress = Some(Arc::new(show)))
    }

    /// Names the server with these words in the commands that reproduce findings, such as
    /// `["--config", "servers.json"]`. By default they are its URL or its command.
    pub fn reproduce_with(mut self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.target_words = Some(words.into_iter().map(Into::into).collect());
        self
    }

    /// Checks the server at a URL, or one that a [`Command`](crate::Command) starts.
    ///
    /// # Errors
    ///
    /// If no connection can be made at all, or a tool that was named does not exist. Bugs are in
    /// the report.
    pub async fn run(&self, target: impl Into<Target>) -> Result<Report, Error> {
        self.run_until(target, pending()).await
    }

    /// Like [`run`](Self::run), but gives what it has found so far as soon as `stop` ends.
    ///
    /// # Errors
    ///
    /// As `run`.
    pub async fn run_until(
        &self,
        target: impl Into<Target>,
        stop: impl Future<Output = ()>,
    ) -> Result<Report, Error> {
        let target = target.into();
        let (line, url) = (
            CommandLine::of_target(&target),
            target.url().map(str::to_owned),
        );
        let checked = target.clone();
        let connect: Connect = Box::new(move |builder| {
            let target = target.clone();
            Box::pin(async move { builder.connect(target).await })
        });
        let mut report = self.start(connect, line, url, stop).await?;
        report.settings.target = Some(checked);
        Ok(report)
    }

    /// Checks a server that `connect` reaches, such as one in this process. It is called for each
    /// new connection, and must use the builder that it is given.
    ///
    /// ```
    /// # use mcp_testkit_client::{Error, check::Check};
    /// # fn serve(_: tokio::io::DuplexStream) {}
    /// # async fn test() -> Result<(), Error> {
    /// let connect = |builder: mcp_testkit_client::ClientBuilder| async move {
    ///     let (ours, theirs) = tokio::io::duplex(65536);
    ///     serve(theirs);
    ///     builder.connect_stream(ours).await
    /// };
    /// Check::new().run_on(connect).await?.assert_clean();
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// As [`run`](Self::run).
    pub async fn run_on<F>(
        &self,
        connect: impl Fn(ClientBuilder) -> F + Send + Sync + 'static,
    ) -> Result<Report, Error>
    where
        F: Future<Output = Result<Client, Error>> + Send + 'static,
    {
        let connect: Connect = Box::new(move |builder| Box::pin(connect(builder)));
        self.start(connect, CommandLine::default(), None, pending())
            .await
    }

    async fn start(
        &self,
        connect: Connect,
        mut line: CommandLine,
        url: Option<String>,
        stop: impl Future<Output = ()>,
    ) -> Result<Report, Error> {
        let mut options = self.options.clone();
        if let Some(words) = &self.target_words {
            line = CommandLine::of_words(words.clone());
        }
        line.add_options(&options.client.options);
        // A deviation is a finding, and must not hide what the rest of its call shows.
        options.client.options.strict = false;
        Box::pin(run::run(options, connect, line, url, stop)).await
    }

    fn with(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(&mut self.options);
        self
    }
}

impl fmt::Debug for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Check")
            .field("seed", &self.options.seed)
            .field("budget", &self.options.budget)
            .finish_non_exhaustive()
    }
}
