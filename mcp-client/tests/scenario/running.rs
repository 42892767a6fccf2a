//! The order of a run, its variables, its connections, and what a failure ends.

use mcp_testkit_client::{
    Client, Revision,
    actions::Path,
    scenario::{Scenario, Status},
};
use mcp_testkit_listener::{Gate, Mock, Reply, matchers};
use serde_json::json;

use super::{arguments_of, assert_says, listener, outcomes, run, scenario, server, with_steps};

#[tokio::test]
async fn a_failed_step_ends_its_test_and_the_file_goes_on_over_one_connection() {
    let server = listener()
        .revisions([Revision::LATEST_HANDSHAKE])
        .start()
        .unwrap();
    let text = "
        setup: { tool: echo, arguments: { text: setup }, capture: { first: $.json.text } }
        tests:
          - { name: a, steps: [{ tool: refuse }, { tool: echo, arguments: { text: never } }] }
          - { name: b, steps: { tool: echo, arguments: { text: 'after {{first}}' } } }
        teardown: [{ tool: refuse }, { tool: echo, arguments: { text: 'undo {{first}}' } }]";
    let report = run(&server, text).await;
    assert_eq!(
        outcomes(&report),
        ["Failed a", "Passed b", "Failed teardown"]
    );
    let texts = ["setup", "after setup", "undo setup"].map(|text| json!({ "text": text }));
    assert_eq!(arguments_of(&server, "echo"), texts);
    assert_eq!(server.calls(matchers::method("initialize")).len(), 1);
}

#[tokio::test]
async fn a_failed_setup_skips_the_tests_and_the_teardown_runs() {
    let server = server();
    let text = "
        setup: [{ tool: refuse }, { tool: echo }]
        tests: { name: a, steps: { tool: echo } }
        teardown: { tool: echo, arguments: { text: undo } }";
    let report = run(&server, text).await;
    assert_eq!(outcomes(&report), ["Failed setup", "Skipped a"]);
    assert_eq!(arguments_of(&server, "echo"), [json!({ "text": "undo" })]);
}

#[tokio::test]
async fn a_value_keeps_its_type_and_cannot_change_what_is_around_it() {
    let server = server();
    let text = r#"
        variables:
          odd: "a\", \"admin\": true, \"{{who.name}}"
          who: { name: "{{user}}.*" }
        tests:
          name: a
          steps:
            - tool: notes
              capture:
                id: $.json.id
                owner: $.json.owner
                title: $.json.notes[?@.done == true].title
                ids: $.json.notes[:1].id
            - tool: echo
              arguments: { text: "{{odd}}!", name: "{{owner.name}}", ids: "{{ids}}", id: "{{id}}" }
              expect:
                json: { id: 12345678901234567890123, name: Ada, ids: [1] }
                at:
                  $.json.admin: { exists: false }
                  $.json.name: { not: { matches: "^{{who.name}}|^A{{who.name}}" } }
                  $.json.text: { contains: '"admin": true, "0.*!' }
            - tool: notes
              expect:
                at:
                  $.json.notes[?@.title == '{{title}}'].id: 1
                  $.json.notes[?@.title == {{title}}].id: 1
                  $.json.notes[?@.title == "{{odd}}"]: { length: 0 }
            - tool: echo
              literal: true
              arguments: { text: "{{nothing}}" }
              expect: { text: { contains: "{{nothing}}" } }"#;
    run(&server, text).await.assert_passed();
}

#[tokio::test]
async fn a_capture_that_finds_nothing_fails_and_shows_what_there_is() {
    let report = run(
        &server(),
        &with_steps("{ tool: count, capture: { id: $.json.id } }"),
    )
    .await;
    assert_says(
        report,
        &["path: $.json.id", "a value to capture", "$.json is 42"],
    );
}

#[tokio::test]
async fn a_given_variable_wins_and_takes_the_schemas_type() {
    let server = server();
    let text = "
        variables: { n: 1, label: 'n is {{n}}', package: '{{env.CARGO_PKG_NAME}}' }
        tests: { name: a, steps: { tool: echo, arguments: { count: '{{n}}', text: '{{n}}', more: ['{{label}}', '{{package}}'] } } }";
    let given = Scenario::builder()
        .variable("n", "2")
        .parse("s.yaml", text)
        .unwrap();
    given.server(server.url()).run().await.assert_passed();
    let sent = json!({ "count": 2, "text": "2", "more": ["n is 2", "mcp-testkit-client"] });
    assert_eq!(arguments_of(&server, "echo"), [sent]);
}

