//! `mcp-testkit serve`: serves fixtures and mocks until it is interrupted.

use std::{
    convert::Infallible,
    net::{IpAddr, Ipv4Addr},
    path::PathBuf,
    time::Duration,
};

use clap::{ArgGroup, Args, ValueEnum};
use mcp_testkit_core::text::parse_duration;
use mcp_testkit_listener::{
    BearerAuth, Endpoint, Fixture, Listener, ListenerBuilder, MocksFile, Revision,
    journal::{Event, Verbosity},
};
use mcp_testkit_sandbox::{
    Token,
    control::Control,
    fixtures, mcp_servers,
    platform::FailureMode,
    sandbox::{Controls, ToolMode},
};
use serde_json::json;

use crate::{
    failure::Failure,
    interrupt::{Signal, interruption},
    journal::JournalFlag,
    notes::print_note,
    output::print_json,
    rules::AllowFlag,
    watch::{self, ServedFile},
};

#[derive(Args)]
#[command(
    group = ArgGroup::new("content").required(true).multiple(true).args(["fixture", "mocks", "control"])
)]
pub(crate) struct Serve {
    /// A built-in server; repeatable
    #[arg(long)]
    fixture: Vec<FixtureName>,
    /// A mocks file. Its mocks come before the fixtures, and are verified on exit
    #[arg(long, value_name = "FILE")]
    mocks: Option<PathBuf>,
    /// Read the mocks file again whenever it changes
    #[arg(long, requires = "mocks")]
    watch: bool,
    /// Serve the control API, by which tests make, change and verify mocks of their own
    #[arg(long, conflicts_with = "stdio")]
    control: bool,
    /// The control API's bearer token; a random one if left out
    #[arg(long, value_name = "TOKEN", requires = "control")]
    control_token: Option<String>,
    /// The port; a free one if left out
    #[arg(long)]
    port: Option<u16>,
    /// The address to listen on
    #[arg(long, default_value_t = Ipv4Addr::LOCALHOST.into())]
    host: IpAddr,
    /// A name that clients may use for this server besides localhost; repeatable
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// The bearer token that clients must send. Fixtures get a random one by default
    #[arg(long, conflicts_with_all = ["no_auth", "stdio"])]
    token: Option<String>,
    /// Let every client in
    #[arg(long)]
    no_auth: bool,
    /// Serve standard input and output, not HTTP
    #[arg(long, conflicts_with_all = ["port", "host"])]
    stdio: bool,
    /// Speak only this revision; repeatable
    #[arg(long, value_name = "REVISION")]
    protocol: Vec<Revision>,
    /// Refuse messages that break a rule of the protocol, and then fail on exit
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    allow: AllowFlag,
    /// Fail every request: none, rate_limit or server_error
    #[arg(long, value_name = "MODE")]
    failure: Option<FailureMode>,
    /// Wait this long before every response, such as 250ms
    #[arg(long, value_parser = parse_duration)]
    delay: Option<Duration>,
    /// Answer every tool call with a tool error
    #[arg(long)]
    decline: bool,
    /// Answer 429 after this many requests
    #[arg(long, value_name = "REQUESTS")]
    quota: Option<u64>,
    /// Log every message to standard error
    #[arg(long, short)]
    verbose: bool,
    #[command(flatten)]
    journal: JournalFlag,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum FixtureName {
    /// The tools `echo` and `sum`
    Tools,
    /// A resource and a prompt
    Knowledge,
    /// Every kind of content, notification and question
    Everything,
}

impl FixtureName {
    fn fixture(self) -> Fixture {
        match self {
            Self::Tools => fixtures::tools(),
            Self::Knowledge => fixtures::knowledge(),
            Self::Everything => fixtures::everything(),
        }
    }
}

impl Serve {
    pub(crate) async fn run(self) -> Result<(), Failure> {
        self.journal.check(&self.mocks)?;
        let interrupted = interruption()?;
        let file = self.mocks.as_deref().map(ServedFile::load).transpose()?;
        if self.stdio {
            self.serve_stdio(file, interrupted).await
        } else {
            self.serve_http(file, interrupted).await
        }
    }

    async fn serve_stdio(
        &self,
        file: Option<ServedFile>,
        interrupted: impl Future<Output = Signal>,
    ) -> Result<(), Failure> {
        let endpoint = self.builder(file.as_ref()).endpoint();
        let watching = self.mount(file, &endpoint);
        let served = tokio::select! {
            served = endpoint.serve_stdio() => served,
            _ = interrupted => Ok(()),
            never = watching => match never {},
        };
        served.map_err(|error| Failure::incomplete(format_args!("stdio failed: {error}")))?;
        self.finish(&endpoint)
    }

