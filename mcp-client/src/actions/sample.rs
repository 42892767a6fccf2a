//! What running an action gives back to the host.

use std::{borrow::Cow, fmt, time::Duration};

use mcp_testkit_core::{Masker, text};

use crate::error::Error;

/// How many bytes of the content `Debug` shows.
const MAX_DEBUG_BYTES: usize = 500;

/// The outcome of one run of an action.
#[derive(Clone)]
pub struct Sample {
    is_success: bool,
    status: Cow<'static, str>,
    content: String,
    bytes: usize,
    pub(crate) duration: Duration,
    /// Whether it is of a call that reached no server.
    pub(crate) is_unsent: bool,
}

impl Sample {
    /// The status of a success.
    pub const OK: &'static str = "OK";
    /// The status when the server processed the call and returned a tool or JSON-RPC error.
    pub const SERVER_ERROR: &'static str = "NL-MCP-ERROR-SRV";
    /// The status when the call could not be completed.
    pub const UNKNOWN_ERROR: &'static str = "NL-MCP-UNKNOWN-ERROR";

    /// The status when the action failed with an error of its own, an [`Error::Other`].
    pub const ACTION_ERROR: &'static str = "ACTION-ERROR";

    /// A success with this response content.
    pub fn success(content: impl Into<String>) -> Self {
        let content = content.into();
        Self {
            is_success: true,
            status: Self::OK.into(),
            bytes: content.len(),
            content,
            duration: Duration::ZERO,
            is_unsent: false,
        }
    }

    /// A failure with any status code. In a load test, a status of your own is a failed check.
    pub fn failure(status: impl Into<Cow<'static, str>>, content: impl Into<String>) -> Self {
        Self {
            is_success: false,
            status: status.into(),
            ..Self::success(content)
        }
    }

    /// Sets the size of the response, for when it differs from the size of the content.
    #[must_use]
    pub fn with_bytes(self, bytes: usize) -> Self {
        Self { bytes, ..self }
    }

    /// Whether the action succeeded.
    pub fn is_success(&self) -> bool {
        self.is_success
    }

    /// The status code.
    pub fn status(&self) -> &str {
        &self.status
    }

    /// The response, the server's error message, or the whole chain of causes.
    pub fn content(&self) -> &str {
        &self.content
    }

    /// How long the action ran.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// The size of the response. By default it is the size of the content.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl From<Error> for Sample {
    fn from(error: Error) -> Self {
        match &error {
            Error::Tool(result) => Self::failure(Self::SERVER_ERROR, result.text()),
            Error::Rpc(error) => Self::failure(Self::SERVER_ERROR, error.message()),
            Error::TaskCancelled(_) => Self::failure(Self::SERVER_ERROR, error.to_string()),
            Error::Other(error) => Self::failure(Self::ACTION_ERROR, error.to_string()),
            // Our own errors already hold their causes, with secrets masked.
            _ => Self {
                bytes: 0,
                is_unsent: error.is_unsent(),
                ..Self::failure(Self::UNKNOWN_ERROR, error.to_string())
            },
        }
    }
}

impl fmt::Debug for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Sample({}, {:?}, {})",
            text::printable(&self.status),
            self.duration,
            Masker::new().excerpt(self.content.as_bytes(), MAX_DEBUG_BYTES)
        )
    }
}
