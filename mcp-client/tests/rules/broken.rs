//! Servers that each break one rule.

use mcp_testkit_client::{
    Answers, ClientBuilder, Error, Party, Revision, Rule, TransportKind,
    model::{Answer, Capabilities},
};
use serde_json::{Value, json};

use super::script::*;
use crate::http_servers::server::{HTML, JSON, STREAM, Step, closed, held, reply};

/// The rule, the pointer or nothing, and the server.
type Case = (&'static str, &'static str, Script);

const TAG_POINTER: &str = "/params/_meta/io.modelcontextprotocol~1subscriptionId";

fn calls(message: Value) -> Script {
    session().on(CALL, [message])
}

fn before_result(script: Script, message: Value) -> Script {
    script.on(CALL, [message, ok()])
}

fn content(block: Value) -> Value {
    result(json!({ "content": [block] }))
}

fn envelopes() -> Vec<Case> {
    let ping = ask("ping", json!({}));
    let mut both = error(1);
    both["result"] = json!({});
    vec![
        (
            "invalid-message",
            "/error/code",
            calls(json!({ "jsonrpc": "2.0", "id": ID, "error": { "message": "no" } })),
        ),
        (
            "invalid-message",
            "",
            calls(content(json!({ "type": "text", "text": "~" }))),
        ),
        (
            "jsonrpc-version",
            "/jsonrpc",
            calls(json!({ "id": ID, "result": { "content": [] } })),
        ),
        ("batch", "", calls(json!([ok()]))),
        (
            "request-id",
            "/id",
            before_result(
                session(),
                json!({ "jsonrpc": "2.0", "id": 1.5, "method": "ping" }),
            ),
        ),
        (
            "duplicate-id",
            "/id",
            session().on(CALL, [ping.clone(), ping.clone(), ok()]),
        ),
        (
            "response-id",
            "/id",
            calls(text(&ok()).replace(ID, "\"$ID\"").into()),
        ),
        ("duplicate-response", "", session().on(CALL, [ok(), ok()])),
        ("result-and-error", "", calls(both)),
        (
            "error-code",
            "/error/code",
            stateless().on(CALL, [error(-32002)]),
        ),
        (
            "error-data",
            "/error/data",
            stateless().on(CALL, [error(-32021)]),
        ),
        ("stdout-noise", "", before_result(session(), "hello".into())),
        ("server-request", "", before_result(stateless(), ping)),
    ]
}

fn shapes() -> Vec<Case> {
    let image = |data, kind| content(json!({ "type": "image", "data": data, "mimeType": kind }));
    let meta = |meta| result(json!({ "content": [], "_meta": meta }));
    let link = content(json!({ "type": "resource_link", "name": "n", "uri": "nowhere" }));
    let tool_use = json!({ "type": "tool_use", "id": "u", "name": "t", "input": {} });
    let messages = json!([
        { "role": "assistant", "content": tool_use },
        { "role": "user", "content": { "type": "text", "text": "x" } },
    ]);
    let sampling = ask(
        "sampling/createMessage",
        json!({ "messages": messages, "maxTokens": 1 }),
    );
    let greeting = json!({ "capabilities": {}, "serverInfo": { "name": "n", "version": "1" } });
    vec![
        (
            "params",
            "/params/level",
            before_result(session(), log("loud")),
        ),
        (
            "malformed-result",
            "/result/isError",
            calls(result(json!({ "content": [], "isError": "true" }))),
        ),
        (
            "malformed-result",
            "/result/tools",
            session().on(LIST, [result(json!({}))]).listing(),
        ),
        (
            "malformed-result",
            "/result/protocolVersion",
            session().on("initialize", [result(greeting)]),
        ),
        (
            "meta-key",
            "/result/_meta/-",
            calls(meta(json!({ "-": 1 }))),
        ),
        (
            "trace-context",
            "/result/_meta/traceparent",
            stateless().on(CALL, [meta(json!({ "traceparent": "x" }))]),
        ),
        ("uri", "/result/content/0/uri", calls(link)),
        (
            "base64",
            "/result/content/0/data",
            calls(image("!", "image/png")),
        ),
        (
            "mime-type",
            "/result/content/0/mimeType",
            calls(image("AA==", "png")),
        ),
        (
            "removed-method",
            "/method",
            before_result(session(), ask(LIST, json!({}))),
        ),
        ("ping", "/result", session().sending("ping", json!({}))),
        (
            "ping",
            "/error/code",
            session()
                .on("ping", [error(-32601)])
                .sending("ping", json!({})),
        ),
        (
            "result-type",
            "/result/resultType",
            stateless().on(CALL, [result(json!({ "resultType": "odd" }))]),
        ),
        (
            "tool-results",
            "/params/messages/1",
            before_result(session(), sampling)
                .client(|client| client.handler(Answers::new().sampling("x"))),
        ),
    ]
}

