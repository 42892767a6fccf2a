//! The server under a check, with all that the run knows of it.

use std::{fmt, sync::Arc, time::Duration};

use mcp_testkit_core::{
    Deviation, Masker, Revision,
    findings::{Finding, Subject},
    model::Tool,
};
use parking_lot::Mutex;
use serde_json::Value;

use super::{
    call_check::CallCheck,
    inputs::path,
    ledger::Ledger,
    link::Link,
    reproduce::CommandLine,
    request::Request,
    rules, symptoms,
    trial::Trial,
    value_source::{Argument, ValueSource},
};
use crate::{
    client::{Client, ClientBuilder},
    error::Error,
};

/// A call is taken to hang again after this many times the slowest answer of its subject, and this
/// much more.
const PATIENCE_FACTOR: u32 = 5;
const LEAST_PATIENCE: Duration = Duration::from_millis(500);

/// How many supplied values are remembered as secrets.
const MAX_SECRETS: usize = 1000;

/// How far a run has come.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Status {
    /// What is being checked, such as `tool "search"`.
    pub activity: String,
    /// How many requests have been sent.
    pub calls: u64,
    /// How many findings there are so far.
    pub findings: usize,
}

pub(super) type OnProgress = Arc<dyn Fn(&Status) + Send + Sync>;

/// What a run is given, as far as it concerns the requests and their findings.
pub(super) struct Setup {
    pub(super) call_checks: Vec<Arc<dyn CallCheck>>,
    pub(super) sources: Vec<Arc<dyn ValueSource>>,
    pub(super) command_line: CommandLine,
    pub(super) pinned_revision: Option<Revision>,
    pub(super) url: Option<String>,
    pub(super) budget: Duration,
    pub(super) on_progress: Option<OnProgress>,
}

/// The server as a [`ServerCheck`](super::ServerCheck) sees it.
pub struct Server {
    pub(super) setup: Setup,
    pub(super) link: Link,
    pub(super) ledger: Ledger,
    pub(super) tools: Vec<Tool>,
    pub(super) good_calls: Vec<Request>,
    /// The supplied values that are secrets, by their look or by a name that they stood under.
    secrets: Mutex<Vec<String>>,
}

impl Server {
    pub(super) fn new(setup: Setup, link: Link) -> Self {
        Self {
            setup,
            link,
            ledger: Ledger::default(),
            tools: Vec::new(),
            good_calls: Vec::new(),
            secrets: Mutex::default(),
        }
    }

    /// The tools that it has listed.
    pub fn tools(&self) -> &[Tool] {
        &self.tools
    }

    /// Tool calls that have succeeded, up to three of each tool that has borne being called twice.
    pub fn good_calls(&self) -> &[Request] {
        &self.good_calls
    }

    /// Its URL, if it was given by one.
    pub fn url(&self) -> Option<&str> {
        self.setup.url.as_deref()
    }

    /// The only revision that the user wants checked, if there is one.
    pub fn pinned_revision(&self) -> Option<Revision> {
        self.setup.pinned_revision
    }

    /// The revision that the run has found it to speak.
    pub fn revision(&self) -> Revision {
        self.link.revision()
    }

    /// How long the whole run may take.
    pub fn budget(&self) -> Duration {
        self.setup.budget
    }

    /// How long an answer may take.
    pub fn timeout(&self) -> Duration {
        self.link.timeout()
    }

    /// Whether it answers a ping, if only with an error. One that does not has been reported.
    pub fn answers_ping(&self) -> bool {
        self.link.answers_ping
    }

    /// Whether any finding so far has this rule.
    pub fn has_reported(&self, rule: &str) -> bool {
        self.ledger.has_rule(rule)
    }

    /// A client for requests of your own. Deviations that it meets become findings.
    ///
    /// # Errors
    ///
    /// If the server cannot be reached any more.
    pub async fn client(&mut self) -> Result<Client, Error> {
        self.link.client().await
    }

    /// Ends the connection, and the server if the check has started it. The next request finds a
    /// new one.
    pub async fn disconnect(&mut self) {
        self.report_deviations();
        self.link.disconnect().await;
    }

    /// Connects anew with a changed builder, which is used until the current check ends.
    ///
    /// # Errors
    ///
    /// If no connection can be made with that builder.
    pub async fn reconnect_with(
        &mut self,
        change: impl FnOnce(ClientBuilder) -> ClientBuilder + Send,
    ) -> Result<Client, Error> {
        self.report_deviations();
        self.link.change_builder(change).await;
        self.link.client().await
    }

    /// Reports a finding. One whose rule, subject and cause are known already is dropped.
    pub fn report(&mut self, finding: Finding) {
        let command = self
            .setup
            .command_line
            .check([], self.setup.pinned_revision);
        self.ledger.add(finding.with_reproduce(command));
    }

    /// Reports a finding that shows only where the tools of the good calls are called.
    pub fn report_with_calls(&mut self, finding: Finding) {
        let tools = self.good_calls.iter().map(Request::subject);
        let command = self
            .setup
            .command_line
            .check(tools, self.setup.pinned_revision);
        self.ledger.add(finding.with_reproduce(command));
    }

    /// Reports a finding that the answer to `request` shows.
    pub fn report_for(&mut self, request: &Request, finding: Finding) {
        let finding = finding.about(request.subject().clone());
        self.ledger
            .add(self.with_reproduction(finding, request, &[]));
    }

