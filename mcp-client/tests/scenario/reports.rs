//! What a report shows, and what it must not.

use mcp_testkit_client::scenario::Scenario;
use mcp_testkit_listener::{Mock, Reply};
use quick_junit::TestCaseStatus;
use serde_json::json;

use super::{assert_says, run, scenario, server, with_steps};

const SUITE: &str = "\
tests:
  - name: knows <{{who}}> & co
    rows: [{ who: Ada }, { who: Bob }]
    steps:
      - tool: notes
        arguments: { of: '{{who}}' }
        expect:
          at:
            $.json.owner.name: '{{who}}'
";

#[tokio::test]
async fn a_failure_shows_its_line_its_row_its_path_and_both_values() {
    let report = run(&server(), SUITE).await;
    let expected = r#"FAILED  knows <Bob> & co
  s.yaml:9: tools/call notes
          9 | $.json.owner.name: '{{who}}'
       path: $.json.owner.name
   expected: "Bob"
     actual: "Ada"
  arguments: {"of":"Bob"}
      row 2: s.yaml:3: {"who":"Bob"}"#;
    assert_eq!(report.tests[1].to_string(), expected);
    let json = serde_json::to_value(&report).unwrap();
    let failure = &json["tests"][1]["failures"][0];
    assert_eq!(
        (
            &json["passed"],
            &json["tests"][0]["status"],
            &failure["line"]
        ),
        (&json!(false), &json!("passed"), &json!(9))
    );
}

#[tokio::test]
async fn long_texts_are_shown_where_they_differ() {
    let start = "a".repeat(5000);
    let step = format!(
        "{{ tool: echo, arguments: {{ text: {start}b }}, expect: {{ json: {{ text: {start}c }} }} }}"
    );
    let report = run(&server(), &with_steps(&step)).await;
    let failure = &report.tests[0].failures[0];
    assert_eq!(failure.expected, Some(format!("…{}c\"", &start[..40])));
    assert_eq!(failure.actual, Some(format!("…{}b\"", &start[..40])));
}

fn read_junit(xml: &str) -> quick_junit::Report {
    quick_junit::Report::deserialize_from_str(xml).unwrap()
}

#[tokio::test]
async fn junit_has_each_row_and_keeps_a_servers_text_as_text() {
    let server = server();
    server.mount(Mock::tool("odd").respond(Reply::tool_error("]]></failure>\u{1b}[2J\0\u{ffff}")));
    let mut report = run(&server, SUITE).await;
    let other = Scenario::parse("other.yaml", &with_steps("{ tool: odd }")).unwrap();
    report.merge(other.server(server.url()).run().await);
    assert!(!report.to_string().contains(['\u{1b}', '\0']));

    let junit = read_junit(&report.to_junit());
    assert_eq!(
        (junit.tests, junit.failures, junit.test_suites.len()),
        (3, 2, 2)
    );
    let case = &junit.test_suites[0].test_cases[1];
    let TestCaseStatus::NonSuccess {
        message,
        description,
        ..
    } = &case.status
    else {
        panic!("{case:?}");
    };
    assert_eq!(case.name.as_str(), "knows <Bob> & co");
    assert_eq!(
        message.as_deref(),
        Some(r#"$.json.owner.name: expected "Bob", got "Ada""#)
    );
    assert_says(description.as_deref().unwrap(), &["s.yaml:9", "row 2"]);
}

#[tokio::test]
async fn junit_of_no_tests_has_a_failure() {
    let report = scenario(SUITE)
        .server(server().url())
        .filter("none")
        .run()
        .await;
    assert_eq!(read_junit(&report.to_junit()).failures, 1);
}

#[tokio::test]
async fn secrets_are_in_no_output() {
    let server = server();
    server.mount(Mock::tool("log_in").respond(Reply::structured(
        json!({ "access_token": "hush-captured" }),
    )));
    server.mount(Mock::tool("issue").respond(Reply::text("hush-issued")));
    let text = r#"
        variables: { api_key: hush-variable, login: { password: hush-member }, plain: hush-placed }
        server: { url: "http://replaced.invalid" }
        setup: { tool: log_in, capture: { t: $.json.access_token } }
        tests:
          - name: "{{pw}} of {{name}} with {{api_key}} and {{pin}}"
            rows: [{ name: Ada, pw: hush-cell, pin: hush-column }]
            steps:
              - tool: refuse
                arguments:
                  password: "{{pw}}"
                  secret: ["{{plain}}", "{{pin}}", hush-literal]
                  text: "{{api_key}} {{t}} {{pw}} {{login.password}} {{plain}} {{given_token}} hush-literal"
          - name: compares
            steps:
              - tool: log_in
                expect:
                  text: "{{t}}!"
                  json: { access_token: hush-expected }
                  at: { $.json.access_token: { contains: hush-part }, $.json.none: 1 }
          - name: escapes
            steps:
              - tool: echo
                arguments: { password: "hush.\"ü", text: "hush.\"ü" }
                expect: { text: { matches: "^{{api_key}}" } }
          - name: captures
            steps: { tool: issue, capture: { token: $.text }, expect: { text: other } }
          - name: reads
            steps: { resource: "db://ada:hush-uri@host/a" }"#;
    let builder = Scenario::builder().variable("given_token", "hush-given");
    let suite = builder.parse("s.yaml", text).unwrap().server(server.url());
    let report = suite.run().await;
    assert_eq!(report.tests[1].failures.len(), 4);
    let json = serde_json::to_string(&report).unwrap();
    for output in [
        report.to_string(),
        report.to_junit(),
        json,
        format!("{builder:?} {suite:?} {:?}", report.tests),
    ] {
        assert!(
            !output.contains("hush") && output.contains("*** of Ada"),
            "{output}"
        );
    }
    #[cfg(feature = "load")]
    {
        let report = mcp_testkit_client::load::Load::new(suite)
            .iterations(100)
            .run()
            .await;
        let json = serde_json::to_string(&report).unwrap();
        for output in [
            report.to_string(),
            report.to_html(),
            report.to_junit(),
            json,
        ] {
            assert!(
                !output.contains("hush") && output.contains("No such note"),
                "{output}"
            );
        }
    }
}
