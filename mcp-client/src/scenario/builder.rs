//! Reading scenarios, with what a host or a command line adds to them.

use std::{
    collections::{BTreeSet, HashSet},
    fmt,
    path::Path,
    sync::Arc,
};

use mcp_testkit_core::{FileError, Masker, RawJson, text};

use super::{
    expect::matcher::Matcher,
    read::{
        documents::Document,
        folders,
        plans::{self, Additions},
    },
    runnable::Scenario,
    values::scope::Variable,
};
use crate::actions::{Action, Actions};

impl Scenario {
    /// Reads a file and those that it names. It is YAML if its name ends in `.yaml` or `.yml`, and
    /// else JSON that may have comments.
    ///
    /// # Errors
    ///
    /// If a file cannot be read, or has a mistake such as an unknown key or variable.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, FileError> {
        Self::builder().load(path)
    }

    /// Like [`load`](Self::load), but reads `text` as if it were the file `name`.
    ///
    /// # Errors
    ///
    /// As for `load`.
    pub fn parse(name: &str, text: &str) -> Result<Self, FileError> {
        Self::builder().parse(name, text)
    }

    /// Starts a builder, to read files with your own variables, actions and matchers.
    pub fn builder() -> ScenarioBuilder {
        ScenarioBuilder::default()
    }
}

/// What must be known to read a [`Scenario`], since every name in it is checked then.
///
/// ```
/// use mcp_testkit_client::scenario::Scenario;
///
/// let text = "tests: { name: greets, steps: { tool: greet, arguments: { name: '{{who}}' } } }";
/// assert!(Scenario::parse("greet.yaml", text).is_err());
/// assert!(Scenario::builder().variable("who", "Ada").parse("greet.yaml", text).is_ok());
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct ScenarioBuilder {
    additions: Additions,
}

impl ScenarioBuilder {
    /// Sets a variable, over any that a file has. As a cell of a CSV file does, `text` takes its
    /// type from where it is used.
    pub fn variable(mut self, name: &str, text: &str) -> Self {
        self.additions
            .variables
            .push((name.trim().to_owned(), Variable::untyped(text)));
        self
    }

    /// Like [`variable`](Self::variable), for a value that keeps its JSON type.
    pub fn json_variable(mut self, name: &str, value: impl Into<RawJson>) -> Self {
        self.additions
            .variables
            .push((name.trim().to_owned(), Variable::typed(value.into())));
        self
    }

    /// Adds an action that steps can run. It replaces any other of the same name.
    pub fn action(self, action: impl Action) -> Self {
        let actions = self.additions.extensions.actions.clone();
        self.actions(actions.with(action))
    }

    /// Takes the actions from a host's own registry, in place of those so far.
    pub fn actions(mut self, actions: Actions) -> Self {
        self.additions.extensions.actions = actions;
        self
    }

    /// Adds a matcher. It replaces any other of the same name.
    pub fn matcher(mut self, name: &str, matcher: impl Matcher) -> Self {
        self.additions
            .extensions
            .matchers
            .push((name.to_owned(), Arc::new(matcher)));
        self
    }

    /// Masks more secrets in all that a run shows.
    pub fn masker(mut self, masker: Masker) -> Self {
        self.additions.masker = masker.and(&self.additions.masker);
        self
    }

    /// See [`Scenario::load`].
    ///
    /// # Errors
    ///
    /// Also if a variable was set that the files neither define nor use, as it may be misspelt.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Scenario, FileError> {
        Ok(self.read(vec![Document::read(path.as_ref())?])?.remove(0))
    }

    /// See [`Scenario::parse`].
    ///
    /// # Errors
    ///
    /// As for [`load`](Self::load).
    pub fn parse(&self, name: &str, text: &str) -> Result<Scenario, FileError> {
        Ok(self.read(vec![Document::parse(name, text)?])?.remove(0))
    }

    /// Reads files, and the scenarios in folders and below them. In a folder it passes over the
    /// files that others include, and those that hold no tests, such as mocks.
    ///
    /// # Errors
    ///
    /// As for [`load`](Self::load), and if a folder holds no scenario.
    pub fn load_all(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Vec<Scenario>, FileError> {
        let mut documents = Vec::new();
        for path in paths {
            match path.as_ref() {
                folder if folder.is_dir() => documents.extend(folders::scenarios_in(folder)?),
                file => documents.push(Document::read(file)?),
            }
        }
        let mut seen = HashSet::new();
        documents.retain(|document| seen.insert(document.identity.clone()));
        self.read(documents)
    }

    /// The additions, with the actions that only scenarios have.
    fn with_own_actions(&self) -> Additions {
        #[allow(unused_mut, reason = "changed only with the feature `check`")]
        let mut additions = self.additions.clone();
        #[cfg(feature = "check")]
        {
            let (actions, check) = (&mut additions.extensions.actions, crate::check::CheckAction);
            if actions.parameters_of(check.name()).is_none() {
                *actions = actions.clone().with(check);
            }
        }
        additions
    }

    fn read(&self, documents: Vec<Document>) -> Result<Vec<Scenario>, FileError> {
        let additions = self.with_own_actions();
        let mut scenarios = Vec::new();
        let mut names = BTreeSet::new();
        for document in documents {
            let (plan, own_names) = plans::read(document, &additions)?;
            names.extend(own_names);
            scenarios.push(Scenario::new(plan));
        }
        let mut given = self.additions.variables.iter().map(|(name, _)| name);
        if let (Some(name), Some(first)) =
            (given.find(|it| !names.contains(*it)), scenarios.first())
        {
            let choices = text::choices(name, "the names in use", names.iter().map(String::as_str));
            let problem = format!("the variable {name:?} is given, but no file has it; {choices}");
            return Err(FileError::new(first.name(), problem));
        }
        Ok(scenarios)
    }
}

/// Shows only the names, because a value may be a secret.
impl fmt::Debug for ScenarioBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Vec::from_iter(self.additions.variables.iter().map(|(name, _)| name));
        f.debug_struct("ScenarioBuilder")
            .field("variables", &names)
            .finish_non_exhaustive()
    }
}
