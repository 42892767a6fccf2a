//! The methods that the listener answers by itself.

use std::sync::Arc;

use mcp_testkit_core::{
    RawJson, RpcError, method,
    model::{Change, Listed, Page},
};
use serde_json::{Value, json};

use super::{
    capabilities::{can_push, capabilities},
    last_listing, task_methods,
};
use crate::{
    call::Call,
    hooks::Catalog,
    mock::Definitions,
    reply::{Failure, Payload, Reply},
    session::{Declared, Session},
};

/// A method that needs no mock.
#[derive(Clone, Copy)]
pub(super) enum BuiltIn {
    Initialize,
    Discover,
    Ping,
    ListTools,
    ListResources,
    ListResourceTemplates,
    ListPrompts,
    Listen,
    Subscribe,
    Unsubscribe,
    SetLogLevel,
    AboutTasks,
}

/// The catalog of an endpoint that was given none. It lists what is mounted.
struct DefaultCatalog;

impl Catalog for DefaultCatalog {}

impl BuiltIn {
    pub(super) fn of(method: &str) -> Option<Self> {
        Some(match method {
            method::INITIALIZE => Self::Initialize,
            method::DISCOVER => Self::Discover,
            method::PING => Self::Ping,
            method::LIST_TOOLS => Self::ListTools,
            method::LIST_RESOURCES => Self::ListResources,
            method::LIST_RESOURCE_TEMPLATES => Self::ListResourceTemplates,
            method::LIST_PROMPTS => Self::ListPrompts,
            method::LISTEN => Self::Listen,
            method::SUBSCRIBE => Self::Subscribe,
            method::UNSUBSCRIBE => Self::Unsubscribe,
            method::SET_LOG_LEVEL => Self::SetLogLevel,
            _ if method::is_about_tasks(method) => Self::AboutTasks,
            _ => return None,
        })
    }

    pub(super) async fn answer(
        self,
        call: &Call,
        mounted: &Arc<Definitions>,
        catalog: Option<&dyn Catalog>,
        has_fallback: bool,
    ) -> Result<Reply, Failure> {
        let options = &call.shared().options;
        let catalog = catalog.unwrap_or(&DefaultCatalog);
        match self {
            Self::Initialize => {
                let capabilities = capabilities(call, mounted, catalog, has_fallback).await?;
                let result = json!({
                    "protocolVersion": call.revision(),
                    "capabilities": capabilities,
                    "serverInfo": options.server_info,
                });
                Ok(with_instructions(call, result))
            }
            Self::Discover => {
                let capabilities = capabilities(call, mounted, catalog, has_fallback).await?;
                let versions = options.revision_names();
                let result = json!({ "supportedVersions": versions, "capabilities": capabilities });
                Ok(with_instructions(call, result))
            }
            Self::Ping => Ok(empty_result()),
            Self::ListTools => {
                let mut tools = mounted.tools.items.clone();
                if call.revision().has_core_tasks() {
                    last_listing::note(call, mounted);
                    tools = tools
                        .into_iter()
                        .map(|tool| mounted.with_task_support(tool))
                        .collect();
                }
                page(call, catalog.tools(call, tools).await?)
            }
            Self::ListResources => {
                let resources = mounted.resources.items.clone();
                page(call, catalog.resources(call, resources).await?)
            }
            Self::ListResourceTemplates => {
                let templates = mounted.templates.items.clone();
                page(call, catalog.resource_templates(call, templates).await?)
            }
            Self::ListPrompts => {
                let prompts = mounted.prompts.items.clone();
                page(call, catalog.prompts(call, prompts).await?)
            }
            Self::Listen => listen(call),
            Self::Subscribe => subscribe(call),
            Self::Unsubscribe => unsubscribe(call),
            Self::SetLogLevel => set_log_level(call),
            Self::AboutTasks => Ok(Reply::result(task_methods::answer(call).await?)),
        }
    }
}

fn empty_result() -> Reply {
    Reply::result(RawJson::EMPTY_OBJECT)
}

fn with_instructions(call: &Call, mut result: Value) -> Reply {
    if let Some(instructions) = &call.shared().options.instructions {
        result["instructions"] = instructions.as_str().into();
    }
    Reply::result(result)
}

/// The session, for a method that a server which cannot push does not have.
fn session_for_pushes(call: &Call) -> Result<&Session, RpcError> {
    match call.session() {
        Some(session) if can_push(call) => Ok(session),
        _ => Err(RpcError::method_not_found(call.method())),
    }
}

fn listen(call: &Call) -> Result<Reply, Failure> {
    if !can_push(call) {
        return Err(RpcError::method_not_found(call.method()).into());
    }
    let filter = call.request().param("notifications");
    let Some(filter @ Value::Object(_)) = filter.and_then(|filter| filter.decode_small().ok())
    else {
        let message = "Invalid params: notifications must be an object";
        return Err(RpcError::invalid_params(message).into());
    };
    // The acknowledgement leaves tasks out, so a client that has them knows that it must poll.
    if filter.get("taskIds").is_some() && !task_methods::has_extension(call) {
        return Err(task_methods::missing_extension().into());
    }
    let mut changes = Change::from_filter(&filter);
    if let Some(chosen) = &call.shared().options.capabilities {
        let declared = Declared::of(chosen);
        changes.retain(|change| declared.covers(change));
    }
    Ok(Reply::of(Payload::Listen(changes)))
}

fn subscribe(call: &Call) -> Result<Reply, Failure> {
    session_for_pushes(call)?.subscribe(call.name().unwrap_or_default())?;
    call.sessions().note_new_subscriber();
    Ok(empty_result())
}

fn unsubscribe(call: &Call) -> Result<Reply, Failure> {
    session_for_pushes(call)?.unsubscribe(call.name().unwrap_or_default());
    Ok(empty_result())
}

fn set_log_level(call: &Call) -> Result<Reply, Failure> {
    let session = session_for_pushes(call)?;
    let level = call.request().param("level");
    let Some(level) = level.and_then(|level| level.decode().ok()) else {
        return Err(RpcError::invalid_params("Invalid params: level is no log level").into());
    };
    session.set_log_level(level);
    Ok(empty_result())
}

/// The page of `items` that the call asks for. A cursor is the index of a page's first item.
fn page<T: Listed>(call: &Call, items: Vec<T>) -> Result<Reply, Failure> {
    let size = call.shared().options.page_size.unwrap_or(usize::MAX).max(1);
    let start = match call.request().param("cursor") {
        None => 0,
        // This is what a client sends after `Fault::next_cursor("")` on the first page.
        Some(cursor) if cursor.as_str() == "\"\"" => size,
        Some(cursor) => cursor
            .string()
            .and_then(|cursor| cursor.parse().ok())
            .ok_or(RpcError::invalid_params("Invalid params: unknown cursor"))?,
    };
    let end = start.saturating_add(size);
    let has_more = end < items.len();
    let mut page = Page::new(items.into_iter().skip(start).take(size));
    if has_more {
        page = page.with_next_cursor(end.to_string());
    }
    Ok(Reply::result(page))
}
