//! The error of a failed verification or wait.

use std::fmt;

use mcp_testkit_core::{
    Masker,
    journal::{Direction, Exchange},
};

use super::Shared;

/// How many of the latest requests an error shows.
const SHOWN_REQUESTS: usize = 5;

/// What the listener expected did not happen. `Debug` reads like `Display`, so `unwrap` explains.
#[derive(Clone, PartialEq, Eq)]
pub struct VerifyError {
    problems: Vec<String>,
    /// The listener, its warnings, its latest requests and its seed.
    context: String,
}

impl VerifyError {
    /// An error that masks the endpoint's secrets and shows its latest requests.
    pub(crate) fn new(problems: Vec<String>, shared: &Shared) -> Self {
        Self {
            problems: problems
                .iter()
                .map(|problem| shared.masker().mask(problem))
                .collect(),
            context: context(shared),
        }
    }

    /// An error that belongs to no running endpoint.
    pub(crate) fn without_context(problem: String) -> Self {
        Self {
            problems: vec![problem],
            context: String::new(),
        }
    }

    /// Succeeds if there are no problems.
    pub(crate) fn check(problems: Vec<String>, shared: &Shared) -> Result<(), Self> {
        if problems.is_empty() {
            Ok(())
        } else {
            Err(Self::new(problems, shared))
        }
    }

    /// Each thing that is wrong.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }

    /// Whether it has a problem that `verify` has not given to the user.
    pub(crate) fn is_news_to(&self, shared: &Shared) -> bool {
        let reported = shared.reported_problems.lock();
        !self
            .problems
            .iter()
            .all(|problem| reported.contains(problem))
    }

    /// Fails the test from a `Drop`. A second panic would abort the process, so it does nothing if
    /// the thread is already panicking.
    pub(crate) fn panic_on_drop(&self) {
        if !std::thread::panicking() {
            panic!(
                "{self}\nThis was checked on drop. If the test left early through `?`, its own \
                 error is hidden: run it in `verify_after`, or use `unwrap` there."
            );
        }
    }
}

fn context(shared: &Shared) -> String {
    let options = &shared.options;
    let mut lines = Vec::new();
    for warning in shared.warnings.lines() {
        lines.push(format!("Warning: {warning}"));
    }
    if let Some(origin) = options.origin {
        let place = format!("{}:{}", origin.file(), origin.line());
        lines.push(match &options.label {
            Some(label) => format!("Listener: {label:?} (at {place})"),
            None => format!("Listener: at {place}"),
        });
    }
    lines.push(latest_requests(shared));
    lines.push(format!("Seed: {}", options.seed));
    lines.join("\n")
}

fn latest_requests(shared: &Shared) -> String {
    let mut exchanges = shared.recorder.journal().exchanges();
    exchanges.retain(|exchange| exchange.request().direction() == Direction::ToServer);
    if exchanges.is_empty() {
        return "No request was received.".to_owned();
    }
    let mut text = "Latest requests:".to_owned();
    for exchange in &exchanges[exchanges.len().saturating_sub(SHOWN_REQUESTS)..] {
        text.push_str("\n  ");
        text.push_str(&describe(exchange, shared.masker()));
    }
    text
}

fn describe(exchange: &Exchange, masker: &Masker) -> String {
    let excerpt = |text: &str| masker.excerpt(text.as_bytes(), 200);
    let mut parts = vec![excerpt(exchange.method())];
    if let Some(name) = exchange.name() {
        parts.push(excerpt(&name));
    }
    let arguments = exchange.arguments();
    if !arguments.is_null() {
        parts.push(excerpt(&arguments.to_string()));
    }
    parts.join(" ")
}

impl fmt::Display for VerifyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "verification failed:")?;
        for problem in &self.problems {
            writeln!(f, "- {problem}")?;
        }
        f.write_str(&self.context)
    }
}

impl fmt::Debug for VerifyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for VerifyError {}
