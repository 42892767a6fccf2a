//! A scenario as it has been read and checked: plain data, which all users share.

use std::{collections::HashMap, path::PathBuf, sync::Arc, time::Duration};

use mcp_testkit_core::{FileError, Masker, Revision, json::Node, model::QuestionKind};

use super::{
    expect::expectation::Expectations,
    location::Location,
    values::{
        scope::{Scope, Variable, text_of},
        template::Template,
    },
};
use crate::{
    actions::{Actions, CONNECT, Path, PathStep},
    target::{Target, scenario_target},
};

/// The position of the server that steps go to unless they name another.
pub(super) const DEFAULT_SERVER: usize = 0;

/// All that a scenario's files say.
#[derive(Default)]
pub(super) struct Plan {
    /// The name of the main file.
    pub(super) file: String,
    /// All files that were read.
    pub(super) files: Vec<PathBuf>,
    /// The first is the default server.
    pub(super) servers: Vec<Server>,
    pub(super) revision: Option<Revision>,
    /// The variables that are the same for all users.
    pub(super) scope: Scope,
    /// The variables that depend on the user or the iteration, in the order of their definitions.
    pub(super) changing_variables: Vec<(Arc<str>, Template)>,
    /// The answers to questions that no step has answers for.
    pub(super) answers: Answers,
    pub(super) strictness: Strictness,
    pub(super) setup: Vec<Step>,
    pub(super) tests: Vec<Test>,
    pub(super) teardown: Vec<Step>,
    pub(super) actions: Actions,
    /// It knows the secrets that stand in the files and in the fixed variables.
    pub(super) masker: Masker,
}

/// A server that steps can go to.
#[derive(Default)]
pub(super) struct Server {
    /// The default server has a name only if it is the only one under `servers`.
    pub(super) name: Option<String>,
    /// The entry that describes it, and the folder of that file.
    pub(super) entry: Option<(Node, PathBuf)>,
    /// The placeholders in the entry.
    pub(super) variables: Vec<String>,
    /// A placeholder that has no value. It matters only if no other target replaces the entry.
    pub(super) mistake: Option<FileError>,
}

pub(super) struct Test {
    pub(super) name: Template,
    pub(super) location: Location,
    pub(super) steps: Vec<Step>,
    pub(super) rows: Option<Rows>,
    #[cfg_attr(
        not(feature = "load"),
        allow(dead_code, reason = "only load draws tests")
    )]
    pub(super) weight: f64,
    pub(super) strictness: Strictness,
    /// The revisions that it is for. With none, it is for all.
    pub(super) revisions: Vec<Revision>,
    /// Whether the steps after a failed one still run, as those of a path do.
    pub(super) keeps_going: bool,
}

/// The data that a test runs with, once for each row.
pub(super) struct Rows {
    pub(super) file: String,
    pub(super) rows: Vec<Row>,
}

pub(super) struct Row {
    pub(super) line: usize,
    /// Each cell with the name of its column.
    pub(super) cells: Vec<(Arc<str>, Variable)>,
}

/// Which deviations fail a test.
#[derive(Default, Clone)]
pub(super) struct Strictness {
    pub(super) all_rules: bool,
    pub(super) rules: Vec<&'static str>,
}

pub(super) struct Step {
    pub(super) location: Location,
    /// Its name in a load report, which also tells steps apart by their `subject`.
    pub(super) label: Arc<str>,
    /// The tool, resource or prompt, as it is written.
    pub(super) subject: Option<Arc<str>>,
    pub(super) call: Call,
    /// A position in the plan's servers.
    pub(super) server: usize,
    pub(super) answers: Answers,
    pub(super) timeout: Option<Duration>,
    pub(super) retry: Option<Retry>,
    /// The shortest and the longest pause after the step, under load.
    pub(super) think: Option<(Duration, Duration)>,
    pub(super) expectations: Expectations,
}

pub(super) enum Call {
    /// A request. It has a `name` if it is written as `tool`, `resource` or `prompt`.
    Request {
        method: Template,
        name: Option<Template>,
        arguments: Option<Template>,
    },
    /// An action with the values of its parameters.
    Action {
        name: String,
        values: Vec<(String, Template)>,
    },
    /// A step of a path, which knows only `{{user}}` and `{{iteration}}` and fills them in as text.
    Path(PathStep),
}

/// How a step is tried again until it holds.
#[derive(Clone, Copy)]
pub(super) struct Retry {
    pub(super) max_retries: u64,
    pub(super) time_limit: Duration,
    pub(super) interval: Duration,
}

/// For each kind of question, the answers in their order. The last one repeats.
pub(super) type Answers = Vec<(QuestionKind, Vec<Template>)>;

