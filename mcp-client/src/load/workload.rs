//! What each virtual user does.

use std::{collections::BTreeSet, fmt, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use mcp_testkit_core::{BoxError, Masker, method};

use super::user::User;
use crate::{
    actions::Path,
    client::{
        Client, ClientBuilder,
        operation::{template::OperationTemplate, variables::Variables},
    },
    error::Error,
    scenario::Scenario,
    target::Target,
};

// Each user's journal keeps only its latest entries, as there may be thousands of users.
const MAX_JOURNAL_ENTRIES: usize = 100;
const MAX_JOURNAL_BYTES: usize = 256 * 1024;
/// How much of a placeholder's name a warning shows.
const MAX_NAME_BYTES: usize = 100;

/// A host's closure, which runs one iteration.
pub(super) type Closure = dyn Fn(User) -> BoxFuture<'static, Result<(), BoxError>> + Send + Sync;

/// What each virtual user does: a [`Scenario`], a closure or one tool call. A scenario and a
/// [`Path`] convert into one.
///
/// ```
/// use mcp_testkit_client::load::{User, Workload};
///
/// let workload = Workload::closure("http://127.0.0.1:8000/mcp", |user: User| async move {
///     user.call_tool("search", serde_json::json!({ "page": user.number() })).await?;
///     Ok(())
/// });
/// ```
#[derive(Clone)]
#[must_use]
pub struct Workload {
    pub(super) work: Arc<Work>,
    builder: ClientBuilder,
}

/// The three kinds of workload.
pub(super) enum Work {
    Scenario(Box<Scenario>),
    Closure {
        target: Target,
        closure: Box<Closure>,
    },
    Tool {
        target: Target,
        call: ToolCall,
    },
}

/// The call that a tool workload repeats.
pub(super) struct ToolCall {
    /// The tool's name, for the report.
    pub(super) tool: String,
    pub(super) template: OperationTemplate,
}

impl Workload {
    /// Each user connects to `target`, and runs `body` for each iteration. The steps that the body
    /// measures through its [`User`] are reported. If it measures none, the whole iteration is one
    /// step. A panic, such as a failed assertion, counts as a failure.
    pub fn closure<F: Future<Output = Result<(), BoxError>> + Send + 'static>(
        target: impl Into<Target>,
        body: impl Fn(User) -> F + Send + Sync + 'static,
    ) -> Self {
        Self::new(Work::Closure {
            target: target.into(),
            closure: Box::new(move |user| body(user).boxed()),
        })
    }

    /// Each user connects to `target`, and calls one tool with arguments written as `name=value`,
    /// in which `{{user}}` and `{{iteration}}` stand for those numbers.
    ///
    /// # Errors
    ///
    /// If an argument is not written as `name=value`, or is given twice.
    pub fn tool(target: impl Into<Target>, tool: &str, arguments: &[&str]) -> Result<Self, Error> {
        let tool = tool.trim();
        if tool.is_empty() {
            return Err(Error::usage("the tool's name is blank"));
        }
        let call = ToolCall {
            tool: tool.to_owned(),
            template: OperationTemplate::new(method::CALL_TOOL, Some(tool), arguments)?,
        };
        Ok(Self::new(Work::Tool {
            target: target.into(),
            call,
        }))
    }

    /// Connects with these options. Each user's journal is cut to its latest 100 entries.
    pub fn with_client(self, builder: ClientBuilder) -> Self {
        Self { builder, ..self }
    }

    /// A warning for each `{{placeholder}}` that stands for nothing, and so is sent as it is
    /// written. A report has these too.
    pub fn warnings(&self) -> Vec<String> {
        let written: Vec<&str> = match &*self.work {
            Work::Scenario(scenario) => scenario.values_of_path(),
            Work::Tool { call, .. } => call.template.written_arguments().collect(),
            Work::Closure { .. } => Vec::new(),
        };
        let variables = Variables::default();
        let mut unknown = BTreeSet::new();
        for text in written {
            unknown.extend(variables.unknown_in(text));
        }
        let masker = self.masker();
        let warning = |name: &str| {
            let name = masker.excerpt(name.as_bytes(), MAX_NAME_BYTES);
            format!(
                "{{{{{name}}}}} is sent as it is written; \
                 the placeholders are {{{{user}}}} and {{{{iteration}}}}"
            )
        };
        unknown.into_iter().map(warning).collect()
    }

    /// Checks, without connecting, that it can run. If it cannot, every user's setup fails.
    ///
    /// # Errors
    ///
    /// If a scenario lacks a server, or has no test with a weight above 0.
    pub fn check(&self) -> Result<(), Error> {
        match &*self.work {
            Work::Scenario(scenario) => scenario.check_for_load(),
            Work::Closure { .. } | Work::Tool { .. } => Ok(()),
        }
    }

    /// The servers, masked. A path that connects by itself shows none.
    pub(super) fn describe_targets(&self) -> Option<String> {
        let targets = match &*self.work {
            Work::Scenario(scenario) => scenario.targets(),
            Work::Closure { target, .. } | Work::Tool { target, .. } => vec![target.clone()],
        };
        let shown = Vec::from_iter(targets.iter().map(Target::to_string)).join(", ");
        (!shown.is_empty()).then(|| self.masker().mask(&shown))
    }

    fn new(work: Work) -> Self {
        Self {
            work: Arc::new(work),
            builder: Client::builder(),
        }
    }

    /// The options for one user's connections.
    pub(super) fn builder(&self) -> ClientBuilder {
        let limits = self.builder.options.limits.clone();
        let entries = limits.journal_entries().min(MAX_JOURNAL_ENTRIES);
        let bytes = limits.journal_bytes().min(MAX_JOURNAL_BYTES);
        let limits = limits
            .with_journal_entries(entries)
            .with_journal_bytes(bytes);
        self.builder.clone().limits(limits)
    }

    /// The masker for the error messages in a report.
    pub(super) fn masker(&self) -> Masker {
        let masker = self.builder.options.masker.clone();
        match &*self.work {
            Work::Scenario(scenario) => masker.and(scenario.masker()),
            Work::Closure { .. } | Work::Tool { .. } => masker,
        }
    }
}

impl From<Path> for Workload {
    fn from(path: Path) -> Self {
        Scenario::from(path).into()
    }
}

impl From<Scenario> for Workload {
    fn from(scenario: Scenario) -> Self {
        let builder = scenario.builder.clone();
        Self::new(Work::Scenario(Box::new(scenario))).with_client(builder)
    }
}

impl fmt::Debug for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workload").finish_non_exhaustive()
    }
}
