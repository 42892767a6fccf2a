//! Playing a client from a list of steps.

use std::time::Duration;

use mcp_testkit_listener::{
    Deviation, Fault, Listener, ListenerBuilder, Mock, Reply,
    model::{Question, QuestionKind, Tool},
};
use serde_json::{Value, json};

use crate::faults::wire::{HANDSHAKE, HEADERS, STATELESS, Wire, request};

/// In a message, `$state` stands for the last `requestState` or task. In headers, `$id` stands for
/// the session's id.
pub(super) enum Step {
    /// Writes a line to stdio.
    Tell(Value),
    /// Writes a line, and reads one.
    Ask(Value),
    /// Sends an HTTP request with this verb, these headers and this body.
    Http(&'static str, String, Value),
    /// Moves the listener's clock on.
    Skip(Duration),
}

pub(super) use Step::{Ask, Http, Skip, Tell};

pub(super) const SESSION: &str = "mcp-session-id: $id\r\nmcp-protocol-version: 2025-11-25\r\n";

pub(super) fn builder() -> ListenerBuilder {
    let asking = |name: &str, question| {
        Mock::tool(name).respond(Reply::text("ok").after_asking("q", question))
    };
    let failing = |name: &str, fault| Mock::tool(name).respond(Reply::text("ok").with_fault(fault));
    let sample = json!({
        "messages": [], "maxTokens": 1, "_meta": { "progressToken": "ours" },
        "tools": [{ "name": "x", "inputSchema": { "type": "object" } }],
        "toolChoice": { "mode": "required" },
    });
    let region = json!({ "type": "string", "x-mcp-header": "Region" });
    let sql = json!({ "name": "sql", "inputSchema": { "type": "object", "properties": { "region": region } } });
    let builder = Listener::builder()
        .verify_on_drop(false)
        .runtime(tokio::runtime::Handle::current())
        .page_size(2)
        .mount(Mock::tool("t").respond(Reply::text("ok")))
        .mount(Mock::tool(serde_json::from_value::<Tool>(sql).unwrap()))
        .mount(asking("form", Question::elicit_text("Who?", "n")))
        .mount(asking("roots", Question::roots()))
        .mount(asking("sample", Question::sample("Hi", 1)))
        .mount(asking("use", Question::new(QuestionKind::Sampling, sample)))
        .mount(
            Mock::tool("job").respond(
                Reply::text("ok")
                    .after_asking("q", Question::elicit_text("Who?", "n"))
                    .in_task(),
            ),
        )
        .mount(failing("hang", Fault::hang()))
        .mount(failing("ping", Fault::ping()))
        .mount(failing("401", Fault::unauthorized()))
        .mount(failing("404", Fault::expired_session()))
        .mount(failing("cut", Fault::interrupt(Duration::from_secs(60))));
    #[cfg(feature = "schema")]
    let builder = builder.check_schemas();
    builder
}

/// Plays the steps, and gives the deviations that they earn.
pub(super) async fn play(server: &Listener, steps: Vec<Step>) -> Vec<Deviation> {
    let mut stdio = Wire::stdio(server.connect());
    let (mut state, mut session, mut event) = (String::new(), String::new(), String::new());
    for step in steps {
        let text = |message: &Value| message.to_string().replace("$state", &state);
        match step {
            Tell(message) => stdio.write(&format!("{}\n", text(&message))).await,
            Ask(message) => {
                stdio.write(&format!("{}\n", text(&message))).await;
                let result = stdio.json().await["result"].take();
                let given = [
                    &result["requestState"],
                    &result["taskId"],
                    &result["task"]["taskId"],
                ];
                if let Some(given) = given.into_iter().find_map(Value::as_str) {
                    state = given.to_owned();
                }
            }
            Http(verb, headers, body) => {
                let headers = headers.replace("$id", &session).replace("$event", &event);
                let sent = if body.is_null() {
                    String::new()
                } else {
                    text(&body)
                };
                let mut wire =
                    Wire::request(server, &format!("{verb} /mcp"), &headers, &sent).await;
                wire.status().await;
                if let Some(id) = wire.header("mcp-session-id") {
                    session = id.to_owned();
                }
                if body["params"]["name"] == "cut" {
                    event = wire.text_line().await.replace("id: ", "");
                }
            }
            Skip(time) => {
                tokio::time::pause();
                tokio::time::advance(time).await;
                tokio::time::resume();
            }
        }
    }
    // Lines are judged in order, so all have been once this one is answered.
    stdio
        .write(&format!("{}\n", request("last", "ping", json!({}))))
        .await;
    while stdio.json().await["id"] != "last" {}
    server.journal().deviations()
}

pub(super) fn capabilities() -> Value {
    json!({ "elicitation": {}, "sampling": { "tools": {} }, "roots": {} })
}

pub(super) fn hello(revision: &str) -> Value {
    let client = json!({ "name": "raw", "version": "1" });
    let params = json!({ "protocolVersion": revision, "capabilities": capabilities(), "clientInfo": client });
    request(0, "initialize", params)
}

pub(super) fn note(name: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "method": format!("notifications/{name}"), "params": params })
}

