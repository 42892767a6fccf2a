//! Reads the stream of events with which a server answers one request.

use std::{sync::Arc, time::Duration};

use futures_util::FutureExt;

use super::{
    connection::Connection, inbox::Inbox, listen, resumption::Resumption, session::Session,
};
use crate::{error::Error, transport::Incoming};

/// How many times in a row a stream may break without a new event id before we give up. One that
/// the server closes in good order is polled for as long as the call waits.
const MAX_BREAKS: usize = 3;
/// The pause before a stream is resumed, unless the server names one.
const DEFAULT_RETRY: Duration = Duration::from_millis(250);
/// This keeps `retry: 0` from making a busy loop.
const MIN_RETRY: Duration = Duration::from_millis(10);
/// How many frames after the response are read before the call returns, if they have come already.
const MAX_READY_FRAMES: usize = 8;
/// How long a stream is read after the response, to see a second one and to reuse the socket.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

const ENDED_EARLY: &str = "the server ended the stream before the response";

/// Reads `stream` until request `id` is settled. If it ends before that and the era allows it, it
/// is replaced with one that resumes it.
pub(super) async fn read_until_settled(
    connection: &Arc<Connection>,
    session: &Session,
    id: u64,
    stream: &mut Incoming,
) -> Result<(), Error> {
    let mut resumption = Resumption::default();
    let mut breaks = 0;
    loop {
        let breakage = match stream.next().await {
            Ok(Some(body)) => {
                let is_resumed = resumption.last_event_id().is_some();
                let inbox = Inbox::of_request(connection, id);
                inbox.check_event_id(session, stream, &body, is_resumed);
                inbox.receive(body, Some(stream));
                if connection.calls().is_waiting(id) {
                    continue;
                }
                drain(connection, id, std::mem::replace(stream, Incoming::empty()));
                return Ok(());
            }
            // The response will come on the shared stream.
            Ok(None) if connection.wire().has_shared_stream() => return Ok(()),
            Ok(None) => None,
            Err(error @ Error::Transport(_)) => Some(error),
            Err(error) => return Err(error),
        };
        if resumption.update(stream) || breakage.is_none() {
            breaks = 0;
        } else {
            breaks += 1;
        }
        let can_resume = resumption.last_event_id().is_some() && !session.is_stateless();
        if !can_resume || breaks >= MAX_BREAKS {
            return Err(breakage.unwrap_or_else(|| Error::broken(ENDED_EARLY)));
        }
        *stream = resume(connection, session, &resumption).await?;
    }
}

async fn resume(
    connection: &Connection,
    session: &Session,
    resumption: &Resumption,
) -> Result<Incoming, Error> {
    let pause = resumption.retry().unwrap_or(DEFAULT_RETRY).max(MIN_RETRY);
    tokio::time::sleep(pause).await;
    let resumed = listen::open_stream(connection, session, resumption.last_event_id()).await;
    resumed.map_err(|error| match error {
        Error::SessionExpired => error,
        _ => Error::transport(format_args!("{ENDED_EARLY}, and resuming it failed"), error),
    })
}

/// Reads what follows the response, without making the call wait.
fn drain(connection: &Arc<Connection>, id: u64, mut stream: Incoming) {
    // What has already come is taken now, so that it is in the journal when the call returns.
    for _ in 0..MAX_READY_FRAMES {
        match stream.next().now_or_never() {
            Some(Ok(Some(body))) => Inbox::of_request(connection, id).receive(body, None),
            Some(Ok(None) | Err(_)) => return,
            None => break,
        }
    }
    let shared = connection.clone();
    connection.background().spawn(async move {
        let read_rest = async {
            while let Ok(Some(body)) = stream.next().await {
                Inbox::of_request(&shared, id).receive(body, None);
            }
        };
        _ = tokio::time::timeout(DRAIN_TIMEOUT, read_rest).await;
    });
}
