//! Following tasks, in both designs and on every transport.

use std::time::Duration;

use mcp_testkit_client::{
    Answers, Client, ClientBuilder, Error, Revision, RpcError, method,
    model::{Answer, Capabilities, Progress, Question, Task, TaskStatus, TaskSupport, Tool},
};
use mcp_testkit_listener::{Fault, Gate, Listener, Mock, Reply, matchers, responders::from_fn};
use serde_json::json;
use tokio::sync::mpsc;

use crate::features::clients;

fn serving(reply: Reply) -> Listener {
    Listener::builder()
        .strict()
        .mount(Mock::tool("job").respond(reply))
        .start()
        .unwrap()
}

fn ada() -> ClientBuilder {
    let answers = Answers::new().elicitation(Answer::accept(json!({ "name": "Ada" })));
    Client::builder().strict().handler(answers)
}

fn who() -> Question {
    Question::elicit_text("Who?", "name")
}

/// A task that asks for a name, and gives it back.
fn greeting() -> Listener {
    let greet = from_fn(|call| {
        Ok(match call.answer("who") {
            None => Reply::ask("who", who()).in_task(),
            Some(answer) => Reply::text(answer.content()["name"].to_string()).in_task(),
        })
    });
    let tool = Tool::new("job").with_task_support(TaskSupport::Required);
    Listener::builder()
        .strict()
        .mount(Mock::tool(tool).respond(greet))
        .start()
        .unwrap()
}

fn last_status(server: &Listener) -> TaskStatus {
    server.tasks().last().unwrap().status()
}

#[tokio::test]
async fn a_call_gives_what_its_task_ends_with() {
    let done = serving(Reply::text("done").in_task());
    let tool_error = serving(Reply::tool_error("no").in_task());
    let rpc_error = serving(Reply::error(RpcError::new(7, "no")).in_task());
    for client in clients(&done, ada()).await {
        assert_eq!(client.call_tool("job", ()).await.unwrap().text(), "done");
    }
    assert_eq!(done.tasks().len(), 5);
    for client in clients(&tool_error, ada()).await {
        assert!(
            client
                .call_tool("job", ())
                .await
                .unwrap_err()
                .is_tool_error()
        );
        let is_extension = client.revision().is_stateless();
        assert_eq!(
            last_status(&tool_error) == TaskStatus::Completed,
            is_extension
        );
    }
    for client in clients(&rpc_error, ada()).await {
        assert_eq!(
            client.call_tool("job", ()).await.unwrap_err().code(),
            Some(7)
        );
        assert_eq!(last_status(&rpc_error), TaskStatus::Failed);
    }
}

