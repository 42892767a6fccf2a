//! A user's HTTP service on a free port.

use std::{
    fmt, io,
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use http::{Request, Response};
use hyper::{
    body::{Body, Incoming},
    server::conn::http1,
    service::Service,
};
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use mcp_testkit_core::BoxError;
use tokio::{net::TcpListener, runtime::Handle};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::target::Target;

/// How long to pause when no connection can be accepted, as when no file descriptor is left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(10);

/// Hosts a service over HTTP/1.1 on a free loopback port, on the caller's runtime, until it is
/// dropped. A reference to it is a [`Target`] for the path `/mcp`.
///
/// ```
/// use mcp_testkit_client::{Client, harness::HttpServer};
///
/// # #[tokio::main] async fn main() {
/// # let service = mcp_testkit_listener::Listener::builder().endpoint().service("");
/// // `service` may be an axum `Router`, or rmcp's `StreamableHttpService`.
/// let server = HttpServer::start(service).unwrap();
/// let client = Client::connect(&server).await.unwrap();
/// # }
/// ```
#[must_use = "the server stops when it is dropped"]
pub struct HttpServer {
    address: SocketAddr,
    _stop_on_drop: DropGuard,
}

impl HttpServer {
    /// Hosts a tower service.
    ///
    /// # Errors
    ///
    /// If the system gives no port, and outside a tokio runtime.
    pub fn start<S, B>(service: S) -> io::Result<Self>
    where
        S: tower_service::Service<Request<Incoming>, Response = Response<B>>,
        S: Clone + Send + 'static,
        S::Future: Send,
        S::Error: Into<BoxError>,
        B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
    {
        Self::start_hyper(TowerToHyperService::new(service))
    }

    /// Hosts a hyper service, such as one from `hyper::service::service_fn`.
    ///
    /// # Errors
    ///
    /// As [`start`](Self::start).
    pub fn start_hyper<S, B>(service: S) -> io::Result<Self>
    where
        S: Service<Request<Incoming>, Response = Response<B>> + Clone + Send + 'static,
        S::Future: Send,
        S::Error: Into<BoxError>,
        B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
    {
        let runtime = Handle::try_current().map_err(|_| {
            io::Error::other(
                "an `HttpServer` needs a tokio runtime; in a test that is not async, start it \
                 inside `blocking::block_on`",
            )
        })?;
        let socket = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        socket.set_nonblocking(true)?;
        let address = socket.local_addr()?;
        let socket = TcpListener::from_std(socket)?;
        let stop = CancellationToken::new();
        let stopped = stop.clone();
        runtime.spawn(async move {
            while let Some(accepted) = stopped.run_until_cancelled(socket.accept()).await {
                let Ok((stream, _)) = accepted else {
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                    continue;
                };
                // Without this, each small event of a stream would wait for an acknowledgement.
                _ = stream.set_nodelay(true);
                let serving =
                    http1::Builder::new().serve_connection(TokioIo::new(stream), service.clone());
                tokio::spawn(stopped.clone().run_until_cancelled_owned(serving));
            }
        });
        Ok(Self {
            address,
            _stop_on_drop: stop.drop_guard(),
        })
    }

    /// The URL of the path `/mcp`.
    pub fn url(&self) -> String {
        self.url_of("/mcp")
    }

    /// The URL of another path, such as `/sse`.
    pub fn url_of(&self, path: &str) -> String {
        format!("http://{}/{}", self.address, path.trim_start_matches('/'))
    }

    /// The address that it listens on.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl From<&HttpServer> for Target {
    fn from(server: &HttpServer) -> Self {
        server.url().into()
    }
}

impl fmt::Debug for HttpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HttpServer").field(&self.address).finish()
    }
}