fn capabilities() -> Vec<Case> {
    let plain = || session().declaring(json!({ "tools": {}, "resources": {} }));
    let url =
        json!({ "mode": "url", "message": "m", "url": "https://a.example", "elicitationId": "e" });
    let forms = Capabilities::new().with("elicitation", json!({}));
    let completion = result(json!({ "completion": { "values": [] } }));
    let scripts = [
        session().declaring(json!({})),
        plain().sending("resources/subscribe", json!({ "uri": "x://a" })),
        plain().sending("logging/setLevel", json!({ "level": "info" })),
        plain()
            .on("completion/complete", [completion])
            .sending("completion/complete", json!({})),
        before_result(plain(), log("info")),
        before_result(plain(), note("tools/list_changed", json!({}))),
        before_result(plain(), ask("roots/list", json!({}))),
        before_result(plain(), ask("elicitation/create", url))
            .client(|client| client.capabilities(forms)),
    ];
    let mut cases = Vec::from(scripts.map(|script| ("undeclared-capability", "", script)));
    cases.push((
        "missing-method",
        "/error/code",
        stateless().on(LIST, [error(-32601)]).listing(),
    ));
    cases
}

fn notifications() -> Vec<Case> {
    const TOKEN: &str = "/params/progressToken";
    let with_token = |messages: &[Value]| {
        session()
            .on(CALL, messages)
            .calling_with(json!({ "progressToken": "p" }))
    };
    let listens = |messages: &[Value]| stateless().on(LISTEN, messages).listening();
    let cancelled = note("cancelled", json!({ "requestId": ID }));
    let changed = note("tools/list_changed", json!({}));
    let updated = note("resources/updated", json!({ "uri": "x://b" }));
    vec![
        (
            "progress",
            "/params/progress",
            with_token(&[progress("p", 2), progress("p", 1), ok()]),
        ),
        (
            "progress-token",
            TOKEN,
            before_result(session(), progress(ID, 1)),
        ),
        (
            "progress-token",
            TOKEN,
            with_token(&[ok(), progress("p", 1)]),
        ),
        (
            "progress-token",
            TOKEN,
            stateless()
                .over_http()
                .on("test/last", [progress("p", 1), ok()])
                .calling_with(json!({ "progressToken": "p" })),
        ),
        (
            "cancellation",
            "/params/requestId",
            before_result(session(), cancelled.clone()),
        ),
        (
            "cancellation",
            "/params/requestId",
            before_result(stateless(), cancelled),
        ),
        ("unasked-log", "", before_result(stateless(), log("info"))),
        (
            "unasked-log",
            "/params/level",
            before_result(stateless(), log("info")).calling_with(json!({ LEVEL: "error" })),
        ),
        (
            "unasked-change",
            "/params/uri",
            before_result(session(), updated),
        ),
        (
            "unasked-change",
            "",
            before_result(stateless(), changed.clone()),
        ),
        (
            "unasked-change",
            "",
            listens(&[acknowledged(), tagged("resources/list_changed"), ended()]),
        ),
        (
            "subscription",
            "",
            listens(&[tagged("tools/list_changed"), acknowledged(), ended()]),
        ),
        ("subscription", "", listens(&[ended()])),
        (
            "subscription",
            TAG_POINTER,
            listens(&[acknowledged(), changed.clone(), ended()]),
        ),
        (
            "subscription",
            TAG_POINTER,
            listens(&[acknowledged(), changed, ended()]).over_http(),
        ),
    ]
}

