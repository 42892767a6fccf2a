//! Accepting connections.

use std::{
    convert::Infallible,
    future::poll_fn,
    io,
    net::Shutdown,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures_util::FutureExt;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use mcp_testkit_core::journal::Verbosity;
use parking_lot::Mutex;
use socket2::SockRef;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    runtime::Handle,
};
use tokio_util::sync::CancellationToken;

use super::service::serve_request;
use crate::{
    output::{Socket, SocketControl},
    pipeline::Engine,
};

/// How long to wait after a failed `accept`. The usual cause is a lack of file descriptors, which
/// passes as connections close.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(50);

/// Whether connections are plain HTTP or HTTPS.
#[derive(Clone, Default)]
pub(crate) enum Security {
    #[default]
    Plain,
    #[cfg(feature = "tls")]
    Tls(tokio_rustls::TlsAcceptor),
}

/// An open port with its connections. Dropping it closes the port at once, and ends them.
pub(crate) struct OpenPort {
    /// The task that accepts shares this, and finds it empty once the port is closed.
    listener: Arc<Mutex<Option<TcpListener>>>,
    closed: CancellationToken,
}

impl OpenPort {
    /// Serves each connection of `socket` in a task of its own on `runtime`.
    pub(crate) fn serve(
        engine: Arc<Engine>,
        socket: std::net::TcpListener,
        security: Security,
        runtime: &Handle,
    ) -> io::Result<Self> {
        let _inside = runtime.enter();
        let listener = Arc::new(Mutex::new(Some(TcpListener::from_std(socket)?)));
        let closed = engine.shared.shutdown.child_token();
        let accepting = accept_connections(engine, listener.clone(), security, closed.clone());
        spawn_until(&closed, accepting);
        Ok(Self { listener, closed })
    }
}

impl Drop for OpenPort {
    fn drop(&mut self) {
        self.closed.cancel();
        if let Some(listener) = self.listener.lock().take() {
            // A process that is just being started holds a copy of the socket for a moment.
            _ = SockRef::from(&listener).shutdown(Shutdown::Both);
        }
    }
}

/// Runs `work` as a task. It is never polled after `closed`, so a closed port serves nothing more.
fn spawn_until(closed: &CancellationToken, work: impl Future<Output = ()> + Send + 'static) {
    let (closed, work) = (closed.clone(), Box::pin(work));
    tokio::spawn(async move {
        tokio::select! {
            biased;
            () = closed.cancelled() => {}
            () = work => {}
        }
    });
}

async fn accept_connections(
    engine: Arc<Engine>,
    listener: Arc<Mutex<Option<TcpListener>>>,
    security: Security,
    closed: CancellationToken,
) {
    let shared = &engine.shared;
    let accept = |cx: &mut Context<'_>| match &*listener.lock() {
        Some(listener) => listener.poll_accept(cx).map(Some),
        None => Poll::Ready(None),
    };
    while let Some(accepted) = poll_fn(accept).await {
        let stream = match accepted {
            Ok((stream, _)) => stream,
            Err(error) => {
                shared.log(
                    Verbosity::Error,
                    format_args!("cannot accept a connection: {error}"),
                );
                tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
                continue;
            }
        };
        let control = SocketControl::default();
        let socket = Socket::new(stream, control.clone(), shared.options.stall_timeout);
        match &security {
            Security::Plain => spawn_until(&closed, serve_http(engine.clone(), socket, control)),
            #[cfg(feature = "tls")]
            Security::Tls(acceptor) => {
                let handshake = acceptor.accept(socket);
                spawn_until(&closed, serve_https(engine.clone(), handshake, control));
            }
        }
    }
}

#[cfg(feature = "tls")]
async fn serve_https(
    engine: Arc<Engine>,
    handshake: tokio_rustls::Accept<Socket>,
    control: SocketControl,
) {
    let handshake = tokio::time::timeout(engine.shared.options.stall_timeout, handshake);
    match handshake
        .await
        .unwrap_or_else(|elapsed| Err(elapsed.into()))
    {
        Ok(stream) => serve_http(engine, stream, control).await,
        Err(error) => engine.shared.log(
            Verbosity::Warn,
            format_args!("a TLS handshake failed: {error}"),
        ),
    }
}

fn serve_http(
    engine: Arc<Engine>,
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    control: SocketControl,
) -> impl Future<Output = ()> + Send {
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(engine.shared.options.stall_timeout);
    let service = service_fn(move |request| {
        let response = serve_request(engine.clone(), None, request, Some(control.clone()));
        Box::pin(response.map(Ok::<_, Infallible>))
    });
    // An error here is a client that has gone, or a fault that broke the connection on purpose.
    builder
        .serve_connection(TokioIo::new(stream), service)
        .map(drop)
}
