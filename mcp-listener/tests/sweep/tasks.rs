//! Sweeping a client that follows a task.

use std::time::Duration;

use mcp_testkit_client::{Client, Error, Revision};
use mcp_testkit_listener::{Mock, Reply, Sweep, sweep::Place};

use super::{findings, impatient, pay};

const DESIGNS: [Revision; 2] = [Revision::V2025_11_25, Revision::V2026_07_28];

fn sweep() -> Sweep {
    Sweep::new(Mock::tool("pay").respond(Reply::text("paid").in_task()))
}

#[tokio::test]
async fn our_client_follows_a_task_through_every_fault() {
    for revision in DESIGNS {
        let agent = move |url| async move {
            pay(&impatient().revision(revision).connect(url).await?).await
        };
        let report = sweep().run(agent).await;
        assert_eq!(findings(&report), [""; 0], "{report}");
        let of_task = report
            .cases()
            .iter()
            .filter(|case| case.place == Place::Task);
        let faults: Vec<_> = of_task.map(|case| &*case.fault).collect();
        for fault in [
            "taskNeverEnds",
            "taskVanishes",
            "taskFailsLate",
            "reset",
            "crlf",
        ] {
            assert!(faults.contains(&fault), "{report}");
        }
    }
}

#[tokio::test]
async fn a_client_that_polls_for_ever_or_starts_over_is_caught() {
    for revision in DESIGNS {
        let cases = [
            "taskNeverEnds",
            "taskVanishes",
            "taskFailsLate",
            "serverError@task",
        ];
        let sweep = cases.into_iter().fold(sweep(), Sweep::only);
        let agent = move |url| async move {
            let client = Client::builder()
                .revision(revision)
                .timeout(None)
                .connect(url)
                .await?;
            Ok::<_, Error>(match pay(&client).await {
                Ok(paid) => paid,
                Err(_) => pay(&client).await?,
            })
        };
        let report = sweep.timeout(Duration::from_secs(3)).run(agent).await;
        let expected = [
            "error hang taskNeverEnds",
            "error repeats-call serverError",
            "error repeats-call taskVanishes",
        ];
        let mut found = findings(&report);
        found.sort();
        assert_eq!(found, expected, "{report}");
    }
}
