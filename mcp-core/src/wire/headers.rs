//! The protocol's HTTP headers, and the mirroring of a request's body into them.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, HeaderName, HeaderValue, header::CONTENT_TYPE};
use serde_json::Value;

use crate::{BoxError, RawJson, model::Tool};

/// `Mcp-Session-Id`.
pub const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
/// `MCP-Protocol-Version`.
pub const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
/// `Mcp-Method`.
pub const METHOD: HeaderName = HeaderName::from_static("mcp-method");
/// `Mcp-Name`.
pub const NAME: HeaderName = HeaderName::from_static("mcp-name");
/// `Last-Event-ID`.
pub const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");

/// The media type of a message.
pub const JSON: &str = "application/json";
/// The media type of a stream of messages.
pub const EVENT_STREAM: &str = "text/event-stream";

/// Whether `Content-Type` names `media_type`, whatever its case and parameters.
pub fn has_media_type(headers: &HeaderMap, media_type: &str) -> bool {
    let Some(value) = headers.get(CONTENT_TYPE).map(HeaderValue::as_bytes) else { return false };
    let essence = || value.split(|&byte| byte == b';').next().unwrap_or(value).trim_ascii();
    value == media_type.as_bytes() || essence().eq_ignore_ascii_case(media_type.as_bytes())
}

/// `text` as the value of a mirrored header, in Base64 where it could not stand there as it is.
pub fn encode_value(text: &str) -> HeaderValue {
    let plain =
        text.bytes().all(|byte| matches!(byte, 0x20..=0x7e)) && text.trim() == text && encoded_part(text).is_none();
    let value =
        if plain { Cow::Borrowed(text) } else { Cow::Owned(format!("=?base64?{}?=", BASE64_STANDARD.encode(text))) };
    HeaderValue::from_str(&value).expect("only visible ASCII is left")
}

/// The text that a mirrored header carries, unless it is malformed.
pub fn decode_value(value: &HeaderValue) -> Option<Cow<'_, str>> {
    let text = value.to_str().ok()?.trim_ascii();
    match encoded_part(text) {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok().map(Cow::Owned),
        None => Some(Cow::Borrowed(text)),
    }
}

fn encoded_part(text: &str) -> Option<&str> {
    text.strip_prefix("=?base64?")?.strip_suffix("?=")
}

/// A tool's parameter that `x-mcp-header` asks to have repeated in a header.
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
        let value = self.path.iter().try_fold(arguments.clone(), |value, key| value.get(key))?;
        if value.is_null() || value.is_object() || value.is_array() {
            return None;
        }
        Some(value.string().map_or_else(|| value.to_string(), Cow::into_owned))
    }
}

/// `path` is `None` below anything but a chain of `properties`.
fn collect(schema: &Value, path: Option<&[String]>, found: &mut Vec<MirroredParam>) -> Result<(), BoxError> {
    if let Value::Array(schemas) = schema {
        return schemas.iter().try_for_each(|schema| collect(schema, None, found));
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
            "properties" | "$defs" | "definitions" | "patternProperties" | "dependentSchemas" => {
                for (name, schema) in value.as_object().into_iter().flatten() {
                    let path = path
                        .filter(|_| keyword == "properties")
                        .map(|path| [path, std::slice::from_ref(name)].concat());
                    collect(schema, path.as_deref(), found)?;
                }
            }
            "default" | "const" | "enum" | "examples" => {}
            _ => collect(value, None, found)?,
        }
    }
    Ok(())
}

fn annotated(schema: &Value, name: &Value, path: Option<&[String]>) -> Result<MirroredParam, BoxError> {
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
            kinds.iter().any(primitive) && kinds.iter().all(|kind| primitive(kind) || kind == "null")
        }
        kind => primitive(kind),
    };
    if !allowed {
        return Err(format!("x-mcp-header {name} is on a parameter that is no string, integer or boolean").into());
    }
    Ok(MirroredParam { header, path: path.to_vec() })
}

/// A header that a program wrote, for setters that panic on a wrong one.
#[doc(hidden)]
#[track_caller]
pub fn written(name: &str, value: &[u8]) -> (HeaderName, HeaderValue) {
    match (name.parse(), HeaderValue::from_bytes(value)) {
        (Ok(name), Ok(value)) => (name, value),
        (Ok(_), Err(_)) => panic!("the value of the header {name:?} has a control character"),
        // Not quoted, since it may be a whole header with its secret.
        (Err(_), _) => panic!("a header's name must be one word, such as x-team"),
    }
}
