//! Tasks, with the SDK on either side.

use std::collections::BTreeMap;

use mcp_testkit_client::{
    Answers, Client, Error, Revision, Target,
    model::{Answer, TaskStatus},
};
use mcp_testkit_listener::Listener;
use mcp_testkit_sandbox::fixtures;
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, CancelTaskParams, ClientConfig,
        ContentBlock, CreateTaskResult, GetTaskParams, GetTaskResult, Implementation,
        ProtocolVersion, ServerCapabilities, ServerConfig, UpdateTaskParams, object,
    },
    service::{ClientLifecycleMode, ClientServiceExt, RequestContext},
    task_manager::{TaskExit, TaskManager, TaskOptions},
    transport::StreamableHttpClientTransport,
};
use serde_json::{Value, json};

/// Each tool is a task: `greet` asks for a name, `fail` fails, and any other waits to be cancelled.
#[derive(Clone)]
struct TaskServer(TaskManager);

impl ServerHandler for TaskServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder()
                .enable_tools()
                .enable_tasks()
                .build(),
        )
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let task = self
            .0
            .spawn(TaskOptions::new().with_poll_interval_ms(10), move |task| {
                Box::pin(async move {
                    match &*request.name {
                        "greet" => {
                            let question =
                                mcp_testkit_client::model::Question::elicit_text("Who?", "name");
                            let question = serde_json::from_value(question.into()).unwrap();
                            let answer = task.request_input("who", question).await?;
                            Ok(CallToolResult::success(vec![ContentBlock::text(
                                answer["content"]["name"].to_string(),
                            )]))
                        }
                        "fail" => Err(TaskExit::Error(ErrorData::internal_error("broken", None))),
                        _ => {
                            task.cancelled().await;
                            Err(TaskExit::Cancelled)
                        }
                    }
                })
            });
        Ok(CallToolResponse::Task(CreateTaskResult::new(task)))
    }

    async fn get_task(
        &self,
        request: GetTaskParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetTaskResult, ErrorData> {
        Ok(GetTaskResult::new(self.0.get_task(&request.task_id)?))
    }

    async fn update_task(
        &self,
        request: UpdateTaskParams,
        _: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.0
            .update_task(&request.task_id, request.input_responses)
    }

    async fn cancel_task(
        &self,
        request: CancelTaskParams,
        _: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.0.cancel_task(&request.task_id)
    }
}

#[tokio::test]
async fn our_client_runs_the_tasks_of_the_sdk() {
    let target = Target::in_process(|stream| async move {
        TaskServer(TaskManager::new())
            .serve(stream)
            .await?
            .waiting()
            .await?;
        Ok::<_, mcp_testkit_client::BoxError>(())
    });
    let answers = Answers::new().elicitation(Answer::accept(json!({ "name": "Ada" })));
    let builder = Client::builder()
        .strict()
        .revision(Revision::LATEST)
        .handler(answers);
    let client = builder.connect(target).await.unwrap();

    assert_eq!(
        client.call_tool("greet", ()).await.unwrap().text(),
        r#""Ada""#
    );
    assert_eq!(
        client.call_tool("fail", ()).await.unwrap_err().message(),
        "broken"
    );
    let mut task = client.start_task("wait", ()).await.unwrap();
    assert_eq!(task.state().await.unwrap().status(), TaskStatus::Working);
    task.cancel().await.unwrap();
    assert!(matches!(task.wait().await, Err(Error::TaskCancelled(_))));
}

#[tokio::test]
async fn the_sdk_runs_the_tasks_of_our_listener() {
    let server = Listener::builder()
        .strict()
        .mount(fixtures::everything())
        .start()
        .unwrap();
    let capabilities =
        json!({ "elicitation": {}, "extensions": { "io.modelcontextprotocol/tasks": {} } });
    let config = ClientConfig::new(
        serde_json::from_value(capabilities).unwrap(),
        Implementation::new("rmcp-peer", "1"),
    );
    let lifecycle = ClientLifecycleMode::Discover {
        preferred_versions: vec![ProtocolVersion::NO_INITIALIZE],
    };
    let transport = StreamableHttpClientTransport::from_uri(server.url());
    let client = config
        .serve_with_lifecycle(transport, lifecycle)
        .await
        .unwrap();

    let start = async |tool: &'static str, arguments| {
        let request = CallToolRequestParams::new(tool).with_arguments(object(arguments));
        match client.call_tool_once(request).await.unwrap() {
            CallToolResponse::Task(created) => created.task.task_id,
            other => panic!("{other:?}"),
        }
    };
    let reach = async |id: &str, status: &str| loop {
        let task = json!(client.get_task(GetTaskParams::new(id)).await.unwrap());
        if task["status"] != "working" {
            assert_eq!(task["status"], status);
            return task;
        }
    };

    let id = start("confirm_delete", json!({ "filename": "a" })).await;
    let asking = reach(&id, "input_required").await;
    assert_eq!(
        asking["inputRequests"]["confirm"]["params"]["message"],
        "Delete a?"
    );
    let answer = json!({ "action": "accept", "content": { "confirm": true } });
    let answers: BTreeMap<String, Value> = [("confirm".to_owned(), answer)].into();
    client
        .update_task(UpdateTaskParams::new(&id, answers))
        .await
        .unwrap();
    assert_eq!(
        reach(&id, "completed").await["result"]["content"][0]["text"],
        "Deleted a."
    );

    let id = start("protocol_error_job", json!({})).await;
    assert_eq!(reach(&id, "failed").await["error"]["code"], -32603);
    let id = start("slow_compute", json!({ "seconds": 60 })).await;
    client
        .cancel_task(CancelTaskParams::new(&id))
        .await
        .unwrap();
    reach(&id, "cancelled").await;
}
