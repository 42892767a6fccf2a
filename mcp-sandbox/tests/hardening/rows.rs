//! A scenario's rows cost work and memory in proportion to their number.
#![cfg(feature = "scenario")]

use mcp_testkit_client::{
    Client, Limits,
    scenario::{Scenario, Status},
};
use mcp_testkit_listener::{Listener, Mock, Reply};

use crate::usage::{allocated_and_held, run_in_own_process};

const SUITE: &str = "
tests:
  name: row {{id}}
  rows: rows.csv
  steps: { tool: get, arguments: { id: '{{id}}', password: '{{password}}' }, expect: { text: '{{text}}' } }";

/// The bytes that a run of `count` rows allocates, which stand for its work, and those that it holds
/// at its end. Each row has a secret, and every tenth fails.
async fn cost_of(count: usize) -> (usize, usize) {
    let folder = tempfile::tempdir().unwrap();
    let row = |id| {
        format!(
            "{id},secret-{id},{}\n",
            if id % 10 == 0 { "bad" } else { "ok" }
        )
    };
    let csv = "id,password,text\n".to_owned() + &String::from_iter((0..count).map(row));
    std::fs::write(folder.path().join("rows.csv"), csv).unwrap();
    std::fs::write(folder.path().join("s.yaml"), SUITE).unwrap();
    let limits = Limits::default().with_journal_entries(10);
    let mock = Mock::tool("get").respond(Reply::text("ok"));
    let server = Listener::builder()
        .limits(limits.clone())
        .mount(mock)
        .start()
        .unwrap();

    let before = allocated_and_held();
    let scenario = Scenario::load(folder.path().join("s.yaml")).unwrap();
    let scenario = scenario
        .server(server.url())
        .client(Client::builder().limits(limits));
    let report = scenario.run().await;
    let junit = report.to_junit();
    let after = allocated_and_held();
    assert_eq!(
        (report.tests.len(), report.count(Status::Failed)),
        (count, count / 10)
    );
    assert!(!junit.contains("secret-"));
    (after.0 - before.0, after.1 - before.1)
}

#[test]
fn ten_times_the_rows_cost_about_ten_times_as_much() {
    run_in_own_process(async {
        let (few, many) = (cost_of(1000).await, cost_of(10_000).await);
        assert!(
            many.0 < few.0 * 12 && many.1 < 10_000 * 2048,
            "{few:?} {many:?}"
        );
    });
}
