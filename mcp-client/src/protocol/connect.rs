//! Finds the server's transport, and starts a connection on it.

use std::sync::Arc;

use http::HeaderMap;
use mcp_testkit_core::{
    Revision, RpcError, TransportKind,
    journal::{Recorder, Verbosity},
};
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use url::Url;

use super::{
    authorizer::{Authorizer, Renewals},
    calls::RequestIds,
    connection::{Connection, Setup},
    destination::Destination,
    handshake::Refused,
    http_response::suggests_older_server,
    listen,
    negotiate::{Opening, negotiate},
};
use crate::{
    error::Error,
    hooks::Options,
    net::{Address, Http},
    target::{Place, Target, parse_url},
    time_limit::within,
    transport::{InProcess, Lines, Sse, Streamable, Transport},
};

/// The server that credentials are asked about on a transport of the user's, unless the base URL
/// names one. Its scheme keeps anything from being fetched from it.
const CUSTOM_TRANSPORT_URL: &str = "custom://transport/";

/// Connects to a URL, or starts a command.
pub(crate) async fn to_target(
    mut options: Options,
    target: Target,
) -> Result<Arc<Connection>, Error> {
    let Destination { url, headers } = Destination::resolve(&mut options, Some(&target))?;
    let attempts = Attempts::new(options, headers, url.clone());
    let Options { limits, masker, .. } = &attempts.setup.options;
    match &target.place {
        Place::Command(command) => {
            let start = || Lines::spawn(command, limits, masker.clone());
            attempts.in_time(attempts.start_server(start)).await?;
        }
        Place::InProcess(starter) => {
            let recorder = attempts.setup.recorder.clone();
            let recorder = attempts
                .setup
                .options
                .minds_shutdown_panic
                .then_some(recorder);
            let start = || {
                Ok(InProcess::start(
                    starter.clone(),
                    limits,
                    masker.clone(),
                    recorder.clone(),
                ))
            };
            attempts.in_time(attempts.start_server(start)).await?;
        }
        Place::Url(_) => {
            let url = url.ok_or_else(|| Error::usage("there is no URL"))?;
            attempts.with_credentials(|| attempts.dial(&url)).await?;
        }
    }
    attempts.finish()
}

/// Connects over a transport that the user has made.
pub(crate) async fn over_transport(
    mut options: Options,
    transport: Box<dyn Transport>,
) -> Result<Arc<Connection>, Error> {
    let Destination { headers, .. } = Destination::resolve(&mut options, None)?;
    // Credentials go in a header, and stdio has none.
    let mut server = None;
    if options.credentials.is_some() && transport.kind() != TransportKind::Stdio {
        server = match &options.base_url {
            Some(base_url) => Some(parse_url(base_url)?),
            None => Url::parse(CUSTOM_TRANSPORT_URL).ok(),
        };
    }
    let attempts = Attempts::new(options, headers, server);
    // There is only this one transport, so it is tried again after a refusal of the credentials.
    let connection = attempts.begin(transport)?;
    let stream_opened = OnceCell::new();
    let open = || async {
        if connection.wire().has_shared_stream() {
            let start = || listen::start_shared_stream(&connection);
            stream_opened.get_or_try_init(start).await?;
        }
        Ok(negotiate(&connection, Opening::Probe).await?)
    };
    attempts.with_credentials(open).await?;
    attempts.finish()
}

/// The attempts to reach one server. Each has a transport and a connection of its own.
struct Attempts {
    setup: Setup,
    /// The attempt under way. It is aborted when the next begins, and if connecting is given up.
    current: Mutex<Option<Arc<Connection>>>,
}

impl Drop for Attempts {
    fn drop(&mut self) {
        if let Some(connection) = self.current.get_mut() {
            connection.abort();
            connection.verify_on_drop();
        }
    }
}

impl Attempts {
    /// `server` is what the credentials are asked about. Without it they are not used.
    fn new(options: Options, headers: HeaderMap, server: Option<Url>) -> Self {
        let masker = options.masker.clone();
        let observers = options.observers.clone();
        let recorder = Recorder::new(&options.limits, masker, observers, Verbosity::Warn)
            .allowing(&options.allowed_rules);
        let setup = Setup {
            authorizer: server.and_then(|server| Authorizer::new(&options, server)),
            recorder: Arc::new(recorder),
            ids: RequestIds::new(),
            options,
            headers,
        };
        Self {
            setup,
            current: Mutex::default(),
        }
    }

    /// Aborts the attempt under way, and makes the connection for the next.
    fn begin(&self, mut transport: Box<dyn Transport>) -> Result<Arc<Connection>, Error> {
        for wrap in &self.setup.options.wrappers {
            let wrapped_kind = transport.kind();
            transport = wrap(transport);
            if transport.kind() != wrapped_kind {
                return Err(Error::usage(format_args!(
                    "a transport that wraps {wrapped_kind} says that it is {}; implement its `inner`",
                    transport.kind()
                )));
            }
        }
        let kind = transport.kind();
        if let Some(revision) = self.setup.options.revision
            && !revision.runs_on(kind)
        {
            return Err(Error::usage(format_args!(
                "{revision} cannot be spoken over the transport {kind}"
            )));
        }
        let connection = Arc::new(Connection::new(&self.setup, transport));
        let earlier = self.current.lock().replace(connection.clone());
        if let Some(earlier) = earlier {
            earlier.abort();
        }
        Ok(connection)
    }

