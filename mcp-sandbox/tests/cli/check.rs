//! `check`, and the `--arguments` of `call` that reproduce its findings.

use std::{fs, path::Path};

use mcp_testkit_client::check::rule_names;
use quick_junit::TestCaseStatus;
use serde_json::{Value, json};

use super::support::{BIN, Finished, ServerProcess, run};

/// Writes a server whose read-only tool fails on one text, and which also has one that writes.
fn write_mocks(folder: &Path) -> String {
    let schema = json!({ "type": "object", "required": ["text"], "properties": { "text": { "type": "string", "enum": ["a", "it's $HOME"] } } });
    let read = json!({ "name": "read <it>", "inputSchema": schema, "annotations": { "readOnlyHint": true } });
    let mocks = json!([
        { "tool": read, "when": { "arguments": { "text": "it's $HOME" } }, "reply": { "error": { "code": -32603, "message": "boom" } } },
        { "tool": "read <it>", "reply": "ok" },
        { "tool": { "name": "write", "inputSchema": { "type": "object" } }, "reply": "ok" },
    ]);
    let path = folder.join("my mocks.json");
    let file = json!({ "version": 1, "server": { "checkSchemas": true }, "mocks": mocks });
    fs::write(&path, file.to_string()).unwrap();
    path.to_str().unwrap().to_owned()
}

async fn check(mocks: &str, flags: &[&str]) -> Finished {
    run(&[
        &["check"],
        flags,
        &["--", BIN, "serve", "--stdio", "--mocks", mocks],
    ]
    .concat())
    .await
}

#[tokio::test]
async fn a_finding_is_in_the_json_and_the_junit_and_its_command_reproduces_it() {
    let folder = tempfile::tempdir().unwrap();
    let junit = folder.path().join("report.xml");
    let flags = ["--json", "--seed", "7", "--junit", junit.to_str().unwrap()];
    let done = check(&write_mocks(folder.path()), &flags).await;
    done.assert_fails(1, "found 1 error(s)");

    let report = done.json();
    let finding = &report["findings"][0];
    assert_eq!(report["seed"], 7);
    assert_eq!(
        ["rule", "severity", "subject", "arguments"].map(|key| finding[key].clone()),
        [
            json!("internal-error"),
            json!("error"),
            json!("tool \"read <it>\""),
            json!({ "text": "it's $HOME" })
        ]
    );
    assert_eq!(report["tools"][0]["skipped"], false);
    assert_eq!(
        (&report["tools"][1]["skipped"], &report["tools"][1]["calls"]),
        (&json!(true), &json!(0))
    );

    let xml =
        quick_junit::Report::deserialize_from_str(&fs::read_to_string(junit).unwrap()).unwrap();
    let cases = &xml.test_suites[0].test_cases;
    assert_eq!((xml.tests, xml.failures), (4, 1));
    assert_eq!(cases[1].name.as_str(), finding["subject"]);
    assert!(matches!(cases[2].status, TestCaseStatus::Skipped { .. }));
    assert_eq!(cases[3].name.as_str(), "not reached");

    #[cfg(unix)]
    {
        let mut shell = tokio::process::Command::new("/bin/sh");
        shell.args(["-c", finding["reproduce"].as_str().unwrap()]);
        let again = shell.env("PATH", Path::new(BIN).parent().unwrap()).output();
        Finished::from(again.await.unwrap()).assert_fails(1, "boom");
    }
}

#[tokio::test]
async fn flags_decide_the_verdict() {
    let folder = tempfile::tempdir().unwrap();
    let mocks = write_mocks(folder.path());
    let cases: [(&[&str], i32); 5] = [
        (&["--allow", "internal-error:read <it>"], 0),
        (&["--allow", "internal-error:write"], 1),
        (&["--calls", "none"], 0),
        (&["--calls", "none", "--host", "OpenAI"], 1),
        (&["--calls", "all", "--skip-tool", "read <it>"], 0),
    ];
    for (flags, status) in cases {
        let done = check(&mocks, flags).await;
        assert_eq!(done.status, status, "{flags:?}: {done:?}");
    }
    check(&mocks, &["--allow", "crahs"])
        .await
        .assert_fails(2, "the nearest is `crash`");
    check(&mocks, &["--host", "emacs"])
        .await
        .assert_fails(2, "vscode");
    check(&mocks, &["--tool", "wirte"])
        .await
        .assert_fails(2, "\"write\"");
    check(&mocks, &["--junit", "no/such/folder.xml"])
        .await
        .assert_fails(2, "cannot write");
    run(&["check", "--", "no-such-program"])
        .await
        .assert_fails(3, "not found");
}

#[tokio::test]
async fn our_own_fixtures_have_no_error_and_a_token_stays_out_of_the_report() {
    let server = ServerProcess::start(&["--fixture", "everything"]).await;
    let authorization = server.entry["headers"]["Authorization"].as_str().unwrap();
    let header = format!("Authorization: {authorization}");
    let done = run(&[
        "check",
        "--calls",
        "all",
        // This one fails on purpose.
        "--skip-tool",
        "protocol_error_job",
        "--url",
        server.url(),
        "--header",
        &header,
    ])
    .await;
    assert_eq!(done.status, 0, "{done:?}");
    assert!(
        done.stdout.contains("--header 'Authorization: ***'"),
        "{done:?}"
    );
    assert!(
        !done
            .stdout
            .contains(authorization.trim_start_matches("Bearer "))
    );
}

#[tokio::test]
async fn call_takes_its_arguments_as_json() {
    let server = ["--", BIN, "serve", "--stdio", "--fixture", "tools"];
    let call = async |words: &[&str]| {
        run(&[&["call", "tools/call", "sum"], words, &server].concat()).await
    };
    let result: Value = call(&["--arguments", r#"{"numbers":[1,2]}"#]).await.json();
    assert_eq!(result["content"][0]["text"], "3");
    call(&["--arguments", "[1]"])
        .await
        .assert_fails(2, "must be a JSON object");
    call(&["--arguments", "{numbers:1}"])
        .await
        .assert_fails(2, "is not JSON");
    call(&["a=1", "--arguments", "{}"])
        .await
        .assert_fails(2, "either");
}

#[test]
fn the_manual_has_every_rule() {
    let manual = include_str!("../../../docs/check.md");
    for rule in rule_names() {
        assert!(manual.contains(&format!("| `{rule}`")), "{rule}");
    }
}
