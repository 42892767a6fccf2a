//! The flags that say which server to talk to, and how.

use std::{ffi::OsString, path::PathBuf, str::FromStr, time::Duration};

use clap::{Arg, ArgGroup, Args};
use mcp_testkit_client::{
    BoxError, Client, ClientBuilder, Command, Revision, ServerList, Target, TransportKind,
};
use mcp_testkit_core::text::parse_duration;

use crate::{failure::Failure, findings::Findings, rules::AllowFlag, sign_in::OAuthFlags};

#[derive(Args)]
#[command(
    group = ArgGroup::new("server_place").required(true).args(["url", "config", "command"]),
    next_help_heading = "Target"
)]
pub(crate) struct TargetFlags {
    /// The server's URL
    #[arg(long)]
    url: Option<String>,
    /// A file that lists servers, as an editor or agent keeps it
    #[arg(long, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// Which of that file's servers; needed if it has several
    #[arg(long, value_name = "NAME", conflicts_with_all = ["url", "command"])]
    server: Option<String>,
    /// The command that starts a server on stdio, after `--`
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    /// auto, http or sse
    #[arg(long, default_value = "auto")]
    transport: Choice<TransportKind>,
    /// auto, or a revision such as 2025-11-25
    #[arg(long, default_value = "auto", value_name = "REVISION")]
    protocol: Choice<Revision>,
    /// How long connecting may take, and each call
    #[arg(long, default_value = "10s", value_parser = parse_duration)]
    timeout: Duration,
    /// For an HTTP+SSE server behind a path prefix: the URL that its endpoint lies under
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Fail if the server breaks any rule of the protocol, or its own output schema
    #[arg(long)]
    pub(crate) strict: bool,
    #[command(flatten)]
    pub(crate) allow: AllowFlag,
    #[command(flatten)]
    http: HttpFlags,
    #[command(flatten)]
    oauth: OAuthFlags,
}

#[derive(Args)]
pub(crate) struct HttpFlags {
    /// An HTTP header as 'Name: value'; repeatable
    #[arg(long, short = 'H')]
    header: Vec<String>,
    /// A PEM file of more root certificates to trust
    #[arg(long, value_name = "FILE")]
    ca: Vec<PathBuf>,
}

/// The value of a flag that also takes `auto`, which leaves the choice to the client.
#[derive(Clone)]
enum Choice<T> {
    Auto,
    Fixed(T),
    /// Only `test` takes this, for its revisions.
    All,
}

/// Lets `--protocol` be `all` too.
pub(crate) fn with_all_revisions(flag: Arg) -> Arg {
    let parse = |text: &str| match text.trim().eq_ignore_ascii_case("all") {
        true => Ok(Choice::<Revision>::All),
        false => text.parse(),
    };
    flag.value_parser(parse).help(
        "auto, a revision such as 2025-11-25, or all to run in each one that the server speaks",
    )
}

impl<T: FromStr<Err: Into<BoxError>>> FromStr for Choice<T> {
    type Err = BoxError;

    fn from_str(text: &str) -> Result<Self, BoxError> {
        if text.eq_ignore_ascii_case("auto") {
            return Ok(Self::Auto);
        }
        text.parse().map(Self::Fixed).map_err(Into::into)
    }
}

impl HttpFlags {
    pub(crate) fn builder(&self) -> Result<ClientBuilder, Failure> {
        let mut builder = Client::builder();
        for header in &self.header {
            // The error does not quote it, since it may be a token that lacks its name.
            let (name, value) = header.split_once(':').ok_or_else(|| {
                Failure::usage("a --header has no colon; write it as 'Name: value'")
            })?;
            builder = builder.header(name, value);
        }
        for path in &self.ca {
            let pem = std::fs::read(path).map_err(|error| {
                Failure::usage(format_args!("cannot read {}: {error}", path.display()))
            })?;
            builder = builder.root_certificate(pem);
        }
        Ok(builder)
    }
}

impl TargetFlags {
    /// Each client of this builder tells `findings` what the server does wrong.
    pub(crate) fn builder(&self, findings: &Findings) -> Result<ClientBuilder, Failure> {
        let mut builder = self.connection_builder()?.observer(findings.clone());
        if self.strict {
            builder = builder.strict().check_schemas();
        }
        Ok(self.allow.configure_client(builder))
    }

    /// A builder with the flags that say how to connect, and none of those about rules.
    pub(crate) fn connection_builder(&self) -> Result<ClientBuilder, Failure> {
        let mut builder = self
            .http
            .builder()?
            .timeout(self.timeout)
            .connect_timeout(self.timeout);
        if let Some(credentials) = self.oauth.credentials()? {
            builder = builder.credentials(credentials);
        }
        if let Choice::Fixed(transport) = self.transport {
            builder = builder.transport(transport);
        }
        if let Choice::Fixed(revision) = self.protocol {
            builder = builder.revision(revision);
        }
        if let Some(base_url) = &self.base_url {
            builder = builder.base_url(base_url);
        }
        Ok(builder)
    }

    /// The flags that name the server and that a builder does not show, for another command.
    pub(crate) fn words(&self) -> Result<Vec<String>, Failure> {
        let mut words = self.oauth.words();
        words.extend(
            self.http
                .ca
                .iter()
                .map(|path| format!("--ca={}", path.display())),
        );
        words.extend(
            self.config
                .iter()
                .map(|path| format!("--config={}", path.display())),
        );
        words.extend(self.server.iter().map(|name| format!("--server={name}")));
        if let Some(url) = &self.url {
            words.extend(["--url".to_owned(), url.clone()]);
        }
        if !self.command.is_empty() {
            words.push("--".to_owned());
            words.extend(
                self.command
                    .iter()
                    .map(|word| word.to_string_lossy().into_owned()),
            );
        }
        let masker = self.target()?.masker();
        Ok(words.iter().map(|word| masker.mask(word)).collect())
    }

    pub(crate) fn wants_all_revisions(&self) -> bool {
        matches!(self.protocol, Choice::All)
    }

    /// The target, for a command whose file may name its own.
    pub(crate) fn optional_target(&self) -> Result<Option<Target>, Failure> {
        if self.url.is_some() || self.config.is_some() || !self.command.is_empty() {
            return self.target().map(Some);
        }
        match self.server {
            Some(_) => Err(Failure::usage("--server names a server of --config FILE")),
            None => Ok(None),
        }
    }

    pub(crate) fn target(&self) -> Result<Target, Failure> {
        if let Some(path) = &self.config {
            return Ok(ServerList::load(path)?.target(self.server.as_deref())?);
        }
        Ok(match self.command.split_first() {
            Some((program, arguments)) => Command::new(program).args(arguments).into(),
            None => self.url.as_deref().unwrap_or_default().into(),
        })
    }
}
