//! How the client starts, reads and ends a server's process.
#![cfg(unix)]

use std::pin::pin;

use mcp_testkit_client::{Client, Command, Limits, ServerList, ServerProcess, Target};
use mcp_testkit_listener::Listener;
use serde_json::json;
use tokio::{
    io::AsyncWriteExt,
    time::{self, timeout},
};

use crate::support::{KIB, MIB, assert_says, in_session, milliseconds, seconds};

/// Shell commands that answer the handshake, and then read their input to its end.
const SERVE: &str = r#"
read -r line
id=$(printf '%s' "$line" | sed 's/.*"id":\([0-9]*\).*/\1/')
info='"capabilities":{},"serverInfo":{"name":"sh","version":"1"}'
printf '{"jsonrpc":"2.0","id":%s,"result":{"protocolVersion":"2025-11-25",%s}}\n' "$id" "$info"
cat >/dev/null
"#;

fn shell(script: &str) -> Command {
    Command::new("sh").args(["-c", script])
}

async fn start(target: impl Into<Target>) -> (Client, ServerProcess) {
    let client = in_session().connect(target).await.unwrap();
    let process = client.process().unwrap();
    (client, process)
}

async fn run_to_its_end(target: impl Into<Target>) -> ServerProcess {
    let (client, process) = start(target).await;
    client.close().await;
    process.wait_for_exit(seconds(30)).await.unwrap();
    process
}

#[tokio::test]
async fn a_server_gets_our_environment_and_its_arguments_pass_through_no_shell() {
    let script = format!(r#"printf '%s\n' "$0" "$PATH" >&2 {SERVE}"#);
    let argument = "$(echo expanded); * ~";
    let entry = json!({ "command": "sh", "args": ["-c", script, argument] });
    let list = json!({ "mcpServers": { "server": entry } }).to_string();
    let from_list = ServerList::parse("mcp.json", &list).unwrap().target(None);

    for target in [shell(&script).arg(argument).into(), from_list.unwrap()] {
        let expected = format!("{argument}\n{}\n", std::env::var("PATH").unwrap());
        assert_eq!(run_to_its_end(target).await.whole_stderr(), expected);
    }
}

#[tokio::test]
async fn closing_asks_a_server_to_terminate_after_1_second_and_kills_it_after_another() {
    let (client, process) = start(shell(&format!("trap '' TERM {SERVE} exec sleep 60"))).await;
    let mut closing = pin!(client.close());

    time::pause();
    for (step, was_asked) in [(990, false), (20, true), (980, true)] {
        timeout(milliseconds(step), &mut closing).await.unwrap_err();
        assert_eq!(process.outlived_its_input(), was_asked);
    }
    _ = timeout(milliseconds(20), &mut closing).await;
    time::resume();

    // Closing is not driven any further, so the process ends only if it has been killed already.
    let ending = process.wait_for_exit(seconds(30)).await;
    assert_says(ending.unwrap_err(), "has killed the server");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_process_that_has_left_the_group_outlives_the_client() {
    use tokio::{io::AsyncReadExt, net::unix::pipe::OpenOptions};

    let folder = tempfile::tempdir().unwrap();
    let mut make_pipes = std::process::Command::new("mkfifo");
    make_pipes.args(["input", "output"]).current_dir(&folder);
    assert!(make_pipes.status().unwrap().success());
    let pipe = |name| folder.path().join(name);
    let mut output = OpenOptions::new().open_receiver(pipe("output")).unwrap();
    let input = OpenOptions::new()
        .read_write(true)
        .open_sender(pipe("input"));
    let mut input = input.unwrap();

    // This `cat` ends by itself once the test has closed its input.
    let script = format!("setsid sh -c 'echo left >&2; exec cat' <input >output & {SERVE}");
    let (client, process) = start(shell(&script).current_dir(folder.path())).await;
    process.wait_for_stderr("left", seconds(30)).await.unwrap();
    drop(client);
    process.ended().await;

    input.write_all(b"still here").await.unwrap();
    drop(input);
    let mut echoed = String::new();
    output.read_to_string(&mut echoed).await.unwrap();
    assert_eq!(echoed, "still here");
}

#[tokio::test]
async fn the_last_256_kib_of_standard_error_are_kept() {
    let process = run_to_its_end(shell(&format!("seq 100000 >&2 {SERVE}"))).await;
    let kept = process.whole_stderr();
    assert_eq!(kept.len(), 256 * KIB);
    assert!(kept.ends_with("\n100000\n"));
}

#[tokio::test]
async fn an_error_shows_the_last_20_lines_of_standard_error() {
    let outcome = in_session().connect(shell("seq 100 >&2; exit 1")).await;
    let error = outcome.unwrap_err().to_string();
    assert_says(&error, "ends with:\n  81\n");
    assert_says(&error, "\n  100");
}

#[tokio::test]
async fn only_whole_stderr_shows_a_secret_or_a_control_character() {
    let script = format!(r"printf 'password=hunter2 \033[2J' >&2 {SERVE}");
    let process = run_to_its_end(shell(&script)).await;
    assert_eq!(process.stderr(), r"password=*** \u001b[2J");
    assert_eq!(process.whole_stderr(), "password=hunter2 \u{1b}[2J");
}

#[tokio::test]
async fn a_line_is_skipped_until_it_is_64_mib_past_the_limit() {
    for (mebibytes, goes_on) in [(64, true), (65, false)] {
        let server = Listener::builder().endpoint();
        let (client_end, mut pipe) = tokio::io::duplex(MIB);
        let builder = in_session().limits(Limits::default().with_message_bytes(4 * KIB));
        let mut server_end = server.connect();
        // The listener makes the handshake, and then the test takes its place.
        let client = tokio::select! {
            client = builder.connect_stream(client_end) => client.unwrap(),
            ended = tokio::io::copy_bidirectional(&mut pipe, &mut server_end) => panic!("{ended:?}"),
        };
        let mut notifications = client.notifications();

        let notification = json!({ "jsonrpc": "2.0", "method": "notifications/example" });
        let lines = format!("{}\n{notification}\n", "a".repeat(mebibytes * MIB));
        tokio::spawn(async move { pipe.write_all(lines.as_bytes()).await });
        assert_eq!(notifications.recv().await.is_ok(), goes_on);
        if !goes_on {
            assert_says(client.ping().await.unwrap_err(), "64 MiB past");
        }
    }
}

#[tokio::test]
async fn at_most_4096_bytes_of_the_last_lines_are_shown() {
    let process = run_to_its_end(shell(&format!("printf '%05000d' 0 >&2 {SERVE}"))).await;
    assert_eq!(process.stderr().len(), 4_096);
}
