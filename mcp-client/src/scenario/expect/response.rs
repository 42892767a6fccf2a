//! What came of one call, in the form that expectations look at.

use std::{sync::OnceLock, time::Duration};

use mcp_testkit_core::{Limits, RawJson, json::ObjectWriter, method};
use serde_json::Value;

use crate::{actions::Sample, error::Error, scenario::values::cells};

/// The keys of the object that JSONPaths start from.
pub(in crate::scenario) const ROOT_KEYS: &[&str] = &["result", "json", "text", "error"];

/// The server's answer to one call, which may be an error.
#[derive(Default)]
pub(in crate::scenario) struct Response {
    result: Option<RawJson>,
    /// The object of a JSON-RPC error.
    rpc_error: Option<RawJson>,
    pub(in crate::scenario) is_error: bool,
    text_source: TextSource,
    pub(in crate::scenario) duration: Duration,
    /// The rest is worked out on first use, since most steps need little of it.
    text: OnceLock<String>,
    json: OnceLock<Option<RawJson>>,
    root: OnceLock<Result<Value, String>>,
}

/// Where a result has its text.
#[derive(Default, Clone, Copy)]
enum TextSource {
    ToolContent,
    ResourceContents,
    PromptMessages,
    #[default]
    WholeResult,
}

impl Response {
    pub(in crate::scenario) fn of_result(method: &str, result: RawJson) -> Self {
        let text_source = match method {
            method::CALL_TOOL => TextSource::ToolContent,
            method::READ_RESOURCE => TextSource::ResourceContents,
            method::GET_PROMPT => TextSource::PromptMessages,
            _ => TextSource::WholeResult,
        };
        Self {
            result: Some(result),
            text_source,
            ..Self::default()
        }
    }

    /// The response that `error` is, unless it says that none came.
    pub(in crate::scenario) fn of_error(error: &Error) -> Option<Self> {
        let response = match error {
            Error::Tool(result) => Self::of_result(method::CALL_TOOL, result.clone().into()),
            Error::Rpc(error) => Self {
                rpc_error: Some(error.to_json()),
                text: error.message().to_owned().into(),
                ..Self::default()
            },
            Error::TaskCancelled(_) => Self {
                text: error.to_string().into(),
                ..Self::default()
            },
            _ => return None,
        };
        Some(Self {
            is_error: true,
            ..response
        })
    }

    /// The response that an action's `sample` is, unless the action could not be completed.
    pub(in crate::scenario) fn of_sample(sample: &Sample) -> Option<Self> {
        let result = ObjectWriter::new()
            .string("status", sample.status())
            .string("content", sample.content());
        let is_complete = !matches!(
            sample.status(),
            Sample::UNKNOWN_ERROR | Sample::ACTION_ERROR
        );
        is_complete.then(|| Self {
            result: Some(result.finish()),
            is_error: !sample.is_success(),
            text: sample.content().to_owned().into(),
            ..Self::default()
        })
    }

    /// The code of a JSON-RPC error.
    pub(in crate::scenario) fn code(&self) -> Option<RawJson> {
        self.rpc_error.as_ref()?.get("code")
    }

    /// The text of the result, or the message of the error.
    pub(in crate::scenario) fn text(&self) -> &str {
        self.text.get_or_init(|| {
            let result = &self.result.clone().unwrap_or(RawJson::EMPTY_OBJECT);
            match self.text_source {
                TextSource::ToolContent => joined_texts(result, "content", "/text"),
                TextSource::ResourceContents => joined_texts(result, "contents", "/text"),
                TextSource::PromptMessages => joined_texts(result, "messages", "/content/text"),
                TextSource::WholeResult => result.as_str().to_owned(),
            }
        })
    }

    /// The structured content, or else the text if that is JSON.
    pub(in crate::scenario) fn json(&self) -> Option<&RawJson> {
        let read = || {
            let structured = self
                .result
                .as_ref()
                .and_then(|it| it.get("structuredContent"));
            let structured = structured.filter(|json| !json.is_null());
            structured.or_else(|| self.text().parse().ok())
        };
        self.json.get_or_init(read).as_ref()
    }

    /// The member `key` of the object that JSONPaths start from.
    pub(in crate::scenario) fn part(&self, key: &str) -> Option<RawJson> {
        match key {
            "result" => self.result.clone(),
            "json" => self.json().cloned(),
            "text" => Some(cells::string(self.text())),
            "error" => self.rpc_error.clone(),
            _ => None,
        }
    }

    /// All of that object, for a JSONPath that searches.
    pub(in crate::scenario) fn root(&self, limits: &Limits) -> Result<&Value, String> {
        let read = || {
            let mut root = ObjectWriter::new();
            for key in ROOT_KEYS {
                root = root.optional(key, self.part(key).as_ref());
            }
            let decoded = root.finish().decode_within(limits);
            decoded.map_err(|error| format!("the response cannot be searched: {error}"))
        };
        self.root.get_or_init(read).as_ref().map_err(String::clone)
    }
}

/// The texts at `pointer` in the items of the list `key`, one on each line.
fn joined_texts(result: &RawJson, key: &str, pointer: &str) -> String {
    let list = result.get(key).unwrap_or(RawJson::NULL);
    let text = |item: RawJson| Some(item.pointer(pointer)?.string()?.into_owned());
    Vec::from_iter(list.items().filter_map(text)).join("\n")
}
