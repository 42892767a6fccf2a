//! `check-client`, on our own command and on shell scripts around it.
#![cfg(unix)]

use std::{fs, path::PathBuf};

use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;

use crate::cli::support::{BIN, Finished};

/// A client that ends by itself in every case.
const CALL: &str = r#""$BIN" call tools/call pay --timeout 5s --url "$MCP_URL""#;

struct Setup(TempDir);

impl Setup {
    fn new() -> Self {
        let setup = Self(tempfile::tempdir().unwrap());
        let mocks = r#"{ "version": 1, "mocks": [{ "tool": "pay", "reply": "5 €" }] }"#;
        fs::write(setup.path("mocks.json"), mocks).unwrap();
        setup
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, flags: &str, script: &str) -> Command {
        let mut command = Command::new(BIN);
        command
            .args(["check-client", "--mocks", "mocks.json"])
            .args(flags.split_whitespace());
        command
            .args(["--", "sh", "-c", script])
            .env("BIN", BIN)
            .current_dir(&self.0);
        command
    }

    async fn sweep(&self, flags: &str, script: &str) -> Finished {
        self.command(flags, script).output().await.unwrap().into()
    }
}

fn findings(finished: &Finished) -> Vec<String> {
    let line = |it: &Value| {
        format!(
            "{} {}",
            it["rule"].as_str().unwrap(),
            it["subject"].as_str().unwrap()
        )
    };
    finished.json()["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

#[tokio::test]
async fn a_client_that_spawns_a_bridge_meets_the_faults_of_stdio() {
    let script = r#""$BIN" call tools/call pay --timeout 10s -- "$BIN" bridge {url}"#;
    let flags = "--json --case stderrFlood@call,stdoutNoise@call,drip@call,cutAfter@call";
    let finished = Setup::new().sweep(flags, script).await;
    let report = finished.json();
    assert_eq!(
        (finished.status, &report["transport"]),
        (0, &"stdio".into()),
        "{finished:?}"
    );
    let outcomes = report["cases"]
        .as_array()
        .unwrap()
        .iter()
        .map(|case| &case["outcome"]);
    assert_eq!(
        Vec::from_iter(outcomes),
        ["failed", "survived", "survived", "survived"]
    );
}

#[tokio::test]
async fn a_client_that_does_not_read_its_servers_standard_error_hangs() {
    let initialize = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"a","version":"1"}}}"#;
    let script = format!(
        r#"mkfifo in$$ out$$ err$$; exec 3<>in$$ 4<>out$$ 5<>err$$
        "$BIN" bridge "$MCP_URL" <&3 >&4 2>&5 &
        echo '{initialize}' >&3; read -r answer <&4"#
    );
    let finished = Setup::new()
        .sweep("--json --timeout 5s --case stderrFlood,crlf", &script)
        .await;
    assert_eq!(findings(&finished), [r#"hang fault "stderrFlood""#]);
}

#[tokio::test]
async fn a_signal_or_a_panic_is_a_crash_and_an_exit_status_is_not() {
    let setup = Setup::new();
    for (ending, is_crash) in [
        ("kill -s KILL $$", true),
        ("exit 139", true),
        (
            "{ echo \"thread 'main' panicked at a.rs\" >&2; exit 101; }",
            true,
        ),
        ("exit 101", false),
    ] {
        let finished = setup
            .sweep("--json --case reset@call", &format!("{CALL} || {ending}"))
            .await;
        let expected = Vec::from_iter(is_crash.then_some(r#"crash fault "reset""#));
        assert_eq!(findings(&finished), expected, "{ending}");
        assert_eq!(finished.status, i32::from(is_crash));
    }
}

#[tokio::test]
async fn a_finding_is_reproduced_by_its_command_written_as_junit_and_can_be_allowed() {
    let (setup, retries) = (Setup::new(), format!("{CALL} || {CALL}"));
    let finished = setup
        .sweep("--json --junit report.xml --case server_error", &retries)
        .await;
    finished.assert_fails(1, "1 error(s)");
    assert_eq!(findings(&finished), [r#"repeats-call fault "serverError""#]);
    let junit = quick_junit::Report::deserialize_from_str(
        &fs::read_to_string(setup.path("report.xml")).unwrap(),
    )
    .unwrap();
    assert_eq!((junit.tests, junit.failures), (4, 1));

    let command = finished.json()["findings"][0]["reproduce"]
        .as_str()
        .unwrap()
        .replacen("mcp-testkit", BIN, 1);
    let mut again = Command::new("sh");
    again
        .args(["-c", &command])
        .env("BIN", BIN)
        .current_dir(&setup.0);
    let again = Finished::from(again.output().await.unwrap());
    assert!(
        again.status == 1
            && again.stdout.contains("REPEATS-CALL")
            && again.stdout.contains("1 case(s)"),
        "{again:?}"
    );

    let flags = "--case serverError --allow repeats-call:";
    assert_eq!(
        setup
            .sweep(&format!("{flags}serverError"), &retries)
            .await
            .status,
        0
    );
    assert_eq!(
        setup.sweep(&format!("{flags}reset"), &retries).await.status,
        1
    );
    setup
        .sweep(&format!("{flags}resett"), &retries)
        .await
        .assert_fails(2, r#"the nearest is "reset""#);
}

#[tokio::test]
async fn a_first_run_that_fails_stops_the_sweep_and_says_why() {
    let setup = Setup::new();
    let finished = setup
        .sweep("", "echo run >> runs; echo no API key >&2; exit 7")
        .await;
    finished.assert_fails(
        3,
        "with no fault, the client exited with status 7\nno API key",
    );
    assert_eq!(fs::read_to_string(setup.path("runs")).unwrap(), "run\n");
    setup
        .sweep("", "true")
        .await
        .assert_fails(3, "sent nothing to the mock");
    let swallows = CALL.replace("pay", "pey") + "; true";
    setup
        .sweep("", &swallows)
        .await
        .assert_fails(3, "no mock matches tools/call pey");
}

#[cfg(target_os = "linux")]
fn assert_all_gone(ids: &str) {
    assert!(ids.lines().count() >= 2, "{ids}");
    for id in ids.lines() {
        assert!(
            !PathBuf::from(format!("/proc/{id}")).exists(),
            "{id} lives on"
        );
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn no_process_outlives_a_sweep_or_its_interruption() {
    use std::process::Stdio;

    use crate::cli::support::interrupt;

    let litter = "sleep 600 & echo $! >> ids; setsid sleep 600 & echo $! >> ids";
    let setup = Setup::new();
    let finished = setup
        .sweep(
            "--json --timeout 5s --case reset@call",
            &format!("{litter}; {CALL} || wait"),
        )
        .await;
    assert_eq!(findings(&finished), [r#"hang fault "reset""#]);
    assert_all_gone(&fs::read_to_string(setup.path("ids")).unwrap());

    let setup = Setup::new();
    assert!(
        Command::new("mkfifo")
            .arg(setup.path("started"))
            .status()
            .await
            .unwrap()
            .success()
    );
    let mut command = setup.command("", &format!("{litter}; echo > started; wait"));
    let child = command.stderr(Stdio::piped()).spawn().unwrap();
    fs::read(setup.path("started")).unwrap();
    interrupt(child).await.assert_fails(3, "interrupted");
    assert_all_gone(&fs::read_to_string(setup.path("ids")).unwrap());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_child_that_the_shell_left_to_the_sweep_is_spared() {
    let setup = Setup::new();
    let script = r#"exec "$0" check-client --mocks mocks.json -- true 2> >(sort)"#;
    let output = Command::new("bash")
        .args(["-c", script, env!("CARGO_BIN_EXE_mcp-testkit")])
        .current_dir(setup.path(""))
        .output();
    let sorted = String::from_utf8(output.await.unwrap().stdout).unwrap();
    assert!(sorted.contains("sent nothing to the mock"), "{sorted}");
}

#[tokio::test]
async fn a_secret_from_the_environment_is_masked() {
    let setup = Setup::new();
    let mut command = setup.command("", "echo bad $MY_API_KEY >&2; exit 1");
    let output = command.env("MY_API_KEY", "zq81-k3j4-h5g6").output();
    let said = String::from_utf8(output.await.unwrap().stderr).unwrap();
    assert!(said.contains("bad ***"), "{said}");
}