    /// Says what could not be looked at, and why.
    pub fn note_unreached(&mut self, note: impl fmt::Display) {
        const MAX_NOTE_CHARS: usize = 500;
        let note = self
            .link
            .masker
            .excerpt(note.to_string().as_bytes(), MAX_NOTE_CHARS);
        self.ledger.note(note);
    }

    /// Takes the deviations that the client has met, which then become no findings by themselves.
    pub fn take_deviations(&mut self) -> Vec<Deviation> {
        self.link.take_deviations()
    }

    /// What the value sources offer for the argument `name` of a prompt.
    pub fn values_for(&self, name: &str) -> Vec<Value> {
        self.supply(&Argument {
            tool: None,
            path: &[name.to_owned()],
            schema: &serde_json::json!({ "type": "string" }),
            is_stuck: false,
        })
    }

    pub(super) fn supply(&self, argument: &Argument<'_>) -> Vec<Value> {
        let sources = self.setup.sources.iter();
        let values: Vec<_> = sources.flat_map(|source| source.values(argument)).collect();
        for value in &values {
            self.note_secrets(argument.name(), value);
        }
        values
    }

    pub(super) fn learn(&self, trial: &Trial) {
        if trial.result().is_some() && trial.request().breach().is_none() {
            for source in &self.setup.sources {
                source.learn(trial);
            }
        }
    }

    /// Remembers the secrets within `value`, which stands under `name`.
    pub(super) fn note_secrets(&self, name: &str, value: &Value) {
        let mut secrets = self.secrets.lock();
        for (place, part) in path::places(value, MAX_SECRETS) {
            let key = Some(path::name(&place)).filter(|key| !key.is_empty());
            if let Some(text) = part.as_str()
                && secrets.len() < MAX_SECRETS
                && self.link.masker.mask_named(key.unwrap_or(name), text) != text
                && !secrets.iter().any(|known| known == text)
            {
                secrets.push(text.to_owned());
            }
        }
    }

    /// A masker of every secret that the run has met.
    pub(super) fn masker(&self) -> Masker {
        let mut masker = self.link.masker.clone();
        for secret in self.secrets.lock().iter() {
            masker = masker.with_value(secret);
        }
        masker
    }

    /// Reports the deviations that came outside any request of a trial.
    pub(super) fn report_deviations(&mut self) {
        let mut deviations = std::mem::take(&mut self.link.opening_deviations);
        deviations.extend(self.link.take_deviations());
        for deviation in deviations {
            // What has no place in an answer may be a late echo of a call that is reported already.
            if deviation.pointer().is_some() || !self.has_reported(deviation.rule()) {
                let finding = self.in_revision(symptoms::of_deviation(&deviation));
                self.report(finding);
            }
        }
    }

    /// What the call checks find in `trial`.
    pub(super) fn symptoms(&self, trial: &Trial) -> Vec<Finding> {
        let checks = self.setup.call_checks.iter();
        let findings = checks.flat_map(|check| check.check(trial));
        findings
            .map(|it| it.about(trial.request().subject().clone()))
            .collect()
    }

    /// How long the answer to `request` is waited for. A hang that is known is not waited out again.
    pub(super) fn patience(&self, request: &Request) -> Duration {
        let hang = Finding::error(rules::HANG, "").with_cause(request.method());
        let subject = request.subject();
        if self.ledger.knows(&hang.about(subject.clone()), None)
            || self.ledger.has(rules::SLOW_CALL, subject)
        {
            self.short_patience(subject)
        } else if symptoms::waits_on_purpose(request) {
            (LEAST_PATIENCE * 3).min(self.link.timeout())
        } else {
            self.link.timeout()
        }
    }

    /// A wait that is far longer than any answer of `subject` has taken, if it has given any.
    pub(super) fn short_patience(&self, subject: &Subject) -> Duration {
        let timeout = self.link.timeout();
        match self.link.tally(subject).slowest {
            Some(slowest) => (slowest * PATIENCE_FACTOR + LEAST_PATIENCE).min(timeout),
            None if self.ledger.has(rules::HANG, subject) => {
                (timeout / 4).max(LEAST_PATIENCE).min(timeout)
            }
            None => timeout,
        }
    }

    /// Adds the arguments, the `earlier` requests that it needs, and the command that shows it.
    pub(super) fn with_reproduction(
        &self,
        finding: Finding,
        request: &Request,
        earlier: &[Request],
    ) -> Finding {
        let line = &self.setup.command_line;
        let revision = self.link.changed_revision().or(self.setup.pinned_revision);
        let command = match earlier {
            [] => line.call(request, revision),
            _ => line.check(
                earlier.iter().chain([request]).map(Request::subject),
                revision,
            ),
        };
        // A probe has arguments only because its method needs some.
        let arguments = request
            .arguments()
            .filter(|_| *request.subject() != Subject::Server);
        let after = earlier.iter().map(Request::to_json).collect();
        self.in_revision(finding)
            .with_input(arguments.cloned(), after)
            .with_reproduce(command)
    }

    fn in_revision(&self, finding: Finding) -> Finding {
        let Some(revision) = self.link.changed_revision() else {
            return finding;
        };
        let message = format!("in {revision}, {}", finding.message());
        finding.with_message(message)
    }

    pub(super) fn show_progress(&self, activity: impl fmt::Display) {
        if let Some(on_progress) = &self.setup.on_progress {
            on_progress(&Status {
                activity: activity.to_string(),
                calls: self.link.calls(),
                findings: self.ledger.count(),
            });
        }
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server")
            .field("tools", &self.tools.len())
            .finish_non_exhaustive()
    }
}
