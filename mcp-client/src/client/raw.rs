//! Sends what the typed methods will not: any method, and any bytes.

use std::fmt;

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use mcp_testkit_core::{Masker, Message, RawJson, RpcError, wire::headers};
use serde::Serialize;

use super::{Client, methods::encode};
use crate::{
    error::Error,
    protocol::{
        raw::{self, HeaderChange, RawResponse},
        requests,
    },
};

// How much of a body `Debug` shows.
const MAX_SHOWN_MESSAGE_BYTES: usize = 300;
const MAX_SHOWN_REPLY_BYTES: usize = 1000;

/// Bytes to send exactly as they are, valid or not. Text and JSON values convert into one.
#[derive(Clone)]
#[must_use]
pub struct RawMessage {
    body: Bytes,
    header_changes: Vec<HeaderChange>,
}

impl RawMessage {
    /// Makes a message of these bytes.
    pub fn new(body: impl Into<Bytes>) -> Self {
        Self {
            body: body.into(),
            header_changes: Vec::new(),
        }
    }

    /// Sets an HTTP header, in place of the one that the client would send.
    ///
    /// # Panics
    ///
    /// If HTTP does not allow the name or the value.
    #[track_caller]
    pub fn with_header(mut self, name: impl AsRef<str>, value: impl AsRef<[u8]>) -> Self {
        let (name, value) = headers::parse_or_panic(name.as_ref(), value.as_ref());
        self.header_changes.push(HeaderChange::Set(name, value));
        self
    }

    /// Leaves out an HTTP header that the client would send.
    pub fn without_header(mut self, name: impl AsRef<str>) -> Self {
        // A name that HTTP does not allow is not among the headers anyway.
        if let Ok(name) = name.as_ref().parse() {
            self.header_changes.push(HeaderChange::Remove(name));
        }
        self
    }
}

impl From<&str> for RawMessage {
    fn from(text: &str) -> Self {
        Self::new(text.to_owned())
    }
}

impl From<String> for RawMessage {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl From<serde_json::Value> for RawMessage {
    fn from(json: serde_json::Value) -> Self {
        Self::new(json.to_string())
    }
}

impl fmt::Debug for RawMessage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let body = Masker::new().excerpt(&self.body, MAX_SHOWN_MESSAGE_BYTES);
        write!(f, "RawMessage({body})")
    }
}

/// What the server answered to a [`RawMessage`]. The client does not judge it.
#[derive(Clone, Default)]
pub struct RawReply {
    response: RawResponse,
    message: Option<Message>,
}

impl RawReply {
    /// The HTTP status; stdio has none.
    pub fn status(&self) -> Option<StatusCode> {
        self.response.status
    }

    /// The HTTP headers.
    pub fn headers(&self) -> &HeaderMap {
        &self.response.headers
    }

    /// The response, a batch of them, or whatever else the HTTP body held.
    pub fn body(&self) -> &[u8] {
        &self.response.body
    }

    /// The response, if there was exactly one.
    pub fn message(&self) -> Option<&Message> {
        self.message.as_ref()
    }

    /// The response's error.
    pub fn error(&self) -> Option<RpcError> {
        RpcError::from_json(self.message()?.error()?)
    }
}

impl fmt::Debug for RawReply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let body = Masker::new().excerpt(self.body(), MAX_SHOWN_REPLY_BYTES);
        write!(f, "RawReply({:?}, {body})", self.status())
    }
}

impl Client {
    /// Sends a request of any method, and gives its result as it came. The client adds the id and
    /// what the era needs, and answers questions. `params` go as they are, even if they are no
    /// object; `()` sends none. A task that you ask for by hand, with `task` in `params` or with the
    /// extension in your own capabilities, is given as it comes, and any other is followed.
    ///
    /// # Errors
    ///
    /// If the server refuses, the connection fails, or no answer comes in time; see [`Error`].
    pub async fn request(&self, method: &str, params: impl Serialize) -> Result<RawJson, Error> {
        let params = encode(params)?;
        requests::request(self.connection(), method, params, &self.options).await
    }

    /// Sends a notification of any method.
    ///
    /// # Errors
    ///
    /// If it cannot be sent, or an HTTP server refuses it.
    pub async fn notify(&self, method: &str, params: impl Serialize) -> Result<(), Error> {
        let params = encode(params)?;
        requests::notify(self.connection(), method, params.as_ref(), &self.options).await
    }

    /// Sends bytes exactly as they are, with the session's HTTP headers, and gives what came back.
    ///
    /// On HTTP+SSE and stdio it waits for the response with the message's id, or for one that
    /// names no request, unless the message is a valid notification or response. A server that
    /// ignores the message makes it time out.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// # let server = mcp_testkit_listener::Listener::start().unwrap();
    /// # let client = mcp_testkit_client::Client::connect(server.url()).await.unwrap();
    /// let reply = client.send_raw("{ not JSON").await.unwrap();
    /// assert_eq!(reply.status().unwrap(), 400);
    /// assert_eq!(reply.error().unwrap().code(), -32700);
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// If the connection fails, or no answer comes in time. A refusal is a reply, not an error.
    pub async fn send_raw(&self, message: impl Into<RawMessage>) -> Result<RawReply, Error> {
        let connection = self.connection();
        let RawMessage {
            body,
            header_changes,
        } = message.into();
        let response = raw::send(connection, body, header_changes, &self.options).await?;
        Ok(self.raw_reply(response))
    }

    /// Asks a Streamable HTTP server to end the session, and gives its answer. Unlike
    /// [`close`](Self::close), this leaves the client open, so a test can see what follows.
    ///
    /// # Errors
    ///
    /// If the transport has no sessions, the connection fails, or no answer comes in time.
    pub async fn delete_session(&self) -> Result<RawReply, Error> {
        let response = raw::delete_session(self.connection(), &self.options).await?;
        Ok(self.raw_reply(response))
    }

    fn raw_reply(&self, response: RawResponse) -> RawReply {
        let limits = &self.connection().options().limits;
        let message = Message::parse(response.body.clone(), limits).ok();
        RawReply { response, message }
    }
}
