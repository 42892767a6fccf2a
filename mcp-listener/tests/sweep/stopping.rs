//! A sweep that has no verdict never passes.

use std::sync::atomic::{AtomicU64, Ordering};

use mcp_testkit_listener::{Fixture, Mock, Sweep, sweep::SweepReport};

use super::{agent, impatient, pay, sweep};

#[track_caller]
fn assert_stopped(report: SweepReport, cause: &str) {
    assert!(
        !report.passed() && report.why_stopped().unwrap().contains(cause),
        "{report}"
    );
    assert!(report.to_junit().contains("<failure"));
}

#[tokio::test]
async fn the_first_run_must_succeed_and_satisfy_the_mocks() {
    let report = sweep().run(async |_| Err::<(), _>("no API key")).await;
    assert_stopped(report, "with no fault, the client failed: no API key");
    assert_stopped(
        sweep().run(async |_| Ok::<_, String>(())).await,
        "sent nothing",
    );
    assert_stopped(
        Sweep::new(Mock::tool("pay").expect(2)).run(agent).await,
        "expected exactly 2",
    );
}

#[tokio::test]
async fn a_name_that_selects_nothing_is_a_mistake() {
    assert_stopped(
        sweep().only("rest").run(agent).await,
        r#"the nearest is "reset""#,
    );
    assert_stopped(
        sweep().only("reset@cal").run(agent).await,
        r#"the nearest is "call""#,
    );
    assert_stopped(
        sweep().allow("hangs").run(agent).await,
        r#"the nearest is "hang""#,
    );
    assert_stopped(
        sweep().only("stdoutNoise").run(agent).await,
        "does not apply",
    );
}

#[tokio::test]
async fn a_client_that_works_only_once_is_not_blamed_for_the_faults() {
    static RUNS: AtomicU64 = AtomicU64::new(0);
    let report = sweep()
        .only("crlf")
        .run(async |url| {
            let paid = agent(url).await.map_err(|error| error.to_string())?;
            match RUNS.fetch_add(1, Ordering::Relaxed) {
                0 => Ok(paid),
                _ => Err("the order exists already".to_owned()),
            }
        })
        .await;
    assert_eq!(report.findings(), []);
    assert_stopped(report, "in a second run with no fault");
}

#[tokio::test]
async fn a_client_that_calls_more_after_its_first_run_is_not_blamed() {
    static RUNS: AtomicU64 = AtomicU64::new(0);
    let mocks = Fixture::new()
        .with(Mock::tool("pay"))
        .with(Mock::tool("mail"));
    let report = Sweep::new(mocks)
        .only("crlf@call")
        .run(async |url| {
            let client = impatient().connect(url).await?;
            if RUNS.fetch_add(1, Ordering::Relaxed) > 0 {
                pay(&client).await?;
            }
            pay(&client).await?;
            client.call_tool("mail", ()).await
        })
        .await;
    assert_eq!(report.findings(), []);
    assert!(
        report
            .to_string()
            .contains("faults on tools/call mail, since only one"),
        "{report}"
    );
}
