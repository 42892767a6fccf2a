//! What a client or a server says about itself.

use serde_json::Value;

use super::{Task, object};
use crate::revision::Revision;

object! {
    /// Who a client or a server says it is.
    Implementation, "name" is_string
}

impl Implementation {
    /// A program of this name and version.
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Self {
        Self::empty()
            .with("name", name.into())
            .with("version", version.into())
    }

    name_title_and_description!();

    /// The program's version.
    pub fn version(&self) -> &str {
        object::text(&self.0, "version")
    }
}

object! {
    /// What a client or a server says it can do.
    Capabilities
}

impl Capabilities {
    /// No capabilities; add them with [`with`](Self::with).
    pub fn new() -> Self {
        Self::empty()
    }

    /// Whether a capability such as `tools`, or a part of one such as `resources.subscribe`, is
    /// declared.
    pub fn has(&self, name: &str) -> bool {
        let mut steps = name.split('.');
        let first = steps.next().and_then(|step| self.get(step));
        let found = first.and_then(|first| steps.try_fold(first, |value, step| value.get(step)));
        !matches!(found, None | Some(Value::Null | Value::Bool(false)))
    }

    /// The settings of the extension `name`, such as `io.modelcontextprotocol/ui`, if it is declared.
    pub fn extension(&self, name: &str) -> Option<&Value> {
        self.get("extensions")?
            .get(name)
            .filter(|settings| !settings.is_null())
    }

    /// The names of all extensions that are declared.
    pub fn extensions(&self) -> Vec<&str> {
        let all = self.get("extensions").and_then(Value::as_object);
        all.into_iter()
            .flatten()
            .map(|(name, _)| name.as_str())
            .collect()
    }

    /// Declares an extension. One that has no settings takes `json!({})`.
    #[must_use]
    pub fn with_extension(self, name: &str, settings: Value) -> Self {
        let all = self.get("extensions").and_then(Value::as_object);
        let mut all = all.cloned().unwrap_or_default();
        all.insert(name.to_owned(), settings);
        self.with("extensions", all)
    }

    /// Whether a server that declares these runs calls of tools as tasks in `revision`.
    pub fn has_tasks(&self, revision: Revision) -> bool {
        if revision.is_stateless() {
            return self.extension(Task::EXTENSION).is_some();
        }
        revision.has_core_tasks() && self.has("tasks.requests.tools.call")
    }
}

impl Default for Capabilities {
    fn default() -> Self {
        Self::new()
    }
}
