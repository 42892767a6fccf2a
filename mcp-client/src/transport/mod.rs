//! Transports carry messages to a server and back.
//!
//! Streamable HTTP, HTTP+SSE and stdio are built in. Implement [`Transport`] for any other way,
//! or to [wrap](crate::ClientBuilder::wrap_transport) one of those.

mod http_body;
mod in_process;
mod incoming;
mod lines;
mod process;
mod server_process;
mod sse;
mod stderr;
mod streamable;

use async_trait::async_trait;
use bytes::Bytes;
use http::HeaderMap;
use mcp_testkit_core::TransportKind;

pub(crate) use in_process::InProcess;
pub use incoming::Incoming;
pub(crate) use lines::Lines;
pub use server_process::ServerProcess;
pub(crate) use sse::Sse;
pub(crate) use streamable::Streamable;

use crate::error::Error;

/// Carries messages to a server. The client does the rest: ids, revisions, deadlines and the
/// journal.
///
/// ```
/// use mcp_testkit_client::transport::{Incoming, Transport};
/// use mcp_testkit_client::{Bytes, Error, async_trait, http::HeaderMap};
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
pub trait Transport: Send + Sync + 'static {
    /// Sends one message, and gives what comes back for it. Dropping the future or the result
    /// abandons the exchange.
    async fn exchange(&self, message: Bytes, headers: &HeaderMap) -> Result<Incoming, Error>;

    /// The transport that this one wraps. Each method below is passed on to it by default.
    fn inner(&self) -> Option<&dyn Transport> {
        None
    }

    /// Opens the stream of messages that belong to no exchange, if there is one.
    async fn listen(&self, headers: &HeaderMap) -> Result<Option<Incoming>, Error> {
        match self.inner() {
            Some(inner) => inner.listen(headers).await,
            None => Ok(None),
        }
    }

    /// Asks the server to end the session that `headers` name, and gives its answer. A transport
    /// without sessions gives `None`.
    async fn delete_session(&self, headers: &HeaderMap) -> Result<Option<Incoming>, Error> {
        match self.inner() {
            Some(inner) => inner.delete_session(headers).await,
            None => Ok(None),
        }
    }

    /// Ends the connection gracefully. The client calls it at most once.
    async fn close(&self, headers: &HeaderMap) {
        if let Some(inner) = self.inner() {
            inner.close(headers).await;
        }
    }

    /// Says which built-in transport it behaves like. With `Http`, the default, a response comes
    /// back from its own [`exchange`](Self::exchange). With the others, all responses come on the
    /// stream of [`listen`](Self::listen), which is opened before anything is sent.
    fn kind(&self) -> TransportKind {
        self.inner().map_or(TransportKind::Http, Transport::kind)
    }

    /// Frees at once what must not outlive the client, such as a process. It is called when the
    /// client is dropped, so it must not block.
    fn abort(&self) {
        if let Some(inner) = self.inner() {
            inner.abort();
        }
    }

    /// The server's process, if this transport has started one.
    fn process(&self) -> Option<ServerProcess> {
        self.inner()?.process()
    }

    /// Says what might explain the server's silence. It is added to the message of a timeout.
    fn diagnosis(&self) -> Option<String> {
        self.inner()?.diagnosis()
    }
}

mcp_testkit_core::forward_through_pointers! {
    #[async_trait]
    impl Transport {
        fn inner(&self) -> Option<&dyn Transport>;
        fn kind(&self) -> TransportKind;
        fn abort(&self);
        fn process(&self) -> Option<ServerProcess>;
        fn diagnosis(&self) -> Option<String>;
        async fn exchange(&self, message: Bytes, headers: &HeaderMap) -> Result<Incoming, Error>;
        async fn listen(&self, headers: &HeaderMap) -> Result<Option<Incoming>, Error>;
        async fn delete_session(&self, headers: &HeaderMap) -> Result<Option<Incoming>, Error>;
        async fn close(&self, headers: &HeaderMap);
    }
}
