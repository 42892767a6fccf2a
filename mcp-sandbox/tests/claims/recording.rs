//! The limits of a recording, and of the drift check that reads one.

use std::{fs, path::PathBuf};

use mcp_testkit_client::{
    Client, Limits,
    model::{Progress, Tool},
};
use mcp_testkit_listener::{Listener, Mock, Reply};
use mcp_testkit_sandbox::{drift::DriftCheck, recording::Recording};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{MIB, assert_says, in_session};

/// A real server with one mock, and the path for its recording.
struct Setup {
    real: Listener,
    file: PathBuf,
    _folder: TempDir,
}

impl Setup {
    fn new(mock: Mock) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            real: Listener::builder().mount(mock).start().unwrap(),
            file: folder.path().join("recording.json"),
            _folder: folder,
        }
    }

    async fn record(&self) -> Recording {
        let recording = Recording::record_once(&self.file, self.real.url());
        recording.await.unwrap()
    }
}

async fn count_progress(server: &Listener) -> usize {
    let client = Client::connect(server.url()).await.unwrap();
    let (client, mut progress) = client.with_progress();
    client.call_tool("work", ()).await.unwrap();
    progress.drain().len()
}

#[tokio::test]
async fn all_progress_of_a_call_is_passed_on_and_1000_steps_are_recorded() {
    let reply = (1..=1_005).fold(Reply::text("done"), |reply, step| {
        reply.after_progress(Progress::new(step.into(), None))
    });
    let setup = Setup::new(Mock::tool("work").respond(reply));
    let recording = setup.record().await;
    assert_eq!(count_progress(&recording).await, 1_005);
    recording.finish().unwrap();

    let replay = Recording::replay(&setup.file).unwrap();
    assert_eq!(count_progress(&replay).await, 1_000);
}

#[tokio::test]
async fn the_clients_of_a_recording_may_declare_32_sets_of_capabilities() {
    let setup = Setup::new(Mock::tool("work").respond(Reply::text("done")));
    let recording = setup.record().await;
    let call_as = async |number: usize| {
        let builder = in_session().extension(&format!("com.example/number{number}"), json!({}));
        let client = builder.connect(recording.url()).await?;
        client.call_tool("work", ()).await
    };
    for number in 1..=32 {
        call_as(number).await.unwrap();
    }
    assert_says(call_as(33).await.unwrap_err(), "more than 32 sets");
}

#[tokio::test]
#[ignore = "it moves 64 MiB, which takes half a minute in a debug build"]
async fn a_call_that_would_add_over_64_mib_is_left_out_and_reported() {
    let setup = Setup::new(Mock::tool("work").respond(Reply::text("a".repeat(64 * MIB))));
    let limits = Limits::default().with_message_bytes(80 * MIB);
    let builder = Client::builder().limits(limits).timeout(None);
    let recording = Recording::builder(&setup.file).client(builder.clone());
    let recording = recording.record_once(setup.real.url()).await.unwrap();

    let client = builder.connect(recording.url()).await.unwrap();
    client.call_tool("work", ()).await.unwrap();
    assert_says(recording.finish().unwrap_err(), "may add 64 MiB");
    assert!(fs::read(&setup.file).unwrap().len() < MIB);
}

#[tokio::test]
async fn drift_lists_1000_breaking_changes_of_a_schema() {
    let tool = |kind: &str| {
        let members = (0..1_010).map(|number| (format!("key{number}"), json!({ "type": kind })));
        let schema = json!({ "type": "object", "properties": Value::from_iter(members) });
        Tool::new("work").with_input_schema(schema)
    };
    let setup = Setup::new(Mock::tool(tool("integer")));
    let file = json!({ "version": 1, "tools": [tool("string")] });
    fs::write(&setup.file, file.to_string()).unwrap();

    let drift = DriftCheck::new(&setup.file).run(setup.real.url()).await;
    let drift = drift.unwrap();
    let mut breaking = drift.findings().iter().filter(|it| it.is_breaking());
    assert_says(breaking.nth(1_000).unwrap(), "more changes than are listed");
    assert!(breaking.next().is_none());
}

#[tokio::test]
async fn drift_lists_20_differences_of_a_repeated_call_and_counts_the_rest() {
    let reply = |value: u8| {
        let members = Value::from_iter((0..25).map(|number| (format!("key{number}"), value)));
        Reply::result(json!({ "content": [], "structuredContent": members }))
    };
    let setup = Setup::new(Mock::tool("work").respond(reply(1)).then(reply(2)));
    let recording = setup.record().await;
    let client = Client::connect(recording.url()).await.unwrap();
    client.call_tool("work", ()).await.unwrap();
    recording.finish().unwrap();

    let check = DriftCheck::new(&setup.file).repeat_calls();
    let drift = check.run(setup.real.url()).await.unwrap();
    assert_eq!(drift.findings().len(), 21);
    assert_eq!(drift.findings()[20].message(), "and 5 more");
}

#[tokio::test]
async fn the_recorded_progress_of_a_call_may_have_1_mib() {
    let reply = (1..=11).fold(Reply::text("done"), |reply, step| {
        reply.after_progress(Progress::new(step.into(), None).with_message("a".repeat(100_000)))
    });
    let setup = Setup::new(Mock::tool("work").respond(reply));
    let recording = setup.record().await;
    assert_eq!(count_progress(&recording).await, 11);
    recording.finish().unwrap();

    let replay = Recording::replay(&setup.file).unwrap();
    assert_eq!(count_progress(&replay).await, 10);
}

#[tokio::test]
async fn a_drift_report_shows_no_secret() {
    let mock = Mock::tool("work").respond(Reply::text("done"));
    let setup = Setup::new(mock.then(Reply::text("password=hunter2")));
    let recording = setup.record().await;
    let client = Client::connect(recording.url()).await.unwrap();
    client.call_tool("work", ()).await.unwrap();
    recording.finish().unwrap();

    let check = DriftCheck::new(&setup.file).repeat_calls();
    let drift = check.run(setup.real.url()).await.unwrap();
    assert_says(&drift, "password=***");
    assert!(!format!("{drift} {drift:?}").contains("hunter2"));
}
