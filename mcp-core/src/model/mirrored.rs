//! Arguments that a stateless HTTP request repeats in `Mcp-Param-*` headers.

use std::borrow::Cow;

use http::HeaderName;
use serde_json::Value;

use super::Tool;
use crate::{error::BoxError, json::RawJson};

/// A tool's parameter that `x-mcp-header` asks to have repeated in a header.
#[doc(hidden)]
#[derive(Debug, Clone)]
pub struct MirroredParam {
    header: HeaderName,
    path: Vec<String>,
}

impl MirroredParam {
    /// The mirrored parameters of `tool`, or why its annotations are invalid.
    pub fn of(tool: &Tool) -> Result<Vec<Self>, BoxError> {
        let mut found = Vec::new();
        if let Some(schema) = tool.input_schema() {
            collect(schema, Some(&[]), &mut found)?;
        }
        Ok(found)
    }

    /// The header: `Mcp-Param-` and the annotated name.
    pub fn header(&self) -> &HeaderName {
        &self.header
    }

    /// The text that the header must carry for these arguments; `None` if it must be absent.
    pub fn value_in(&self, arguments: &RawJson) -> Option<String> {
        let mut value = arguments.clone();
        for key in &self.path {
            value = value.get(key)?;
        }
        if value.is_null() || value.is_object() || value.is_array() {
            return None;
        }
        Some(
            value
                .string()
                .map_or_else(|| value.to_string(), Cow::into_owned),
        )
    }
}

/// Adds the annotated parameters in `schema` to `found`. `path` has the keys that lead to it in the
/// arguments; it is `None` unless the way here was through `properties` alone.
fn collect(
    schema: &Value,
    path: Option<&[String]>,
    found: &mut Vec<MirroredParam>,
) -> Result<(), BoxError> {
    if let Value::Array(schemas) = schema {
        for schema in schemas {
            collect(schema, None, found)?;
        }
        return Ok(());
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match keyword.as_str() {
            "x-mcp-header" => {
                let param = annotated(schema, value, path)?;
                if found.iter().any(|other| other.header == param.header) {
                    return Err(format!("x-mcp-header {value} is used twice").into());
                }
                found.push(param);
            }
            "properties" => {
                for (name, schema) in value.as_object().into_iter().flatten() {
                    let path = path.map(|path| [path, std::slice::from_ref(name)].concat());
                    collect(schema, path.as_deref(), found)?;
                }
            }
            "$defs" | "definitions" | "patternProperties" | "dependentSchemas" => {
                for (_, schema) in value.as_object().into_iter().flatten() {
                    collect(schema, None, found)?;
                }
            }
            "default" | "const" | "enum" | "examples" => {}
            _ => collect(value, None, found)?,
        }
    }
    Ok(())
}

/// The parameter that `schema` marks with the header `name`, if the marking is valid.
fn annotated(
    schema: &Value,
    name: &Value,
    path: Option<&[String]>,
) -> Result<MirroredParam, BoxError> {
    let header = name
        .as_str()
        .filter(|name| !name.is_empty())
        .and_then(|name| HeaderName::try_from(format!("mcp-param-{name}")).ok())
        .ok_or_else(|| format!("x-mcp-header {name} is not a header name"))?;
    let path = path
        .filter(|path| !path.is_empty())
        .ok_or_else(|| format!("x-mcp-header {name} is not reached through `properties` alone"))?;
    let primitive = |kind: &Value| matches!(kind.as_str(), Some("string" | "integer" | "boolean"));
    let allowed = match &schema["type"] {
        Value::Array(kinds) => {
            kinds.iter().any(primitive)
                && kinds.iter().all(|kind| primitive(kind) || kind == "null")
        }
        kind => primitive(kind),
    };
    if !allowed {
        return Err(format!(
            "x-mcp-header {name} is on a parameter that is no string, integer or boolean"
        )
        .into());
    }
    Ok(MirroredParam {
        header,
        path: path.to_vec(),
    })
}
