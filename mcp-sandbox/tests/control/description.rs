//! The OpenAPI file and the manual say what the API does.

use std::collections::BTreeSet;

use mcp_testkit_core::json::Schema;
use serde_json::{Value, json};

use super::{Api, file, in_session, text};

const PREFIX: &str = "/_testkit/servers";

fn description() -> Value {
    serde_json::from_str(include_str!("../../../docs/schemas/control.openapi.json")).unwrap()
}

/// Each route as `METHOD path`, with its operation.
fn described_routes(description: &Value) -> Vec<(String, &Value)> {
    let mut routes = Vec::new();
    for (path, item) in description["paths"].as_object().unwrap() {
        for (method, operation) in item
            .as_object()
            .unwrap()
            .iter()
            .filter(|(key, _)| *key != "parameters")
        {
            routes.push((format!("{} {path}", method.to_uppercase()), operation));
        }
    }
    routes
}

#[tokio::test]
async fn the_described_routes_are_those_that_are_served() {
    let (_, refusal) = Api::start().send("GET /a/b/c/d", "").await;
    let (_, served) = text(&refusal["error"]["message"])
        .split_once("the routes are ")
        .unwrap();
    let described: BTreeSet<_> = described_routes(&description())
        .into_iter()
        .map(|(route, _)| route)
        .collect();
    assert_eq!(described, served.split(", ").map(str::to_owned).collect());
}

#[tokio::test]
async fn each_route_answers_as_it_is_described() {
    let (api, description) = (Api::start(), description());
    let mocks = json!([{ "tool": "t", "name": "m", "reply": "hi", "expect": 2 }]);
    for (route, operation) in described_routes(&description) {
        let (server, url) = api.create(mocks.clone()).await;
        in_session(&url).await.call_tool("t", ()).await.unwrap();
        let body = if route.ends_with("notify") {
            json!("tools")
        } else {
            file(mocks.clone())
        };
        for (id, body) in [("/gone", json!(1)), (&server, json!(1)), (&server, body)] {
            let request = route
                .replace(PREFIX, "")
                .replace("/{id}", id)
                .replace("{mock}", "m");
            let (status, answer) = api.send(&request, body).await;
            let mut response = &operation["responses"][status.to_string()];
            if let Some(reference) = response["$ref"].as_str() {
                response = description.pointer(&reference[1..]).unwrap();
            }
            assert!(response.is_object(), "{request} gave {status}");
            let mut schema = response["content"]["application/json"]["schema"].clone();
            if schema.is_null() {
                schema = json!({ "type": "null" });
            }
            schema["components"] = description["components"].clone();
            let violations = Schema::new(&schema).unwrap().violations(&answer).unwrap();
            assert!(
                violations.is_empty(),
                "{request} gave {answer}: {violations:?}"
            );
        }
    }
}

#[test]
fn the_manual_shows_the_fixtures_that_the_interop_tests_run() {
    let page = include_str!("../../../docs/control.md");
    for name in [
        "conftest.py",
        "test_weather.py",
        "mock_server.ts",
        "weather.test.ts",
    ] {
        let code = std::fs::read_to_string(format!(
            "{}/../.ci/peers/{name}",
            env!("CARGO_MANIFEST_DIR")
        ))
        .unwrap();
        assert!(page.contains(&code), "copy {name} into docs/control.md");
    }
}
