//! The ways in which a call or a connection can fail.

mod http_error;

use std::{fmt, io, process::ExitStatus, sync::Arc, time::Duration};

use http::StatusCode;
use mcp_testkit_core::{
    BoxError, Deviation, LimitExceeded, Masker, RawJson, RpcError,
    clock::paused_clock_advice,
    model::{CallToolResult, Question, Task},
    text,
    wire::BodyError,
};

pub use http_error::HttpError;

// How many bytes of each kind of text an error keeps.
const MAX_MESSAGE_BYTES: usize = 2000;
const MAX_CAUSES_BYTES: usize = 4000;
const MAX_AUTHORIZATION_BYTES: usize = 1000;

/// Why a call or a connection failed. It is shown with secrets masked.
///
/// ```
/// use mcp_testkit_client::Error;
///
/// fn is_rate_limit(error: &Error) -> bool {
///     error.status().is_some_and(|status| status == 429)
/// }
///
/// fn is_about_the_city(error: &Error) -> bool {
///     error.code() == Some(-32602) && error.message().contains("city")
/// }
/// ```
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The tool ran, and says that it failed.
    #[error("the tool failed: {}", masked(.0.text(), MAX_MESSAGE_BYTES))]
    Tool(CallToolResult),
    /// The server answered with a JSON-RPC error.
    #[error(transparent)]
    Rpc(RpcError),
    /// The call's task was cancelled, by this client or on the server.
    #[error("the task was cancelled{}", .0.message().map(|it| format!(": {}", masked(it, MAX_MESSAGE_BYTES))).unwrap_or_default())]
    TaskCancelled(Task),
    /// The server refused a request about the call's task, so the tool's own answer is not known.
    #[error("the server no longer tells of the task: {0}")]
    TaskLost(RpcError),
    /// The server answered with an HTTP status in place of a message.
    #[error(transparent)]
    Http(HttpError),
    /// The connection or the server's process failed.
    #[error(transparent)]
    Transport(TransportError),
    /// No answer came in time.
    #[error(transparent)]
    Timeout(TimeoutError),
    /// The server went past one of the [`Limits`](crate::Limits).
    #[error("the server sent {0}")]
    Limit(LimitExceeded),
    /// The server broke a rule so that the call cannot go on, or broke any rule in strict mode.
    #[error("the server broke the protocol: {0}")]
    Deviation(Deviation),
    /// The server has forgotten the session. The call is not repeated; the next one begins a new
    /// session.
    #[error("the server has forgotten the session (HTTP 404); the next call begins a new one")]
    SessionExpired,
    /// The two sides cannot work together: they have no revision in common, or the server needs
    /// something that this client was not given.
    #[error("{0}")]
    Incompatible(String),
    /// The client could not get credentials, as when an authorization server refuses or cannot be
    /// trusted.
    #[error("cannot authorize: {0}")]
    Authorization(String),
    /// What the caller gave cannot be used, such as a URL or an argument.
    #[error("{0}")]
    Usage(String),
    /// The user's own code failed, or a result did not fit the user's type; see [`Error::other`].
    #[error(transparent)]
    Other(OtherError),
}

impl Error {
    /// A transport error with its cause, for implementations of this crate's traits.
    pub fn transport(message: impl fmt::Display, cause: impl Into<BoxError>) -> Self {
        let cause: Arc<dyn std::error::Error + Send + Sync> = cause.into().into();
        let message = format!("{message}: {}", text::causes(&*cause));
        Self::Transport(TransportError {
            message: masked(message, MAX_CAUSES_BYTES),
            cause: Some(cause),
            is_unsent: false,
            exit_status: None,
        })
    }

    /// An error of your own, for an action or another plugin. `?` makes one of an `io::Error`, a
    /// `serde_json::Error` or a [`BoxError`]; for any other, write `.map_err(Error::other)?`.
    pub fn other(error: impl Into<BoxError>) -> Self {
        match error.into().downcast::<Self>() {
            Ok(error) => *error,
            Err(error) => Self::Other(OtherError {
                message: masked(text::causes(&*error), MAX_CAUSES_BYTES),
                error: error.into(),
            }),
        }
    }

    /// The code of a JSON-RPC error.
    pub fn code(&self) -> Option<i64> {
        match self {
            Self::Rpc(error) => Some(error.code()),
            _ => None,
        }
    }

    /// What the server said: a tool error's text or a JSON-RPC error's message. For any other error
    /// it is what `Display` shows.
    pub fn message(&self) -> String {
        match self {
            Self::Tool(result) => result.text(),
            Self::Rpc(error) => error.message().to_owned(),
            other => other.to_string(),
        }
    }

    /// The `data` of a JSON-RPC error.
    pub fn data(&self) -> Option<&RawJson> {
        match self {
            Self::Rpc(error) => error.data(),
            _ => None,
        }
    }

    /// The URLs that a server of 2025-11-25 wants opened before the call is sent again.
    pub fn elicitations(&self) -> Vec<Question> {
        match self {
            Self::Rpc(error) => error.elicitations(),
            _ => Vec::new(),
        }
    }

    /// The HTTP status that came in place of a message. A JSON-RPC error has a [`code`](Self::code)
    /// instead, whichever status carried it.
    pub fn status(&self) -> Option<StatusCode> {
        match self {
            Self::Http(http) => Some(http.status()),
            _ => None,
        }
    }

