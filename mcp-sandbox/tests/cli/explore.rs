//! `describe`, the helps of `call`, and `record` on stdio.

use std::fs;

use mcp_testkit_client::{Client, Command, Revision};
use mcp_testkit_listener::{Listener, MocksFile};
use serde_json::json;

use super::support::{BIN, Finished, run};

const MOCKS: &str = r##"
version: 1
server: { info: { name: library, version: "1.2" }, revisions: 2025-11-25, instructions: Be kind. }
mocks:
  - tool:
      name: find_books
      description: "Finds books.\e[2J\nAll of them."
      annotations: { readOnlyHint: true }
      inputSchema:
        type: object
        required: [query]
        properties:
          query: { type: string, description: What to look for, minLength: 1 }
          limit: { anyOf: [{ type: integer }, { type: "null" }], default: 10 }
          shelf: { $ref: "#/$defs/shelf" }
        $defs:
          shelf:
            type: object
            properties: { side: { enum: [l, r] }, next: { type: array, items: { $ref: "#/$defs/shelf" } } }
    reply: { structured: "{{arguments}}", progress: { progress: 1, total: 2, message: half }, log: { level: info, data: "token=hush-hush" } }
  - tool: borrow
    reply:
      ask: { form: { method: elicitation/create, params: { message: Who?, requestedSchema: { type: object, properties: { card: { type: string }, days: { type: integer } } } } } }
      structured: "{{answers.form}}"
  - { resource: { uri: "books://all", name: all, mimeType: text/plain }, reply: none }
  - { prompt: { name: review, arguments: [{ name: title, required: true }, { name: tone }] }, reply: a }
"##;

fn library() -> Listener {
    let file = MocksFile::parse("m.yaml", MOCKS).unwrap();
    file.configure(Listener::builder())
        .verify_on_drop(false)
        .start()
        .unwrap()
}

async fn run_on(server: &Listener, words: &[&str]) -> Finished {
    run(&[words, &["--url", &server.url()]].concat()).await
}

#[tokio::test]
async fn describe_gives_signatures_and_the_details_of_one_tool() {
    let server = library();
    let all = run_on(&server, &["describe"]).await.stdout;
    for line in [
        "library 1.2\nRevision: 2025-11-25 over http\nCapabilities: ",
        r#"  find_books(query: string, limit?: integer | null = 10, shelf?: {next?: object[], side?: "l" | "r"})  [read-only]"#,
        "      Finds books.\\u001b[2J…\n  borrow()\n",
        "  books://all  (all, text/plain)\n",
        "  review(title, tone?)\n",
    ] {
        assert!(all.contains(line), "{line}\n{all}");
    }
    let one = run_on(&server, &["describe", "find_books"]).await.stdout;
    assert!(
        one.contains(
            "All of them.\n\nArguments\n  query: string  (minLength 1)\n      What to look for\n"
        ),
        "{one}"
    );
    run_on(&server, &["describe", "find_book"])
        .await
        .assert_fails(1, "the nearest is \"find_books\"");
}

#[tokio::test]
async fn call_shows_progress_and_logs_beside_its_result() {
    let done = run_on(&library(), &["call", "tools/call", "find_books", "query=a"]).await;
    assert_eq!(
        done.stderr,
        "progress: 1 of 2: half\nlog: info: token=***\n"
    );
    assert_eq!(done.json()["structuredContent"], json!({ "query": "a" }));
}

#[tokio::test]
async fn call_takes_a_file_or_an_object_among_its_words() {
    let (server, file) = (
        library(),
        tempfile::NamedTempFile::with_suffix(".yaml").unwrap(),
    );
    fs::write(&file, "query: a=b # why\nlimit: 3").unwrap();
    let from_file = format!("--arguments=@{}", file.path().display());
    for words in [
        &[&*from_file][..],
        &[r#"{"query": "a=b"}"#, "limit=3"],
        &[r#"{"query":"a=b","limit":3}"#],
    ] {
        let done = run_on(
            &server,
            &[&["call", "tools/call", "find_books"], words].concat(),
        )
        .await;
        assert_eq!(
            done.json()["structuredContent"],
            json!({ "query": "a=b", "limit": 3 })
        );
    }
    let broken = run_on(
        &server,
        &["call", "tools/call", "find_books", "{'query': 'a=b'}"],
    )
    .await;
    broken.assert_fails(2, "opens like a JSON object but is broken");
    run_on(&server, &["call", "tools/call", "{}"])
        .await
        .assert_fails(2, "needs a name");
}

#[tokio::test]
async fn call_answers_a_form_with_the_types_that_it_asks_for() {
    let server = library();
    let done = run_on(
        &server,
        &[
            "call",
            "tools/call",
            "borrow",
            "--answer=card=12",
            "--answer=days=7",
        ],
    )
    .await;
    assert_eq!(
        done.json()["structuredContent"]["content"],
        json!({ "card": "12", "days": 7 })
    );
    assert_eq!(done.stderr, "form: Who?\n");
    let declined = run_on(
        &server,
        &["call", "tools/call", "borrow", "--answer=decline"],
    )
    .await;
    assert_eq!(
        declined.json()["structuredContent"],
        json!({ "action": "decline" })
    );
}

#[tokio::test]
async fn call_names_the_nearest_for_what_is_misspelt() {
    let server = library();
    for (words, status, hint) in [
        (
            &["tools/call", "findBooks"][..],
            1,
            "no tool \"findBooks\"; the nearest is \"find_books\"",
        ),
        (
            &["tools/call", "find_books", "query=a", "limt=1"],
            0,
            "no argument \"limt\"; the nearest is \"limit\"",
        ),
        (&["prompts/get", "reveiw"], 1, "the nearest is \"review\""),
        (&["tool/list"], 1, "the nearest method is \"tools/list\""),
        (&["borrow"], 1, "call it with `tools/call borrow`"),
    ] {
        run_on(&server, &[&["call"], words].concat())
            .await
            .assert_fails(status, hint);
    }
}

/// `script` gives the command a terminal.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn call_indents_on_a_terminal_and_keeps_every_digit() {
    use mcp_testkit_listener::{Mock, Reply};

    let server = library();
    let result: mcp_testkit_client::RawJson = r#"{"z":[12345678901234567890123,{}],"a":"\u009b"}"#
        .parse()
        .unwrap();
    server.mount(Mock::method("odd").respond(Reply::result(&result)));
    let output = tokio::process::Command::new("script")
        .args(["-qec", "\"$BIN\" call odd --url \"$URL\"", "/dev/null"])
        .envs([("BIN", BIN), ("URL", &server.url())])
        .output();
    let shown = Finished::from(output.await.unwrap())
        .stdout
        .replace('\r', "");
    assert_eq!(
        shown,
        "{\n  \"z\": [\n    12345678901234567890123,\n    {}\n  ],\n  \"a\": \"\\u009b\"\n}\n"
    );
}

#[tokio::test]
async fn record_serves_a_client_that_starts_it() {
    for revision in [Revision::LATEST, Revision::LATEST_HANDSHAKE] {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("tools.json");
        let recorder = Command::new(BIN).args(["record", "--stdio"]).arg(&file);
        let recorder = recorder.args(["--", BIN, "serve", "--stdio", "--fixture", "tools"]);
        let replay = Command::new(BIN)
            .args(["serve", "--stdio", "--mocks"])
            .arg(&file);
        for server in [recorder, replay] {
            let client = Client::builder()
                .revision(revision)
                .connect(server)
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
            client.close().await;
            client.journal().assert_conformant();
        }
    }
}
