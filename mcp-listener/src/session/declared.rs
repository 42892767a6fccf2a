//! The capabilities that the server declared to a client.

use mcp_testkit_core::model::{Capabilities, Change};

/// The capabilities that decide what may be sent, the most used first.
const NAMES: [&str; 10] = [
    "tools",
    "tasks.requests.tools.call",
    "resources",
    "prompts",
    "logging",
    "completions",
    "resources.subscribe",
    "tools.listChanged",
    "resources.listChanged",
    "prompts.listChanged",
];

/// What is needed of the server's capabilities, in a form that costs a call nothing to look up.
/// The default lacks nothing, and stands for capabilities that are not known.
#[derive(Clone, Copy, Default)]
pub(crate) struct Declared {
    is_missing: [bool; NAMES.len()],
}

impl Declared {
    pub(crate) fn of(capabilities: &Capabilities) -> Self {
        Self {
            is_missing: NAMES.map(|name| !capabilities.has(name)),
        }
    }

    pub(crate) fn lacks(self, capability: &str) -> bool {
        let index = NAMES.iter().position(|name| *name == capability);
        index.is_some_and(|index| self.is_missing[index])
    }

    /// Whether the server may announce `change`.
    pub(crate) fn covers(self, change: &Change) -> bool {
        !self.lacks(match change {
            Change::Tools => "tools.listChanged",
            Change::Prompts => "prompts.listChanged",
            Change::Resources => "resources.listChanged",
            _ => "resources.subscribe",
        })
    }
}
