use mcp_testkit_listener::{Fault, Listener, Mock, Reply, Responder};
use serde_json::json;

use crate::cli::support::{BIN, Finished, run};

fn serving(responder: impl Responder) -> Listener {
    Listener::builder()
        .mount(Mock::tool("work").respond(responder))
        .start()
        .unwrap()
}

async fn load(server: &Listener, flags: &[&str]) -> Finished {
    run(&[&["load", "work", "--url", &server.url()], flags].concat()).await
}

#[tokio::test]
async fn prints_a_table() {
    let finished = load(
        &serving(Reply::text("")),
        &["n={{user}}", "--users", "3", "--iterations", "4"],
    )
    .await;
    assert_eq!((finished.status, finished.stderr.as_str()), (0, ""));
    let rows: Vec<Vec<_>> = finished
        .stdout
        .lines()
        .map(|line| line.split_whitespace().take(3).collect())
        .collect();
    assert_eq!(
        rows[..3],
        [
            ["step", "calls", "per"],
            ["connect", "3", "-"],
            ["tools/call", "work", "12"]
        ]
    );
    assert!(finished.stdout.contains("12 calls in "), "{finished:?}");
}

#[tokio::test]
async fn the_json_counts_what_the_server_does() {
    let server = Listener::start().unwrap();
    let mock = server.mount(Mock::tool("work"));
    let report = load(&server, &["--users", "4", "--duration", "500ms", "--json"])
        .await
        .json();
    assert_eq!(
        (&report["calls"], &report["errors"]),
        (&json!(mock.call_count()), &json!(0))
    );
    assert!(report["calls_per_second"].is_f64());

    let report = load(
        &server,
        &[
            "--users",
            "2",
            "--rate",
            "100",
            "--duration",
            "300ms",
            "--json",
        ],
    )
    .await
    .json();
    assert_eq!(
        report["calls"].as_u64().unwrap() + report["dropped_starts"].as_u64().unwrap(),
        30
    );
}

#[tokio::test]
async fn each_user_starts_a_stdio_server_of_its_own() {
    let flags = [
        "load",
        "sum",
        "numbers=[1,{{iteration}}]",
        "--users",
        "2",
        "--iterations",
        "5",
        "--json",
        "--",
    ];
    let finished =
        run(&[&flags[..], &[BIN, "serve", "--fixture", "tools", "--stdio"]].concat()).await;
    assert_eq!(
        (
            finished.status,
            &finished.json()["calls"],
            &finished.json()["steps"][0]["calls"]
        ),
        (0, &json!(10), &json!(2))
    );
}

#[tokio::test]
async fn errors_and_thresholds_set_the_exit_status() {
    let (failing, broken) = (
        serving(Reply::tool_error("sold out")),
        serving(Fault::server_error()),
    );
    load(&failing, &["--iterations=2"])
        .await
        .assert_fails(1, "2 step(s) failed");
    load(&broken, &["--iterations=2"])
        .await
        .assert_fails(3, "2 step(s) could not be completed");
    assert_eq!(
        load(&broken, &["--iterations=2", "--threshold=errors<=2"])
            .await
            .status,
        0
    );
    let finished = load(
        &broken,
        &[
            "--iterations=2",
            "--threshold=errors<=2",
            "--threshold=errors<50%",
        ],
    )
    .await;
    finished.assert_fails(1, "missed the threshold(s) errors<50%");
    assert!(
        finished.stdout.contains("passed: errors<=2")
            && finished.stdout.contains("FAILED: errors<50%"),
        "{finished:?}"
    );
}

#[tokio::test]
async fn wrong_usage_sends_nothing() {
    let server = Listener::builder()
        .mount(Mock::any().expect(0))
        .start()
        .unwrap();
    let folder = tempfile::tempdir().unwrap();
    for (flags, cause) in [
        (&["--threshold", "fast"][..], "write it like p95<200ms"),
        (&["--duration", "10"], "write it with a unit"),
        (&["--users", "0"], "--users"),
        (&["--rate", "0"], "--rate"),
        (
            &["--rate", "1", "--think-time", "1s"],
            "cannot be used with",
        ),
        (&["--path", "path.json"], "cannot be used with"),
        (&["--locust", "no-port"], "HOST:PORT"),
        (&["--html", folder.path().to_str().unwrap()], "cannot write"),
        (&["message"], "name=value"),
    ] {
        load(&server, flags).await.assert_fails(2, cause);
    }
    run(&["load", "work"]).await.assert_fails(2, "--url");
}

