//! Tasks with the reference server and the TypeScript SDK, on either side.

use mcp_testkit_client::{
    Answers, Client, Error, TransportKind,
    model::{Answer, TaskStatus},
};
use mcp_testkit_listener::Listener;
use mcp_testkit_sandbox::fixtures;
use serde_json::{Value, json};

use crate::peers::{Sdk, Server, patient_client};

async fn connect(server: &Server, form: Value) -> Client {
    let answers = Answers::new().elicitation(Answer::accept(form));
    patient_client()
        .handler(answers)
        .connect(server.target())
        .await
        .unwrap()
}

async fn assert_cancels(client: &Client, tool: &str, arguments: Value) {
    let mut task = client.start_task(tool, arguments).await.unwrap();
    assert_eq!(task.state().await.unwrap().status(), TaskStatus::Working);
    task.cancel().await.unwrap();
    assert!(matches!(task.wait().await, Err(Error::TaskCancelled(_))));
}

#[tokio::test]
#[ignore = "needs the peers; .ci/run runs it"]
async fn our_client_runs_the_older_design_on_the_reference_server() {
    const TOOL: &str = "simulate-research-query";
    let on = async |transport| {
        let server = Server::everything(transport).await;
        let client = connect(&server, json!({ "interpretation": "snake" })).await;
        let ambiguous = json!({ "topic": "python", "ambiguous": true });
        let by_hand = async {
            let mut task = client.start_task(TOOL, &ambiguous).await.unwrap();
            assert!(task.question().await.unwrap().params()["message"].is_string());
            task.answer(Answer::accept(json!({ "interpretation": "comedy" })))
                .await
                .unwrap();
            task.wait().await
        };
        let (by_hand, followed) = tokio::join!(by_hand, client.call_tool(TOOL, &ambiguous));
        assert!(by_hand.unwrap().text().contains("comedy"));
        assert!(followed.unwrap().text().contains("snake"));
        client.journal().assert_conformant();
        assert_cancels(&client, TOOL, json!({ "topic": "rust" })).await;
        client.journal().assert_conformant();
    };
    tokio::join!(
        on(TransportKind::Http),
        on(TransportKind::Sse),
        on(TransportKind::Stdio)
    );
}

#[tokio::test]
#[ignore = "needs the peers; .ci/run runs it"]
async fn our_client_runs_the_extension_on_the_typescript_sdk() {
    for transport in [TransportKind::Http, TransportKind::Stdio] {
        let server = Server::with_tasks(transport).await;
        let client = connect(&server, json!({ "name": "Ada" })).await;
        assert!(
            client
                .call_tool("greet", ())
                .await
                .unwrap()
                .text()
                .contains("Ada")
        );
        assert_eq!(
            client.call_tool("fail", ()).await.unwrap_err().message(),
            "broken"
        );
        assert_cancels(&client, "wait", json!({})).await;
        client.journal().assert_conformant();
    }
}

#[tokio::test]
#[ignore = "needs the peers; .ci/run runs it"]
async fn the_typescript_sdk_runs_the_extension_on_our_listener() {
    let server = Listener::builder()
        .strict()
        .mount(fixtures::everything())
        .start()
        .unwrap();
    let ended = Sdk::TypeScript
        .run_script("task_client", &server.url())
        .await;
    assert_eq!(ended[0]["result"]["content"][0]["text"], "Deleted a.");
    assert_eq!(
        (&ended[1]["status"], &ended[1]["result"]["isError"]),
        (&json!("completed"), &json!(true))
    );
    assert_eq!(ended[2]["error"]["code"], -32603);
    assert_eq!(ended[3]["status"], "cancelled");
}

#[tokio::test]
#[ignore = "needs the peers; .ci/run runs it"]
async fn the_first_typescript_sdk_runs_the_older_design_on_our_listener() {
    let server = Listener::builder()
        .mount(fixtures::everything())
        .start()
        .unwrap();
    let ended = Sdk::TypeScript
        .run_script("older_task_client", &server.url())
        .await;
    assert_eq!(
        ended[0]["result"]["content"][0]["text"], "Deleted a.",
        "{ended}"
    );
    assert_eq!(
        ended[1]["result"]["content"][0]["text"],
        "The job took 0 s."
    );
    assert_eq!(server.tasks().len(), 2);
    // Its `shared/protocol.js` sends a handler's result as it is, with no name of the task.
    let deviations = server.journal().deviations();
    assert_eq!(
        Vec::from_iter(deviations.iter().map(|it| it.rule())),
        ["related-task"]
    );
}