pub(super) fn tool(id: impl Into<Value>, name: &str) -> Value {
    request(id, "tools/call", json!({ "name": name }))
}

pub(super) fn with_meta(mut message: Value, key: &str, value: Value) -> Value {
    message["params"]["_meta"][key] = value;
    message
}

pub(super) fn stateless(message: Value) -> Value {
    let message = with_meta(
        message,
        "io.modelcontextprotocol/protocolVersion",
        json!(STATELESS),
    );
    with_meta(
        message,
        "io.modelcontextprotocol/clientCapabilities",
        capabilities(),
    )
}

pub(super) fn result(id: impl Into<Value>, result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id.into(), "result": result })
}

pub(super) fn error(id: impl Into<Value>, code: i64) -> Value {
    json!({ "jsonrpc": "2.0", "id": id.into(), "error": { "code": code, "message": "no" } })
}

pub(super) fn speaking(revision: &str, steps: impl IntoIterator<Item = Step>) -> Vec<Step> {
    let handshake = [Ask(hello(revision)), Tell(note("initialized", json!({})))];
    handshake.into_iter().chain(steps).collect()
}

pub(super) fn greeted(steps: impl IntoIterator<Item = Step>) -> Vec<Step> {
    speaking(HANDSHAKE, steps)
}

/// Calls a tool that asks, and then sends `messages`. The question has the id 1.
pub(super) fn asked(name: &str, messages: impl IntoIterator<Item = Value>) -> Vec<Step> {
    greeted(
        [Ask(tool(1, name))]
            .into_iter()
            .chain(messages.into_iter().map(Tell)),
    )
}

/// Calls `form` in the stateless era, and again with this id and these parameters.
pub(super) fn retried(id: u32, params: Value) -> Vec<Step> {
    vec![
        Ask(stateless(tool(1, "form"))),
        Ask(stateless(request(id, "tools/call", params))),
    ]
}

pub(super) fn round(name: &str, state: &str, value: Value) -> Value {
    let answers = json!({ "q": { "action": "accept", "content": { "n": value } } });
    json!({ "name": name, "requestState": state, "inputResponses": answers })
}

pub(super) fn post(headers: &str, body: Value) -> Step {
    Http("POST", format!("{HEADERS}{headers}"), body)
}

pub(super) fn get(headers: &str) -> Step {
    Http(
        "GET",
        format!("accept: text/event-stream\r\n{headers}"),
        Value::Null,
    )
}

pub(super) fn over_http(steps: impl IntoIterator<Item = Step>) -> Vec<Step> {
    let handshake = [
        post("", hello(HANDSHAKE)),
        post(SESSION, note("initialized", json!({}))),
    ];
    handshake.into_iter().chain(steps).collect()
}

/// Calls `sql` with a region that cannot stand in a header as it is.
pub(super) fn mirroring(header: &str) -> Vec<Step> {
    let params = json!({ "name": "sql", "arguments": { "region": "é" } });
    let headers = format!(
        "mcp-protocol-version: {STATELESS}\r\nmcp-method: tools/call\r\nmcp-name: sql\r\n\
         mcp-param-region: {header}\r\n"
    );
    vec![post(&headers, stateless(request(1, "tools/call", params)))]
}

pub(super) fn progress(token: &str, progress: u32) -> Value {
    note(
        "progress",
        json!({ "progressToken": token, "progress": progress }),
    )
}

pub(super) fn with_token(id: u32, name: &str) -> Value {
    with_meta(tool(id, name), "progressToken", json!("p"))
}
