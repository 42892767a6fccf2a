//! Tasks, in which a server runs a long call. Both designs are read the same way.

use std::{fmt, time::Duration};

use serde_json::Value;

use super::{Tool, object};

/// Where a [`Task`] stands. `Display` gives its name on the wire.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TaskStatus {
    /// The server is at work.
    Working,
    /// It waits for the answers to questions.
    InputRequired,
    /// It has a result. In the extension that may be a tool's error.
    Completed,
    /// It has a JSON-RPC error, or in 2025-11-25 a tool's error.
    Failed,
    /// It was cancelled before it ended.
    Cancelled,
}

impl TaskStatus {
    const ALL: [Self; 5] = [
        Self::Working,
        Self::InputRequired,
        Self::Completed,
        Self::Failed,
        Self::Cancelled,
    ];

    /// The name on the wire.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Working => "working",
            Self::InputRequired => "input_required",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }

    /// Whether the task has ended.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled)
    }

    /// The status of this name.
    #[doc(hidden)]
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|status| status.as_str() == name)
    }
}

impl fmt::Display for TaskStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

object! {
    /// The state of a task at one moment.
    Task, "taskId" is_string, "status" is_string
}

impl Task {
    /// The name of the extension that has tasks since 2026-07-28.
    pub const EXTENSION: &str = "io.modelcontextprotocol/tasks";

    /// The id that the server gave it.
    pub fn id(&self) -> &str {
        object::text(&self.0, "taskId")
    }

    /// Where it stands. A status that the protocol does not have counts as working.
    pub fn status(&self) -> TaskStatus {
        TaskStatus::named(object::text(&self.0, "status")).unwrap_or(TaskStatus::Working)
    }

    /// What the server says of it.
    pub fn message(&self) -> Option<&str> {
        self.get("statusMessage")?.as_str()
    }

    /// How long the server wants a client to wait between two looks.
    pub fn poll_interval(&self) -> Option<Duration> {
        milliseconds(self.get("pollIntervalMs").or(self.get("pollInterval"))?)
    }

    /// How long after its start the server keeps it. `None` is for ever.
    pub fn ttl(&self) -> Option<Duration> {
        milliseconds(self.get("ttlMs").or(self.get("ttl"))?)
    }
}

fn milliseconds(value: &Value) -> Option<Duration> {
    // The cast saturates, so that no number of a peer's can overflow.
    Some(Duration::from_millis(value.as_f64()? as u64))
}

/// Whether a tool is called as a task in 2025-11-25, where its client decides that.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum TaskSupport {
    /// Never. This is the default.
    Forbidden,
    /// If the client likes.
    Optional,
    /// Always.
    Required,
}

impl Tool {
    /// What `execution.taskSupport` says.
    pub fn task_support(&self) -> TaskSupport {
        match self.get("execution").map(|it| &it["taskSupport"]) {
            Some(support) if support == "optional" => TaskSupport::Optional,
            Some(support) if support == "required" => TaskSupport::Required,
            _ => TaskSupport::Forbidden,
        }
    }

    /// Sets `execution.taskSupport`.
    #[must_use]
    pub fn with_task_support(self, support: TaskSupport) -> Self {
        let name = match support {
            TaskSupport::Forbidden => "forbidden",
            TaskSupport::Optional => "optional",
            TaskSupport::Required => "required",
        };
        self.with("execution", serde_json::json!({ "taskSupport": name }))
    }
}
