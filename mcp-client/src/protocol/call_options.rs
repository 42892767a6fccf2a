//! The options that can differ from call to call.

use std::{sync::Arc, time::Duration};

use http::HeaderMap;
use mcp_testkit_core::model::{LogMessage, Progress, Task};

use super::sink::Sink;
use crate::hooks::Handler;

/// What a clone of a client can change for its own calls.
#[derive(Clone, Default)]
pub(crate) struct CallOptions {
    pub(crate) timeout: Option<Duration>,
    /// These replace the session's headers of the same names.
    pub(crate) headers: HeaderMap,
    /// Where progress goes. If this is set, the call asks for progress.
    pub(crate) progress: Option<Sink<Progress>>,
    /// Where the log messages go that are known to be this call's.
    pub(crate) logs: Option<Sink<LogMessage>>,
    /// Where each new state of the call's task goes.
    pub(crate) task_states: Option<Sink<Task>>,
    /// The call neither declares the tasks extension nor asks for a task.
    pub(crate) refuses_tasks: bool,
    /// Answers the call's questions, in place of the builder's handler.
    pub(crate) handler: Option<Arc<dyn Handler>>,
    /// A subscription gets its response only when it ends, so its silence is no failure.
    pub(crate) is_subscription: bool,
    /// The client makes this call for its own needs. What it meets is recorded, but must not fail a
    /// call of the user's.
    pub(crate) is_own: bool,
}

impl CallOptions {
    /// The options of a call that the client makes on behalf of one that has these.
    pub(super) fn for_own_call(&self) -> Self {
        Self {
            headers: self.headers.clone(),
            is_own: true,
            ..Self::default()
        }
    }
}
