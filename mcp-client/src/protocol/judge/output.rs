//! The rule that a tool's result fits its output schema.

use std::fmt::Display;

use mcp_testkit_core::{Deviation, RawJson, Revision, model::CallToolResult};

use super::{Judge, rules};
use crate::{
    error::Error,
    protocol::{call_options::CallOptions, tools::KnownTool},
};

const STRUCTURED: &str = "/result/structuredContent";

/// Whether the `result` of a tool call must fit an output schema, if there is one.
pub(in crate::protocol) fn is_bound_by_schema(result: &RawJson, revision: Revision) -> bool {
    if revision < Revision::V2025_06_18 || !result.is_object() {
        return false;
    }
    let flag = result
        .get("isError")
        .and_then(|flag| flag.decode_small::<serde_json::Value>().ok());
    let is_error =
        flag.is_some_and(|flag| CallToolResult::new([]).with("isError", flag).is_error());
    let result_type = result.get("resultType").filter(|_| revision.is_stateless());
    let is_complete = result_type.is_none_or(|name| name.string().as_deref() == Some("complete"));
    is_complete && !is_error
}

/// How `result` breaks the output schema of `tool`, if it does. This is not yet recorded.
pub(in crate::protocol) fn mismatch(
    judge: &Judge,
    tool: &KnownTool,
    result: &RawJson,
    revision: Revision,
) -> Option<Deviation> {
    let compiled = tool.schemas().output.as_ref()?;
    let name = tool.definition().name();
    let broken = |why: &str| {
        rules::OUTPUT_SCHEMA.broken(format!(
            "the result of {name:?} breaks its output schema: {why}"
        ))
    };
    let Some(structured) = result.get("structuredContent") else {
        return Some(broken("there is no structured content").at(STRUCTURED, "a value"));
    };
    if !structured.is_object() && !revision.has_any_structured_content() {
        // That is a fault of the shape.
        return None;
    }
    // A schema that does not compile was dealt with when it was listed.
    let schema = compiled.as_ref().ok()?;
    let value = structured
        .decode_within(judge.recorder.limits())
        .inspect_err(|why| note_unchecked(judge, name, why))
        .ok()?;
    let violations = schema
        .violations(&value)
        .inspect_err(|why| note_unchecked(judge, name, why))
        .ok()?;
    let pointer = format!("{STRUCTURED}{}", violations.first()?.pointer);
    let violations: Vec<_> = violations.iter().map(ToString::to_string).collect();
    Some(broken(&violations.join("; ")).at(pointer, "a value that fits the schema"))
}

/// Records a `mismatch` that has proved to be one.
pub(in crate::protocol) fn record(
    judge: &Judge,
    mismatch: Option<Deviation>,
    options: &CallOptions,
) -> Result<(), Error> {
    judge.tolerate_all(mismatch, options)
}

/// Records that a result of the tool `name` could not be checked.
pub(in crate::protocol) fn note_unchecked(judge: &Judge, name: &str, why: impl Display) {
    let subject = format!("the output schema of the tool {name:?}");
    judge.recorder.note_unchecked(subject, why);
}
