use std::{
    sync::{
        atomic::{AtomicU64, Ordering},
        mpsc,
    },
    time::Duration,
};

use mcp_testkit_client::{Client, Error, RawJson, Revision};
use mcp_testkit_core::BoxError;
use mcp_testkit_listener::{Mock, Reply, Sweep, sweep::Outcome};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};

use super::{agent, findings, impatient, pay, sweep};

#[tokio::test]
async fn a_client_with_no_timeout_hangs() {
    let sweep = sweep()
        .timeout(Duration::from_secs(3))
        .only("hang@call")
        .only("reset@call");
    let report = sweep
        .run(async |url| pay(&Client::connect(url).await?.with_timeout(None)).await)
        .await;
    assert_eq!(findings(&report), ["error hang hang"]);
    assert!(
        report.to_string().contains(r#".only("hang@call")"#),
        "{report}"
    );
}

#[tokio::test]
async fn a_client_that_blocks_its_thread_stalls_no_other_case() {
    let (_release, released) = mpsc::channel::<()>();
    let released = std::sync::Arc::new(std::sync::Mutex::new(released));
    let sweep = sweep()
        .timeout(Duration::from_secs(3))
        .only("reset@call")
        .only("crlf@call");
    let report = sweep
        .run(move |url| {
            let released = released.clone();
            async move {
                agent(url)
                    .await
                    .inspect_err(|_| _ = released.lock().unwrap().recv())
            }
        })
        .await;
    assert_eq!(findings(&report), ["error hang reset"]);
    assert_eq!(report.cases()[1].outcome, Outcome::Survived);
}

#[tokio::test]
async fn a_client_that_follows_a_cursor_for_ever_hangs() {
    let sweep = sweep()
        .timeout(Duration::from_secs(3))
        .only("nextCursor")
        .only("emptyCursor");
    let report = sweep
        .run(async |url| {
            let client = impatient().connect(url).await?;
            let mut page: RawJson = client.request("tools/list", json!({})).await?;
            while let Some(cursor) = page.get("nextCursor") {
                page = client
                    .request("tools/list", json!({ "cursor": cursor }))
                    .await?;
            }
            Ok::<_, Error>(())
        })
        .await;
    assert_eq!(findings(&report), ["error hang nextCursor"]);
}

#[tokio::test]
async fn a_client_that_unwraps_crashes() {
    let report = sweep()
        .only("brokenJson@call")
        .run(async |url| Ok::<_, Error>(agent(url).await.unwrap()))
        .await;
    assert_eq!(findings(&report), ["error crash brokenJson"]);
    assert!(
        report.findings()[0]
            .message()
            .contains("on tools/call pay, the client panicked: called")
    );
}

fn initialize(id: Value) -> String {
    let info = json!({ "name": "a", "version": "1" });
    let params = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info });
    format!(
        "{}\n",
        json!({ "jsonrpc": "2.0", "id": id, "method": "initialize", "params": params })
    )
}

#[tokio::test]
async fn a_client_that_takes_one_read_for_a_message_refuses_what_is_legal() {
    let report = sweep()
        .only("drip")
        .only("delay")
        .only("brokenJson")
        .run_stream(async |mut stream: DuplexStream| {
            stream.write_all(initialize(json!(1)).as_bytes()).await?;
            let mut buffer = [0; 4096];
            let length = stream.read(&mut buffer).await?;
            Ok::<Value, BoxError>(serde_json::from_slice(&buffer[..length])?)
        })
        .await;
    assert_eq!(findings(&report), ["error refuses-legal drip"]);
}

#[tokio::test]
async fn a_client_that_retries_blindly_repeats_a_call() {
    for fault in [
        "reset",
        "endStream",
        "cutAfter",
        "serverError",
        "htmlPage",
        "brokenJson",
        "nullId",
    ] {
        let report = sweep()
            .only(&format!("{fault}@call"))
            .run(async |url: String| {
                let attempt = async || {
                    pay(&impatient()
                        .revision(Revision::LATEST_HANDSHAKE)
                        .connect(&url)
                        .await?)
                    .await
                };
                match attempt().await {
                    Ok(paid) => Ok(paid),
                    Err(_) => attempt().await,
                }
            })
            .await;
        assert_eq!(findings(&report), [format!("error repeats-call {fault}")]);
    }
}

