//! Matching, responding and verifying, through the public API.

mod false_green;
mod history;
mod hooks;
mod matching;
mod observers;
mod plugins;
mod questions;
mod replacing;
mod replies;
mod tasks;
mod typed;
mod verifying;

use mcp_testkit_client::{Client, ClientBuilder, Error};
use mcp_testkit_listener::{Listener, Revision, TransportKind};
use serde_json::Value;

/// A client for each era on each transport that has it.
async fn clients(server: &Listener, builder: ClientBuilder) -> Vec<Client> {
    let mut clients = Vec::new();
    for revision in [Revision::LATEST_HANDSHAKE, Revision::LATEST] {
        let builder = builder.clone().revision(revision);
        clients.push(builder.connect(server.url()).await.unwrap());
        clients.push(builder.connect_stream(server.connect()).await.unwrap());
        if revision.runs_on(TransportKind::Sse) {
            clients.push(builder.connect(server.sse_url()).await.unwrap());
        }
    }
    clients
}

/// The text of the result, or of the error.
async fn said(client: &Client, tool: &str, arguments: Value) -> String {
    match client.call_tool(tool, arguments).await {
        Ok(result) => result.text(),
        Err(Error::Tool(result)) => format!("failed: {}", result.text()),
        Err(error) => error.to_string(),
    }
}
