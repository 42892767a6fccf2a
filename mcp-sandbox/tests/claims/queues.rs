//! What `queue` and `backlog_bytes` bound.

use mcp_testkit_client::{
    Client, Limits, Revision,
    model::{Progress, Question},
};
use mcp_testkit_listener::{Fault, Listener, Mock, Reply};
use serde_json::{Value, json};

use crate::support::{LineClient, assert_says, connect, endpoint_with_tool, in_session, request};

/// Limits that each leave room for two messages of about 10,000 bytes, with their names.
fn limits_for_two() -> [(Limits, &'static str); 2] {
    [
        (Limits::default().with_queue(2), "`queue`"),
        (
            Limits::default().with_backlog_bytes(29_000),
            "`backlog_bytes`",
        ),
    ]
}

#[tokio::test(start_paused = true)]
async fn a_call_is_refused_when_its_session_has_too_much_in_flight() {
    for (limits, name) in limits_for_two() {
        let server = Listener::builder()
            .limits(limits)
            .mount(Mock::tool("work").respond(Fault::hang()))
            .endpoint();
        let mut client = LineClient::connect(&server, Revision::LATEST_HANDSHAKE).await;
        let params = json!({ "name": "work", "arguments": { "text": "a".repeat(10_000) } });
        let call = |id| request(id, "tools/call", params.clone());

        client.send(call(1)).await;
        client.send(call(2)).await;
        let refusal = client.ask(call(3)).await;
        assert_eq!(refusal["id"], 3);
        assert_says(&refusal["error"], name);
    }
}

#[tokio::test]
async fn events_that_nobody_reads_are_dropped_and_counted() {
    let reply = (1..=5).fold(Reply::text("done"), |reply, step| {
        reply.after_progress(Progress::new(step.into(), None).with_message("a".repeat(10_000)))
    });
    let server = endpoint_with_tool(reply);
    for (limits, _) in limits_for_two() {
        let client = connect(Client::builder().limits(limits), &server).await;
        let (client, mut progress) = client.with_progress();
        client.call_tool("work", ()).await.unwrap();
        assert_eq!((progress.drain().len(), progress.missed()), (2, 3));
    }
}

#[tokio::test]
async fn a_batch_may_have_as_many_messages_as_the_queue() {
    let limits = Limits::default().with_queue(2);
    let server = Listener::builder().limits(limits).endpoint();
    let mut client = LineClient::connect(&server, Revision::V2025_03_26).await;
    let batch = |ids: &[u8]| Value::from_iter(ids.iter().map(|id| request(*id, "ping", json!({}))));

    assert_eq!(client.ask(batch(&[1, 2])).await[1]["result"], json!({}));
    assert_says(&client.ask(batch(&[3, 4, 5])).await["error"], "`queue`");
}

#[tokio::test]
async fn a_session_may_have_as_many_subscriptions_as_the_queue() {
    let limits = Limits::default().with_queue(2);
    let server = Listener::builder().limits(limits).endpoint();
    let client = connect(in_session(), &server).await;
    let subscribe = |uri| client.request("resources/subscribe", json!({ "uri": uri }));

    subscribe("note:1").await.unwrap();
    subscribe("note:2").await.unwrap();
    assert_says(subscribe("note:3").await.unwrap_err(), "`queue`");
}

#[tokio::test]
async fn the_oldest_call_that_waits_for_answers_makes_room() {
    let reply = Reply::text("done").after_asking("roots", Question::roots());
    let server = Listener::builder()
        .limits(Limits::default().with_queue(2))
        .mount(Mock::tool("work").respond(reply))
        .endpoint();
    let mut client = LineClient::without_handshake(&server);
    let mut states = Vec::new();
    for _ in 0..3 {
        states.push(client.begin_asking_call().await["requestState"].take());
    }

    assert_says(&client.answer(&states[0]).await["error"], "has expired");
    assert_says(&client.answer(&states[1]).await["result"], "done");
}
