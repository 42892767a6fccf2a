//! One fault of a peer.

use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::reproduction::Reproduction;
use crate::{mask::Masker, text};

/// How many characters of a name, of a message and of each line of details are kept.
const MAX_NAME_CHARS: usize = 300;
const MAX_LINE_CHARS: usize = 2000;

/// How many characters of JSON are shown to a person. The command that reproduces has them all.
const MAX_SHOWN_JSON_CHARS: usize = 400;

/// How many of the earlier requests are shown to a person.
const MAX_SHOWN_REQUESTS: usize = 5;

/// How much a [`Finding`] weighs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// It fails nothing.
    Warning,
    /// It fails the run.
    Error,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

/// What a [`Finding`] is about. It is written as `server` or as `tool "NAME"`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Subject {
    /// The server as a whole.
    Server,
    /// The tool of this name.
    Tool(String),
    /// The resource at this URI.
    Resource(String),
    /// The prompt of this name.
    Prompt(String),
    /// The client as a whole.
    Client,
    /// A client under the fault of this name.
    Fault(String),
}

impl Subject {
    /// The name or URI, or else `server` or `client`.
    pub fn name(&self) -> &str {
        match self {
            Self::Server => "server",
            Self::Client => "client",
            Self::Tool(name) | Self::Resource(name) | Self::Prompt(name) | Self::Fault(name) => {
                name
            }
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self {
            Self::Server => return f.write_str("server"),
            Self::Client => return f.write_str("client"),
            Self::Fault(_) => "fault",
            Self::Tool(_) => "tool",
            Self::Resource(_) => "resource",
            Self::Prompt(_) => "prompt",
        };
        let quoted = Value::from(text::prefix(self.name(), MAX_NAME_CHARS)).to_string();
        write!(f, "{kind} {}", text::printable(&quoted))
    }
}

impl Serialize for Subject {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// One fault of a peer. Its texts are masked and safe to print, so they may quote the peer.
///
/// ```
/// use mcp_testkit_core::findings::{Finding, Subject};
///
/// let finding = Finding::warning("no-title", "it has no title").about(Subject::Tool("sum".into()));
/// assert_eq!(finding.to_string(), r#"warning[no-title] tool "sum": it has no title"#);
/// ```
#[derive(Debug, Clone, PartialEq, Serialize)]
#[must_use]
pub struct Finding {
    rule: String,
    severity: Severity,
    subject: Subject,
    message: String,
    arguments: Option<Value>,
    #[serde(serialize_with = "serialize_command")]
    reproduce: Reproduction,
    details: Vec<String>,
    after: Vec<Value>,
    #[serde(skip)]
    cause: String,
    #[serde(skip)]
    expectation: Option<Value>,
}

fn serialize_command<S: Serializer>(it: &Reproduction, serializer: S) -> Result<S::Ok, S::Error> {
    it.command.serialize(serializer)
}

fn safe(text: impl fmt::Display) -> String {
    Masker::new().excerpt(text.to_string().as_bytes(), MAX_LINE_CHARS)
}

impl Finding {
    /// A finding about the server that fails the run. `rule` is a stable name such as `crash`.
    pub fn error(rule: &str, message: impl fmt::Display) -> Self {
        Self {
            rule: safe(rule),
            severity: Severity::Error,
            subject: Subject::Server,
            message: safe(message),
            arguments: None,
            reproduce: Reproduction::default(),
            expectation: None,
            details: Vec::new(),
            after: Vec::new(),
            cause: String::new(),
        }
    }

    /// A finding about the server that fails nothing.
    pub fn warning(rule: &str, message: impl fmt::Display) -> Self {
        Self::error(rule, message).with_severity(Severity::Warning)
    }

    /// Says what it is about.
    pub fn about(mut self, subject: Subject) -> Self {
        self.subject = subject;
        self
    }

    /// Changes how much it weighs.
    pub fn with_severity(mut self, severity: Severity) -> Self {
        self.severity = severity;
        self
    }

    /// Replaces the message.
    pub fn with_message(mut self, message: impl fmt::Display) -> Self {
        self.message = safe(message);
        self
    }

    /// Adds lines to show below the message.
    pub fn with_details(mut self, lines: impl fmt::Display) -> Self {
        for line in lines.to_string().lines() {
            let indent = line.len() - line.trim_start_matches(' ').len();
            self.details.push(" ".repeat(indent.min(8)) + &safe(line));
        }
        self
    }

