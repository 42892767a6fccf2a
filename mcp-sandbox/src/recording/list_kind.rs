//! The four lists of a server, handled alike as plain JSON.

use mcp_testkit_client::{Client, Error, RawJson, RpcError};
use mcp_testkit_core::{
    method::{self, Method},
    model::{Listed, Prompt, Resource, ResourceTemplate, Tool},
};

/// Which of the [`Listed`] types is meant, as a value. The variants are in the order of the file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum ListKind {
    Tool,
    Resource,
    Template,
    Prompt,
}

/// One list, as the server gave it.
pub(crate) struct FetchedList {
    pub(crate) kind: ListKind,
    pub(crate) items: Vec<RawJson>,
}

impl ListKind {
    pub(crate) const ALL: [Self; 4] = [Self::Tool, Self::Resource, Self::Template, Self::Prompt];

    /// The kind that `method` lists.
    pub(crate) fn listed_by(method: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|kind| kind.list_method() == method)
    }

    /// The kind of item that `method` uses by name.
    pub(crate) fn called_by(method: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|kind| kind.call_method() == Some(method))
    }

    /// The key under which a mock names an item of this kind.
    pub(crate) fn mock_key(self) -> &'static str {
        match self {
            Self::Tool => "tool",
            Self::Resource => "resource",
            Self::Template => "resourceTemplate",
            Self::Prompt => "prompt",
        }
    }

    /// The key of the list, both in a file and in a result.
    pub(crate) fn list_key(self) -> &'static str {
        match self {
            Self::Tool => Tool::FIELD,
            Self::Resource => Resource::FIELD,
            Self::Template => ResourceTemplate::FIELD,
            Self::Prompt => Prompt::FIELD,
        }
    }

    fn list_method(self) -> &'static str {
        match self {
            Self::Tool => Tool::METHOD,
            Self::Resource => Resource::METHOD,
            Self::Template => ResourceTemplate::METHOD,
            Self::Prompt => Prompt::METHOD,
        }
    }

    /// The capability of a server that has such items.
    pub(super) fn capability(self) -> &'static str {
        let method = Method::find(self.list_method());
        method
            .and_then(|method| method.capability)
            .unwrap_or_default()
    }

    /// The method that uses one item by name. No request names a template.
    pub(crate) fn call_method(self) -> Option<&'static str> {
        match self {
            Self::Tool => Some(method::CALL_TOOL),
            Self::Resource => Some(method::READ_RESOURCE),
            Self::Template => None,
            Self::Prompt => Some(method::GET_PROMPT),
        }
    }

    /// The name, URI or template of a definition. A file may give that string alone.
    pub(crate) fn name_of(self, definition: &RawJson) -> String {
        // A definition has its name under the same key as a request for it.
        let key = self
            .call_method()
            .and_then(method::run_name_key)
            .unwrap_or("uriTemplate");
        let name = definition.get(key).unwrap_or_else(|| definition.clone());
        name.string().unwrap_or_default().into_owned()
    }

    /// Fetches all pages of the list.
    pub(crate) async fn fetch(self, client: &Client) -> Result<Vec<RawJson>, Error> {
        fn to_raw(items: Vec<impl Into<RawJson>>) -> Vec<RawJson> {
            items.into_iter().map(Into::into).collect()
        }
        match self {
            Self::Tool => client.list_tools().await.map(to_raw),
            Self::Resource => client.list_resources().await.map(to_raw),
            Self::Template => client.list_resource_templates().await.map(to_raw),
            Self::Prompt => client.list_prompts().await.map(to_raw),
        }
    }

    /// Fetches the list, which is empty if the server does not offer it.
    pub(super) async fn fetch_if_offered(self, client: &Client) -> Result<Vec<RawJson>, Error> {
        if !client.server_capabilities().has(self.capability()) {
            return Ok(Vec::new());
        }
        match self.fetch(client).await {
            Err(Error::Rpc(error)) if error.code() == RpcError::METHOD_NOT_FOUND => Ok(Vec::new()),
            outcome => outcome,
        }
    }
}

/// Fetches every list. One that the server does not offer is empty.
pub(crate) async fn fetch_all(client: &Client) -> Result<Vec<FetchedList>, Error> {
    let mut lists = Vec::new();
    for kind in ListKind::ALL {
        let items = kind.fetch_if_offered(client).await?;
        lists.push(FetchedList { kind, items });
    }
    Ok(lists)
}