fn lists_and_rounds() -> Vec<Case> {
    let mut public = page("b", None);
    public["result"]["cacheScope"] = "public".into();
    let state = result(json!({ "resultType": "input_required", "requestState": "s" }));
    let roots = json!({ "method": "roots/list" });
    let asks = result(
        json!({ "resultType": "input_required", "inputRequests": { "a": roots, "b": roots } }),
    );
    let asks_twice = text(&asks).replace("\"b\"", "\"a\"").into();
    let schema = |property| json!({ "type": "object", "properties": { "a": property } });
    let lists = |script: Script, list| script.on(LIST, [list]).sending(LIST, json!({}));
    let mut cases = vec![
        (
            "cursor",
            "/result/nextCursor",
            session().on(LIST, [page("a", Some("on"))]).listing(),
        ),
        (
            "cache-hints",
            "/result/cacheScope",
            stateless()
                .on(LIST, [page("a", Some("on"))])
                .on(LIST, [public])
                .listing(),
        ),
        (
            "input-required",
            "/result/resultType",
            stateless()
                .on(LIST, [state])
                .on(LIST, [page("a", None)])
                .listing(),
        ),
        (
            "input-required",
            "/result/inputRequests/a",
            stateless()
                .on(CALL, [asks_twice])
                .on(CALL, [ok()])
                .client(|client| client.handler(Answers::new().roots(["file:///a"]))),
        ),
        (
            "tool-headers",
            "/result/tools/0/inputSchema",
            lists(
                stateless(),
                tool_with(
                    "inputSchema",
                    schema(json!({ "type": "string", "x-mcp-header": "" })),
                ),
            ),
        ),
        (
            "malformed-result",
            "/result/tools/0/inputSchema/type",
            lists(
                session(),
                tool_with("inputSchema", json!({ "type": "str" })),
            ),
        ),
    ];
    if cfg!(feature = "schema") {
        let numbers = || {
            lists(
                session(),
                tool_with("outputSchema", schema(json!({ "type": "number" }))),
            )
        };
        let words = result(json!({ "content": [], "structuredContent": { "a": "one" } }));
        cases.extend([
            (
                "tool-schema",
                "/result/tools/0/inputSchema/properties/a/type",
                lists(
                    session(),
                    tool_with("inputSchema", schema(json!({ "type": "str" }))),
                ),
            ),
            (
                "output-schema",
                "/result/structuredContent/a",
                numbers().on(CALL, [words]).calling_with(json!({})),
            ),
            (
                "output-schema",
                "/result/structuredContent",
                numbers().calling_with(json!({})),
            ),
        ]);
    }
    cases
}

fn http() -> Vec<Case> {
    let answers = |what, steps| session().on_http(what, steps);
    let unknown = |status| {
        stateless()
            .on_http("a/b", reply(status, JSON, &text(&error(-32601))))
            .sending("a/b", json!({}))
    };
    let greeting = text(&result(json!({
        "protocolVersion": "2025-11-25",
        "capabilities": { "tools": {} },
        "serverInfo": { "name": "n", "version": "1" },
    })));
    let (log, ok) = (text(&log("info")), text(&ok()));
    let pushed = vec![
        Step::Write(STREAM.into()),
        Step::Push(format!("data: {ok}\n\n")),
    ];
    vec![
        ("content-type", "", answers(CALL, reply(200, HTML, &ok))),
        ("missing-response", "", answers(CALL, reply(202, "", ""))),
        (
            "notification-status",
            "",
            answers("notifications/initialized", reply(202, "", "Accepted")),
        ),
        ("error-status", "", unknown(200)),
        ("error-status", "", unknown(500)),
        (
            "error-status",
            "",
            stateless().over_http().on(CALL, [error(-32020)]),
        ),
        ("get-status", "", answers("GET", reply(404, "", ""))),
        (
            "get-response",
            "",
            answers(CALL, pushed).on_http("GET", [held(STREAM), vec![Step::Relay]].concat()),
        ),
        (
            "event-id",
            "",
            answers(
                CALL,
                closed(&format!(
                    "{STREAM}id: 1\ndata: {log}\n\nid: 1\ndata: {ok}\n\n"
                )),
            ),
        ),
        (
            "session-id",
            "",
            answers(
                "initialize",
                reply(200, &format!("{JSON}mcp-session-id: a b\r\n"), &greeting),
            ),
        ),
        (
            "endpoint-event",
            "",
            answers("GET", closed(STREAM)).client(|client| client.transport(TransportKind::Sse)),
        ),
    ]
}

