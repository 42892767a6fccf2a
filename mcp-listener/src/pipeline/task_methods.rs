//! The built-in methods by which a client follows, answers and cancels a task.

use std::sync::Arc;

use futures_util::future::try_join_all;
use mcp_testkit_core::{
    RawJson, RpcError, json::ObjectWriter, method, model::Task, wire::related_task,
};
use serde_json::json;

use super::{
    client_request::{self, OpenRequest},
    judge,
};
use crate::{
    call::Call,
    session::{HeldTask, Next, TaskQuestion},
};

/// How many tasks a page has, unless the listener has a page size.
const DEFAULT_PAGE_SIZE: usize = 100;

/// Whether the stateless client of `call` takes tasks.
pub(super) fn has_extension(call: &Call) -> bool {
    call.client_capabilities()
        .extension(Task::EXTENSION)
        .is_some()
}

/// The refusal of a stateless client that does not.
pub(super) fn missing_extension() -> RpcError {
    let message = format!(
        "This needs a client that declares the extension {}",
        Task::EXTENSION
    );
    let required = json!({ "extensions": { Task::EXTENSION: {} } });
    RpcError::new(RpcError::MISSING_CAPABILITY, message)
        .with_data(json!({ "requiredCapabilities": required }))
}

/// The result of a request about tasks.
pub(super) async fn answer(call: &Call) -> Result<RawJson, RpcError> {
    let revision = call.revision();
    if !revision.has_method(call.method()) {
        return Err(RpcError::method_not_found(call.method()));
    }
    if revision.is_stateless() && !has_extension(call) {
        call.shared()
            .report_deviations([judge::tasks::undeclared(call.method())], revision);
        return Err(missing_extension());
    }
    if call.method() == method::LIST_TASKS {
        return list(call);
    }

    let task = call
        .sessions()
        .tasks()
        .find(call.name().unwrap_or_default(), call.caller());
    let task = task.ok_or_else(HeldTask::unknown)?;
    match call.method() {
        method::GET_TASK => {
            let state = task.to_json(revision);
            task.mark_seen();
            Ok(state)
        }
        method::UPDATE_TASK => update(call, &task),
        method::TASK_RESULT => await_result(call, &task).await,
        _ => match task.cancel() {
            _ if revision.is_stateless() => Ok(RawJson::EMPTY_OBJECT),
            true => Ok(task.to_json(revision)),
            false => Err(RpcError::invalid_params(
                "Invalid params: the task has ended already",
            )),
        },
    }
}

/// Only a caller whom an authenticator names has a list, or anyone would learn everyone's ids.
fn list(call: &Call) -> Result<RawJson, RpcError> {
    if call.caller().is_none() {
        let message = "Method not found: only a caller with credentials can list tasks";
        return Err(RpcError::new(RpcError::METHOD_NOT_FOUND, message));
    }
    // A cursor is the number of a page's first task, which stays right when others expire.
    let start = match call.request().param("cursor") {
        None => 0,
        Some(cursor) => cursor
            .string()
            .and_then(|it| it.parse().ok())
            .ok_or(RpcError::invalid_params("Invalid params: unknown cursor"))?,
    };
    let size = call
        .shared()
        .options
        .page_size
        .unwrap_or(DEFAULT_PAGE_SIZE)
        .max(1);
    let all = call.sessions().tasks().all().into_iter();
    let mut own = all.filter(|task| task.belongs_to(call.caller()) && task.number() >= start);
    let page: Vec<_> = own
        .by_ref()
        .take(size)
        .map(|task| task.to_json(call.revision()))
        .collect();
    let cursor = own
        .next()
        .map(|task| json!(task.number().to_string()).into());
    Ok(ObjectWriter::new()
        .array("tasks", page)
        .optional("nextCursor", cursor.as_ref())
        .finish())
}

fn update(call: &Call, task: &HeldTask) -> Result<RawJson, RpcError> {
    let answers = call
        .request()
        .param("inputResponses")
        .filter(RawJson::is_object);
    let answers = answers.ok_or(RpcError::invalid_params(
        "Invalid params: inputResponses must be an object",
    ))?;
    answers.check_decodable(call.limits()).map_err(|limit| {
        RpcError::invalid_params(format!("Invalid params: inputResponses has {limit}"))
    })?;

    let deviations = judge::tasks::answers(task, &answers, call.revision());
    if let Some(reason) = call.shared().report_deviations(deviations, call.revision()) {
        return Err(RpcError::invalid_params(format!(
            "Refused in strict mode: {reason}"
        )));
    }
    for asked in task.open_questions() {
        if let Some(answer) = answers.get(&asked.key).filter(RawJson::is_object) {
            task.answer(&asked.key, &answer);
        }
    }
    Ok(RawJson::EMPTY_OBJECT)
}

/// Waits for the outcome, and meanwhile puts the task's questions on the stream of this request.
async fn await_result(call: &Call, task: &Arc<HeldTask>) -> Result<RawJson, RpcError> {
    task.mark_seen();
    let follow = async {
        loop {
            let questions = match task.next().await {
                Next::Ask(questions) => questions,
                Next::Answer(outcome) => return Ok(related_task::add(&outcome?, task.id())),
            };
            let asking = try_join_all(questions.into_iter().map(|it| ask(call, task, it)));
            tokio::select! {
                asked = asking => { asked?; }
                () = task.ended() => {}
            }
        }
    };
    tokio::select! {
        outcome = follow => outcome,
        () = call.cancelled() => Err(RpcError::internal("Cancelled")),
    }
}

async fn ask(call: &Call, task: &Arc<HeldTask>, asked: TaskQuestion) -> Result<(), RpcError> {
    let mut request = client_request::send_question(call, asked.question, Some(task.id())).await?;
    match request.answer().await {
        Ok(answer) => task.answer(&asked.key, &answer),
        // The question stays open for the next `tasks/result`, on this connection or another.
        Err(error) if !client_request::can_reach_client(call) => {
            if request.is_open() && !call.is_cancelled() {
                call.shared()
                    .spawn(take_late_answer(request, task.clone(), asked.key));
            }
            return Err(error);
        }
        Err(error) => task.finish(Err(error)),
    }
    Ok(())
}

/// A client may close the stream of `tasks/result` at any time, and still answer what it has read.
async fn take_late_answer(mut request: OpenRequest, task: Arc<HeldTask>, key: String) {
    tokio::select! {
        Ok(answer) = request.answer_at_any_time() => task.answer(&key, &answer),
        () = task.ended() => {}
    }
}
