//! Finds the server's era and revision.

use std::{
    pin::{Pin, pin},
    sync::Arc,
    time::Duration,
};

use mcp_testkit_core::{Revision, RpcError, TransportKind};
use tokio::time::timeout;

use super::{
    connection::Connection,
    handshake::{self, Refused, initialize},
    http_response::suggests_older_server,
    probe::{Probe, probe},
    session::Session,
};
use crate::error::Error;

/// Over HTTP, silence far more often means a slow server than an old one, so it gets more time.
const HTTP_PATIENCE_FACTOR: u32 = 3;

/// Which request opens a connection whose revision is not pinned.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Opening {
    /// `server/discover`, and then the handshake if the server needs it.
    Probe,
    /// `initialize`.
    Handshake,
}

/// Agrees on a revision, and begins the connection's first session.
pub(super) async fn negotiate(
    connection: &Arc<Connection>,
    opening: Opening,
) -> Result<(), Refused> {
    let may_be_stateless = Revision::LATEST.runs_on(connection.transport_kind());
    let session = match connection.options().revision {
        Some(pinned) if pinned.is_stateless() => require_stateless(connection, pinned).await?,
        Some(pinned) => initialize(connection, pinned).await?,
        None if opening == Opening::Probe && may_be_stateless => find_era(connection).await?,
        None => initialize(connection, Revision::LATEST_HANDSHAKE).await?,
    };
    Ok(handshake::begin(connection, session).await?)
}

async fn require_stateless(
    connection: &Arc<Connection>,
    revision: Revision,
) -> Result<Session, Refused> {
    let refused = match probe(connection, revision).await? {
        Probe::Stateless(session) => return Ok(*session),
        Probe::Handshake { refused, .. } => refused,
    };
    if refused.error.is_from_server() || refused.status.is_some_and(suggests_older_server) {
        let why = format!("the server does not speak {revision}: {}", refused.error);
        return Err(Error::Incompatible(why).into());
    }
    Err(refused)
}

async fn find_era(connection: &Arc<Connection>) -> Result<Session, Refused> {
    let patience = patience(connection);
    let mut probing = pin!(probe(connection, Revision::LATEST));
    if let Ok(outcome) = timeout(patience, &mut probing).await {
        return match outcome? {
            Probe::Stateless(session) => Ok(*session),
            Probe::Handshake { revision, .. } => initialize(connection, revision).await,
        };
    }
    // The server ignores the probe, or is slow to start. Now either answer counts.
    let mut handshake = pin!(initialize(connection, Revision::LATEST_HANDSHAKE));
    tokio::select! {
        biased;
        outcome = &mut probing => after_late_probe(connection, outcome?, handshake, patience).await,
        outcome = &mut handshake => match outcome {
            Err(refused) if refused.error.is_from_server() => {
                after_refused_handshake(refused, probing, patience).await
            }
            outcome => outcome,
        },
    }
}

/// How long one answer is waited for before another way is tried.
fn patience(connection: &Connection) -> Duration {
    let options = connection.options();
    let mut patience = options.probe_timeout;
    if connection.transport_kind() == TransportKind::Http {
        patience *= HTTP_PATIENCE_FACTOR;
    }
    match options.connect_timeout {
        // The other half is left for the handshake.
        Some(limit) => patience.min(limit / 2),
        None => patience,
    }
}

/// The probe has been answered while the `handshake` is under way.
async fn after_late_probe(
    connection: &Arc<Connection>,
    answer: Probe,
    handshake: Pin<&mut impl Future<Output = Result<Session, Refused>>>,
    patience: Duration,
) -> Result<Session, Refused> {
    let Probe::Stateless(stateless) = answer else {
        return handshake.await;
    };
    let Ok(Ok(with_handshake)) = timeout(patience, handshake).await else {
        return Ok(*stateless);
    };
    // The server agreed to both. The handshake may have tied it to that era, which a second probe
    // shows.
    match timeout(patience, probe(connection, Revision::LATEST)).await {
        Ok(Ok(Probe::Stateless(session))) => Ok(*session),
        _ => Ok(with_handshake),
    }
}

/// The server has refused the handshake, and has not answered the probe yet.
async fn after_refused_handshake(
    refused: Refused,
    probing: Pin<&mut impl Future<Output = Result<Probe, Refused>>>,
    patience: Duration,
) -> Result<Session, Refused> {
    // Only a stateless server refuses with this code. Any other may never answer the probe.
    let answer = if refused.error.code() == Some(RpcError::UNSUPPORTED_REVISION) {
        Ok(probing.await)
    } else {
        timeout(patience, probing).await
    };
    match answer {
        Ok(Ok(Probe::Stateless(session))) => Ok(*session),
        Ok(Err(probe_refused)) => Err(probe_refused),
        Ok(Ok(Probe::Handshake { .. })) | Err(_) => Err(refused),
    }
}
