//! Clients that each break one rule.

use std::time::Duration;

use mcp_testkit_listener::{Party, Revision, Rule};
use serde_json::{Value, json};

use super::script::*;
use crate::faults::wire::{JSON, STATELESS, cancel, request};

/// The rules of both parties that no message of a client can break. This one is of the stateless
/// era, where a client sends no errors.
const ONLY_FOR_SERVERS: [&str; 1] = ["error-code"];

/// The rules that have their cases in `authorization`.
pub(super) const OF_AUTHORIZATION: [&str; 3] = ["token-in-query", "pkce", "resource-parameter"];

/// A rule, the pointer of its deviation or nothing, and a client that breaks it.
type Case = (&'static str, &'static str, Vec<Step>);

fn one(message: Value) -> Vec<Step> {
    greeted([Tell(message)])
}

fn sampled(content: Value) -> Value {
    result(
        1,
        json!({ "role": "assistant", "model": "m", "content": content }),
    )
}

fn messages() -> Vec<Case> {
    let mut junk = hello("2025-11-25");
    junk["params"]["capabilities"] = json!("x");
    let batch = |members| speaking("2025-03-26", [Tell(members)]);
    let traced = with_meta(stateless(tool(1, "t")), "traceparent", json!("x"));
    let mut cases = vec![
        ("invalid-message", "", one(json!("text"))),
        (
            "jsonrpc-version",
            "/jsonrpc",
            one(json!({ "id": 1, "method": "ping" })),
        ),
        ("batch", "", one(json!([tool(1, "t")]))),
        ("batch", "", vec![post("", json!([hello("2025-03-26")]))]),
        (
            "batch",
            "",
            batch(json!([tool(1, "t"), error(Value::Null, -32700)])),
        ),
        ("request-id", "/id", one(tool(1.5, "t"))),
        (
            "params",
            "/params/name",
            one(request(1, "tools/call", json!({}))),
        ),
        (
            "meta-key",
            "/params/_meta/-",
            one(with_meta(tool(1, "t"), "-", json!(1))),
        ),
        (
            "trace-context",
            "/params/_meta/traceparent",
            vec![Ask(traced)],
        ),
        (
            "removed-method",
            "/method",
            vec![Ask(stateless(request(1, "ping", json!({}))))],
        ),
        ("initialize", "/params/capabilities", vec![Ask(junk)]),
        ("initialize", "", vec![Ask(tool(1, "t"))]),
        (
            "initialized",
            "",
            vec![Ask(hello("2025-11-25")), Ask(tool(1, "t"))],
        ),
    ];
    let key = "io.modelcontextprotocol/clientCapabilities";
    let pointer = "/params/_meta/io.modelcontextprotocol~1clientCapabilities";
    let incapable = with_meta(stateless(tool(1, "t")), key, json!(1));
    cases.push(("request-meta", pointer, vec![Ask(incapable)]));
    if cfg!(feature = "schema") {
        let params = json!({ "name": "sql", "arguments": { "region": 1 } });
        let call = Ask(request(1, "tools/call", params));
        cases.push(("input-schema", "/params/arguments/region", greeted([call])));
    }
    cases
}

fn references() -> Vec<Case> {
    let again = |id: Value| greeted([Ask(tool(id.clone(), "t")), Ask(tool(id, "t"))]);
    let in_flight = vec![
        Tell(stateless(tool(1, "hang"))),
        Tell(stateless(tool(1, "t"))),
    ];
    let shared = greeted([Tell(with_token(1, "hang")), Ask(with_token(2, "t"))]);
    let page = request(1, "tools/list", json!({ "cursor": "2" }));
    vec![
        ("duplicate-id", "/id", again(json!(1))),
        ("duplicate-id", "/id", again(json!("a"))),
        ("duplicate-id", "/id", in_flight),
        (
            "undeclared-capability",
            "",
            one(request(1, "prompts/list", json!({}))),
        ),
        (
            "undeclared-capability",
            "",
            one(note("roots/list_changed", json!({}))),
        ),
        ("progress-token", "/params/_meta/progressToken", shared),
        (
            "progress-token",
            "/params/progressToken",
            one(progress("theirs", 1)),
        ),
        (
            "progress",
            "/params/progress",
            asked("use", [progress("ours", 2), progress("ours", 1)]),
        ),
        ("cancellation", "/params/requestId", one(cancel(0))),
        ("cancellation", "/params/requestId", one(cancel(9))),
        ("cursor", "/params/cursor", one(page)),
    ]
}

