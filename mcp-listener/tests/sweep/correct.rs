use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicU64, Ordering},
};

use mcp_testkit_client::{
    Error, Revision,
    model::{Answer, Progress, Question},
};
use mcp_testkit_listener::{Fault, Fixture, Mock, Reply, Sweep, model::Tool, sweep::Outcome};
use serde_json::json;

use super::{agent, findings, impatient, list_and_pay, pay, sweep};

#[tokio::test]
async fn our_own_client_has_no_error_and_every_fault_is_tried_somewhere() {
    let sweep = sweep();
    let mut reports = vec![sweep.run_sse(agent).await];
    for revision in [Revision::LATEST_HANDSHAKE, Revision::LATEST] {
        let builder = move || impatient().revision(revision);
        reports.push(
            sweep
                .run(move |url| async move { list_and_pay(builder().connect(url).await?).await })
                .await,
        );
        let over_stream = move |stream| async move {
            list_and_pay(builder().connect_stream(stream).await?).await
        };
        reports.push(sweep.run_stream(over_stream).await);
    }
    let mut tried = BTreeSet::new();
    for report in &reports {
        report.assert_clean();
        assert_eq!(report.unreached(), [""; 0]);
        tried.extend(report.cases().iter().map(|case| &case.fault));
    }
    // These are all 38 faults and 7 quirks but `stderrFlood`, which needs a process.
    assert_eq!(tried.len(), 44, "{tried:?}");
}

async fn retries(url: String) -> Result<String, Error> {
    let client = impatient().connect(url).await?;
    match pay(&client).await {
        Ok(paid) => Ok(paid),
        Err(_) => pay(&client).await,
    }
}

#[tokio::test]
async fn a_call_may_be_repeated_if_it_was_refused_or_can_bear_it() {
    let refusals = sweep()
        .only("rateLimit@call")
        .only("status@call")
        .only("unauthorized@call");
    let report = refusals.run(retries).await;
    assert_eq!(findings(&report), [""; 0]);
    assert!(
        report
            .cases()
            .iter()
            .all(|case| case.outcome == Outcome::Survived)
    );

    for hint in ["readOnlyHint", "idempotentHint"] {
        let tool = Tool::new("pay").with("annotations", json!({ hint: true }));
        let listed = Mock::method("tools/list").respond(Reply::result(json!({ "tools": [tool] })));
        for mocks in [
            Fixture::from(Mock::tool(tool)),
            Fixture::from(listed).with(Mock::tool("pay")),
        ] {
            assert_eq!(
                findings(&Sweep::new(mocks).only("reset@call").run(retries).await),
                [""; 0]
            );
        }
    }
}

#[tokio::test]
async fn a_client_that_always_calls_twice_with_fresh_arguments_repeats_nothing() {
    static NEXT_ID: AtomicU64 = AtomicU64::new(0);
    let report = sweep()
        .only("crlf@call")
        .run(async |url| {
            let client = impatient().connect(url).await?;
            let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
            for _ in 0..2 {
                client.call_tool("pay", json!({ "id": id })).await?;
            }
            Ok::<_, Error>(id)
        })
        .await;
    assert_eq!(findings(&report), [""; 0]);
    assert!(
        report
            .unreached()
            .iter()
            .any(|note| note.contains("output differs")),
        "{report}"
    );
}

#[tokio::test]
async fn the_rounds_of_a_call_that_asks_are_one_call() {
    let question = Question::elicit("Sure?", json!({ "type": "object", "properties": {} }));
    let sweep =
        Sweep::new(Mock::tool("pay").respond(Reply::text("paid").after_asking("sure", question)));
    for revision in [Revision::LATEST_HANDSHAKE, Revision::LATEST] {
        let report = sweep
            .clone()
            .only("crlf@call")
            .only("reset@call")
            .run(move |url| async move {
                let builder = impatient()
                    .revision(revision)
                    .handler(async |_| Ok(Answer::accept(json!({}))));
                pay(&builder.connect(url).await?).await
            })
            .await;
        assert_eq!(findings(&report), [""; 0]);
        assert_eq!(
            Vec::from_iter(report.cases().iter().map(|it| it.outcome)),
            [Outcome::Failed, Outcome::Survived]
        );
    }
}

#[tokio::test]
async fn a_fault_that_the_mock_rules_out_is_not_held_against_the_client() {
    let reply = Reply::text("paid").after_progress(Progress::new(1.0, None));
    let sweep = Sweep::new(Mock::tool("pay").respond(reply)).fault("teapot", Fault::status(418));
    let report = sweep
        .only("gzip@call")
        .only("serverError@call")
        .only("teapot@call")
        .run(async |url| pay(&impatient().connect(url).await?.with_progress().0).await)
        .await;
    assert_eq!(findings(&report), [""; 0]);
    let outcomes = Vec::from_iter(report.cases().iter().map(|case| case.outcome));
    assert_eq!(
        outcomes,
        [Outcome::Failed, Outcome::NotReached, Outcome::Failed]
    );
}
