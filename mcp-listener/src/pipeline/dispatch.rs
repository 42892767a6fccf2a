//! Finding the reply to a call: from the mocks, the fallback, or the built-in methods.

use std::{
    any::Any, future::poll_fn, panic::AssertUnwindSafe, pin::pin, sync::Arc, time::Duration,
};

use futures_util::FutureExt;
use mcp_testkit_core::{RpcError, method, text};
use serde_json::json;

use super::builtins::BuiltIn;
#[cfg(feature = "schema")]
use super::schemas;
use crate::{
    call::Call,
    hooks::Catalog,
    mock::{ActiveMock, Registry, Responder, explain_miss},
    output::Style,
    reply::{Payload, Reply},
    session::Stage,
};

/// How long a responder may run on after its call was cancelled.
const CANCEL_GRACE: Duration = Duration::from_secs(5);

/// Everyone who may answer a call, in the order in which they are tried.
pub(super) struct Dispatcher {
    pub(super) registry: Arc<Registry>,
    pub(super) fallback: Option<Arc<dyn Responder>>,
    pub(super) catalog: Option<Arc<dyn Catalog>>,
}

/// How far dispatch has come with one call.
///
/// A call that asks questions is dispatched once in each round. Each round goes on from here, so no
/// mock counts the call twice.
#[derive(Clone, Default)]
pub(super) struct Cursor {
    position: Position,
    /// The mock that took the call last.
    mock: Option<Arc<ActiveMock>>,
    /// Whether a mock for the call's own method took it. `Mock::any` is not one.
    was_expected: bool,
    /// The steps and faults of the mocks that have passed the call on.
    passed: Option<Box<Reply>>,
}

#[derive(Clone, Default)]
enum Position {
    /// The mocks that rank after `Cursor::mock` come next.
    #[default]
    NextMock,
    /// This responder of `Cursor::mock` has the call.
    Responder(Arc<dyn Responder>),
    AfterMocks,
}

impl Cursor {
    /// Adds to `reply` the steps and faults of the mocks that passed the call on.
    fn complete(&self, reply: Reply) -> Reply {
        match &self.passed {
            // They belong to the answer, which a later round will give.
            Some(passed) if !reply.only_asks() => reply.inherit(Reply::clone(passed)),
            _ => reply,
        }
    }

    /// Keeps the steps and faults of a mock's reply that passes the call on.
    fn keep_passed(&mut self, mut reply: Reply) {
        if !reply.is_plain() || reply.task.is_some() {
            reply.forget_questions();
            self.passed = Some(Box::new(self.complete(reply)));
        }
    }

    /// Adds them to a reply that only asks too, since a task is about to take its call's place.
    pub(super) fn hand_over_passed(&mut self, reply: Reply) -> Reply {
        match self.passed.take_if(|_| reply.only_asks()) {
            Some(passed) => reply.inherit(*passed),
            None => reply,
        }
    }

    /// Fails verification with a panic in the host's code, and gives the reply for the client.
    pub(super) fn report_panic(&self, call: &Call, who: &str, panic: &dyn Any) -> Reply {
        let mock = match &self.mock {
            Some(active) => format!("\n  mock: {}", active.describe()),
            None => String::new(),
        };
        call.shared().report_problem(format_args!(
            "{who} panicked on {}{mock}\n  panic: {}",
            call.describe(),
            text::panic_message(panic)
        ));
        Reply::error(RpcError::internal(format!(
            "Internal error: {who} panicked"
        )))
    }
}

/// Whether `reply` passes the call on now. One with open questions first has them asked.
pub(super) fn passes_now(call: &Call, reply: &Reply) -> bool {
    reply.passes() && (call.is_notification() || call.has_answers_for(reply))
}

impl Dispatcher {
    /// The reply for this round of the call. A panic in the host's code does not get past it.
    pub(super) async fn dispatch(&self, call: &Call, cursor: &mut Cursor) -> Reply {
        call.control().advance_to(Stage::Matching);
        let outcome = {
            // It is pinned here, since each future that wraps it would otherwise copy it.
            let finding = pin!(self.find_reply(call, cursor));
            let mut finding = AssertUnwindSafe(finding).catch_unwind();
            poll_fn(|cx| {
                let outcome = finding.poll_unpin(cx);
                call.control().advance_to(Stage::Counted);
                outcome
            })
            .await
        };
        outcome.unwrap_or_else(|panic| cursor.report_panic(call, "a responder or matcher", &*panic))
    }