#[tokio::test]
async fn a_step_is_tried_again_until_it_holds_or_its_tries_are_used_up() {
    for (retry, calls, passes) in [
        ("times: 1", 2, false),
        ("times: 2", 3, true),
        ("for: 1h", 3, true),
    ] {
        let server = server();
        let replies = Mock::tool("job")
            .respond(Reply::tool_error("not yet"))
            .then(Reply::text("busy"));
        server.mount(replies.then(Reply::text("done")));
        let step =
            format!("{{ tool: job, retry: {{ {retry}, every: 1ms }}, expect: {{ text: done }} }}");
        let report = run(&server, &with_steps(&step)).await;
        assert_eq!(
            (arguments_of(&server, "job").len(), report.passed()),
            (calls, passes)
        );
    }
    let report = run(&server(), &with_steps("{ tool: refuse, retry: 20ms }")).await;
    assert_says(report, &["the tool failed"]);
}

#[tokio::test]
async fn steps_go_to_their_servers_and_credentials_only_to_the_default_one() {
    let (main, other) = (server(), server());
    let text = format!(
        "variables: {{ team: a }}\nservers: {{ other: {{ url: '{}', headers: {{ X-Team: '{{{{team}}}}' }} }} }}\n\
         server: http://replaced.invalid\n{}",
        other.url(),
        with_steps(
            "{ tool: hello }, { tool: count, server: other }, { action: MCP_TOOL_CALL, tool: slow, server: other }, { tool: hello }"
        )
    );
    let client = Client::builder().bearer("main-secret");
    scenario(&text)
        .server(main.url())
        .client(client)
        .run()
        .await
        .assert_passed();
    let count = |server: &mcp_testkit_listener::Listener, name, value| {
        use matchers::Matcher;
        server
            .calls(matchers::method("tools/call").and(matchers::header(name, value)))
            .len()
    };
    assert_eq!(count(&main, "authorization", "Bearer main-secret"), 2);
    assert_eq!(count(&other, "x-team", "a"), 2);
    assert_eq!(count(&other, "authorization", "Bearer main-secret"), 0);
}

#[tokio::test]
async fn a_deviation_is_noted_and_fails_its_test_only_where_that_is_strict() {
    let server = server();
    let text = |strict: &str| {
        format!(
            "tests: [{{ name: a, {strict} steps: {{ tool: deviate }} }}, {{ name: b, steps: {{ tool: hello }} }}]"
        )
    };
    let lenient = run(&server, &text("strict: stdout-noise,")).await;
    assert!(lenient.passed());
    assert_says(
        &lenient.tests[0].notes[0],
        &["broke the protocol: [response-id]"],
    );

    let by_client = scenario(&text("")).client(Client::builder().strict());
    for strict in [
        by_client,
        scenario(&text("strict: true,")),
        scenario(&text("strict: response-id,")),
    ] {
        assert_eq!(
            outcomes(&strict.server(server.url()).run().await),
            ["Failed a", "Passed b"]
        );
    }
    let allowed = scenario(&text("")).client(Client::builder().strict().allow("response-id"));
    allowed.server(server.url()).run().await.assert_passed();
}

#[tokio::test]
async fn all_revisions_are_those_that_the_server_speaks() {
    let spoken = [Revision::LATEST, Revision::V2025_06_18];
    let server = listener().revisions(spoken).start().unwrap();
    server.mount(Mock::tool("new").when(matchers::revision(Revision::LATEST)));
    let suite = scenario(&with_steps("{ tool: new }")).server(server.url());
    let report = suite.in_all_revisions().run().await;
    let results = Vec::from_iter(
        report
            .tests
            .iter()
            .map(|it| (it.revision.unwrap(), it.status)),
    );
    assert_eq!(
        results,
        [(spoken[0], Status::Passed), (spoken[1], Status::Failed)]
    );
    assert_says(
        report.notes.join("\n"),
        &["not run in 2025-11-25", "not run in 2024-11-05"],
    );
}

