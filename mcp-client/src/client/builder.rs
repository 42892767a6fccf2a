//! The builder of a client, and the ways to connect.

use std::{fmt, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use mcp_testkit_core::{
    Limits, Masker, Observer, Revision, Rule, TransportKind,
    model::{Answer, Capabilities, Implementation},
};
use tokio::io::{AsyncRead, AsyncWrite};

use super::Client;
use crate::{
    error::Error,
    hooks::{Credentials, Handler, Options},
    net::Connector,
    protocol::{bridge, connect},
    target::Target,
    transport::{Lines, Transport},
};

/// A longer probe timeout is cut to this, so that multiplying it cannot overflow.
const MAX_PROBE_TIMEOUT: Duration = Duration::from_secs(u32::MAX as u64);

/// Options for a [`Client`]. One builder can connect many times.
///
/// ```no_run
/// use std::time::Duration;
/// use mcp_testkit_client::{Client, Revision};
///
/// # async fn connect() -> Result<Client, mcp_testkit_client::Error> {
/// Client::builder()
///     .revision(Revision::V2025_06_18)
///     .bearer("open sesame")
///     .timeout(Duration::from_secs(5))
///     .connect("https://mcp.example/mcp")
///     .await
/// # }
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct ClientBuilder {
    pub(crate) options: Options,
}

impl ClientBuilder {
    /// Uses this transport, rather than finding it.
    pub fn transport(self, transport: TransportKind) -> Self {
        self.with(|options| options.transport = Some(transport))
    }

    /// Speaks this revision or fails, rather than finding the newest.
    pub fn revision(self, revision: Revision) -> Self {
        self.with(|options| options.revision = Some(revision))
    }

    /// Names this version in `initialize`, or in the stateless era in each request's `_meta`, to see
    /// how a server answers one that it does not know.
    pub fn offer_version(self, version: &str) -> Self {
        self.with(|options| options.offered_version = Some(version.to_owned()))
    }

    /// Sends a header with every HTTP request.
    pub fn header(self, name: &str, value: &str) -> Self {
        self.with(|options| options.headers.push((name.to_owned(), value.to_owned())))
    }

    /// Authorizes with a bearer token. It may already begin with `Bearer`.
    pub fn bearer(self, token: &str) -> Self {
        let token = token.trim();
        let bare = match token.split_once(' ') {
            Some((scheme, bare)) if scheme.eq_ignore_ascii_case("bearer") => bare.trim(),
            _ => token,
        };
        self.with(|options| options.authorization = Some(format!("Bearer {bare}")))
    }

    /// Authorizes with a user name and password.
    pub fn basic(self, user: &str, password: &str) -> Self {
        let value = format!(
            "Basic {}",
            BASE64_STANDARD.encode(format!("{user}:{password}"))
        );
        self.masker(Masker::new().with_value(password))
            .with(|options| options.authorization = Some(value))
    }

    /// Authorizes with credentials that can change. Stdio has no headers, and so does not use them.
    pub fn credentials(self, credentials: impl Credentials) -> Self {
        self.with(|options| options.credentials = Some(Arc::new(credentials)))
    }

    /// Names the path prefix of an HTTP+SSE server, such as `https://gateway.example/team`. The
    /// endpoint that it announces is put under that prefix, unless it already is.
    ///
    /// On a transport of your own, this is the server that [`Credentials`] are asked about.
    pub fn base_url(self, url: &str) -> Self {
        self.with(|options| options.base_url = Some(url.to_owned()))
    }

    /// Sets how long a call may take in all, or no limit with `None`. The default is 30 seconds.
    /// Progress never extends it.
    pub fn timeout(self, timeout: impl Into<Option<Duration>>) -> Self {
        self.with(|options| options.timeout = timeout.into())
    }

    /// Also fails a call that goes this long with no progress. Calls then ask for progress. A task
    /// is held only to the `timeout`.
    pub fn idle_timeout(self, timeout: Duration) -> Self {
        self.with(|options| options.idle_timeout = Some(timeout))
    }

    /// Sets how long connecting may take, handshake included, or no limit with `None`. The default
    /// is 10 seconds.
    pub fn connect_timeout(self, timeout: impl Into<Option<Duration>>) -> Self {
        self.with(|options| options.connect_timeout = timeout.into())
    }

    /// Sets how long to wait for the answer to `server/discover` before also trying the handshake.
    /// The default is one second. Over HTTP the wait is three times as long. A later answer still
    /// counts.
    pub fn probe_timeout(self, timeout: Duration) -> Self {
        self.with(|options| options.probe_timeout = timeout.min(MAX_PROBE_TIMEOUT))
    }

    /// Sets who the client says it is.
    pub fn client_info(self, info: Implementation) -> Self {
        self.with(|options| options.info = info)
    }

    /// Answers the server's questions, and declares the handler's capabilities.
    pub fn handler(self, handler: impl Handler) -> Self {
        self.with(|options| options.handler = Some(Arc::new(handler)))
    }

    /// Declares these capabilities, rather than the handler's and the tasks extension.
    pub fn capabilities(self, capabilities: Capabilities) -> Self {
        self.with(|options| options.capabilities = Some(capabilities))
    }

    /// Declares an extension, such as `io.modelcontextprotocol/ui`, beside the other capabilities.
    /// One that has no settings takes `json!({})`. [`Client::request`] sends its methods.
    pub fn extension(self, name: &str, settings: serde_json::Value) -> Self {
        self.with(|options| options.extensions.push((name.to_owned(), settings)))
    }

    /// Answers every request for the roots with these URIs, whatever the handler, and declares that
    /// [`Client::set_roots`] may change them.
    pub fn roots(self, uris: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(|options| options.roots = Some(Answer::roots(uris)))
    }

    /// Fails a call when the server breaks a rule, rather than noting it.
    pub fn strict(self) -> Self {
        self.with(|options| options.strict = true)
    }

    /// Lets the server break the rule of this name, such as `stdout-noise`. Call it once for each
    /// rule. The journal keeps such deviations apart, and they fail no call whose meaning is clear.
    ///
    /// # Panics
    ///
    /// If no rule has that name. [`Rule::all`] lists them.
    #[track_caller]
    pub fn allow(self, rule: &str) -> Self {
        match rule.parse::<Rule>() {
            Ok(rule) => self.with(|options| options.allowed_rules.push(rule)),
            Err(unknown) => panic!("{unknown}"),
        }
    }

    /// Lists the tools when it must, so that each result is checked against its tool's output
    /// schema. Without this, only tools that the client has already seen in a list are checked. A
    /// mismatch is the deviation `output-schema`.
    ///
    /// Needs the feature `schema`.
    #[cfg(feature = "schema")]
    pub fn check_schemas(self) -> Self {
        self.with(|options| options.check_schemas = true)
    }

    /// Follows no redirect. By default, 307 and 308 are followed five times within the origin.
    pub fn without_redirects(self) -> Self {
        self.with(|options| options.follows_redirects = false)
    }

    /// Does not open the optional GET stream of Streamable HTTP, and so hears of no changes there.
    pub fn without_listening(self) -> Self {
        self.with(|options| options.listens = false)
    }

    /// Opens sockets through `connector`.
    pub fn connector(self, connector: impl Connector) -> Self {
        self.with(|options| options.connector = Some(Arc::new(connector)))
    }

    /// Puts a transport of your own around the one that each connection gets, to watch, delay or
    /// change what it carries. The last one added is the outermost. [`bridge`](Self::bridge) does not
    /// use them.
    ///
    /// ```
    /// use mcp_testkit_client::transport::{Incoming, Transport};
    /// use mcp_testkit_client::{Bytes, Client, Error, async_trait, http::HeaderMap};
    ///
    /// struct Signed(Box<dyn Transport>);
    ///
    /// #[async_trait]
    /// impl Transport for Signed {
    ///     // With this, every method that is not written here goes to the wrapped transport.
    ///     fn inner(&self) -> Option<&dyn Transport> {
    ///         Some(&*self.0)
    ///     }
    ///
    ///     async fn exchange(&self, message: Bytes, headers: &HeaderMap) -> Result<Incoming, Error> {
    ///         let mut headers = headers.clone();
    ///         headers.insert("x-signed-length", message.len().into());
    ///         self.0.exchange(message, &headers).await
    ///     }
    /// }
    ///
    /// let builder = Client::builder().wrap_transport(Signed);
    /// ```
    pub fn wrap_transport<T: Transport>(
        self,
        wrap: impl Fn(Box<dyn Transport>) -> T + Send + Sync + 'static,
    ) -> Self {
        self.with(|options| {
            options
                .wrappers
                .push(Arc::new(move |inner| Box::new(wrap(inner))))
        })
    }

    /// Whether dropping the client [verifies](Client::verify) it. It does by default; a long-lived
    /// host opts out.
    pub fn verify_on_drop(self, verify: bool) -> Self {
        self.with(|options| options.verify_on_drop = verify)
    }

    /// Trusts the certificates in this PEM text, besides the system's roots.
    ///
    /// Needs the feature `tls`.
    #[cfg(feature = "tls")]
    pub fn root_certificate(self, pem: impl Into<Vec<u8>>) -> Self {
        self.with(|options| {
            let tls = (*options.tls).clone();
            options.tls = Arc::new(tls.with_root(pem.into()));
        })
    }

    /// Does TLS with this provider. Without one it is `ring` under the `tls-ring` feature, and
    /// otherwise the process's default.
    #[cfg(feature = "tls")]
    pub fn crypto_provider(self, provider: impl Into<Arc<rustls::crypto::CryptoProvider>>) -> Self {
        self.with(|options| {
            let tls = (*options.tls).clone();
            options.tls = Arc::new(tls.with_provider(provider.into()));
        })
    }

    /// Adds an observer, which sees each message and deviation as it happens. It may call the
    /// client, but must not block until a call ends.
    pub fn observer(self, observer: impl Observer) -> Self {
        self.with(|options| options.observers.push(Arc::new(observer)))
    }

    /// Sets the bounds on what the server can make the client hold.
    pub fn limits(self, limits: Limits) -> Self {
        self.with(|options| options.limits = limits)
    }

    /// Masks more secrets in the journal and in errors. The client's own credentials are always
    /// masked.
    pub fn masker(self, masker: Masker) -> Self {
        self.with(|options| options.masker = masker.and(&options.masker))
    }

    /// Connects to a URL, or starts a [`Command`](crate::Command).
    ///
    /// # Errors
    ///
    /// As [`Client::connect`].
    pub async fn connect(&self, target: impl Into<Target>) -> Result<Client, Error> {
        let connecting = connect::to_target(self.options.clone(), target.into());
        Ok(Client::new(Box::pin(connecting).await?))
    }

    /// Connects over any byte stream, framed as stdio is.
    ///
    /// # Errors
    ///
    /// As [`Client::connect`].
    pub async fn connect_stream(
        &self,
        stream: impl AsyncRead + AsyncWrite + Send + 'static,
    ) -> Result<Client, Error> {
        self.connect_transport(Lines::over(stream, &self.options.limits))
            .await
    }

    /// Connects over a transport of your own.
    ///
    /// # Errors
    ///
    /// As [`Client::connect`].
    pub async fn connect_transport(&self, transport: impl Transport) -> Result<Client, Error> {
        let connecting = connect::over_transport(self.options.clone(), Box::new(transport));
        Ok(Client::new(Box::pin(connecting).await?))
    }

    /// Stands in for a stdio server: passes each line of `input` to a Streamable HTTP server, and
    /// what that says to `output`, until the input ends. Messages go as they are, in either era.
    ///
    /// # Errors
    ///
    /// If `server` is no usable URL, or reading `input` or writing `output` fails.
    pub async fn bridge(
        &self,
        server: impl Into<Target>,
        input: impl AsyncRead,
        output: impl AsyncWrite,
    ) -> Result<(), Error> {
        bridge::run(self.options.clone(), server.into(), input, output).await
    }

    fn with(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(&mut self.options);
        self
    }
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder")
            .field("transport", &self.options.transport)
            .field("revision", &self.options.revision)
            .finish_non_exhaustive()
    }
}
