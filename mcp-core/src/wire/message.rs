//! The JSON-RPC 2.0 envelope.

use std::{borrow::Cow, fmt};

use bytes::Bytes;
use bytestring::ByteString;
use serde::de::IgnoredAny;

use super::rpc_error::RpcError;
use crate::{
    json::{ObjectWriter, RawJson},
    limits::{LimitExceeded, Limits},
    scan,
};

/// What a message is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum MessageKind {
    /// It has a method and an id.
    Request,
    /// It has a method and no id.
    Notification,
    /// It has a result or an error.
    Response,
}

/// One JSON-RPC message. Only the envelope is parsed; all parts stay raw.
///
/// Parsing accepts whatever has a clear meaning, such as a missing `jsonrpc` or a null id, and
/// leaves it to the receiver to note.
#[derive(Clone)]
pub struct Message {
    json: RawJson,
    has_version: bool,
    id: Option<RawJson>,
    method: Option<ByteString>,
    params: Option<RawJson>,
    result: Option<RawJson>,
    error: Option<RawJson>,
}

/// What one HTTP body, SSE event or line holds.
#[derive(Debug, Clone)]
pub enum Frame {
    /// One message.
    Single(Message),
    /// An array of them, each of which can be wrong by itself.
    Batch(Vec<Result<Message, DecodeError>>),
}

/// Why bytes are not a message.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// They are not JSON.
    #[error("not valid JSON: {0}")]
    NotJson(String),
    /// They are JSON, but not JSON-RPC.
    #[error("not a JSON-RPC message: {reason}")]
    #[non_exhaustive]
    NotJsonRpc {
        /// What is wrong.
        reason: &'static str,
        /// The id, where one could be read.
        id: Option<RawJson>,
    },
    /// They go past a limit.
    #[error(transparent)]
    Limit(#[from] LimitExceeded),
}

impl Frame {
    /// Parses a message or a batch.
    ///
    /// # Errors
    ///
    /// If it is no JSON, no JSON-RPC of that kind, or past a limit.
    pub fn parse(bytes: Bytes, limits: &Limits) -> Result<Self, DecodeError> {
        let json = checked_json(bytes, limits)?;
        if !json.is_array() {
            return Message::from_json(json).map(Self::Single);
        }
        let mut members = Vec::new();
        for item in json.items() {
            limits.check_queue(members.len() + 1)?;
            members.push(Message::from_json(item));
        }
        if members.is_empty() {
            return Err(DecodeError::NotJsonRpc {
                reason: "the batch is empty",
                id: None,
            });
        }
        Ok(Self::Batch(members))
    }
}

/// `bytes` as JSON, if they are valid and within the limits.
fn checked_json(bytes: Bytes, limits: &Limits) -> Result<RawJson, DecodeError> {
    limits.check_message_bytes(bytes.len())?;
    // Counting brackets is far quicker than following them, and nearly always enough.
    if bytes.len() > limits.depth()
        && memchr::memchr2_iter(b'{', b'[', &bytes)
            .nth(limits.depth())
            .is_some()
    {
        limits.check_depth(scan::depth(&bytes, limits.depth()))?;
    }
    let text =
        ByteString::try_from(bytes).map_err(|error| DecodeError::NotJson(error.to_string()))?;
    let value = text.strip_prefix('\u{feff}').unwrap_or(&text);
    serde_json::from_str::<IgnoredAny>(value)
        .map_err(|error| DecodeError::NotJson(error.to_string()))?;
    let value = value.trim_ascii();
    Ok(RawJson::new_unchecked(if value.len() == text.len() {
        text
    } else {
        text.slice_ref(value)
    }))
}

impl Message {
    /// Parses exactly one message.
    ///
    /// # Errors
    ///
    /// If it is no JSON, no JSON-RPC of that kind, or past a limit.
    pub fn parse(bytes: Bytes, limits: &Limits) -> Result<Self, DecodeError> {
        Self::from_json(checked_json(bytes, limits)?)
    }