    async fn find_reply(&self, call: &Call, cursor: &mut Cursor) -> Reply {
        #[cfg(feature = "schema")]
        if let Some(refusal) = schemas::check_arguments(&self.registry, call) {
            return refusal;
        }
        let reply = loop {
            let Some(responder) = self.next_responder(call, cursor) else {
                break Box::pin(self.answer_after_mocks(call, cursor.was_expected)).await;
            };
            let reply = respond(call, responder).await;
            if !passes_now(call, &reply) {
                break reply;
            }
            cursor.keep_passed(reply);
            cursor.position = Position::NextMock;
        };
        let reply = cursor.complete(reply);
        #[cfg(feature = "schema")]
        schemas::check_result(&self.registry, call, &reply);
        reply
    }

    /// The responder that has the call. If none has, mocks are tried until one with a responder
    /// takes it.
    fn next_responder<'a>(&self, call: &Call, cursor: &'a mut Cursor) -> Option<&'a dyn Responder> {
        if matches!(cursor.position, Position::NextMock) {
            self.try_mocks(call, cursor);
        }
        match &cursor.position {
            Position::Responder(responder) => Some(&**responder),
            Position::NextMock | Position::AfterMocks => None,
        }
    }

    fn try_mocks(&self, call: &Call, cursor: &mut Cursor) {
        let last_tried = cursor.mock.as_ref().map(|active| active.rank);
        for active in self.registry.candidates(call, last_tried) {
            let Some(taken) = active.take(call) else {
                continue;
            };
            let subject = &active.mock.subject;
            call.lock_round().variables = subject.variables(call);
            if subject.method().is_some() {
                cursor.was_expected = true;
            }
            cursor.mock = Some(active);
            if let Some(responder) = taken.responder {
                cursor.position = Position::Responder(responder);
                return;
            }
        }
        cursor.position = Position::AfterMocks;
    }

    /// The reply of the fallback or of a built-in method, for a call that no mock has answered.
    async fn answer_after_mocks(&self, call: &Call, was_expected: bool) -> Reply {
        let mut passed = Reply::pass();
        if call.is_notification() {
            return passed;
        }
        let built_in = BuiltIn::of(call.method());
        if let Some(fallback) = &self.fallback {
            let reply = respond(call, &**fallback).await;
            // Content answers no built-in method, so a plain-text fallback leaves the handshake be.
            let is_misplaced = built_in.is_some() && matches!(reply.payload, Payload::Content(_));
            if passes_now(call, &reply) {
                passed = reply;
            } else if !is_misplaced {
                return reply;
            }
        }
        let reply = if let Some(built_in) = built_in {
            let definitions = self.registry.definitions();
            let has_fallback = self.fallback.is_some();
            let answer = built_in.answer(call, &definitions, self.catalog.as_deref(), has_fallback);
            answer.await.unwrap_or_else(Reply::from)
        } else if was_expected {
            Reply::of(Payload::Empty)
        } else {
            self.report_miss(call)
        };
        reply.inherit(passed)
    }

    /// Fails verification with a call that nobody answers, and gives the error for its method.
    fn report_miss(&self, call: &Call) -> Reply {
        let explanation = explain_miss(&self.registry, call);
        call.shared().report_problem(&explanation);
        let message = call.shared().masker().mask(&explanation);
        Reply::error(match call.method() {
            method::READ_RESOURCE => {
                RpcError::new(call.revision().resource_not_found_code(), message)
                    .with_data(json!({ "uri": call.name() }))
            }
            method::CALL_TOOL | method::GET_PROMPT => RpcError::invalid_params(message),
            _ => RpcError::new(RpcError::METHOD_NOT_FOUND, message),
        })
    }
}

/// Runs a responder on one of the workers. Pings, notifications and tasks never wait for one.
async fn respond(call: &Call, responder: &dyn Responder) -> Reply {
    if call.method() != method::PING && !call.is_notification() && call.task().is_none() {
        call.control().acquire_worker(&call.shared().workers).await;
    }
    let reply = responder.respond(call.clone()).await;
    call.control().release_worker();
    match reply {
        Ok(reply) => reply,
        Err(failure) if call.shared().options.verify_arguments => {
            call.report_undecodable(failure).into()
        }
        Err(failure) => failure.into(),
    }
}

/// Waits for the reply, but only for [`CANCEL_GRACE`] once the call is cancelled.
pub(super) async fn give_up_after_cancel(
    call: &Call,
    finding: impl Future<Output = Reply>,
) -> Reply {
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
