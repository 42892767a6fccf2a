//! Where the client's requests and notifications enter the protocol.

use std::sync::Arc;

use mcp_testkit_core::{
    RawJson, RpcError, method,
    model::{LogLevel, TaskSupport},
    wire::meta,
};
use serde_json::json;

use super::{
    call::Call,
    call_options::CallOptions,
    connection::Connection,
    handshake::live_session,
    lists, outgoing,
    running_task::{Answering, RunningTask},
    tool_calls,
};
use crate::{error::Error, time_limit::within};

/// What a request does about tasks.
#[derive(Clone, Copy, PartialEq)]
enum OnTask {
    /// It asks for one where it must, and follows it.
    Follow,
    /// Its parameters go as they are. A task that the user has asked for by hand is its result.
    FollowUnlessByHand,
}

/// Sends a request, and gives its final result. Its timeout counts from now.
pub(crate) fn request<'a>(
    connection: &'a Arc<Connection>,
    method: &'a str,
    params: Option<RawJson>,
    options: &'a Arc<CallOptions>,
) -> impl Future<Output = Result<RawJson, Error>> + Send + 'a {
    let on_task = match options.task_states {
        Some(_) => OnTask::Follow,
        None => OnTask::FollowUnlessByHand,
    };
    send(Call::new(connection, method, params, options), on_task)
}

/// Calls a tool, as a task if it must be one, and gives its final result.
pub(crate) fn call_tool<'a>(
    connection: &'a Arc<Connection>,
    params: RawJson,
    options: &'a Arc<CallOptions>,
) -> impl Future<Output = Result<RawJson, Error>> + Send + 'a {
    send(
        Call::new(connection, method::CALL_TOOL, Some(params), options),
        OnTask::Follow,
    )
}

#[expect(
    clippy::manual_async_fn,
    reason = "the future of an `async fn` would hold the call twice"
)]
fn send<'a>(
    mut call: Call<'a>,
    on_task: OnTask,
) -> impl Future<Output = Result<RawJson, Error>> + Send + 'a {
    async move {
        let is_tool_call = call.method() == method::CALL_TOOL;
        // The rare steps are boxed, so that an ordinary call does not carry their futures.
        if is_tool_call
            && on_task == OnTask::Follow
            && tool_calls::may_ask_for_task(&call)
            && Box::pin(tool_calls::task_support(&mut call)).await == Some(TaskSupport::Required)
        {
            call.ask_for_task();
        }
        let mut result = first_result(&mut call).await?;
        if call.has_begun_task() {
            if on_task == OnTask::FollowUnlessByHand && is_task_by_hand(&call) {
                return Ok(result);
            }
            result = Box::pin(follow(&call, &result)).await?;
        }

        if call.method() == method::LIST_TOOLS {
            lists::take_tools(&call, &result)?;
        }
        #[cfg(feature = "schema")]
        if is_tool_call && tool_calls::may_have_output_schema(&call) {
            Box::pin(tool_calls::check_output(&call, &result)).await?;
        }
        Ok(result)
    }
}

/// The result of `call`, or the task that stands in for it.
async fn first_result(call: &mut Call<'_>) -> Result<RawJson, Error> {
    let is_tool_call = call.method() == method::CALL_TOOL;
    if is_tool_call && tool_calls::needs_list_first(call) {
        Box::pin(tool_calls::list_first(call)).await;
    }
    match call.run().await {
        Err(error) if is_tool_call && error.code() == Some(RpcError::HEADER_MISMATCH) => {
            Box::pin(tool_calls::retry_with_new_tools(call, error)).await
        }
        Err(error) if is_tool_call && error.code() == Some(RpcError::METHOD_NOT_FOUND) => {
            // This is how 2025-11-25 refuses a call that goes against its tool's `taskSupport`.
            if call.connection().current_session().offers_core_tasks() {
                call.connection().tools().mark_changed();
            }
            Err(error)
        }
        outcome => outcome,
    }
}

