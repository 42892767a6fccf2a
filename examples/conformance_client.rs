//! The client that the official conformance suite drives. It only picks which calls to make.

use std::env;

use mcp_testkit_client::{
    Answers, BoxError, Client, Error,
    model::Answer,
    oauth::{Headless, OAuth},
};
use serde_json::{Value, json};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let url = env::args()
        .next_back()
        .filter(|url| url.contains("://"))
        .ok_or("the suite gives the server's URL as the last argument")?;
    let scenario = env::var("MCP_CONFORMANCE_SCENARIO")?;
    let context: Value = env::var("MCP_CONFORMANCE_CONTEXT")
        .map_or(Ok(Value::Null), |json| serde_json::from_str(&json))?;

    let answers = Answers::new()
        .elicitation(Answer::accept(json!({})))
        .sampling("Hello")
        .roots(["file:///"]);
    let mut builder = Client::builder()
        .handler(answers)
        .credentials(oauth(&scenario, &context));
    // In the handshake era the server's offer decides, because some scenarios answer with an older
    // revision.
    if let Some(revision) = env::var("MCP_CONFORMANCE_PROTOCOL_VERSION")
        .ok()
        .and_then(|name| name.parse().ok())
        .filter(|revision: &mcp_testkit_client::Revision| revision.is_stateless())
    {
        builder = builder.revision(revision);
    }
    let client = builder.connect(url).await?;
    let outcome = exercise(&client, &scenario, &context).await;
    client.close().await;
    Ok(outcome?)
}

fn oauth(scenario: &str, context: &Value) -> OAuth {
    if let (Some(id), Some(key)) = (
        context["client_id"].as_str(),
        context["private_key_pem"].as_str(),
    ) {
        return OAuth::private_key_jwt(id, key, None);
    }
    match (
        scenario,
        context["client_id"].as_str(),
        context["client_secret"].as_str(),
    ) {
        ("auth/client-credentials-basic", Some(id), Some(secret)) => {
            OAuth::client_credentials(id, secret)
        }
        (_, Some(id), secret) => OAuth::user(Headless).with_client(id, secret),
        ("auth/basic-cimd", ..) => OAuth::user(Headless)
            .with_metadata_document("https://conformance-test.local/client-metadata.json"),
        _ => OAuth::user(Headless),
    }
}

async fn exercise(client: &Client, scenario: &str, context: &Value) -> Result<(), Error> {
    if scenario == "initialize" {
        return Ok(());
    }
    let tools = client.list_tools().await?;
    if scenario == "json-schema-2020-12-preservation" {
        let (echo, rich): (Vec<_>, Vec<_>) =
            tools.iter().partition(|tool| tool.name().contains("echo"));
        for (echo, rich) in echo.iter().zip(rich) {
            client
                .call_tool(echo.name(), json!({ "schema": rich.input_schema() }))
                .await?;
        }
        return Ok(());
    }
    if let Some(calls) = context["toolCalls"].as_array() {
        for call in calls {
            client
                .call_tool(
                    call["name"].as_str().unwrap_or_default(),
                    &call["arguments"],
                )
                .await?;
        }
    } else if scenario != "json-schema-ref-no-deref" {
        for tool in &tools {
            let arguments = if tool.name() == "add_numbers" {
                json!({ "a": 5, "b": 3 })
            } else {
                json!({})
            };
            client.call_tool(tool.name(), arguments).await?;
        }
    }
    if scenario == "http-standard-headers" {
        for resource in client.list_resources().await? {
            client.read_resource(resource.uri()).await?;
        }
        for prompt in client.list_prompts().await? {
            client.get_prompt(prompt.name(), ()).await?;
        }
    }
    Ok(())
}
