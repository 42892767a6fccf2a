//! HTTP and the layers below it: sockets, proxies, TLS, connection reuse and redirects.

mod address;
mod connector;
mod dialer;
mod pool;
mod proxies;
mod requests;
mod stream;
#[cfg(feature = "tls")]
mod tls;

pub(crate) use address::Address;
pub use connector::{Connector, Io};
pub(crate) use dialer::Dialer;
pub(crate) use requests::Http;
#[cfg(feature = "oauth")]
pub(crate) use requests::location;
#[cfg(feature = "tls")]
pub(crate) use tls::TlsOptions;
