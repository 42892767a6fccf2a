//! The one way in which a call that a person wrote down is made.
//!
//! Steps, actions, paths, load tests and the command line all go through the same stages:
//!
//! 1. Where the text has placeholders, [`variables::Variables`] fills them in.
//! 2. [`Operation::new`] checks the method and the name, and chooses what to send.
//! 3. [`Operation::prepare`] turns the arguments into JSON, by the tool's schema if that matters.
//! 4. [`PreparedOperation::send`] makes the call.
//!
//! A load test repeats one call, so its `template` keeps all that it can of the first three.

pub(crate) mod prepared;
#[cfg(feature = "load")]
pub(crate) mod template;
pub(crate) mod variables;

use std::sync::OnceLock;

use mcp_testkit_core::{RawJson, model::Tool};

use super::{Client, arguments::Arguments};
use crate::error::Error;
use prepared::{Output, PreparedOperation, Request};

/// A call as a person writes it down: a method, a name or URI, and [`Arguments`].
///
/// ```
/// use mcp_testkit_client::{Arguments, Operation};
///
/// let arguments = Arguments::parse(["message=hello"]).unwrap();
/// let operation = Operation::new("tools/call", Some("echo"), arguments);
/// assert!(operation.is_ok());
/// ```
#[derive(Debug, Clone)]
pub struct Operation {
    request: Request,
    input: Input,
}

/// The arguments of an operation, in the form in which they were given.
#[derive(Debug, Clone)]
enum Input {
    /// Text written as `name=value`, whose types depend on what is called.
    Text(Arguments),
    /// A JSON object, which is sent as it is.
    Json(RawJson),
}

impl Operation {
    /// Checks that the method has the name that it needs. For a method that the client has no
    /// typed call for, the arguments are its `params`.
    ///
    /// # Errors
    ///
    /// If the method needs a name and has none, or cannot take these arguments.
    pub fn new(method: &str, name: Option<&str>, arguments: Arguments) -> Result<Self, Error> {
        let method = method.trim();
        let request = Request::new(method, name.unwrap_or_default().trim())?;
        if matches!(request, Request::ReadResource { .. }) && !arguments.is_empty() {
            return Err(Error::usage(format_args!("{method} takes no arguments")));
        }
        if !matches!(
            request,
            Request::CallTool { .. } | Request::GetPrompt { .. }
        ) {
            arguments.check(None)?;
        }
        Ok(Self {
            request,
            input: Input::Text(arguments),
        })
    }

    /// Like [`new`](Self::new), with arguments that are a JSON object and are sent as they are.
    ///
    /// # Errors
    ///
    /// As `new`, and if the arguments are no object.
    pub fn with_json(method: &str, name: Option<&str>, arguments: RawJson) -> Result<Self, Error> {
        let method = method.trim();
        let request = Request::new(method, name.unwrap_or_default().trim())?;
        if matches!(request, Request::ReadResource { .. }) {
            return Err(Error::usage(format_args!("{method} takes no arguments")));
        }
        if !arguments.is_object() {
            return Err(Error::usage("the arguments must be a JSON object"));
        }
        Ok(Self {
            request,
            input: Input::Json(arguments),
        })
    }

    /// A call of the tool `name` with arguments that are already a JSON object.
    pub(crate) fn call_tool(name: &str, arguments: RawJson) -> Self {
        Self {
            request: Request::CallTool { name: name.into() },
            input: Input::Json(arguments),
        }
    }

    /// A request with these `params`, whatever its method.
    #[cfg(feature = "scenario")]
    pub(crate) fn request(method: &str, params: RawJson) -> Self {
        Self {
            request: Request::Other {
                method: method.into(),
            },
            input: Input::Json(params),
        }
    }

    /// Runs the operation, and gives the result as JSON. A list has all its pages.
    ///
    /// # Errors
    ///
    /// If an argument does not fit the tool's schema as it is written, and as the [`Client`]'s own
    /// method does.
    pub async fn run(&self, client: &Client) -> Result<RawJson, Error> {
        Ok(self.execute(client).await?.json)
    }

    /// Like [`run`](Self::run), but gives all that is known of the result.
    pub(crate) async fn execute(&self, client: &Client) -> Result<Output, Error> {
        let prepared = self.prepare(client, &ToolCache::default()).await?;
        prepared.send(client).await
    }

    /// Turns the arguments into the JSON that is sent.
    async fn prepare(
        &self,
        client: &Client,
        cache: &ToolCache,
    ) -> Result<PreparedOperation, Error> {
        let arguments = match (&self.input, &self.request) {
            (Input::Json(json), _) => json.clone(),
            (Input::Text(text), Request::CallTool { name }) if text.depend_on_a_schema() => {
                let tool = cache.get_or_fetch(client, name).await?;
                text.check(tool)?;
                match tool {
                    Some(tool) => text.for_tool(tool),
                    None => text.to_json(),
                }
            }
            (Input::Text(text), Request::GetPrompt { .. }) => text.for_prompt(),
            (Input::Text(text), _) => text.to_json(),
        };
        Ok(PreparedOperation::new(self.request.clone(), arguments))
    }
}

/// The definition of the one tool that an operation calls, kept after it was first fetched.
#[derive(Default)]
struct ToolCache {
    /// It holds `None` if the server did not list the tool.
    tool: OnceLock<Option<Tool>>,
}

impl ToolCache {
    async fn get_or_fetch(&self, client: &Client, name: &str) -> Result<Option<&Tool>, Error> {
        if let Some(tool) = self.tool.get() {
            return Ok(tool.as_ref());
        }
        // This future is large and seldom runs, so it is kept out of the caller's.
        let fetched = match Box::pin(client.tool(name)).await {
            Ok(tool) => tool,
            // A server that will not list its tools may still run them.
            Err(error) if error.is_from_server() => None,
            Err(error) => return Err(error),
        };
        Ok(self.tool.get_or_init(|| fetched).as_ref())
    }
}