    /// Makes one whole attempt.
    async fn attempt(&self, transport: impl Transport, opening: Opening) -> Result<(), Refused> {
        let connection = self.begin(Box::new(transport))?;
        if connection.wire().has_shared_stream() {
            listen::start_shared_stream(&connection).await?;
        }
        negotiate(&connection, opening).await
    }

    /// The connection of the attempt that has succeeded.
    fn finish(&self) -> Result<Arc<Connection>, Error> {
        let connection = self.current.lock().take();
        connection.ok_or_else(|| Error::broken("no connection was made"))
    }

    /// Runs `work` under the timeout for connecting.
    async fn in_time(&self, work: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
        const WHAT: &str = "the server to connect and answer the handshake";
        let waiting_for = || match &*self.current.lock() {
            Some(connection) => connection.wire().describe_wait(WHAT),
            None => WHAT.to_owned(),
        };
        let limit = self.setup.options.connect_timeout;
        within(limit, waiting_for, Box::pin(work)).await
    }

    /// Runs `step` in time, and again each time that the credentials are renewed after a refusal.
    async fn with_credentials<F>(&self, step: impl Fn() -> F) -> Result<(), Error>
    where
        F: Future<Output = Result<(), Error>>,
    {
        let Some(authorizer) = &self.setup.authorizer else {
            return self.in_time(step()).await;
        };
        let mut renewals = Renewals::default();
        loop {
            let sent = authorizer.current().await?;
            let Err(error) = self.in_time(step()).await else {
                return Ok(());
            };
            if !authorizer.renew(&error, sent, &mut renewals).await? {
                return Err(error);
            }
        }
    }

    /// Connects to a server of its own, which `start` starts.
    async fn start_server<T: Transport>(
        &self,
        start: impl Fn() -> Result<T, Error>,
    ) -> Result<(), Error> {
        let options = &self.setup.options;
        if let Some(transport) = options.transport
            && transport != TransportKind::Stdio
        {
            return Err(Error::usage(format_args!(
                "the transport {transport} needs a URL, not a command"
            )));
        }
        let Err(refused) = self.attempt(start()?, Opening::Probe).await else {
            return Ok(());
        };
        if !matches!(refused.error, Error::Transport(_)) || options.revision.is_some() {
            return Err(refused.error);
        }
        // Some servers exit on any first message but `initialize`.
        Ok(self.attempt(start()?, Opening::Handshake).await?)
    }

    /// Tries Streamable HTTP and then HTTP+SSE, unless the options choose one.
    async fn dial(&self, url: &Url) -> Result<(), Error> {
        let options = &self.setup.options;
        let address = Address::new(url.clone())?;
        let http = Http::new(options.dialer(), options.follows_redirects);
        let base_url = options.base_url.as_deref().map(parse_url).transpose()?;
        let streamable = Streamable::new(http.clone(), address.clone(), options.limits.clone());
        let sse = Sse::new(http, address, base_url, options.limits.clone());
        match options.transport {
            Some(TransportKind::Stdio) => Err(Error::usage(
                "the transport stdio needs a command, not a URL",
            )),
            Some(TransportKind::Sse) => Ok(self.attempt(sse, Opening::Handshake).await?),
            Some(_) => Ok(self.attempt(streamable, Opening::Probe).await?),
            None => match self.attempt(streamable, Opening::Probe).await {
                Err(refused) if self.may_be_sse(&refused) => {
                    self.fall_back_to_sse(sse, refused.error).await
                }
                outcome => Ok(outcome?),
            },
        }
    }

    /// Whether a server that `refused` Streamable HTTP is worth trying over HTTP+SSE.
    fn may_be_sse(&self, refused: &Refused) -> bool {
        let pinned = self.setup.options.revision;
        if pinned.is_some_and(Revision::is_stateless) {
            return false;
        }
        // Only a server that speaks Streamable HTTP refuses with this code.
        if refused.error.code() == Some(RpcError::UNSUPPORTED_REVISION) {
            return false;
        }
        refused.announced_endpoint || refused.status.is_some_and(suggests_older_server)
    }

    /// If the server offers no stream either, the error of the `first` attempt says more.
    async fn fall_back_to_sse(&self, sse: Sse, first: Error) -> Result<(), Error> {
        let connection = self.begin(Box::new(sse))?;
        let Err(error) = listen::start_shared_stream(&connection).await else {
            return Ok(negotiate(&connection, Opening::Handshake).await?);
        };
        if matches!(error, Error::Incompatible(_)) || error.is_access_denied() {
            return Err(error);
        }
        match first {
            Error::Http(http) => {
                let advice = "it offers no HTTP+SSE stream either; check the URL's path";
                Err(Error::Http(http.with_advice(advice.to_owned())))
            }
            first => Err(first),
        }
    }
}
