use mcp_testkit_client::{
    Client, Target,
    check::Check,
    harness::{HttpServer, Matrix},
};
use rmcp::{
    Json, ServerHandler, ServiceExt,
    handler::server::wrapper::Parameters,
    tool, tool_handler, tool_router,
    transport::streamable_http_server::{
        StreamableHttpService, session::local::LocalSessionManager,
    },
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

// The server under test.

#[derive(Serialize, Deserialize, JsonSchema)]
struct Division {
    dividend: i32,
    divisor: i32,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Quotient {
    value: i32,
}

#[derive(Clone)]
struct Calculator;

#[tool_router]
impl Calculator {
    /// Divides one whole number by another.
    #[tool(annotations(read_only_hint = true))]
    fn divide(&self, Parameters(task): Parameters<Division>) -> Result<Json<Quotient>, String> {
        let value = task.dividend.checked_div(task.divisor);
        let value = value.ok_or("these numbers cannot be divided")?;
        Ok(Json(Quotient { value }))
    }
}

#[tool_handler]
impl ServerHandler for Calculator {}

// Its tests.

fn calculator() -> Target {
    Target::in_process(|stream| Calculator.serve(stream))
}

fn halve(dividend: i32) -> Division {
    Division {
        dividend,
        divisor: 2,
    }
}

#[tokio::test]
async fn it_refuses_to_divide_by_zero() {
    let client = Client::connect(calculator()).await.unwrap();
    let by_zero = Division {
        dividend: 1,
        divisor: 0,
    };
    let error = client.call_tool("divide", by_zero).await.unwrap_err();
    assert_eq!(error.message(), "these numbers cannot be divided");
}

#[tokio::test]
async fn it_divides_in_every_revision_and_transport() {
    let sessions = LocalSessionManager::default().into();
    let service: StreamableHttpService<_, LocalSessionManager> =
        StreamableHttpService::new(|| Ok(Calculator), sessions, Default::default());
    let http = HttpServer::start(service).unwrap();

    let matrix = Matrix::new(calculator()).and(&http);
    matrix
        .run(async |client| {
            let half: Quotient = client.call_tool_as("divide", halve(8)).await.unwrap();
            assert_eq!(half.value, 4);
            client.journal().assert_conformant();
        })
        .await;
}

#[tokio::test]
async fn its_tools_do_not_change_unnoticed() {
    let client = Client::connect(calculator()).await.unwrap();
    let tools = client.list_tools().await.unwrap();
    insta::assert_json_snapshot!(tools);
}

#[tokio::test]
async fn check_finds_no_bug() {
    let report = Check::new().run(calculator()).await.unwrap();
    report.assert_clean();
}
