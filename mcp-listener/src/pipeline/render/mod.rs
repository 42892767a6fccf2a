//! Turning a reply into the response that the call's method and revision need.

mod reading;
mod revision;

use http::StatusCode;
use mcp_testkit_core::{
    Message, RawJson, Revision, RpcError,
    json::ObjectWriter,
    method,
    model::{Content, GetPromptResult, PromptMessage, ReadResourceResult, ResourceContents},
};
use serde_json::{Value, json};

use self::revision::{RESULT_OVERHEAD_BYTES, fit_result, lower_block};
use crate::{
    call::Call,
    reply::{Blocks, Payload},
};

/// The response, and the HTTP status that goes with it.
pub(super) fn render(call: &Call, payload: Payload) -> (RawJson, StatusCode) {
    let id = &call.id();
    let result = match payload {
        Payload::Envelope(envelope) => return (with_id(&envelope, id), StatusCode::OK),
        Payload::Content(content) if call.method() == method::CALL_TOOL => {
            return (tool_response(call, id, content), StatusCode::OK);
        }
        Payload::Content(content) => result_from_content(call, content),
        Payload::Error(error) => Err(error),
        Payload::Result(result) => Ok(result),
        Payload::Pass | Payload::Ask | Payload::Empty | Payload::Listen(_) => {
            Ok(empty_result(call.method()).into())
        }
    };
    match result {
        Ok(result) => (
            Message::encode_result(id, &fit_result(call, result)),
            StatusCode::OK,
        ),
        Err(error) => {
            let response = Message::encode_error(Some(id), &error).on_one_line();
            (response, status_of(&error, call.revision()))
        }
    }
}

/// Only the stateless era gives some errors an HTTP status of their own.
fn status_of(error: &RpcError, revision: Revision) -> StatusCode {
    if !revision.is_stateless() {
        return StatusCode::OK;
    }
    match error.code() {
        RpcError::METHOD_NOT_FOUND => StatusCode::NOT_FOUND,
        RpcError::HEADER_MISMATCH
        | RpcError::MISSING_CAPABILITY
        | RpcError::UNSUPPORTED_REVISION => StatusCode::BAD_REQUEST,
        _ => StatusCode::OK,
    }
}

fn with_id(envelope: &RawJson, id: &RawJson) -> RawJson {
    if !envelope.is_object() {
        return envelope.clone();
    }
    let mut writer = ObjectWriter::new();
    if envelope.get("jsonrpc").is_none() {
        writer = writer.string("jsonrpc", "2.0");
    }
    writer
        .raw("id", id)
        .extend_without(envelope, &["id"])
        .finish()
}

fn empty_result(method: &str) -> Value {
    match method {
        method::CALL_TOOL => json!({ "content": [] }),
        method::READ_RESOURCE => json!({ "contents": [] }),
        method::GET_PROMPT => json!({ "messages": [] }),
        method::COMPLETE => json!({ "completion": { "values": [] } }),
        _ => json!({}),
    }
}

/// The response to a tool call. Most responses are one, so it is written in a single pass.
fn tool_response(call: &Call, id: &RawJson, content: Blocks) -> RawJson {
    let revision = call.revision();
    let parts = content.blocks.iter().chain(&content.structured);
    let size: usize = parts.map(|json| json.as_str().len()).sum();
    let blocks = content.blocks.into_iter().map(|block| {
        if content.may_need_lowering {
            lower_block(block, revision)
        } else {
            block
        }
    });
    let structured = content
        .structured
        .filter(|value| value.is_object() || revision.has_any_structured_content());
    let write_result = |result: ObjectWriter| {
        let mut result = result
            .array("content", blocks)
            .optional("structuredContent", structured.as_ref());
        if content.is_error {
            result = result.raw("isError", &json!(true).into());
        }
        if revision.is_stateless() {
            result = result
                .string("resultType", "complete")
                .raw("_meta", &call.shared().server_meta);
        }
        result
    };
    Message::envelope(Some(id), size + RESULT_OVERHEAD_BYTES)
        .object("result", write_result)
        .finish()
}

/// What content means for any method other than a tool call.
fn result_from_content(call: &Call, content: Blocks) -> Result<RawJson, RpcError> {
    let blocks = content
        .blocks
        .iter()
        .filter_map(|block| block.decode::<Content>().ok());
    if content.is_error {
        let texts = blocks.filter_map(|block| block.as_text().map(str::to_owned));
        return Err(RpcError::internal(texts.collect::<String>()));
    }
    Ok(match call.method() {
        method::READ_RESOURCE => {
            let uri = call.name().unwrap_or_default();
            let text_type = match content.structured {
                Some(_) => "application/json",
                None => "text/plain",
            };
            ReadResourceResult::new(blocks.map(|block| as_resource(&block, uri, text_type))).into()
        }
        method::GET_PROMPT => GetPromptResult::new(blocks.map(PromptMessage::user)).into(),
        _ => match content.structured {
            Some(structured) => structured,
            None => ObjectWriter::new()
                .array("content", content.blocks)
                .finish(),
        },
    })
}

/// One block as the contents of the resource at `uri`. Text gets the MIME type `text_type`.
fn as_resource(block: &Content, uri: &str, text_type: &str) -> ResourceContents {
    if let Some(embedded) = block.embedded() {
        embedded
    } else if let Some(text) = block.as_text() {
        ResourceContents::text(uri, text).with_mime_type(text_type)
    } else if let Some(bytes) = block.bytes() {
        let mime_type = block.mime_type().unwrap_or("application/octet-stream");
        ResourceContents::blob(uri, bytes).with_mime_type(mime_type)
    } else {
        ResourceContents::text(uri, json!(block).to_string()).with_mime_type("application/json")
    }
}
