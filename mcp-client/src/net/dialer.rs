//! Opening one connection for the pool: the socket, then any proxy, then TLS.

use std::{
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures_util::future::BoxFuture;
use http::{HeaderValue, Uri};
use hyper_util::{
    client::{legacy::connect::proxy::Tunnel, proxy::matcher::Intercept},
    rt::TokioIo,
};
use mcp_testkit_core::BoxError;
use tower_service::Service;

use super::{
    connector::{Connector, Io, Tcp},
    proxies::Proxies,
    stream::Stream,
};
use crate::{error::Error, time_limit::within};

/// Opens connections. It is a [`Service`] so that a tunnel can open its own with it.
#[derive(Clone)]
pub(crate) struct Dialer {
    connector: Arc<dyn Connector>,
    /// The environment's proxies. They are not used with a host's own connector.
    proxies: Option<Arc<Proxies>>,
    timeout: Option<Duration>,
    #[cfg(feature = "tls")]
    pub(crate) tls: Arc<super::tls::TlsOptions>,
}

impl Dialer {
    pub(crate) fn new(connector: Option<Arc<dyn Connector>>, timeout: Option<Duration>) -> Self {
        let proxies = match connector {
            Some(_) => None,
            None => Some(Arc::new(Proxies::from_env())),
        };
        Self {
            proxies,
            connector: connector.unwrap_or_else(|| Arc::new(Tcp)),
            timeout,
            #[cfg(feature = "tls")]
            tls: Arc::default(),
        }
    }

    fn proxy_for(&self, uri: &Uri) -> Result<Option<Intercept>, Error> {
        match &self.proxies {
            Some(proxies) => proxies.find(uri),
            None => Ok(None),
        }
    }

    /// The credentials that a plain HTTP request must show its proxy.
    pub(super) fn proxy_credentials(&self, uri: &Uri) -> Option<HeaderValue> {
        self.proxy_for(uri).ok()??.basic_auth().cloned()
    }

    pub(super) async fn open(&self, uri: &Uri) -> Result<Stream, Error> {
        let waiting_for = || format!("a connection to {}:{}", host(uri), port(uri));
        within(self.timeout, waiting_for, self.dial(uri)).await
    }

    async fn dial(&self, uri: &Uri) -> Result<Stream, Error> {
        match self.proxy_for(uri)? {
            Some(proxy) => self.dial_through(&proxy, uri).await,
            None => self.dial_directly(uri).await,
        }
    }

    async fn dial_directly(&self, uri: &Uri) -> Result<Stream, Error> {
        let host = host(uri);
        let port = port(uri);
        let socket = self.connector.connect(host, port).await.map_err(|error| {
            Error::transport(format_args!("cannot connect to {host}:{port}"), error)
        })?;
        self.add_tls_if_https(socket, uri).await
    }

    /// Plain HTTP is spoken to the proxy itself. HTTPS goes through a `CONNECT` tunnel.
    async fn dial_through(&self, proxy: &Intercept, uri: &Uri) -> Result<Stream, Error> {
        let mut direct = Self {
            proxies: None,
            ..self.clone()
        };
        if uri.scheme_str() == Some("http") {
            let outcome = direct.call(proxy.uri().clone()).await;
            let mut stream = outcome.map_err(|error| proxy_error(proxy, error))?;
            stream.is_proxied = true;
            return Ok(stream);
        }
        let mut tunnel = Tunnel::new(proxy.uri().clone(), direct);
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        let outcome = tunnel.call(uri.clone()).await;
        let stream = outcome.map_err(|error| proxy_error(proxy, error))?;
        self.add_tls_if_https(stream.io.into_inner(), uri).await
    }

    async fn add_tls_if_https(&self, socket: Box<dyn Io>, uri: &Uri) -> Result<Stream, Error> {
        let io = match uri.scheme_str() {
            #[cfg(feature = "tls")]
            Some("https") => self.tls.connect(host(uri), socket).await?,
            #[cfg(not(feature = "tls"))]
            Some("https") => {
                return Err(Error::usage(
                    "HTTPS needs the `tls-ring` or `tls` feature of mcp-testkit-client",
                ));
            }
            _ => socket,
        };
        Ok(Stream {
            io: TokioIo::new(io),
            is_proxied: false,
        })
    }
}

fn proxy_error(proxy: &Intercept, cause: impl Into<BoxError>) -> Error {
    Error::transport(
        format_args!("cannot go through the proxy {}", proxy.uri()),
        cause,
    )
}

/// The host of `uri`, without the brackets of an IPv6 address.
fn host(uri: &Uri) -> &str {
    uri.host().unwrap_or_default().trim_matches(['[', ']'])
}

fn port(uri: &Uri) -> u16 {
    match (uri.port_u16(), uri.scheme_str()) {
        (Some(port), _) => port,
        (None, Some("https")) => 443,
        (None, _) => 80,
    }
}

impl Service<Uri> for Dialer {
    type Response = Stream;
    type Error = Error;
    type Future = BoxFuture<'static, Result<Stream, Error>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let dialer = self.clone();
        Box::pin(async move { dialer.open(&uri).await })
    }
}
