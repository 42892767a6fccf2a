//! The error type of responders, interceptors and catalogs.

use mcp_testkit_core::{BoxError, Masker, RpcError, text};

use super::Reply;

/// Why a responder gave up. `?` makes one from any error.
///
/// An [`RpcError`] goes to the client as it is, and any other error as an internal error with its
/// chain of causes.
///
/// ```
/// use mcp_testkit_listener::{Call, Failure, Reply};
///
/// fn read_file(call: &Call) -> Result<Reply, Failure> {
///     let path = call.argument("path").and_then(|path| path.as_str());
///     let path = path.ok_or(Failure::tool("give a path"))?;
///     Ok(Reply::text(std::fs::read_to_string(path)?))
/// }
/// ```
#[derive(Debug)]
pub struct Failure {
    reply: Box<Reply>,
    /// Why the call could not be decoded, if that is the failure.
    decoding_error: Option<String>,
}

impl Failure {
    /// A failure that the client sees as a tool error.
    pub fn tool(message: impl AsRef<str>) -> Self {
        Self::of(Reply::tool_error(message))
    }

    fn of(reply: Reply) -> Self {
        Self {
            reply: Box::new(reply),
            decoding_error: None,
        }
    }

    /// The failure of a call whose arguments or parameters do not fit their type.
    pub(crate) fn undecodable(message: String) -> Self {
        Self {
            reply: Box::new(Reply::error(RpcError::invalid_params(message.clone()))),
            decoding_error: Some(message),
        }
    }

    pub(crate) fn take_decoding_error(&mut self) -> Option<String> {
        self.decoding_error.take()
    }
}

impl<E: Into<BoxError>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = match error.into().downcast::<RpcError>() {
            Ok(error) => *error,
            Err(other) => RpcError::internal(Masker::new().mask(&text::causes(&*other))),
        };
        Self::of(Reply::error(error))
    }
}

impl From<Failure> for Reply {
    fn from(failure: Failure) -> Self {
        *failure.reply
    }
}
