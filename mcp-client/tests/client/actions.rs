//! The built-in actions, run as a host would run them.

use mcp_testkit_client::{
    Client, Revision, RpcError,
    actions::{Actions, Context, Sample},
};
use mcp_testkit_listener::{
    Fault, Listener, Mock, Reply,
    matchers::{args, header},
};
use serde_json::json;

async fn run(user: &mut Context, action: &str, values: &[(&str, &str)]) -> Sample {
    Actions::new()
        .run(action, user, values.iter().copied())
        .await
}

fn outcome(sample: &Sample) -> (bool, &str, &str) {
    (sample.is_success(), sample.status(), sample.content())
}

#[test]
fn the_built_in_actions_describe_themselves() {
    let actions = Actions::new();
    let names: Vec<_> = actions
        .iter()
        .map(|action| format!("{}/{}", action.display_path(), action.name()))
        .collect();
    assert_eq!(
        names,
        [
            "MCP/MCP_CONNECT",
            "MCP/MCP_TOOL_LIST",
            "MCP/MCP_TOOL_CALL",
            "MCP/MCP_DISCONNECT"
        ]
    );
    let connect = actions.iter().next().unwrap().parameters();
    let described: Vec<_> = connect
        .iter()
        .map(|parameter| {
            (
                parameter.name(),
                parameter.default_value(),
                parameter.is_repeatable(),
            )
        })
        .collect();
    assert_eq!(
        described,
        [
            ("type", Some("http"), false),
            ("url", None, false),
            ("header", None, true),
            ("command", None, false),
            ("arguments", None, true),
            ("timeout", Some("10000"), false),
            ("env", None, true)
        ]
    );
}

#[tokio::test]
async fn a_virtual_user_connects_calls_and_disconnects() {
    let server = Listener::builder()
        .revisions([Revision::LATEST_HANDSHAKE])
        .start()
        .unwrap();
    server.mount(
        Mock::tool("hi")
            .when(args(json!({})))
            .when(header("x-a", "1"))
            .when(header("x-b", "2:3"))
            .respond(Reply::text("héllo")),
    );
    let mut user = Context::new();
    let mut earlier: Option<Client> = None;
    for (kind, url) in [("SSE", server.sse_url()), ("", server.url())] {
        let values = [
            ("type", kind),
            ("url", &url),
            ("header", "X-A: 1"),
            ("header", "X-B:2:3"),
        ];
        assert!(run(&mut user, "MCP_CONNECT", &values).await.is_success());
        if let Some(earlier) = &earlier {
            assert!(earlier.is_closed());
        }
        earlier = Some(user.get::<Client>("mcpClient").unwrap().clone());

        let tools = run(&mut user, "MCP_TOOL_LIST", &[]).await;
        assert_eq!(
            serde_json::from_str::<serde_json::Value>(tools.content()).unwrap()[0]["name"],
            "hi"
        );
        let call = run(&mut user, "MCP_TOOL_CALL", &[("tool", "hi")]).await;
        assert_eq!(outcome(&call), (true, "OK", "héllo"));
        assert_eq!(
            call.bytes(),
            r#"{"content":[{"type":"text","text":"héllo"}]}"#.len()
        );
        assert!(!call.duration().is_zero());
    }
    for message in [
        "MCP client disconnected.",
        "No MCP client found. Already disconnected.",
    ] {
        assert_eq!(
            outcome(&run(&mut user, "MCP_DISCONNECT", &[]).await),
            (true, "OK", message)
        );
    }
}

#[tokio::test]
async fn the_status_tells_a_server_error_from_an_incomplete_call() {
    let server = Listener::start().unwrap();
    server.mount(
        Mock::tool("t")
            .respond(Reply::tool_error("no stock"))
            .then(Reply::error(RpcError::new(1, "refused")))
            .then(Fault::reset()),
    );
    let mut user = Context::new();
    run(&mut user, "MCP_CONNECT", &[("url", &server.url())]).await;
    for message in ["no stock", "refused"] {
        assert_eq!(
            outcome(&run(&mut user, "MCP_TOOL_CALL", &[("tool", "t")]).await),
            (false, "NL-MCP-ERROR-SRV", message)
        );
    }
    let broken = run(&mut user, "MCP_TOOL_CALL", &[("tool", "t")]).await;
    assert!(
        broken.status() == "NL-MCP-UNKNOWN-ERROR"
            && broken.content().contains(&server.url())
            && broken.content().contains("reset"),
        "{broken:?}"
    );
}

/// The names and values that a user has filled in.
type Form = &'static [(&'static str, &'static str)];

/// An action, its values, and a part of the message that they must get.
const MISTAKES: &[(&str, Form, &str)] = &[
    (
        "MCP_TOOL_CALL",
        &[("tool", "t"), ("arguments", " ")],
        "The tool call arguments are empty. Write a JSON object",
    ),
    (
        "MCP_TOOL_CALL",
        &[("tool", "t"), ("arguments", "{a:1}")],
        "Invalid tool call arguments: key must be a string",
    ),
    (
        "MCP_TOOL_CALL",
        &[("tool", "t"), ("arguments", "[]")],
        "Invalid tool call arguments: they are not an object",
    ),
    (
        "MCP_TOOL_CALL",
        &[("tool", "")],
        "MCP_TOOL_CALL needs the parameter \"tool\"",
    ),
    (
        "MCP_TOOL_CALL",
        &[("tool", "a"), ("tool", "b")],
        "given twice",
    ),
    (
        "MCP_TOOL_CALL",
        &[("name", "a")],
        "Its parameters are: [tool, arguments]",
    ),
    ("MCP_CALL", &[], "There is no action \"MCP_CALL\""),
    (
        "MCP_CONNECT",
        &[("type", "ws")],
        "Unsupported connection type \"ws\". Use http, sse or stdio.",
    ),
    (
        "MCP_CONNECT",
        &[("url", "localhost:80")],
        "invalid URL \"localhost:80\": it does not begin with http://",
    ),
    (
        "MCP_CONNECT",
        &[("type", "stdio")],
        "needs the parameter \"command\"",
    ),
    (
        "MCP_CONNECT",
        &[("timeout", "soon")],
        "whole number of milliseconds",
    ),
    (
        "MCP_TOOL_LIST",
        &[],
        "No MCP client found in the virtual user's context. Run MCP_CONNECT",
    ),
];

#[tokio::test]
async fn each_mistake_says_how_to_fix_it() {
    let server = Listener::start().unwrap();
    let mut user = Context::new();
    run(&mut user, "MCP_CONNECT", &[("url", &server.url())]).await;
    for (action, values, message) in MISTAKES {
        let sample = run(&mut user, action, values).await;
        assert!(
            sample.status() == "NL-MCP-UNKNOWN-ERROR" && sample.content().contains(message),
            "{sample:?}"
        );
    }
}
