//! A call's whole life, from its admission to its response.

use std::{
    pin::pin,
    sync::Arc,
    task::{Context, Waker},
};

use bytes::Bytes;
use futures_util::FutureExt;
use http::{HeaderMap, StatusCode};
use mcp_testkit_core::{TransportKind, method};

use super::{
    deliver::deliver,
    dispatch::{Cursor, give_up_after_cancel},
    engine::Engine,
    offers,
    questions::{self, Asked},
    task_choice::{self, Choice},
    task_work, url_elicitation,
};
use crate::{
    call::Call,
    reply::Reply,
    session::{InFlight, Session, Stage},
};

/// Runs the call here as far as it gets without waiting, which for most calls is to the end. If it
/// has to wait, it becomes a task, and this gives it back.
pub(super) fn start(engine: &Arc<Engine>, call: Call, in_flight: Option<InFlight>) -> Option<Call> {
    let mut work = Box::pin(run(engine.clone(), call.clone(), in_flight));
    if work
        .as_mut()
        .poll(&mut Context::from_waker(Waker::noop()))
        .is_ready()
    {
        return None;
    }
    let guard = EndResponseIfDropped(call.clone());
    engine.shared.spawn(async move {
        work.await;
        drop(guard);
    });
    Some(call)
}

/// Ends the response of a call that its endpoint drops when it stops. The port may outlive it.
struct EndResponseIfDropped(Call);

impl Drop for EndResponseIfDropped {
    fn drop(&mut self) {
        let channel = self.0.reply_channel();
        if !self.0.control().has_reached(Stage::Done) && channel.transport() == TransportKind::Http
        {
            channel.send_http(
                StatusCode::SERVICE_UNAVAILABLE,
                HeaderMap::new(),
                Bytes::new(),
            );
            channel.close();
        }
    }
}

async fn run(engine: Arc<Engine>, call: Call, in_flight: Option<InFlight>) {
    // On one shared stream, only their order can tell the replies to one id apart.
    if let Some(predecessor) = in_flight.as_ref().and_then(InFlight::predecessor)
        && call.transport() != TransportKind::Http
    {
        call.reply_channel().acknowledge();
        call.control().advance_to(Stage::Counted);
        Box::pin(predecessor.reached(Stage::Done)).await;
    }
    let mut reply = {
        let mut finding = pin!(find_final_reply(&engine, &call));
        // Most replies are there at once, and need not watch for a cancellation.
        match finding.as_mut().now_or_never() {
            Some(reply) => reply,
            None => Box::pin(give_up_after_cancel(&call, finding)).await,
        }
    };
    call.control().release_worker();
    let unannounced_session = match call.method() {
        method::INITIALIZE => apply_handshake_reply(&engine, &call, &reply),
        _ => None,
    };
    url_elicitation::add_ids_to_error(&call, &mut reply);
    offers::note_cursor(&engine, &call, &reply);
    deliver(&call, reply).await;
    call.control().advance_to(Stage::Done);
    if let Some(session) = unannounced_session {
        engine.sessions.end(session);
    }
}

/// The reply to send, after as many rounds of questions as it takes.
async fn find_final_reply(engine: &Arc<Engine>, call: &Call) -> Reply {
    let mut cursor = Cursor::default();
    if call.is_notification() {
        apply_cancellation(call);
    } else if call.request().is_later_round && call.revision().is_stateless() {
        match engine.suspended_calls.resume(call) {
            Ok(resumed) => cursor = resumed,
            Err(error) => return Reply::error(error),
        }
    }
    let is_asked_for_task = match task_choice::is_asked_for(engine, call) {
        Ok(is_asked) => is_asked,
        Err(error) => return Reply::error(error),
    };

    loop {
        let mut reply = engine.chain.reply_to(call, &mut cursor).await;
        if is_asked_for_task && reply.task.is_none() && task_choice::can_become_task(&reply) {
            reply = reply.in_task();
        }
        // The questions that come before a task are asked first.
        if reply.task.is_some() && !questions::has_open(call, &reply) {
            match task_choice::choose(engine, call, &reply, is_asked_for_task) {
                Choice::Task => return task_work::begin(engine, call, reply, cursor),
                Choice::Refuse(error) => return Reply::error(error),
                Choice::Direct => _ = reply.leave_task(),
            }
            let was_in_task = std::mem::replace(&mut call.lock_round().is_in_task, true);
            if reply.only_asks() && reply.questions.is_empty() && !was_in_task {
                questions::keep_round_state(call, &mut reply);
                continue;
            }
        }
        if reply.questions.is_empty() || call.is_notification() {
            engine.suspended_calls.note_mocked_round(call, &reply);
            return reply;
        }
        let asking = questions::ask(call, reply, &cursor, &engine.suspended_calls);
        match Box::pin(asking).await {
            Asked::Send(reply) => return reply,
            Asked::Answered => {}
        }
    }
}

fn apply_cancellation(call: &Call) {
    if call.method() == method::CANCELLED
        && let Some(session) = call.session()
        && let Some(id) = call.request().params.get("requestId")
    {
        session.cancel_request(&id);
    }
}

/// A mock may answer `initialize` with another revision or with an error, and the session must
/// follow. Gives the session if its client will never learn of it.
fn apply_handshake_reply<'a>(
    engine: &Engine,
    call: &'a Call,
    reply: &Reply,
) -> Option<&'a Session> {
    let session = call.session()?;
    if reply.is_error() {
        if call.transport() == TransportKind::Http {
            call.reply_channel().withdraw_session();
            return Some(session);
        }
        session.undo_handshake();
    } else if let Some(result) = offers::result_of(&reply.payload) {
        session.note_handshake_result(&result, offers::are_capabilities_chosen(engine));
        call.sessions().note_new_subscriber();
    }
    None
}