fn tasks() -> Vec<Case> {
    let begun = task_with("working", "resultType", json!("task"));
    let done = task_with("completed", "result", json!({ "content": [] }));
    let asking = |message: &str| {
        let question = mcp_testkit_client::model::Question::elicit_text(message, "n");
        [task_with(
            "input_required",
            "inputRequests",
            json!({ "q": question }),
        )]
    };
    let one = json!({ "taskId": "1" });
    let as_task = json!({ "name": "t", "task": {} });
    let no_extension = |client: ClientBuilder| client.capabilities(Capabilities::new());
    let answering =
        |client: ClientBuilder| client.handler(Answers::new().elicitation(Answer::decline()));
    vec![
        ("unasked-task", "", extension_tasks().client(no_extension)),
        (
            "unasked-task",
            "",
            extension_tasks().on(LIST, [begun.clone()]).listing(),
        ),
        (
            "unasked-task",
            "",
            core_tasks().on(CALL, [result(json!({ "task": task("working") }))]),
        ),
        (
            "undeclared-capability",
            "",
            stateless().on(CALL, [begun]).on(GET_TASK, [done.clone()]),
        ),
        (
            "task-state",
            "",
            extension_tasks().on(GET_TASK, [error(-32602)]),
        ),
        (
            "task-state",
            "/result/task/status",
            core_tasks()
                .on(CALL, [result(json!({ "task": task("completed") }))])
                .sending(CALL, as_task),
        ),
        (
            "task-state",
            "/result/taskId",
            core_tasks()
                .on(GET_TASK, [task_with("working", "taskId", json!("2"))])
                .sending(GET_TASK, one.clone()),
        ),
        (
            "task-state",
            "/result/status",
            core_tasks()
                .on(GET_TASK, [result(task("failed"))])
                .on(GET_TASK, [result(task("working"))])
                .sending(GET_TASK, one.clone())
                .sending(GET_TASK, one.clone()),
        ),
        (
            "task-state",
            "/result/status",
            core_tasks()
                .on("tasks/cancel", [result(task("working"))])
                .sending("tasks/cancel", one.clone()),
        ),
        (
            "task-question",
            "/result/inputRequests/q",
            extension_tasks()
                .on(GET_TASK, asking("a"))
                .on(GET_TASK, asking("a"))
                .on(GET_TASK, asking("b"))
                .on(GET_TASK, [done])
                .client(answering),
        ),
        (
            "related-task",
            "/result/_meta/io.modelcontextprotocol~1related-task",
            core_tasks().sending("tasks/result", one),
        ),
        (
            "malformed-result",
            "/result/result",
            extension_tasks().on(GET_TASK, [result(task("completed"))]),
        ),
        (
            "malformed-result",
            "/result/error",
            extension_tasks().on(
                GET_TASK,
                [task_with(
                    "failed",
                    "result",
                    json!({ "content": [], "isError": true }),
                )],
            ),
        ),
        (
            "malformed-result",
            "/result/result/content",
            extension_tasks().on(GET_TASK, [task_with("completed", "result", json!({}))]),
        ),
    ]
}

fn cases() -> Vec<Case> {
    [
        tasks(),
        envelopes(),
        shapes(),
        capabilities(),
        notifications(),
        lists_and_rounds(),
        http(),
    ]
    .concat()
}

#[tokio::test]
async fn each_fault_earns_one_deviation_that_names_its_rule_and_place() {
    let mut wrong = Vec::new();
    for (number, (rule, pointer, script)) in cases().into_iter().enumerate() {
        let found = script.run().await.0.some_deviations().await;
        if !matches!(&found[..], [one] if one.rule() == rule && one.pointer().unwrap_or("") == pointer)
        {
            wrong.push(format!("case {number}, {rule} at {pointer:?}: {found:?}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn every_rule_that_a_server_can_break_has_a_case() {
    // A server can break every rule that is open to either party, so none of those is excepted.
    let needs_schemas = ["tool-schema", "output-schema"];
    let cases = cases();
    for rule in Rule::all().filter(|rule| rule.party() != Party::Client) {
        let is_off = !cfg!(feature = "schema") && needs_schemas.contains(&rule.name());
        let has_case = cases.iter().any(|(name, ..)| *name == rule.name());
        assert!(has_case || is_off, "{rule} has no case");
    }
}

#[tokio::test]
async fn strict_mode_fails_for_each_rule_unless_it_is_allowed() {
    for (rule, _, script) in cases() {
        let is_rule = |outcome: &Result<(), Error>| matches!(outcome, Err(Error::Deviation(found)) if found.rule() == rule);
        let tolerant = script.clone();
        let strict = script.client(|client| client.strict());
        let (_, outcome) = strict.run().await;
        // No call depends on the GET stream.
        assert_eq!(
            is_rule(&outcome),
            rule != "get-status",
            "{rule}: {outcome:?}"
        );

        let (_, tolerant) = tolerant.run().await;
        let (meeting, allowed) = strict.client(|client| client.allow(rule)).run().await;
        assert_eq!(meeting.deviations(), [], "{rule}");
        assert_eq!(is_rule(&allowed), is_rule(&tolerant), "{rule}: {allowed:?}");
        assert_eq!(allowed.is_ok(), tolerant.is_ok(), "{rule}: {allowed:?}");
    }
}

#[tokio::test]
async fn a_deviation_cites_the_revision_in_use() {
    let rule: Rule = "malformed-result".parse().unwrap();
    for &revision in Revision::ALL {
        let in_handshake = server(revision.as_str()).declaring(json!({ "tools": true }));
        let in_call = server(revision.as_str()).on(CALL, [result(json!({}))]);
        for script in [in_handshake, in_call] {
            let found = script.run().await.0.some_deviations().await;
            assert_eq!(found[0].section(), rule.section(revision));
            assert!(found[0].section().starts_with(revision.as_str()));
        }
    }
}

#[test]
#[should_panic(expected = "stdout-noise")]
fn allowing_an_unknown_rule_panics_with_the_known_ones() {
    _ = mcp_testkit_client::Client::builder().allow("noise");
}
