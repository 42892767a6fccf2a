//! The sweep finds a planted bug for each of its rules, and blames no correct client.
#![cfg(feature = "sweep")]

mod correct;
mod planted;
mod stopping;
mod tasks;

use std::time::Duration;

use mcp_testkit_client::{Client, ClientBuilder, Error};
use mcp_testkit_listener::{Mock, Reply, Sweep, sweep::SweepReport};

fn sweep() -> Sweep {
    Sweep::new(Mock::tool("pay").respond(Reply::text("5 €")))
}

fn impatient() -> ClientBuilder {
    let timeout = Duration::from_secs(4);
    Client::builder().timeout(timeout).connect_timeout(timeout)
}

async fn pay(client: &Client) -> Result<String, Error> {
    Ok(client.call_tool("pay", ()).await?.text())
}

async fn list_and_pay(client: Client) -> Result<String, Error> {
    client.list_tools().await?;
    let paid = pay(&client).await;
    client.close().await;
    paid
}

async fn agent(url: String) -> Result<String, Error> {
    list_and_pay(impatient().connect(url).await?).await
}

/// Each finding as `severity rule subject`, of a sweep that came to its end.
#[track_caller]
fn findings(report: &SweepReport) -> Vec<String> {
    assert_eq!(report.why_stopped(), None, "{report}");
    let findings = report.findings().iter();
    findings
        .map(|it| format!("{} {} {}", it.severity(), it.rule(), it.subject().name()))
        .collect()
}
