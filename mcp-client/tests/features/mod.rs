//! The client's optional behaviour, against the listener.

mod cancelling;
mod hooks;
mod lists;
mod newer_questions;
mod plugins;
mod questions;
mod secrets;
mod streams;
mod subscriptions;
mod tasks;

use mcp_testkit_client::{Client, ClientBuilder, Error, Revision, TransportKind};
use mcp_testkit_listener::Listener;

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

#[track_caller]
fn assert_broke(error: &Error, rule: &str) {
    assert!(
        matches!(error, Error::Deviation(deviation) if deviation.rule() == rule),
        "{error}"
    );
}
