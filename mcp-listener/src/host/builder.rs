//! Building a listener: where it listens, what it mounts, and its hooks.

use std::{
    fmt, io,
    net::{Ipv4Addr, SocketAddr},
    panic::Location,
    sync::Arc,
};

use mcp_testkit_core::Observer;

use super::{endpoint::Endpoint, listener::Listener, port::BoundPort};
use crate::{
    hooks::{Authenticator, Catalog},
    mock::{Fixture, Responder},
    pipeline::{EngineOwner, Hooks, Interceptor},
    reply::Quirk,
    shared::Options,
    transport::Security,
};

/// Options for a [`Listener`], or for an [`Endpoint`] with no socket of its own.
///
/// ```
/// use mcp_testkit_listener::{BearerAuth, Listener, Revision};
///
/// let server = Listener::builder()
///     .revisions([Revision::V2025_06_18])
///     .authenticator(BearerAuth::new("open sesame"))
///     .strict()
///     .start()
///     .unwrap();
/// ```
#[derive(Clone)]
#[must_use]
pub struct ListenerBuilder {
    pub(super) options: Options,
    hooks: Hooks,
    quirks: Vec<Quirk>,
    pub(super) address: SocketAddr,
    pub(super) security: Security,
    pub(super) runtime: Option<tokio::runtime::Handle>,
    pub(super) verify_on_drop: bool,
    fixture: Fixture,
}

impl ListenerBuilder {
    /// Listens at this address, rather than on a free port of 127.0.0.1.
    pub fn bind(mut self, address: impl Into<SocketAddr>) -> Self {
        self.address = address.into();
        self
    }

    /// Listens on this port; 0 is a free one.
    pub fn port(mut self, port: u16) -> Self {
        self.address.set_port(port);
        self
    }

    /// Serves HTTPS.
    ///
    /// Needs the feature `tls`.
    #[cfg(feature = "tls")]
    pub fn tls(mut self, config: impl Into<Arc<rustls::ServerConfig>>) -> Self {
        let config: Arc<rustls::ServerConfig> = config.into();
        self.security = Security::Tls(config.into());
        self.options.is_https = true;
        self
    }

    /// Runs on this runtime, rather than on a thread of its own.
    pub fn runtime(mut self, runtime: tokio::runtime::Handle) -> Self {
        self.runtime = Some(runtime);
        self
    }

    /// Whether dropping the listener verifies it. It does by default; a long-lived host opts out.
    pub fn verify_on_drop(mut self, verify: bool) -> Self {
        self.verify_on_drop = verify;
        self
    }

    /// Mounts mocks before the first client can connect.
    pub fn mount(mut self, mocks: impl Into<Fixture>) -> Self {
        self.fixture = self.fixture.with(mocks);
        self
    }

    /// Answers the requests that no mock takes, before the built-in methods do. It leaves one
    /// to them with [`Reply::pass`](crate::Reply::pass), or by answering it with content.
    pub fn fallback(mut self, responder: impl Responder) -> Self {
        self.hooks.fallback = Some(Arc::new(responder));
        self
    }

    /// Adds an interceptor. The first one added is the outermost.
    pub fn interceptor(mut self, interceptor: impl Interceptor) -> Self {
        self.hooks.interceptors.push(Arc::new(interceptor));
        self
    }

    /// Decides what the lists show.
    pub fn catalog(mut self, catalog: impl Catalog) -> Self {
        self.hooks.catalog = Some(Arc::new(catalog));
        self
    }

    /// Lets in only the HTTP requests that this accepts.
    pub fn authenticator(mut self, authenticator: impl Authenticator) -> Self {
        self.hooks.authenticator = Some(Arc::new(authenticator));
        self
    }

    /// Adds an observer.
    pub fn observer(mut self, observer: impl Observer) -> Self {
        self.hooks.observers.push(Arc::new(observer));
        self
    }

    /// Adds an oddity of the server as a whole.
    pub fn quirk(mut self, quirk: Quirk) -> Self {
        self.quirks.push(quirk);
        self
    }

    /// Binds the port and starts serving.
    ///
    /// # Errors
    ///
    /// If the address is taken or not allowed, or no thread can be started.
    pub fn start(self) -> io::Result<Listener> {
        let port = self.bind_port()?;
        Listener::on_port(self, port)
    }

    /// Adds an interceptor outside all others.
    #[cfg(feature = "sweep")]
    pub(crate) fn outermost_interceptor(mut self, interceptor: impl Interceptor) -> Self {
        self.hooks.interceptors.insert(0, Arc::new(interceptor));
        self
    }

    /// Takes the address, so that it is known before the listener starts.
    pub(crate) fn bind_port(&self) -> io::Result<BoundPort> {
        BoundPort::new(self.address)
    }

    /// An endpoint with no port, thread or check on drop. It runs on the runtime that calls it.
    pub fn endpoint(self) -> Endpoint {
        let endpoint = Endpoint::new(EngineOwner::new(self.options, self.hooks, self.quirks));
        endpoint.mount(self.fixture);
        endpoint
    }
}

impl Default for ListenerBuilder {
    #[track_caller]
    fn default() -> Self {
        Self {
            options: Options {
                origin: Some(Location::caller()),
                ..Options::default()
            },
            hooks: Hooks::default(),
            quirks: Vec::new(),
            address: (Ipv4Addr::LOCALHOST, 0).into(),
            security: Security::default(),
            runtime: None,
            verify_on_drop: true,
            fixture: Fixture::new(),
        }
    }
}

impl fmt::Debug for ListenerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ListenerBuilder")
            .field("address", &self.address)
            .field("revisions", &self.options.revisions)
            .finish_non_exhaustive()
    }
}
