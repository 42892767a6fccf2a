//! What the client puts up with from an HTTP server.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use mcp_testkit_client::{Client, Connector, Error, Io, TransportKind, async_trait};

use crate::{
    scripted_server::{Request, Response, ScriptedServer, head, usual_response},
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
