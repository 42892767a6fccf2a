//! What the client puts up with from an HTTP server.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use mcp_testkit_client::{Client, Connector, Error, Io, Revision, TransportKind, async_trait};
use serde_json::json;
use tokio::io::{AsyncWriteExt, BufReader};

use crate::{
    scripted_server::{Request, Response, ScriptedServer, head, read_request, usual_response},
    support::{IN_MEMORY_URL, KIB, assert_says, in_session, seconds, timed},
};

async fn connect_through(connector: impl Connector) -> Result<Client, Error> {
    let builder = in_session().transport(TransportKind::Http);
    let builder = builder.without_listening().connector(connector);
    builder.connect(IN_MEMORY_URL).await
}

fn is_ping(request: &Request) -> bool {
    request.message["method"] == "ping"
}

/// A server that accepts no more connections once it is overloaded.
struct OverloadedServer {
    server: ScriptedServer,
    is_overloaded: Arc<AtomicBool>,
}

#[async_trait]
impl Connector for OverloadedServer {
    async fn connect(&self, host: &str, port: u16) -> io::Result<Box<dyn Io>> {
        if self.is_overloaded.load(SeqCst) {
            return std::future::pending().await;
        }
        self.server.connect(host, port).await
    }
}

#[tokio::test(start_paused = true)]
async fn the_connect_timeout_holds_for_each_later_socket() {
    let is_overloaded = Arc::new(AtomicBool::new(false));
    let server = OverloadedServer {
        server: ScriptedServer::new(usual_response),
        is_overloaded: is_overloaded.clone(),
    };
    let client = connect_through(server).await.unwrap();
    is_overloaded.store(true, SeqCst);

    let (outcome, waited) = timed(client.ping()).await;
    assert_says(outcome.unwrap_err(), "a connection to localhost");
    assert_eq!(waited, seconds(10));
}

#[tokio::test(start_paused = true)]
async fn five_redirects_are_followed_and_the_sixth_is_the_error() {
    for (redirects, status) in [(5, None), (6, Some(307))] {
        let server = ScriptedServer::new(move |request| {
            // Each redirect adds a plus sign to the path.
            let followed = request.route.matches('+').count();
            if followed == redirects {
                return usual_response(request);
            }
            let location = format!("location: /mcp{}\r\n", "+".repeat(followed + 1));
            Response::Closed(head(307, &location))
        });
        let error = connect_through(server).await.err();
        assert_eq!(error.map(|error| error.status().unwrap().as_u16()), status);
    }
}

/// A stream that breaks after `events`, since the end of its chunks never comes.
fn broken_stream(events: &str) -> Response {
    let headers = "content-type: text/event-stream\r\ntransfer-encoding: chunked\r\n";
    let head = head(200, headers);
    Response::Closed(format!("{head}{:x}\r\n{events}\r\n", events.len()))
}

#[tokio::test(start_paused = true)]
async fn a_call_fails_once_its_stream_has_been_resumed_in_vain_3_times() {
    let resumptions = Arc::new(AtomicUsize::new(0));
    let counter = resumptions.clone();
    let server = ScriptedServer::new(move |request| {
        if is_ping(request) {
            broken_stream("id: 1\ndata:\n\n")
        } else if request.route == "GET /mcp" {
            counter.fetch_add(1, SeqCst);
            broken_stream(": nothing new\n\n")
        } else {
            usual_response(request)
        }
    });
    let client = connect_through(server).await.unwrap();

    let error = client.ping().await.unwrap_err();
    assert!(matches!(error, Error::Transport(_)), "{error}");
    assert_eq!(resumptions.load(SeqCst), 3);
}

#[tokio::test(start_paused = true)]
async fn an_unfinished_error_page_is_read_for_1_second_or_up_to_256_kib() {
    for (bytes, expected) in [(256 * KIB - 1, seconds(1)), (256 * KIB, Duration::ZERO)] {
        let server = ScriptedServer::new(move |request| {
            if is_ping(request) {
                return Response::Held(head(502, "") + &"a".repeat(bytes));
            }
            usual_response(request)
        });
        let client = connect_through(server).await.unwrap();

        let (outcome, waited) = timed(client.ping()).await;
        assert_says(outcome.unwrap_err(), "502");
        assert_eq!(waited, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn closing_waits_3_seconds_for_the_end_of_the_session() {
    let server = ScriptedServer::new(|request| match request.route.as_str() {
        "DELETE /mcp" => Response::Held(String::new()),
        _ => usual_response(request),
    });
    let client = connect_through(server).await.unwrap();
    assert_eq!(timed(client.close()).await.1, seconds(3));
}

/// Answers each request with the number of its connection, which stays open.
#[derive(Default)]
struct NumberedConnections(AtomicUsize);

#[async_trait]
impl Connector for NumberedConnections {
    async fn connect(&self, _host: &str, _port: u16) -> io::Result<Box<dyn Io>> {
        let number = self.0.fetch_add(1, SeqCst);
        let (client_end, server_end) = tokio::io::duplex(16 * KIB);
        tokio::spawn(async move {
            let mut stream = BufReader::new(server_end);
            while let Ok(request) = read_request(&mut stream).await {
                let result = json!({
                    "resultType": "complete",
                    "supportedVersions": [Revision::LATEST.as_str()],
                    "capabilities": {},
                    "connection": number,
                });
                let body =
                    json!({ "jsonrpc": "2.0", "id": request.message["id"], "result": result })
                        .to_string();
                let head = "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length";
                let response = format!("{head}: {}\r\n\r\n{body}", body.len());
                stream.write_all(response.as_bytes()).await.unwrap();
            }
        });
        Ok(Box::new(client_end))
    }
}

#[tokio::test]
async fn after_a_burst_calls_keep_to_the_connection_that_was_used_last() {
    let builder = Client::builder().connector(NumberedConnections::default());
    let client = builder.connect(IN_MEMORY_URL).await.unwrap();
    let call = async || {
        let result = client.request("example/which", ()).await.unwrap();
        result.get("connection").unwrap().to_string()
    };

    let (first, second) = tokio::join!(call(), call());
    assert_ne!(first, second);
    assert_eq!(call().await, call().await);
}
