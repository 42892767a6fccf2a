//! Correct servers get no error, and their hard schemas are satisfied.

use std::time::Duration;

use mcp_testkit_client::{Client, Error, Revision, TransportKind, check::Check};
use mcp_testkit_listener::{Listener, Mock, Reply, model};
use serde_json::{Value, json};

use super::zoo::*;

fn hard_schemas() -> Vec<Value> {
    let of_x = |schema: Value| taking(json!({ "x": schema }));
    let expression = json!({ "oneOf": [
        taking(json!({ "left": { "$ref": "#/$defs/e" }, "right": { "$ref": "#/$defs/e" } })),
        { "type": "number" },
    ] });
    vec![
        of_x(json!({ "type": "string", "pattern": r"^[A-Z]{3}-\d{4}(-[a-f0-9]{2})?$" })),
        of_x(json!({ "type": "string", "pattern": r"^(?=.*[A-Z])(?=.*\d)[\w-]{10,}$" })),
        of_x(json!({ "type": "string", "pattern": r"^https://\S+$", "minLength": 12 })),
        of_x(json!({ "type": "string", "pattern": r"^[^@\s]+@[^@\s]+\.[a-z]{2,}$" })),
        of_x(
            json!({ "type": "string", "pattern": r"^\p{Lu}\p{Ll}+$", "minLength": 9, "maxLength": 9 }),
        ),
        of_x(json!({ "type": "string", "pattern": r"^v\d+\.\d+\.\d+$" })),
        of_x(json!({ "type": "string", "pattern": "^#[0-9a-f]{6}$" })),
        of_x(json!({ "type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 0.0001 })),
        of_x(json!({ "type": "number", "multipleOf": 0.01, "minimum": 19.99, "maximum": 20.5 })),
        of_x(
            json!({ "type": "integer", "allOf": [{ "multipleOf": 6 }, { "multipleOf": 4 }], "minimum": 1000 }),
        ),
        of_x(json!({ "type": "integer", "minimum": 18_446_744_073_709_551_000_u64 })),
        of_x(
            json!({ "oneOf": [{ "type": "integer", "multipleOf": 2 }, { "type": "integer", "multipleOf": 3 }] }),
        ),
        of_x(
            json!({ "type": "array", "items": { "enum": [1, 2, 3] }, "uniqueItems": true, "minItems": 3 }),
        ),
        of_x(
            json!({ "type": "array", "items": taking(json!({ "id": { "type": "string" } })), "uniqueItems": true, "minItems": 4 }),
        ),
        of_x(
            json!({ "type": "array", "items": { "type": "integer" }, "contains": { "minimum": 90 }, "minContains": 2 }),
        ),
        of_x(
            json!({ "type": "array", "prefixItems": [{ "type": "string" }, { "type": "boolean" }], "unevaluatedItems": false }),
        ),
        of_x(
            json!({ "type": "object", "patternProperties": { "^x-[a-z]+$": { "type": "integer" } }, "additionalProperties": false, "minProperties": 2 }),
        ),
        of_x(
            json!({ "type": "object", "propertyNames": { "pattern": "^[A-Z]{2}$" }, "minProperties": 1, "maxProperties": 2 }),
        ),
        of_x(json!({ "const": { "a": [1] } })),
        json!({ "type": "object", "properties": { "x": { "$ref": "#/$defs/e" } }, "required": ["x"], "$defs": { "e": expression } }),
        json!({ "type": "object", "properties": { "a": {}, "b": {} }, "oneOf": [{ "required": ["a"] }, { "required": ["b"] }] }),
        json!({ "type": "object", "allOf": [of_x(json!({ "type": "boolean" }))], "unevaluatedProperties": false }),
        json!({ "$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "required": ["x"],
            "properties": { "x": { "type": "array", "items": [{ "type": "integer" }], "additionalItems": false, "minItems": 1 } } }),
    ]
}

#[tokio::test]
async fn tools_with_hard_schemas_are_satisfied_and_not_blamed() {
    let schemas = hard_schemas().into_iter().enumerate();
    let zoo =
        Zoo::of(schemas.map(|(index, schema)| tool(&format!("t{index}"), schema, |_, _| ok())));
    let report = zoo.run(check()).await;
    report.assert_clean();
    assert_eq!(report.unreached(), [""; 0]);
    assert!(
        report.findings().iter().all(|it| it.arguments().is_none()),
        "{report}"
    );
}

#[tokio::test]
async fn what_is_lenient_or_refused_is_no_error() {
    let mut strict = taking(json!({ "n": { "type": "integer" } }));
    strict["additionalProperties"] = false.into();
    let digits =
        json!({ "anyOf": [{ "type": "integer" }, { "type": "string", "pattern": "^[0-9]+$" }] });
    let dated = taking(json!({ "day": { "type": "string", "format": "date" } }));
    let seconds = taking(json!({ "seconds": { "type": "integer", "minimum": 0 } }));
    let zoo = Zoo::of([
        tool("coerces", strict.clone(), |_, _| ok()).enforcing(taking(json!({ "n": digits }))),
        tool("refuses", strict.clone(), |_, _| refusal("not found")),
        tool("refuses_by_code", strict.clone(), |_, _| {
            Act::Error(-32602, "not found".into())
        }),
        tool("refuses_in_text", strict, |it, _| {
            text(if it["n"].is_i64() && it.get("unexpected").is_none() {
                "ok"
            } else {
                "Error: bad n"
            })
        })
        .enforcing(json!({})),
        tool("ignores_format", dated, |_, _| {
            text("meet at noon (room 3:15)")
        }),
        tool("sleep", seconds, |it, _| {
            if it["seconds"].as_f64() > Some(1.0) {
                Act::Silence
            } else {
                ok()
            }
        }),
    ]);
    let report = zoo.run(check()).await;
    let mut found = headings(&report);
    found.sort();
    assert_eq!(
        found,
        [
            "warning[error-as-success] refuses_in_text",
            "warning[lenient-input] coerces"
        ],
        "{report}"
    );
    let notes = report.unreached().join("\n");
    assert!(
        notes.contains(r#"tool "refuses": it never succeeded, and first said "not found""#),
        "{notes}"
    );
    assert!(
        notes.contains(r#"tool "sleep": it was told to wait"#),
        "{notes}"
    );
}

#[tokio::test]
async fn our_listener_is_clean_on_every_transport_and_revision() {
    let server = Listener::builder().verify_on_drop(false).start().unwrap();
    let definition =
        model::Tool::new("t").with_input_schema(json!({ "type": "object", "properties": {} }));
    server.mount(Mock::tool(definition).respond(Reply::text("ok")));
    server.mount(Mock::resource("notes://a").respond(Reply::text("a")));
    server.mount(Mock::prompt("p").respond(Reply::text("a")));
    let mut runs = vec![
        (server.url(), Client::builder()),
        (server.sse_url(), Client::builder()),
    ];
    for &revision in Revision::ALL {
        runs.push((
            server.url(),
            Client::builder()
                .transport(TransportKind::Http)
                .revision(revision),
        ));
    }
    for (url, builder) in runs {
        let report = Check::new()
            .call_all_tools()
            .client(builder)
            .run(url)
            .await
            .unwrap();
        assert_eq!(headings(&report), [""; 0], "{report}");
        assert!(
            report.passed() && report.unreached().is_empty() && report.tools()[0].successes > 0,
            "{report}"
        );
    }
}

fn mixed() -> Zoo {
    let schema = || taking(json!({ "a": { "type": "string" }, "n": { "type": "number" } }));
    Zoo::of([
        tool("read", schema(), |_, _| ok()),
        tool("write", schema(), |_, _| ok()).writing(),
    ])
}

#[tokio::test]
async fn only_the_chosen_tools_are_called() {
    let choices = [
        (check(), [true, false]),
        (check().call_all_tools(), [true, true]),
        (check().call_all_tools().skip_tool("read"), [false, true]),
        (check().tool("write"), [false, true]),
        (check().call_no_tools(), [false, false]),
    ];
    for (check, expected) in choices {
        let zoo = mixed();
        let report = zoo.run(check).await;
        let was_called = |name| zoo.calls.lock().iter().any(|call| call["name"] == name);
        assert_eq!(["read", "write"].map(was_called), expected);
        assert_eq!([0, 1].map(|index| !report.tools()[index].skipped), expected);
    }
    assert!(mixed().run(check()).await.unreached()[0].contains("--calls all"));

    let zoo = mixed();
    let refused = zoo
        .try_run(check().call_all_tools().skip_tool("wirte"))
        .await;
    assert!(matches!(refused, Err(Error::Usage(message)) if message.contains("\"write\"")));
    assert!(zoo.calls.lock().is_empty());
}

#[tokio::test]
async fn the_same_seed_gives_the_same_inputs() {
    let inputs = async |seed| {
        let zoo = mixed();
        zoo.run(check().seed(seed)).await.assert_clean();
        let mut calls = zoo.calls.lock().clone();
        // How often a good call is repeated depends on how quick it is.
        let mut seen = std::collections::HashSet::new();
        calls.retain(|call| seen.insert(call.to_string()));
        calls
    };
    assert_eq!(inputs(1).await, inputs(1).await);
    assert_ne!(inputs(1).await, inputs(2).await);
}

#[tokio::test]
async fn the_budget_ends_a_run_and_the_report_says_what_is_left() {
    let zoo = Zoo::of([tool("never", taking(json!({})), |_, _| Act::Silence)]);
    let endless = Client::builder().timeout(None);
    let report = zoo
        .run(check().client(endless).budget(Duration::from_secs(2)))
        .await;
    let notes = report.unreached().join("\n");
    assert!(
        notes.contains(r#"has run out, with no answer yet from tool "never""#),
        "{notes}"
    );
    assert!(notes.contains("malformed JSON"), "{notes}");
    assert!(report.was_interrupted() && !report.passed());
}

#[tokio::test]
async fn a_value_that_no_argument_takes_is_named_in_the_report() {
    let schema = taking(json!({ "city": { "type": "string" } }));
    let forecast = model::Tool::new("forecast").with_input_schema(schema);
    let server = Listener::builder()
        .verify_on_drop(false)
        .mount(Mock::tool(forecast).respond(Reply::text("sunny")))
        .start()
        .unwrap();
    let mut check = Check::new().tool("forecast");
    for name in ["city", "forecast.city", "citty", "other.city"] {
        check = check.value(name, "Oslo");
    }
    let report = check.run(server.url()).await.unwrap();
    let notes = report.unreached().iter();
    let unused = notes.filter(|note| note.contains("was not used"));
    let names = Vec::from_iter(unused.filter_map(|note| note.split('"').nth(1)));
    assert_eq!(names, ["citty", "other.city"]);
}
