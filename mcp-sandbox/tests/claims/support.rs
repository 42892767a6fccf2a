//! Helpers that several topics share.

use std::{fmt::Display, io, time::Duration};

use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use mcp_testkit_client::{Client, ClientBuilder, Connector, Io, Revision, async_trait};
use mcp_testkit_listener::{Endpoint, Listener, Mock, Responder};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream},
    time::Instant,
};

pub(crate) const KIB: usize = 1 << 10;
pub(crate) const MIB: usize = 1 << 20;

/// The URL for a client whose connector stays in memory. No socket is opened to it.
pub(crate) const IN_MEMORY_URL: &str = "http://localhost/mcp";

pub(crate) fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub(crate) fn milliseconds(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Gives the outcome of `work`, and how far the paused clock has moved meanwhile.
pub(crate) async fn timed<T>(work: impl Future<Output = T>) -> (T, Duration) {
    let start = Instant::now();
    let outcome = work.await;
    (outcome, start.elapsed())
}

#[track_caller]
pub(crate) fn assert_says(text: impl Display, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// An endpoint with one tool, whose name is `work`.
pub(crate) fn endpoint_with_tool(responder: impl Responder) -> Endpoint {
    Listener::builder()
        .mount(Mock::tool("work").respond(responder))
        .endpoint()
}

/// The builder of a client that makes the handshake, and so has a session.
pub(crate) fn in_session() -> ClientBuilder {
    Client::builder().revision(Revision::LATEST_HANDSHAKE)
}

pub(crate) async fn connect(builder: ClientBuilder, server: &Endpoint) -> Client {
    builder.connect_stream(server.connect()).await.unwrap()
}

pub(crate) fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id.into(), "method": method, "params": params })
}

pub(crate) fn initialize(id: impl Into<Value>, revision: Revision) -> Value {
    let params = json!({
        "protocolVersion": revision.as_str(),
        "capabilities": {},
        "clientInfo": { "name": "test", "version": "1" },
    });
    request(id, "initialize", params)
}

/// Carries HTTP to an endpoint in memory, because the paused clock does not wait for a socket.
#[derive(Clone)]
pub(crate) struct HttpInMemory(pub(crate) Endpoint);

impl HttpInMemory {
    pub(crate) fn open(&self) -> DuplexStream {
        let (client_end, server_end) = tokio::io::duplex(64 * KIB);
        let service = self.0.service("");
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(server_end), service));
        client_end
    }
}

#[async_trait]
impl Connector for HttpInMemory {
    async fn connect(&self, _host: &str, _port: u16) -> io::Result<Box<dyn Io>> {
        Ok(Box::new(self.open()))
    }
}

pub(crate) async fn connect_over_http(builder: ClientBuilder, server: &Endpoint) -> Client {
    let builder = builder.connector(HttpInMemory(server.clone()));
    builder.connect(IN_MEMORY_URL).await.unwrap()
}

/// A client of stdio whose every line the test writes.
pub(crate) struct LineClient(pub(crate) BufReader<DuplexStream>);

impl LineClient {
    pub(crate) fn without_handshake(server: &Endpoint) -> Self {
        Self(BufReader::new(server.connect()))
    }

    /// Connects, and makes the handshake with the id `"handshake"`.
    pub(crate) async fn connect(server: &Endpoint, revision: Revision) -> Self {
        let mut client = Self::without_handshake(server);
        client.ask(initialize("handshake", revision)).await;
        let initialized = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
        client.send(initialized).await;
        client
    }

    pub(crate) async fn send(&mut self, message: Value) {
        let line = format!("{message}\n");
        self.0.write_all(line.as_bytes()).await.unwrap();
    }

    /// Sends `message`, and gives the next line.
    pub(crate) async fn ask(&mut self, message: Value) -> Value {
        self.send(message).await;
        let mut line = String::new();
        self.0.read_line(&mut line).await.unwrap();
        serde_json::from_str(&line).unwrap()
    }

    /// Calls `work` in the stateless era, and gives the result that asks for the roots.
    pub(crate) async fn begin_asking_call(&mut self) -> Value {
        self.ask(stateless_call(json!({}))).await["result"].take()
    }

    /// Continues such a call from `state` with an answer, and gives the whole response.
    pub(crate) async fn answer(&mut self, state: &Value) -> Value {
        let answers = json!({ "roots": { "roots": [] } });
        let params = json!({ "requestState": state, "inputResponses": answers });
        self.ask(stateless_call(params)).await
    }
}

fn stateless_call(mut params: Value) -> Value {
    params["name"] = json!("work");
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": Revision::LATEST.as_str(),
        "io.modelcontextprotocol/clientCapabilities": { "roots": {} },
    });
    request(1, "tools/call", params)
}

pub(crate) fn http_client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

/// Begins a POST with the headers that Streamable HTTP needs.
pub(crate) fn post(http: &reqwest::Client, url: &str) -> reqwest::RequestBuilder {
    http.post(url)
        .header("content-type", "application/json")
        .header("accept", "application/json, text/event-stream")
}

/// Abandons `limit` sessions and one more, and checks that the longest idle tenth then makes room.
pub(crate) async fn assert_session_limit(url: &str, token: &str, limit: usize) {
    let http = http_client();
    let post = |message: Value| {
        post(&http, url)
            .bearer_auth(token)
            .body(message.to_string())
    };
    let begin_session = async || {
        let handshake = post(initialize(1, Revision::LATEST_HANDSHAKE));
        let response = handshake.send().await.unwrap();
        response.headers()["mcp-session-id"]
            .to_str()
            .unwrap()
            .to_owned()
    };
    let status_of_ping = async |id: &str| {
        let ping = post(request(2, "ping", json!({}))).header("mcp-session-id", id);
        ping.send().await.unwrap().status()
    };

    let mut ids = Vec::new();
    for _ in 0..limit {
        ids.push(begin_session().await);
    }
    // After this ping, the second session is the one that has been idle longest.
    assert_eq!(status_of_ping(&ids[0]).await, 200);
    begin_session().await;
    assert_eq!(status_of_ping(&ids[limit / 10]).await, 404);
    assert_eq!(status_of_ping(&ids[limit / 10 + 1]).await, 200);
}
