//! The checks that read each listed resource and get each listed prompt.

use std::collections::HashSet;

use async_trait::async_trait;
use mcp_testkit_core::{
    RpcError,
    findings::{Finding, Severity, Subject},
    method,
    model::{Prompt, PromptArgument},
};
use serde_json::{Map, Value, json};
use tokio::time::Instant;

use crate::{
    check::{
        inputs::harmless::{is_harmless, text_for},
        request::Request,
        rules,
        server::Server,
        server_check::ServerCheck,
        trial::means_no_answer,
    },
    error::Error,
};

/// How many resources are read, and how many prompts are got.
const MAX_ITEMS: usize = 1000;

/// The resources and the prompts may each take this part of the budget.
const PARTS_OF_BUDGET: u32 = 5;

/// The code with which the handshake era says that a resource does not exist.
const RESOURCE_NOT_FOUND: i64 = -32002;

/// Gives the items of a list, or reports that the server refuses a list that it has declared.
pub(in crate::check) fn listed<T>(
    server: &mut Server,
    method: &str,
    outcome: Result<Vec<T>, Error>,
) -> Result<Vec<T>, Error> {
    let error = match outcome {
        Ok(items) => return Ok(items),
        Err(error) if means_no_answer(&error) => return Err(error),
        Err(error) => error,
    };
    let is_failure =
        matches!(&error, Error::Rpc(_)) || error.status().is_some_and(|it| it.is_server_error());
    // A server may declare resources and have only templates of them.
    let is_missing =
        error.code() == Some(RpcError::METHOD_NOT_FOUND) && method != method::LIST_TOOLS;
    if is_failure {
        let finding = Finding::error(rules::LIST_FAILS, format_args!("{method} fails: {error}"))
            .with_severity(if is_missing {
                Severity::Warning
            } else {
                Severity::Error
            })
            .with_cause(method);
        server.report_for(&Request::new(method, Value::Null), finding);
    } else {
        server.note_unreached(format_args!("{method} gave no list: {error}"));
    }
    Ok(Vec::new())
}

/// Warns of each subject that is listed again, and gives the first of each.
fn without_repeats<T>(
    server: &mut Server,
    mut items: Vec<T>,
    subject: fn(&T) -> Subject,
) -> Vec<T> {
    let mut seen = HashSet::new();
    items.retain(|item| {
        let is_new = seen.insert(subject(item));
        if !is_new {
            let finding = Finding::warning(rules::REPEATED_NAME, "it is listed more than once");
            server.report(finding.about(subject(item)));
        }
        is_new
    });
    items
}

/// Whether the item at `index` is past what one check may take. That is then noted.
fn is_past_limit(
    server: &mut Server,
    started: Instant,
    index: usize,
    count: usize,
    what: &str,
) -> bool {
    let is_past = index == MAX_ITEMS || started.elapsed() > server.budget() / PARTS_OF_BUDGET;
    if is_past {
        server.note_unreached(format_args!(
            "only {index} of the {count} {what} were tried"
        ));
    }
    is_past
}

pub(in crate::check) struct Resources;

#[async_trait]
impl ServerCheck for Resources {
    fn name(&self) -> &str {
        "the resources"
    }

    async fn check(&self, server: &mut Server) -> Result<(), Error> {
        let client = server.client().await?;
        if !client.server_capabilities().has("resources") {
            return Ok(());
        }
        let started = Instant::now();
        let resources = listed(
            server,
            method::LIST_RESOURCES,
            client.list_resources().await,
        )?;
        let templates = client.list_resource_templates().await;
        if templates.as_ref().err().and_then(Error::code) != Some(RpcError::METHOD_NOT_FOUND) {
            let count = listed(server, method::LIST_RESOURCE_TEMPLATES, templates)?.len();
            if count > 0 {
                server.note_unreached(format_args!(
                    "the resources of {count} template(s) were not read"
                ));
            }
        }
        let resources = without_repeats(server, resources, |it| {
            Subject::Resource(it.uri().to_owned())
        });
        for (index, resource) in resources.iter().enumerate() {
            if is_past_limit(server, started, index, resources.len(), "resources") {
                break;
            }
            // The specification leaves it to the client to fetch these from the web.
            let is_on_the_web = ["http://", "https://"]
                .iter()
                .any(|it| resource.uri().starts_with(it));
            let request = Request::new(method::READ_RESOURCE, json!({ "uri": resource.uri() }));
            let trial = server.send(request.clone()).await?;
            if let Some(Error::Rpc(error)) = trial.error()
                && error.code() != RpcError::INTERNAL_ERROR
                && !is_on_the_web
                && !trial.was_asked()
            {
                let is_denied = [
                    RESOURCE_NOT_FOUND,
                    RpcError::INVALID_PARAMS,
                    RpcError::METHOD_NOT_FOUND,
                ]
                .contains(&error.code());
                let message = format!("it is listed, but cannot be read: {error}");
                let severity = if is_denied {
                    Severity::Error
                } else {
                    Severity::Warning
                };
                server.report_for(
                    &request,
                    Finding::error(rules::UNREADABLE, message).with_severity(severity),
                );
            }
        }
        Ok(())
    }
}

