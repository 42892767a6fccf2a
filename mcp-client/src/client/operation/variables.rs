//! The values of the `{{ }}` placeholders in a call.

use std::borrow::Cow;

use mcp_testkit_core::{RawJson, json::template};

/// What the placeholders stand for in one iteration of one virtual user.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Variables {
    pub(crate) user: usize,
    pub(crate) iteration: u64,
}

impl Variables {
    /// The value of the placeholder `name`, if there is such a variable.
    pub(crate) fn get(&self, name: &str) -> Option<RawJson> {
        match name {
            "user" => RawJson::encode(&self.user).ok(),
            "iteration" => RawJson::encode(&self.iteration).ok(),
            _ => None,
        }
    }

    /// `text` with the variables filled in. Any other placeholder stays as it is written.
    pub(crate) fn fill<'a>(&self, text: &'a str) -> Cow<'a, str> {
        template::fill_text(text, |name| self.get(name))
    }

    /// Whether `text` has a placeholder for one of the variables.
    #[cfg(feature = "load")]
    pub(super) fn occur_in(&self, text: &str) -> bool {
        template::names_in_text(text).any(|name| self.get(name).is_some())
    }

    /// The names of the placeholders in `text` that stand for no variable.
    #[cfg(feature = "load")]
    pub(crate) fn unknown_in<'a>(&self, text: &'a str) -> impl Iterator<Item = &'a str> {
        template::names_in_text(text).filter(|name| self.get(name).is_none())
    }
}
