//! A sequence of actions, built in code or read from a file.

use mcp_testkit_core::json::{FileError, Node};

use super::{context::Context, path_step::PathStep, registry::Actions, sample::Sample};
use crate::{client::operation::variables::Variables, error::Error};

/// What a virtual user does: a setup, steps to repeat, and a teardown. The same path runs as a
/// functional test and under load. It is the simplest `Scenario`, and converts into one.
///
/// In a value, `{{user}}` and `{{iteration}}` stand for those numbers, counted from 0.
///
/// ```
/// use mcp_testkit_client::actions::Path;
///
/// let path = Path::parse("path.json", r#"{
///     "setup": [{ "action": "MCP_CONNECT", "url": "http://localhost:8080/mcp" }],
///     "steps": [
///         { "action": "MCP_TOOL_CALL", "tool": "echo", "arguments": { "message": "{{user}}" } }
///     ],
///     "teardown": [{ "action": "MCP_DISCONNECT" }]
/// }"#).unwrap();
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Path {
    pub(crate) setup: Vec<PathStep>,
    pub(crate) steps: Vec<PathStep>,
    pub(crate) teardown: Vec<PathStep>,
    pub(crate) actions: Actions,
}

impl Path {
    /// An empty path of the built-in actions.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a file: an object with the lists `setup`, `steps` and `teardown`. Each entry has an
    /// `action`, may have a `label`, and has that action's parameters as its other keys.
    ///
    /// # Errors
    ///
    /// If the file cannot be read or has a mistake, with its line.
    pub fn load(file: impl AsRef<std::path::Path>) -> Result<Self, FileError> {
        Self::read(&Node::read(file)?)
    }

    /// Like [`load`](Self::load), but reads `text`. Errors give `name` as the file.
    ///
    /// # Errors
    ///
    /// If the text has a mistake, with its line.
    pub fn parse(name: &str, text: &str) -> Result<Self, FileError> {
        Self::read(&Node::parse(name, text)?)
    }

    pub(crate) fn read(root: &Node) -> Result<Self, FileError> {
        root.allow_only(&["setup", "steps", "teardown"])?;
        if root.each("steps").is_empty() {
            return Err(root.error("needs at least one entry in \"steps\""));
        }
        Ok(Self {
            setup: read_steps(root, "setup")?,
            steps: read_steps(root, "steps")?,
            teardown: read_steps(root, "teardown")?,
            actions: Actions::new(),
        })
    }

    /// Takes the actions from a host's own registry.
    pub fn with_actions(mut self, actions: Actions) -> Self {
        self.actions = actions;
        self
    }

    /// Adds a step that runs once, first. If it fails, the user goes straight to the teardown.
    pub fn setup(mut self, step: PathStep) -> Self {
        self.setup.push(step);
        self
    }

    /// Adds a step that runs in each iteration.
    pub fn step(mut self, step: PathStep) -> Self {
        self.steps.push(step);
        self
    }

    /// Adds a step that runs once, last.
    pub fn teardown(mut self, step: PathStep) -> Self {
        self.teardown.push(step);
        self
    }

    /// Checks, without running anything, that each action exists and takes the values given to it.
    ///
    /// # Errors
    ///
    /// With the first step for which that is not so.
    pub fn check(&self) -> Result<(), Error> {
        for step in self.setup.iter().chain(&self.steps).chain(&self.teardown) {
            step.check(&self.actions)?;
        }
        Ok(())
    }

    /// Like [`check`](Self::check) for one entry of a file, with the error that files have.
    #[cfg(feature = "scenario")]
    pub(crate) fn check_entry(&self, entry: &Node) -> Result<(), FileError> {
        let checked = PathStep::read(entry)?.check_values(&self.actions);
        checked.map_err(|error| FileError::new(entry.file(), error).at_line(entry.line()))
    }

    /// Runs the path with one user and one iteration, and gives the sample of each step.
    pub async fn run_once(&self, context: &mut Context) -> Vec<Sample> {
        let variables = Variables::default();
        let mut samples = Vec::new();
        let mut steps = self.steps.as_slice();
        for step in &self.setup {
            let sample = step.run(&self.actions, context, &variables).await;
            let has_failed = !sample.is_success();
            samples.push(sample);
            if has_failed {
                steps = &[];
                break;
            }
        }
        for step in steps.iter().chain(&self.teardown) {
            samples.push(step.run(&self.actions, context, &variables).await);
        }
        samples
    }
}

fn read_steps(root: &Node, key: &str) -> Result<Vec<PathStep>, FileError> {
    root.each(key).iter().map(PathStep::read).collect()
}