#[tokio::test]
async fn a_test_is_left_out_of_the_revisions_that_it_is_not_for() {
    let server = server();
    let text = "tests:
      - { name: form, steps: { tool: ask, answers: { elicitation: decline } } }
      - { name: old, protocol: 2024-11-05, steps: { tool: hello } }";
    let report = scenario(text)
        .server(server.url())
        .in_all_revisions()
        .run()
        .await;
    assert_eq!(
        outcomes(&report),
        ["Passed form", "Passed form", "Passed form", "Passed old"]
    );
    assert_says(report, &["s.yaml:2 is not for 2025-03-26"]);
}

#[tokio::test]
async fn a_filter_selects_by_the_filled_name_and_no_test_is_a_failure() {
    let server = server();
    let text = "tests: { name: 'greets {{who}}', rows: [{ who: Ada }, { who: Bob }], steps: { tool: hello } }";
    let suite = scenario(text).server(server.url());
    assert_eq!(
        outcomes(&suite.clone().filter("BOB").run().await),
        ["Passed greets Bob"]
    );
    let none = suite.filter("Eve").run().await;
    assert!(!none.passed() && none.tests.is_empty());
}

#[cfg(unix)]
#[tokio::test]
async fn a_test_that_kills_or_hangs_its_server_leaves_the_next_a_new_one() {
    let script = r#"call() { case $line in *'"die"'*) exit 3 ;; *'"stick"'*) cat >/dev/null ;; *) text $id ok ;; esac; }; serve"#;
    let text = "tests:
      - { name: dies, steps: { tool: die } }
      - { name: sticks, steps: { tool: stick, timeout: 50ms } }
      - { name: works, steps: { tool: work, timeout: 30s } }";
    let client = Client::builder().timeout(std::time::Duration::from_millis(500));
    let report = scenario(text)
        .server(crate::processes::sh(script))
        .client(client)
        .run()
        .await;
    assert_eq!(
        outcomes(&report),
        ["Failed dies", "Failed sticks", "Passed works"],
        "{report}"
    );
    assert_says(
        &report.tests[1].notes[0],
        &["an earlier test lost its server"],
    );
}

#[cfg(unix)]
#[tokio::test]
async fn a_server_that_cannot_start_leaves_the_run_incomplete() {
    let report = scenario(&with_steps("{ tool: a }"))
        .server(crate::processes::sh("exit 7"))
        .run()
        .await;
    assert_eq!(outcomes(&report), ["Failed connecting", "Skipped one"]);
    assert!(report.incomplete);
}

#[tokio::test]
async fn an_interrupted_run_fails_and_is_torn_down() {
    let (server, gate) = (server(), Gate::new());
    server.mount(Mock::tool("held").respond(Reply::text("").after_gate(&gate)));
    let text = format!(
        "teardown: {{ tool: echo }}\n{}",
        with_steps("{ tool: held }")
    );
    let stop = async { gate.wait_for(1).await.unwrap() };
    let report = scenario(&text).server(server.url()).run_until(stop).await;
    assert!(report.incomplete && !report.passed());
    assert_eq!(arguments_of(&server, "echo").len(), 1);
}

#[tokio::test]
async fn a_path_runs_as_it_always_has() {
    let server = server();
    let text = json!({
        "setup": [{ "action": "MCP_CONNECT", "url": server.url(), "timeout": 5000 }],
        "steps": [
            { "action": "MCP_TOOL_CALL", "tool": "refuse" },
            { "action": "MCP_TOOL_CALL", "tool": "echo", "arguments": { "count": "{{user}}", "text": "{{other}}" } },
        ],
    });
    let path = Path::parse("p.json", &text.to_string()).unwrap();
    for suite in [
        Scenario::parse("p.json", &text.to_string()).unwrap(),
        path.into(),
    ] {
        assert_eq!(outcomes(&suite.run().await), ["Failed steps"]);
    }
    let sent = json!({ "count": "0", "text": "{{other}}" });
    assert_eq!(arguments_of(&server, "echo"), [sent.clone(), sent]);
}
