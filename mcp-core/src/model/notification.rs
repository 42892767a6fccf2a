//! What a server announces: progress, log messages and changes.

use std::str::FromStr;

use serde_json::{Value, json};

use crate::{error::UnknownName, method, wire::Message};

object! {
    /// How far a call has come: the parameters of `notifications/progress`.
    Progress, "progress" is_number
}

impl Progress {
    /// `progress` out of `total`, where that is known.
    pub fn new(progress: f64, total: Option<f64>) -> Self {
        let step = Self::empty().with("progress", number(progress));
        match total {
            Some(total) => step.with("total", number(total)),
            None => step,
        }
    }

    /// The work done so far.
    pub fn progress(&self) -> f64 {
        self.get("progress")
            .and_then(Value::as_f64)
            .unwrap_or_default()
    }

    /// All the work, where that is known.
    pub fn total(&self) -> Option<f64> {
        self.get("total")?.as_f64()
    }

    text_fields! {
        /// What is going on.
        message, with_message = "message";
    }
}

/// Whole numbers go out without a fraction, as other servers write them.
fn number(value: f64) -> Value {
    let whole = value as i64;
    if whole as f64 == value || !value.is_finite() {
        whole.into()
    } else {
        value.into()
    }
}

/// How severe a log message is, least first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum LogLevel {
    /// Detail for debugging.
    Debug,
    /// Normal operation.
    Info,
    /// Normal, but worth a look.
    Notice,
    /// Something may be wrong.
    Warning,
    /// An operation failed.
    Error,
    /// A component failed.
    Critical,
    /// Someone must act now.
    Alert,
    /// The system is unusable.
    Emergency,
}

impl LogLevel {
    const ALL: &[Self] = &[
        Self::Debug,
        Self::Info,
        Self::Notice,
        Self::Warning,
        Self::Error,
        Self::Critical,
        Self::Alert,
        Self::Emergency,
    ];

    /// The level's name on the wire.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Debug => "debug",
            Self::Info => "info",
            Self::Notice => "notice",
            Self::Warning => "warning",
            Self::Error => "error",
            Self::Critical => "critical",
            Self::Alert => "alert",
            Self::Emergency => "emergency",
        }
    }
}

crate::revision::impl_display_and_serde!(LogLevel);

impl FromStr for LogLevel {
    type Err = UnknownName;

    fn from_str(text: &str) -> Result<Self, UnknownName> {
        let found = Self::ALL.iter().find(|level| level.as_str() == text);
        found
            .copied()
            .ok_or_else(|| UnknownName::new("log level", text, Self::ALL))
    }
}

object! {
    /// A server's log message: the parameters of `notifications/message`.
    LogMessage, "level" is_string
}

impl LogMessage {
    /// A message that holds any JSON value.
    pub fn new(level: LogLevel, data: impl Into<Value>) -> Self {
        Self::empty()
            .with("level", level.as_str())
            .with("data", data)
    }

    /// The level, if it is one that the protocol has.
    pub fn level(&self) -> Option<LogLevel> {
        self.get("level")?.as_str()?.parse().ok()
    }

    /// What is logged.
    pub fn data(&self) -> &Value {
        self.get("data").unwrap_or(&Value::Null)
    }

    text_fields! {
        /// The part of the server that logs it.
        logger, with_logger = "logger";
    }
}

/// A change on a server that clients can subscribe to.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Change {
    /// The list of tools changed.
    Tools,
    /// The list of prompts changed.
    Prompts,
    /// The list of resources changed.
    Resources,
    /// The resource at this URI was updated.
    Resource(String),
}

/// The key under which `subscriptions/listen` asks for the changes of each list.
const LIST_FILTERS: [(&str, Change); 3] = [
    ("toolsListChanged", Change::Tools),
    ("promptsListChanged", Change::Prompts),
    ("resourcesListChanged", Change::Resources),
];

impl Change {
    /// An update of the resource at `uri`.
    pub fn resource(uri: impl Into<String>) -> Self {
        Self::Resource(uri.into())
    }

    /// The method of the notification that announces it.
    pub fn method(&self) -> &'static str {
        match self {
            Self::Tools => method::TOOLS_CHANGED,
            Self::Prompts => method::PROMPTS_CHANGED,
            Self::Resources => method::RESOURCES_CHANGED,
            Self::Resource(_) => method::RESOURCE_UPDATED,
        }
    }

    /// The change that a notification announces.
    pub fn announced_by(message: &Message) -> Option<Self> {
        match message.method()? {
            method::TOOLS_CHANGED => Some(Self::Tools),
            method::PROMPTS_CHANGED => Some(Self::Prompts),
            method::RESOURCES_CHANGED => Some(Self::Resources),
            method::RESOURCE_UPDATED => {
                Some(Self::resource(message.params()?.get("uri")?.string()?))
            }
            _ => None,
        }
    }

    /// The `notifications` filter of `subscriptions/listen` that asks for `changes`.
    #[doc(hidden)]
    pub fn to_filter(changes: &[Self]) -> Value {
        let mut filter = serde_json::Map::new();
        for change in changes {
            if let Self::Resource(uri) = change {
                super::object::push(&mut filter, "resourceSubscriptions", json!(uri));
            } else if let Some((key, _)) = LIST_FILTERS.iter().find(|(_, list)| list == change) {
                filter.insert((*key).to_owned(), true.into());
            }
        }
        filter.into()
    }

    /// The changes that such a filter asks for.
    pub fn from_filter(filter: &Value) -> Vec<Self> {
        let lists = LIST_FILTERS
            .into_iter()
            .filter(|(key, _)| filter[key] == true)
            .map(|(_, change)| change);
        let uris = filter["resourceSubscriptions"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        lists.chain(uris.map(Self::resource)).collect()
    }
}
