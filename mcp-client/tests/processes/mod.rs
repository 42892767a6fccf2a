//! The client against real processes, which are shell scripts.
#![cfg(unix)]

mod asserting;
mod ending;
mod messages;
mod observers;
mod starting;

use std::time::Duration;

use mcp_testkit_client::{Client, ClientBuilder, Command, Error};

/// Long enough for a busy machine. Only a hang reaches it.
const PATIENCE: Duration = Duration::from_secs(30);

/// A server in the handshake era. A script overrides `probe`, `greet` or `call`, and runs `serve`.
const PRELUDE: &str = r#"
say() { printf '%s\n' "$1"; }
result() { say "{\"jsonrpc\":\"2.0\",\"id\":$1,\"result\":$2}"; }
refuse() { say "{\"jsonrpc\":\"2.0\",\"id\":$1,\"error\":{\"code\":$2,\"message\":\"$3\"}}"; }
text() { result "$1" "{\"content\":[{\"type\":\"text\",\"text\":\"$2\"}]}"; }
next() { IFS= read -r line || return; id=${line#*\"id\":}; id=${id%%[!0-9]*}; }
welcome() {
    info='"serverInfo":{"name":"sh","version":"1"}'
    result $1 '{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},'"$info}"
}
discovered() {
    rest='"capabilities":{"tools":{}},"ttlMs":0,"cacheScope":"private"'
    result $1 '{"resultType":"complete","supportedVersions":["2026-07-28"],'"$rest}"
}
probe() { refuse $id -32601 unknown; }
greet() { welcome $id; }
greeted() { :; }
call() { text $id ok; }
serve() {
    while next; do
        case $line in
            *'"server/discover"'*) probe ;;
            *'"initialize"'*) greet ;;
            *'"notifications/initialized"'*) greeted ;;
            *'"tools/call"'*) call ;;
            *'"ping"'*) result $id '{}' ;;
        esac
    done
}
"#;

/// The script goes in a variable, so that errors which quote the command do not quote it.
pub(crate) fn sh(script: &str) -> Command {
    Command::new("sh")
        .args(["-c", r#"eval "$SCRIPT""#])
        .env("SCRIPT", format!("{PRELUDE}\n{script}"))
}

/// The client has no timeouts here, so a test passes only if it notices the real cause.
fn builder() -> ClientBuilder {
    Client::builder()
        .timeout(None)
        .connect_timeout(None)
        .probe_timeout(PATIENCE * 2)
}

/// Fails the test if `work` hangs.
async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work)
        .await
        .expect("it hangs")
}

async fn connect(script: &str) -> Client {
    soon(builder().connect(sh(script))).await.unwrap()
}

async fn call(client: &Client) -> Result<String, Error> {
    soon(client.call_tool("t", ()))
        .await
        .map(|result| result.text())
}

#[track_caller]
fn assert_says(error: &Error, causes: &[&str]) {
    assert!(
        causes.iter().all(|cause| error.to_string().contains(cause)),
        "{causes:?} are not all in: {error}"
    );
}
