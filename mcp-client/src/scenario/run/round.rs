//! One run of a scenario's setup, its tests in order, and its teardown.

use std::{sync::Arc, time::Duration};

use mcp_testkit_core::Revision;
use tokio::time::{Instant, timeout};

use super::{
    explain,
    outcome::Outcome,
    servers::Servers,
    session::Session,
    steps::{StepWatcher, broken_rule},
};
use crate::{
    client::ClientBuilder,
    error::Error,
    scenario::{
        location::Location,
        plan::{Row, Step, Strictness, Test},
        report::{Report, RowPlace, Status, TestResult},
    },
};

/// How long the teardown may take after an interruption.
const TEARDOWN_GRACE: Duration = Duration::from_secs(5);

pub(in crate::scenario) type OnResult = Arc<dyn Fn(&TestResult) + Send + Sync>;

/// The options of a functional run.
#[derive(Clone, Default)]
pub(in crate::scenario) struct SuiteOptions {
    /// In lower case.
    pub(in crate::scenario) filter: String,
    pub(in crate::scenario) in_all_revisions: bool,
    pub(in crate::scenario) on_result: Option<OnResult>,
}

pub(super) struct Round<'a> {
    session: Session,
    options: &'a SuiteOptions,
    strictness: &'a Strictness,
    report: &'a mut Report,
    /// The newest revision that is spoken with any server.
    pub(super) revision: Option<Revision>,
    /// What the tests after a new connection say if they fail.
    restart_note: Option<String>,
    /// Whether a call of the latest test got no answer in time.
    has_timed_out: bool,
}

impl<'a> Round<'a> {
    pub(super) fn new(
        servers: &Servers,
        builder: &ClientBuilder,
        options: &'a SuiteOptions,
        strictness: &'a Strictness,
        report: &'a mut Report,
    ) -> Self {
        let mut session = Session::new(servers.clone(), builder.clone(), 0);
        session.watch_deviations();
        session.gives_hints = true;
        Self {
            session,
            options,
            strictness,
            report,
            revision: builder.options.revision,
            restart_note: None,
            has_timed_out: false,
        }
    }

    pub(super) async fn run(&mut self, stop: impl Future<Output = ()>) {
        let plan = self.session.plan().clone();
        if !plan
            .tests
            .iter()
            .any(|test| rows_of(test).any(|row| self.selected_name(test, row).is_some()))
        {
            return;
        }
        let mut has_connected = false;
        let work = async {
            has_connected = self.connect().await;
            let is_set_up = has_connected && self.run_phase("setup", &plan.setup, false).await;
            if has_connected || self.report.incomplete {
                self.run_tests(is_set_up).await;
            }
        };
        let is_interrupted = tokio::select! {
            biased;
            () = stop => true,
            () = work => false,
        };
        let time_limit = if is_interrupted {
            TEARDOWN_GRACE
        } else {
            Duration::MAX
        };
        if has_connected {
            let teardown = async {
                if plan.teardown.is_empty() || is_interrupted || self.restore_connections().await {
                    self.run_phase("teardown", &plan.teardown, true).await;
                }
            };
            _ = timeout(time_limit, teardown).await;
        }
        self.session.close().await;
        if has_connected {
            self.judge_stray_deviations("closing");
            self.note_unchecked();
        }
        if is_interrupted {
            self.report.incomplete = true;
            self.report.notes.push("the run was interrupted".to_owned());
        }
    }

    /// Connects to each server, and says whether the tests can run.
    async fn connect(&mut self) -> bool {
        for server in self.session.connected.clone() {
            let Err(error) = self.session.connect(server).await else {
                continue;
            };
            match self.revision {
                Some(revision) if self.options.in_all_revisions && error.refuses_revision() => {
                    let file = &self.session.plan().file;
                    let note = format!("{file} was not run in {revision}: {error}");
                    self.report
                        .notes
                        .push(explain::shown(&note, &self.session.masker()));
                }
                _ => self.fail_to_connect(&error),
            }
            return false;
        }
        let newest = self.session.clients().map(|client| client.revision()).max();
        self.revision = newest.or(self.revision);
        self.judge_stray_deviations("connecting");
        true
    }

    fn fail_to_connect(&mut self, error: &Error) {
        self.report.incomplete = true;
        let failure = explain::failure_at(
            &self.whole_file(),
            &error.to_string(),
            &self.session.masker(),
        );
        let outcome = Outcome {
            failures: vec![failure],
            ..Outcome::default()
        };
        self.add_phase("connecting", outcome);
    }

    /// Runs the setup or the teardown, and says whether it held.
    async fn run_phase(&mut self, name: &str, steps: &[Step], keeps_going: bool) -> bool {
        let mut outcome = Outcome::default();
        let has_held = self
            .session
            .run_steps(steps, keeps_going, self.strictness, &mut outcome)
            .await;
        self.add_phase(name, outcome);
        has_held
    }

    /// Judges the deviations that came while no step was running.
    fn judge_stray_deviations(&mut self, phase: &str) {
        let mut outcome = Outcome::default();
        for deviation in self.session.take_deviations() {
            let rule = deviation.rule();
            if self.strictness.covers(rule) || self.session.plan().strictness.covers(rule) {
                let (message, masker) = (broken_rule(&deviation), self.session.masker());
                outcome
                    .failures
                    .push(explain::failure_at(&self.whole_file(), &message, &masker));
            } else {
                outcome.noted(&self.session, &deviation);
            }
        }
        self.add_phase(phase, outcome);
    }

    fn note_unchecked(&mut self) {
        let masker = self.session.masker();
        for unchecked in self
            .session
            .clients()
            .flat_map(|client| client.journal().unchecked())
        {
            self.report
                .add_note(explain::shown(&unchecked.to_string(), &masker));
        }
    }

