//! Valid messages, for the tests that mutate them.

use std::{collections::HashMap, fs};

use mcp_testkit_core::{Revision, TransportKind, journal::Direction, method};
use serde_json::{Map, Value, json};

use crate::{
    official::{OfficialSchema, folder, read},
    schemas::scenario,
};

/// A message, with its own method or that of its request.
#[derive(Clone)]
pub(crate) struct Sample {
    pub(crate) method: String,
    pub(crate) message: Value,
}

impl Sample {
    fn request(method: &str, params: Value) -> Self {
        let mut message = json!({ "jsonrpc": "2.0", "method": method, "params": params });
        if !method::is_notification(method) {
            message["id"] = 1.into();
        }
        Self {
            method: method.to_owned(),
            message,
        }
    }

    /// `key` is `result` or `error`.
    fn response(method: &str, key: &str, value: Value) -> Self {
        let message = json!({ "jsonrpc": "2.0", "id": 1, key: value });
        Self {
            method: method.to_owned(),
            message,
        }
    }

    /// A question of the stateless era, within the result that carries it.
    fn question(question: Value) -> Self {
        let result = json!({ "resultType": "input_required", "inputRequests": { "q": question } });
        Self::response(method::CALL_TOOL, "result", result)
    }

    /// An answer of the stateless era, within the request that carries it.
    fn answer(answer: Value) -> Self {
        let params = json!({ "name": "t", "_meta": stateless_meta(json!({})), "inputResponses": { "q": answer } });
        Self::request(method::CALL_TOOL, params)
    }
}

pub(crate) fn stateless_meta(capabilities: Value) -> Value {
    json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": capabilities,
    })
}

/// All that our client and listener say to each other in `revision`.
pub(crate) async fn our_traffic(revision: Revision) -> Vec<Sample> {
    let mut methods = HashMap::new();
    let mut samples = Vec::new();
    for entry in scenario(revision, TransportKind::Stdio).await.entries() {
        let message: Value = entry.message().unwrap().json().decode().unwrap();
        let from_client = entry.direction() == Direction::ToServer;
        let id = message["id"].to_string();
        let method = match message["method"].as_str() {
            Some(method) => {
                methods.insert((from_client, id), method.to_owned());
                method.to_owned()
            }
            None => methods[&(!from_client, id)].clone(),
        };
        samples.push(Sample { method, message });
    }
    samples
}

/// Every official example, each within a whole message. Only the newest revision has examples.
pub(crate) fn official_examples(official: &OfficialSchema) -> Vec<Sample> {
    let mut samples = Vec::new();
    for kind in fs::read_dir(folder(Revision::V2026_07_28).join("examples")).unwrap() {
        let kind = kind.unwrap();
        for file in fs::read_dir(kind.path()).unwrap() {
            let example = read(&file.unwrap().path());
            samples.push(wrap(official, kind.file_name().to_str().unwrap(), example));
        }
    }
    samples
}

/// Puts an `example` of the definition `name` where it stands in a message.
fn wrap(official: &OfficialSchema, name: &str, example: Value) -> Sample {
    let result = |method, mut result: Value| {
        result["resultType"] = "complete".into();
        result["ttlMs"] = 0.into();
        result["cacheScope"] = "public".into();
        Sample::response(method, "result", result)
    };
    let ask = |method, params| Sample::question(json!({ "method": method, "params": params }));
    let sample = |messages| json!({ "messages": messages, "maxTokens": 1 });
    let method_of = |definition: String| {
        let mut methods = official.methods();
        methods
            .find(|(_, name)| *name == definition)
            .unwrap_or_else(|| panic!("{name} has no place"))
            .0
    };
    match name {
        "CreateMessageRequest" | "ElicitRequest" | "ListRootsRequest" => Sample::question(example),
        "CreateMessageResult" | "ElicitResult" | "ListRootsResult" => Sample::answer(example),
        "InputRequests" => Sample::question(first_member(&example)),
        "InputResponses" => Sample::answer(first_member(&example)),
        "InputRequiredResult" => Sample::response(method::CALL_TOOL, "result", example),
        "CreateMessageRequestParams" => ask(method::CREATE_MESSAGE, example),
        "ElicitRequestFormParams" | "ElicitRequestURLParams" => ask(method::ELICIT, example),
        "PaginatedRequestParams" => Sample::request(method::LIST_TOOLS, example),
        "SamplingMessage" => ask(method::CREATE_MESSAGE, sample(json!([example]))),
        "ToolUseContent" | "ToolResultContent" => ask(
            method::CREATE_MESSAGE,
            sample(json!([{ "role": "user", "content": example }])),
        ),
        "ModelPreferences" => {
            let params = json!({ "messages": [], "maxTokens": 1, "modelPreferences": example });
            ask(method::CREATE_MESSAGE, params)
        }
        "Root" => Sample::answer(json!({ "roots": [example] })),
        "Tool" => result(method::LIST_TOOLS, json!({ "tools": [example] })),
        "Resource" => result(method::LIST_RESOURCES, json!({ "resources": [example] })),
        "ClientCapabilities" => Sample::request(
            method::DISCOVER,
            json!({ "_meta": stateless_meta(example) }),
        ),
        "ServerCapabilities" => result(
            method::DISCOVER,
            json!({ "supportedVersions": [], "capabilities": example }),
        ),
        "TextContent" | "ImageContent" | "AudioContent" | "EmbeddedResource" | "ResourceLink" => {
            result(method::CALL_TOOL, json!({ "content": [example] }))
        }
        _ if name.ends_with("ResourceContents") => {
            result(method::READ_RESOURCE, json!({ "contents": [example] }))
        }
        _ if name.ends_with("Schema") => {
            let form = json!({ "type": "object", "properties": { "a": example } });
            ask(
                method::ELICIT,
                json!({ "message": "m", "requestedSchema": form }),
            )
        }
        _ if name.ends_with("Error") => {
            let error = example.get("error").unwrap_or(&example).clone();
            Sample::response(method::CALL_TOOL, "error", error)
        }
        _ if name.ends_with("Params") => {
            Sample::request(method_of(name.replace("Params", "")), example)
        }
        _ if name.ends_with("Result") => Sample::response(
            method_of(name.replace("Result", "Request")),
            "result",
            example,
        ),
        _ => Sample {
            method: method_of(name.replace("ResultResponse", "Request")).to_owned(),
            message: example,
        },
    }
}