fn responses() -> Vec<Case> {
    let pong = || result(1, json!({}));
    let mut both = error(1, -1);
    both["result"] = json!({});
    let root = |uri| asked("roots", [result(1, json!({ "roots": [{ "uri": uri }] }))]);
    let image = |data, kind| {
        asked(
            "sample",
            [sampled(
                json!({ "type": "image", "data": data, "mimeType": kind }),
            )],
        )
    };
    let link = json!({ "type": "resource_link", "name": "n", "uri": "no scheme" });
    let linked = json!({ "type": "tool_result", "toolUseId": "1", "content": [link] });
    let text = json!({ "type": "text", "text": "" });
    let filled = json!({ "action": "accept", "content": { "n": 1 } });
    vec![
        ("unexpected-response", "", one(pong())),
        (
            "unexpected-response",
            "",
            vec![Ask(stateless(tool(1, "t"))), Tell(pong())],
        ),
        (
            "response-id",
            "/id",
            asked("ping", [result("1", json!({}))]),
        ),
        ("duplicate-response", "", asked("ping", [pong(), pong()])),
        ("result-and-error", "/result", asked("form", [both])),
        (
            "error-data",
            "/error/data",
            asked("form", [error(1, -32042)]),
        ),
        (
            "ping",
            "/result",
            asked("ping", [result(1, json!({ "a": 1 }))]),
        ),
        ("ping", "/error", asked("ping", [error(1, -32601)])),
        (
            "refused-question",
            "/error/code",
            asked("form", [error(1, -32601)]),
        ),
        (
            "malformed-result",
            "/result/action",
            asked("form", [pong()]),
        ),
        (
            "form-answer",
            "/result/content/n",
            asked("form", [result(1, filled)]),
        ),
        ("root-uri", "/result/roots/0/uri", root("/project")),
        ("base64", "/result/content/data", image("!", "image/png")),
        (
            "mime-type",
            "/result/content/mimeType",
            image("AAAA", "png"),
        ),
        (
            "uri",
            "/result/content/content/0/uri",
            asked("sample", [sampled(linked)]),
        ),
        (
            "tool-choice",
            "/result/content",
            asked("use", [sampled(text)]),
        ),
    ]
}

fn rounds() -> Vec<Case> {
    let state = "/params/requestState";
    let answering = |name, state| round(name, state, json!("a"));
    let without = |key: &str| {
        let mut params = answering("form", "$state");
        params.as_object_mut().unwrap().remove(key);
        retried(2, params)
    };
    let unfit = retried(2, round("form", "$state", json!(1)));
    vec![
        ("retry", "/id", retried(1, answering("form", "$state"))),
        ("retry", state, retried(2, answering("form", "$state!"))),
        ("retry", state, retried(2, answering("t", "$state"))),
        ("retry", state, without("requestState")),
        (
            "retry",
            "/params/inputResponses/q",
            without("inputResponses"),
        ),
        ("form-answer", "/params/inputResponses/q/content/n", unfit),
    ]
}

fn headers() -> Vec<Case> {
    let bare = |verb, headers: &str| over_http([Http(verb, headers.to_owned(), Value::Null)]);
    let posting = |headers: String| over_http([Http("POST", headers, tool(1, "t"))]);
    let id = "mcp-session-id: $id\r\n";
    let version = |name: &str| format!("{id}mcp-protocol-version: {name}\r\n");
    let accept = "accept: application/json, text/event-stream\r\n";
    let gone = [
        post(SESSION, tool(1, "404")),
        Skip(Duration::from_secs(2)),
        post(SESSION, tool(2, "t")),
    ];
    let resume = get(&format!("{SESSION}last-event-id: $event\r\n"));
    vec![
        ("content-type", "", posting(format!("{accept}{SESSION}"))),
        ("accept", "", posting(format!("{JSON}{SESSION}"))),
        ("accept", "", bare("GET", SESSION)),
        (
            "version-header",
            "",
            over_http([post(&version("undefined"), tool(1, "t"))]),
        ),
        (
            "version-header",
            "",
            over_http([get(&version("2025-06-18"))]),
        ),
        ("version-header", "", bare("DELETE", id)),
        ("session-header", "", over_http([post("", tool(1, "t"))])),
        (
            "session-header",
            "",
            over_http([get("mcp-protocol-version: 2025-11-25\r\n")]),
        ),
        ("session-header", "", bare("DELETE", "")),
        ("ended-session", "", over_http(gone)),
        (
            "early-reconnect",
            "",
            over_http([post(SESSION, tool(1, "cut")), resume]),
        ),
        ("mirrored-header", "", mirroring("é")),
    ]
}

