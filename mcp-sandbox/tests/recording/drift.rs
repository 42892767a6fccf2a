use mcp_testkit_client::{Answers, Client};
use mcp_testkit_listener::{
    Fixture, Mock, Reply, RpcError,
    matchers::method,
    model::{Answer, Prompt, PromptArgument, Question, Resource, Tool},
};
use mcp_testkit_sandbox::{drift::DriftCheck, fixtures, recording::Recording};
use serde_json::{Value, json};

use crate::recording::{RecordingSetup, call, serve};

fn lines(drift: &mcp_testkit_sandbox::drift::Drift) -> Vec<String> {
    drift.to_string().lines().map(str::to_owned).collect()
}

#[tokio::test]
async fn a_server_has_not_drifted_from_its_own_recording() {
    let setup = RecordingSetup::new(fixtures::everything());
    Recording::record_once(&setup.file, setup.real.url())
        .await
        .unwrap();
    assert_eq!(
        DriftCheck::new(&setup.file)
            .run(setup.real.url())
            .await
            .unwrap()
            .to_string(),
        "No drift."
    );
}

#[tokio::test]
async fn lists_are_compared() {
    let mocks = |tool: &str, mime_type: &str, argument| {
        Fixture::from_iter([
            Mock::tool(tool),
            Mock::tool(Tool::new("same").with_description(tool)),
            Mock::resource(Resource::from("a://b").with_mime_type(mime_type)),
            Mock::prompt(Prompt::new("p").with_argument(argument)),
        ])
    };
    let setup = RecordingSetup::new(mocks("old", "text/plain", PromptArgument::optional("code")));
    Recording::record_once(&setup.file, setup.real.url())
        .await
        .unwrap();
    let successor = serve(mocks(
        "new\u{1b}",
        "text/html",
        PromptArgument::required("code"),
    ));
    let expected = [
        r#"breaking: tool "old": removed"#,
        r#"breaking: resource "a://b": /mimeType: was "text/plain", is now "text/html""#,
        r#"breaking: prompt "p": /arguments/required: "code" is now required"#,
        r#"compatible: tool "same": /description: was "old", is now "new\u001b""#,
        r#"compatible: tool "new\u{1b}": added"#,
        "5 difference(s), 3 breaking.",
    ];
    assert_eq!(
        lines(
            &DriftCheck::new(&setup.file)
                .run(successor.url())
                .await
                .unwrap()
        ),
        expected
    );
}

#[tokio::test]
async fn calls_are_repeated_only_when_asked() {
    let mocks = |stock: Value, other: Reply| {
        Fixture::from_iter([
            Mock::tool("stock").respond(Reply::result(
                json!({ "content": [], "structuredContent": stock }),
            )),
            Mock::tool("other").respond(other),
            Mock::tool("ask").respond(
                Reply::text("thanks").after_asking("q", Question::elicit_text("Who?", "name")),
            ),
        ])
    };
    let setup = RecordingSetup::new(mocks(json!({ "left": 4, "at": 1 }), Reply::text("fine")));
    let recording = Recording::record_once(&setup.file, setup.real.url())
        .await
        .unwrap();
    for (tool, arguments) in [
        ("stock", json!({})),
        ("other", json!({})),
        ("other", json!({ "token": "x" })),
    ] {
        call(&recording, tool, arguments).await;
    }
    let asked = Client::builder().handler(Answers::new().elicitation(Answer::decline()));
    asked
        .connect(recording.url())
        .await
        .unwrap()
        .call_tool("ask", ())
        .await
        .unwrap();
    drop(recording);

    let successor = serve(mocks(
        json!({ "left": 5, "at": 2, "unit": "kg" }),
        Reply::error(RpcError::new(1, "no")),
    ));
    let check = DriftCheck::new(&setup.file).ignore("/structuredContent/at");
    check
        .run(successor.url())
        .await
        .unwrap()
        .assert_compatible();
    assert!(successor.journal().exchanges_of("tools/call").is_empty());
    let expected = [
        r#"breaking: tool "stock": /structuredContent/left: was 4, is now 5"#,
        r#"breaking: tool "other": now fails: {"code":1,"message":"no"}"#,
        r#"compatible: tool "stock": /structuredContent/unit: added: "kg""#,
        r#"skipped: tool "other" with {"token":"***"}: what it sends is masked"#,
        "3 difference(s), 2 breaking.",
    ];
    assert_eq!(
        lines(&check.repeat_calls().run(successor.url()).await.unwrap()),
        expected
    );
}

