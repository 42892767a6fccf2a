//! The rules about tasks, in both designs.

use mcp_testkit_core::{
    Deviation, RawJson, RpcError,
    json::pointer_step,
    method,
    model::{Capabilities, Task, TaskStatus},
    wire::{meta, related_task},
};

use super::{Judge, SentRequest, errors, messages, rules};
use crate::{error::Error, protocol::call_options::CallOptions};

/// The final status of a task, and the first id of a request that was sent after it was seen.
#[derive(Clone, Copy)]
pub(super) struct Ending {
    status: TaskStatus,
    first_later_request: u64,
}

/// Whether the stateless `request` has declared the extension.
pub(super) fn has_extension(request: &SentRequest<'_>) -> bool {
    let by_hand = request
        .param("_meta")
        .and_then(|own| own.get(meta::CLIENT_CAPABILITIES));
    match by_hand.and_then(|declared| declared.decode_small::<Capabilities>().ok()) {
        Some(declared) => declared.extension(Task::EXTENSION).is_some(),
        None => request.session.declares_tasks() && !request.options.refuses_tasks,
    }
}

/// Ends a call that has got a task which it did not allow.
pub(super) fn unasked(judge: &Judge, request: &SentRequest<'_>) -> Error {
    let why = match request.method {
        method::CALL_TOOL if request.session.is_stateless() => {
            "its client did not declare the extension"
        }
        method::CALL_TOOL => "its client did not ask for one",
        _ => "only the call of a tool can be one",
    };
    let text = format!("{} was answered with a task, but {why}", request.method);
    judge.fatal(rules::UNASKED_TASK.broken(text))
}

/// Checks the `result` that begins a task.
pub(super) fn check_beginning(request: &SentRequest<'_>, result: &RawJson) -> Option<Deviation> {
    let revision = request.session.revision();
    if request
        .session
        .capabilities()
        .is_some_and(|declared| !declared.has_tasks(revision))
    {
        let text = "the server began a task, but did not declare that it has tasks";
        return Some(rules::UNDECLARED_CAPABILITY.broken(text));
    }
    let status = status_in(&result.get("task").filter(|_| revision.has_core_tasks())?)?;
    let deviation = rules::TASK_STATE.broken(format!("a task began as {status}"));
    (status != TaskStatus::Working).then(|| deviation.at("/result/task/status", r#""working""#))
}

fn status_in(task: &RawJson) -> Option<TaskStatus> {
    TaskStatus::named(&task.get("status")?.string()?)
}

/// Checks the `result` of a request about one task.
pub(super) fn check_result(
    judge: &Judge,
    request: &SentRequest<'_>,
    result: &RawJson,
) -> Option<Deviation> {
    let id = request.param("taskId")?.string()?.into_owned();
    if request.method == method::TASK_RESULT {
        let deviation = rules::RELATED_TASK.broken("the result of a task does not name it");
        let pointer = format!("/result/_meta/{}", pointer_step(meta::RELATED_TASK));
        let is_named = related_task::read(result) == Some(id);
        return (!is_named).then(|| deviation.at(pointer, "an object with its taskId"));
    }
    let is_core = request.session.revision().has_core_tasks();
    if request.method != method::GET_TASK && !is_core {
        return None;
    }
    if result.get("taskId")?.string()? != id {
        let deviation = rules::TASK_STATE.broken(format!("{} gave another task", request.method));
        return Some(deviation.at("/result/taskId", "the id that was asked for"));
    }

    let status = status_in(result)?;
    let expected = match note_status(judge, &id, status) {
        // The extension lets a server mark any task as failed once it has expired.
        Some(_) if !is_core && status == TaskStatus::Failed => return None,
        // An earlier request may have been overtaken by the one that saw the end.
        Some(ending) if request.id >= ending.first_later_request => ending.status,
        _ if request.method == method::CANCEL_TASK => TaskStatus::Cancelled,
        _ => return None,
    };
    let text = format!(
        "{} gave a task that is {status}, although it has ended",
        request.method
    );
    (status != expected).then(|| {
        rules::TASK_STATE
            .broken(text)
            .at("/result/status", format!("\"{expected}\""))
    })
}

/// Remembers a final `status`, and gives the ending that was known before.
fn note_status(judge: &Judge, id: &str, status: TaskStatus) -> Option<Ending> {
    let first_later_request = judge.calls.next_id();
    let endings = &mut judge.history.lock().task_endings;
    let known = endings.get(id).copied();
    if known.is_none() && status.is_final() {
        endings.insert(
            id,
            Ending {
                status,
                first_later_request,
            },
        );
    }
    known
}

/// The first look at the extension's task has found nothing, although it has not expired.
pub(in crate::protocol) fn lost(judge: &Judge, options: &CallOptions) -> Result<(), Error> {
    let text = "the server does not know a task that it has just begun";
    judge.tolerate_all([rules::TASK_STATE.broken(text)], options)
}

/// Checks a question that the extension's task shows for the first time.
pub(in crate::protocol) fn check_question(
    judge: &Judge,
    key: &str,
    question: &RawJson,
    reuses_key: bool,
    options: &CallOptions,
) -> Result<(), Error> {
    let pointer = format!("/result/inputRequests/{}", pointer_step(key));
    let undeclared = messages::undeclared_question(judge, question, judge.revision())
        .map(|deviation| deviation.at(&pointer, "a question that the client has declared"));
    let reused = reuses_key.then(|| {
        let deviation =
            rules::TASK_QUESTION.broken("a task asked another question under a used key");
        deviation.at(&pointer, "a new key")
    });
    judge.tolerate_all(undeclared.into_iter().chain(reused), options)
}

/// Reads the task that a call has begun.
pub(in crate::protocol) fn decode(judge: &Judge, task: &RawJson) -> Result<Task, Error> {
    task.check_decodable(judge.recorder.limits())?;
    task.decode()
        .map_err(|error| unusable(judge, &error.to_string(), task))
}

/// The result or the error of the extension's task that has ended.
pub(in crate::protocol) fn outcome(judge: &Judge, task: &RawJson) -> Result<RawJson, Error> {
    let result = task.get("result").filter(RawJson::is_object);
    let error = task.get("error").as_ref().and_then(RpcError::from_json);
    match (result, error) {
        (Some(result), _) if status_in(task) == Some(TaskStatus::Completed) => Ok(result),
        (_, Some(error)) => Err(Error::Rpc(errors::masked(judge, &error))),
        (Some(result), None) if is_tool_error(&result) => Ok(result),
        _ => Err(unusable(
            judge,
            "it has ended without its result or error",
            task,
        )),
    }
}

/// The `result` of a task whose status is `failed`. A failure must not pass for a success.
pub(in crate::protocol) fn result_of_failed(
    judge: &Judge,
    result: &RawJson,
) -> Result<RawJson, Error> {
    if is_tool_error(result) {
        return Ok(result.clone());
    }
    let deviation = rules::TASK_STATE.broken("a task has failed, but its result is a success");
    Err(judge.fatal(deviation.at("/result/isError", "true")))
}

fn is_tool_error(result: &RawJson) -> bool {
    result
        .get("isError")
        .is_some_and(|it| it.as_str() == "true")
}

/// The error for a task whose faults of shape have been recorded.
fn unusable(judge: &Judge, why: &str, task: &RawJson) -> Error {
    let text = format!(
        "a task cannot be used ({why}): {}",
        judge.excerpt(task.as_str())
    );
    let deviation = rules::MALFORMED_RESULT.broken(text);
    Error::Deviation(judge.recorder.as_recorded(deviation, judge.revision()))
}
