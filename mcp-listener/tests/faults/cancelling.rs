//! Cancellations that race with the calls and subscriptions that they end.

use std::{
    sync::{Mutex, mpsc},
    time::Duration,
};

use mcp_testkit_listener::{
    Call, Listener, Mock, Next, Reply,
    model::{Change, Question},
};
use serde_json::json;

use crate::faults::wire::*;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_cancellation_during_the_first_poll_is_not_missed() {
    let (report, mut reports) = tokio::sync::mpsc::unbounded_channel();
    let (resume, resumed) = mpsc::channel();
    let resumed = Mutex::new(resumed);
    let responder = move |call: Call| {
        // This holds the call in its first poll, while the other thread takes the cancellation.
        tokio::task::block_in_place(|| {
            report.send("started").unwrap();
            let resumed = resumed.lock().unwrap();
            resumed.recv_timeout(Duration::from_secs(10)).unwrap();
        });
        let report = report.clone();
        async move {
            call.cancelled().await;
            report.send("cancelled")?;
            Ok(Reply::text("too late"))
        }
    };
    let server = Listener::builder()
        .runtime(tokio::runtime::Handle::current())
        .mount(Mock::tool("t").respond(responder))
        .start()
        .unwrap();
    let mut peer = Peer::open(&server, Http).await;
    let _pending = peer.post(&call(7)).await;
    assert_eq!(soon(reports.recv()).await, Some("started"));
    peer.tell(&cancel(7)).await;
    resume.send(()).unwrap();
    assert_eq!(soon(reports.recv()).await, Some("cancelled"));
}

#[tokio::test]
async fn a_subscription_that_is_ended_and_taken_again_at_once_is_alive() {
    let server = Listener::start().unwrap();
    let change = Change::resource("a://b");

    let mut peer = Peer::open(&server, Stdio).await;
    let [first, end, second] = [(1, "subscribe"), (2, "unsubscribe"), (3, "subscribe")]
        .map(|(id, verb)| request(id, &format!("resources/{verb}"), json!({ "uri": "a://b" })));
    peer.wire
        .write(&format!("{first}\n{end}\n{second}\n"))
        .await;
    while peer.wire.json().await["id"] != 3 {}

    let meta = stateless_call(STATELESS)["params"]["_meta"].take();
    let params = json!({ "notifications": { "resourceSubscriptions": ["a://b"] }, "_meta": meta });
    let [first, second] = [1, 2].map(|id| request(id, "subscriptions/listen", params.clone()));
    let mut wire = Wire::stdio(server.connect());
    wire.write(&format!("{first}\n{}\n{second}\n", cancel(1)))
        .await;
    wire.json().await;
    wire.json().await;

    assert_eq!(server.notify(&change), 2);
    assert_eq!(peer.wire.json().await["params"]["uri"], "a://b");
    let update = wire.json().await;
    assert_eq!(
        update["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"],
        2
    );
}

#[tokio::test]
async fn the_question_of_a_task_is_answered_after_its_stream_was_closed() {
    let (report, mut given_up) = tokio::sync::mpsc::unbounded_channel();
    let watch = move |call: Call, next: Next| {
        let report = report.clone();
        async move {
            let reply = next.run().await;
            if call.method() == "tasks/result" {
                report.send(())?;
            }
            Ok(reply)
        }
    };
    let reply = answer().after_asking("who", Question::elicit_text("Who?", "name"));
    let server = Listener::builder()
        .interceptor(watch)
        .mount(Mock::tool("t").respond(reply.in_task()))
        .start()
        .unwrap();
    let mut peer = Peer::open(&server, Http).await;
    let client = json!({ "name": "raw", "version": "1" });
    let params = json!({ "protocolVersion": HANDSHAKE, "capabilities": { "elicitation": {} }, "clientInfo": client });
    peer.session.clear();
    peer.ask(&request(0, "initialize", params)).await;
    let id = peer.wire.header("mcp-session-id").unwrap();
    peer.session = format!("mcp-session-id: {id}\r\nmcp-protocol-version: {HANDSHAKE}\r\n");
    peer.tell(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }))
        .await;

    let begun = peer
        .ask(&request(
            1,
            "tools/call",
            json!({ "name": "t", "task": {} }),
        ))
        .await;
    let about = json!({ "taskId": begun["result"]["task"]["taskId"] });
    let question = peer
        .post(&request(2, "tasks/result", about.clone()))
        .await
        .json()
        .await;
    // The listener gives up on that request once it has seen the stream close.
    soon(given_up.recv()).await;

    let meta = json!({ "io.modelcontextprotocol/related-task": about });
    let result = json!({ "action": "decline", "_meta": meta });
    peer.tell(&json!({ "jsonrpc": "2.0", "id": question["id"], "result": result }))
        .await;
    soon(async {
        for id in 3.. {
            if peer.ask(&request(id, "tasks/get", about.clone())).await["result"]["status"]
                == "completed"
            {
                break;
            }
        }
    })
    .await;
}
