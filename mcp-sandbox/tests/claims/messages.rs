//! The limits on messages, and on what is remembered about them.

use mcp_testkit_client::{Client, Limits, RawJson, Revision, model::Question};
use mcp_testkit_listener::{Fault, Listener, Mock, Reply, responders::from_fn};
use serde_json::{Value, json};

use crate::support::{
    KIB, LineClient, MIB, assert_says, connect, endpoint_with_tool, in_session, request,
};

#[test]
fn the_default_limits_are_those_of_the_manual() {
    let documented = Limits::default()
        .with_message_bytes(16 * MIB)
        .with_depth(128)
        .with_queue(10_000)
        .with_backlog_bytes(64 * MIB)
        .with_decoded_bytes(256 * MIB)
        .with_rounds(16)
        .with_journal_entries(10_000)
        .with_journal_bytes(64 * MIB)
        .with_pages(1_000)
        .with_list_bytes(64 * MIB)
        .with_sessions(20_000);
    assert_eq!(Limits::default(), documented);
}

#[tokio::test]
async fn a_raised_depth_holds_for_raw_json_but_not_for_a_typed_result() {
    let limits = Limits::default().with_depth(1_000);
    for (levels, is_decoded) in [(120, true), (129, false)] {
        let nested = "[".repeat(levels) + &"]".repeat(levels);
        let result = format!(r#"{{"content":[],"structuredContent":{{"nested":{nested}}}}}"#);
        let server = endpoint_with_tool(Reply::result(result.parse::<RawJson>().unwrap()));
        let client = connect(Client::builder().limits(limits.clone()), &server).await;

        let raw = client.request("tools/call", json!({ "name": "work" }));
        assert_says(raw.await.unwrap().as_str(), &nested);
        assert_eq!(client.call_tool("work", ()).await.is_ok(), is_decoded);
    }
}

#[tokio::test]
async fn the_pages_of_a_list_count_together_towards_decoded_bytes() {
    let server = Listener::builder().page_size(1).endpoint();
    for number in 0..100 {
        server.mount(Mock::tool(format!("tool{number}").as_str()));
    }
    let limits = Limits::default().with_decoded_bytes(16 * KIB);
    let client = connect(Client::builder().limits(limits), &server).await;

    assert_says(client.list_tools().await.unwrap_err(), "`decoded_bytes`");
    assert!(client.journal().exchanges_of("tools/list").len() > 1);
}

#[tokio::test]
async fn either_side_ends_a_call_that_keeps_asking_questions() {
    let (usual, lower) = (Limits::default(), Limits::default().with_rounds(3));
    for (of_listener, of_client) in [(lower.clone(), usual.clone()), (usual, lower)] {
        let server = Listener::builder()
            .limits(of_listener)
            .mount(Mock::tool("work").respond(Reply::ask("roots", Question::roots())))
            .endpoint();
        let builder = Client::builder().limits(of_client).roots(["file:///work"]);
        let client = connect(builder, &server).await;

        let error = client.call_tool("work", ()).await.unwrap_err();
        assert_says(error, "more than 3 rounds");
    }
}

#[tokio::test]
async fn a_journal_keeps_1000_deviations_and_counts_the_rest() {
    let server = Listener::builder().endpoint();
    let mut client = LineClient::connect(&server, Revision::LATEST_HANDSHAKE).await;
    // Each ping after the first repeats an id.
    for _ in 0..=1_005 {
        client.ask(request(1, "ping", json!({}))).await;
    }
    assert_eq!(server.journal().deviations().len(), 1_000);
    assert_eq!(server.journal().deviation_count(), 1_005);
}

/// Sends a ping with each id, and tells whether the listener notices when the last is used again.
async fn notices_a_repeat_of_the_last(ids: Vec<Value>) -> bool {
    let server = Listener::builder().endpoint();
    let mut client = LineClient::connect(&server, Revision::LATEST_HANDSHAKE).await;
    for id in ids.iter().chain(ids.last()) {
        client.ask(request(id.clone(), "ping", json!({}))).await;
    }
    server.journal().deviation_count() > 0
}

#[tokio::test]
async fn a_session_remembers_its_first_1024_text_ids() {
    // The handshake has used the first.
    let ids = |count| (2..=count).map(|n| json!(format!("id-{n}"))).collect();
    assert!(notices_a_repeat_of_the_last(ids(1_024)).await);
    assert!(!notices_a_repeat_of_the_last(ids(1_025)).await);
}

#[tokio::test]
async fn a_session_remembers_its_first_256_ranges_of_numeric_ids() {
    let even_ids = |count| (1..=count).map(|n| json!(2 * n)).collect();
    assert!(notices_a_repeat_of_the_last(even_ids(256)).await);
    assert!(!notices_a_repeat_of_the_last(even_ids(257)).await);
}

#[tokio::test]
async fn a_client_judges_progress_tokens_until_it_has_used_more_than_1024() {
    let stray_progress = json!({
        "jsonrpc": "2.0",
        "method": "notifications/progress",
        "params": { "progressToken": "unknown", "progress": 1 },
    });
    let server = endpoint_with_tool(Reply::text("done"));
    let stray = Reply::text("done").with_fault(Fault::stdout_noise(stray_progress.to_string()));
    server.mount(Mock::tool("stray").respond(stray));
    let (client, _progress) = connect(in_session(), &server).await.with_progress();

    for _ in 1..1_024 {
        client.call_tool("work", ()).await.unwrap();
    }
    client.call_tool("stray", ()).await.unwrap();
    client.journal().assert_deviation("progress-token");
    client.call_tool("stray", ()).await.unwrap();
    assert_eq!(client.journal().deviation_count(), 1);
}

#[tokio::test]
async fn a_listener_does_not_decode_arguments_past_decoded_bytes() {
    let responder = from_fn(|call| call.arguments::<Value>().map(|_| Reply::text("done")));
    let server = Listener::builder()
        .limits(Limits::default().with_decoded_bytes(16 * KIB))
        .mount(Mock::tool("work").respond(responder))
        .endpoint();
    let client = connect(Client::builder(), &server).await;
    let objects = |count: usize| json!({ "list": vec![json!({ "a": 0 }); count] });

    client.call_tool("work", objects(1)).await.unwrap();
    // The text has only 8 KB.
    let error = client.call_tool("work", objects(1_000)).await.unwrap_err();
    assert_says(error, "decoded_bytes");
}
