//! The rules about a client's use of tasks.

use mcp_testkit_core::{
    Deviation, RawJson, Revision,
    json::pointer_step,
    model::{Task, TaskSupport},
    shape,
    wire::{meta, related_task},
};

use super::rules;
use crate::session::HeldTask;

/// The deviation of a call in 2025-11-25 that disregards what its tool says about tasks.
pub(crate) fn support(tool: &str, support: TaskSupport, asks_for_task: bool) -> Option<Deviation> {
    let (what, expected) = match (support, asks_for_task) {
        (TaskSupport::Required, false) => ("requires a task, and was called without", "an object"),
        (TaskSupport::Forbidden, true) => ("allows no task, and was called as one", "nothing"),
        _ => return None,
    };
    let deviation = rules::TASK_SUPPORT.broken(format_args!("the tool {tool:?} {what}"));
    Some(deviation.at("/params/task", expected))
}

/// The deviation of a stateless request about tasks that does not declare the extension.
pub(crate) fn undeclared(method: &str) -> Deviation {
    rules::UNDECLARED_CAPABILITY.broken(format_args!(
        "{method} was sent, but the client did not declare {}",
        Task::EXTENSION
    ))
}

/// Judges the `answers` in a `tasks/update`. One that comes twice may have crossed a look.
pub(crate) fn answers(task: &HeldTask, answers: &RawJson, revision: Revision) -> Vec<Deviation> {
    let pointer = |key: &str| format!("/params/inputResponses/{}", pointer_step(key));
    let mut deviations = Vec::new();
    if let Some((key, _)) = answers.members().find(|(key, _)| !task.has_asked(key)) {
        let deviation = rules::TASK_ANSWER.broken("a task got an answer to no question of its own");
        deviations.push(deviation.at(pointer(&key), "the key of one of its inputRequests"));
    }
    for asked in task.open_questions() {
        if let Some(answer) = answers.get(&asked.key) {
            let params = asked.question.get("params").map(RawJson::from);
            let (method, pointer) = (asked.question.method(), pointer(&asked.key));
            deviations.extend(shape::check_answer(
                method,
                params.as_ref(),
                &answer,
                &pointer,
                revision,
            ));
        }
    }
    deviations
}

/// The deviation of an `answer` that does not name the task which its question named.
pub(super) fn unrelated_answer(params: Option<&RawJson>, answer: &RawJson) -> Option<Deviation> {
    let task = related_task::read(params?)?;
    if related_task::read(answer) == Some(task) {
        return None;
    }
    let deviation =
        rules::RELATED_TASK.broken("the answer to a task's question does not name the task");
    let pointer = format_args!("/result/_meta/{}", pointer_step(meta::RELATED_TASK));
    Some(deviation.at(pointer, "an object with its taskId"))
}