    async fn serve_http(
        &self,
        file: Option<ServedFile>,
        interrupted: impl Future<Output = Signal>,
    ) -> Result<(), Failure> {
        let token = self.required_token(file.as_ref().map(ServedFile::mocks))?;
        let control_token = match &self.control_token {
            Some(text) => parse_token("--control-token", text)?,
            None => Token::generate(),
        };
        // On this runtime, it serves nobody until the mocks are mounted.
        let mut builder = self
            .builder(file.as_ref())
            .runtime(tokio::runtime::Handle::current());
        if let Some(token) = &token {
            builder = builder.authenticator(BearerAuth::new(token.expose()));
        }
        let listener = builder.start().map_err(Failure::usage)?;
        let watching = self.mount(file, &listener);
        let mut first_line = mcp_servers("mcp-testkit", &listener.url(), token.as_ref());
        if self.control {
            let control = Control::new(&control_token).listener(self.base_builder());
            let url = control.serve_on(&listener);
            first_line["control"] = json!({ "url": url, "token": control_token.expose() });
        }
        print_json(first_line.into())?;
        print_note(format_args!(
            "Serving at {}, and HTTP+SSE at {}. Stop with Ctrl-C.",
            listener.url(),
            listener.sse_url()
        ));
        tokio::select! {
            _ = interrupted => self.finish(&listener.endpoint()),
            never = watching => match never {},
        }
    }

    /// Mounts the file and then the fixtures, and gives the work of `--watch`.
    fn mount(
        &self,
        file: Option<ServedFile>,
        endpoint: &Endpoint,
    ) -> impl Future<Output = Infallible> + use<> {
        self.journal.begin();
        let watching = watch::mount(file, endpoint, self.watch);
        for name in &self.fixture {
            endpoint.mount(name.fixture());
        }
        watching
    }

    /// Saves the journal, verifies the mocks, and under `--strict` judges the clients.
    fn finish(&self, endpoint: &Endpoint) -> Result<(), Failure> {
        self.journal.save(endpoint.journal())?;
        // A fixture expects nothing, so by default a client's mistakes do not fail the command.
        if self.mocks.is_some() || self.strict {
            endpoint.verify().map_err(Failure::check)?;
        }
        let count = endpoint.journal().deviation_count();
        if self.strict && count > 0 {
            let summary = format!("the client broke the protocol {count} time(s)");
            return Err(Failure::check(summary));
        }
        Ok(())
    }

    /// The token that clients must send. There is none if the mocks file names its own callers.
    fn required_token(&self, file: Option<&MocksFile>) -> Result<Option<Token>, Failure> {
        if file.is_some_and(MocksFile::names_callers) {
            if self.token.is_some() || self.no_auth {
                return Err(Failure::usage(
                    "the mocks file names its callers, so --token and --no-auth cannot be used",
                ));
            }
            return Ok(None);
        }
        if let Some(token) = &self.token {
            return parse_token("--token", token).map(Some);
        }
        if self.no_auth || self.fixture.is_empty() {
            return Ok(None);
        }
        Ok(Some(Token::generate()))
    }

    fn builder(&self, file: Option<&ServedFile>) -> ListenerBuilder {
        let mut builder = self
            .base_builder()
            .bind((self.host, self.port.unwrap_or(0)));
        if let Some(file) = file {
            builder = file.mocks().configure_server(builder);
        }
        let controls = self.controls();
        if controls != Controls::new() {
            builder = builder.interceptor(controls.interceptor());
        }
        // The flag counts for more than the file.
        if !self.protocol.is_empty() {
            builder = builder.revisions(self.protocol.iter().copied());
        }
        self.journal.follow(builder)
    }

    /// The options that the mocks of the control API have too.
    fn base_builder(&self) -> ListenerBuilder {
        let verbosity = if self.verbose {
            Verbosity::Debug
        } else {
            Verbosity::Warn
        };
        let mut builder = Listener::builder()
            .verify_on_drop(false)
            .verbosity(verbosity)
            .observer(|event: &Event<'_>| {
                if let Event::Log(_, line) = event {
                    print_note(line);
                }
            });
        for name in &self.allow_host {
            builder = builder.allow_host(name);
        }
        if !self.protocol.is_empty() {
            builder = builder.revisions(self.protocol.iter().copied());
        }
        if self.strict {
            builder = builder.strict();
        }
        self.allow.configure_listener(builder)
    }

    fn controls(&self) -> Controls {
        let tool_mode = if self.decline {
            ToolMode::Decline
        } else {
            ToolMode::Succeed
        };
        Controls::new()
            .with_failure(self.failure.unwrap_or_default())
            .with_delay(self.delay.unwrap_or_default())
            .with_tool_mode(tool_mode)
            .with_quota(self.quota)
    }
}

fn parse_token(flag: &str, text: &str) -> Result<Token, Failure> {
    let token = text.trim();
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Failure::usage(format_args!(
            "{flag} must be visible ASCII with no spaces"
        )));
    }
    Ok(Token::new(token))
}
