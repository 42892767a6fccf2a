//! The same files under load.
#![cfg(feature = "load")]

use std::{collections::BTreeMap, time::Duration};

use mcp_testkit_client::load::{Load, Report, Workload};
use mcp_testkit_listener::Listener;

use super::{arguments_of, assert_says, scenario, server, with_steps};

fn load(server: &Listener, text: &str) -> Load {
    Load::new(scenario(text).server(server.url()))
}

/// The `text` of each call of `echo`, by the user that made it.
fn texts_by_user(server: &Listener) -> BTreeMap<u64, Vec<String>> {
    let mut texts = BTreeMap::<_, Vec<_>>::new();
    for call in arguments_of(server, "echo") {
        let text = call["text"].as_str().unwrap().to_owned();
        texts
            .entry(call["count"].as_u64().unwrap())
            .or_default()
            .push(text);
    }
    texts
}

fn echo(text: &str) -> String {
    format!("{{ tool: echo, arguments: {{ count: '{{{{user}}}}', text: '{text}' }} }}")
}

#[tokio::test]
async fn tests_are_drawn_by_weight_and_by_the_seed() {
    let tests = [("often", 3.0), ("seldom", 1.0), ("never", 0.0)];
    let tests = tests
        .map(|(name, weight)| format!("{{ name: a, weight: {weight}, steps: {} }}", echo(name)));
    let text = format!("tests: [{}]", tests.join(", "));
    let mut runs = Vec::new();
    for seed in [1, 1, 2] {
        let server = server();
        let load = Load::new(scenario(&text).server(server.url()).seed(seed));
        load.users(2).iterations(200).run().await.assert_passed();
        runs.push(texts_by_user(&server));
    }
    assert!(runs[0] == runs[1] && runs[0] != runs[2] && runs[0][&0] != runs[0][&1]);
    let count = |name| {
        runs[0]
            .values()
            .flatten()
            .filter(|text| *text == name)
            .count()
    };
    assert!((270..=330).contains(&count("often")) && count("never") == 0);
}

#[tokio::test]
async fn rows_are_dealt_so_that_no_two_users_share_one() {
    let rows = "[{ r: a }, { r: b }, { r: c }, { r: d }, { r: e }]";
    let text = format!(
        "tests: {{ name: a, rows: {rows}, steps: {} }}",
        echo("{{r}}")
    );
    let hands = async |users| {
        let server = server();
        load(&server, &text)
            .users(users)
            .iterations(4)
            .run()
            .await
            .assert_passed();
        Vec::from_iter(
            texts_by_user(&server)
                .into_values()
                .map(|hand| hand.concat()),
        )
    };
    assert_eq!(hands(2).await, ["acea", "bdbd"]);
    assert_eq!(
        hands(6).await,
        ["abcd", "bcde", "cdea", "deab", "eabc", "abcd"]
    );
}

#[tokio::test]
async fn each_user_has_its_own_setup_variables_and_teardown() {
    let server = server();
    let text = format!(
        "variables: {{ id: 'u{{{{user}}}}i{{{{iteration}}}}' }}
setup: {{ tool: echo, arguments: {{ count: '{{{{user}}}}', text: 'in {{{{id}}}}' }}, capture: {{ first: $.json.text }} }}
teardown: {}\n{}",
        echo("undo {{first}}"),
        with_steps(&echo("{{id}}"))
    );
    load(&server, &text)
        .users(2)
        .iterations(2)
        .run()
        .await
        .assert_passed();
    assert_eq!(
        texts_by_user(&server)[&1],
        ["in u1i0", "u1i0", "u1i1", "undo in u1i0"]
    );
}

fn counts(report: &Report) -> Vec<String> {
    let rows = report.steps.iter().map(|row| {
        let name = row.tool.as_ref().unwrap_or(&row.step);
        format!(
            "{name} {} {} {} {}",
            row.calls, row.successes, row.tool_errors, row.failed_checks
        )
    });
    rows.collect()
}