fn is_task_by_hand(call: &Call<'_>) -> bool {
    let connection = call.connection();
    let own_meta = call.params().and_then(|params| params.get("_meta"));
    connection.current_session().revision().has_core_tasks()
        || connection.options().has_tasks_by_hand()
        || own_meta.is_some_and(|it| it.get(meta::CLIENT_CAPABILITIES).is_some())
}

/// Follows the task that `call` has begun, in the time that the call has left.
async fn follow(call: &Call<'_>, beginning: &RawJson) -> Result<RawJson, Error> {
    let mut task = RunningTask::begun_by(call, beginning, Answering::Handler)?;
    let Some(limit) = call.options().timeout else {
        return task.finish().await;
    };
    let time_left = limit.saturating_sub(call.started().elapsed());
    match tokio::time::timeout(time_left, task.finish()).await {
        Ok(outcome) => outcome,
        Err(_) => Err(task.timed_out(limit, "the task to end")),
    }
}

/// What came of a call that was to begin a task.
pub(crate) enum Started {
    Task(Box<RunningTask>),
    /// The tool's result, and why that may be.
    Result(RawJson, &'static str),
}

/// Calls a tool as a task, and leaves it running.
pub(crate) async fn start_task(
    connection: &Arc<Connection>,
    params: RawJson,
    options: &Arc<CallOptions>,
) -> Result<Started, Error> {
    let cannot = |why: &str| Err(Error::Incompatible(format!("cannot start a task: {why}")));
    let session = connection.session();
    let mut call = Call::new(connection, method::CALL_TOOL, Some(params), options);
    if options.refuses_tasks {
        return cannot("this clone of the client is `without_tasks`");
    } else if session.is_stateless() {
        if !session.declares_tasks() {
            return cannot(
                "the client's own `capabilities` lack the extension; add it with `extension`",
            );
        }
    } else if !session.revision().has_core_tasks() {
        return cannot(&format!("{} has none", session.revision()));
    } else if !session.offers_core_tasks() {
        return cannot("the server does not declare tasks.requests.tools.call");
    } else if tool_calls::task_support(&mut call).await == Some(TaskSupport::Forbidden) {
        return cannot("the tool's execution.taskSupport does not allow one");
    } else {
        call.ask_for_task();
    }

    let result = first_result(&mut call).await?;
    if call.has_begun_task() {
        let task = RunningTask::begun_by(&call, &result, Answering::ByHand)?;
        return Ok(Started::Task(Box::new(task)));
    }
    let why = match session.is_stateless() {
        true => "with the extension, the server decides that for each call",
        false => "the server passed over the request for one",
    };
    Ok(Started::Result(result, why))
}

/// Holds the `result` of a task to the output schema of its `tool`.
#[cfg_attr(not(feature = "schema"), expect(unused_variables))]
pub(crate) async fn check_task_result(
    connection: &Arc<Connection>,
    tool: &str,
    result: &RawJson,
    options: &Arc<CallOptions>,
) -> Result<(), Error> {
    #[cfg(feature = "schema")]
    {
        let params = json!({ "name": tool }).into();
        let call = Call::new(connection, method::CALL_TOOL, Some(params), options);
        if tool_calls::may_have_output_schema(&call) {
            Box::pin(tool_calls::check_output(&call, result)).await?;
        }
    }
    Ok(())
}

/// Sends a notification.
pub(crate) async fn notify(
    connection: &Arc<Connection>,
    method: &str,
    params: Option<&RawJson>,
    options: &CallOptions,
) -> Result<(), Error> {
    let send = async {
        let session = live_session(connection).await?;
        outgoing::notify(connection, &session, method, params).await
    };
    let waiting_for = || format!("the server to take {method}");
    within(options.timeout, waiting_for, send).await
}

/// Asks for log messages of `level` and above. In the stateless era each request then does so.
pub(crate) async fn set_log_level(
    connection: &Arc<Connection>,
    level: LogLevel,
    options: &Arc<CallOptions>,
) -> Result<(), Error> {
    if !connection.session().is_stateless() {
        let params = json!({ "level": level }).into();
        request(connection, method::SET_LOG_LEVEL, Some(params), options).await?;
    }
    connection.current_session().set_log_level(level);
    Ok(())
}
