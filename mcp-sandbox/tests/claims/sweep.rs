//! How many runs a sweep makes at once.
#![cfg(feature = "sweep")]

use std::sync::Arc;

use mcp_testkit_client::{BoxError, Client};
use mcp_testkit_listener::{Mock, Reply, Sweep};
use tokio::sync::Semaphore;

use crate::support::assert_says;

fn sweep() -> Sweep {
    Sweep::new(Mock::tool("work").respond(Reply::text("done")))
}

#[test]
fn a_sweep_has_40_jobs_of_30_seconds_by_default() {
    assert_says(format!("{:?}", sweep()), "timeout: 30s, jobs: 40,");
}

#[tokio::test]
async fn runs_beyond_the_number_of_jobs_wait() {
    let places = Arc::new(Semaphore::new(1));
    let client = move |url: String| {
        let places = places.clone();
        async move {
            let _place = places.try_acquire().expect("no other run is under way");
            let client = Client::connect(url).await?;
            Ok::<_, BoxError>(client.call_tool("work", ()).await?.text())
        }
    };
    let report = sweep().jobs(1).only("crlf").run(client).await;
    report.assert_clean();
    assert!(report.cases().len() > 1, "{report}");
}

#[tokio::test]
async fn a_sweeps_report_escapes_what_the_client_says() {
    let report = sweep().run(async |_| Err::<(), _>("\u{1b}\u{9b}2J")).await;
    assert_says(report, r"\u001b\u009b2J");
}
