//! The protocol's requests, with typed parameters and results.

use mcp_testkit_core::{
    RawJson,
    json::ObjectWriter,
    method,
    model::{
        CallToolResult, CompleteParams, CompleteResult, GetPromptResult, Listed, Page, Prompt,
        ReadResourceResult, Resource, ResourceTemplate, Tool,
    },
};
use serde::{Serialize, de::DeserializeOwned};

use super::Client;
use crate::{
    error::Error,
    protocol::{judge::results, lists, requests},
};

/// Writes the user's `value` as JSON. Gives `None` if it is null, as `()` is.
pub(super) fn encode(value: impl Serialize) -> Result<Option<RawJson>, Error> {
    let json = RawJson::encode(&value).map_err(|error| {
        Error::usage(format_args!("the value cannot be written as JSON: {error}"))
    })?;
    if json.is_null() {
        return Ok(None);
    }
    Ok(Some(json))
}

/// The parameters that call a tool or get a prompt.
pub(super) fn name_and_arguments(name: &str, arguments: impl Serialize) -> Result<RawJson, Error> {
    const KEYS_AND_PUNCTUATION_BYTES: usize = 32;
    let arguments = encode(arguments)?.unwrap_or(RawJson::EMPTY_OBJECT);
    let capacity = name.len() + arguments.as_str().len() + KEYS_AND_PUNCTUATION_BYTES;
    Ok(ObjectWriter::with_capacity(capacity)
        .string("name", name)
        .raw("arguments", &arguments)
        .finish())
}

impl Client {
    /// Calls a tool. The arguments are anything that serializes to an object, or `()` for none.
    ///
    /// If the server runs the call as a task, this follows it to its result within the timeout, and
    /// dropping the future cancels it.
    ///
    /// # Errors
    ///
    /// With [`Error::Tool`] if the result says that the tool failed. Also if the server refuses,
    /// the connection fails, or no answer comes in time.
    pub async fn call_tool(
        &self,
        name: &str,
        arguments: impl Serialize,
    ) -> Result<CallToolResult, Error> {
        let (result, _) = self.call_tool_raw(name, arguments).await?;
        Ok(result)
    }

    /// Calls a tool, and [decodes](CallToolResult::decode) its result as a `T`.
    ///
    /// # Errors
    ///
    /// As [`call_tool`](Self::call_tool), and with [`Error::Other`] if the result is no `T`.
    pub async fn call_tool_as<T: DeserializeOwned>(
        &self,
        name: &str,
        arguments: impl Serialize,
    ) -> Result<T, Error> {
        let result = self.call_tool(name, arguments).await?;
        Ok(result.decode_masking(self.journal().masker())?)
    }

    /// Like [`call_tool`](Self::call_tool), but also gives the result as it came, with its numbers
    /// and the order of its keys.
    pub(crate) async fn call_tool_raw(
        &self,
        name: &str,
        arguments: impl Serialize,
    ) -> Result<(CallToolResult, RawJson), Error> {
        let params = name_and_arguments(name, arguments)?;
        let raw = requests::call_tool(self.connection(), params, &self.options).await?;
        Ok((self.tool_result(&raw)?, raw))
    }

    /// Reads a tool's result. One that says that the tool failed is an error.
    pub(super) fn tool_result(&self, raw: &RawJson) -> Result<CallToolResult, Error> {
        let result: CallToolResult =
            results::decode(self.connection().judge(), method::CALL_TOOL, raw)?;
        if result.is_error() {
            // The error may quote our credentials, and is shown by code that has no masker.
            let masker = self.journal().masker().without_built_in_rules();
            return Err(Error::Tool(
                masker.mask_json(raw).decode().unwrap_or(result),
            ));
        }
        Ok(result)
    }

    /// Reads a resource.
    ///
    /// # Errors
    ///
    /// If the server refuses, the connection fails, or no answer comes in time; see [`Error`].
    pub async fn read_resource(&self, uri: &str) -> Result<ReadResourceResult, Error> {
        let params = ObjectWriter::new().string("uri", uri).finish();
        self.typed(method::READ_RESOURCE, params).await
    }

