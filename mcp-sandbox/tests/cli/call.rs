use mcp_testkit_listener::{Fault, Listener, Mock, Reply};
use serde_json::json;

use crate::cli::support::{BIN, ServerProcess, run};

#[tokio::test]
async fn call_reaches_serve_on_every_transport() {
    let served = ServerProcess::start(&["--fixture", "tools", "--no-auth"]).await;
    let sse = served.url().replace("/mcp", "/sse");
    for target in [
        &["--url", served.url()][..],
        &["--url", &sse],
        &["--", BIN, "serve", "--fixture", "tools", "--stdio"],
    ] {
        for (call, text) in [
            (["echo", "message=123"], "123"),
            (["sum", "numbers=[1,2.5]"], "3.5"),
            (["sum", "numbers=[9007199254740992,1]"], "9007199254740993"),
        ] {
            let finished = run(&[&["call", "tools/call"], &call[..], target].concat()).await;
            assert_eq!(
                (
                    finished.status,
                    &finished.json()["content"][0]["text"],
                    finished.stderr.as_str()
                ),
                (0, &json!(text), "")
            );
        }
    }
    #[cfg(unix)]
    assert_eq!(served.interrupt().await.status, 0);
}

#[tokio::test]
async fn a_fixture_needs_its_token_by_default() {
    let served = ServerProcess::start(&["--fixture", "tools"]).await;
    run(&["call", "ping", "--url", served.url()])
        .await
        .assert_fails(3, "401");
    let header = format!(
        "Authorization: {}",
        served.entry["headers"]["Authorization"].as_str().unwrap()
    );
    assert_eq!(
        run(&[
            "call",
            "tools/list",
            "--url",
            served.url(),
            "--header",
            &header
        ])
        .await
        .json()["tools"][1]["name"],
        "sum"
    );
}

#[tokio::test]
async fn the_exit_status_says_what_went_wrong() {
    let server = Listener::builder()
        .page_size(1)
        .verify_on_drop(false)
        .start()
        .unwrap();
    server.mount(Mock::tool("fails").respond(Reply::tool_error("no \u{1b}[2J\u{9b}stock")));
    server.mount(Mock::tool("hangs").respond(Fault::hang()));
    server.mount(Mock::tool("sloppy").respond(Fault::string_id()));
    let url = server.url();
    let call = async |words: &[&str]| run(&[&["call"], words, &["--url", &url]].concat()).await;

    assert_eq!(
        call(&["tools/list"]).await.json()["tools"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
    let failed = call(&["tools/call", "fails"]).await;
    failed.assert_fails(1, "stock");
    assert_eq!(failed.json()["isError"], true);
    assert!(!format!("{}{}", failed.stdout, failed.stderr).contains(['\u{1b}', '\u{9b}']));
    call(&["tools/call", "unknown"])
        .await
        .assert_fails(1, "-32602");
    call(&["tools/call", "sloppy"])
        .await
        .assert_fails(0, "note: [response-id]");
    call(&["tools/call", "sloppy", "--strict"])
        .await
        .assert_fails(1, "response-id");
    call(&["tools/call", "a=1"])
        .await
        .assert_fails(2, "needs a name");
    call(&["ping", "--timeout", "5"])
        .await
        .assert_fails(2, "with a unit");
    call(&["tools/call", "hangs", "--timeout", "500ms"])
        .await
        .assert_fails(3, "timed out");
    run(&["call", "ping", "--", "no-such-program-here"])
        .await
        .assert_fails(3, "not found");
}

#[cfg(unix)]
#[tokio::test]
async fn a_command_gets_its_arguments_environment_and_folder() {
    use mcp_testkit_client::{Client, Command};

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("fixture"), "tools").unwrap();
    let command = Command::new("sh").args([
        "-c",
        r#"exec "$SERVER" serve --fixture "$(cat fixture)" "$0""#,
        "--stdio",
    ]);
    let client = Client::connect(command.env("SERVER", BIN).current_dir(folder.path()))
        .await
        .unwrap();
    assert_eq!(
        client
            .call_tool("echo", json!({ "message": "hi" }))
            .await
            .unwrap()
            .text(),
        "hi"
    );
}

#[tokio::test]
async fn a_server_list_names_the_target() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mcp.json");
    let local = json!({ "command": BIN, "args": ["serve", "--stdio", "--fixture", "tools"] });
    std::fs::write(
        &path,
        json!({ "mcpServers": { "local": local, "other": {} } }).to_string(),
    )
    .unwrap();
    let call = [
        "call",
        "tools/call",
        "echo",
        "message=true",
        "--config",
        path.to_str().unwrap(),
    ];

    run(&call).await.assert_fails(2, "name the server to use");
    assert_eq!(
        run(&[&call[..], &["--server", "local"]].concat())
            .await
            .json()["content"][0]["text"],
        "true"
    );
}

#[tokio::test]
async fn serve_has_both_fixtures_and_the_controls() {
    for (control, call, status, cause) in [
        (
            "--delay=1ms",
            "resources/read testlie://fixture/welcome",
            0,
            "",
        ),
        ("--decline", "tools/call echo message=a", 1, "declined"),
        ("--failure=rate-limit", "ping", 3, "429"),
        ("--failure=server_error", "ping", 3, "500"),
        ("--quota=1", "ping", 3, "quota is used up"),
    ] {
        let served = ServerProcess::start(&[
            "--fixture",
            "tools",
            "--fixture",
            "knowledge",
            "--no-auth",
            control,
        ])
        .await;
        run(&[
            &["call", "--url", served.url()],
            &call.split(' ').collect::<Vec<_>>()[..],
        ]
        .concat())
        .await
        .assert_fails(status, cause);
    }
}
