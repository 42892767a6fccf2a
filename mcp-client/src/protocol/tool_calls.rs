//! The steps of a tool call that need the tool's definition: its headers, whether it is a task,
//! and checking its output.
//!
//! The client fetches the list of tools for these by itself. That never fails the user's call, and
//! delays it only briefly.

use std::{sync::Arc, time::Duration};

use mcp_testkit_core::{
    RawJson, method,
    model::{TaskSupport, Tool},
};

use super::{call::Call, lists};
use crate::{error::Error, time_limit::within};

/// How long a call waits for the list, at most. It never waits more than half its own timeout.
const MAX_LIST_WAIT: Duration = Duration::from_secs(3);
/// How many tools are remembered as those that the list has been fetched for.
const MAX_LISTED_FOR: usize = 1024;

fn tool_name(call: &Call<'_>) -> Option<String> {
    Some(call.params()?.get("name")?.string()?.into_owned())
}

/// Whether the tool's definition decides if `call` is a task, as it does in 2025-11-25.
pub(super) fn may_ask_for_task(call: &Call<'_>) -> bool {
    call.connection().current_session().offers_core_tasks()
        && !call.options().refuses_tasks
        && call
            .params()
            .is_some_and(|params| params.is_object() && params.get("task").is_none())
}

/// What the tool of `call` says about tasks. It is `None` if the server does not list the tool.
pub(super) async fn task_support(call: &mut Call<'_>) -> Option<TaskSupport> {
    let (tools, name) = (call.connection().tools(), tool_name(call)?);
    if tools.has_changed() || tools.get(&name).is_none() {
        _ = list_once_for(call, &name).await;
        call.restart_clock();
    }
    Some(tools.get(&name)?.definition().task_support())
}

/// Whether the tools must be listed before `call` is sent.
pub(super) fn needs_list_first(call: &Call<'_>) -> bool {
    let connection = call.connection();
    let tools = connection.tools();
    let has_changed = tools.has_changed();
    if has_changed && tools.was_listed() && connection.options().check_schemas {
        return true;
    }
    if (tools.was_listed() && !has_changed) || connection.wire().has_shared_stream() {
        return false;
    }
    let revision = connection.current_session().revision();
    connection.wire().mirrors_in(revision)
        && (has_changed || tool_name(call).is_some_and(|name| tools.get(&name).is_none()))
}

/// Lists the tools, unless another call has done so meanwhile.
pub(super) async fn list_first(call: &mut Call<'_>) {
    let mut listed_for = call.connection().tools().lock_for_listing().await;
    if needs_list_first(call) {
        listed_for.clear();
        if list(call).await.is_ok() {
            listed_for.extend(tool_name(call));
        }
    }
    call.restart_clock();
}

/// Fetches the list of tools on behalf of `call`.
async fn list(call: &Call<'_>) -> Result<(), Error> {
    let connection = call.connection();
    let options = Arc::new(call.options().for_own_call());
    let half_timeout = call.options().timeout.map(|timeout| timeout / 2);
    let limit = half_timeout.map_or(MAX_LIST_WAIT, |half| half.min(MAX_LIST_WAIT));
    let waiting_for = || format!("the response to {}", method::LIST_TOOLS);
    let outcome = if connection.session().lacks_capability("tools") {
        Err(Error::Incompatible(
            "the server declares no tools".to_owned(),
        ))
    } else {
        within(
            Some(limit),
            waiting_for,
            lists::all::<Tool>(connection, &options),
        )
        .await
    };
    connection.tools().mark_listed();
    outcome.map(drop)
}

/// Lists the tools and tries `call` once more, or gives its `error` back if that cannot help. The
/// server checks the headers before it runs the tool, so this repeats nothing.
pub(super) async fn retry_with_new_tools(
    call: &mut Call<'_>,
    error: Error,
) -> Result<RawJson, Error> {
    // The call cannot succeed without the list, so the list may take all the time that is left.
    let connection = call.connection();
    let options = Arc::new(call.options().for_own_call());
    let listed = call
        .before_deadline(lists::all::<Tool>(connection, &options))
        .await;
    if listed.is_err() || !connection.tools().mirrors_any() {
        return Err(error);
    }
    call.run().await
}

#[cfg(feature = "schema")]
pub(super) fn may_have_output_schema(call: &Call<'_>) -> bool {
    let connection = call.connection();
    connection.options().check_schemas || connection.tools().has_output_schemas()
}

/// Checks the `result` of `call` against its tool's output schema.
#[cfg(feature = "schema")]
pub(super) async fn check_output(call: &Call<'_>, result: &RawJson) -> Result<(), Error> {
    use super::judge::output;

    let connection = call.connection();
    let (judge, tools) = (connection.judge(), connection.tools());
    let revision = connection.current_session().revision();
    let Some(name) = tool_name(call) else {
        return Ok(());
    };
    let is_settled = match tools.get(&name) {
        Some(tool) if tool.schemas().output.is_none() => true,
        _ if !output::is_bound_by_schema(result, revision) => true,
        Some(tool) => output::mismatch(judge, &tool, result, revision).is_none(),
        None => !connection.options().check_schemas,
    };
    if is_settled {
        return Ok(());
    }
    // The tool is unknown, or it may have changed without our hearing of it.
    if let Err(error) = list_once_for(call, &name).await
        && tools.get(&name).is_none()
    {
        output::note_unchecked(
            judge,
            &name,
            format_args!("the tools could not be listed: {error}"),
        );
    }
    let tool = tools.get(&name);
    let mismatch = tool.and_then(|tool| output::mismatch(judge, &tool, result, revision));
    output::record(judge, mismatch, call.options())
}

/// Lists the tools, unless that has been done for the tool `name` since they last changed.
async fn list_once_for(call: &Call<'_>, name: &str) -> Result<(), Error> {
    let tools = call.connection().tools();
    let mut listed_for = tools.lock_for_listing().await;
    if tools.has_changed() || listed_for.len() >= MAX_LISTED_FOR {
        listed_for.clear();
    }
    if !listed_for.insert(name.to_owned()) {
        return Ok(());
    }
    list(call).await
}
