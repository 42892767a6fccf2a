//! `mcp-testkit describe`: shows what a server offers, for a person.

use clap::Args;
use mcp_testkit_client::{
    Client, Error, Party, RpcError,
    model::{Prompt, Resource, ResourceTemplate, Tool},
};
use mcp_testkit_core::text;
use serde_json::Value;

use crate::{
    failure::Failure,
    findings::Findings,
    output::print_text,
    signature::{Member, Signature, short},
    suggestions,
    target::TargetFlags,
};

/// A longer signature has a line for each argument, and a longer description is cut in a list.
const LINE_CHARS: usize = 116;
/// How many levels of objects are opened in a signature, and among the details of one tool.
const SIGNATURE_DEPTH: usize = 1;
const DETAILS_DEPTH: usize = 4;
const MAX_DETAIL_LINES: usize = 1000;
const MAX_DESCRIPTION_CHARS: usize = 4000;

/// The annotations that are shown when they are true.
const HINTS: &[(&str, &str)] = &[
    ("readOnlyHint", "read-only"),
    ("destructiveHint", "destructive"),
    ("idempotentHint", "idempotent"),
    ("openWorldHint", "open-world"),
];
/// The keywords that the details of an argument show beside its type.
const CONSTRAINTS: &[&str] = &[
    "format",
    "pattern",
    "minimum",
    "exclusiveMinimum",
    "maximum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
];

#[derive(Args)]
pub(crate) struct Describe {
    /// Show only this tool, with its whole description and those of its arguments
    tool: Option<String>,
    #[command(flatten)]
    target: TargetFlags,
}

impl Describe {
    pub(crate) async fn run(self) -> Result<(), Failure> {
        let findings = Findings::about(Party::Server);
        let outcome = self.describe(&findings).await;
        findings.judge(outcome, self.target.strict)
    }

    async fn describe(&self, findings: &Findings) -> Result<(), Failure> {
        let client = self
            .target
            .builder(findings)?
            .connect(self.target.target()?)
            .await?;
        let mut lines = Vec::new();
        let outcome = match &self.tool {
            Some(name) => add_one_tool(&client, name.trim(), &mut lines).await,
            None => add_server(&client, &mut lines).await.map_err(Failure::from),
        };
        client.close().await;
        // What was listed before a failure is still worth seeing.
        for line in lines {
            print_text(text::printable(
                &client.journal().masker().mask_known(&line),
            ))?;
        }
        outcome
    }
}

async fn add_server(client: &Client, lines: &mut Vec<String>) -> Result<(), Error> {
    let info = client.server_info();
    let name = info.map(|info| format!("{} {}", info.name(), info.version()));
    lines.push(name.unwrap_or("A server with no name".to_owned()));
    lines.push(format!(
        "Revision: {} over {}",
        client.revision(),
        client.transport()
    ));
    let capabilities = client.server_capabilities();
    lines.push(format!(
        "Capabilities: {}",
        capability_list(&capabilities.clone().into())
    ));
    if let Some(instructions) = client.instructions() {
        lines.push(format!("Instructions: {}", first_line(&instructions)));
    }
    if capabilities.has("tools") {
        add_list("Tools", &client.list_tools().await?, tool_lines, lines);
    }
    if capabilities.has("resources") {
        add_list(
            "Resources",
            &client.list_resources().await?,
            resource_lines,
            lines,
        );
        // Many servers with no templates do not know the method.
        match client.list_resource_templates().await {
            Err(Error::Rpc(error)) if error.code() == RpcError::METHOD_NOT_FOUND => {}
            templates => add_list("Resource templates", &templates?, template_lines, lines),
        }
    }
    if capabilities.has("prompts") {
        add_list(
            "Prompts",
            &client.list_prompts().await?,
            prompt_lines,
            lines,
        );
    }
    Ok(())
}

/// Each capability, with the options that it has switched on.
fn capability_list(capabilities: &Value) -> String {
    let mut shown = Vec::new();
    for (name, options) in capabilities.as_object().into_iter().flatten() {
        let options = options.as_object().into_iter().flatten();
        let options = Vec::from_iter(
            options
                .filter(|(_, it)| **it != false)
                .map(|(key, _)| key.as_str()),
        );
        shown.push(match options.is_empty() {
            true => name.clone(),
            false => format!("{name} ({})", options.join(", ")),
        });
    }
    if shown.is_empty() {
        return "none".to_owned();
    }
    shown.join(", ")
}

fn add_list<T>(title: &str, items: &[T], lines_of: fn(&T) -> Vec<String>, lines: &mut Vec<String>) {
    if !items.is_empty() {
        lines.extend([String::new(), format!("{title} ({})", items.len())]);
        lines.extend(
            items
                .iter()
                .flat_map(lines_of)
                .map(|line| format!("  {line}")),
        );
    }
}

fn tool_lines(tool: &Tool) -> Vec<String> {
    with_summary(signature_lines(tool), tool.description())
}

