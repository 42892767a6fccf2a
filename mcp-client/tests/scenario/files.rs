//! Files that include others, and folders.

use mcp_testkit_client::scenario::Scenario;

use super::{arguments_of, assert_says, folder_of, outcomes, server};

const COMMON: &str = "
variables: { who: nobody, greeting: 'Hi {{who}}' }
setup: { tool: echo, arguments: { text: log in }, capture: { session: $.json.text } }
teardown: { tool: echo, arguments: { text: log out } }";

#[tokio::test]
async fn an_included_file_wraps_the_one_that_includes_it_and_counts_once() {
    let main = r#"{
        // JSON and YAML mix.
        "include": ["parts/common.yaml", "parts/more.yaml"],
        "variables": { "who": "Ada" },
        "setup": { "tool": "echo", "arguments": { "text": "{{greeting}}" } },
        "tests": { "name": "own", "steps": { "tool": "echo", "arguments": { "text": "own" } } },
        "teardown": { "tool": "echo", "arguments": { "text": "undo {{session}}" } },
    }"#;
    let more = "include: common.yaml\ntests: { name: more, steps: { tool: refuse } }";
    let folder = folder_of(&[
        ("main.jsonc", main),
        ("parts/common.yaml", COMMON),
        ("parts/more.yaml", more),
    ]);
    let server = server();
    let report = Scenario::load(folder.path().join("main.jsonc"))
        .unwrap()
        .server(server.url())
        .run()
        .await;
    assert_eq!(outcomes(&report), ["Failed more", "Passed own"]);
    assert_says(&report, &["more.yaml:2: tools/call refuse"]);
    let texts = Vec::from_iter(
        arguments_of(&server, "echo")
            .iter()
            .map(|it| it["text"].clone()),
    );
    assert_eq!(texts, ["log in", "Hi Ada", "own", "undo log in", "log out"]);
}

const TESTS: &str = "tests: { name: a, steps: { tool: hello } }";

#[test]
fn a_folder_gives_its_scenarios_in_order_and_nothing_else() {
    let folder = folder_of(&[
        ("b.yml", "include: shared.yaml"),
        ("a/first.YAML", TESTS),
        ("shared.yaml", TESTS),
        ("common.yaml", COMMON),
        ("mocks.yaml", include_str!("mocks.yaml")),
        ("rows.json", "[]"),
        (".hidden/x.yaml", "{"),
    ]);
    let scenarios = Scenario::builder()
        .load_all([folder.path().to_owned(), folder.path().join("b.yml")])
        .unwrap();
    let names = Vec::from_iter(
        scenarios
            .iter()
            .map(|it| std::path::PathBuf::from(it.name())),
    );
    assert_eq!(
        names,
        ["a/first.YAML", "b.yml"].map(|name| folder.path().join(name))
    );
}

#[test]
fn no_test_in_a_folder_is_lost_unseen() {
    for (files, says) in [
        (
            &[("a.yaml", TESTS), ("b.yaml", "tets: [{ name: a }]")][..],
            "the nearest is \"tests\"",
        ),
        (
            &[("a.yaml", TESTS), ("b.yaml", "cases: [{ steps: [] }]")],
            "cases: unknown key",
        ),
        (
            &[("a.yaml", TESTS), ("b.yaml", "tests: [")],
            "not valid YAML",
        ),
        (
            &[
                ("a.yaml", TESTS),
                ("b.yaml", "include: c.yaml"),
                ("c.yaml", "include: b.yaml"),
            ],
            "circle",
        ),
        (
            &[("a.yaml", TESTS), ("b.yaml", "test: { steps: [] }")],
            "the nearest is \"tests\"",
        ),
        (
            &[("a.yaml", TESTS), ("b.yaml", "- steps: []")],
            "expected an object",
        ),
        (&[("a.txt", TESTS)], "holds no scenario"),
    ] {
        let folder = folder_of(files);
        assert_says(
            Scenario::builder().load_all([folder.path()]).unwrap_err(),
            &[says],
        );
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_server_runs_in_the_files_folder_and_a_variable_stays_one_word() {
    let text = "
        variables: { note: 'two words; ${HOME}' }
        server: { command: 'sh server.sh {{ note }}' }
        tests: { name: a, steps: { tool: a } }";
    let folder = folder_of(&[
        ("s.yaml", text),
        ("server.sh", "echo \"$# [$1]\" >&2; exit 1"),
    ]);
    let report = Scenario::load(folder.path().join("s.yaml"))
        .unwrap()
        .run()
        .await;
    assert_says(report, &["1 [two words; ${HOME}]"]);
}