fn first_member(object: &Value) -> Value {
    object.as_object().unwrap().values().next().unwrap().clone()
}

/// Messages made from the official schema itself, which between them have every optional key and
/// every branch. The examples and our traffic leave many out.
pub(crate) fn fullest_messages(official: &OfficialSchema, revision: Revision) -> Vec<Sample> {
    let mut samples = Vec::new();
    // What `tasks/result` gives depends on its call, which the official schema does not say.
    for (method, name) in official
        .methods()
        .filter(|(method, _)| *method != method::TASK_RESULT)
    {
        let of = |name: &str| fullest(official, official.definition(name));
        let is_question =
            [method::ELICIT, method::CREATE_MESSAGE, method::LIST_ROOTS].contains(&method);
        let results = if method::is_notification(method) {
            Vec::new()
        } else {
            of(&official.result_of(name, &Value::Null))
        };
        if is_question && revision.is_stateless() {
            samples.extend(of(name).into_iter().map(Sample::question));
            samples.extend(results.into_iter().map(Sample::answer));
            continue;
        }
        for message in of(name) {
            samples.push(Sample::request(method, message["params"].clone()));
        }
        for result in results {
            samples.push(Sample::response(method, "result", result));
        }
    }
    samples
}

/// Values that fit `schema`, and that between them have each of its keys and branches.
fn fullest(official: &OfficialSchema, schema: &Value) -> Vec<Value> {
    if let Some(name) = schema["$ref"].as_str() {
        // These hold any JSON, or answers, which have samples of their own.
        if name.ends_with("JSONObject") || name.ends_with("InputResponses") {
            return vec![json!({})];
        }
        return fullest(official, official.definition(name));
    }
    if let Some(branches) = schema["anyOf"].as_array() {
        return branches
            .iter()
            .flat_map(|branch| fullest(official, branch))
            .collect();
    }
    if let Some(parts) = schema["allOf"].as_array() {
        let mut merged = json!({ "properties": {} });
        for part in parts {
            let part = part["$ref"]
                .as_str()
                .map_or(part, |name| official.definition(name));
            for (key, member) in part["properties"].as_object().into_iter().flatten() {
                merged["properties"][key] = member.clone();
            }
        }
        return fullest_objects(official, &merged);
    }
    if let Some(only) = schema.get("const") {
        return vec![only.clone()];
    }
    if let Some(choices) = schema["enum"].as_array() {
        return choices.clone();
    }
    if let Some(types) = schema["type"].as_array() {
        return types
            .iter()
            .flat_map(|it| fullest(official, &json!({ "type": it })))
            .collect();
    }
    match schema["type"].as_str() {
        Some("null") => vec![Value::Null],
        Some("object") => fullest_objects(official, schema),
        Some("array") => fullest(official, &schema["items"])
            .into_iter()
            .map(|item| json!([item]))
            .collect(),
        Some("boolean") => vec![true.into()],
        Some("integer" | "number") => vec![1.into()],
        _ => vec!["text".into()],
    }
}

fn fullest_objects(official: &OfficialSchema, schema: &Value) -> Vec<Value> {
    let mut members = Vec::new();
    for (key, member) in schema["properties"].as_object().into_iter().flatten() {
        members.push((key.as_str(), fullest(official, member)));
    }
    let others = &schema["additionalProperties"];
    if others.as_object().is_some_and(|others| !others.is_empty()) {
        members.push(("com.example/a", fullest(official, others)));
    }
    let count = members
        .iter()
        .map(|(_, values)| values.len())
        .max()
        .unwrap_or(1);
    let object = |index: usize| {
        let pick = |(key, values): &(&str, Vec<Value>)| {
            (key.to_string(), values[index % values.len()].clone())
        };
        Value::Object(members.iter().map(pick).collect::<Map<_, _>>())
    };
    (0..count).map(object).collect()
}
