//! The limits of a scenario.
#![cfg(feature = "scenario")]

use std::fs;

use mcp_testkit_client::{Client, FileError, scenario::Scenario};
use mcp_testkit_listener::{Endpoint, Fault, Reply};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::support::{
    HttpInMemory, IN_MEMORY_URL, MIB, assert_says, endpoint_with_tool, seconds, timed,
};

/// Reads a scenario with the keys of `file`, and one test that calls `work` with `expect`.
fn parse(mut file: Value, expect: Value) -> Result<Scenario, FileError> {
    file["tests"] = json!({ "name": "one", "steps": { "tool": "work", "expect": expect } });
    Scenario::parse("scenario.json", &file.to_string())
}

fn parse_variables(variables: Value) -> Result<(), FileError> {
    parse(json!({ "variables": variables }), json!({ "text": "done" })).map(drop)
}

fn against(server: &Endpoint, scenario: Scenario) -> Scenario {
    let builder = Client::builder().connector(HttpInMemory(server.clone()));
    scenario.client(builder).server(IN_MEMORY_URL)
}

#[test]
fn includes_may_nest_16_levels() {
    let folder = tempfile::tempdir().unwrap();
    let path = |level: usize| folder.path().join(format!("{level}.json"));
    fs::write(path(1), r#"{ "variables": { "city": "Paris" } }"#).unwrap();
    for level in 2..=17 {
        let file = json!({ "include": path(level - 1) });
        fs::write(path(level), file.to_string()).unwrap();
    }
    let including = |levels| {
        parse(
            json!({ "include": path(levels) }),
            json!({ "text": "done" }),
        )
    };

    assert_eq!(including(16).unwrap().files().len(), 17);
    assert_says(including(17).unwrap_err(), "the limit of 16");
}

#[test]
fn variables_may_refer_to_one_another_32_levels_deep() {
    let chain = |length: usize| {
        let name = |number: usize| format!("v{number:02}");
        let link = |number| (name(number), format!("{{{{{}}}}}", name(number + 1)));
        let mut variables = Value::from_iter((1..length).map(link));
        variables[name(length)] = json!("end");
        parse_variables(variables)
    };
    chain(32).unwrap();
    assert_says(chain(33).unwrap_err(), "the limit of 32");
}

#[test]
fn variables_may_copy_16_mib() {
    let copying = |mebibytes: usize| {
        let copies = "{{text}}".repeat(16 * mebibytes);
        parse_variables(json!({ "text": "a".repeat(MIB / 16), "copies": copies }))
    };
    copying(15).unwrap();
    assert_says(copying(17).unwrap_err(), "the limit of 16 MiB");
}

#[test]
fn a_json_path_may_have_4096_bytes() {
    let with_path = |bytes| {
        let path = format!("{:a<bytes$}", "$.json.");
        parse(json!({}), json!({ "at": { path: 1 } })).map(drop)
    };
    with_path(4_096).unwrap();
    assert_says(with_path(4_097).unwrap_err(), "the limit of 4096 bytes");
}

#[test]
fn the_names_of_the_columns_are_found_below_19_other_lines() {
    let folder = tempfile::tempdir().unwrap();
    let rows = folder.path().join("rows.csv");
    let step = json!({ "tool": "work", "arguments": { "city": "{{city}}" } });
    let scenario = json!({ "tests": { "name": "one", "rows": rows, "steps": step } });
    for (lines, is_found) in [(19, true), (20, false)] {
        fs::write(&rows, "a note\n".repeat(lines) + "city\nParis\n").unwrap();
        let outcome = Scenario::parse("scenario.json", &scenario.to_string());
        assert_eq!(outcome.is_ok(), is_found, "{outcome:?}");
    }
}

#[tokio::test]
async fn a_failed_step_shows_10_missed_expectations() {
    let missed = Value::from_iter((0..15).map(|number| (format!("$.json.key{number}"), 1)));
    let server = endpoint_with_tool(Reply::structured(json!({})));
    let scenario = parse(json!({}), json!({ "at": missed })).unwrap();

    let report = against(&server, scenario).run().await;
    assert_eq!(report.tests[0].failures.len(), 10);
}

#[tokio::test]
async fn a_failure_shows_500_characters_of_a_value() {
    let server = endpoint_with_tool(Reply::text("é".repeat(600)));
    let scenario = parse(json!({}), json!({ "text": "done" })).unwrap();

    let report = against(&server, scenario).run().await;
    let actual = report.tests[0].failures[0].actual.as_ref().unwrap();
    let shown = actual.strip_suffix('…').unwrap();
    assert_eq!(shown.chars().count(), 500);
}

#[tokio::test(start_paused = true)]
async fn the_teardown_after_an_interruption_may_take_5_seconds() {
    let server = endpoint_with_tool(Fault::hang());
    let file = json!({ "teardown": { "tool": "work" } });
    let scenario = against(&server, parse(file, json!({ "text": "done" })).unwrap());

    let (report, waited) = timed(scenario.run_until(sleep(seconds(1)))).await;
    assert!(report.incomplete);
    assert_eq!(waited, seconds(1 + 5));
}

#[test]
fn a_file_of_rows_may_nest_128_levels() {
    let folder = tempfile::tempdir().unwrap();
    let rows = folder.path().join("rows.json");
    let test = json!({ "name": "one", "rows": rows, "steps": { "tool": "work" } });
    let scenario = json!({ "tests": test }).to_string();
    for (levels, is_too_deep) in [(128, false), (129, true)] {
        fs::write(&rows, "[".repeat(levels) + &"]".repeat(levels)).unwrap();
        let error = Scenario::parse("scenario.json", &scenario)
            .unwrap_err()
            .to_string();
        assert_eq!(
            error.contains("limit of 128 levels"),
            is_too_deep,
            "{error}"
        );
    }
}
