//! Compares the definitions of tools, resources and prompts.

use std::collections::BTreeMap;

use mcp_testkit_client::{Client, Error};
use mcp_testkit_core::{
    RawJson,
    json::{Comparison, Node, SchemaRole, schema_changes},
    text::{self, describe_change},
};
use serde_json::{Map, Value, json};

use super::report::{Drift, Verdict};
use crate::recording::{
    list_kind::{self, FetchedList, ListKind},
    secrets::Secrets,
};

/// What the file says of one tool, resource, template or prompt.
struct FileDefinition {
    /// This is a string if the file gives only the name.
    json: RawJson,
    /// Whether it stands in the file's list, and not only in a mock.
    is_listed: bool,
}

/// Adds to `drift` how the server's lists differ from the file's.
pub(super) async fn compare(
    file: &Node,
    client: &Client,
    secrets: &Secrets,
    drift: &mut Drift,
) -> Result<(), Error> {
    for FetchedList { kind, items } in list_kind::fetch_all(client).await? {
        let mut live = BTreeMap::new();
        for item in &items {
            secrets.learn_choices(item);
            let masked = secrets.mask_and_sort(item);
            live.insert(kind.name_of(&masked), masked);
        }
        let subject = |name: &str| format!("{} {name:?}", kind.mock_key());
        for (name, old) in file_definitions(file, kind) {
            if let Some(new) = live.remove(&name) {
                secrets.learn_choices(&old.json);
                let old = secrets.mask_and_sort(&old.json);
                match (old.decode(), new.decode()) {
                    (Ok(old), Ok(new)) => {
                        compare_definition(kind, &subject(&name), &old, &new, drift)
                    }
                    (Err(error), _) | (_, Err(error)) => {
                        let message =
                            format!("cannot be compared: {}", text::without_position(&error));
                        drift.add(&subject(&name), "", &message, Verdict::Breaking);
                    }
                }
                continue;
            }
            // A mock may stand for a resource that the server offers only through a template.
            let is_still_readable = kind == ListKind::Resource
                && !old.is_listed
                && client.read_resource(&name).await.is_ok();
            if !is_still_readable {
                let name = secrets.masker().mask(&name);
                drift.add(&subject(&name), "", "removed", Verdict::Breaking);
            }
        }
        for name in live.keys() {
            drift.add(&subject(name), "", "added", Verdict::Compatible);
        }
    }
    Ok(())
}

/// The file's definitions by name. Where a name comes twice, its first full definition counts.
fn file_definitions(file: &Node, kind: ListKind) -> BTreeMap<String, FileDefinition> {
    let mut definitions = BTreeMap::new();
    let mut add = |item: &Node, is_listed: bool| {
        let item = item.to_raw();
        let known = definitions
            .entry(kind.name_of(&item))
            .or_insert(FileDefinition {
                json: RawJson::NULL,
                is_listed,
            });
        if !known.json.is_object() {
            known.json = item;
        }
    };
    for item in file.each(kind.list_key()) {
        add(item, true);
    }
    for mock in file.each("mocks") {
        if let Some(item) = mock.get(kind.mock_key()) {
            add(item, false);
        }
    }
    definitions
}

fn compare_definition(kind: ListKind, subject: &str, old: &Value, new: &Value, drift: &mut Drift) {
    // A bare name promises only that the item exists.
    if !old.is_object() {
        return;
    }
    let mut compare_schemas = |pointer: &str, old: &Value, new: &Value, role| {
        for change in schema_changes(old, new, role) {
            let pointer = format!("{pointer}{}", change.pointer);
            let verdict = if change.is_breaking {
                Verdict::Breaking
            } else {
                Verdict::Compatible
            };
            drift.add(subject, &pointer, &change.message, verdict);
        }
    };
    let mut other_fields = Comparison::exact()
        .masked()
        .rounded()
        .ignoring("/inputSchema");
    if let Some(old) = old.get("inputSchema") {
        compare_schemas("/inputSchema", old, &new["inputSchema"], SchemaRole::Input);
    }
    if let (Some(old), Some(new)) = (old.get("outputSchema"), new.get("outputSchema")) {
        compare_schemas("/outputSchema", old, new, SchemaRole::Output);
        other_fields = other_fields.ignoring("/outputSchema");
    }
    if kind == ListKind::Prompt {
        compare_schemas(
            "/arguments",
            &prompt_schema(old),
            &prompt_schema(new),
            SchemaRole::Input,
        );
        other_fields = other_fields.ignoring("/arguments");
    }
    for difference in other_fields.differences(old, new) {
        let was_promised = matches!(difference.pointer(), "/outputSchema" | "/mimeType")
            && difference.expected().is_some();
        let verdict = if was_promised {
            Verdict::Breaking
        } else {
            Verdict::Compatible
        };
        let message = describe_change(difference.expected(), difference.actual());
        drift.add(subject, difference.pointer(), &message, verdict);
    }
}

/// The schema that a prompt's arguments amount to.
fn prompt_schema(prompt: &Value) -> Value {
    let mut properties = Map::new();
    let mut required = Vec::new();
    for argument in prompt["arguments"].as_array().into_iter().flatten() {
        let Some(name) = argument["name"].as_str() else {
            continue;
        };
        properties.insert(
            name.to_owned(),
            json!({ "description": argument["description"] }),
        );
        if argument["required"] == true {
            required.push(name);
        }
    }
    json!({ "properties": properties, "required": required })
}