fn resource_lines(resource: &Resource) -> Vec<String> {
    let line = located(resource.uri(), resource.name(), resource.get("mimeType"));
    with_summary(vec![line], resource.description())
}

fn template_lines(template: &ResourceTemplate) -> Vec<String> {
    let line = located(
        template.uri_template(),
        template.name(),
        template.get("mimeType"),
    );
    with_summary(vec![line], template.description())
}

fn located(uri: &str, name: &str, media_type: Option<&Value>) -> String {
    match media_type.and_then(Value::as_str) {
        Some(media_type) => format!("{uri}  ({name}, {media_type})"),
        None => format!("{uri}  ({name})"),
    }
}

fn prompt_lines(prompt: &Prompt) -> Vec<String> {
    let arguments = prompt.arguments().into_iter();
    let arguments =
        arguments.map(|it| format!("{}{}", it.name(), if it.is_required() { "" } else { "?" }));
    with_summary(
        call_lines(prompt.name(), arguments.collect(), ""),
        prompt.description(),
    )
}

fn with_summary(mut lines: Vec<String>, description: Option<&str>) -> Vec<String> {
    let description = description.filter(|it| !it.trim().is_empty());
    lines.extend(description.map(|it| format!("    {}", first_line(it))));
    lines
}

fn first_line(whole: &str) -> String {
    let whole = whole.trim();
    let start = text::prefix(whole.lines().next().unwrap_or_default(), LINE_CHARS - 6);
    format!(
        "{start}{}",
        if start.len() < whole.len() { "…" } else { "" }
    )
}

fn signature_lines(tool: &Tool) -> Vec<String> {
    let input = tool.input_schema().unwrap_or(&Value::Null);
    let mut ending = String::new();
    if let Some(output) = tool.output_schema() {
        ending = format!(
            " -> {}",
            Signature::new(output).type_of(output, SIGNATURE_DEPTH)
        );
    }
    let annotations = tool.get("annotations").unwrap_or(&Value::Null);
    let hints = HINTS.iter().filter(|(key, _)| annotations[key] == true);
    let hints = Vec::from_iter(hints.map(|(_, word)| *word));
    if !hints.is_empty() {
        ending += &format!("  [{}]", hints.join(", "));
    }
    call_lines(
        tool.name(),
        Signature::new(input).member_list(input, SIGNATURE_DEPTH),
        &ending,
    )
}

/// `name(arguments)` and `ending`, on one line if they fit.
fn call_lines(name: &str, arguments: Vec<String>, ending: &str) -> Vec<String> {
    let line = format!("{name}({}){ending}", arguments.join(", "));
    if line.chars().count() <= LINE_CHARS || arguments.is_empty() {
        return vec![line];
    }
    let mut lines = vec![format!("{name}(")];
    lines.extend(arguments.iter().map(|argument| format!("  {argument},")));
    lines.push(format!("){ending}"));
    lines
}

async fn add_one_tool(client: &Client, name: &str, lines: &mut Vec<String>) -> Result<(), Failure> {
    let tools = client.list_tools().await?;
    let Some(tool) = tools.iter().find(|tool| tool.name() == name) else {
        return Err(Failure::check(text::printable(&suggestions::unknown_tool(
            name, &tools,
        ))));
    };
    lines.extend(signature_lines(tool));
    if let Some(description) = tool.description() {
        lines.push(String::new());
        lines.extend(description.trim().lines().map(str::to_owned));
    }
    for (title, schema) in [
        ("Arguments", tool.input_schema()),
        ("Result", tool.output_schema()),
    ] {
        let schema = schema.unwrap_or(&Value::Null);
        let signature = Signature::new(schema);
        let members = signature.members(schema);
        if !members.is_empty() {
            lines.extend([String::new(), title.to_owned()]);
            add_details(&signature, &members, 1, lines);
        }
    }
    Ok(())
}

/// Adds each member with its constraints and its description, and below it those that it holds.
fn add_details<'a>(
    signature: &Signature<'a>,
    members: &[Member<'a>],
    level: usize,
    lines: &mut Vec<String>,
) {
    let indent = "  ".repeat(level);
    for member in members {
        let constraints = CONSTRAINTS
            .iter()
            .filter_map(|key| Some(format!("{key} {}", short(member.schema.get(key)?))));
        let constraints = Vec::from_iter(constraints);
        let mut line = format!("{indent}{}", signature.member(member, 0));
        if !constraints.is_empty() {
            line += &format!("  ({})", constraints.join(", "));
        }
        lines.push(line);
        let description = member.schema["description"].as_str().unwrap_or_default();
        let description = text::prefix(description, MAX_DESCRIPTION_CHARS);
        lines.extend(
            description
                .trim()
                .lines()
                .map(|line| format!("{indent}    {line}")),
        );
        if level < DETAILS_DEPTH && lines.len() < MAX_DETAIL_LINES {
            add_details(
                signature,
                &signature.inner_members(member.schema),
                level + 1,
                lines,
            );
        }
    }
}
