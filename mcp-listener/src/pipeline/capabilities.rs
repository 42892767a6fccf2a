//! The capabilities that a handshake or a discovery declares.

use mcp_testkit_core::{
    TransportKind, method,
    model::{Capabilities, Task, TaskSupport},
};
use serde_json::json;

use crate::{call::Call, hooks::Catalog, mock::Definitions, reply::Failure};

/// Whether the server can send this client anything that it did not just ask for.
pub(super) fn can_push(call: &Call) -> bool {
    let has_streams =
        call.shared().options.has_http_streams || call.transport() == TransportKind::Stdio;
    has_streams && (call.revision().is_stateless() || call.session().is_some())
}

/// The capabilities that were given to the builder, or else those of what can be answered.
/// The builder's extensions are added to either.
pub(super) async fn capabilities(
    call: &Call,
    mounted: &Definitions,
    catalog: &dyn Catalog,
    has_fallback: bool,
) -> Result<Capabilities, Failure> {
    let mut capabilities = without_extensions(call, mounted, catalog, has_fallback).await?;
    for (name, settings) in &call.shared().options.extensions {
        capabilities = match name.as_str() {
            Task::EXTENSION => with_tasks(capabilities, call),
            _ => capabilities.with_extension(name, settings.clone()),
        };
    }
    Ok(capabilities)
}

/// Declares tasks in the design of the call's revision, if that has one.
fn with_tasks(capabilities: Capabilities, call: &Call) -> Capabilities {
    if call.revision().is_stateless() {
        return capabilities.with_extension(Task::EXTENSION, json!({}));
    }
    if !call.revision().has_core_tasks() {
        return capabilities;
    }
    let mut tasks = json!({ "cancel": {}, "requests": { "tools": { "call": {} } } });
    if call.caller().is_some() {
        tasks["list"] = json!({});
    }
    capabilities.with("tasks", tasks)
}

async fn without_extensions(
    call: &Call,
    mounted: &Definitions,
    catalog: &dyn Catalog,
    has_fallback: bool,
) -> Result<Capabilities, Failure> {
    let options = &call.shared().options;
    let for_this_call = call.lock_round().declared.take().map(|declared| *declared);
    if let Some(mut chosen) = for_this_call.or_else(|| options.capabilities.clone()) {
        for (name, is_mounted) in [
            ("tools", !mounted.tools.items.is_empty()),
            ("prompts", !mounted.prompts.items.is_empty()),
            ("resources", mounted.has_resources()),
        ] {
            if options.declares_mounted && is_mounted && !chosen.has(name) {
                chosen = chosen.with(name, json!({}));
            }
        }
        if options.declares_mounted && mounted.has_task_replies {
            chosen = with_tasks(chosen, call);
        }
        return Ok(chosen);
    }

    let added_tools = catalog.tools(call, Vec::new()).await?;
    let adds_tools = !added_tools.is_empty();
    let adds_prompts = !catalog.prompts(call, Vec::new()).await?.is_empty();
    let adds_resources = !catalog.resources(call, Vec::new()).await?.is_empty()
        || !catalog
            .resource_templates(call, Vec::new())
            .await?
            .is_empty();
    // A fallback may answer anything.
    let answers = |capability| {
        has_fallback
            || mounted
                .methods
                .iter()
                .any(|method| belongs_to(method, capability))
    };

    let pushes = can_push(call);
    let mut capabilities = Capabilities::new();
    if pushes {
        capabilities = capabilities.with("logging", json!({}));
    }
    if adds_tools || !mounted.tools.items.is_empty() || answers("tools") {
        capabilities = capabilities.with("tools", json!({ "listChanged": pushes }));
    }
    if adds_prompts || !mounted.prompts.items.is_empty() || answers("prompts") {
        capabilities = capabilities.with("prompts", json!({ "listChanged": pushes }));
    }
    if adds_resources || mounted.has_resources() || answers("resources") {
        let resources = json!({ "listChanged": pushes, "subscribe": pushes });
        capabilities = capabilities.with("resources", resources);
    }
    if mounted.has_tasks()
        || added_tools
            .iter()
            .any(|it| it.task_support() != TaskSupport::Forbidden)
    {
        capabilities = with_tasks(capabilities, call);
    }
    if answers("completions") {
        capabilities = capabilities.with("completions", json!({}));
    }
    Ok(capabilities)
}

/// Whether a client would need `capability` to send `method`. The first part of its name tells, so
/// that an extension's methods count too.
fn belongs_to(method: &str, capability: &str) -> bool {
    let first_part = method.split('/').next();
    method::ALL.iter().any(|known| {
        known.capability == Some(capability)
            && !known.is_notification()
            && known.name.split('/').next() == first_part
    })
}