#[tokio::test]
async fn a_missed_expectation_is_a_failed_check_and_an_expected_error_a_success() {
    let server = server();
    let steps = "{ tool: broken, expect: { error: true } }, { tool: hello, expect: { text: Bye } }, { tool: echo }";
    let report = load(&server, &with_steps(steps)).iterations(3).run().await;
    assert_eq!(
        counts(&report),
        ["connect 1 1 0 0", "broken 3 3 0 0", "hello 3 0 0 3"]
    );
    assert_says(
        &report,
        &[r#"3 × expected "Bye", got "Hello, Ada" at $.text (tools/call hello)"#],
    );
    assert!(!report.passed());
}

#[cfg(feature = "schema")]
#[tokio::test]
async fn a_strict_file_is_strict_under_load_too() {
    use mcp_testkit_listener::{Mock, Reply, model::Tool};
    let server = super::listener()
        .revisions([mcp_testkit_client::Revision::LATEST_HANDSHAKE])
        .start()
        .unwrap();
    let tool = Tool::new("typed")
        .with_output_schema(serde_json::json!({ "type": "object", "required": ["a"] }));
    server.mount(Mock::tool(tool).respond(Reply::structured(serde_json::json!({}))));
    let text = format!("strict: output-schema\n{}", with_steps("{ tool: typed }"));
    assert_eq!(
        load(&server, &text)
            .iterations(2)
            .run()
            .await
            .total
            .failed_checks,
        2
    );
}

#[tokio::test]
async fn each_try_of_a_step_is_a_call_and_only_the_last_can_fail() {
    let server = server();
    let step = "{ tool: refuse, retry: { times: 2, every: 1ms } }";
    let report = load(&server, &with_steps(step)).iterations(2).run().await;
    assert_eq!(
        (
            report.calls,
            report.errors,
            arguments_of(&server, "refuse").len()
        ),
        (6, 2, 6)
    );
}

#[tokio::test]
async fn a_think_time_holds_a_user_until_the_end_and_a_functional_run_skips_it() {
    let server = server();
    let text = with_steps("{ tool: hello, think: [1h, 2h] }, { tool: count }");
    scenario(&text)
        .server(server.url())
        .run()
        .await
        .assert_passed();

    let report = load(&server, &text)
        .duration(Duration::from_millis(300))
        .run()
        .await;
    assert!(report.calls <= 2, "{report}");

    let report = load(&server, &with_steps("{ tool: count, think: 100ms }"))
        .iterations(3)
        .run()
        .await;
    assert!(report.seconds >= 0.3, "{report}");
}

#[tokio::test]
async fn the_page_and_the_junit_say_what_was_tested_and_how_it_failed() {
    let server = server();
    let failing = "{ tool: refuse, label: <find>, arguments: { id: 'n-{{user}}-{{iteration}}' } }";
    let text = with_steps(&format!("{{ tool: hello, label: <hi> }}, {failing}"));
    let mut load = Load::new(scenario(&text).server(server.url() + "?token=hush-hush"));
    for threshold in ["errors<1%", "p95<1h"] {
        load = load.threshold(threshold.parse().unwrap());
    }
    let report = load.users(3).iterations(40).run().await;
    let [group] = &report.error_groups[..] else {
        panic!("{report}")
    };
    assert_eq!(
        (group.count, group.message.as_str()),
        (120, r##"No such note: {"id":"#"}"##)
    );
    assert!(
        report
            .timeline
            .iter()
            .all(|moment| (1..=3).contains(&moment.users))
    );

    let page = report.to_html();
    let port = server.address().port().to_string();
    let parts = [
        &port,
        &report.date[..10],
        "<h2>Users",
        "Latency of each step",
        "&lt;hi&gt; hello</text>",
    ];
    assert_says(&page, &parts);
    assert_says(&page, &["<h3>&lt;find&gt; refuse</h3><ul><li>120 ×"]);
    assert!(!page.contains("hush") && !page.contains("<hi>"));

    let junit = quick_junit::Report::deserialize_from_str(&report.to_junit()).unwrap();
    let cases = junit.test_suites[0].test_cases.iter();
    let passed = |it: &quick_junit::TestCase| {
        matches!(it.status, quick_junit::TestCaseStatus::Success { .. })
    };
    let cases = Vec::from_iter(cases.map(|case| (case.name.as_str(), passed(case))));
    assert_eq!(
        cases,
        [
            ("the load was applied", true),
            ("errors<1%", false),
            ("p95<1h", true)
        ]
    );
}

#[tokio::test]
async fn a_scenario_that_cannot_run_applies_no_load() {
    let server = server();
    let weightless =
        scenario("tests: { name: a, weight: 0, steps: { tool: echo } }").server(server.url());
    for (suite, says) in [
        (weightless, "the weight 0"),
        (scenario(&with_steps("{ tool: a }")), "no server"),
    ] {
        assert_says(Workload::from(suite.clone()).check().unwrap_err(), &[says]);
        assert_says(
            Load::new(suite).run().await,
            &["the load was not applied", says],
        );
    }
    assert!(arguments_of(&server, "echo").is_empty());
}

#[tokio::test]
async fn a_reporter_can_reproduce_the_counts() {
    use std::sync::{Arc, Mutex};

    use mcp_testkit_client::load::{Measurement, Outcome, Phase};
    use mcp_testkit_listener::{Fault, Mock, Reply};

    let server = Listener::start().unwrap();
    let failing = Mock::tool("t")
        .respond(Reply::tool_error("busy"))
        .then(Fault::status(503));
    server.mount(
        failing
            .then(Reply::text("wrong"))
            .then(Reply::text("right")),
    );
    let counts = Arc::new(Mutex::new((0, 0)));
    let shared = counts.clone();
    let reporter = move |measurement: &Measurement<'_>| {
        let (calls, errors) = &mut *shared.lock().unwrap();
        *calls += u64::from(measurement.phase == Phase::Iteration && measurement.is_call);
        *errors += u64::from(measurement.outcome != Outcome::Success);
    };

    let load = load(&server, &with_steps("{ tool: t, expect: { text: right } }"));
    let report = load.users(1).iterations(5).reporter(reporter).run().await;
    assert_eq!((report.calls, report.errors), (5, 3));
    assert_eq!(*counts.lock().unwrap(), (5, 3));
}