    /// Tells it from other findings of its rule and subject. Those with one cause count as one.
    pub fn with_cause(mut self, cause: impl fmt::Display) -> Self {
        self.cause = safe(cause);
        self
    }

    /// Says which arguments show it, and which requests must be sent before them.
    #[doc(hidden)]
    pub fn with_input(mut self, arguments: Option<Value>, after: Vec<Value>) -> Self {
        self.arguments = arguments;
        self.after = after;
        self
    }

    /// Says how it is shown again.
    #[doc(hidden)]
    pub fn with_reproduce(mut self, mut reproduction: Reproduction) -> Self {
        reproduction.command = reproduction
            .command
            .map(|it| text::printable(&it).into_owned());
        self.reproduce = reproduction;
        self
    }

    /// Says what a scenario's step expects of the request once this is mended.
    #[doc(hidden)]
    pub fn with_expectation(mut self, expectation: Option<Value>) -> Self {
        self.expectation = expectation;
        self
    }

    /// See [`with_reproduce`](Self::with_reproduce).
    #[doc(hidden)]
    pub fn reproduction(&self) -> &Reproduction {
        &self.reproduce
    }

    /// See [`with_expectation`](Self::with_expectation).
    #[doc(hidden)]
    pub fn expectation(&self) -> Option<&Value> {
        self.expectation.as_ref()
    }

    /// Masks the secrets that only `masker` knows. Generated arguments are no secrets, whatever
    /// their names, so the built-in rules leave them as they are.
    #[doc(hidden)]
    pub fn masked(mut self, masker: &Masker) -> Self {
        let known = masker.without_built_in_rules();
        let texts = [&mut self.message, &mut self.cause].into_iter();
        for text in texts
            .chain(&mut self.details)
            .chain(&mut self.reproduce.command)
        {
            *text = known.mask(text);
        }
        for json in self
            .arguments
            .iter_mut()
            .chain(&mut self.after)
            .chain(&mut self.reproduce.request)
        {
            let masked = known.mask_json(&json.take().into());
            *json = masked.decode().unwrap_or_default();
        }
        match &mut self.subject {
            Subject::Server | Subject::Client | Subject::Fault(_) => {}
            Subject::Tool(name) | Subject::Prompt(name) => *name = known.mask(name),
            Subject::Resource(uri) => *uri = masker.mask(uri),
        }
        self
    }

    /// The rule's name.
    pub fn rule(&self) -> &str {
        &self.rule
    }

    /// How much it weighs.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// Whether it fails the run.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// What it is about.
    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    /// What the peer did, on one line.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// More lines, such as the end of standard error.
    pub fn details(&self) -> &[String] {
        &self.details
    }

    /// See [`with_cause`](Self::with_cause).
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// The smallest arguments that were seen to show it.
    pub fn arguments(&self) -> Option<&Value> {
        self.arguments.as_ref()
    }

    /// The requests that must be sent first, each as an object with `method` and `params`.
    pub fn after(&self) -> &[Value] {
        &self.after
    }

    /// A command for a POSIX shell that shows it again.
    pub fn reproduce(&self) -> Option<&str> {
        self.reproduce.command.as_deref()
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            severity,
            rule,
            subject,
            message,
            ..
        } = self;
        write!(f, "{severity}[{rule}] {subject}: {message}")?;
        for request in self.after.iter().take(MAX_SHOWN_REQUESTS) {
            let method = text::printable(request["method"].as_str().unwrap_or_default());
            write!(f, "\n  after: {method} {}", shown(&request["params"]))?;
        }
        if self.after.len() > MAX_SHOWN_REQUESTS {
            let more = self.after.len() - MAX_SHOWN_REQUESTS;
            write!(f, "\n  after: {more} more")?;
        }
        if let Some(arguments) = &self.arguments {
            write!(f, "\n  arguments: {}", shown(arguments))?;
        }
        for line in &self.details {
            write!(f, "\n  {line}")?;
        }
        if let Some(command) = self.reproduce() {
            write!(f, "\n  reproduce: {command}")?;
        }
        Ok(())
    }
}

fn shown(json: &Value) -> String {
    let whole = json.to_string();
    let start = text::prefix(&whole, MAX_SHOWN_JSON_CHARS);
    if start.len() == whole.len() {
        return text::printable(start).into_owned();
    }
    format!("{}… ({} bytes)", text::printable(start), whole.len())
}