fn tasks() -> Vec<Case> {
    let as_task = |name: &str| request(7, "tools/call", json!({ "name": name, "task": {} }));
    let about = |method| request(8, method, json!({ "taskId": "$state" }));
    let extended = |message| {
        let declared =
            json!({ "elicitation": {}, "extensions": { "io.modelcontextprotocol/tasks": {} } });
        Ask(with_meta(
            stateless(message),
            "io.modelcontextprotocol/clientCapabilities",
            declared,
        ))
    };
    let answering = |key: &str, value: Value| {
        let answers = json!({ key: { "action": "accept", "content": { "n": value } } });
        let update = request(
            8,
            "tasks/update",
            json!({ "taskId": "$state", "inputResponses": answers }),
        );
        vec![extended(tool(7, "job")), extended(update)]
    };
    vec![
        (
            "task-support",
            "/params/task",
            greeted([Ask(tool(7, "job"))]),
        ),
        ("task-support", "/params/task", greeted([Ask(as_task("t"))])),
        (
            "related-task",
            "/result/_meta/io.modelcontextprotocol~1related-task",
            greeted([
                Ask(as_task("job")),
                Ask(about("tasks/result")),
                Tell(result(1, json!({ "action": "decline" }))),
            ]),
        ),
        (
            "task-answer",
            "/params/inputResponses/other",
            answering("other", json!("a")),
        ),
        (
            "form-answer",
            "/params/inputResponses/q/content/n",
            answering("q", json!(1)),
        ),
        (
            "undeclared-capability",
            "",
            vec![Ask(stateless(about("tasks/get")))],
        ),
        (
            "removed-method",
            "/method",
            vec![extended(about("tasks/result"))],
        ),
    ]
}

fn cases() -> impl Iterator<Item = Case> {
    [
        tasks(),
        messages(),
        references(),
        responses(),
        rounds(),
        headers(),
    ]
    .into_iter()
    .flatten()
}

/// The revision that a client names first.
fn revision_of(steps: &[Step]) -> Revision {
    let (Tell(first) | Ask(first) | Http(_, _, first)) = &steps[0] else {
        panic!("a client begins with a message");
    };
    let name = match first["params"]["protocolVersion"].as_str() {
        Some(name) => name,
        None if first.to_string().contains(STATELESS) => STATELESS,
        None => "2025-11-25",
    };
    name.parse().unwrap()
}

#[tokio::test]
async fn each_fault_earns_one_deviation_with_its_place() {
    let mut wrong = Vec::new();
    for (rule, pointer, steps) in cases() {
        let section = rule.parse::<Rule>().unwrap().section(revision_of(&steps));
        let deviations = play(&builder().start().unwrap(), steps).await;
        let found = deviations
            .iter()
            .map(|one| (one.rule(), one.pointer().unwrap_or_default(), one.section()));
        if !found.eq([(rule, pointer, section)]) {
            wrong.push(format!(
                "{rule} at {pointer:?} in {section}: {deviations:?}"
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_rule_that_a_client_can_break_has_a_case() {
    let untested: Vec<_> = Rule::all()
        .filter(|rule| rule.party() != Party::Server)
        .map(Rule::name)
        .filter(|name| !OF_AUTHORIZATION.contains(name))
        .filter(|name| cfg!(feature = "schema") || *name != "input-schema")
        .filter(|name| !cases().any(|(rule, ..)| rule == *name))
        .collect();
    assert_eq!(untested, ONLY_FOR_SERVERS);
}
