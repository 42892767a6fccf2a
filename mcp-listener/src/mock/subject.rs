//! The method, and the tool, resource or prompt, that a mock is for.

use std::{collections::BTreeMap, fmt};

use mcp_testkit_core::{
    method,
    model::{Change, Prompt, Resource, ResourceTemplate, Tool},
};

use crate::{call::Call, matchers::UriTemplate};

/// What a mock is for.
#[derive(Debug, Clone)]
pub(crate) enum Subject {
    Any,
    Method(String),
    Tool(Tool),
    Resource(Resource),
    Template {
        pattern: UriTemplate,
        definition: ResourceTemplate,
    },
    Prompt(Prompt),
}

impl Subject {
    /// The one method that it is for.
    pub(crate) fn method(&self) -> Option<&str> {
        match self {
            Self::Any => None,
            Self::Method(method) => Some(method),
            Self::Tool(_) => Some(method::CALL_TOOL),
            Self::Resource(_) | Self::Template { .. } => Some(method::READ_RESOURCE),
            Self::Prompt(_) => Some(method::GET_PROMPT),
        }
    }

    /// The one name or URI that it is for.
    pub(crate) fn name(&self) -> Option<&str> {
        match self {
            Self::Tool(tool) => Some(tool.name()),
            Self::Resource(resource) => Some(resource.uri()),
            Self::Prompt(prompt) => Some(prompt.name()),
            Self::Any | Self::Method(_) | Self::Template { .. } => None,
        }
    }

    /// What subscribers are told when it comes, goes or changes.
    pub(super) fn changes(&self) -> Vec<Change> {
        match self {
            Self::Tool(_) => vec![Change::Tools],
            Self::Prompt(_) => vec![Change::Prompts],
            Self::Template { .. } => vec![Change::Resources],
            Self::Resource(resource) => vec![Change::Resources, Change::resource(resource.uri())],
            Self::Method(name) => match name.as_str() {
                method::LIST_TOOLS => vec![Change::Tools],
                method::LIST_PROMPTS => vec![Change::Prompts],
                method::LIST_RESOURCES | method::LIST_RESOURCE_TEMPLATES => vec![Change::Resources],
                _ => Vec::new(),
            },
            Self::Any => Vec::new(),
        }
    }

    pub(super) fn allows_method(&self, method: &str) -> bool {
        self.method().is_none_or(|own| own == method)
    }

    /// Whether the call is one of those that it is for. Only `Method` covers a notification.
    pub(super) fn covers(&self, call: &Call) -> bool {
        if !self.allows_method(call.method()) {
            return false;
        }
        match self {
            Self::Method(_) => true,
            _ if call.is_notification() => false,
            Self::Any => true,
            Self::Template { pattern, .. } => call
                .name()
                .is_some_and(|uri| pattern.variables(uri).is_some()),
            Self::Tool(_) | Self::Resource(_) | Self::Prompt(_) => self.name() == call.name(),
        }
    }

    /// The values of a resource template's variables in the call's URI. Other subjects have none.
    pub(crate) fn variables(&self, call: &Call) -> BTreeMap<String, String> {
        match (self, call.name()) {
            (Self::Template { pattern, .. }, Some(uri)) => {
                pattern.variables(uri).unwrap_or_default()
            }
            _ => BTreeMap::new(),
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("any request"),
            Self::Method(method) => write!(f, "method {method:?}"),
            Self::Tool(tool) => write!(f, "tool {:?}", tool.name()),
            Self::Resource(resource) => write!(f, "resource {:?}", resource.uri()),
            Self::Template { pattern, .. } => write!(f, "resource template {:?}", pattern.as_str()),
            Self::Prompt(prompt) => write!(f, "prompt {:?}", prompt.name()),
        }
    }
}
