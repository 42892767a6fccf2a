//! A mistake is refused when the file is read, with its line and the nearest name.

use mcp_testkit_client::scenario::Scenario;

use super::{assert_says, scenario, with_steps};

#[track_caller]
fn assert_refused(text: &str, parts: &[&str]) {
    assert_says(Scenario::parse("s.yaml", text).expect_err(text), parts);
}

#[test]
fn in_a_step() {
    for (step, says) in [
        ("tol: a", r#"tol: unknown key; the nearest is "tool""#),
        ("tool: a, expects: {}", r#"the nearest is "expect""#),
        ("tool: a, prompt: b", "cannot stand beside"),
        ("label: a", "needs one of tool, resource"),
        ("tool: a, arguments: [1]", "expected an object"),
        ("resource: a, arguments: {}", "takes no arguments"),
        ("tool: a, server: b", "no server under"),
        ("tool: a, timeout: 5", "with a unit"),
        ("tool: a, retry: { every: 1s }", "so that it ends"),
        ("tool: a, think: [2s, 1s]", "shorter time comes first"),
        (
            "tool: a, answers: { elicitaton: {} }",
            r#"the nearest is "elicitation""#,
        ),
        (
            "tool: a, answers: { elicitation: yes }",
            "accept, decline or cancel",
        ),
        (
            "action: MCP_TOOL_LISTS",
            r#"the nearest is "MCP_TOOL_LIST""#,
        ),
        ("action: MCP_CONNECT, uri: a", r#"the nearest is "url""#),
        ("action: MCP_TOOL_CALL", r#"the key "tool" is missing"#),
        (
            "tool: '{{usre}}'",
            r#"{{usre}} has no value; the nearest is "user""#,
        ),
        (
            "tool: '{{env.MCP_TESTKIT_UNSET}}'",
            "MCP_TESTKIT_UNSET is not set",
        ),
        (
            "tool: a, arguments: { '{{user}}': 1 }",
            "a key cannot have a placeholder",
        ),
        (
            "tool: '{{id}}', capture: { id: $.json.id }",
            "not captured before this point",
        ),
        ("tool: a, capture: { id: json.id }", "begins with $"),
    ] {
        assert_refused(
            &with_steps(&format!("{{ {step} }}")),
            &["s.yaml:3: tests[0].steps[0]", says],
        );
    }
}

#[test]
fn in_an_expectation() {
    for (expect, says) in [
        ("txet: a", r#"the nearest is "text""#),
        ("text: ", "expected a string"),
        ("text: {}", "would hold for anything"),
        ("text: { contain: a }", r#"the nearest is "contains""#),
        (
            "text: { matches: '(' }",
            "not a valid regular expression: unclosed group",
        ),
        ("text: '{{nmae}}'", "{{nmae}} has no value"),
        ("error: { cod: 1 }", r#"the nearest is "code""#),
        ("error: { code: bad }", "expected a whole number"),
        (
            "at: { $.json.a: { lenght: 0 } }",
            r#"the nearest is "length""#,
        ),
        (
            "at: { $.json.a: { type: text, text: b } }",
            r#"put it under "equals""#,
        ),
        (
            "at: { $.json.a: { type: strnig } }",
            r#"the nearest is "string""#,
        ),
        ("at: { $.json.a: { min: many } }", "expected a number"),
        ("at: { $.a: { exists: false } }", "as in $.json.a"),
        ("at: { '$.json[': 1 }", "not a valid JSONPath"),
        (
            "at: { '$.json[?((((((((@.a))))))))]': 1 }",
            "the limit of 8",
        ),
        ("at: { '$.json[{{nth}}]': 1 }", "{{nth}} has no value"),
        ("text: { not: { includes: a } }", "includes: unknown key"),
        ("error: { not: { code: 1 } }", "code: unknown key"),
        ("at: { $.json.a: { not: { gt: 1 } } }", "gt: unknown key"),
        ("text: { contains: '' }", "would hold for anything"),
        ("at: {}", "would hold for anything"),
        ("logs: { level: eror }", "eror"),
        ("within: fast", "not a length of time"),
    ] {
        let step = format!("{{ tool: a, expect: {{ {expect} }} }}");
        assert_refused(
            &with_steps(&step),
            &["s.yaml:3: tests[0].steps[0].expect", says],
        );
    }
}

#[test]
fn in_the_file() {
    let test = "\ntests: { name: a, steps: { tool: a } }";
    for (start, says) in [
        ("version: 2", "needs a newer mcp-testkit"),
        ("teardwon: []", r#"the nearest is "teardown""#),
        ("steps: []", "steps belong to a test"),
        (
            "server: { url: a, header: {} }",
            r#"the nearest is "headers""#,
        ),
        ("strict: stdout-nose", r#"the nearest is "stdout-noise""#),
        ("variables: { a: '{{b}}', b: '{{a}}' }", "refers to itself"),
        (
            "variables: { city: Paris, b: '{{cty}}' }",
            r#"the nearest is "city""#,
        ),
        (
            "variables: { a: { b: 1 }, c: '{{a.c}}' }",
            "has no such part",
        ),
        ("include: missing.yaml", "missing.yaml: cannot be read"),
    ] {
        assert_refused(&format!("{start}{test}"), &["s.yaml:1: ", says]);
    }
    for (text, says) in [
        ("version: 1", "has no tests"),
        ("tests: []", "has no tests"),
        ("steps: [{ tool: a }]", "steps belong to a test"),
        ("tests: { name: a, steps: [] }", "at least one entry"),
        (
            "tests: { steps: { tool: a } }",
            r#"the key "name" is missing"#,
        ),
        (
            "tests: { name: a, weight: -1, steps: { tool: a } }",
            "must be from 0",
        ),
        (
            "tests: { name: a, rows: [], steps: { tool: a } }",
            "has no rows",
        ),
        (
            "tests: { name: a, rows: [{ city: 1 }, { cty: 2 }] }",
            r#"the nearest is "city""#,
        ),
        (
            "tests: { name: a, rows: [{ a: 1, b: 1 }, { a: 2 }] }",
            r#"the key "b" is missing"#,
        ),
    ] {
        assert_refused(text, &[says]);
    }
}

#[test]
fn a_capture_does_not_reach_another_test() {
    let text = "tests:
      - { name: a, steps: { tool: a, capture: { id: $.json.id } } }
      - { name: b, steps: { tool: '{{id}}' } }";
    assert_refused(text, &["s.yaml:3", "a capture lasts until its test ends"]);
}

#[test]
fn variables_cannot_fill_the_memory() {
    let mut text = "variables:\n  v0: xxxxxxxx\n".to_owned();
    for level in 1..30 {
        text += &format!(
            "  v{level}: '{0}{0}{0}'\n",
            format!("{{{{v{}}}}}", level - 1)
        );
    }
    assert_refused(
        &(text + &with_steps("{ tool: a }")),
        &["the limit of 16 MiB"],
    );
}

#[test]
fn a_given_variable_that_no_file_has_is_refused() {
    let text = format!(
        "variables: {{ city: Paris }}\n{}",
        with_steps("{ tool: a }")
    );
    let error = Scenario::builder()
        .variable("cty", "Lyon")
        .parse("s.yaml", &text);
    assert_says(error.unwrap_err(), &[r#"the nearest is "city""#]);
}

#[tokio::test]
async fn a_missing_or_unused_target_fails_before_any_call() {
    let lacking = scenario(&with_steps("{ tool: a }"));
    assert_says(
        lacking.check().unwrap_err(),
        &["s.yaml:3: this step has no server"],
    );
    assert!(!lacking.run().await.passed());
    assert_says(
        lacking.named_server("db", "a").check().unwrap_err(),
        &["no server \"db\""],
    );

    let connecting = scenario(&with_steps("{ action: MCP_CONNECT, url: a }"));
    assert_says(
        connecting.server("b").check().unwrap_err(),
        &["would not be used"],
    );
}

#[test]
fn the_entry_of_a_server_needs_its_variables_only_if_it_is_used() {
    let text = format!(
        "server: '{{{{env.MCP_TESTKIT_UNSET}}}}'\n{}",
        with_steps("{ tool: a }")
    );
    assert_says(
        scenario(&text).check().unwrap_err(),
        &["s.yaml:1", "is not set"],
    );
    scenario(&text)
        .server("http://other.invalid")
        .check()
        .unwrap();
}
