//! A host's own actions and matchers.

use mcp_testkit_client::{
    Error,
    actions::{Action, Context, Parameter, Sample, Values},
    async_trait,
    scenario::{Report, Scenario},
};
use serde_json::{Value, json};

use super::{arguments_of, assert_says, server, with_steps};

/// Calls `hello` on the scenario's own connection, and refuses an empty name.
struct SignUp;

#[async_trait]
impl Action for SignUp {
    fn name(&self) -> &str {
        "SIGN_UP"
    }

    fn parameters(&self) -> Vec<Parameter> {
        vec![Parameter::new("name", "Who signs up.")]
    }

    async fn run(&self, context: &mut Context, values: &Values) -> Result<Sample, Error> {
        let greeting = context.client()?.call_tool("hello", ()).await?.text();
        Ok(match values.get("name") {
            Some(name) => {
                Sample::success(json!({ "name": name, "greeting": greeting }).to_string())
            }
            None => Sample::failure("NO-NAME", "a name is needed"),
        })
    }
}

fn longer_than(actual: &Value, argument: &Value) -> Result<(), String> {
    let length = actual.as_str().unwrap_or_default().len() as u64;
    (Some(length) > argument.as_u64())
        .then_some(())
        .ok_or(format!("more than {argument} letters"))
}

async fn run(steps: &str) -> Report {
    let server = server();
    let builder = Scenario::builder()
        .action(SignUp)
        .matcher("longerThan", longer_than);
    builder
        .parse("s.yaml", &with_steps(steps))
        .unwrap()
        .server(server.url())
        .run()
        .await
}

#[tokio::test]
async fn an_action_is_a_step_like_any_other() {
    let steps = "
        { action: sign_up, name: Bob, expect: { json: { name: Bob } }, capture: { said: $.json.greeting } },
        { action: SIGN_UP, arguments: { name: '{{said}}' }, expect: { json: { name: 'Hello, Ada' } } },
        { action: SIGN_UP, expect: { error: { contains: needed }, at: { $.result.status: NO-NAME } } }";
    run(steps).await.assert_passed();
    assert_says(
        run("{ action: SIGN_UP }").await,
        &["the status NO-NAME: a name is needed"],
    );
}

#[tokio::test]
async fn a_matcher_stands_beside_the_built_in_ones() {
    run("{ tool: hello, expect: { text: { longerThan: 9, contains: Ada } } }")
        .await
        .assert_passed();
    let report =
        run("{ tool: notes, expect: { at: { '$.json.tags[*]': { longerThan: 3 } } } }").await;
    assert_says(
        report,
        &["expected: more than 3 letters", "actual: \"red\""],
    );
}

#[tokio::test]
async fn steps_use_the_client_that_an_action_connects_and_values_stay_text() {
    let server = server();
    let steps = r#"{ action: MCP_CONNECT, url: "{{url}}", timeout: 5000 }, { tool: hello },
        { action: MCP_TOOL_CALL, tool: echo, arguments: '{"text": "{{odd}}"}' }"#;
    let builder = Scenario::builder()
        .variable("url", &server.url())
        .variable("odd", r#"","a":""#);
    builder
        .parse("s.yaml", &with_steps(steps))
        .unwrap()
        .run()
        .await
        .assert_passed();
    assert_eq!(
        arguments_of(&server, "echo"),
        [json!({ "text": r#"","a":""# })]
    );
}

/// Connects with a token that the scenario does not know.
struct LogIn(String);

#[async_trait]
impl Action for LogIn {
    fn name(&self) -> &str {
        "LOG_IN"
    }

    async fn run(&self, context: &mut Context, _: &Values) -> Result<Sample, Error> {
        let builder = context.builder().bearer("correct-horse-1");
        context.connect_with(builder, &self.0).await?;
        Ok(Sample::success(""))
    }
}

#[tokio::test]
async fn later_steps_use_the_client_that_an_action_connected_and_keep_its_secret() {
    use mcp_testkit_listener::{Listener, Mock, Reply};

    let server = Listener::start().unwrap();
    server.mount(Mock::tool("t").respond(Reply::text("you are correct-horse-1")));
    let text = with_steps("{ action: LOG_IN }, { tool: t, expect: { text: hello } }");
    let builder = Scenario::builder().action(LogIn(server.url()));
    let scenario = builder.parse("s.yaml", &text).unwrap();

    let report = scenario.run().await.to_string();
    assert_says(&report, &["you are ***"]);
    assert!(!report.contains("horse"), "{report}");
}

struct Broken;

#[async_trait]
impl Action for Broken {
    fn name(&self) -> &str {
        "BROKEN"
    }

    async fn run(&self, _: &mut Context, _: &Values) -> Result<Sample, Error> {
        Err(std::io::Error::other("no such file"))?
    }
}

#[tokio::test]
async fn an_action_s_own_error_is_not_the_error_that_a_step_expects() {
    let text = with_steps("{ action: BROKEN, expect: { error: true } }");
    let scenario = Scenario::builder()
        .action(Broken)
        .parse("s.yaml", &text)
        .unwrap();
    let report = scenario.run().await;
    assert_eq!(super::outcomes(&report), ["Failed one"]);
    assert_says(report, &["no such file"]);
}
