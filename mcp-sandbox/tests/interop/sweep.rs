//! `check-client` on agents that are built on the official SDKs.

use serde_json::Value;
use tokio::process::Command;

use crate::peers::installed;

const BIN: &str = env!("CARGO_BIN_EXE_mcp-testkit");

async fn assert_clean(interpreter: &str, script: &str, arguments: &[&str], transport: &str) {
    let mocks = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &mocks,
        r#"{ "version": 1, "mocks": [{ "tool": "pay", "reply": "5 €" }] }"#,
    )
    .unwrap();
    let mut command = Command::new(BIN);
    command
        .args(["check-client", "--json", "--mocks"])
        .arg(mocks.path())
        .arg("--");
    command
        .args([installed(interpreter), installed(script)])
        .args(arguments);
    let output = command.output().await.unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(output.status.success(), "{report:#}");
    assert_eq!(report["transport"], transport);
    let cases = report["cases"].as_array().unwrap();
    assert!(
        cases.len() > 50 && cases.iter().all(|case| case["outcome"] != "notReached"),
        "{report:#}"
    );
}

#[tokio::test]
#[ignore = "needs the peers"]
async fn the_typescript_client_has_no_error_over_http() {
    assert_clean("bin/node", "agent.ts", &["legacy", "{url}"], "http").await;
}

#[tokio::test]
#[ignore = "needs the peers"]
async fn the_python_client_has_no_error_over_stdio() {
    assert_clean(
        "venv/bin/python",
        "agent.py",
        &["auto", BIN, "bridge", "{url}"],
        "stdio",
    )
    .await;
}