#[tokio::test]
async fn a_client_that_starts_over_repeats_a_call_that_the_fault_never_touched() {
    let report = sweep()
        .only("rateLimit@list")
        .run(async |url| {
            let client = impatient()
                .revision(Revision::LATEST_HANDSHAKE)
                .connect(url)
                .await?;
            loop {
                pay(&client).await?;
                if client.list_tools().await.is_ok() {
                    return Ok::<_, Error>(());
                }
            }
        })
        .await;
    assert_eq!(findings(&report), ["error repeats-call rateLimit"]);
}

#[tokio::test]
async fn a_client_that_swallows_an_error_gives_a_wrong_result() {
    let report = sweep()
        .only("reset@call")
        .run(async |url| Ok::<_, Error>(agent(url).await.unwrap_or_default()))
        .await;
    assert_eq!(findings(&report), ["warning wrong-result reset"]);
    assert_eq!(
        report.findings()[0].details(),
        ["without it: \"5 €\"", "with it:    \"\""]
    );
    report.assert_clean();
}

#[tokio::test]
async fn deviations_are_reported_once_and_under_the_fault_that_causes_them() {
    let sweep = Sweep::new(Mock::tool("pay").respond(Reply::text("paid")))
        .only("brokenJson@list")
        .only("crlf@list");
    let client = async |stream| {
        let mut stream = BufReader::new(stream);
        let mut line = String::new();
        stream.write_all(initialize(json!(1)).as_bytes()).await?;
        stream.read_line(&mut line).await?;
        // It never says that it is initialized, and it asks again under the same id.
        loop {
            line.clear();
            stream
                .write_all(b"{\"jsonrpc\":\"2.0\",\"id\":2,\"method\":\"tools/list\"}\n")
                .await?;
            stream.read_line(&mut line).await?;
            if serde_json::from_str::<Value>(&line).is_ok() {
                return Ok::<_, BoxError>(());
            }
        }
    };
    let report = sweep.run_stream(client).await;
    assert_eq!(
        findings(&report),
        ["error initialized client", "error duplicate-id brokenJson"]
    );
    let report = sweep
        .allow("initialized")
        .allow("duplicate_id:broken_json")
        .run_stream(client)
        .await;
    assert!(report.passed() && report.allowed().len() == 2, "{report}");
}

/// Pays until it succeeds, with the arguments that `arguments` gives for each attempt.
async fn pay_until_paid(url: String, arguments: fn() -> Value) -> Result<String, Error> {
    let client = impatient().connect(url).await?;
    loop {
        if let Ok(paid) = client.call_tool("pay", arguments()).await {
            return Ok(paid.text());
        }
    }
}

#[tokio::test]
async fn a_retry_with_a_new_id_in_its_arguments_is_a_repeat() {
    static NEXT_ID: AtomicU64 = AtomicU64::new(0);
    let arguments = || json!({ "id": NEXT_ID.fetch_add(1, Ordering::Relaxed) });
    let sweep = sweep().only("reset@call").only("rateLimit@call");
    let report = sweep.run(move |url| pay_until_paid(url, arguments)).await;
    assert_eq!(findings(&report), ["error repeats-call reset"]);
}

#[tokio::test]
async fn the_fault_strikes_the_attempt_that_succeeds() {
    let mock = Mock::tool("pay")
        .respond(Reply::tool_error("busy"))
        .then(Reply::text("paid"));
    let sweep = Sweep::new(mock).only("reset@call");
    let report = sweep.run(|url| pay_until_paid(url, || json!({}))).await;
    assert_eq!(findings(&report), ["error repeats-call reset"]);
}
