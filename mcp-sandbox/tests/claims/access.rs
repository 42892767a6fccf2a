//! Who can reach a listener, and what a caller can learn from it.

use std::{fs, path::Path};

use mcp_testkit_client::{Limits, Revision, model::Question};
use mcp_testkit_listener::{Listener, Reply};
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::support::{
    HttpInMemory, LineClient, assert_says, connect_over_http, endpoint_with_tool, in_session,
    initialize,
};

#[test]
fn every_crate_forbids_unsafe_code() {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let manifest = |folder| fs::read_to_string(workspace.join(folder).join("Cargo.toml")).unwrap();
    assert_says(manifest("."), "\nunsafe_code = \"forbid\"");
    for folder in ["mcp-core", "mcp-client", "mcp-listener", "mcp-sandbox"] {
        let manifest = manifest(folder).replace('\r', "");
        assert_says(manifest, "[lints]\nworkspace = true");
    }
}

#[test]
fn a_listener_binds_loopback_by_default() {
    assert!(Listener::start().unwrap().address().ip().is_loopback());
}

/// Checks that each of 128 bits is set in some token and clear in another, which a counter or a
/// clock would fail.
#[track_caller]
fn assert_128_bits_vary(tokens: &[String]) {
    let parse = |token: &String| u128::from_str_radix(token, 16).unwrap();
    let numbers = Vec::from_iter(tokens.iter().map(parse));
    assert_eq!(numbers.iter().fold(0, |set, it| set | it), u128::MAX);
    assert_eq!(numbers.iter().fold(0, |clear, it| clear | !it), u128::MAX);
}

#[tokio::test]
async fn a_session_id_has_128_random_bits() {
    let (server, mut ids) = (Listener::builder().endpoint(), Vec::new());
    for _ in 0..64 {
        let client = connect_over_http(in_session(), &server).await;
        ids.push(client.session_id().unwrap());
    }
    assert_128_bits_vary(&ids);
}

#[tokio::test]
async fn between_questions_a_client_holds_only_a_random_token_that_it_cannot_change() {
    let reply = Reply::text("done").after_asking("roots", Question::roots());
    let server = endpoint_with_tool(reply.with_round_state("private"));
    let (mut client, mut tokens) = (LineClient::without_handshake(&server), Vec::new());
    for _ in 0..64 {
        let result = client.begin_asking_call().await;
        assert!(!result.to_string().contains("private"), "{result}");
        tokens.push(result["requestState"].as_str().unwrap().to_owned());
    }
    assert_128_bits_vary(&tokens);

    let reversed = String::from_iter(tokens[0].chars().rev());
    assert_says(
        &client.answer(&json!(reversed)).await["error"],
        "was changed",
    );
    assert_says(&client.answer(&json!(tokens[0])).await["result"], "done");
}

#[tokio::test]
async fn the_limits_do_not_bound_what_many_connections_hold_together() {
    let body = initialize(1, Revision::LATEST_HANDSHAKE).to_string();
    let limits = Limits::default()
        .with_message_bytes(body.len())
        .with_backlog_bytes(body.len())
        .with_queue(1);
    let server = Listener::builder().limits(limits).start().unwrap();
    let request = format!(
        "POST /mcp HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    let (beginning, last_byte) = request.as_bytes().split_at(request.len() - 1);

    let mut sockets = Vec::new();
    for _ in 0..50 {
        let mut socket = TcpStream::connect(server.address()).await.unwrap();
        socket.write_all(beginning).await.unwrap();
        sockets.push(socket);
    }
    // The last is served first, while all the others are still held.
    for mut socket in sockets.into_iter().rev() {
        socket.write_all(last_byte).await.unwrap();
        let mut response = String::new();
        socket.read_to_string(&mut response).await.unwrap();
        assert_says(response, "HTTP/1.1 200");
    }
}

#[tokio::test]
async fn a_host_may_be_any_address_but_an_origin_must_be_on_loopback() {
    // The address is only text in a header, and the connection stays in memory.
    let server = HttpInMemory(Listener::builder().endpoint());
    for (headers, status) in [
        ("host: 192.0.2.1", "200"),
        ("host: localhost\r\norigin: http://127.0.0.1:3000", "200"),
        ("host: localhost\r\norigin: http://192.0.2.1", "403"),
    ] {
        let mut stream = server.open();
        let get = format!("GET /sse HTTP/1.1\r\n{headers}\r\naccept: text/event-stream\r\n\r\n");
        stream.write_all(get.as_bytes()).await.unwrap();
        let mut start = [0; 12];
        stream.read_exact(&mut start).await.unwrap();
        assert_says(String::from_utf8_lossy(&start), status);
    }
}
