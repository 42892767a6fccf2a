//! Sending a reply: its steps, and then its response or the fault that replaces it.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use mcp_testkit_core::{RpcError, TransportKind, model::Progress};

use super::{obstacles, render::render, steps, tamper::tamper};
use crate::{
    call::Call,
    output::{Outbox, Piece, Style},
    reply::{Framing, Payload, Replacement, Reply, WireFault},
    session::Stage,
};

/// Delivers `reply`. Whatever happens, the exchange has ended when this returns.
pub(super) async fn deliver(call: &Call, reply: Reply) {
    let is_subscription = matches!(reply.payload, Payload::Listen(_));
    if !reply.is_plain() || is_subscription || call.reply_channel().is_congested() {
        // The box keeps the many plain replies from paying for the size of this future.
        Box::pin(deliver_with_waits(call, reply)).await;
    } else if call.is_notification() || call.is_cancelled() {
        end_without_response(call);
    } else {
        let (response, status) = render(call, reply.payload);
        call.control().advance_to(Stage::Answering);
        call.reply_channel()
            .finish(response.into_bytes(), status, &Style::default());
    }
}

fn end_without_response(call: &Call) {
    // A request must not get a 202 on Streamable HTTP, so it gets a stream with nothing in it.
    if !call.is_notification() {
        call.reply_channel().open_stream(&Style::default());
    }
    call.reply_channel().close();
}

/// Delivers a reply that has steps or faults, or that may have to wait for some other reason.
async fn deliver_with_waits(call: &Call, reply: Reply) {
    let channel = call.reply_channel();
    let style = Style::of(&reply.faults);
    if reply.faults.iter().any(WireFault::sets_status) {
        channel.reserve_status();
    } else if call.transport() == TransportKind::Sse {
        channel.acknowledge();
    }

    let played = steps::play(call, &reply.steps, &style.before_response()).await;
    let answers_after_cancel = reply
        .faults
        .iter()
        .any(|fault| matches!(fault, WireFault::AnswerAfterCancel));
    if call.is_cancelled() && !answers_after_cancel {
        return end_without_response(call);
    }
    if let Err(why) = played {
        return report_impossible(call, why).await;
    }
    if let Err(why) = obstacles::check(call, &reply.faults, &style) {
        return report_impossible(call, &why).await;
    }

    if let Some(replacement) = reply.replacement() {
        replace_response(call, replacement, &style).await;
    } else if call.is_notification() {
        channel.close();
    } else if let Payload::Listen(changes) = reply.payload {
        call.sessions()
            .serve_subscription(call.id(), changes, channel, call.control())
            .await;
    } else {
        send_response(call, reply, style).await;
    }
}

/// Fails verification with a fault that cannot be acted out, and tells the client.
async fn report_impossible(call: &Call, why: &str) {
    call.shared().report_problem(format_args!(
        "{} for {}\n  {why}",
        obstacles::IMPOSSIBLE_FAULT,
        call.describe()
    ));
    let error = RpcError::internal(format!("The mock's fault cannot be acted out: {why}"));
    Box::pin(deliver(call, Reply::error(error))).await;
}

/// Sends the response, with the faults that change its text, its framing or its timing.
async fn send_response(call: &Call, reply: Reply, mut style: Style) {
    let channel = call.reply_channel();
    let (response, status) = render(call, reply.payload);
    let response = tamper(response, &reply.faults);
    for fault in &reply.faults {
        match fault {
            WireFault::AnswerAfterCancel => call.cancelled().await,
            WireFault::Interrupt { retry } => interrupt(call, *retry, &style),
            WireFault::SendTwice => {
                call.control().advance_to(Stage::Answering);
                channel.send_on_stream(response.clone(), &style.before_response());
                style.add(Framing::Stream);
            }
            WireFault::Replace(_)
            | WireFault::Tamper(_)
            | WireFault::Frame(_)
            | WireFault::Task(_) => {}
        }
    }
    channel.wait_for_room().await;
    call.control().advance_to(Stage::Answering);
    // To its client, a cut is a failure of the transport, like those that replace the response.
    if style.is_cut()
        && let Some(session) = call.session()
    {
        session.release_id(&call.id());
    }
    channel.finish(response, status, &style);
    if style.has(Framing::KeepOpen)
        && let Some(stream) = channel.current_stream()
    {
        tokio::select! {
            () = stream.ended() => {}
            () = call.cancelled() => channel.close(),
        }
    }
}

async fn replace_response(call: &Call, replacement: &Replacement, style: &Style) {
    let channel = call.reply_channel();
    if !matches!(
        replacement,
        Replacement::Hang | Replacement::EndlessProgress { .. }
    ) {
        // A client may send the very same message again, as it does after a 401 or a 403.
        call.control().advance_to(Stage::Answering);
        if let Some(session) = call.session() {
            session.release_id(&call.id());
        }
    }
    match replacement {
        Replacement::Status(answer) => {
            channel.send_http(
                answer.status,
                answer.headers.clone(),
                answer.body.clone().into(),
            );
        }
        Replacement::ExpireSession => {
            // The session ends first, so that a client which has seen the 404 cannot still use it.
            if let Some(session) = call.session() {
                call.sessions().end(session);
                call.sessions().not_found().note(session.id().as_bytes());
            }
            let body = Bytes::from_static(b"Session not found");
            channel.send_http(StatusCode::NOT_FOUND, HeaderMap::new(), body);
        }
        Replacement::EndStream => {
            if let Some(stream) = channel.open_stream(style) {
                stream.end();
            }
        }
        Replacement::Reset => channel.reset_connection(),
        Replacement::EndlessProgress { interval } => {
            report_progress_endlessly(call, *interval, style).await;
            end_without_response(call);
        }
        Replacement::Hang => {
            call.cancelled().await;
            end_without_response(call);
        }
    }
}

/// Reports progress for as long as somebody reads it, even if the client asked for none.
async fn report_progress_endlessly(call: &Call, interval: Duration, style: &Style) {
    let token = call
        .request()
        .meta
        .progress_token
        .clone()
        .unwrap_or(call.id());
    let mut progress = 1.0;
    while call
        .send_progress(&token, Progress::new(progress, None), style)
        .await
    {
        progress += 1.0;
        tokio::time::sleep(interval.max(Duration::from_millis(1))).await;
    }
}

/// Ends the stream at an event that the client can resume from, and goes on in a new one.
fn interrupt(call: &Call, retry: Duration, style: &Style) {
    let channel = call.reply_channel();
    let (Some(stream), Some(session)) = (channel.open_stream(style), call.session()) else {
        return;
    };
    let event_id = call.shared().next_serial().to_string();
    let last_event = format!("id: {event_id}\nretry: {}\ndata:\n\n", retry.as_millis());
    let rest = Outbox::new(&call.shared().options.limits);
    session.keep_interrupted(event_id, retry, rest.clone());
    channel.replace_stream(rest);
    stream.push([Piece::Bytes(last_event.into())]);
    stream.end();
}
