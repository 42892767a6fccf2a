//! The four built-in actions. They connect, list tools, call a tool and disconnect.

use async_trait::async_trait;
use mcp_testkit_core::{
    RawJson, TransportKind, method,
    model::{Listed, Tool},
};

use super::{
    action::Action,
    context::Context,
    parameters::{Parameter, Values},
    sample::Sample,
};
use crate::{
    client::{Arguments, operation::Operation},
    error::Error,
    form,
    target::{Command, Target, parse_url},
};

/// Where a host's menu shows these actions.
const DISPLAY_PATH: &str = "MCP";

/// The name of the action that connects.
pub(crate) const CONNECT: &str = "MCP_CONNECT";

pub(super) struct Connect;

#[async_trait]
impl Action for Connect {
    fn name(&self) -> &str {
        CONNECT
    }

    fn display_path(&self) -> &str {
        DISPLAY_PATH
    }

    fn description(&self) -> &str {
        "Connects to an MCP server and keeps the client, closing any earlier one."
    }

    fn parameters(&self) -> Vec<Parameter> {
        vec![
            Parameter::new("type", "The transport: http, sse or stdio.").with_default("http"),
            Parameter::new("url", "The server's URL, for http and sse."),
            Parameter::new("header", "An HTTP header, as Name: value.").repeatable(),
            Parameter::new("command", "The program that starts the server, for stdio."),
            Parameter::new("arguments", "One argument of that program.").repeatable(),
            Parameter::new("timeout", "How long connecting may take, in milliseconds.")
                .with_default("10000"),
            Parameter::new(
                "env",
                "An environment variable of the server's program, as NAME=value.",
            )
            .repeatable(),
        ]
    }

    async fn run(&self, context: &mut Context, values: &Values) -> Result<Sample, Error> {
        // A mistake in the values must not leave later actions with the earlier server either.
        context.disconnect().await;
        let kind = values.require("type")?;
        let transport = kind.parse().map_err(|_| {
            Error::usage(format_args!(
                "Unsupported connection type {kind:?}. Use http, sse or stdio."
            ))
        })?;
        let timeout = form::timeout(values.require("timeout")?)?;
        let target = match transport {
            TransportKind::Stdio => command_target(values)?,
            _ => url_target(values)?,
        };
        let builder = context
            .builder()
            .transport(transport)
            .connect_timeout(timeout);
        let client = context.connect_with(builder, target).await?;
        let content = format!(
            "MCP client connected over {transport}, in revision {}.",
            client.revision()
        );
        Ok(Sample::success(content))
    }
}

fn command_target(values: &Values) -> Result<Target, Error> {
    let Some(program) = values.get("command") else {
        return Err(Error::usage(
            "The type stdio needs the parameter \"command\": the program that starts the server.",
        ));
    };
    let arguments = values.all("arguments").filter_map(form::non_blank);
    let mut command = Command::new(program).args(arguments);
    for variable in values.all("env").filter_map(form::non_blank) {
        match variable.split_once('=') {
            Some((name, value)) if !name.trim().is_empty() => {
                command = command.env(name.trim(), value)
            }
            // It is not quoted, since it may be a secret alone.
            _ => {
                return Err(Error::usage(
                    "A value of \"env\" is not written as NAME=value.",
                ));
            }
        }
    }
    Ok(command.into())
}

fn url_target(values: &Values) -> Result<Target, Error> {
    let mut target = Target::from(parse_url(values.get("url").unwrap_or_default())?);
    for header in values.all("header").filter_map(form::non_blank) {
        let Some((name, value)) = header.split_once(':') else {
            return Err(Error::usage(
                "A header has no colon. Write it as Name: value.",
            ));
        };
        target = target.with_header(name, value);
    }
    Ok(target)
}

pub(super) struct ToolList;

#[async_trait]
impl Action for ToolList {
    fn name(&self) -> &str {
        "MCP_TOOL_LIST"
    }

    fn display_path(&self) -> &str {
        DISPLAY_PATH
    }

    fn description(&self) -> &str {
        "Lists the server's tools as JSON."
    }

    async fn run(&self, context: &mut Context, _: &Values) -> Result<Sample, Error> {
        let operation = Operation::new(method::LIST_TOOLS, None, Arguments::default())?;
        let result = operation.run(context.client()?).await?;
        let tools = result.get(Tool::FIELD);
        Ok(Sample::success(
            tools.as_ref().map_or("[]", RawJson::as_str),
        ))
    }
}

pub(super) struct ToolCall;

#[async_trait]
impl Action for ToolCall {
    fn name(&self) -> &str {
        "MCP_TOOL_CALL"
    }

    fn display_path(&self) -> &str {
        DISPLAY_PATH
    }

    fn description(&self) -> &str {
        "Calls a tool, and gives its text content."
    }

    fn parameters(&self) -> Vec<Parameter> {
        vec![
            Parameter::new("tool", "The name of the tool to call.").required(),
            Parameter::new(
                "arguments",
                "The tool's arguments as a JSON object. Leave it out for none.",
            ),
        ]
    }

    async fn run(&self, context: &mut Context, values: &Values) -> Result<Sample, Error> {
        let client = context.client()?;
        let arguments = match values.all("arguments").next() {
            Some(text) => parse_arguments(text)?,
            None => RawJson::EMPTY_OBJECT,
        };
        let operation = Operation::call_tool(values.require("tool")?, arguments);
        let output = operation.execute(client).await?;
        Ok(Sample::success(output.text()).with_bytes(output.size()))
    }
}

/// Reads a tool's arguments, which must be a JSON object.
fn parse_arguments(text: &str) -> Result<RawJson, Error> {
    const ADVICE: &str = "Write a JSON object, such as {\"message\": \"hello\"}, \
                          or remove the parameter to send none.";
    if text.trim().is_empty() {
        return Err(Error::usage(format_args!(
            "The tool call arguments are empty. {ADVICE}"
        )));
    }
    let problem = match text
        .trim_start_matches('\u{feff}')
        .trim()
        .parse::<RawJson>()
    {
        Ok(json) if json.is_object() => return Ok(json),
        Ok(_) => "they are not an object".to_owned(),
        Err(_) if text.contains(['“', '”']) => "they have curly quotes".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(Error::usage(format_args!(
        "Invalid tool call arguments: {problem}. {ADVICE}"
    )))
}

pub(super) struct Disconnect;

#[async_trait]
impl Action for Disconnect {
    fn name(&self) -> &str {
        "MCP_DISCONNECT"
    }

    fn display_path(&self) -> &str {
        DISPLAY_PATH
    }

    fn description(&self) -> &str {
        "Closes the virtual user's client."
    }

    async fn run(&self, context: &mut Context, _: &Values) -> Result<Sample, Error> {
        if !context.disconnect().await {
            return Ok(Sample::success(
                "No MCP client found. Already disconnected.",
            ));
        }
        Ok(Sample::success("MCP client disconnected."))
    }
}