    /// Gets a prompt. The arguments are an object of strings, or `()` for none.
    ///
    /// # Errors
    ///
    /// If the server refuses, the connection fails, or no answer comes in time; see [`Error`].
    pub async fn get_prompt(
        &self,
        name: &str,
        arguments: impl Serialize,
    ) -> Result<GetPromptResult, Error> {
        let params = name_and_arguments(name, arguments)?;
        self.typed(method::GET_PROMPT, params).await
    }

    /// Asks for completions of an argument.
    ///
    /// # Errors
    ///
    /// If the server refuses, the connection fails, or no answer comes in time; see [`Error`].
    pub async fn complete(&self, params: CompleteParams) -> Result<CompleteResult, Error> {
        self.typed(method::COMPLETE, params.into()).await
    }

    /// Checks that the server answers. The stateless era has no `ping`, so there it is
    /// `server/discover`.
    ///
    /// # Errors
    ///
    /// If the server refuses, the connection fails, or no answer comes in time; see [`Error`].
    pub async fn ping(&self) -> Result<(), Error> {
        let method = if self.revision().has_method(method::PING) {
            method::PING
        } else {
            method::DISCOVER
        };
        self.request(method, ()).await?;
        Ok(())
    }

    /// Lists the tools, from all pages.
    ///
    /// # Errors
    ///
    /// If the server refuses, the connection fails, or no answer comes in time; see [`Error`].
    pub async fn list_tools(&self) -> Result<Vec<Tool>, Error> {
        lists::all(self.connection(), &self.options).await
    }

    /// Lists the resources, from all pages.
    ///
    /// # Errors
    ///
    /// If the server refuses, the connection fails, or no answer comes in time; see [`Error`].
    pub async fn list_resources(&self) -> Result<Vec<Resource>, Error> {
        lists::all(self.connection(), &self.options).await
    }

    /// Lists the resource templates, from all pages.
    ///
    /// # Errors
    ///
    /// If the server refuses, the connection fails, or no answer comes in time; see [`Error`].
    pub async fn list_resource_templates(&self) -> Result<Vec<ResourceTemplate>, Error> {
        lists::all(self.connection(), &self.options).await
    }

    /// Lists the prompts, from all pages.
    ///
    /// # Errors
    ///
    /// If the server refuses, the connection fails, or no answer comes in time; see [`Error`].
    pub async fn list_prompts(&self) -> Result<Vec<Prompt>, Error> {
        lists::all(self.connection(), &self.options).await
    }

    /// Fetches one page of a list. `client.list_page::<Tool>(None)` is the first page of tools.
    ///
    /// # Errors
    ///
    /// If the server refuses, the connection fails, or no answer comes in time; see [`Error`].
    pub async fn list_page<T: Listed>(&self, cursor: Option<&str>) -> Result<Page<T>, Error> {
        lists::page(self.connection(), cursor, &self.options).await
    }

    /// Gives one tool's definition, from the list as it was last fetched, or else from a new one.
    ///
    /// # Errors
    ///
    /// If the server refuses, the connection fails, or no answer comes in time; see [`Error`].
    pub async fn tool(&self, name: &str) -> Result<Option<Tool>, Error> {
        self.look_at_tool(name, |tool| tool.cloned()).await
    }

    /// Like [`tool`](Self::tool), without making a copy of the definition.
    pub(crate) async fn look_at_tool<T>(
        &self,
        name: &str,
        look: impl FnOnce(Option<&Tool>) -> T,
    ) -> Result<T, Error> {
        let known = lists::known_tool(self.connection(), name, &self.options).await?;
        Ok(look(known.as_ref().map(|tool| tool.definition())))
    }

    async fn typed<T: DeserializeOwned>(&self, method: &str, params: RawJson) -> Result<T, Error> {
        let connection = self.connection();
        let result = requests::request(connection, method, Some(params), &self.options).await?;
        results::decode(connection.judge(), method, &result)
    }
}
