//! The manual's fixtures for pytest and vitest, each running its tests in parallel.

use std::path::Path;

use tokio::{process::Command, time::timeout};

use crate::peers::{PATIENCE, installed};

/// Runs a test runner among the peers, with our command on its `PATH`, and gives its output.
async fn run_tests(interpreter: &str, arguments: &[&str]) -> String {
    let own_folder = Path::new(env!("CARGO_BIN_EXE_mcp-testkit"))
        .parent()
        .unwrap();
    let path = format!(
        "{}:{}",
        own_folder.display(),
        std::env::var("PATH").unwrap()
    );
    let mut command = Command::new(installed(interpreter));
    command
        .args(arguments)
        .current_dir(installed(""))
        .env("PATH", path)
        .env("NO_COLOR", "1");
    let output = timeout(PATIENCE, command.kill_on_drop(true).output())
        .await
        .unwrap()
        .unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{text}");
    text
}

#[tokio::test]
#[ignore = "needs the peers"]
async fn pytest_runs_the_manuals_example_on_two_workers() {
    let output = run_tests(
        "venv/bin/python",
        &["-m", "pytest", "-n", "2", "test_weather.py"],
    )
    .await;
    assert!(output.contains("4 passed"), "{output}");
}

#[tokio::test]
#[ignore = "needs the peers"]
async fn vitest_runs_the_manuals_example_concurrently() {
    let arguments = [
        "node_modules/.bin/vitest",
        "run",
        "--testTimeout=60000",
        "weather.test.ts",
    ];
    let output = run_tests("bin/node", &arguments).await;
    assert!(output.contains("4 passed"), "{output}");
}