#[tokio::test]
async fn the_handler_of_the_call_answers_its_questions() {
    let server = greeting();
    for client in clients(&server, ada()).await {
        let bob = client
            .with_handler(Answers::new().elicitation(Answer::accept(json!({ "name": "Bob" }))));
        let (first, second) = tokio::join!(bob.call_tool("job", ()), client.call_tool("job", ()));
        assert_eq!(
            [first.unwrap().text(), second.unwrap().text()],
            [r#""Bob""#, r#""Ada""#]
        );
    }
}

#[tokio::test]
async fn a_handle_takes_a_task_through_its_states() {
    let (before, after) = (Gate::new(), Gate::new());
    let reply = Reply::text("done")
        .after_progress(Progress::new(1.0, None).with_message("begun"))
        .after_gate(&before)
        .after_asking("first", who())
        .after_asking("second", who())
        .after_gate(&after);
    let server = serving(reply.in_task());
    for (client, count) in clients(&server, ada()).await.iter().zip(1..) {
        let mut task = client.start_task("job", ()).await.unwrap();
        let state = task.state().await.unwrap();
        assert_eq!(
            (state.status(), state.message()),
            (TaskStatus::Working, Some("begun"))
        );

        before.release_one();
        task.wait_for(TaskStatus::InputRequired).await.unwrap();
        for _ in 0..2 {
            assert_eq!(task.question().await.unwrap().params()["message"], "Who?");
            task.answer(Answer::decline()).await.unwrap();
        }
        after.wait_for(count).await.unwrap();
        assert_eq!(task.state().await.unwrap().status(), TaskStatus::Working);

        after.release_one();
        let ended = task.question().await.unwrap_err().to_string();
        assert!(
            ended.contains("ended before it asked a question; its status is completed"),
            "{ended}"
        );
        task.cancel().await.unwrap();
        assert_eq!(task.wait().await.unwrap().text(), "done");
    }
}

#[tokio::test]
async fn waiting_hands_an_open_question_to_the_handler() {
    let server = greeting();
    for client in clients(&server, ada()).await {
        let mut task = client.start_task("job", ()).await.unwrap();
        task.question().await.unwrap();
        assert_eq!(task.wait().await.unwrap().text(), r#""Ada""#);
    }
}

#[tokio::test]
async fn a_task_is_cancelled_by_hand_by_a_drop_and_by_a_timeout() {
    let server = serving(
        Reply::text("")
            .in_task()
            .with_fault(Fault::task_never_ends()),
    );
    for client in clients(&server, ada()).await {
        let mut task = client.start_task("job", ()).await.unwrap();
        task.cancel().await.unwrap();
        assert!(matches!(task.wait().await, Err(Error::TaskCancelled(_))));
        let missed = task.wait_for(TaskStatus::Completed).await.unwrap_err();
        assert!(missed.to_string().contains("its status is cancelled"));

        drop(client.start_task("job", ()).await.unwrap());
        let late = client
            .with_timeout(Duration::from_secs(1))
            .call_tool("job", ())
            .await;
        assert!(
            matches!(&late, Err(Error::Timeout(it)) if it.is_of_running_task()),
            "{late:?}"
        );
        client.close().await;
        assert!(
            server
                .tasks()
                .iter()
                .all(|it| it.status() == TaskStatus::Cancelled)
        );
    }
    assert_eq!(server.tasks().len(), 15);
}

#[tokio::test]
async fn a_handler_is_dropped_when_its_task_is_cancelled() {
    let server = greeting();
    for client in clients(&server, ada()).await {
        let (asked, mut dialogs) = mpsc::unbounded_channel();
        let (waiting, mut states) = client.with_task_states();
        let waiting = waiting.with_handler(move |_| {
            let (open, closed) = tokio::sync::oneshot::channel::<()>();
            asked.send(closed).unwrap();
            async move {
                let _open = open;
                std::future::pending().await
            }
        });
        let cancel = async {
            let closed = dialogs.recv().await.unwrap();
            let mut other = client
                .task(states.recv().await.unwrap().id())
                .await
                .unwrap();
            other.cancel().await.unwrap();
            closed.await.unwrap_err();
        };
        let (called, ()) = tokio::join!(waiting.call_tool("job", ()), cancel);
        assert!(matches!(called, Err(Error::TaskCancelled(_))), "{called:?}");
    }
}

#[tokio::test]
async fn a_task_outlives_its_connection_even_with_a_question_open() {
    let server = greeting();
    let later = clients(&server, ada()).await;
    for (first, second) in clients(&server, ada()).await.into_iter().zip(later) {
        let mut task = first.start_task("job", ()).await.unwrap();
        task.question().await.unwrap();
        first.close().await;
        let mut task = second.task(&task.detach()).await.unwrap();
        assert_eq!(task.wait().await.unwrap().text(), r#""Ada""#);
    }
}

#[tokio::test(start_paused = true)]
async fn it_polls_at_the_interval_of_the_server() {
    for revision in [Revision::LATEST_HANDSHAKE, Revision::LATEST] {
        let reply = Reply::text("").after_delay(Duration::from_secs(10));
        let server = Listener::builder()
            .mount(Mock::tool("job").respond(reply.with_poll_interval(Duration::from_secs(4))))
            .endpoint();
        let client = ada()
            .revision(revision)
            .connect_stream(server.connect())
            .await
            .unwrap();
        client.call_tool("job", ()).await.unwrap();
        assert_eq!(server.calls(matchers::method(method::GET_TASK)).len(), 3);

        let late = client
            .with_timeout(Duration::from_secs(3))
            .call_tool("job", ())
            .await;
        let said = late.unwrap_err().to_string();
        assert!(
            said.contains("its status is working, and is to be polled only every 4s"),
            "{said}"
        );
    }
}

#[tokio::test]
async fn progress_goes_on_after_the_response_in_the_older_design() {
    let gate = Gate::new();
    let server = serving(
        Reply::text("")
            .after_gate(&gate)
            .after_progress(Progress::new(1.0, None))
            .in_task(),
    );
    for client in &clients(&server, ada()).await[..3] {
        let (watched, mut progress) = client.with_progress();
        let _task = watched.start_task("job", ()).await.unwrap();
        gate.release_one();
        assert_eq!(progress.recv().await.unwrap().progress(), 1.0);
    }
}

#[tokio::test]
async fn where_no_task_comes_about_the_error_says_why() {
    let server = serving(Reply::text("").in_task());
    server.mount(Mock::tool("quick"));
    for (builder, tool, cause) in [
        (ada(), "quick", "gave its result at once"),
        (
            ada().revision(Revision::V2025_11_25),
            "quick",
            "does not allow one",
        ),
        (
            ada().revision(Revision::V2025_06_18),
            "job",
            "2025-06-18 has none",
        ),
        (
            ada().capabilities(Capabilities::new()),
            "job",
            "lack the extension",
        ),
    ] {
        let client = builder.connect(server.url()).await.unwrap();
        let error = client.start_task(tool, ()).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_raw_request_follows_a_task_unless_it_was_asked_for_by_hand() {
    let server = serving(Reply::text("done").in_task());
    let by_hand = Capabilities::new().with_extension(Task::EXTENSION, json!({}));
    for (builder, params, key) in [
        (ada(), json!({ "name": "job" }), "content"),
        (
            ada().capabilities(by_hand),
            json!({ "name": "job" }),
            "taskId",
        ),
        (
            ada().revision(Revision::V2025_11_25),
            json!({ "name": "job", "task": {} }),
            "task",
        ),
    ] {
        let client = builder.connect(server.url()).await.unwrap();
        let result = client.request(method::CALL_TOOL, params).await.unwrap();
        assert!(result.get(key).is_some(), "{result}");
    }
}

#[cfg(feature = "schema")]
#[tokio::test]
async fn the_result_of_a_task_is_held_to_the_output_schema() {
    let tool = Tool::new("job").with_output_schema(json!({ "type": "object", "required": ["n"] }));
    let mock = Mock::tool(tool).respond(Reply::structured(json!({})).in_task());
    let server = Listener::builder().mount(mock).start().unwrap();
    for client in clients(&server, ada().check_schemas()).await {
        super::assert_broke(
            &client.call_tool("job", ()).await.unwrap_err(),
            "output-schema",
        );
        let mut task = client.start_task("job", ()).await.unwrap();
        super::assert_broke(&task.wait().await.unwrap_err(), "output-schema");
    }
}

#[cfg(feature = "check")]
#[tokio::test]
async fn a_check_calls_a_task_and_takes_a_slow_one_for_no_hang() {
    for revision in [Revision::LATEST_HANDSHAKE, Revision::LATEST] {
        let server = Listener::builder().verify_on_drop(false).start().unwrap();
        server.mount(Mock::tool("job").respond(Reply::text("done").in_task()));
        server.mount(
            Mock::tool("slow").respond(
                Reply::text("")
                    .in_task()
                    .with_fault(Fault::task_never_ends()),
            ),
        );
        let client = Client::builder()
            .revision(revision)
            .timeout(Duration::from_secs(2));
        let check = mcp_testkit_client::check::Check::new()
            .client(client)
            .call_all_tools();
        let report = check.run(server.url()).await.unwrap();
        report.assert_clean();
        assert!(
            report.to_string().contains("its task was still running"),
            "{report}"
        );
        assert!(
            server
                .tasks()
                .iter()
                .any(|it| it.status() == TaskStatus::Completed)
        );
    }
}

async fn core_client(server: &Listener) -> Client {
    let builder = ada().revision(Revision::V2025_11_25);
    builder.connect(server.url()).await.unwrap()
}

#[tokio::test]
async fn a_failed_task_whose_result_is_a_success_does_not_pass() {
    let server = serving(Reply::tool_error("no").in_task());
    server.mount(Mock::method(method::TASK_RESULT).respond(from_fn(|call| {
        let meta = json!({ "io.modelcontextprotocol/related-task": { "taskId": call.name() } });
        Ok(Reply::result(json!({ "content": [], "_meta": meta })))
    })));
    let client = Client::builder()
        .revision(Revision::V2025_11_25)
        .connect(server.url())
        .await
        .unwrap();
    let error = client.call_tool("job", ()).await.unwrap_err();
    assert!(matches!(error, Error::Deviation(_)), "{error}");
    client.journal().assert_deviation("task-state");
}

#[tokio::test]
async fn a_result_that_never_comes_for_an_ended_task_is_a_hang() {
    let server = serving(Reply::text("done").in_task());
    server.mount(Mock::method(method::TASK_RESULT).respond(Fault::hang()));
    let client = core_client(&server).await;
    let mut task = client
        .with_timeout(Duration::from_secs(1))
        .start_task("job", ())
        .await
        .unwrap();
    task.wait_for(TaskStatus::Completed).await.unwrap();
    let error = task.wait().await.unwrap_err();
    assert!(matches!(&error, Error::Timeout(it) if !it.is_of_running_task()));
    assert!(error.to_string().contains("tasks/result"), "{error}");
}

#[tokio::test]
async fn the_error_of_a_poll_is_not_the_answer_of_the_tool() {
    let server = serving(Reply::text("").in_task().with_fault(Fault::task_vanishes()));
    for client in clients(&server, ada()).await {
        let error = client.call_tool("job", ()).await.unwrap_err();
        assert!(matches!(error, Error::TaskLost(_)), "{error}");
        assert!(!error.is_from_server());
    }
}

#[tokio::test]
async fn the_tools_are_listed_once_for_a_tool_that_is_not_among_them() {
    let server = serving(Reply::text("").in_task());
    server.mount(Mock::method(method::CALL_TOOL).respond(Reply::text("hidden")));
    let client = core_client(&server).await;
    for _ in 0..3 {
        assert_eq!(
            client.call_tool("other", ()).await.unwrap().text(),
            "hidden"
        );
    }
    assert_eq!(client.journal().exchanges_of(method::LIST_TOOLS).len(), 1);
}
