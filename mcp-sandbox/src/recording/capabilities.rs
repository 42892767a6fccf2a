//! The capabilities that a recording keeps or passes on.

use mcp_testkit_client::Client;
use mcp_testkit_core::{
    RawJson,
    json::{FileError, Node},
    model::{Capabilities, QuestionKind, Task},
};
use serde_json::{Map, Value};

/// Each side has tasks of its own, perhaps in another design, so these are declared apart.
const TASKS: &str = "tasks";

fn members(capabilities: &Capabilities) -> Map<String, Value> {
    match capabilities.clone().into() {
        Value::Object(members) => members,
        _ => Map::new(),
    }
}

fn from_members(members: Map<String, Value>) -> Capabilities {
    serde_json::from_value(members.into()).unwrap_or_default()
}

/// What the proxy declares to one side, given what the other side declared.
pub(super) fn passed_on(declared: &Capabilities) -> Capabilities {
    let mut members = members(declared);
    members.remove(TASKS);
    if let Some(Value::Object(extensions)) = members.get_mut("extensions") {
        extensions.remove(Task::EXTENSION);
        if extensions.is_empty() {
            members.remove("extensions");
        }
    }
    from_members(members)
}

/// Whether the server that `client` is connected to has tasks.
pub(super) fn has_tasks(client: &Client) -> bool {
    client.server_capabilities().has_tasks(client.revision())
}

/// What a client declares besides the questions that it answers, such as its extensions.
pub(super) fn besides_questions(declared: &Capabilities) -> RawJson {
    let mut members = members(&passed_on(declared));
    for kind in QuestionKind::ALL {
        members.remove(kind.capability());
    }
    members.retain(|_, value| value.as_object().is_some_and(|parts| !parts.is_empty()));
    Value::from(members).into()
}

/// All that either declares. Where both have a setting, that of `newer` counts.
pub(super) fn merged(older: &Capabilities, newer: &Capabilities) -> Capabilities {
    let mut all = members(older);
    for (name, value) in members(newer) {
        match (all.get_mut(&name), value) {
            (Some(Value::Object(known)), Value::Object(more)) => known.extend(more),
            (_, value) => drop(all.insert(name, value)),
        }
    }
    from_members(all)
}

/// What the clients declared when the calls in `file` were recorded.
pub(crate) fn recorded_in(file: &Node) -> Result<Capabilities, FileError> {
    match file.get("recordedWith") {
        Some(recorded_with) => Ok(recorded_with.optional("capabilities")?.unwrap_or_default()),
        None => Ok(Capabilities::default()),
    }
}
