//! `serve --control`, `--watch` and `--journal`, and `proxy`.
#![cfg(unix)]

use std::{fs, path::Path};

use mcp_testkit_client::{Client, Revision, model::Change};
use mcp_testkit_listener::Listener;
use mcp_testkit_sandbox::fixtures;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::cli::support::{ServerProcess, run};

fn write_mocks(path: &Path, mocks: Value) -> &str {
    fs::write(path, json!({ "version": 1, "mocks": mocks }).to_string()).unwrap();
    path.to_str().unwrap()
}

async fn echo(client: &Client, arguments: Value) -> String {
    client.call_tool("echo", arguments).await.unwrap().text()
}

#[tokio::test]
async fn the_first_line_has_the_control_apis_url_and_token() {
    assert_eq!(
        ServerProcess::start(&["--fixture", "tools"]).await.control,
        Value::Null
    );
    let given = ServerProcess::start(&["--control", "--control-token", "abc"]).await;
    assert_eq!(given.control["token"], "abc");

    let served = ServerProcess::start(&["--control", "--no-auth"]).await;
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let create = || http.post(served.control["url"].as_str().unwrap());
    assert_eq!(create().send().await.unwrap().status(), 401);
    let token = served.control["token"].as_str().unwrap().to_owned();
    assert_eq!(
        create().bearer_auth(&token).send().await.unwrap().status(),
        201
    );
    let finished = served.interrupt().await;
    assert!(
        finished.status == 0 && !finished.stderr.contains(&token),
        "{finished:?}"
    );
    run(&["serve", "--control", "--control-token", " "])
        .await
        .assert_fails(2, "visible ASCII");
}

#[tokio::test]
async fn an_edit_is_served_and_announced_and_a_broken_one_keeps_the_old_mocks() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mocks.json");
    let name = write_mocks(
        &path,
        json!([{ "tool": "echo", "reply": "old", "expect": 9 }]),
    );
    let mut served = ServerProcess::start(&[
        "--mocks",
        name,
        "--watch",
        "--fixture",
        "tools",
        "--no-auth",
    ])
    .await;
    let mut notes = BufReader::new(served.child.stderr.take().unwrap()).lines();
    let client = Client::connect(served.url()).await.unwrap();
    let mut changes = client.subscribe([Change::Tools]).await.unwrap();

    fs::write(&path, "{ \"version\": 1,\n \"mocks\": [{ \"tol\": 1 }] }").unwrap();
    while !notes
        .next_line()
        .await
        .unwrap()
        .unwrap()
        .contains("mocks.json:2")
    {}
    assert_eq!(echo(&client, json!({})).await, "old");

    // Many editors save by renaming.
    let saved = folder.path().join("saved");
    write_mocks(&saved, json!([{ "tool": "echo", "reply": "new" }]));
    fs::rename(saved, &path).unwrap();
    assert_eq!(changes.recv().await.unwrap(), Change::Tools);
    assert_eq!(
        echo(&client, json!({ "message": "the fixture's" })).await,
        "new"
    );
    assert_eq!(served.interrupt().await.status, 0);
}

#[tokio::test]
async fn the_journal_grows_and_in_the_end_hides_a_secret_that_was_named_late() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal.jsonl");
    let flags = [
        "--fixture",
        "tools",
        "--no-auth",
        "--journal",
        path.to_str().unwrap(),
    ];
    let served = ServerProcess::start(&flags).await;
    let client = Client::builder()
        .revision(Revision::LATEST_HANDSHAKE)
        .connect(served.url())
        .await
        .unwrap();
    let journal = || fs::read_to_string(&path).unwrap();

    echo(&client, json!({ "message": "hunter2-hunter2" })).await;
    assert_eq!(journal().matches("hunter2-hunter2").count(), 2);
    _ = client
        .call_tool("echo", json!({ "password": "hunter2-hunter2" }))
        .await;
    echo(&client, json!({ "message": "last hunter2-hunter2" })).await;
    assert_eq!(journal().matches("hunter2-hunter2").count(), 2);

    assert_eq!(served.interrupt().await.status, 0);
    assert!(!journal().contains("hunter2"));
    assert_eq!(journal().matches("last ***").count(), 2);
    assert!(
        journal()
            .lines()
            .all(|line| serde_json::from_str::<Value>(line).is_ok())
    );
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[tokio::test]
async fn a_server_that_cannot_start_leaves_an_earlier_journal_alone() {
    let (taken, journal) = (
        Listener::start().unwrap(),
        tempfile::NamedTempFile::new().unwrap(),
    );
    fs::write(&journal, "earlier").unwrap();
    let port = taken.address().port().to_string();
    let flags = [
        "serve",
        "--control",
        "--port",
        &port,
        "--journal",
        journal.path().to_str().unwrap(),
    ];
    run(&flags).await.assert_fails(2, "cannot listen");
    assert_eq!(fs::read_to_string(&journal).unwrap(), "earlier");
}

#[tokio::test]
async fn a_proxy_passes_on_what_its_mocks_do_not_answer_and_writes_no_file() {
    let real = Listener::builder()
        .mount(fixtures::tools())
        .start()
        .unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mocks.json");
    let lost = json!({ "fault": { "afterResponder": "reset" } });
    let name = write_mocks(
        &path,
        json!([{ "tool": "echo", "onCall": 1, "reply": lost, "expect": 1 }]),
    );
    let written = fs::read(&path).unwrap();
    let served = ServerProcess::run(&["proxy", "--mocks", name, "--url", &real.url()]).await;
    let client = Client::connect(served.url()).await.unwrap();

    client
        .call_tool("echo", json!({ "message": "a" }))
        .await
        .unwrap_err();
    assert_eq!(echo(&client, json!({ "message": "b" })).await, "b");
    assert_eq!(real.journal().exchanges_of("tools/call").len(), 2);
    assert_eq!(served.interrupt().await.status, 0);
    assert_eq!(
        (
            fs::read(&path).unwrap(),
            fs::read_dir(folder.path()).unwrap().count()
        ),
        (written, 1)
    );
}
