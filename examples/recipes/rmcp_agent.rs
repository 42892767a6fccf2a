use mcp_testkit_listener::{
    BoxError, Listener, Mock, Reply, matchers::args_eq, model::Tool, responders::typed,
};
use rmcp::{
    ServiceExt,
    model::{CallToolRequestParams, object},
    transport::StreamableHttpClientTransport,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

// The agent under test. It tries a failed call once more.

async fn needs_a_coat(url: &str, city: &str) -> Result<bool, BoxError> {
    let client = ().serve(StreamableHttpClientTransport::from_uri(url)).await?;
    let call =
        CallToolRequestParams::new("weather").with_arguments(object(json!({ "city": city })));
    let mut result = client.call_tool(call.clone()).await?;
    if result.is_error == Some(true) {
        result = client.call_tool(call).await?;
    }
    client.cancel().await?;
    let weather: Weather = result.into_typed()?;
    Ok(weather.celsius < 10)
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Place {
    city: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Weather {
    celsius: i32,
}

// Its tests.

fn weather() -> Mock {
    let tool = Tool::new("weather").with_input_type::<Place>();
    Mock::tool(tool.with_output_type::<Weather>())
}

#[tokio::test]
async fn it_advises_a_coat_in_the_cold() {
    let server = Listener::start().unwrap();
    server.mount(weather().respond(typed(|place: Place| {
        let celsius = if place.city == "Oslo" { -3 } else { 24 };
        Ok(Weather { celsius })
    })));

    assert!(needs_a_coat(&server.url(), "Oslo").await.unwrap());
    assert!(!needs_a_coat(&server.url(), "Cairo").await.unwrap());
    server.journal().assert_conformant();
}

#[tokio::test]
async fn it_tries_again() -> Result<(), BoxError> {
    let server = Listener::start()?;
    server.mount(
        weather()
            .when(args_eq(Place {
                city: "Oslo".into(),
            }))
            .respond(Reply::tool_error("busy"))
            .then(Reply::structured(Weather { celsius: -3 }))
            .expect(2),
    );

    // An error of the agent's is then what the test shows, and not the count that it left unmet.
    assert!(
        server
            .verify_after(needs_a_coat(&server.url(), "Oslo"))
            .await?
    );
    Ok(())
}
