//! Deciding whether a call becomes a task. In 2025-11-25 its client asks for that, and with the
//! extension its reply does.

use std::sync::atomic::Ordering;

use mcp_testkit_core::{
    RpcError, method,
    model::{Task, TaskSupport},
};

use super::{engine::Engine, judge, last_listing, offers, task_methods};
use crate::{
    call::Call,
    mock::Definitions,
    reply::{Payload, Reply},
};

/// What becomes of a reply that is meant for a task.
pub(super) enum Choice {
    Task,
    /// The call stays open, and gets the answer itself.
    Direct,
    Refuse(RpcError),
}

/// Whether the client asks for a task that it can have. It fails if the tool rules the call out.
pub(super) fn is_asked_for(engine: &Engine, call: &Call) -> Result<bool, RpcError> {
    if !call.revision().has_core_tasks()
        || call.method() != method::CALL_TOOL
        || !is_declared(engine, call)
    {
        return Ok(false);
    }
    let asks = call.request().param("task").is_some();
    let name = call.name().unwrap_or_default();
    if let Some(support) = listed_support(engine, name)
        && let Some(deviation) = judge::tasks::support(name, support, asks)
    {
        let message = format!("Method not found: {}", deviation.message());
        let was_told = last_listing::of(call).and_then(|listed| support_in(&listed, name));
        if was_told.is_none_or(|told| told == support) {
            call.shared()
                .report_deviations([deviation], call.revision());
        }
        return Err(RpcError::new(RpcError::METHOD_NOT_FOUND, message));
    }
    Ok(asks)
}

/// Whether the client of `call` has been told that this server has tasks.
fn is_declared(engine: &Engine, call: &Call) -> bool {
    if let Some(session) = call.handshake_session() {
        return !session
            .handshake()
            .declared
            .lacks("tasks.requests.tools.call");
    }
    let options = &engine.shared.options;
    options.has_extension(Task::EXTENSION)
        || match &options.capabilities {
            Some(chosen) => chosen.has_tasks(call.revision()),
            None => {
                engine.registry.definitions().has_tasks()
                    || engine.chain.dispatcher.catalog.is_some()
            }
        }
}

/// What the list of tools says about `name`, if that is certain and is ours to enforce.
fn listed_support(engine: &Engine, name: &str) -> Option<TaskSupport> {
    let (mounted, dispatcher) = (engine.registry.definitions(), &engine.chain.dispatcher);
    let is_listed_by_others = dispatcher.catalog.is_some()
        || dispatcher.fallback.is_some()
        || mounted.methods.iter().any(|it| it == method::LIST_TOOLS);
    // A user who has only written the capability mocks the methods of tasks by hand.
    let is_by_hand = offers::are_capabilities_chosen(engine)
        && !mounted.has_task_replies
        && !engine.shared.options.has_extension(Task::EXTENSION);
    if is_listed_by_others || is_by_hand {
        return None;
    }
    support_in(&mounted, name)
}

fn support_in(mounted: &Definitions, name: &str) -> Option<TaskSupport> {
    let tool = mounted.tools.get(name)?.clone();
    Some(mounted.with_task_support(tool).task_support())
}

/// Whether a reply that plans no task can be the outcome of one that the client has asked for.
pub(super) fn can_become_task(reply: &Reply) -> bool {
    let has_answer = match &reply.payload {
        Payload::Error(_) | Payload::Envelope(_) | Payload::Listen(_) => false,
        // A mock may write the beginning of a task itself.
        Payload::Result(result) => result.get("task").is_none(),
        Payload::Pass | Payload::Ask | Payload::Empty | Payload::Content(_) => true,
    };
    has_answer && reply.replacement().is_none()
}

/// Whether `reply` begins a task now, given that the server declares tasks.
#[cfg(feature = "sweep")]
pub(crate) fn begins_task(call: &Call, reply: &Reply) -> bool {
    let is_planned = reply.task.is_some() && !super::questions::has_open(call, reply);
    if call.revision().is_stateless() {
        return is_planned && task_methods::has_extension(call);
    }
    let asks = call.revision().has_core_tasks() && call.request().param("task").is_some();
    asks && (is_planned || (reply.task.is_none() && can_become_task(reply)))
}

/// Chooses for a `reply` that plans a task.
pub(super) fn choose(engine: &Engine, call: &Call, reply: &Reply, is_asked_for: bool) -> Choice {
    let revision = call.revision();
    if is_asked_for {
        return Choice::Task;
    }
    if call.method() != method::CALL_TOOL || !(revision.is_stateless() || revision.has_core_tasks())
    {
        return Choice::Direct;
    }
    let mounted = engine.registry.definitions();
    let listed = support_in(&mounted, call.name().unwrap_or_default());
    let is_declared = is_declared(engine, call);
    if !is_declared || (!revision.is_stateless() && listed == Some(TaskSupport::Forbidden)) {
        warn_of_undeclared_task(engine, call);
    }

    let is_optional = reply.task_support() == Some(TaskSupport::Optional)
        || listed == Some(TaskSupport::Optional);
    let is_ruled_out = !is_declared && engine.shared.options.capabilities.is_some();
    if !revision.is_stateless() || is_ruled_out {
        Choice::Direct
    } else if task_methods::has_extension(call) {
        Choice::Task
    } else if is_optional {
        Choice::Direct
    } else {
        Choice::Refuse(task_methods::missing_extension())
    }
}

fn warn_of_undeclared_task(engine: &Engine, call: &Call) {
    if !engine.has_warned_of_task.swap(true, Ordering::Relaxed) {
        engine.shared.warn(&format!(
            "the reply to {} is a task, but its client was not told of tasks; mount the mock before \
             the client connects, and if it is a closure, give its tool `with_task_support`",
            call.describe()
        ));
    }
}
