//! Recording and replaying tasks and log messages.

use mcp_testkit_client::{Answers, Client, Revision};
use mcp_testkit_listener::{
    Gate, Listener, Mock, Reply, RpcError,
    model::{Answer, LogLevel, LogMessage, Question, TaskStatus},
    responders::from_fn,
};
use mcp_testkit_sandbox::{
    drift::DriftCheck,
    recording::{Proxy, Recording},
};
use serde_json::json;

use super::{RecordingSetup, serve};

const DESIGNS: [Revision; 2] = [Revision::V2025_11_25, Revision::V2026_07_28];

async fn connect(server: &Listener, revision: Revision) -> Client {
    let answers = Answers::new().elicitation(Answer::accept(json!({ "name": "Ada" })));
    let builder = Client::builder()
        .strict()
        .revision(revision)
        .handler(answers);
    builder.connect(server.url()).await.unwrap()
}

#[tokio::test]
async fn a_task_is_recorded_and_replayed_between_any_two_designs() {
    let reply = Reply::text("done").after_asking("who", Question::elicit_text("Who?", "name"));
    let mut replies = Vec::new();
    for (of_server, of_client) in DESIGNS
        .into_iter()
        .flat_map(|it| DESIGNS.map(|other| (it, other)))
    {
        let setup = RecordingSetup::new(Mock::tool("job").respond(reply.clone().in_task()));
        let builder = Recording::builder(&setup.file).client(Client::builder().revision(of_server));
        let recording = builder.record_again(setup.real.url()).await.unwrap();
        let client = connect(&recording, of_client).await;
        assert_eq!(client.call_tool("job", ()).await.unwrap().text(), "done");
        // A client of the older design cannot know that a newer server will begin a task.
        assert_eq!(recording.tasks().len(), usize::from(of_server <= of_client));
        recording.journal().assert_conformant();
        drop(recording);
        setup.real.journal().assert_conformant();
        replies.push(setup.json()["mocks"][0]["reply"].take());

        let replay = Recording::replay(&setup.file).unwrap();
        for revision in DESIGNS {
            let mut task = connect(&replay, revision)
                .await
                .start_task("job", ())
                .await
                .unwrap();
            assert_eq!(task.question().await.unwrap().params()["message"], "Who?");
            assert_eq!(task.wait().await.unwrap().text(), "done");
        }
        let drifted = DriftCheck::new(&setup.file)
            .client(Client::builder().revision(of_server))
            .run(setup.real.url())
            .await
            .unwrap();
        assert_eq!(drifted.findings(), [], "{drifted}");
    }
    assert!(
        replies.iter().all(|reply| *reply == replies[0]),
        "{replies:#?}"
    );
    assert_eq!(replies[0]["task"], json!({ "optional": true }));
}

#[tokio::test]
async fn a_proxy_passes_on_a_cancellation_and_a_refusal() {
    for revision in DESIGNS {
        let real =
            serve(Mock::tool("job").respond(Reply::text("").after_gate(&Gate::new()).in_task()));
        let builder = Proxy::builder().client(Client::builder().revision(revision));
        let proxy = builder.start(real.url()).await.unwrap();
        let client = connect(&proxy, revision).await;
        let mut task = client.start_task("job", ()).await.unwrap();
        real.wait_for(mcp_testkit_listener::matchers::method("tasks/get"))
            .await
            .unwrap();
        task.cancel().await.unwrap();
        let mut upstream = connect(&real, revision)
            .await
            .task(real.tasks()[0].id())
            .await
            .unwrap();
        upstream.wait_for(TaskStatus::Cancelled).await.unwrap();

        let refused = client
            .without_tasks()
            .call_tool("job", ())
            .await
            .unwrap_err();
        assert!(matches!(
            refused.code(),
            Some(RpcError::MISSING_CAPABILITY | RpcError::METHOD_NOT_FOUND)
        ));
    }
}

#[tokio::test]
async fn each_call_keeps_its_own_log_messages() {
    for revision in DESIGNS {
        let gate = Gate::new();
        let both_run = gate.clone();
        let setup = RecordingSetup::new(Mock::tool("say").respond(from_fn(move |call| {
            let message = LogMessage::new(LogLevel::Warning, call.argument("word").cloned());
            Ok(Reply::text("")
                .after_gate(&both_run)
                .after_log(message)
                .after_log(LogMessage::new(
                    LogLevel::Debug,
                    json!({ "password": "hunter2-hunter2" }),
                )))
        })));
        let builder = Recording::builder(&setup.file).client(Client::builder().revision(revision));
        let recording = builder.record_again(setup.real.url()).await.unwrap();
        let client = connect(&recording, revision).await;
        let say = |word| client.call_tool("say", json!({ "word": word }));
        let release = async {
            gate.wait_for(2).await.unwrap();
            gate.release();
        };
        let (first, second, ()) = tokio::join!(say("one"), say("two"), release);
        first.and(second).unwrap();
        drop(recording);
        assert!(!setup.text().contains("hunter2"));

        let replay = Recording::replay(&setup.file).unwrap();
        let client = connect(&replay, revision).await;
        let mut logs = client.logs(LogLevel::Info).await.unwrap();
        client
            .call_tool("say", json!({ "word": "two" }))
            .await
            .unwrap();
        assert_eq!(logs.drain(), [LogMessage::new(LogLevel::Warning, "two")]);
    }
}

#[tokio::test]
async fn a_proxy_passes_on_a_cancellation_during_a_question() {
    for revision in DESIGNS {
        let reply = Reply::text("").after_asking("who", Question::elicit_text("Who?", "name"));
        let real = serve(Mock::tool("job").respond(reply.in_task()));
        let builder = Proxy::builder().client(Client::builder().revision(revision));
        let proxy = builder.start(real.url()).await.unwrap();
        let client = connect(&proxy, revision).await;
        let mut task = client.start_task("job", ()).await.unwrap();
        task.question().await.unwrap();
        task.cancel().await.unwrap();
        let cancellation = mcp_testkit_listener::matchers::method("tasks/cancel");
        real.wait_for(cancellation).await.unwrap();
    }
}