#[tokio::test]
async fn calls_are_repeated_in_the_order_of_recording() {
    let mocks = || Fixture::from_iter(["create", "delete", "read"].map(Mock::tool));
    let setup = RecordingSetup::new(mocks());
    let order = ["read", "create", "read", "read", "delete", "create"];
    let recording = Recording::record_once(&setup.file, setup.real.url())
        .await
        .unwrap();
    for tool in order {
        call(&recording, tool, json!({})).await;
    }
    drop(recording);

    let successor = serve(mocks());
    let check = DriftCheck::new(&setup.file).repeat_calls();
    check
        .run(successor.url())
        .await
        .unwrap()
        .assert_compatible();
    let calls = successor.calls(method("tools/call"));
    assert_eq!(
        Vec::from_iter(calls.iter().filter_map(|call| call.name())),
        order
    );
}

#[tokio::test]
async fn a_known_finding_is_accepted_and_others_still_break() {
    let setup = RecordingSetup::new(Mock::tool("kept"));
    setup.write(r#"{ "version": 1, "tools": ["kept", "old", "older"] }"#);
    let check = DriftCheck::new(&setup.file)
        .accept("tool old")
        .accept("tool gone");
    assert_eq!(
        lines(&check.run(setup.real.url()).await.unwrap()),
        [
            r#"breaking: tool "older": removed"#,
            r#"accepted: tool "old": removed"#,
            r#"note: nothing breaking matches the accepted "tool gone""#,
            "2 difference(s), 1 breaking.",
        ]
    );
    let check = check.accept(r#"breaking: tool "older": removed"#);
    check
        .run(setup.real.url())
        .await
        .unwrap()
        .assert_compatible();
}

#[tokio::test]
async fn ignoring_reaches_into_the_json_of_a_text() {
    let stock = |left, at| {
        Mock::tool("stock").respond(Reply::text(json!({ "left": left, "at": at }).to_string()))
    };
    let setup = RecordingSetup::new(stock(4, 1));
    let recording = Recording::record_once(&setup.file, setup.real.url())
        .await
        .unwrap();
    call(&recording, "stock", json!({})).await;
    drop(recording);

    let check = DriftCheck::new(&setup.file)
        .repeat_calls()
        .ignore("/content/0/text/at");
    for (successor, is_breaking) in [(stock(4, 2), false), (stock(5, 2), true)] {
        let successor = serve(successor);
        let drift = check.run(successor.url()).await.unwrap();
        assert_eq!(drift.is_breaking(), is_breaking, "{drift}");
    }
}

#[tokio::test]
async fn mocks_that_cannot_be_repeated_are_listed_as_skipped() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("mocks.json");
    let mocks = json!([
        { "tool": "stock", "when": { "exactArguments": { "id": 1 } }, "reply": "999" },
        { "tool": "stock", "when": { "arguments": { "id": 2 } }, "reply": "5" },
        { "tool": "stock", "reply": "0" },
    ]);
    std::fs::write(&file, json!({ "version": 1, "mocks": mocks }).to_string()).unwrap();
    let server = serve(Mock::tool("stock").respond(Reply::text("3")));

    let drift = DriftCheck::new(&file)
        .repeat_calls()
        .run(server.url())
        .await
        .unwrap();
    let expected = [
        r#"tool "stock" with {"id":1}: its reply is not a recorded `result` or `error`"#,
        "2 mock(s): only a mock of one exact call, as with `exactArguments`, is repeated",
    ];
    assert_eq!(drift.skipped(), expected);
}
