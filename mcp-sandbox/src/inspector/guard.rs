//! A connector that keeps a client away from private addresses.

use std::{
    fmt, io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use mcp_testkit_client::{Connector, Io};
use tokio::{net::TcpStream, time::timeout};
use url::Host;

use super::address::is_public;

/// How long a connection attempt may take when there is another address to try.
const DIAL_TIMEOUT: Duration = Duration::from_secs(2);

/// Finds a name's addresses for a [`Guard`]. A closure is a resolver.
///
/// ```
/// use std::{collections::HashMap, io, net::IpAddr};
/// use mcp_testkit_sandbox::{async_trait, inspector::Resolver};
///
/// struct Hosts(HashMap<String, IpAddr>);
///
/// #[async_trait]
/// impl Resolver for Hosts {
///     async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
///         Ok(vec![*self.0.get(name).ok_or(io::ErrorKind::NotFound)?])
///     }
/// }
/// ```
#[async_trait]
pub trait Resolver: Send + Sync + 'static {
    /// All addresses of `name`.
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>>;
}

mcp_testkit_core::forward_through_pointers! {
    #[async_trait]
    impl Resolver beside closures {
        async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>>;
    }
}

#[async_trait]
impl<F: Fn(&str) -> io::Result<Vec<IpAddr>> + Send + Sync + 'static> Resolver for F {
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        self(name)
    }
}

/// Opens a socket for a [`Guard`].
///
/// ```
/// use std::{io, net::SocketAddr};
/// use mcp_testkit_sandbox::{async_trait, client::Io, inspector::Dialer};
///
/// struct OnlyPort443;
///
/// #[async_trait]
/// impl Dialer for OnlyPort443 {
///     async fn dial(&self, address: SocketAddr) -> io::Result<Box<dyn Io>> {
///         if address.port() != 443 {
///             return Err(io::ErrorKind::PermissionDenied.into());
///         }
///         Ok(Box::new(tokio::net::TcpStream::connect(address).await?))
///     }
/// }
/// ```
#[async_trait]
pub trait Dialer: Send + Sync + 'static {
    /// Connects to exactly this address, which the guard has checked.
    async fn dial(&self, address: SocketAddr) -> io::Result<Box<dyn Io>>;
}

mcp_testkit_core::forward_through_pointers! {
    #[async_trait]
    impl Dialer {
        async fn dial(&self, address: SocketAddr) -> io::Result<Box<dyn Io>>;
    }
}

/// The system's own resolver and TCP.
struct SystemNetwork;

#[async_trait]
impl Resolver for SystemNetwork {
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        Ok(tokio::net::lookup_host((name, 0))
            .await?
            .map(|address| address.ip())
            .collect())
    }
}

#[async_trait]
impl Dialer for SystemNetwork {
    async fn dial(&self, address: SocketAddr) -> io::Result<Box<dyn Io>> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Box::new(stream))
    }
}

/// A [`Connector`] that reaches only public addresses. For each socket it resolves once, refuses if
/// any answer is not [public](is_public), and dials exactly those answers.
///
/// ```
/// use mcp_testkit_sandbox::{client::Client, inspector::Guard};
///
/// let guarded = Client::builder().connector(Guard::new()).without_redirects();
/// ```
#[derive(Clone)]
pub struct Guard {
    resolver: Arc<dyn Resolver>,
    dialer: Arc<dyn Dialer>,
    allowed: Vec<IpAddr>,
}

impl Guard {
    /// Uses the system's resolver and TCP, and makes no exceptions.
    pub fn new() -> Self {
        Self {
            resolver: Arc::new(SystemNetwork),
            dialer: Arc::new(SystemNetwork),
            allowed: Vec::new(),
        }
    }

    /// Looks names up with `resolver`.
    #[must_use]
    pub fn with_resolver(self, resolver: impl Resolver) -> Self {
        Self {
            resolver: Arc::new(resolver),
            ..self
        }
    }

    /// Opens sockets with `dialer`.
    #[must_use]
    pub fn with_dialer(self, dialer: impl Dialer) -> Self {
        Self {
            dialer: Arc::new(dialer),
            ..self
        }
    }

    /// Also allows exactly this address, on any port.
    #[must_use]
    pub fn allowing(mut self, address: impl Into<IpAddr>) -> Self {
        self.allowed.push(address.into());
        self
    }

    /// The addresses that `host` may be dialled at. A refusal is
    /// [`io::ErrorKind::PermissionDenied`].
    ///
    /// # Errors
    ///
    /// If the name cannot be looked up, or leads to an address that is not allowed.
    pub async fn check(&self, host: &str) -> io::Result<Vec<IpAddr>> {
        let addresses = self.resolve(host).await?;
        if addresses.is_empty() {
            return Err(io::Error::new(
                io::ErrorKind::NotFound,
                "the host has no address",
            ));
        }
        let is_allowed = |address: &IpAddr| is_public(*address) || self.allowed.contains(address);
        if !addresses.iter().all(is_allowed) {
            // Naming the address would let a caller read the internal DNS.
            let problem = "the host has a private or reserved address";
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, problem));
        }
        Ok(addresses)
    }

    /// Reads `host` as an address, or else looks it up.
    async fn resolve(&self, host: &str) -> io::Result<Vec<IpAddr>> {
        if let Ok(address) = host.parse() {
            return Ok(vec![address]);
        }
        // The URL parser knows the octal, hex and short spellings.
        match Host::parse(host.trim_end_matches('.')) {
            Ok(Host::Ipv4(address)) => Ok(vec![address.into()]),
            Ok(Host::Ipv6(address)) => Ok(vec![address.into()]),
            Ok(Host::Domain(name)) if is_localhost(&name) => Ok(vec![Ipv4Addr::LOCALHOST.into()]),
            Ok(Host::Domain(mut name)) => {
                // A trailing dot keeps the search domains out of the lookup.
                if host.ends_with('.') {
                    name.push('.');
                }
                let found = self.resolver.resolve(&name).await;
                found.map_err(|error| {
                    io::Error::other(format!("the host cannot be resolved: {error}"))
                })
            }
            Err(error) => Err(io::Error::new(
                io::ErrorKind::PermissionDenied,
                format!("the host cannot be read: {error}"),
            )),
        }
    }
}

/// Whether `name` is `localhost` or lies under it. Such a name means loopback, whatever DNS says.
fn is_localhost(name: &str) -> bool {
    name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
}

#[async_trait]
impl Connector for Guard {
    async fn connect(&self, host: &str, port: u16) -> io::Result<Box<dyn Io>> {
        let addresses = self.check(host).await?;
        let (last, others) = addresses.split_last().ok_or(io::ErrorKind::NotFound)?;
        for address in others {
            let dialing = self.dialer.dial((*address, port).into());
            if let Ok(Ok(stream)) = timeout(DIAL_TIMEOUT, dialing).await {
                return Ok(stream);
            }
        }
        self.dialer.dial((*last, port).into()).await
    }
}

impl Default for Guard {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard")
            .field("allowed", &self.allowed)
            .finish_non_exhaustive()
    }
}
