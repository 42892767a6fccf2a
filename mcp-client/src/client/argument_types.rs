//! The types that a tool's schema allows for an argument that was written as text.

use mcp_testkit_core::{RawJson, json::SchemaDocument};
use serde_json::Value;

/// How many parts of a schema are followed to one place.
const MAX_BRANCHES: usize = 1000;

/// Whether `allowed` has strings, but not the type of `json`.
pub(crate) fn fits_only_as_string(json: &RawJson, allowed: &[&str]) -> bool {
    allowed.contains(&"string") && !has_one_of(json, allowed)
}

/// Whether `json` is of one of these `types`.
pub(crate) fn has_one_of(json: &RawJson, types: &[&str]) -> bool {
    let own = type_name(json);
    types.contains(&own) || (own == "integer" && types.contains(&"number"))
}

/// The types that any branch of `schema` allows at `place`, which is a list of keys and indices.
pub(crate) fn allowed_types<'a>(schema: &'a Value, place: &[impl AsRef<str>]) -> Vec<&'a str> {
    let document = SchemaDocument::new(schema);
    let mut branches = document.included(schema);
    for step in place {
        let parts = branches.iter().filter_map(|it| part(it, step.as_ref()));
        let included = parts.flat_map(|part| document.included(part));
        branches = included.take(MAX_BRANCHES).collect();
    }
    branches.into_iter().flat_map(types_of).collect()
}

/// The schema of the member or the item `step`.
fn part<'a>(schema: &'a Value, step: &str) -> Option<&'a Value> {
    let item = || {
        let index: usize = step.parse().ok()?;
        let positional = schema["prefixItems"].get(index);
        positional
            .or(schema["items"].get(index))
            .or(schema.get("items"))
    };
    let declared = schema["properties"].get(step).or_else(item);
    declared.or(schema.get("additionalProperties"))
}

/// The types that one schema names with `type`, or implies with `enum` or `const`.
fn types_of(schema: &Value) -> Vec<&str> {
    let mut types = match &schema["type"] {
        Value::String(name) => vec![name.as_str()],
        Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
        _ => Vec::new(),
    };
    let choices = schema["enum"].as_array().into_iter().flatten();
    for value in choices.chain(schema.get("const")) {
        types.push(type_name(&value.into()));
    }
    types
}

/// The name that JSON Schema gives to the type of `json`.
pub(crate) fn type_name(json: &RawJson) -> &'static str {
    let text = json.as_str();
    match text.as_bytes().first() {
        Some(b'n') => "null",
        Some(b't' | b'f') => "boolean",
        Some(b'"') => "string",
        Some(b'[') => "array",
        Some(b'{') => "object",
        _ if text.contains(['.', 'e', 'E']) => "number",
        _ => "integer",
    }
}