#[tokio::test]
async fn runs_a_path_from_a_file() {
    let (server, file) = (
        serving(Reply::text("")),
        tempfile::NamedTempFile::new().unwrap(),
    );
    let flags = [
        "load",
        "--path",
        file.path().to_str().unwrap(),
        "--users=2",
        "--iterations=3",
        "--json",
    ];
    let setup = json!([{ "action": "MCP_CONNECT", "url": server.url() }]);
    let write = |step| {
        std::fs::write(
            &file,
            json!({ "setup": setup, "steps": [step] }).to_string(),
        )
        .unwrap()
    };
    write(json!({ "action": "MCP_TOOL_CALL", "tool": "work" }));
    let finished = run(&flags).await;
    assert_eq!((finished.status, &finished.json()["calls"]), (0, &json!(6)));
    run(&[&flags[..], &["--url", &server.url()]].concat())
        .await
        .assert_fails(2, "the target would not be used");
    write(json!({ "action": "MCP_CALL" }));
    run(&flags)
        .await
        .assert_fails(2, ":1: There is no action \"MCP_CALL\"");
}

#[tokio::test]
async fn a_servers_text_stays_text_in_the_page() {
    let server = serving(Reply::tool_error(
        "</li><script>alert('&')</script><img src=x>",
    ));
    let file = tempfile::NamedTempFile::new().unwrap();
    let flags = [
        "--iterations=2",
        "--threshold=<b>:p50<1s",
        "--html",
        file.path().to_str().unwrap(),
    ];
    assert_eq!(load(&server, &flags).await.status, 1);
    let page = std::fs::read_to_string(&file).unwrap();
    assert!(
        page.contains("&lt;script&gt;alert(") && page.matches("<svg").count() == 3,
        "{page}"
    );
    assert!(
        ["<script", "<img", "<b>", "http://", "https://"]
            .iter()
            .all(|markup| !page.contains(markup)),
        "{page}"
    );
}

#[cfg(unix)]
#[tokio::test]
async fn ctrl_c_reports_what_there_is() {
    let (server, gate) = (
        Listener::start().unwrap(),
        mcp_testkit_listener::Gate::new(),
    );
    server.mount(
        Mock::tool("work")
            .respond(Reply::text(""))
            .times(5)
            .then(Reply::text("").after_gate(&gate)),
    );
    let mut command = tokio::process::Command::new(BIN);
    command.args([
        "load",
        "work",
        "--url",
        &server.url(),
        "--duration=1h",
        "--timeout=1h",
        "--json",
    ]);
    let child = command
        .stdout(std::process::Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    gate.wait_for(1).await.unwrap();
    let finished = crate::cli::support::interrupt(child).await;
    assert_eq!(
        (
            finished.status,
            &finished.json()["calls"],
            &finished.json()["interrupted"]
        ),
        (3, &json!(5), &json!(true))
    );
}

#[tokio::test]
async fn the_counts_are_exact_on_any_number_of_threads() {
    for threads in ["1", "4"] {
        let server = Listener::start().unwrap();
        let failing = server.mount(
            Mock::tool("work")
                .by_chance(0.3)
                .respond(Reply::tool_error("no")),
        );
        let working = server.mount(Mock::tool("work"));
        let flags = [
            "--users",
            "8",
            "--iterations",
            "50",
            "--json",
            "--threads",
            threads,
        ];
        let report = load(&server, &flags).await.json();
        assert_eq!(report["calls"], 400);
        assert_eq!(report["errors"], failing.call_count());
        assert_eq!(failing.call_count() + working.call_count(), 400);
    }
    assert_eq!(
        load(&serving(Reply::text("")), &["--threads", "0"])
            .await
            .status,
        2
    );
}
