//! The public [`Client`]. Its methods are thin, and leave the work to `protocol`.
//!
//! They are grouped by file: `methods` has the typed requests, `streams` the notifications, `task`
//! the steps of a task, and `raw` what the typed methods will not send.

pub(crate) mod argument_types;
mod arguments;
mod builder;
mod events;
mod methods;
pub(crate) mod operation;
mod raw;
mod streams;
mod task;

use std::{fmt, sync::Arc, time::Duration};

use mcp_testkit_core::{
    Journal, Revision, TransportKind,
    model::{Capabilities, Implementation},
    wire::headers,
};

pub use arguments::Arguments;
pub use builder::ClientBuilder;
pub use events::Events;
pub use operation::Operation;
pub use raw::{RawMessage, RawReply};
pub use task::TaskHandle;

use crate::{
    error::Error,
    hooks::Handler,
    protocol::{call_options::CallOptions, connection::Connection},
    target::Target,
    transport::ServerProcess,
};

/// A connection to one server.
///
/// ```
/// use mcp_testkit_client::Client;
/// use serde_json::json;
/// # use mcp_testkit_listener::{Listener, Mock, Reply};
///
/// # #[tokio::main] async fn main() {
/// # let server = Listener::start().unwrap();
/// # server.mount(Mock::tool("sum").respond(Reply::text("3")));
/// let client = Client::connect(server.url()).await.unwrap();
/// let sum: u32 = client.call_tool_as("sum", json!({ "numbers": [1, 2] })).await.unwrap();
/// assert_eq!(sum, 3);
/// # }
/// ```
///
/// Clones share the connection, and calls on them run concurrently. Dropping a call's future
/// cancels the call. Dropping the last clone ends the connection and kills a server that it
/// started; [`close`](Self::close) does that gracefully.
///
/// # Panics
///
/// Dropping the last clone panics if [`verify`](Self::verify) would fail.
#[derive(Clone)]
pub struct Client {
    connection: Arc<AbortOnDrop>,
    options: Arc<CallOptions>,
}

/// Ends the connection when the last clone of its client is dropped. The connection cannot do that
/// itself, since its own tasks keep it alive.
struct AbortOnDrop(Arc<Connection>);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
        self.0.verify_on_drop();
    }
}

impl Client {
    /// Connects to a URL or starts a [`Command`](crate::Command), and finds the transport and the
    /// revision as the specification describes.
    ///
    /// # Errors
    ///
    /// If the server cannot be reached or started, refuses the credentials, shares no revision with
    /// the client, or does not answer within the `connect_timeout`.
    pub async fn connect(target: impl Into<Target>) -> Result<Self, Error> {
        Self::builder().connect(target).await
    }

    /// Starts a builder, to connect with options.
    pub fn builder() -> ClientBuilder {
        ClientBuilder::default()
    }

    fn new(connection: Arc<Connection>) -> Self {
        let options = Arc::new(CallOptions {
            timeout: connection.options().timeout,
            ..CallOptions::default()
        });
        Self {
            connection: Arc::new(AbortOnDrop(connection)),
            options,
        }
    }

    pub(crate) fn connection(&self) -> &Arc<Connection> {
        &self.connection.0
    }

    /// The revision in use.
    pub fn revision(&self) -> Revision {
        self.connection().session().revision()
    }

    /// The transport in use.
    pub fn transport(&self) -> TransportKind {
        self.connection().transport_kind()
    }

    /// Who the server says it is.
    pub fn server_info(&self) -> Option<Implementation> {
        self.connection().session().server_info().cloned()
    }

    /// What the server says it can do.
    pub fn server_capabilities(&self) -> Capabilities {
        let session = self.connection().session();
        session.capabilities().cloned().unwrap_or_default()
    }

    /// The server's instructions to a model.
    pub fn instructions(&self) -> Option<String> {
        let session = self.connection().session();
        session.instructions().map(str::to_owned)
    }

    /// The session's id, where Streamable HTTP has one.
    pub fn session_id(&self) -> Option<String> {
        Some(self.connection().session().id()?.to_str().ok()?.to_owned())
    }

    /// The server's process, if this client has started it.
    pub fn process(&self) -> Option<ServerProcess> {
        self.connection().process()
    }

    /// Everything that went over the wire, and the rules that the server broke.
    pub fn journal(&self) -> &Journal {
        self.connection().journal()
    }

    /// Checks that no [`Handler`] and no observer has panicked. They run in tasks of the client's,
    /// where a panic alone would fail no test. After [`close`](Self::close) it also checks a
    /// server [in this process](Target::in_process).
    ///
    /// # Errors
    ///
    /// With the first such panic. It is then forgotten, and not reported again on drop.
    pub fn verify(&self) -> Result<(), Error> {
        let recorder = self.connection().recorder();
        let Some(panic) = recorder.first_panic() else {
            return Ok(());
        };
        recorder.forget_panic();
        Err(Error::other(panic))
    }

    /// Whether the connection is over: closed by us, or its process or stream has ended.
    pub fn is_closed(&self) -> bool {
        self.connection().is_closed()
    }

    /// A clone whose calls have this timeout, or none.
    #[must_use]
    pub fn with_timeout(&self, timeout: impl Into<Option<Duration>>) -> Self {
        self.with_options(|options| options.timeout = timeout.into())
    }

    /// A clone whose requests carry this header, in place of any other of its name.
    ///
    /// # Panics
    ///
    /// If HTTP does not allow the name or the value.
    #[track_caller]
    #[must_use]
    pub fn with_header(&self, name: impl AsRef<str>, value: impl AsRef<[u8]>) -> Self {
        let (name, value) = headers::parse_or_panic(name.as_ref(), value.as_ref());
        self.with_options(|options| {
            options.headers.insert(name, value);
        })
    }

    /// A clone whose calls' questions go to this handler. The declared capabilities stay those of
    /// the builder. Where one stream carries all calls, a question goes to the oldest such call.
    #[must_use]
    pub fn with_handler(&self, handler: impl Handler) -> Self {
        self.with_options(|options| options.handler = Some(Arc::new(handler)))
    }

    /// Ends the session, and fails calls in flight on all clones. A server that we started has its
    /// input closed, is asked to terminate after a second, and is killed after another.
    pub async fn close(&self) {
        self.connection().close().await;
    }

    fn with_options(&self, change: impl FnOnce(&mut CallOptions)) -> Self {
        let mut client = self.clone();
        change(Arc::make_mut(&mut client.options));
        client
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("transport", &self.transport())
            .field("revision", &self.revision())
            .finish_non_exhaustive()
    }
}