impl Plan {
    /// A path is one test that goes on after a failure.
    pub(super) fn of_path(path: Path, file: &str) -> Self {
        let steps = |steps: Vec<PathStep>| {
            let convert = |step| Step::of_path(step, file);
            Vec::from_iter(steps.into_iter().map(convert))
        };
        let test = Test {
            name: Template::literal(serde_json::json!("steps").into()),
            location: Location::without_source(file, 1),
            steps: steps(path.steps),
            rows: None,
            weight: 1.0,
            strictness: Strictness::default(),
            revisions: Vec::new(),
            keeps_going: true,
        };
        Self {
            file: file.to_owned(),
            servers: vec![Server::default()],
            setup: steps(path.setup),
            tests: vec![test],
            teardown: steps(path.teardown),
            actions: path.actions,
            ..Self::default()
        }
    }

    pub(super) fn test_steps(&self) -> impl Iterator<Item = &Step> {
        self.tests.iter().flat_map(|test| &test.steps)
    }

    pub(super) fn all_steps(&self) -> impl Iterator<Item = &Step> {
        let steps = self.setup.iter().chain(self.test_steps());
        steps.chain(&self.teardown)
    }

    /// Masks the labels and subjects, by which a load report names the steps. A URI may hold a secret.
    pub(super) fn mask_step_names(&mut self) {
        let of_tests = self.tests.iter_mut().flat_map(|test| &mut test.steps);
        for step in self
            .setup
            .iter_mut()
            .chain(of_tests)
            .chain(&mut self.teardown)
        {
            step.label = self.masker.mask_known(&step.label).into();
            step.subject = step.subject.as_ref().map(|it| self.masker.mask(it).into());
        }
    }

    /// Fails if no test can be drawn.
    #[cfg(feature = "load")]
    pub(super) fn check_weights(&self) -> Result<(), crate::error::Error> {
        if self.tests.iter().any(|test| test.weight > 0.0) {
            return Ok(());
        }
        let problem = format_args!("{}: every test has the weight 0", self.file);
        Err(crate::error::Error::usage(problem))
    }

    /// The variables of a user before its first step.
    pub(super) fn scope_of(&self, user: usize) -> Scope {
        let mut scope = self.scope.clone();
        scope.counters.user = user;
        self.set_changing_variables(&mut scope);
        scope
    }

    pub(super) fn set_changing_variables(&self, scope: &mut Scope) {
        for (name, template) in &self.changing_variables {
            // Reading the file has filled each one in, and only the counters differ now.
            if let Ok(value) = template.fill_variable(scope) {
                scope.set(name.clone(), value);
            }
        }
    }
}

impl Server {
    /// Where the file says that the server is, for the user whose variables are `scope`.
    pub(super) fn target(&self, scope: &Scope) -> Option<Result<Target, FileError>> {
        let (entry, folder) = self.entry.as_ref()?;
        if let Some(mistake) = &self.mistake {
            return Some(Err(mistake.clone()));
        }
        let mut values = HashMap::new();
        for name in &self.variables {
            let value = match scope.get(name) {
                Ok(value) => text_of(&value.json).into_owned(),
                Err(problem) => return Some(Err(entry.error(problem))),
            };
            values.insert(name.clone(), value);
        }
        Some(scenario_target(entry, folder, values))
    }
}

impl Test {
    /// Whether it can hold in `revision`, which it cannot if it answers a form and that has none.
    pub(super) fn is_for(&self, revision: Revision) -> bool {
        let mut answers = self.steps.iter().flat_map(|step| &step.answers);
        let needs_forms = answers.any(|(kind, _)| *kind == QuestionKind::Elicitation);
        (self.revisions.is_empty() || self.revisions.contains(&revision))
            && (revision.has_elicitation() || !needs_forms)
    }
}

impl Strictness {
    pub(super) fn covers(&self, rule: &str) -> bool {
        self.all_rules || self.rules.contains(&rule)
    }
}

impl Step {
    /// A step that has nothing but its call.
    pub(super) fn new(call: Call, label: &str, location: Location) -> Self {
        Self {
            location,
            label: label.into(),
            subject: None,
            call,
            server: DEFAULT_SERVER,
            answers: Answers::new(),
            timeout: None,
            retry: None,
            think: None,
            expectations: Expectations::default(),
        }
    }

    fn of_path(step: PathStep, file: &str) -> Self {
        let location = Location::without_source(file, step.line.unwrap_or(1));
        Self {
            subject: step.tool.clone(),
            ..Self::new(Call::Path(step.clone()), &step.label, location)
        }
    }

    /// The name of its action, unless it is a request.
    pub(super) fn action(&self) -> Option<&str> {
        match &self.call {
            Call::Request { .. } => None,
            Call::Action { name, .. } => Some(name),
            Call::Path(step) => Some(&step.action),
        }
    }

    pub(super) fn connects(&self) -> bool {
        self.action()
            .is_some_and(|name| name.eq_ignore_ascii_case(CONNECT))
    }
}
