//! Servers that only seem to break a rule.

use std::time::Duration;

use mcp_testkit_client::{Error, model::Capabilities};
use serde_json::{Value, json};

use super::script::*;
use crate::http_servers::server::{HTML, JSON, NAMELESS, STREAM, closed, events, reply};

const DISCOVER: &str = "server/discover";

async fn assert_clean(cases: Vec<(&str, Script)>) {
    for (case, script) in cases {
        let (meeting, outcome) = script.client(|client| client.strict()).run().await;
        assert!(outcome.is_ok(), "{case}: {outcome:?}");
        assert_eq!(meeting.deviations(), [], "{case}");
    }
}

#[tokio::test]
async fn the_probe_may_be_refused_in_any_way() {
    let refuses = |steps| session().on_http(DISCOVER, steps);
    let late = session()
        .on(DISCOVER, [])
        .client(|client| client.probe_timeout(Duration::from_millis(1)));
    let late_refusal = text(&error(-32601)).replace(ID, "1");
    assert_clean(vec![
        ("400 with no type", refuses(reply(400, "", NAMELESS))),
        ("202", refuses(reply(202, "", ""))),
        ("broken JSON", refuses(reply(200, HTML, "{oops"))),
        (
            "another id",
            refuses(reply(200, JSON, r#"{"id":"x","error":"no"}"#)),
        ),
        ("a stream", refuses(closed(&events(&[NAMELESS, NAMELESS])))),
        ("no id", session().on(DISCOVER, [NAMELESS.into()])),
        (
            "an empty result",
            session().on(DISCOVER, [json!({ "id": ID, "result": {} })]),
        ),
        ("late", late.clone().on(CALL, [late_refusal.into(), ok()])),
        ("late with no id", late.on(CALL, [NAMELESS.into(), ok()])),
    ])
    .await;
}

#[tokio::test]
async fn what_was_asked_for_by_hand_may_come() {
    let token = json!({ "progressToken": "p" });
    let part = note("resources/updated", json!({ "uri": "x://a/part" }));
    let resource = json!({ "uri": "x://a" });
    let task = result(json!({ "task": task("working") }));
    let extension = Capabilities::new().with("extensions", json!({ "com.example/jobs": {} }));
    let changes = [acknowledged(), tagged("tools/list_changed"), ended()];
    assert_clean(vec![
        (
            "a token, twice",
            session()
                .on(CALL, [progress("p", 1), ok()])
                .calling_with(token.clone())
                .calling_with(token.clone()),
        ),
        (
            "progress that was overtaken",
            session()
                .over_http()
                .on("test/last", [progress("p", 1), ok()])
                .calling_with(token.clone()),
        ),
        (
            "a level",
            stateless()
                .on(CALL, [log("error"), ok()])
                .calling_with(json!({ LEVEL: "info" })),
        ),
        (
            "logs in a session",
            session().on(CALL, [log("debug"), ok()]),
        ),
        (
            "a subscription",
            stateless().on(LISTEN, changes).listening(),
        ),
        (
            "an update that crosses unsubscribing",
            session()
                .on("test/last", [part, ok()])
                .sending("resources/subscribe", resource.clone())
                .sending("resources/unsubscribe", resource),
        ),
        (
            "a task",
            core_tasks()
                .on(CALL, [task, progress("p", 1)])
                .sending(CALL, json!({ "name": "t", "task": {}, "_meta": token })),
        ),
        (
            "an extension's result",
            stateless()
                .on(CALL, [result(json!({ "resultType": "job" }))])
                .client(|client| client.capabilities(extension))
                .calling_with(json!({})),
        ),
    ])
    .await;
}

#[tokio::test]
async fn unusual_servers_are_not_blamed() {
    let completion = result(json!({ "completion": { "values": [] } }));
    let poll = closed(&format!("{STREAM}retry: 1\n\n"));
    let mut polling = session()
        .client(|client| client.without_listening())
        .on_http(CALL, closed(&format!("{STREAM}id: 1\nretry: 1\ndata:\n\n")));
    for _ in 0..8 {
        polling = polling.on_http("GET", poll.clone());
    }
    let answer = text(&ok()).replace(ID, "3");
    let tuple = json!({ "type": "object", "properties": { "a": { "items": [{}] } } });
    let ping = ask("ping", json!({}));
    let withdrawn = note("cancelled", json!({ "requestId": "q" }));
    let with_output = tool_with("outputSchema", json!({ "type": "object" }));
    let failure = result(json!({ "content": [], "isError": true }));
    let lists_then_calls = |script: Script| {
        script
            .on(LIST, [with_output.clone()])
            .listing()
            .calling_with(json!({}))
    };
    assert_clean(vec![
        (
            "one cursor for all pages",
            session()
                .on(LIST, [page("a", Some("on"))])
                .on(LIST, [page("b", Some("on"))])
                .on(LIST, [page("c", None)])
                .listing(),
        ),
        (
            "long polling",
            polling.on_http("GET", closed(&events(&[&answer]))),
        ),
        (
            "completions before their capability",
            server("2024-11-05")
                .on("completion/complete", [completion])
                .sending("completion/complete", json!({})),
        ),
        (
            "an older dialect",
            server("2025-06-18")
                .on(LIST, [tool_with("inputSchema", tuple)])
                .listing(),
        ),
        (
            "a withdrawn request",
            session().on(CALL, [ping.clone(), withdrawn, ok()]),
        ),
        (
            "one id with no session",
            session()
                .over_http()
                .on(CALL, [ping, ok()])
                .calling_with(json!({}))
                .calling_with(json!({})),
        ),
        (
            "a failure with no output",
            lists_then_calls(session().on(CALL, [failure])),
        ),
        (
            "no output before 2025-06-18",
            lists_then_calls(server("2025-03-26")),
        ),
        (
            "a tool that has changed",
            lists_then_calls(stateless()).on(LIST, [page("t", None)]),
        ),
    ])
    .await;
}

#[tokio::test]
async fn anything_may_cross_a_cancellation() {
    // The call's id follows those of the probe and of any handshake.
    for (script, id) in [(session(), "3"), (stateless(), "2")] {
        let late = [
            progress("p", 1),
            log("info"),
            text(&ok()).replace(ID, id).into(),
            ok(),
        ];
        let meeting = script.on(CALL, []).on("test/last", late).start().await;
        let client = meeting.client().with_timeout(Duration::from_millis(1));
        let params = json!({ "name": "t", "_meta": { "progressToken": "p", LEVEL: "info" } });
        assert!(matches!(
            client.request(CALL, params).await,
            Err(Error::Timeout(_))
        ));
        meeting.client().request("test/last", ()).await.unwrap();
        assert_eq!(meeting.deviations(), []);
    }
}

#[tokio::test]
async fn after_a_raw_message_only_what_is_certain_is_judged() {
    let script = stateless().on(CALL, [progress("p", 1), log("info"), ok()]);
    let meeting = script.start().await;
    let raw = json!({ "id": "r", "method": CALL, "params": { "_meta": { "progressToken": "p" } } });
    meeting.client().send_raw(raw).await.unwrap();
    let rules = Vec::from_iter(meeting.deviations().iter().map(|found| found.rule()));
    assert_eq!(rules, ["unasked-log"]);
}

#[cfg(feature = "schema")]
#[tokio::test]
async fn what_cannot_be_checked_is_noted_and_fails_nothing() {
    let outside = json!({ "type": "object", "$ref": "https://schemas.example/a" });
    let structured = result(json!({ "content": [], "structuredContent": {} }));
    let lists: [Vec<Value>; 3] = [
        vec![tool_with("outputSchema", outside)],
        vec![error(-32601)],
        vec![],
    ];
    for list in lists {
        let script = session().on(LIST, list).on(CALL, [structured.clone()]);
        let script = script.client(|client| {
            client
                .strict()
                .check_schemas()
                .timeout(Duration::from_secs(4))
        });
        let (meeting, outcome) = script.run().await;
        outcome.unwrap();
        assert_eq!(meeting.deviations(), []);
        assert_eq!(meeting.client().journal().unchecked().len(), 1);
    }
}
