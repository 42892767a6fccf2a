//! Tasks in `call`, `test`, `load` and `bridge`.

use mcp_testkit_client::{Answers, Client, Command};
use mcp_testkit_listener::{Listener, Revision, model::Answer};
use mcp_testkit_sandbox::fixtures;
use serde_json::json;

use crate::cli::support::{BIN, run};

const DESIGNS: [Revision; 2] = [Revision::V2025_11_25, Revision::V2026_07_28];

fn everything() -> Listener {
    Listener::builder()
        .strict()
        .mount(fixtures::everything())
        .start()
        .unwrap()
}

#[tokio::test]
async fn call_shows_the_states_of_a_task_and_its_error() {
    let (server, tool) = (everything(), "protocol_error_job");
    for revision in DESIGNS.map(Revision::as_str) {
        let finished = run(&[
            "call",
            "tools/call",
            tool,
            "--protocol",
            revision,
            "--url",
            &server.url(),
        ])
        .await;
        finished.assert_fails(1, "task: working\ntask: failed: The job broke down\n");
    }
}

#[tokio::test]
async fn a_scenario_runs_a_task_as_a_test_and_under_load() {
    let (server, folder) = (everything(), tempfile::tempdir().unwrap());
    let step = json!({
        "tool": "test_tool_with_task",
        "answers": { "elicitation": { "name": "Ada" } },
        "expect": { "text": "Hello, Ada!" },
    });
    let file = folder.path().join("task.json");
    let scenario = json!({ "version": 1, "tests": [{ "name": "greets", "steps": [step] }] });
    std::fs::write(&file, scenario.to_string()).unwrap();
    let (file, url) = (file.to_str().unwrap(), server.url());
    for revision in DESIGNS.map(Revision::as_str) {
        for command in [
            &["test", file][..],
            &["load", "--path", file, "--users", "2", "--iterations", "2"],
        ] {
            let before = server.tasks().len();
            let finished = run(&[command, &["--protocol", revision, "--url", &url]].concat()).await;
            assert!(
                finished.status == 0 && server.tasks().len() > before,
                "{finished:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_task_and_its_questions_cross_the_bridge() {
    let server = everything();
    for revision in DESIGNS {
        let answers = Answers::new().elicitation(Answer::accept(json!({ "confirm": true })));
        let builder = Client::builder()
            .strict()
            .revision(revision)
            .handler(answers);
        let client = builder
            .connect(Command::new(BIN).args(["bridge", &server.url()]))
            .await
            .unwrap();
        let mut task = client
            .start_task("confirm_delete", json!({ "filename": "a" }))
            .await
            .unwrap();
        assert_eq!(task.wait().await.unwrap().text(), "Deleted a.");
        let mut task = client
            .start_task("slow_compute", json!({ "seconds": 60 }))
            .await
            .unwrap();
        task.cancel().await.unwrap();
        assert_eq!(
            task.wait().await.unwrap_err().to_string(),
            "the task was cancelled"
        );
    }
}
