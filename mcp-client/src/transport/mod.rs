//! Carrying messages: the trait for a way of your own, beside the three that are built in.

mod incoming;
mod lines;
mod process;
mod sse;
mod streamable;

use async_trait::async_trait;
use bytes::Bytes;
use http::HeaderMap;
use mcp_testkit_core::TransportKind;

pub use incoming::Incoming;
pub(crate) use lines::Lines;
pub(crate) use sse::Sse;
pub(crate) use streamable::Streamable;

use crate::Error;

/// Carries exchanges to a server. The client does all else: ids, eras, deadlines and the journal.
///
/// ```
/// use mcp_testkit_client::{Bytes, Error, async_trait, http::HeaderMap, transport::{Incoming, Transport}};
///
/// /// Calls a server that is a function in this process.
/// struct InProcess(fn(&[u8]) -> Option<Vec<u8>>);
///
/// #[async_trait]
/// impl Transport for InProcess {
///     async fn exchange(&self, message: Bytes, _headers: &HeaderMap) -> Result<Incoming, Error> {
///         Ok(self.0(&message).map_or_else(Incoming::empty, Incoming::message))
///     }
/// }
/// ```
#[async_trait]
#[allow(unused_variables, reason = "the names document the parameters")]
pub trait Transport: Send + Sync + 'static {
    /// Sends one message, and gives what comes back for it. Dropping the future or the result
    /// abandons the exchange.
    async fn exchange(&self, message: Bytes, headers: &HeaderMap) -> Result<Incoming, Error>;

    /// Opens the stream of messages that belong to no exchange, if there is one.
    async fn listen(&self, headers: &HeaderMap) -> Result<Option<Incoming>, Error> {
        Ok(None)
    }

    /// Takes leave of the server.
    async fn close(&self, headers: &HeaderMap) {}

    /// Which built-in transport it behaves like. With `Http`, the default, a response comes back in
    /// its own exchange. With the others all come on the stream of [`listen`](Self::listen), which
    /// is opened once, first.
    fn kind(&self) -> TransportKind {
        TransportKind::Http
    }

    /// Frees at once what must not outlive the client, such as a process. Called on drop.
    fn abort(&self) {}

    /// What might explain the server's silence, for a timeout's message.
    fn diagnosis(&self) -> Option<String> {
        None
    }
}
