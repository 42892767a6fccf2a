//! `check --save`, whose scenario fails until the server is mended.

use std::{fs, path::Path};

use serde_json::{Value, json};

use super::support::{BIN, run};

const ODD_TEXT: &str = "{{x}}: \"#\u{7f}\u{2028}é";

/// Writes a server with the bugs of these names.
fn write_server(file: &Path, bugs: &[&str]) {
    let tool = |name: &str, property: Value| {
        let schema =
            json!({ "type": "object", "required": ["x"], "properties": { "x": property } });
        json!({ "name": name, "inputSchema": schema, "annotations": { "readOnlyHint": true } })
    };
    let choice = json!({ "type": "string", "enum": ["a", ODD_TEXT] });
    let mut mocks = Vec::new();
    for (name, bug) in [
        (
            "internal",
            json!({ "error": { "code": -32603, "message": "boom" } }),
        ),
        ("hang", json!({ "fault": "hang" })),
        (
            "progress",
            json!({ "text": "ok", "progress": [{ "progress": 2 }, { "progress": 1 }] }),
        ),
        (
            "shape",
            json!({ "result": { "content": [{ "type": "text" }] } }),
        ),
        (
            "noise",
            json!({ "text": "ok", "fault": { "stdoutNoise": "debug" } }),
        ),
    ] {
        let reply = if bugs.contains(&name) {
            bug
        } else {
            json!({ "toolError": "no" })
        };
        let when = json!({ "arguments": { "x": ODD_TEXT } });
        mocks.push(json!({ "tool": tool(name, choice.clone()), "when": when, "reply": reply }));
        mocks.push(json!({ "tool": name, "reply": "ok" }));
    }
    let mut list = json!({ "type": "array" });
    if !bugs.contains(&"host") {
        list["items"] = json!({ "type": "integer" });
    }
    mocks.push(json!({ "tool": tool("list", list), "reply": "ok" }));
    let text = json!({ "version": 1, "server": { "checkSchemas": true }, "mocks": mocks });
    fs::write(file, text.to_string()).unwrap();
}

/// The names of the tests in `saved` that fail, against the server that the file itself names.
async fn failing(saved: &str) -> Vec<String> {
    let report = run(&["test", saved, "--json"]).await.json();
    let tests = report["tests"].as_array().unwrap().iter();
    let failed = tests.filter(|test| test["status"] != "passed");
    let mut names = Vec::from_iter(failed.map(|test| test["name"].as_str().unwrap().to_owned()));
    names.sort();
    names
}

async fn assert_fails_until_mended(name: &str, bugs: &[&str], tests: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    let (mocks, saved) = (folder.path().join("mocks.json"), folder.path().join(name));
    let saved = saved.to_str().unwrap();
    let check = [
        "check",
        "--save",
        saved,
        "--host=vscode",
        "--timeout=3s",
        "--",
        BIN,
        "serve",
        "--stdio",
        "--mocks",
        mocks.to_str().unwrap(),
    ];
    write_server(&mocks, bugs);
    run(&check)
        .await
        .assert_fails(1, "fails until the errors are mended");
    for mended in 0..=bugs.len() {
        write_server(&mocks, &bugs[mended..]);
        assert_eq!(
            failing(saved).await,
            tests[mended..],
            "{}",
            fs::read_to_string(saved).unwrap()
        );
    }
    let before = fs::read(saved).unwrap();
    run(&check)
        .await
        .assert_fails(0, "there is no error to save");
    assert_eq!(fs::read(saved).unwrap(), before);
}

#[tokio::test]
async fn a_fault_of_one_call_becomes_that_call() {
    let tests = [
        "hang: tool \"hang\"",
        "internal-error: tool \"internal\"",
        "malformed-result: tool \"shape\"",
        "progress: tool \"progress\"",
    ];
    assert_fails_until_mended(
        "bugs.yaml",
        &["hang", "internal", "shape", "progress"],
        &tests,
    )
    .await;
}

#[tokio::test]
async fn any_other_fault_is_checked_for_again() {
    let tests = [
        "array-without-items: tool \"list\"",
        "stdout-noise: tool \"noise\"",
    ];
    assert_fails_until_mended("bugs.json", &["host", "noise"], &tests).await;
}

#[tokio::test]
async fn a_suite_of_the_users_own_is_not_replaced() {
    let file = tempfile::NamedTempFile::with_suffix(".yaml").unwrap();
    fs::write(&file, "tests: []").unwrap();
    let refused = run(&["check", "--save", file.path().to_str().unwrap(), "--", BIN]).await;
    refused.assert_fails(2, "which `check` has not written");
}
