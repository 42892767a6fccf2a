//! What the command lets in, prints and refuses.
#![cfg(feature = "cli")]

use std::{fs, process::Stdio};

use mcp_testkit_client::Client;
use mcp_testkit_listener::{BearerAuth, Listener, ListenerBuilder, Mock, Reply};
use serde_json::Value;
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use crate::support::assert_says;

const PROGRAM: &str = env!("CARGO_BIN_EXE_mcp-testkit");

fn listener_that_says(text: &str) -> ListenerBuilder {
    Listener::builder().mount(Mock::tool("work").respond(Reply::text(text)))
}

/// A folder with the file `mocks.json`, whose one tool is `mocked`.
fn folder_with_mocks() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let mocks = r#"{ "version": 1, "mocks": [{ "tool": "mocked", "reply": "done" }] }"#;
    fs::write(folder.path().join("mocks.json"), mocks).unwrap();
    folder
}

#[tokio::test]
async fn record_and_proxy_lend_their_credentials_to_any_local_client() {
    let builder = listener_that_says("done").authenticator(BearerAuth::new("open-sesame"));
    let (real, folder) = (builder.start().unwrap(), folder_with_mocks());
    for subcommand in ["record recording.json", "proxy --mocks mocks.json"] {
        let mut child = Command::new(PROGRAM)
            .args(subcommand.split(' '))
            .args(["--url", &real.url()])
            .args(["--header", "Authorization: Bearer open-sesame"])
            .current_dir(&folder)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let line = lines.next_line().await.unwrap().unwrap();
        let snippet: Value = serde_json::from_str(&line).unwrap();
        let url = snippet["mcpServers"]["mcp-testkit"]["url"]
            .as_str()
            .unwrap();

        let client = Client::connect(url).await.unwrap();
        assert_eq!(client.call_tool("work", ()).await.unwrap().text(), "done");
        child.kill().await.unwrap();
    }
}

#[tokio::test]
async fn a_result_is_printed_with_its_secrets_but_with_no_control_character() {
    let builder = listener_that_says("\u{1b}\u{9b}2J password=hunter2");
    let server = builder.start().unwrap();
    let mut command = Command::new(PROGRAM);
    command.args(["call", "tools/call", "work", "--url", &server.url()]);

    let printed = String::from_utf8(command.output().await.unwrap().stdout).unwrap();
    assert_says(printed, r"\u001b\u009b2J password=hunter2");
}

#[tokio::test]
async fn load_refuses_more_than_a_million_users() {
    // There is no target, so no load is applied whatever the command makes of the number.
    let mut command = Command::new(PROGRAM);
    command.args(["load", "work", "--users", "1000001"]);

    let complaint = String::from_utf8(command.output().await.unwrap().stderr).unwrap();
    assert_says(complaint, "is not in 1..=1000000");
}

#[cfg(unix)]
#[tokio::test]
async fn a_sweep_compares_the_last_256_to_512_kib_of_a_commands_output() {
    use crate::support::KIB;

    let folder = folder_with_mocks();
    for (bytes, sees_the_start) in [(512 * KIB, true), (512 * KIB + 1, false)] {
        // Only the first ten bytes, which are the id of the process, differ between runs.
        let script = format!(
            r#""$0" call tools/call mocked --url "$MCP_URL" >/dev/null && printf '%010d%{}s' $$ end"#,
            bytes - 10
        );
        let mut command = Command::new(PROGRAM);
        command
            .args([
                "check-client",
                "--mocks",
                "mocks.json",
                "--case",
                "crlf@call",
            ])
            .args(["--", "sh", "-c", &script, PROGRAM])
            .current_dir(&folder);

        let output = command.output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
        let report = String::from_utf8(output.stdout).unwrap();
        assert_eq!(
            report.contains("output differs"),
            sees_the_start,
            "{report}"
        );
    }
}

#[tokio::test]
async fn the_command_binds_loopback_and_gives_a_run_30_seconds_by_default() {
    for (subcommand, default) in [("serve", "127.0.0.1"), ("check-client", "30s")] {
        let mut command = Command::new(PROGRAM);
        command.args([subcommand, "--help"]);
        let help = String::from_utf8(command.output().await.unwrap().stdout).unwrap();
        assert_says(help, &format!("[default: {default}]"));
    }
}
