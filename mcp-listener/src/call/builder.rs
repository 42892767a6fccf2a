//! Making a call that no client sent, for a unit test.

use std::{fmt, sync::Arc};

use http::HeaderMap;
use mcp_testkit_core::{
    Message, RawJson, Revision, TransportKind,
    json::ObjectWriter,
    method,
    model::{Answer, Capabilities, Implementation},
    wire::{headers, meta},
};
use serde::Serialize;

use super::{Call, CallParts, Request, Round};
use crate::{
    output::ReplyChannel,
    session::{CallControl, Sender, Sessions},
    shared::{Caller, Options, Shared},
};

/// A [`Call`] for the unit test of a responder, a matcher or a catalog. It needs no listener, and
/// the progress and logs that are sent through it go nowhere.
///
/// ```
/// use mcp_testkit_listener::{CallBuilder, Reply, Responder, model::CallToolResult, responders};
///
/// # #[tokio::main] async fn main() {
/// let greeter = responders::from_fn(|call| Ok(Reply::text(format!("Hi, {}", call.arguments::<Name>()?.name))));
/// # #[derive(serde::Deserialize)] struct Name { name: String }
///
/// let call = CallBuilder::tool("greet").arguments(serde_json::json!({ "name": "Ada" })).build();
/// let reply = greeter.respond(call.clone()).await.unwrap();
/// assert_eq!(reply.result_for::<CallToolResult>(&call).unwrap().text(), "Hi, Ada");
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct CallBuilder {
    method: String,
    params: RawJson,
    meta: RawJson,
    revision: Revision,
    transport: TransportKind,
    headers: HeaderMap,
    caller: Option<Caller>,
    round: Round,
}

impl CallBuilder {
    /// A call of a tool.
    pub fn tool(name: &str) -> Self {
        Self::method(method::CALL_TOOL).param("name", name)
    }

    /// A read of a resource.
    pub fn resource(uri: &str) -> Self {
        Self::method(method::READ_RESOURCE).param("uri", uri)
    }

    /// A request for a prompt.
    pub fn prompt(name: &str) -> Self {
        Self::method(method::GET_PROMPT).param("name", name)
    }

    /// A request of any method, over HTTP in the newest revision.
    pub fn method(method: &str) -> Self {
        Self {
            method: method.to_owned(),
            params: RawJson::EMPTY_OBJECT,
            meta: RawJson::EMPTY_OBJECT,
            revision: Revision::LATEST,
            transport: TransportKind::Http,
            headers: HeaderMap::new(),
            caller: None,
            round: Round::default(),
        }
    }

    /// Sets the arguments of the tool or prompt.
    ///
    /// # Panics
    ///
    /// If they cannot be written as JSON.
    #[track_caller]
    pub fn arguments(self, arguments: impl Serialize) -> Self {
        self.param("arguments", arguments)
    }

    /// Sets one of the `params`.
    ///
    /// # Panics
    ///
    /// If `value` cannot be written as JSON.
    #[track_caller]
    pub fn param(mut self, key: &str, value: impl Serialize) -> Self {
        self.params = with_member(&self.params, key, value);
        self
    }

    /// Sets the revision.
    pub fn revision(mut self, revision: Revision) -> Self {
        self.revision = revision;
        self
    }

    /// Sets the transport.
    pub fn transport(mut self, transport: TransportKind) -> Self {
        self.transport = transport;
        self
    }

    /// Adds an HTTP header.
    ///
    /// # Panics
    ///
    /// If HTTP does not allow the name or the value.
    #[track_caller]
    pub fn header(mut self, name: &str, value: &str) -> Self {
        let (name, value) = headers::parse_or_panic(name, value.as_bytes());
        self.headers.append(name, value);
        self
    }

    /// Sets who an authenticator said is calling.
    pub fn caller(mut self, caller: Caller) -> Self {
        self.caller = Some(caller);
        self
    }

    /// Sets who the client says it is.
    pub fn client_info(mut self, info: Implementation) -> Self {
        self.meta = with_member(&self.meta, meta::CLIENT_INFO, info);
        self
    }

    /// Sets what the client says it can do.
    pub fn client_capabilities(mut self, capabilities: Capabilities) -> Self {
        self.meta = with_member(&self.meta, meta::CLIENT_CAPABILITIES, capabilities);
        self
    }

    /// Sets a variable of a resource template.
    pub fn variable(mut self, name: &str, value: &str) -> Self {
        let variables = &mut self.round.variables;
        variables.insert(name.to_owned(), value.to_owned());
        self
    }

    /// Makes it a second round, in which the question under `key` has this answer.
    pub fn answer(mut self, key: &str, answer: Answer) -> Self {
        self.round.number = 1;
        self.round.answers.insert(key.to_owned(), answer.into());
        self
    }

    /// The call. Each has a [`session_state`](Call::session_state) of its own.
    pub fn build(self) -> Call {
        let mut params = self.params;
        if self.meta != RawJson::EMPTY_OBJECT {
            let given = params.get("_meta").unwrap_or(RawJson::EMPTY_OBJECT);
            let meta = ObjectWriter::new().extend(&given).extend(&self.meta);
            params = with_member(&params, "_meta", meta.finish());
        }
        let id = serde_json::json!(1).into();
        let json = Message::encode_request(Some(&id), &self.method, Some(&params));
        let message = Message::from_json(json).expect("an encoded request is a message");
        let shared = Arc::new(Shared::new(Options::default(), Vec::new()));
        let call = Call::new(CallParts {
            request: Request::read(message),
            revision: self.revision,
            headers: self.headers,
            session: None,
            sessions: Arc::new(Sessions::new(shared.clone())),
            channel: ReplyChannel::to_nobody(&shared, self.transport, 1),
            control: CallControl::new(Sender {
                caller: self.caller,
                session: None,
            }),
        });
        *call.lock_round() = self.round;
        call
    }
}

#[track_caller]
fn with_member(object: &RawJson, key: &str, value: impl Serialize) -> RawJson {
    match RawJson::encode(&value) {
        Ok(value) => ObjectWriter::new()
            .extend_without(object, &[key])
            .raw(key, &value)
            .finish(),
        Err(error) => panic!("`{key}` cannot be written as JSON: {error}"),
    }
}

impl fmt::Debug for CallBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallBuilder")
            .field("method", &self.method)
            .finish_non_exhaustive()
    }
}
