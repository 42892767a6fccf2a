//! Tasks: who gets one, whose it is, how long it lasts, and its faults.

use std::time::Duration;

use mcp_testkit_client::{Answers, Client, ClientBuilder};
use mcp_testkit_listener::{
    BearerAuth, Call, Fault, Gate, Limits, Listener, Mock, MocksFile, Reply, Revision, RpcError,
    method,
    model::{Answer, Question, TaskStatus, TaskSupport, Tool},
    responders::{from_fn, in_task},
};
use serde_json::json;

use super::{clients, said};

const DESIGNS: [Revision; 2] = [Revision::V2025_11_25, Revision::V2026_07_28];

fn job() -> Mock {
    Mock::tool("job").respond(Reply::text("done").in_task())
}

fn ada() -> ClientBuilder {
    let answers = Answers::new().elicitation(Answer::accept(json!({ "name": "Ada" })));
    Client::builder().strict().handler(answers)
}

fn who() -> Question {
    Question::elicit_text("Who?", "name")
}

#[tokio::test]
async fn a_client_without_tasks_is_refused_unless_the_task_is_optional_or_it_is_too_old() {
    let optional = Mock::tool("optional").respond(Reply::text("done").in_optional_task());
    let server = Listener::builder()
        .mount(job())
        .mount(optional)
        .start()
        .unwrap();
    for &revision in Revision::ALL {
        let client = ada()
            .revision(revision)
            .connect(server.url())
            .await
            .unwrap()
            .without_tasks();
        assert_eq!(said(&client, "optional", json!({})).await, "done");
        let code = client
            .call_tool("job", ())
            .await
            .err()
            .and_then(|it| it.code());
        let expected = match revision {
            Revision::V2025_11_25 => Some(RpcError::METHOD_NOT_FOUND),
            Revision::V2026_07_28 => Some(RpcError::MISSING_CAPABILITY),
            _ => None,
        };
        assert_eq!(code, expected);
    }
    assert_eq!(server.tasks(), []);
}

#[tokio::test]
async fn in_the_older_design_any_reply_is_a_task_if_the_client_asks() {
    let tool = Tool::new("job").with_task_support(TaskSupport::Optional);
    let gate = Gate::new();
    let mock = Mock::tool(tool).respond(Reply::text("done").after_gate(&gate));
    let server = Listener::builder().strict().mount(mock).start().unwrap();
    let client = ada()
        .revision(DESIGNS[0])
        .connect(server.url())
        .await
        .unwrap();
    let mut task = client.start_task("job", ()).await.unwrap();
    gate.release();
    assert_eq!(task.wait().await.unwrap().text(), "done");
}