    /// Reads the envelope of `json`.
    ///
    /// # Errors
    ///
    /// If it is no JSON-RPC message.
    pub fn from_json(json: RawJson) -> Result<Self, DecodeError> {
        let mut has_version = false;
        let mut id = None;
        let mut method_text = None;
        let mut params = None;
        let mut result = None;
        let mut error = None;
        for (key, value) in json.member_texts() {
            match &*key {
                "jsonrpc" => has_version = value == "\"2.0\"",
                "id" => id = Some(json.part(value)),
                "method" if value != "null" => method_text = Some(value),
                "params" => params = Some(json.part(value)),
                "result" => result = Some(json.part(value)),
                "error" if value != "null" => error = Some(json.part(value)),
                _ => {}
            }
        }
        let refuse = |reason, id| Err(DecodeError::NotJsonRpc { reason, id });
        if !json.is_object() {
            return refuse("it is not an object", None);
        }
        // These begin an object, an array, `true` and `false`.
        if id
            .as_ref()
            .is_some_and(|id| id.as_str().starts_with(['{', '[', 't', 'f']))
        {
            return refuse("its id is neither a string nor a number", None);
        }
        let method = match method_text.map(scan::unquote) {
            Some(Some(Cow::Borrowed(name))) => Some(json.slice(name)),
            Some(Some(Cow::Owned(name))) => Some(name.into()),
            Some(None) => return refuse("its method is not a string", id),
            None if result.is_none() && error.is_none() => {
                return refuse("it has no method, result or error", id);
            }
            None => None,
        };
        Ok(Self {
            json,
            has_version,
            id,
            method,
            params,
            result,
            error,
        })
    }

    /// The text of a request, or of a notification if there is no id.
    pub fn encode_request(id: Option<&RawJson>, method: &str, params: Option<&RawJson>) -> RawJson {
        let size = params.map_or(0, |params| params.as_str().len());
        Self::envelope(id, size)
            .string("method", method)
            .optional("params", params)
            .finish()
    }

    /// The text of a response that carries a result.
    pub fn encode_result(id: &RawJson, result: &RawJson) -> RawJson {
        Self::envelope(Some(id), result.as_str().len())
            .raw("result", result)
            .finish()
    }

    /// A request or response up to its id, with room for `payload_bytes` more.
    #[doc(hidden)]
    pub fn envelope(id: Option<&RawJson>, payload_bytes: usize) -> ObjectWriter {
        ObjectWriter::with_capacity(payload_bytes + 96)
            .string("jsonrpc", "2.0")
            .optional("id", id)
    }

    /// The text of a response that carries an error; without an id, one that answers no request.
    pub fn encode_error(id: Option<&RawJson>, error: &RpcError) -> RawJson {
        Self::envelope(id, 128)
            .raw("error", &error.to_json())
            .finish()
    }

    /// What the message is.
    pub fn kind(&self) -> MessageKind {
        match (&self.method, &self.id) {
            (Some(_), Some(_)) => MessageKind::Request,
            (Some(_), None) => MessageKind::Notification,
            (None, _) => MessageKind::Response,
        }
    }

    /// Whether it says `"jsonrpc": "2.0"`.
    pub fn has_version(&self) -> bool {
        self.has_version
    }

    /// The id as it was written. A null id is `Some`.
    pub fn id(&self) -> Option<&RawJson> {
        self.id.as_ref()
    }

    /// The method of a request or notification.
    pub fn method(&self) -> Option<&str> {
        self.method.as_deref()
    }

    /// The parameters. Null parameters are `Some`.
    pub fn params(&self) -> Option<&RawJson> {
        self.params.as_ref()
    }

    /// The result of a response.
    pub fn result(&self) -> Option<&RawJson> {
        self.result.as_ref()
    }

    /// The error of a response; see [`RpcError::from_json`].
    pub fn error(&self) -> Option<&RawJson> {
        self.error.as_ref()
    }

    /// The whole message.
    pub fn json(&self) -> &RawJson {
        &self.json
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Message").field(&self.json).finish()
    }
}
