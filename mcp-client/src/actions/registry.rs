//! Finding an action by its name, and running it.

use std::{fmt, sync::Arc};

use tokio::time::Instant;

use super::{
    action::Action,
    builtin,
    context::Context,
    parameters::{NamedValue, Parameter, Values},
    sample::Sample,
};
use crate::error::Error;

/// The actions that a host offers. Cloning is cheap.
///
/// ```
/// use mcp_testkit_client::actions::{Actions, Context};
///
/// # async fn test(url: &str) {
/// let (actions, mut user) = (Actions::new(), Context::new());
/// let sample = actions.run("MCP_CONNECT", &mut user, [("url", url)]).await;
/// assert!(sample.is_success(), "{}", sample.content());
/// # }
/// ```
#[derive(Clone)]
pub struct Actions {
    registered: Vec<Arc<Registered>>,
}

/// An action with its parameters, which are asked for only once.
struct Registered {
    action: Box<dyn Action>,
    parameters: Vec<Parameter>,
}

impl Registered {
    fn is_named(&self, name: &str) -> bool {
        self.action.name().eq_ignore_ascii_case(name)
    }

    fn check(&self, given: Vec<NamedValue>) -> Result<Values, Error> {
        Values::check(self.action.name(), &self.parameters, given)
    }
}

impl Actions {
    /// The built-in actions: `MCP_CONNECT`, `MCP_TOOL_LIST`, `MCP_TOOL_CALL` and `MCP_DISCONNECT`.
    pub fn new() -> Self {
        let empty = Self {
            registered: Vec::new(),
        };
        empty
            .with(builtin::Connect)
            .with(builtin::ToolList)
            .with(builtin::ToolCall)
            .with(builtin::Disconnect)
    }

    /// Adds an action. It replaces any other of the same name.
    #[must_use]
    pub fn with(mut self, action: impl Action) -> Self {
        self.registered
            .retain(|known| !known.is_named(action.name()));
        self.registered.push(Arc::new(Registered {
            parameters: action.parameters(),
            action: Box::new(action),
        }));
        self
    }

    /// All actions, in the order in which they were added.
    pub fn iter(&self) -> impl Iterator<Item = &dyn Action> {
        self.registered.iter().map(|known| &*known.action)
    }

    /// Runs an action with the values that the user gave, and times it. Every mistake and failure
    /// comes back as a failed sample.
    pub async fn run(
        &self,
        name: &str,
        context: &mut Context,
        values: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Sample {
        let given = values
            .into_iter()
            .map(|(name, value)| NamedValue::new(name, value))
            .collect();
        self.run_with(name, context, given).await
    }

    /// Like [`run`](Self::run), for values that are already collected.
    pub(super) async fn run_with(
        &self,
        name: &str,
        context: &mut Context,
        given: Vec<NamedValue>,
    ) -> Sample {
        let started = Instant::now();
        let outcome = self.try_run(name, context, given).await;
        let mut sample = outcome.unwrap_or_else(Sample::from);
        sample.is_unsent |= std::mem::take(context.has_lacked_client.get_mut());
        sample.duration = started.elapsed();
        sample
    }

    /// Checks that the action exists and takes these values, without running it.
    pub(super) fn check(&self, name: &str, given: Vec<NamedValue>) -> Result<(), Error> {
        self.find(name)?.check(given)?;
        Ok(())
    }

    /// The parameters of the action `name`, if there is one.
    #[cfg(feature = "scenario")]
    pub(crate) fn parameters_of(&self, name: &str) -> Option<&[Parameter]> {
        Some(&self.find(name).ok()?.parameters)
    }

    async fn try_run(
        &self,
        name: &str,
        context: &mut Context,
        given: Vec<NamedValue>,
    ) -> Result<Sample, Error> {
        let known = self.find(name)?;
        let values = known.check(given)?;
        known.action.run(context, &values).await
    }

    fn find(&self, name: &str) -> Result<&Registered, Error> {
        for known in &self.registered {
            if known.is_named(name.trim()) {
                return Ok(known);
            }
        }
        Err(Error::usage(format_args!(
            "There is no action {name:?}. Use one of {self:?}."
        )))
    }
}

impl Default for Actions {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Actions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(self.iter().map(Action::name))
            .finish()
    }
}
