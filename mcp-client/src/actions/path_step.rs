//! One step of a path.

use std::{fmt, sync::Arc};

use mcp_testkit_core::json::{FileError, Node};

use super::{context::Context, parameters::NamedValue, registry::Actions, sample::Sample};
use crate::{client::operation::variables::Variables, error::Error};

/// One action of a [`Path`](super::Path), with its values.
#[derive(Clone)]
#[must_use]
pub struct PathStep {
    pub(crate) action: String,
    pub(crate) label: Arc<str>,
    /// The value of the parameter `tool`, by which a report tells steps apart.
    #[cfg_attr(
        not(feature = "scenario"),
        allow(dead_code, reason = "only the reports of scenarios name tools")
    )]
    pub(crate) tool: Option<Arc<str>>,
    values: Vec<NamedValue>,
    /// The file and line, if the step was read from a file.
    location: Option<String>,
    #[cfg_attr(
        not(feature = "scenario"),
        allow(dead_code, reason = "only the reports of scenarios have lines")
    )]
    pub(crate) line: Option<usize>,
}

impl PathStep {
    /// A step that runs the action of this name.
    pub fn new(action: &str) -> Self {
        let action = action.trim();
        Self {
            action: action.to_owned(),
            label: action.into(),
            tool: None,
            values: Vec::new(),
            location: None,
            line: None,
        }
    }

    /// Gives a parameter a value. Call it again for each value of a repeatable parameter.
    pub fn with(mut self, name: &str, value: impl Into<String>) -> Self {
        let value = value.into();
        if name.trim().eq_ignore_ascii_case("tool") {
            self.tool = Some(value.trim().into());
        }
        self.values.push(NamedValue::new(name, value));
        self
    }

    /// Sets the step's label in reports. By default that is the action's name.
    pub fn named(mut self, label: &str) -> Self {
        self.label = label.into();
        self
    }

    /// Reads one entry of a path's file.
    pub(super) fn read(entry: &Node) -> Result<Self, FileError> {
        let mut step = Self::new(entry.require("action")?.text()?);
        step.location = Some(entry.location());
        step.line = Some(entry.line());
        for (key, value) in entry.members()? {
            match key {
                "action" => {}
                "label" => step = step.named(value.text()?),
                parameter => {
                    for value in entry.each(parameter) {
                        step = step.with(parameter, parameter_text(value));
                    }
                }
            }
        }
        Ok(step)
    }

    /// Its values as they were written.
    #[cfg(feature = "load")]
    pub(crate) fn written_values(&self) -> impl Iterator<Item = &str> {
        self.values.iter().map(|given| given.value.as_str())
    }

    /// Checks the step without running it. An error begins with the step's location or label.
    pub(super) fn check(&self, actions: &Actions) -> Result<(), Error> {
        let location = self.location.as_deref().unwrap_or(&self.label);
        self.check_values(actions)
            .map_err(|error| Error::usage(format_args!("{location}: {error}")))
    }

    /// Checks that the action exists and takes the step's values.
    pub(super) fn check_values(&self, actions: &Actions) -> Result<(), Error> {
        actions.check(&self.action, self.values.clone())
    }

    /// Fills in the variables and runs the action.
    pub(crate) async fn run(
        &self,
        actions: &Actions,
        context: &mut Context,
        variables: &Variables,
    ) -> Sample {
        let values = self
            .values
            .iter()
            .map(|given| NamedValue::new(&given.name, variables.fill(&given.value)))
            .collect();
        actions.run_with(&self.action, context, values).await
    }
}

/// An action takes text, so any value other than a string is given as its JSON.
fn parameter_text(value: &Node) -> String {
    match value.as_str() {
        Some(text) => text.to_owned(),
        None => value.to_raw().as_str().to_owned(),
    }
}

impl fmt::Debug for PathStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PathStep").field(&self.label).finish()
    }
}