#[tokio::test]
async fn a_responder_works_within_its_task_and_may_ask_under_one_key_twice() {
    let interview = in_task(from_fn(|call| {
        Ok(match call.round() {
            0 | 1 => Reply::ask("who", who()),
            _ => Reply::text(call.answer("who").unwrap().content().to_string()),
        })
    }));
    let server = Listener::builder().strict().start().unwrap();
    server.mount(Mock::tool("job").respond(interview).expect(6));
    let mut all = clients(&server, ada()).await;
    all.push(
        ada()
            .revision(Revision::V2025_06_18)
            .connect(server.url())
            .await
            .unwrap(),
    );
    for client in all {
        assert_eq!(said(&client, "job", json!({})).await, r#"{"name":"Ada"}"#);
    }
    assert_eq!(server.tasks().len(), 5);
}

#[tokio::test]
async fn a_responder_hears_that_its_task_is_cancelled() {
    let (stopped, mut stops) = tokio::sync::mpsc::unbounded_channel();
    let watch = in_task(move |call: Call| {
        let stopped = stopped.clone();
        async move {
            call.cancelled().await;
            stopped.send(()).unwrap();
            Ok(Reply::text("too late"))
        }
    });
    let server = Listener::builder()
        .workers(1)
        .mount(Mock::tool("job").respond(watch))
        .start()
        .unwrap();
    for client in clients(&server, ada()).await {
        let _other = client.start_task("job", ()).await.unwrap().detach();
        let mut task = client.start_task("job", ()).await.unwrap();
        task.cancel().await.unwrap();
        stops.recv().await.unwrap();
        assert_eq!(task.state().await.unwrap().status(), TaskStatus::Cancelled);
    }
}

#[tokio::test]
async fn questions_that_follow_in_task_come_before_the_task() {
    let reply = Reply::text("done").in_task().after_asking("who", who());
    let server = Listener::builder()
        .strict()
        .mount(Mock::tool("job").respond(reply))
        .start()
        .unwrap();
    for client in clients(&server, ada()).await {
        let mut task = client.start_task("job", ()).await.unwrap();
        assert_eq!(task.state().await.unwrap().status(), TaskStatus::Completed);
    }
}

#[tokio::test]
async fn a_mock_in_front_puts_the_answer_of_another_in_a_task() {
    let gate = Gate::new();
    let server = Listener::builder().strict().start().unwrap();
    server.mount(Mock::tool("job").respond(Reply::pass().in_task()));
    server.mount(Mock::tool("job").respond(Reply::text("done").after_gate(&gate)));
    for client in clients(&server, ada()).await {
        let mut task = client.start_task("job", ()).await.unwrap();
        gate.release_one();
        assert_eq!(task.wait().await.unwrap().text(), "done");
    }
}

#[tokio::test]
async fn a_task_belongs_to_its_caller() {
    let callers = BearerAuth::new("first-token").with_caller("bob", "second-token");
    let server = Listener::builder()
        .authenticator(callers)
        .page_size(1)
        .mount(job())
        .start()
        .unwrap();
    for revision in DESIGNS {
        let connect = async |token| {
            ada()
                .revision(revision)
                .bearer(token)
                .connect(server.url())
                .await
                .unwrap()
        };
        let (owner, other) = (connect("first-token").await, connect("second-token").await);
        let id = owner.start_task("job", ()).await.unwrap().detach();
        assert_eq!(
            other.task(&id).await.unwrap_err().code(),
            Some(RpcError::INVALID_PARAMS)
        );
        assert!(
            other
                .request(method::CANCEL_TASK, json!({ "taskId": id }))
                .await
                .is_err()
        );
        assert!(connect("first-token").await.task(&id).await.is_ok());
        if revision.has_core_tasks() {
            let second = owner.start_task("job", ()).await.unwrap().detach();
            let page = owner.request(method::LIST_TASKS, ()).await.unwrap();
            let cursor = json!({ "cursor": page.get("nextCursor") });
            let last = owner.request(method::LIST_TASKS, cursor).await.unwrap();
            assert_eq!(last.pointer("/tasks/0/taskId"), Some(json!(second).into()));
            assert_eq!(last.get("nextCursor"), None);
            let none = other.request(method::LIST_TASKS, ()).await.unwrap();
            assert_eq!(none.get("tasks").unwrap().as_str(), "[]");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_expires_in_time_or_on_demand() {
    let gate = Gate::new();
    let reply = Reply::text("")
        .after_gate(&gate)
        .with_task_ttl(Duration::from_secs(5));
    let server = Listener::builder()
        .mount(Mock::tool("job").respond(reply))
        .endpoint();
    for revision in DESIGNS {
        let client = ada()
            .revision(revision)
            .connect_stream(server.connect())
            .await
            .unwrap();
        let started = tokio::time::Instant::now();
        assert!(
            said(&client, "job", json!({}))
                .await
                .contains("has expired")
        );
        assert_eq!((started.elapsed().as_secs(), gate.held()), (5, 0));

        let mut task = client.start_task("job", ()).await.unwrap();
        task.state().await.unwrap();
        server.expire_tasks();
        assert_eq!(
            task.state().await.unwrap_err().code(),
            Some(RpcError::INVALID_PARAMS)
        );
    }
}

#[tokio::test]
async fn ended_tasks_make_room_and_running_ones_do_not() {
    let slow = Mock::tool("slow").respond(Reply::text("").after_gate(&Gate::new()).in_task());
    let bounds = [
        (Limits::default().with_queue(3), "`queue`"),
        (
            Limits::default().with_backlog_bytes(35_000),
            "`backlog_bytes`",
        ),
    ];
    for (limits, name) in bounds {
        let server = Listener::builder()
            .limits(limits)
            .mount(job())
            .mount(slow.clone())
            .start()
            .unwrap();
        let client = ada().connect(server.url()).await.unwrap();
        for _ in 0..5 {
            assert_eq!(said(&client, "job", json!({})).await, "done");
        }
        let arguments = json!({ "text": "a".repeat(10_000) });
        for _ in 0..3 {
            client
                .start_task("slow", &arguments)
                .await
                .unwrap()
                .detach();
        }
        assert!(said(&client, "slow", arguments).await.contains(name));
        assert!(
            server
                .tasks()
                .iter()
                .all(|it| it.status() == TaskStatus::Working)
        );
    }
}

#[tokio::test]
async fn a_faulty_task_is_first_seen_at_work() {
    for (fault, code) in [
        // A lost task has no code, which would pass for the tool's own.
        (Fault::task_vanishes(), None),
        (Fault::task_fails_late(), Some(RpcError::INTERNAL_ERROR)),
    ] {
        let server = Listener::builder()
            .mount(Mock::tool("job").respond(fault))
            .mount(job())
            .start()
            .unwrap();
        for client in clients(&server, ada()).await {
            let mut task = client.start_task("job", ()).await.unwrap();
            assert_eq!(task.state().await.unwrap().status(), TaskStatus::Working);
            assert_eq!(task.wait().await.unwrap_err().code(), code);
        }
    }
}

#[tokio::test]
async fn a_fault_that_cannot_strike_fails_verification() {
    for (mock, cause) in [
        (
            Mock::tool("job").respond(Fault::task_vanishes()),
            "has not become a task",
        ),
        (
            Mock::tool("job").respond(in_task(Fault::reset())),
            "has had its response",
        ),
        (
            Mock::tool("job").respond(Reply::continue_in_task()),
            "in a task already",
        ),
    ] {
        let server = Listener::builder().mount(mock).start().unwrap();
        let client = ada().connect(server.url()).await.unwrap();
        assert!(said(&client, "job", json!({})).await.contains(cause));
        assert!(server.verify().unwrap_err().to_string().contains(cause));
    }
}

#[tokio::test]
async fn a_mocks_file_has_tasks() {
    let reply = json!({
        "task": { "pollInterval": "7ms", "ttl": "1m" },
        "ask": { "who": who() },
        "text": "Hello, {{answers.who.content.name}}",
    });
    let mocks = json!([
        { "tool": "job", "reply": reply },
        { "tool": "lost", "reply": { "task": true, "text": "", "fault": "taskVanishes" } },
    ]);
    let text = json!({ "version": 1, "mocks": mocks }).to_string();
    let file = MocksFile::parse("tasks.json", &text).unwrap();
    let server = file.configure(Listener::builder()).start().unwrap();
    for client in clients(&server, ada()).await {
        assert_eq!(said(&client, "job", json!({})).await, "Hello, Ada");
        assert!(
            said(&client, "lost", json!({}))
                .await
                .contains("unknown or has expired")
        );
    }
    let task = &server.tasks()[0];
    assert_eq!(
        (task.poll_interval(), task.ttl()),
        (
            Some(Duration::from_millis(7)),
            Some(Duration::from_secs(60))
        )
    );
}

#[tokio::test]
async fn a_client_is_not_blamed_for_going_by_the_list_that_it_was_given() {
    let server = Listener::builder().mount(job()).start().unwrap();
    let client = ada()
        .revision(DESIGNS[0])
        .connect(server.url())
        .await
        .unwrap();
    assert_eq!(said(&client, "job", json!({})).await, "done");
    let _plain = server.mount_override(
        Mock::tool(Tool::new("job").with_task_support(TaskSupport::Forbidden))
            .respond(Reply::text("plain")),
    );
    let refusal = client.call_tool("job", ()).await.unwrap_err();
    assert_eq!(refusal.code(), Some(RpcError::METHOD_NOT_FOUND));
    assert_eq!(said(&client, "job", json!({})).await, "plain");
    server.journal().assert_conformant();
}
