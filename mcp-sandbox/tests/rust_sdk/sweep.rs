//! A sweep of the SDK's client.

use std::time::Duration;

use mcp_testkit_core::BoxError;
use mcp_testkit_listener::{Mock, Reply, Sweep, sweep::SweepReport};
use serde_json::json;
use tokio::time::timeout;

use super::{
    ERAS,
    sdk_client::{self, Connected},
};

async fn agent(
    connecting: impl Future<Output = Connected>,
    limit: Duration,
) -> Result<String, BoxError> {
    let work = async {
        let client = connecting.await?;
        let tools = sdk_client::tool_names(&client).await?;
        let result = sdk_client::call_tool(&client, "pay", json!({ "euros": 5 })).await?;
        client.cancel().await?;
        Ok(format!("{tools:?} {:?}", result.content))
    };
    timeout(limit, work).await?
}

/// Sweeps an agent that gives up after `limit`, in each era over HTTP and then over stdio.
async fn reports(sweep: Sweep, limit: Duration) -> Vec<SweepReport> {
    let mut reports = Vec::new();
    for revision in ERAS.map(|revision| revision.as_str()) {
        let over_http = move |url: String| async move {
            agent(sdk_client::connect_http(&url, revision, None), limit).await
        };
        let over_stream = move |stream| agent(sdk_client::connect_stream(stream, revision), limit);
        reports.extend(<[_; 2]>::from(tokio::join!(
            sweep.run(over_http),
            sweep.run_stream(over_stream)
        )));
    }
    reports
}

fn sweep() -> Sweep {
    Sweep::new(Mock::tool("pay").respond(Reply::text("5 €")))
}

#[tokio::test]
async fn the_sdks_client_has_no_error_in_an_agent_with_a_timeout() {
    for report in reports(sweep(), Duration::from_secs(5)).await {
        report.assert_clean();
    }
}

#[tokio::test]
async fn the_sdks_client_has_no_timeout_of_its_own() {
    let sweep = sweep()
        .timeout(Duration::from_secs(5))
        .only("hang@call")
        .only("wrongId@call");
    for report in reports(sweep, Duration::MAX).await {
        let rules = Vec::from_iter(report.errors().map(|finding| finding.rule()));
        assert_eq!(rules, ["hang", "hang"], "{report}");
    }
}
