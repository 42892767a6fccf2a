//! The suites in `examples/scenarios` against their servers, as functional tests and under load.

use serde_json::Value;
use tokio::process::Command;

use crate::peers::installed;

/// Runs the command on the suite `name` with a scratch folder, and gives its JSON report.
async fn report_of(words: &[&str], name: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let programs = ["bin", "node_modules/.bin"].map(installed);
    let path = std::env::join_paths(programs.into_iter().chain(["/usr/bin".into()])).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_mcp-testkit"))
        .args(words)
        .arg(format!(
            "{}/../examples/scenarios/{name}.yaml",
            env!("CARGO_MANIFEST_DIR")
        ))
        .args(["--json", "--timeout=90s", "--var"])
        .arg(format!("folder={}", folder.path().display()))
        .env("PATH", path)
        .output()
        .await
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success(),
        "{printed}{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_str(&printed).unwrap()
}

async fn assert_passes_both_ways(name: &str, tests: usize) {
    let report = report_of(&["test", "--protocol=all"], name).await;
    // Both servers speak the four revisions that have a handshake.
    assert_eq!(
        report["tests"].as_array().unwrap().len(),
        tests * 4,
        "{report}"
    );

    let report = report_of(&["load", "--users=3", "--iterations=20", "--path"], name).await;
    assert!(
        report["calls"].as_u64() > Some(150) && report["errors"] == 0,
        "{report}"
    );
}

#[tokio::test]
#[ignore = "needs the peers; .ci/run runs it"]
async fn server_memory() {
    assert_passes_both_ways("memory", 6).await;
}

#[tokio::test]
#[ignore = "needs the peers; .ci/run runs it"]
async fn server_filesystem() {
    assert_passes_both_ways("filesystem", 5).await;
}
