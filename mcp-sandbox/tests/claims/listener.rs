//! The limits and default times of a listener.

use mcp_testkit_client::{Client, Limits, Revision, model::Implementation};
use mcp_testkit_listener::{
    Call, Failure, Listener, Mock, Reply, matchers::method, responders::from_fn,
};
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    sync::mpsc,
    task::JoinSet,
    time::sleep,
};

use crate::support::{
    HttpInMemory, KIB, LineClient, assert_says, connect, connect_over_http, endpoint_with_tool,
    in_session, milliseconds, request, seconds, timed,
};

async fn first_line(stream: impl AsyncRead + Unpin) -> String {
    let mut lines = BufReader::new(stream).lines();
    lines.next_line().await.unwrap().unwrap()
}

#[tokio::test(start_paused = true)]
async fn fifty_responders_run_at_once_and_one_more_waits() {
    let server = endpoint_with_tool(|_: Call| async {
        sleep(seconds(1)).await;
        Ok(Reply::text("done"))
    });
    let client = connect(Client::builder(), &server).await;
    for (count, expected) in [(50, seconds(1)), (51, seconds(2))] {
        let mut calls = JoinSet::new();
        for client in vec![client.clone(); count] {
            calls.spawn(async move { client.call_tool("work", ()).await.unwrap() });
        }
        assert_eq!(timed(calls.join_all()).await.1, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stalled_request_is_given_up_after_30_seconds() {
    let mut stream = HttpInMemory(Listener::builder().endpoint()).open();
    let unfinished = "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n\
                      content-length: 100\r\n\r\n{";
    stream.write_all(unfinished.as_bytes()).await.unwrap();

    let (status, waited) = timed(first_line(stream)).await;
    assert_says(status, "408");
    assert_eq!(waited, seconds(30));
}

#[tokio::test(start_paused = true)]
async fn an_idle_session_lasts_10_minutes_and_at_most_a_quarter_longer() {
    let server = Listener::builder().endpoint();
    let _client = connect_over_http(in_session().without_listening(), &server).await;
    sleep(seconds(599)).await;
    assert_eq!(server.session_count(), 1);
    sleep(seconds(152)).await;
    assert_eq!(server.session_count(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_wait_for_a_call_or_at_a_gate_fails_after_10_seconds() {
    let server = Listener::builder().endpoint();
    let (call, waited) = timed(server.wait_for(method("ping"))).await;
    assert_eq!((call.is_err(), waited), (true, seconds(10)));
    let (held, waited) = timed(server.gate().wait_for(1)).await;
    assert_eq!((held.is_err(), waited), (true, seconds(10)));
}

#[tokio::test(start_paused = true)]
async fn an_open_stream_gets_a_heartbeat_every_15_seconds() {
    let server = HttpInMemory(Listener::builder().endpoint());
    let mut stream = server.open();
    let get = "GET /sse HTTP/1.1\r\nhost: localhost\r\naccept: text/event-stream\r\n\r\n";
    stream.write_all(get.as_bytes()).await.unwrap();

    let mut lines = BufReader::new(stream).lines();
    for _ in 0..2 {
        let heartbeat =
            async { while lines.next_line().await.unwrap().unwrap() != ": heartbeat" {} };
        assert_eq!(timed(heartbeat).await.1, seconds(15));
    }
}

#[tokio::test]
async fn a_request_may_have_100_headers_of_about_400_kib_in_all() {
    let server = Listener::start().unwrap();
    let beginning = "GET /sse HTTP/1.1\r\nhost: localhost\r\n";
    let many = |count: usize| format!("{beginning}{}\r\n", "x-filler: a\r\n".repeat(count - 1));
    let long_line = format!("{beginning}x-filler: {}", "a".repeat(408 * KIB));
    let unfinished = |bytes: usize| long_line[..bytes].to_owned();
    for (head, status) in [
        (many(100), "200"),
        (many(101), "431"),
        (unfinished(400 * KIB) + "\r\n\r\n", "200"),
        (unfinished(408 * KIB), "431"),
    ] {
        let mut socket = TcpStream::connect(server.address()).await.unwrap();
        socket.write_all(head.as_bytes()).await.unwrap();
        assert_says(first_line(socket).await, status);
    }
}

#[tokio::test]
async fn a_session_keeps_64_kib_each_of_a_clients_identity_and_capabilities() {
    let server = endpoint_with_tool(from_fn(|call| {
        let has_identity = call.client_info().is_some();
        let has_capabilities = call.client_capabilities().has("extensions");
        Ok(Reply::text(format!("{has_identity} {has_capabilities}")))
    }));
    let (fits, too_large) = ("a".repeat(64 * KIB - 100), "a".repeat(64 * KIB));
    for (name, setting, kept) in [
        (&fits, &fits, "true true"),
        (&too_large, &fits, "false true"),
        (&fits, &too_large, "true false"),
    ] {
        let builder = in_session()
            .client_info(Implementation::new(name, "1"))
            .extension("com.example/large", json!({ "setting": setting }));
        let client = connect(builder, &server).await;
        assert_eq!(client.call_tool("work", ()).await.unwrap().text(), kept);
    }
}

#[tokio::test(start_paused = true)]
async fn a_responder_is_dropped_5_seconds_after_its_call_is_cancelled() {
    // The responder hands over a channel that closes when it is dropped.
    let (hand_over, mut handed_over) = mpsc::unbounded_channel();
    let server = endpoint_with_tool(move |_: Call| {
        let (running, dropped) = mpsc::channel::<()>(1);
        hand_over.send(dropped).unwrap();
        async move {
            let _running = running;
            std::future::pending::<Result<Reply, Failure>>().await
        }
    });
    let client = connect(Client::builder().timeout(seconds(1)), &server).await;
    client.call_tool("work", ()).await.unwrap_err();

    let mut dropped = handed_over.recv().await.unwrap();
    assert_eq!(timed(dropped.recv()).await, (None, seconds(5)));
}

#[tokio::test(start_paused = true)]
async fn calls_are_answered_for_1_second_after_the_input_has_ended() {
    for (delay, is_answered) in [(990, true), (1_010, false)] {
        let server = endpoint_with_tool(Reply::text("done").after_delay(milliseconds(delay)));
        let mut client = LineClient::connect(&server, Revision::LATEST_HANDSHAKE).await;
        let call = request(1, "tools/call", json!({ "name": "work" }));
        client.send(call).await;
        client.0.shutdown().await.unwrap();

        let mut output = String::new();
        client.0.read_to_string(&mut output).await.unwrap();
        assert_eq!(output.contains("done"), is_answered, "{output}");
    }
}

#[tokio::test]
async fn a_failed_verification_lists_20_unexpected_calls_and_counts_the_rest() {
    let server = Listener::builder().mount(Mock::tool("work")).endpoint();
    let client = connect(Client::builder(), &server).await;
    for number in 0..25 {
        let name = format!("unknown{number}");
        client.call_tool(&name, ()).await.unwrap_err();
    }
    let error = server.verify().unwrap_err();
    assert_eq!(error.problems()[20..], ["and 5 more like these"]);
}

#[tokio::test]
async fn past_the_backlog_of_all_sessions_an_identity_may_have_2_kib() {
    let responder = from_fn(|call| Ok(Reply::text(call.client_info().is_some().to_string())));
    let server = Listener::builder()
        .limits(Limits::default().with_backlog_bytes(11 * KIB))
        .mount(Mock::tool("work").respond(responder))
        .endpoint();
    let mut clients = Vec::new();
    for (bytes, kept) in [
        (10 * KIB, "true"),
        (2 * KIB, "false"),
        (2 * KIB - 100, "true"),
    ] {
        let name = "a".repeat(bytes);
        let builder = in_session().client_info(Implementation::new(&name, "1"));
        let client = connect(builder, &server).await;
        assert_eq!(client.call_tool("work", ()).await.unwrap().text(), kept);
        clients.push(client);
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_or_an_open_stream_keeps_a_session() {
    let server = Listener::builder().endpoint();
    let listening = connect_over_http(in_session(), &server).await;
    listening.ping().await.unwrap();
    let calling = connect_over_http(in_session().without_listening(), &server).await;
    sleep(seconds(500)).await;
    calling.ping().await.unwrap();
    sleep(seconds(500)).await;
    assert_eq!(server.session_count(), 2);
}
