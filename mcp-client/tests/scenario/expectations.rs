//! Each expectation holds where it should, and fails where it should with both values.

use mcp_testkit_client::Revision;

use super::{assert_says, listener, run, server, with_steps};

/// Each row has what `tool` is expected to give, and what the failure says or `HOLDS`.
async fn assert_verdicts(tool: &str, rows: &[(&str, &str)]) {
    for revision in [Revision::LATEST, Revision::LATEST_HANDSHAKE] {
        let server = listener().revisions([revision]).start().unwrap();
        let runs = rows.iter().map(async |(expect, message)| {
            let step = format!("{{ tool: {tool}, expect: {{ {expect} }} }}");
            let report = run(&server, &with_steps(&step)).await;
            assert_eq!(report.passed(), *message == HOLDS, "{expect}\n{report}");
            if let Some(failure) = report.tests[0].failures.first() {
                let path = failure.path.as_deref().unwrap_or_default();
                assert_says(format!("{path}: {}", failure.message), &[message]);
            }
        });
        futures_util::future::join_all(runs).await;
    }
}

const HOLDS: &str = "";

#[tokio::test]
async fn text() {
    let rows = [
        ("text: 'Hello, Ada'", HOLDS),
        (
            "text: Hello",
            r#"$.text: expected "Hello", got "Hello, Ada""#,
        ),
        (
            "text: { equals: 'Hello, Ada', contains: Ada, matches: '^H', length: 10 }",
            HOLDS,
        ),
        ("text: { equals: Ada }", r#"expected "Ada""#),
        (
            "text: { contains: Hello, matches: Bob }",
            r#"expected to match "Bob""#,
        ),
        (
            "text: { contains: ada }",
            r#"expected to contain "ada", got "Hello, Ada""#,
        ),
        (
            "text: { length: { max: 9 } }",
            "expected a length of at most 9",
        ),
        ("text: { not: { contains: Bob } }", HOLDS),
        (
            "text: { not: { contains: Ada } }",
            r#"expected not {"contains":"Ada"}"#,
        ),
        (
            "text: { contains: [Hello, Ada], not: { contains: [Bob, Eve] } }",
            HOLDS,
        ),
        ("text: { contains: [Hello, Bob] }", r#"to contain "Bob""#),
        ("text: { not: { contains: [Bob, Ada] } }", "expected not"),
        ("text: { not: [Bye, 'Hello, Ada'] }", "expected not"),
        ("text: { not: { contains: { a: 1 } } }", "must be a text"),
        (
            "at: { $.json.password: { exists: false } }",
            "expected JSON",
        ),
        ("at: { $.json: { exists: false } }", HOLDS),
        ("text: { exists: false }", "expected nothing"),
        ("text: { min: 1 }", "expected a number"),
        ("text: { not: { min: 1 } }", "expected a number"),
        ("json: {}", "$.json: expected {}, got nothing"),
        (
            "error: true",
            r#"error: expected an error, got "Hello, Ada""#,
        ),
        ("error: false", HOLDS),
        ("error: { optional: true }", HOLDS),
    ];
    assert_verdicts("hello", &rows).await;
    let rows = [
        ("text: 42", HOLDS),
        ("text: { min: 42, max: 42.5 }, json: 42.0", HOLDS),
        ("text: { min: 43 }", r#"expected at least 43, got "42""#),
        ("json: '42'", r#"expected "42", got 42"#),
    ];
    assert_verdicts("count", &rows).await;
}

#[tokio::test]
async fn json_is_a_subset_of_objects_and_all_of_a_list() {
    let rows = [
        (
            "json: { owner: { name: Ada }, notes: [{ id: 1 }, { id: 2 }] }",
            HOLDS,
        ),
        ("json: { id: 12345678901234567890123 }", HOLDS),
        (
            "json: { id: 12345678901234567890124 }",
            "$.json.id: expected 12345678901234567890124",
        ),
        (
            "json: { owner: { name: Bob } }",
            r#"$.json.owner.name: expected "Bob", got "Ada""#,
        ),
        (
            "json: { owner: { age: null } }",
            "$.json.owner.age: expected null, got nothing",
        ),
        (
            "json: { tags: [red] }",
            r#"$.json.tags[1]: expected nothing, got "green""#,
        ),
        ("json: { tags: [green, red] }", "$.json.tags[0]"),
    ];
    assert_verdicts("notes", &rows).await;
}

async fn assert_at(rows: &[(&str, &str, &str)]) {
    let written = rows
        .iter()
        .map(|(path, matcher, _)| format!("at: {{ \"{path}\": {matcher} }}"));
    let written = Vec::from_iter(written);
    let rows = written
        .iter()
        .zip(rows)
        .map(|(expect, row)| (expect.as_str(), row.2));
    assert_verdicts("notes", &Vec::from_iter(rows)).await;
}

#[tokio::test]
async fn a_path_to_one_value() {
    assert_at(&[
        (
            "$.json.owner",
            "{ name: Ada, admin: true, boss: null }",
            HOLDS,
        ),
        (
            "$.json.owner",
            "{ name: Ada }",
            "$.json.owner.admin: expected nothing, got true",
        ),
        (
            "$.json.owner",
            "{ contains: { name: Ada }, length: 3, type: object }",
            HOLDS,
        ),
        (
            "$.json.owner",
            "{ contains: { name: Bob } }",
            "$.json.owner.name",
        ),
        (
            "$.json.owner.boss",
            "{ exists: true, type: null, equals: null }",
            HOLDS,
        ),
        (
            "$.json.owner.boss",
            "{ exists: false }",
            "expected nothing, got null",
        ),
        ("$.json.owner.age", "{ exists: false }", HOLDS),
        (
            "$.json.owner.age",
            "{ exists: true }",
            "expected a value, got nothing",
        ),
        ("$.json.owner.age", "null", "expected null, got nothing"),
        ("$.json.owner.age", "{ length: 0 }", "got nothing"),
        ("$.json.owner.age", "{ not: 5 }", "got nothing"),
        ("$.json['tags'][-1]", "green", HOLDS),
        (
            "$.json.tags",
            "{ contains: red, length: { min: 1, max: 2 } }",
            HOLDS,
        ),
        ("$.json.tags", "{ contains: re }", "expected to contain"),
        (
            "$.json.tags",
            "{ length: 3 }",
            r#"expected a length of 3, got ["red","green"]"#,
        ),
        ("$.json.tags", "{ matches: red }", "expected a text"),
        ("$.json.tags", "{ min: 1 }", "expected a number"),
        ("$.json.notes", "{ contains: { id: 2 } }", HOLDS),
        (
            "$.json.notes[0].id",
            "{ type: integer, min: 1, max: 1 }",
            HOLDS,
        ),
        (
            "$.json.notes[0].id",
            "{ type: [string, array] }",
            "the type string or array, got 1",
        ),
        ("$.json.notes[0].id", "'1'", r#"expected "1", got 1"#),
        (
            "$.json.id",
            "{ max: 12345678901234567890122 }",
            "expected at most",
        ),
        ("$.result.content[0].type", "text", HOLDS),
    ])
    .await;
}

#[tokio::test]
async fn a_path_to_several_values() {
    assert_at(&[
        ("$.json.notes[*].id", "[1, 2]", HOLDS),
        (
            "$.json.notes[*].title",
            "{ not: { contains: milk } }",
            "expected not",
        ),
        (
            "$.json..title",
            "{ not: { contains: milk } }",
            "expected not",
        ),
        (
            "$.json..title",
            "{ contains: milk, not: { contains: wine } }",
            HOLDS,
        ),
        (
            "$.json.notes[*].titel",
            "{ not: { contains: milk } }",
            "got nothing",
        ),
        ("$.json.ntoes[*]", "{ length: 0 }", "got nothing"),
        ("$..tags", "{ length: 2 }", HOLDS),
        ("$..tags", "{ length: 1 }", "expected a length of 1"),
        (
            "$.json.notes[*].id",
            "{ length: 2, contains: 2, min: 1, type: number }",
            HOLDS,
        ),
        ("$.json.notes[*].id", "1", "expected 1, got 2"),
        (
            "$.json.notes[*].id",
            "{ max: 1 }",
            "expected at most 1, got 2",
        ),
        ("$.json.notes[*].id", "{ not: 3 }", HOLDS),
        (
            "$.json.notes[*].id",
            "{ not: 2 }",
            "expected not 2, got [1,2]",
        ),
        (
            "$.json.notes[*].id",
            "{ not: { contains: 2 } }",
            "expected not",
        ),
        (
            "$.json.notes[1:].title",
            "{ contains: Te }",
            "expected to contain",
        ),
        (
            "$.json.notes[1:].title",
            "{ length: 3 }",
            "expected a length of 3",
        ),
        ("$.json.notes[*].age", "{ min: 1 }", "got nothing"),
        (
            "$.json.notes[?@.id > 2]",
            "{ length: 0, exists: false }",
            HOLDS,
        ),
        (
            "$.json.notes[?@.id > 2].title",
            "{ matches: . }",
            "got nothing",
        ),
        ("$.json.notes[?@.id > 2].title", "{ contains: a }", "got []"),
        (
            "$.json.notes[?@.id == 2].title",
            "{ equals: Tea, contains: Te, matches: a$ }",
            HOLDS,
        ),
        (
            "$.json.notes[?search(@.title, '[*:,]|milk')].id",
            "1",
            HOLDS,
        ),
        (
            "$.json[?@ == 1 || length(@) == 2 && @[0] == 'red']",
            "[red, green]",
            HOLDS,
        ),
        ("$.json..id", "{ contains: 12345678901234567890123 }", HOLDS),
        (
            "$.json..id",
            "{ contains: 12345678901234567890124 }",
            "expected to contain",
        ),
    ])
    .await;
}

#[tokio::test]
async fn errors() {
    let rows = [
        ("", "the tool failed: No such note"),
        ("text: { contains: such }", "the tool failed"),
        ("error: false", "the tool failed"),
        (
            "error: true, text: { contains: such }, at: { $.result.isError: true }",
            HOLDS,
        ),
        ("error: { contains: such }", HOLDS),
        (
            "error: { contains: query }",
            "error.message: expected to contain",
        ),
        (
            "error: { code: -32602 }",
            "error.code: expected -32602, got nothing",
        ),
        ("error: { code: { not: -32603 } }", HOLDS),
    ];
    assert_verdicts("refuse", &rows).await;
    let rows = [
        ("", "the error -32602: A query is needed"),
        ("error: { code: -32602, matches: '^A query' }", HOLDS),
        ("error: -32602, at: { $.error.data.field: query }", HOLDS),
        ("error: A query is needed", HOLDS),
        (
            "error: { message: A query }",
            r#"error.message: expected "A query""#,
        ),
        ("error: -32601", "expected -32601, got -32602"),
        (
            "error: { optional: true, code: { not: -32602 } }",
            "error.code",
        ),
    ];
    assert_verdicts("broken", &rows).await;
}

#[tokio::test]
async fn an_empty_list_contains_nothing() {
    let rows = [(
        "at: { '$.json.items[*].zip': { not: { contains: a }, length: 0 } }",
        HOLDS,
    )];
    assert_verdicts("echo, arguments: { items: [] }", &rows).await;
}

#[tokio::test]
async fn a_step_that_may_hold_for_a_misspelt_name_gets_a_note() {
    let steps = "{ tool: refuze, expect: { error: true } }, { tool: echo, arguments: { txet: a } },
        { method: tools/lsit, expect: { error: true } }";
    let report = run(&server(), &with_steps(steps)).await;
    assert!(report.passed());
    assert_says(
        report,
        &[
            "\"refuze\"; the nearest is \"refuse\"",
            "\"txet\"; the nearest is \"text\"",
            "\"tools/list\"",
        ],
    );
}

#[tokio::test]
async fn no_answer_is_never_the_expected_error() {
    let step = "{ tool: hang, timeout: 50ms, expect: { error: true } }";
    let report = run(&server(), &with_steps(step)).await;
    assert_says(
        &report.tests[0].failures[0].message,
        &["timed out after 50ms"],
    );
}

#[tokio::test]
async fn time() {
    assert_verdicts(
        "slow",
        &[("within: 1h", HOLDS), ("within: 10ms", "may take 10ms")],
    )
    .await;
}

#[tokio::test]
async fn progress_and_logs() {
    let rows = [
        ("progress: true, logs: true", HOLDS),
        ("progress: 2, logs: { min: 1, max: 2 }", HOLDS),
        (
            "progress: [1, 2], logs: [starting, { level: error, contains: full }]",
            HOLDS,
        ),
        (
            "progress: { message: halfway, total: 2 }, logs: { data: { disk: full } }",
            HOLDS,
        ),
        ("logs: { not: { level: warning } }", HOLDS),
        ("progress: false", "progress: expected a count of 0"),
        ("progress: { min: 3 }", "expected a count of at least 3"),
        ("progress: [2, 1]", "progress: expected [2,1]"),
        ("logs: 3", "logs: expected a count of 3"),
        ("logs: start", r#"logs: expected "start""#),
        ("logs: { level: info, contains: full }", "logs: expected"),
        (
            "logs: { not: { contains: full } }",
            "logs: expected none like",
        ),
    ];
    assert_verdicts("build", &rows).await;
    let rows = [
        ("progress: 0, logs: false, questions: 0", HOLDS),
        ("progress: true", "at least 1, got []"),
        ("logs: true", "at least 1, got []"),
        ("questions: true", "at least 1, got []"),
    ];
    assert_verdicts("hello", &rows).await;
}

#[tokio::test]
async fn the_logs_of_an_earlier_step_do_not_count() {
    let steps = "{ tool: build }, { tool: hello, expect: { logs: starting } }";
    assert!(!run(&server(), &with_steps(steps)).await.passed());
}

#[tokio::test]
async fn answers_and_questions() {
    let rows = [
        ("json: { action: accept, content: { age: 36 } }", HOLDS),
        ("questions: { contains: old }", HOLDS),
        ("questions: { message: Who? }", "questions: expected"),
        ("questions: 0", "a count of 0"),
    ];
    assert_verdicts("ask, answers: { elicitation: { age: 36 } }", &rows).await;
    assert_verdicts(
        "ask, answers: { roots: [a:b] }",
        &[("questions: 0", "the server asked")],
    )
    .await;
    let rows = [("json: { action: decline }", HOLDS)];
    assert_verdicts("ask, answers: { elicitation: decline }", &rows).await;
    assert_verdicts("ask, answers: { elicitation: { action: decline } }", &rows).await;
    let rows = [("text: Hm in file:///work", HOLDS)];
    assert_verdicts(
        "think, answers: { sampling: Hm, roots: [file:///work] }",
        &rows,
    )
    .await;
}

#[tokio::test]
async fn a_question_with_no_answer_fails_even_where_an_error_is_expected() {
    for revision in [Revision::LATEST, Revision::LATEST_HANDSHAKE] {
        let server = listener().revisions([revision]).start().unwrap();
        let steps = "{ tool: ask, answers: { elicitation: cancel } }, { tool: ask, expect: { error: true } }";
        let report = run(&server, &with_steps(steps)).await;
        assert_says(
            report,
            &[
                "How old are you?",
                "has no \"elicitation\" under \"answers\"",
            ],
        );
    }
}

#[tokio::test]
async fn resources_prompts_and_other_methods() {
    let steps = r#"
        { resource: "notes://7", expect: { json: { id: "7" } } },
        { prompt: greet, arguments: { times: 2 }, expect: { text: 'Greet {"times":"2"}' } },
        { method: tools/list, expect: { at: { "$.json.tools[*].name": { contains: hello } } } },
        { method: tools/list, arguments: { cursor: nonsense }, expect: { error: -32602 } },
        { method: tools/call, arguments: { name: refuse, arguments: {} }, expect: { error: true } },
        { method: no/such, expect: { error: -32601 } },
        { method: ping }"#;
    run(&server(), &with_steps(steps)).await.assert_passed();
}
