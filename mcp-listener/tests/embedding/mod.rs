//! The listener inside a host program, and the mocks file.

mod file;
mod hosting;
mod mistakes;
mod routes;
mod sessions;
mod settings;

use mcp_testkit_client::{Client, Error};
use mcp_testkit_listener::{Revision, journal::Event};
use serde_json::Value;
use tokio::sync::mpsc;

/// A client of the era that has sessions.
async fn in_session(url: String) -> Client {
    Client::builder()
        .revision(Revision::LATEST_HANDSHAKE)
        .connect(url)
        .await
        .unwrap()
}

/// The text of the result, or of the error.
async fn said(client: &Client, tool: &str, arguments: Value) -> String {
    match client.call_tool(tool, arguments).await {
        Ok(result) => result.text(),
        Err(Error::Tool(result)) => format!("failed: {}", result.text()),
        Err(error) => error.to_string(),
    }
}

/// An observer, and its log events as `Level: line`.
fn log_lines() -> (
    impl mcp_testkit_listener::Observer,
    mpsc::UnboundedReceiver<String>,
) {
    let (lines, logged) = mpsc::unbounded_channel();
    let observer = move |event: &Event<'_>| {
        if let Event::Log(level, line) = event {
            _ = lines.send(format!("{level:?}: {line}"));
        }
    };
    (observer, logged)
}

async fn soon<T>(event: impl Future<Output = T>) -> T {
    tokio::time::timeout(std::time::Duration::from_secs(10), event)
        .await
        .expect("it did not happen in time")
}
