//! JSON-RPC errors.

use std::fmt;

use crate::{
    json::{ObjectWriter, RawJson},
    mask::Masker,
    text,
};

/// The `error` of a JSON-RPC response. It is shown with secrets masked.
#[derive(Clone, PartialEq, Eq)]
pub struct RpcError {
    code: i64,
    message: String,
    data: Option<RawJson>,
}

impl RpcError {
    /// The text is not JSON.
    pub const PARSE_ERROR: i64 = -32700;
    /// The JSON is not a request.
    pub const INVALID_REQUEST: i64 = -32600;
    /// There is no such method.
    pub const METHOD_NOT_FOUND: i64 = -32601;
    /// The parameters are wrong, or name nothing that exists.
    pub const INVALID_PARAMS: i64 = -32602;
    /// The receiver failed.
    pub const INTERNAL_ERROR: i64 = -32603;
    /// HTTP headers and body disagree.
    pub const HEADER_MISMATCH: i64 = -32020;
    /// The call needs a capability that the client did not declare.
    pub const MISSING_CAPABILITY: i64 = -32021;
    /// The server does not speak the requested revision.
    pub const UNSUPPORTED_REVISION: i64 = -32022;

    /// The user must first open a URL. Only 2025-11-25 has this code.
    pub const URL_ELICITATION_REQUIRED: i64 = -32042;

    /// An error with any code.
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            data: None,
        }
    }

    /// An error with [`INVALID_PARAMS`](Self::INVALID_PARAMS).
    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(Self::INVALID_PARAMS, message)
    }

    /// An error with [`INTERNAL_ERROR`](Self::INTERNAL_ERROR).
    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(Self::INTERNAL_ERROR, message)
    }

    /// An error with [`METHOD_NOT_FOUND`](Self::METHOD_NOT_FOUND).
    pub fn method_not_found(method: &str) -> Self {
        Self::new(
            Self::METHOD_NOT_FOUND,
            format!("Method not found: {}", text::prefix(method, 200)),
        )
    }

    /// Adds `data`.
    #[must_use]
    pub fn with_data(mut self, data: impl Into<RawJson>) -> Self {
        self.data = Some(data.into());
        self
    }

    /// The code.
    pub fn code(&self) -> i64 {
        self.code
    }

    /// The message, as the sender wrote it.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// More about the error, if the sender gave any.
    pub fn data(&self) -> Option<&RawJson> {
        self.data.as_ref()
    }

    /// Reads an error object, which needs an integer code and a message.
    pub fn from_json(json: &RawJson) -> Option<Self> {
        let code = json.get("code")?.decode().ok()?;
        let message = json.get("message")?.string()?.into_owned();
        Some(Self {
            code,
            message,
            data: json.get("data").map(|data| data.detached()),
        })
    }

    /// The error object.
    pub fn to_json(&self) -> RawJson {
        let code = RawJson::new_unchecked(self.code.to_string());
        ObjectWriter::new()
            .raw("code", &code)
            .string("message", &self.message)
            .optional("data", self.data())
            .finish()
    }
}

impl fmt::Display for RpcError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "JSON-RPC error {}: ", self.code)?;
        // Further lines are indented, so that a peer cannot pass one off as ours.
        let message = Masker::new().mask(text::prefix(&self.message, 6000));
        let shown = text::prefix(message.trim(), 2000);
        let lines: Vec<_> = shown.lines().map(text::printable).collect();
        f.write_str(&lines.join("\n  "))?;
        if shown.len() < message.trim().len() {
            f.write_str("…")?;
        }
        Ok(())
    }
}

impl fmt::Debug for RpcError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RpcError").field(&self.to_json()).finish()
    }
}

impl std::error::Error for RpcError {}
