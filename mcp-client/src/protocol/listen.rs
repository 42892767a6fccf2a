//! Reads the streams that belong to no request: the shared stream, and the optional GET stream.

use std::{sync::Arc, time::Duration};

use http::StatusCode;
use mcp_testkit_core::{TransportKind, wire::headers};
use tokio::{task::coop::consume_budget, time::Instant};

use super::{
    connection::Connection, http_response::HttpResponse, inbox::Inbox, judge,
    resumption::Resumption, session::Session, wire::NO_EXCHANGE,
};
use crate::{error::Error, transport::Incoming};

/// How many times in a row the GET stream is opened without bringing anything.
const MAX_IDLE_RECONNECTS: u32 = 5;
/// The least pause before the GET stream is opened again. It doubles with each idle reconnect.
const RECONNECT_DELAY: Duration = Duration::from_millis(100);
/// A stream that stayed open this long is healthy, even if it was quiet.
const HEALTHY_STREAM_AGE: Duration = Duration::from_secs(10);

/// Asks for a stream with GET. With a `last_event_id`, it resumes the stream that had that event.
pub(super) async fn open_stream(
    connection: &Connection,
    session: &Session,
    last_event_id: Option<&str>,
) -> Result<Incoming, Error> {
    let mut headers = connection.bodiless_headers(session).await?;
    if let Some(Ok(id)) = last_event_id.map(TryInto::try_into) {
        headers.insert(headers::LAST_EVENT_ID, id);
    }
    let mut incoming = connection.wire().listen(&headers).await?;
    if incoming.is_success() && incoming.is_stream() {
        return Ok(incoming);
    }
    let body = incoming.next().await?.unwrap_or_default();
    connection.record_received(NO_EXCHANGE, Some(&incoming), &body);
    let response = HttpResponse {
        status: incoming.status().unwrap_or_default(),
        body: &body,
        transport: connection.transport_kind(),
        has_session_id: session.id().is_some(),
    };
    // A 404 for a new stream often means only that the server has no route for GET.
    if last_event_id.is_some() && response.says_session_expired() {
        session.expire();
        return Err(Error::SessionExpired);
    }
    Err(connection.wire().http_error(&incoming, &body))
}

/// Opens the one stream of stdio or HTTP+SSE, and reads it in the background. When it ends, so
/// does the connection.
pub(super) async fn start_shared_stream(connection: &Arc<Connection>) -> Result<(), Error> {
    let opened = open_stream(connection, &connection.session(), None).await;
    let stream =
        opened.map_err(|error| judge::http::stream_not_opened(connection.judge(), error))?;
    let shared = connection.clone();
    connection.background().spawn(async move {
        let cause = read_shared_stream(&shared, stream).await;
        shared.fail_all(cause);
    });
    Ok(())
}

/// Gives the reason why the stream ended.
async fn read_shared_stream(connection: &Arc<Connection>, mut stream: Incoming) -> Error {
    loop {
        match stream.next().await {
            Ok(Some(body)) => Inbox::of_connection(connection).receive(body, None),
            // The lines after one that is too long can still be read.
            Err(error @ Error::Limit(_)) if connection.transport_kind() == TransportKind::Stdio => {
                let strictness = connection.judge().strictness_about(&error);
                connection.calls().lose_response(None, error, strictness);
            }
            Ok(None) => return Error::broken("the server closed its stream"),
            Err(error) => return error,
        }
        // A server that never pauses must not starve the other tasks.
        consume_budget().await;
    }
}

/// Keeps the optional GET stream of `session` open in the background, where there is one.
pub(super) fn start_get_stream(connection: &Arc<Connection>, session: Arc<Session>) {
    let has_get_stream = !connection.wire().has_shared_stream() && !session.is_stateless();
    if !has_get_stream || !connection.options().listens {
        session.get_stream().mark_decided();
        return;
    }
    session.get_stream().mark_requested();
    let shared = connection.clone();
    connection.background().spawn(async move {
        let keep_open = keep_get_stream_open(&shared, &session);
        session.until_expired(keep_open).await;
        session.get_stream().mark_decided();
    });
}

async fn keep_get_stream_open(connection: &Arc<Connection>, session: &Session) {
    let mut resumption = Resumption::default();
    let mut idle_reconnects = 0;
    while idle_reconnects < MAX_IDLE_RECONNECTS {
        let opened_at = Instant::now();
        idle_reconnects += 1;
        match open_stream(connection, session, resumption.last_event_id()).await {
            Ok(mut stream) => {
                session.get_stream().mark_open();
                let is_resumed = resumption.last_event_id().is_some();
                let had_messages =
                    read_get_stream(connection, session, &mut stream, is_resumed).await;
                let has_new_id = resumption.update(&stream);
                // A server that has us poll has given an id, and says when to come back.
                let is_polling = (has_new_id && resumption.retry().is_some())
                    || (is_resumed && stream.retry().is_some());
                if had_messages || is_polling || opened_at.elapsed() >= HEALTHY_STREAM_AGE {
                    idle_reconnects = 0;
                }
            }
            Err(Error::Http(refusal)) if !may_pass(refusal.status()) => {
                // Later, or once we are ending the session, the server may have a reason to refuse.
                if !session.get_stream().is_decided() && !connection.is_closing() {
                    judge::http::check_get_refusal(connection.judge(), refusal.status());
                }
                return;
            }
            // A gateway's errors say nothing about the server, but this one is its own.
            Err(Error::Http(refusal))
                if refusal.status() == StatusCode::INTERNAL_SERVER_ERROR
                    && idle_reconnects == 1
                    && !session.get_stream().is_decided()
                    && !connection.is_closing() =>
            {
                judge::http::check_get_refusal(connection.judge(), refusal.status());
            }
            Err(_) => {}
        }
        let backoff = RECONNECT_DELAY * 2u32.pow(idle_reconnects);
        tokio::time::sleep(resumption.retry().unwrap_or_default().max(backoff)).await;
    }
}

/// Whether a refusal with `status` may be over at the next attempt.
fn may_pass(status: StatusCode) -> bool {
    status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED
}

/// Reads `stream` to its end. Gives `true` if it brought anything.
async fn read_get_stream(
    connection: &Arc<Connection>,
    session: &Session,
    stream: &mut Incoming,
    is_resumed: bool,
) -> bool {
    let inbox = Inbox::of_connection(connection);
    let mut had_messages = false;
    loop {
        match stream.next().await {
            Ok(Some(body)) => {
                inbox.check_event_id(session, stream, &body, is_resumed);
                inbox.receive(body, None);
            }
            // No call waits on this stream, so only the log can tell what was lost.
            Err(error @ Error::Limit(_)) => {
                let wire = connection.wire();
                wire.log_error(format_args!("dropped the GET stream: {error}"));
                return had_messages;
            }
            Ok(None) | Err(_) => return had_messages,
        }
        had_messages = true;
        consume_budget().await;
    }
}