    /// A phase is among the tests only if it has failed.
    fn add_phase(&mut self, name: &str, outcome: Outcome) {
        if outcome.failures.is_empty() {
            outcome
                .notes
                .into_iter()
                .for_each(|note| self.report.add_note(note));
            return;
        }
        let mut result = self.new_result(name.to_owned(), &self.whole_file());
        result.status = Status::Failed;
        (result.failures, result.notes) = (outcome.failures, outcome.notes);
        self.add(result);
    }

    /// Runs the selected tests. While they cannot run, they are reported as skipped.
    async fn run_tests(&mut self, mut can_run: bool) {
        let plan = self.session.plan().clone();
        for test in &plan.tests {
            if let Some(revision) = self.revision.filter(|it| self.leaves_out(test, *it)) {
                let note = format!(
                    "the test at {} is not for {revision}, and was left out",
                    test.location
                );
                self.report.add_note(note);
                continue;
            }
            for row in rows_of(test) {
                let Some(name) = self.selected_name(test, row) else {
                    continue;
                };
                let mut result = self.new_result(name, &test.location);
                can_run = can_run && self.restore_connections().await;
                if can_run {
                    self.run_test(test, row, &mut result).await;
                }
                self.add(result);
                // A test that fails at once must not keep an interruption waiting.
                tokio::task::coop::consume_budget().await;
            }
        }
    }

    /// A test that needs forms still fails where its one revision has none, as it then proves nothing.
    fn leaves_out(&self, test: &Test, revision: Revision) -> bool {
        !test.is_for(revision) && (self.options.in_all_revisions || !test.revisions.is_empty())
    }

    async fn run_test(&mut self, test: &Test, row: Option<(usize, &Row)>, result: &mut TestResult) {
        let started = Instant::now();
        let mark = self.enter_row(row);
        let strictness = Strictness {
            all_rules: self.strictness.all_rules || test.strictness.all_rules,
            rules: test.strictness.rules.clone(),
        };
        let mut outcome = Outcome::default();
        let steps =
            self.session
                .run_steps(&test.steps, test.keeps_going, &strictness, &mut outcome);
        result.status = if steps.await {
            Status::Passed
        } else {
            Status::Failed
        };
        if result.status == Status::Failed {
            outcome.notes.extend(self.restart_note.clone());
        }
        if let (Some((index, row)), Some(rows)) = (row, &test.rows) {
            let cells = (result.status == Status::Failed)
                .then(|| explain::shown_row(row, &self.session.masker()));
            result.row = Some(RowPlace::new(index + 1, &rows.file, row.line, cells));
        }
        self.session.scope.forget_since(mark);
        self.has_timed_out = outcome.has_timed_out;
        (result.failures, result.notes) = (outcome.failures, outcome.notes);
        result.seconds = started.elapsed().as_secs_f64();
    }

    /// Adds the cells of `row` to the variables, and gives the mark from before.
    fn enter_row(&mut self, row: Option<(usize, &Row)>) -> usize {
        let mark = self.session.scope.mark();
        for (name, value) in row.iter().flat_map(|(_, row)| &row.cells) {
            self.session.scope.set(name.clone(), value.clone());
        }
        mark
    }

    /// The name of `test` for this row, if the filter selects it.
    fn selected_name(&mut self, test: &Test, row: Option<(usize, &Row)>) -> Option<String> {
        let mark = self.enter_row(row);
        let mut name = explain::test_name(&test.name, &self.session.scope, &self.session.masker());
        self.session.scope.forget_since(mark);
        if let Some((index, row)) = row
            && !row
                .cells
                .iter()
                .any(|(column, _)| test.name.names().iter().any(|it| **it == **column))
        {
            name += &format!(" (row {})", index + 1);
        }
        name.to_lowercase()
            .contains(&self.options.filter)
            .then_some(name)
    }

    /// Connects again to each server that an earlier test has ended or left hanging, so that the
    /// next test gets a verdict of its own. Says whether all are connected.
    async fn restore_connections(&mut self) -> bool {
        let has_timed_out = std::mem::take(&mut self.has_timed_out);
        let session = &self.session;
        let is_open = |server| session.client(server).is_some_and(|it| !it.is_closed());
        if !has_timed_out && session.connected.iter().all(|server| is_open(*server)) {
            return true;
        }
        for server in self.session.connected.clone() {
            if let Some(client) = self.session.client(server).filter(|it| !it.is_closed())
                && !(has_timed_out && matches!(client.ping().await, Err(Error::Timeout(_))))
            {
                continue;
            }
            if let Err(error) = self.session.connect(server).await {
                self.fail_to_connect(&error);
                return false;
            }
            self.restart_note = Some(
                "an earlier test lost its server, which may have forgotten all that came before"
                    .to_owned(),
            );
        }
        true
    }

    fn whole_file(&self) -> Location {
        Location::without_source(&self.session.plan().file, 1)
    }

    fn new_result(&self, name: String, location: &Location) -> TestResult {
        let shown_revision = self.revision.filter(|_| self.options.in_all_revisions);
        TestResult::new(name, &self.session.plan().file, location, shown_revision)
    }

    fn add(&mut self, result: TestResult) {
        if let Some(on_result) = &self.options.on_result {
            on_result(&result);
        }
        self.report.tests.push(result);
    }
}

/// Each row of `test` with its position, or one `None` if it has no rows.
fn rows_of(test: &Test) -> impl Iterator<Item = Option<(usize, &Row)>> {
    let rows = test
        .rows
        .iter()
        .flat_map(|rows| rows.rows.iter().enumerate());
    rows.map(Some).chain(test.rows.is_none().then_some(None))
}
