//! The `reply` of a mock.

use async_trait::async_trait;
use mcp_testkit_core::{
    Limits, RawJson, RpcError,
    json::{FileError, Node, ObjectWriter},
    model::{Change, Content, LogLevel, TaskSupport},
};

use super::{
    faults,
    lookup::{flag, members_of},
    template,
};
use crate::{
    call::Call,
    mock::Responder,
    reply::{Failure, Reply},
};

/// The keys of which a reply has at most one. With none, it passes the call on.
const ANSWERS: &[&str] = &[
    "text",
    "structured",
    "image",
    "audio",
    "resource",
    "content",
    "toolError",
    "error",
    "result",
    "envelope",
];
const OPTIONS: &[&str] = &[
    "ask",
    "answers",
    "progress",
    "log",
    "notify",
    "completeElicitation",
    "delay",
    "fault",
    "task",
    "literal",
    "times",
];

/// Answers with one `reply` of a file.
pub(super) struct FileResponder {
    /// The reply as it is written, with any placeholders still in it.
    written: Reply,
    template: Option<AnswerTemplate>,
}

/// An answer with placeholders, which is built anew for each call.
struct AnswerTemplate {
    /// One of [`ANSWERS`].
    key: String,
    json: RawJson,
    /// The reply's questions, steps and faults.
    extras: Reply,
}

impl FileResponder {
    pub(super) fn read(node: &Node) -> Result<Self, FileError> {
        if node.as_str().is_some() {
            return Self::with_answer(node, "text", node, Reply::pass());
        }
        node.allow_only(&[ANSWERS, OPTIONS].concat())?;
        let extras = read_extras(node)?;
        match node.one_of(ANSWERS)? {
            Some((key, answer)) => Self::with_answer(node, key, answer, extras),
            None => Ok(Self {
                written: extras,
                template: None,
            }),
        }
    }

    pub(super) fn task_support(&self) -> Option<TaskSupport> {
        self.written.task_support()
    }

    fn with_answer(
        reply: &Node,
        key: &str,
        answer: &Node,
        extras: Reply,
    ) -> Result<Self, FileError> {
        let json = answer.to_raw();
        if json.is_null() && matches!(key, "text" | "toolError") {
            return Err(answer.error(r#"expected text, not null; write "" for an empty one"#));
        }
        let written = build_answer(key, &json).map_err(|problem| answer.error(problem))?;
        let mut responder = Self {
            written: written.inherit(extras.clone()),
            template: None,
        };
        if !flag(reply, "literal")?
            && template::has_placeholders(&json).map_err(|problem| answer.error(problem))?
        {
            responder.template = Some(AnswerTemplate {
                key: key.to_owned(),
                json,
                extras,
            });
        }
        Ok(responder)
    }
}

#[async_trait]
impl Responder for FileResponder {
    async fn respond(&self, call: Call) -> Result<Reply, Failure> {
        match &self.template {
            // Until the questions are answered, there is nothing to fill their placeholders with.
            Some(answer) if call.has_answers_for(&self.written) => {
                let json = template::fill(&answer.json, &call)?;
                Ok(build_answer(&answer.key, &json)?.inherit(answer.extras.clone()))
            }
            _ => Ok(self.written.clone()),
        }
    }
}

/// Reads all that happens on the way to the answer, as a reply that passes.
fn read_extras(node: &Node) -> Result<Reply, FileError> {
    let mut reply = Reply::pass();
    for (key, question) in members_of(node, "ask")? {
        reply = reply.after_asking(key, question.decode()?);
    }
    for progress in node.each("progress") {
        reply = reply.after_progress(progress.decode()?);
    }
    for message in node.each("log") {
        // A `LogMessage` takes any level, so a misspelt one is caught here.
        message.require("level")?.decode::<LogLevel>()?;
        reply = reply.after_log(message.decode()?);
    }
    for change in node.each("notify") {
        reply = reply.after_notifying(read_change(change)?);
    }
    for url in node.each("completeElicitation") {
        reply = reply.after_completing_elicitation(url.text()?);
    }
    if let Some(delay) = node.get("delay") {
        reply = reply.after_delay(delay.duration()?);
    }
    for fault in node.each("fault") {
        reply = reply.with_fault(faults::read(fault)?);
    }
    match node.get("task") {
        Some(task) if task.members().is_ok() => read_task(task, reply),
        Some(_) if flag(node, "task")? => Ok(reply.in_task()),
        _ => Ok(reply),
    }
}

fn read_task(node: &Node, reply: Reply) -> Result<Reply, FileError> {
    node.allow_only(&["optional", "pollInterval", "ttl"])?;
    let mut reply = match flag(node, "optional")? {
        true => reply.in_optional_task(),
        false => reply.in_task(),
    };
    if let Some(interval) = node.get("pollInterval") {
        reply = reply.with_poll_interval(interval.duration()?);
    }
    if let Some(ttl) = node.get("ttl") {
        reply = reply.with_task_ttl(ttl.duration()?);
    }
    Ok(reply)
}

fn read_change(node: &Node) -> Result<Change, FileError> {
    if let Some(uri) = node.get("resource") {
        return Ok(Change::resource(uri.text()?));
    }
    match node.as_str() {
        Some("tools") => Ok(Change::Tools),
        Some("prompts") => Ok(Change::Prompts),
        Some("resources") => Ok(Change::Resources),
        _ => Err(node.error(r#"expected "tools", "prompts", "resources" or { "resource": URI }"#)),
    }
}

/// The reply that `json` stands for under `key`, which is one of [`ANSWERS`].
fn build_answer(key: &str, json: &RawJson) -> Result<Reply, &'static str> {
    let text = || json.string().unwrap_or(json.as_str().into());
    let has_type = |block: &RawJson| {
        block
            .get("type")
            .is_some_and(|name| name.string().is_some())
    };
    match key {
        "text" => Ok(Reply::text(text())),
        "toolError" => Ok(Reply::tool_error(text())),
        "structured" => Ok(Reply::structured(json)),
        "result" => Ok(Reply::result(json)),
        "envelope" => Ok(Reply::envelope(json)),
        "error" => RpcError::from_json(json)
            .map(Reply::error)
            .ok_or(r#"expected an object with an integer "code" and a "message""#),
        "resource" => json
            .decode_within(&Limits::default())
            .map(Reply::resource)
            .map_err(|_| r#"expected an object with a "uri", and "text" or "blob""#),
        "content" if json.is_array() && json.items().all(|block| has_type(&block)) => {
            Ok(Reply::written_content(json.items().collect()))
        }
        "content" => Err(r#"expected an array of blocks, each with a "type""#),
        _ => build_media(key, json),
    }
}

/// An image or a sound. Its key in the file is also the type of its block.
fn build_media(block_type: &str, json: &RawJson) -> Result<Reply, &'static str> {
    let block = ObjectWriter::new()
        .string("type", block_type)
        .extend(json)
        .finish();
    match block.decode::<Content>() {
        Ok(block) if block.bytes().is_some() && block.mime_type().is_some() => {
            Ok(Reply::content([block]))
        }
        _ => Err(r#"expected an object with Base64 "data" and a "mimeType""#),
    }
}