    /// How the server's process ended, if that is why the call or the connection failed.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        match self {
            Self::Transport(error) => error.exit_status,
            _ => None,
        }
    }

    /// Whether the tool ran, and says that it failed.
    pub fn is_tool_error(&self) -> bool {
        matches!(self, Self::Tool(_))
    }

    /// Whether no answer came in time.
    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::Timeout(_))
    }

    /// Whether the server processed the call and returned an error: a tool error, a JSON-RPC
    /// error or a cancelled task. Otherwise the exchange could not be completed.
    pub fn is_from_server(&self) -> bool {
        matches!(self, Self::Tool(_) | Self::Rpc(_) | Self::TaskCancelled(_))
    }

    /// A transport error with no cause. `message` must already be masked and safe to print.
    pub(crate) fn broken(message: impl Into<String>) -> Self {
        Self::exited(message, None)
    }

    /// Like [`broken`](Self::broken), for a process that is gone.
    pub(crate) fn exited(message: impl Into<String>, exit_status: Option<ExitStatus>) -> Self {
        Self::Transport(TransportError {
            message: message.into(),
            cause: None,
            is_unsent: false,
            exit_status,
        })
    }

    /// What a transport of the user's fails with through `?` is a failure of the connection.
    pub(crate) fn into_transport_error(self) -> Self {
        match self {
            Self::Other(error) => Self::transport("the transport failed", error),
            other => other,
        }
    }

    pub(crate) fn client_closed() -> Self {
        Self::broken("the client is closed").into_unsent()
    }

    /// Marks a transport error or a timeout as one that came before anything was sent.
    pub(crate) fn into_unsent(mut self) -> Self {
        match &mut self {
            Self::Transport(error) => error.is_unsent = true,
            Self::Timeout(error) => error.is_unsent = true,
            _ => {}
        }
        self
    }

    /// Whether the call is known to have reached no server.
    pub(crate) fn is_unsent(&self) -> bool {
        match self {
            Self::Transport(error) => error.is_unsent,
            Self::Timeout(error) => error.is_unsent,
            _ => false,
        }
    }

    /// An [`Error::Usage`] whose message is masked and safe to print.
    pub fn usage(message: impl fmt::Display) -> Self {
        Self::Usage(masked(message, MAX_MESSAGE_BYTES))
    }

    /// An [`Error::Authorization`] whose message is masked and safe to print.
    pub fn authorization(message: impl fmt::Display) -> Self {
        Self::Authorization(masked(message, MAX_AUTHORIZATION_BYTES))
    }

    pub(crate) fn timeout(after: Duration, waiting_for: impl Into<String>) -> Self {
        Self::Timeout(TimeoutError {
            after,
            waiting_for: waiting_for.into() + paused_clock_advice(),
            is_unsent: false,
            is_of_running_task: false,
        })
    }

    /// Takes this as the error of a request about a task, which is not the answer of its tool.
    pub(crate) fn about_task(self) -> Self {
        match self {
            Self::Rpc(error) => Self::TaskLost(error),
            other => other,
        }
    }

    /// Marks a timeout in which the server went on answering, but its task did not end.
    pub(crate) fn of_running_task(mut self) -> Self {
        if let Self::Timeout(error) = &mut self {
            error.is_of_running_task = true;
        }
        self
    }

    /// Whether a failure to connect in one revision says that the server does not speak it.
    #[cfg(any(feature = "harness", feature = "scenario"))]
    pub(crate) fn refuses_revision(&self) -> bool {
        match self {
            Self::Http(http) => http.status().is_client_error() && !self.is_access_denied(),
            Self::Rpc(error) => error.code() != RpcError::INTERNAL_ERROR,
            _ => matches!(self, Self::Incompatible(_) | Self::Usage(_)),
        }
    }

    /// Whether the server answered 401 or 403.
    pub(crate) fn is_access_denied(&self) -> bool {
        matches!(
            self.status(),
            Some(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
        )
    }
}

/// The start of `text`, masked and safe to print.
fn masked(text: impl fmt::Display, max_bytes: usize) -> String {
    Masker::new().excerpt(text.to_string().as_bytes(), max_bytes)
}

impl From<LimitExceeded> for Error {
    fn from(limit: LimitExceeded) -> Self {
        Self::Limit(limit)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::other(error)
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::other(error)
    }
}

impl From<BoxError> for Error {
    fn from(error: BoxError) -> Self {
        Self::other(error)
    }
}

#[doc(hidden)]
impl From<BodyError> for Error {
    fn from(error: BodyError) -> Self {
        match error {
            BodyError::Limit(limit) => Self::Limit(limit),
            other => Self::transport("cannot read the response", other),
        }
    }
}

/// A failure of the connection or of the server's process. Its text holds the chain of causes.
#[derive(Clone, thiserror::Error)]
#[error("{message}")]
pub struct TransportError {
    message: String,
    #[source]
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
    is_unsent: bool,
    exit_status: Option<ExitStatus>,
}

impl fmt::Debug for TransportError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// An error of the user's own. Its text holds the chain of causes, masked.
#[derive(Clone, thiserror::Error)]
#[error("{message}")]
pub struct OtherError {
    message: String,
    error: Arc<dyn std::error::Error + Send + Sync>,
}

impl OtherError {
    /// The error as it was given, if it is an `E`.
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        self.error.downcast_ref()
    }
}

impl fmt::Debug for OtherError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// A timeout, with what was being waited for.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("timed out after {after:?} waiting for {waiting_for}")]
pub struct TimeoutError {
    after: Duration,
    waiting_for: String,
    is_unsent: bool,
    is_of_running_task: bool,
}

/// It reads like `Display`, so that `unwrap` shows a server's last output as lines.
impl fmt::Debug for TimeoutError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl TimeoutError {
    /// How long the wait was.
    pub fn after(&self) -> Duration {
        self.after
    }

    /// Whether the server went on answering, and it is only its task that took too long.
    pub fn is_of_running_task(&self) -> bool {
        self.is_of_running_task
    }
}
