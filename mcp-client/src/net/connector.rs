//! Opening a socket, by default over TCP.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
};

use async_trait::async_trait;
use hyper_util::client::legacy::connect::HttpConnector;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};
use tower_service::Service;

/// Any byte stream.
pub trait Io: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Io for T {}

/// Decides how a socket is opened. The client adds TLS on top. With a connector of yours, it uses
/// no proxy from the environment.
///
/// ```
/// use mcp_testkit_client::{Connector, Io, async_trait};
///
/// /// Sends every host to one local port.
/// struct Forward(u16);
///
/// #[async_trait]
/// impl Connector for Forward {
///     async fn connect(&self, _host: &str, _port: u16) -> std::io::Result<Box<dyn Io>> {
///         Ok(Box::new(tokio::net::TcpStream::connect(("127.0.0.1", self.0)).await?))
///     }
/// }
/// ```
#[async_trait]
pub trait Connector: Send + Sync + 'static {
    /// Opens a stream to `host`, which is a name or an address without brackets.
    async fn connect(&self, host: &str, port: u16) -> io::Result<Box<dyn Io>>;
}

mcp_testkit_core::forward_through_pointers! {
    #[async_trait]
    impl Connector {
        async fn connect(&self, host: &str, port: u16) -> io::Result<Box<dyn Io>>;
    }
}

/// The default connector. It opens TCP to whichever of the host's addresses answers.
pub(super) struct Tcp;

#[async_trait]
impl Connector for Tcp {
    async fn connect(&self, host: &str, port: u16) -> io::Result<Box<dyn Io>> {
        let stream = if let Ok(address) = host.parse::<IpAddr>() {
            TcpStream::connect((address, port)).await?
        } else if is_localhost(host) {
            connect_to_localhost(port).await?
        } else {
            resolve_and_connect(host, port).await?
        };
        stream.set_nodelay(true)?;
        Ok(Box::new(stream))
    }
}

/// Tries IPv4 and then IPv6, because a hosts file may name only one of them.
async fn connect_to_localhost(port: u16) -> io::Result<TcpStream> {
    let ipv4_error = match TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await {
        Ok(stream) => return Ok(stream),
        Err(error) => error,
    };
    // If both fail, the second error may only say that the machine has no IPv6.
    TcpStream::connect((Ipv6Addr::LOCALHOST, port))
        .await
        .map_err(|_| ipv4_error)
}

/// Uses hyper's connector, which tries the IPv6 and IPv4 addresses of a name side by side.
async fn resolve_and_connect(host: &str, port: u16) -> io::Result<TcpStream> {
    let uri = format!("http://{host}:{port}")
        .parse()
        .map_err(io::Error::other)?;
    let stream = HttpConnector::new()
        .call(uri)
        .await
        .map_err(io::Error::other)?;
    Ok(stream.into_inner())
}

/// Whether `host` is `localhost` or a name under it.
pub(super) fn is_localhost(host: &str) -> bool {
    let host = host.trim_end_matches('.');
    host == "localhost" || host.ends_with(".localhost")
}
