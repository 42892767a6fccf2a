//! How far a check goes.
#![cfg(feature = "cli")]

use std::time::Duration;

use mcp_testkit_client::{
    Error, RpcError,
    check::{Check, Report, Server, ServerCheck},
    model::{Resource, Tool},
};
use mcp_testkit_listener::{
    Endpoint, Fixture, Listener, Mock, Reply, Responder, matchers::name, responders::from_fn,
};
use serde_json::{Value, json};

use crate::support::{assert_says, seconds, timed};

async fn run(check: Check, server: &Endpoint) -> Report {
    let server = server.clone();
    let report = check.run_on(move |builder| {
        let stream = server.connect();
        async move { builder.connect_stream(stream).await }
    });
    report.await.unwrap()
}

/// An endpoint whose tool `work` has one required argument, `value`, of this schema.
fn endpoint_taking(value: Value, responder: impl Responder) -> Endpoint {
    let tool = Tool::new("work")
        .with_input_schema(requiring(value))
        .with("annotations", json!({ "readOnlyHint": true }));
    let mock = Mock::tool(tool).respond(responder);
    Listener::builder().mount(mock).endpoint()
}

fn requiring(value: Value) -> Value {
    json!({ "type": "object", "properties": { "value": value }, "required": ["value"] })
}

/// A reply that uses up the budget on the paused clock, and so keeps a run short.
fn slow_reply(delay: Duration) -> Reply {
    Reply::text("done").after_delay(delay)
}

fn notes(report: &Report) -> String {
    report.unreached().join("\n")
}

#[tokio::test(start_paused = true)]
async fn a_check_ends_after_60_seconds_and_says_so() {
    let server = endpoint_taking(json!({ "type": "string" }), slow_reply(seconds(3)));
    let (report, waited) = timed(run(Check::new(), &server)).await;
    assert_says(notes(&report), "has run out");
    assert_eq!(waited, seconds(60));
}

/// An endpoint with `count` resources and as many prompts, which all give `reply`.
fn endpoint_offering(count: usize, reply: &Reply) -> Endpoint {
    let mocks = (0..count).flat_map(|number| {
        let name = format!("item{number}");
        let resource = Resource::new(format!("note:{name}"), &name);
        [Mock::resource(resource), Mock::prompt(name.as_str())]
    });
    let fixture = Fixture::from_iter(mocks.map(|mock| mock.respond(reply.clone())));
    Listener::builder().mount(fixture).endpoint()
}

#[tokio::test(start_paused = true)]
async fn a_check_tries_1000_resources_and_1000_prompts() {
    let report = run(
        Check::new(),
        &endpoint_offering(1_001, &Reply::text("done")),
    )
    .await;
    assert_says(notes(&report), "only 1000 of the 1001 resources were tried");
    assert_says(notes(&report), "only 1000 of the 1001 prompts were tried");
}

#[tokio::test(start_paused = true)]
async fn resources_and_prompts_each_get_a_fifth_of_the_budget() {
    let server = endpoint_offering(30, &slow_reply(seconds(1)));
    let report = run(Check::new().budget(seconds(102)), &server).await;
    // The twenty-first is the last that begins within 20.4 seconds.
    assert_says(notes(&report), "only 21 of the 30 resources were tried");
    assert_says(notes(&report), "only 21 of the 30 prompts were tried");
}

#[tokio::test(start_paused = true)]
async fn a_schema_that_is_too_large_to_vary_is_noted() {
    let members = (0..500).map(|number| (format!("key{number}"), json!({ "type": "string" })));
    let schema = json!({ "type": "object", "properties": Value::from_iter(members) });
    let server = endpoint_taking(schema, slow_reply(seconds(3)));
    let report = run(Check::new(), &server).await;
    assert_says(notes(&report), "too large for all its parts to be varied");
}

#[tokio::test(start_paused = true)]
async fn a_tool_is_not_called_if_it_needs_over_about_100000_bytes_or_1000_items() {
    let long_text = json!({ "type": "string", "minLength": 10_000 });
    let flag = json!({ "type": "boolean" });
    for (items, count, is_called) in [
        (&long_text, 9, true),
        (&long_text, 11, false),
        (&flag, 1_000, true),
        (&flag, 1_010, false),
    ] {
        let schema = json!({ "type": "array", "items": items, "minItems": count });
        let server = endpoint_taking(schema, slow_reply(seconds(3)));
        let report = run(Check::new().budget(seconds(2)), &server).await;
        let calls = server.calls(name("work"));
        assert_eq!(!calls.is_empty(), is_called, "{count} items:\n{report}");
    }
}

#[tokio::test(start_paused = true)]
async fn arguments_are_varied_down_to_9_levels() {
    for (levels, is_varied) in [(9, true), (10, false)] {
        let number = json!({ "type": "integer", "maximum": 776 });
        let schema = (1..levels).fold(number, |inner, _| requiring(inner));
        let server = endpoint_taking(schema, Reply::text("done"));
        let report = run(Check::new(), &server).await;

        let (calls, pointer) = (server.calls(name("work")), "/value".repeat(levels));
        let has_passed_the_maximum = calls
            .iter()
            .any(|call| call.arguments().pointer(&pointer) == Some(&json!(777)));
        assert_eq!(has_passed_the_maximum, is_varied, "{report}");
        assert_eq!(notes(&report).contains("too large"), !is_varied, "{report}");
    }
}

#[tokio::test(start_paused = true)]
async fn three_causes_of_one_rule_are_reported_for_a_tool() {
    const BROKEN_PARTS: [&str; 5] = ["disk", "cache", "queue", "index", "clock"];
    let responder = from_fn(|call| {
        let failure = match call.argument("value").and_then(Value::as_u64) {
            Some(number @ 1..=5) => format!("the {} is broken", BROKEN_PARTS[number as usize - 1]),
            _ => return Ok(Reply::text("done")),
        };
        Ok(Reply::error(RpcError::internal(failure)))
    });
    let server = endpoint_taking(json!({ "enum": [0, 1, 2, 3, 4, 5] }), responder);

    let report = run(Check::new(), &server).await;
    let findings = report.findings().iter();
    let causes = findings.filter(|finding| finding.rule() == "internal-error");
    assert_eq!(causes.count(), 3, "{report}");
}

#[tokio::test(start_paused = true)]
async fn a_budget_that_is_spent_before_the_first_call_leaves_no_verdict() {
    struct Takes(Duration);

    #[mcp_testkit_client::async_trait]
    impl ServerCheck for Takes {
        fn name(&self) -> &str {
            "something slow"
        }

        async fn check(&self, _: &mut Server) -> Result<(), Error> {
            tokio::time::sleep(self.0).await;
            Ok(())
        }
    }

    // The calls must begin within three quarters of the budget.
    for (spent, has_verdict) in [(1, true), (800, false), (2000, false)] {
        let server = endpoint_taking(json!({ "type": "string" }), Reply::text("done"));
        let check = Check::new()
            .budget(seconds(1000))
            .server_check(Takes(seconds(spent)));
        let report = run(check, &server).await;
        assert_eq!(
            report.tools()[0].calls > 0,
            has_verdict,
            "{spent} s:\n{report}"
        );
        assert_eq!(
            !report.was_interrupted(),
            has_verdict,
            "{spent} s:\n{report}"
        );
    }
}
