//! A call's whole life, from its admission to its response.

use std::{
    pin::pin,
    sync::Arc,
    task::{Context, Waker},
    time::Duration,
};

use bytes::Bytes;
use futures_util::FutureExt;
use http::{HeaderMap, StatusCode};
use mcp_testkit_core::{TransportKind, method};

use super::{
    deliver::deliver,
    dispatch::Cursor,
    engine::Engine,
    offers,
    questions::{self, Asked},
};
use crate::{
    call::Call,
    output::Style,
    reply::Reply,
    session::{InFlight, Session, Stage},
};

/// How long a responder may run on after its call was cancelled.
const CANCEL_GRACE: Duration = Duration::from_secs(5);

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
    let reply = {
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
    offers::note_cursor(&engine, &call, &reply);
    deliver(&call, reply).await;
    call.control().advance_to(Stage::Done);
    if let Some(session) = unannounced_session {
        engine.sessions.end(session);
    }
}

/// Waits for the reply, but only for [`CANCEL_GRACE`] once the call is cancelled.
async fn give_up_after_cancel(call: &Call, finding: impl Future<Output = Reply>) -> Reply {
    let grace_is_over = async {
        call.cancelled().await;
        // The client's POST gets its head now, rather than after the grace.
        call.reply_channel().open_stream(&Style::default());
        tokio::time::sleep(CANCEL_GRACE).await;
    };
    tokio::select! {
        biased;
        reply = finding => reply,
        () = grace_is_over => Reply::pass(),
    }
}

/// The reply to send, after as many rounds of questions as it takes.
async fn find_final_reply(engine: &Engine, call: &Call) -> Reply {
    let mut cursor = Cursor::default();
    if call.is_notification() {
        apply_cancellation(call);
    } else if call.request().is_later_round && call.revision().is_stateless() {
        match engine.suspended_calls.resume(call) {
            Ok(resumed) => cursor = resumed,
            Err(error) => return Reply::error(error),
        }
    }
    loop {
        let reply = if engine.chain.intercepts(call) {
            Box::pin(engine.chain.run(call, &mut cursor)).await
        } else {
            engine.chain.dispatcher.dispatch(call, &mut cursor).await
        };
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
