//! The tools, resources and prompts that the mounted mocks define.

use std::collections::HashMap;

use mcp_testkit_core::model::{
    Listed, MirroredParam, Prompt, Resource, ResourceTemplate, TaskSupport, Tool,
};

#[cfg(feature = "schema")]
use super::schema_cache::SchemaCache;
use super::subject::Subject;

/// What the lists and capabilities are derived from. It is rebuilt when the mocks change.
#[derive(Default)]
pub(crate) struct Definitions {
    pub(crate) tools: List<Tool>,
    pub(crate) resources: List<Resource>,
    pub(crate) templates: List<ResourceTemplate>,
    pub(crate) prompts: List<Prompt>,
    /// The methods that are mocked as a whole.
    pub(crate) methods: Vec<String>,
    /// Whether a mock takes every method.
    pub(crate) has_catch_all: bool,
    /// Whether a mock is known to answer with a task.
    pub(crate) has_task_replies: bool,
    /// What the replies of each such tool need it to say about tasks.
    task_support: HashMap<String, TaskSupport>,
    has_tool_with_tasks: bool,
    /// For each tool that has any, the arguments that a stateless request repeats in headers.
    pub(crate) mirrored_params: HashMap<String, Vec<MirroredParam>>,
    #[cfg(feature = "schema")]
    pub(crate) schemas: SchemaCache,
}

impl Definitions {
    pub(crate) fn has_resources(&self) -> bool {
        !self.resources.items.is_empty() || !self.templates.items.is_empty()
    }

    /// Whether a client needs to be told of tasks.
    pub(crate) fn has_tasks(&self) -> bool {
        self.has_task_replies || self.has_tool_with_tasks
    }

    /// `tool` as 2025-11-25 lists it. What its own definition says about tasks comes first.
    pub(crate) fn with_task_support(&self, tool: Tool) -> Tool {
        match self.task_support.get(tool.name()) {
            Some(support) if tool.get("execution").is_none() => tool.with_task_support(*support),
            _ => tool,
        }
    }

    /// Notes a mock for `subject` whose replies need this `support`.
    pub(super) fn add_task_replies(&mut self, subject: &Subject, support: TaskSupport) {
        self.has_task_replies = true;
        let names = match subject {
            Subject::Tool(tool) => vec![tool.name()],
            // Such a mock may take the call of any tool, or of only some.
            _ => self.tools.items.iter().map(Tool::name).collect(),
        };
        let support = if subject.name().is_some() {
            support
        } else {
            TaskSupport::Optional
        };
        for name in names {
            let known = self.task_support.entry(name.to_owned()).or_insert(support);
            *known = support.max(*known);
        }
    }

    /// Each subject comes with whether it was mounted as an override.
    pub(super) fn of<'a>(subjects: impl Iterator<Item = (&'a Subject, bool)>) -> Self {
        let mut all = Self::default();
        for (subject, overrides) in subjects {
            match subject {
                Subject::Any => all.has_catch_all = true,
                Subject::Method(method) => all.methods.push(method.clone()),
                Subject::Tool(tool) => all.tools.add(tool, overrides),
                Subject::Resource(resource) => all.resources.add(resource, overrides),
                Subject::Template { definition, .. } => all.templates.add(definition, overrides),
                Subject::Prompt(prompt) => all.prompts.add(prompt, overrides),
            }
        }
        for tool in &all.tools.items {
            all.has_tool_with_tasks |= tool.task_support() != TaskSupport::Forbidden;
            // A tool with invalid annotations stays listed, so that a client can be tried on it.
            if let Ok(params) = MirroredParam::of(tool)
                && !params.is_empty()
            {
                all.mirrored_params.insert(tool.name().to_owned(), params);
            }
        }
        all
    }
}

/// The definitions of one kind, in the order of mounting, with one for each name.
pub(crate) struct List<T> {
    pub(crate) items: Vec<T>,
    index_by_name: HashMap<String, usize>,
}

impl<T: Listed + PartialEq + From<String>> List<T> {
    /// Of several definitions of one thing, the first that is more than a bare name counts,
    /// unless such a one overrides it.
    fn add(&mut self, item: &T, overrides: bool) {
        let name = item.key().to_owned();
        if let Some(&index) = self.index_by_name.get(&name) {
            let bare = T::from(name);
            if self.items[index] == bare || (overrides && *item != bare) {
                self.items[index] = item.clone();
            }
        } else {
            self.index_by_name.insert(name, self.items.len());
            self.items.push(item.clone());
        }
    }

    pub(crate) fn get(&self, name: &str) -> Option<&T> {
        self.items.get(*self.index_by_name.get(name)?)
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            index_by_name: HashMap::new(),
        }
    }
}
