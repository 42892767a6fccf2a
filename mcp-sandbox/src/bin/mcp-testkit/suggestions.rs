//! The nearest method, tool, prompt or argument for one that `call` was given misspelt.

use std::time::Duration;

use mcp_testkit_client::{
    Client, Error, RawJson, RpcError,
    model::{Prompt, Tool},
};
use mcp_testkit_core::{json::SchemaDocument, method, text};
use serde_json::Value;

/// How long a list is waited for that serves only a hint.
const LIST_TIMEOUT: Duration = Duration::from_secs(3);

/// Hints about a call that has had this `outcome`, safe to print. The call is made first, since a
/// server may well take what it does not list.
pub(crate) async fn about(
    client: &Client,
    method: &str,
    name: &str,
    arguments: &RawJson,
    outcome: &Result<RawJson, Error>,
) -> Vec<String> {
    let has_failed = match outcome {
        Ok(_) => false,
        Err(error) if error.is_from_server() => true,
        Err(_) => return Vec::new(),
    };
    let is_unknown_method =
        matches!(outcome, Err(Error::Rpc(it)) if it.code() == RpcError::METHOD_NOT_FOUND);
    let client = client.with_timeout(LIST_TIMEOUT);
    let offers = |capability| client.server_capabilities().has(capability);
    let hints = match method {
        method::CALL_TOOL
            if offers("tools") && (has_failed || arguments.members().next().is_some()) =>
        {
            about_tool(&client, name.trim(), arguments, has_failed).await
        }
        method::GET_PROMPT if offers("prompts") && has_failed => {
            about_prompt(&client, name.trim(), arguments).await
        }
        _ if is_unknown_method && method::Method::find(method).is_none() => {
            about_method(&client, method).await
        }
        _ => Ok(Vec::new()),
    };
    let masker = client.journal().masker();
    let safe = |hint: &String| text::printable(&masker.mask_known(hint)).into_owned();
    hints.unwrap_or_default().iter().map(safe).collect()
}

async fn about_tool(
    client: &Client,
    name: &str,
    arguments: &RawJson,
    has_failed: bool,
) -> Result<Vec<String>, Error> {
    match client.tool(name).await? {
        Some(tool) => {
            let schema = tool.input_schema().unwrap_or(&Value::Null);
            Ok(misspelt_members(
                arguments,
                schema,
                "the tool has no argument",
            ))
        }
        None if has_failed => Ok(vec![unknown_tool(name, &client.list_tools().await?)]),
        None => Ok(Vec::new()),
    }
}

pub(crate) fn unknown_tool(name: &str, tools: &[Tool]) -> String {
    let choices = text::choices(name, "its tools", tools.iter().map(Tool::name));
    format!("the server lists no tool {name:?}; {choices}")
}

async fn about_prompt(
    client: &Client,
    name: &str,
    arguments: &RawJson,
) -> Result<Vec<String>, Error> {
    let prompts = client.list_prompts().await?;
    let Some(prompt) = prompts.iter().find(|prompt| prompt.name() == name) else {
        let choices = text::choices(name, "its prompts", prompts.iter().map(Prompt::name));
        return Ok(vec![format!(
            "the server lists no prompt {name:?}; {choices}"
        )]);
    };
    let known = prompt.arguments();
    let known = Vec::from_iter(known.iter().map(|argument| argument.name()));
    Ok(misspelt(arguments, &known, "the prompt has no argument"))
}

async fn about_method(client: &Client, method: &str) -> Result<Vec<String>, Error> {
    if client.server_capabilities().has("tools") && client.tool(method).await?.is_some() {
        return Ok(vec![format!(
            "{method:?} is a tool; call it with `tools/call {method}`"
        )]);
    }
    let nearest = text::nearest(method, method::ALL.iter().map(|known| known.name));
    Ok(Vec::from_iter(
        nearest.map(|name| format!("the nearest method is {name:?}")),
    ))
}

/// A hint for each key of `object` that `schema` lacks and that is near one which it has.
pub(crate) fn misspelt_members(object: &RawJson, schema: &Value, opening: &str) -> Vec<String> {
    misspelt(object, &SchemaDocument::new(schema).member_names(), opening)
}

fn misspelt(object: &RawJson, known: &[&str], opening: &str) -> Vec<String> {
    let keys = Vec::from_iter(object.members().map(|(key, _)| key));
    text::misspellings(keys.iter().map(|key| &**key), known, opening)
}