pub(in crate::check) struct Prompts;

#[async_trait]
impl ServerCheck for Prompts {
    fn name(&self) -> &str {
        "the prompts"
    }

    async fn check(&self, server: &mut Server) -> Result<(), Error> {
        let client = server.client().await?;
        if !client.server_capabilities().has("prompts") {
            return Ok(());
        }
        let started = Instant::now();
        let prompts = listed(server, method::LIST_PROMPTS, client.list_prompts().await)?;
        let prompts = without_repeats(server, prompts, |it| Subject::Prompt(it.name().to_owned()));
        for (index, prompt) in prompts.iter().enumerate() {
            if is_past_limit(server, started, index, prompts.len(), "prompts") {
                break;
            }
            check_prompt(server, prompt).await?;
        }
        Ok(())
    }
}

fn get(prompt: &Prompt, arguments: &Map<String, Value>) -> Request {
    Request::new(
        method::GET_PROMPT,
        json!({ "name": prompt.name(), "arguments": arguments }),
    )
}

/// Arguments for a prompt: those that it requires, and all.
async fn guess_arguments(
    server: &mut Server,
    prompt: &Prompt,
    takes_supplied: bool,
) -> Result<[Map<String, Value>; 2], Error> {
    const MAX_ARGUMENTS: usize = 50;
    let (mut required, mut all) = (Map::new(), Map::new());
    for argument in prompt.arguments().iter().take(MAX_ARGUMENTS) {
        let mut supplied = server.values_for(argument.name()).into_iter();
        let value = match supplied.find(|value| takes_supplied && value.is_string()) {
            Some(value) => value,
            None => guess(server, prompt, argument).await?,
        };
        if argument.is_required() {
            required.insert(argument.name().to_owned(), value.clone());
        }
        all.insert(argument.name().to_owned(), value);
    }
    Ok([required, all])
}

async fn check_prompt(server: &mut Server, prompt: &Prompt) -> Result<(), Error> {
    let [mut required, mut all] = guess_arguments(server, prompt, true).await?;
    let mut trial = server.send(get(prompt, &required)).await?;
    if matches!(trial.error(), Some(Error::Rpc(_))) && !required.is_empty() {
        [required, all] = guess_arguments(server, prompt, false).await?;
        trial = server.send(get(prompt, &required)).await?;
    }
    let request = get(prompt, &required);
    if let Some(Error::Rpc(error)) = trial.error() {
        let message = format!("it is listed, but cannot be got: {error}");
        let is_internal = error.code() == RpcError::INTERNAL_ERROR;
        if required.is_empty() && !trial.was_asked() {
            // A call check has reported an internal error.
            if !is_internal {
                server.report_for(&request, Finding::error(rules::UNREADABLE, message));
            }
        } else if is_internal && !required.is_empty() {
            // The arguments may be wrong, and then only the code is.
            server.report_for(&request, Finding::warning(rules::INTERNAL_ERROR, message));
        } else {
            let subject = request.subject();
            server.note_unreached(format_args!(
                "{subject} refuses the arguments or answers that it got: {error}"
            ));
        }
    }
    if trial.result().is_none() {
        return Ok(());
    }
    if !all.is_empty() {
        server.send(get(prompt, &all)).await?;
        let empty = all.keys().map(|name| (name.clone(), json!(""))).collect();
        server.send(get(prompt, &empty)).await?;
    }
    if !required.is_empty() {
        // Many SDKs answer this with an internal error, which is only the wrong code.
        let request = get(prompt, &Map::new()).about(Subject::Server);
        if server.send(request.clone()).await?.result().is_some() {
            let message = "it is given without its required arguments, where -32602 should be";
            let request = request.about(Subject::Prompt(prompt.name().to_owned()));
            server.report_for(&request, Finding::warning(rules::PROMPT_ARGUMENTS, message));
        }
    }
    Ok(())
}

/// A value that the server completes, or else one that suits the name.
async fn guess(
    server: &mut Server,
    prompt: &Prompt,
    argument: &PromptArgument,
) -> Result<Value, Error> {
    if server
        .client()
        .await?
        .server_capabilities()
        .has("completions")
    {
        let params = json!({
            "ref": { "type": "ref/prompt", "name": prompt.name() },
            "argument": { "name": argument.name(), "value": "" },
        });
        let trial = server.send(Request::new(method::COMPLETE, params)).await?;
        let first = trial
            .result()
            .and_then(|result| result["completion"]["values"][0].as_str());
        if let Some(text) = first.filter(|text| !text.is_empty() && is_harmless(text)) {
            return Ok(text.into());
        }
    }
    Ok(text_for(argument.name()).into())
}
