//! The client and the listener against `rmcp`, the official Rust SDK.

mod our_client;
mod our_listener;
mod sdk_client;
mod sdk_server;
#[cfg(feature = "sweep")]
mod sweep;
mod tasks;

use std::time::Duration;

use mcp_testkit_core::{Revision, TransportKind};

/// The SDK has no HTTP+SSE.
const TRANSPORTS: [TransportKind; 2] = [TransportKind::Http, TransportKind::Stdio];

const ERAS: [Revision; 2] = [Revision::LATEST_HANDSHAKE, Revision::LATEST];

/// Runs `case` for each revision on each transport. The SDK would wait forever, so each has a
/// deadline.
async fn for_each(revisions: &[Revision], case: impl AsyncFn(Revision, TransportKind)) {
    for &revision in revisions {
        for transport in TRANSPORTS {
            println!("{revision} over {transport}");
            let run = tokio::time::timeout(Duration::from_secs(30), case(revision, transport));
            run.await.expect("the case finishes in time");
        }
    }
}
