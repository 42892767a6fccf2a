//! The protocol's methods: their names, and one table of what is true of each.
//!
//! Code that needs a method's name uses a constant from here. Code that needs to know something
//! about a method asks [`Method::find`], so that a new method is one new row.

use crate::revision::Revision;
use Revision::{V2024_11_05, V2025_06_18, V2025_11_25, V2026_07_28};

/// Opens a connection in the handshake era.
pub const INITIALIZE: &str = "initialize";
/// Asks whether the peer is alive, in the handshake era.
pub const PING: &str = "ping";
/// Asks what a server supports, in the stateless era.
pub const DISCOVER: &str = "server/discover";
/// Lists the tools.
pub const LIST_TOOLS: &str = "tools/list";
/// Calls a tool.
pub const CALL_TOOL: &str = "tools/call";
/// Lists the resources.
pub const LIST_RESOURCES: &str = "resources/list";
/// Lists the resource templates.
pub const LIST_RESOURCE_TEMPLATES: &str = "resources/templates/list";
/// Reads a resource.
pub const READ_RESOURCE: &str = "resources/read";
/// Asks for the updates of a resource, in the handshake era.
pub const SUBSCRIBE: &str = "resources/subscribe";
/// Ends the updates of a resource, in the handshake era.
pub const UNSUBSCRIBE: &str = "resources/unsubscribe";
/// Opens a stream of changes, in the stateless era.
pub const LISTEN: &str = "subscriptions/listen";
/// Lists the prompts.
pub const LIST_PROMPTS: &str = "prompts/list";
/// Gets a prompt.
pub const GET_PROMPT: &str = "prompts/get";
/// Completes an argument.
pub const COMPLETE: &str = "completion/complete";
/// Sets the least severe log message that a session gets.
pub const SET_LOG_LEVEL: &str = "logging/setLevel";

/// Asks the client's user for input.
pub const ELICIT: &str = "elicitation/create";
/// Asks the client's model for a message.
pub const CREATE_MESSAGE: &str = "sampling/createMessage";
/// Asks for the client's roots.
pub const LIST_ROOTS: &str = "roots/list";

/// Asks for the state of a task.
pub const GET_TASK: &str = "tasks/get";
/// Waits for the result of a task, in 2025-11-25.
pub const TASK_RESULT: &str = "tasks/result";
/// Lists the caller's tasks, in 2025-11-25.
pub const LIST_TASKS: &str = "tasks/list";
/// Answers the questions of a task, in the extension.
pub const UPDATE_TASK: &str = "tasks/update";
/// Cancels a task.
pub const CANCEL_TASK: &str = "tasks/cancel";
/// Ends the handshake.
pub const INITIALIZED: &str = "notifications/initialized";
/// Withdraws a request.
pub const CANCELLED: &str = "notifications/cancelled";
/// Reports the progress of a request.
pub const PROGRESS: &str = "notifications/progress";
/// Carries a log message.
pub const LOG_MESSAGE: &str = "notifications/message";
/// Says that the list of tools changed.
pub const TOOLS_CHANGED: &str = "notifications/tools/list_changed";
/// Says that the list of prompts changed.
pub const PROMPTS_CHANGED: &str = "notifications/prompts/list_changed";
/// Says that the list of resources changed.
pub const RESOURCES_CHANGED: &str = "notifications/resources/list_changed";
/// Says that one resource changed.
pub const RESOURCE_UPDATED: &str = "notifications/resources/updated";
/// Says that the client's roots changed.
pub const ROOTS_CHANGED: &str = "notifications/roots/list_changed";
/// Says which changes a stream opened by [`LISTEN`] will carry.
pub const LISTEN_ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
/// Says that the user finished a URL elicitation.
pub const ELICITATION_COMPLETE: &str = "notifications/elicitation/complete";

/// Says that the status of a task changed, in 2025-11-25.
pub const TASK_STATUS: &str = "notifications/tasks/status";
/// Says that a task changed, in the extension.
pub const TASK_CHANGED: &str = "notifications/tasks";

/// Who may send a method.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sender {
    /// Only a client.
    Client,
    /// Only a server.
    Server,
    /// Both.
    Either,
}

/// What is true of one method.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Method {
    /// Its name on the wire.
    pub name: &'static str,
    /// Who may send it.
    pub sender: Sender,
    /// The first revision that has it.
    pub since: Revision,
    /// The last revision that has it.
    pub until: Revision,
    /// The capability that it belongs to, such as `tools`.
    pub capability: Option<&'static str>,
    /// The parameter that names the tool, prompt, resource or task that it acts on.
    pub name_key: Option<&'static str>,
    /// Whether a stateless HTTP request repeats that name in the `Mcp-Name` header.
    pub has_name_header: bool,
    /// Whether a stateless HTTP request repeats marked arguments in `Mcp-Param-*` headers.
    pub has_param_headers: bool,
    /// Whether its parameters include `arguments`.
    pub has_arguments: bool,
    /// Whether a stateless server may answer it with questions.
    pub may_ask: bool,
    /// Whether its stateless result must carry `ttlMs` and `cacheScope`.
    pub is_cacheable: bool,
    /// Whether a client uses it to find the revision, before any other request.
    pub opens_connection: bool,
}

/// Every method of every revision, with those of the tasks extension. The commonest come first,
/// since [`Method::find`] searches in order.
pub const ALL: &[Method] = &[
    Method {
        has_arguments: true,
        has_param_headers: true,
        ..from_client(CALL_TOOL).of("tools").runs("name")
    },
    from_client(READ_RESOURCE)
        .of("resources")
        .runs("uri")
        .cacheable(),
    Method {
        has_arguments: true,
        ..from_client(GET_PROMPT).of("prompts").runs("name")
    },
    from_client(LIST_TOOLS).of("tools").cacheable(),
    from_client(LIST_RESOURCES).of("resources").cacheable(),
    from_client(LIST_RESOURCE_TEMPLATES)
        .of("resources")
        .cacheable(),
    from_client(LIST_PROMPTS).of("prompts").cacheable(),
    from_client(COMPLETE).of("completions"),
    Method {
        opens_connection: true,
        ..from_client(INITIALIZE).until(V2025_11_25)
    },
    Method {
        opens_connection: true,
        ..from_client(DISCOVER).since(V2026_07_28).cacheable()
    },
    from_either(PING).until(V2025_11_25),
    from_client(SET_LOG_LEVEL).of("logging").until(V2025_11_25),
    Method {
        name_key: Some("uri"),
        ..from_client(SUBSCRIBE).of("resources").until(V2025_11_25)
    },
    Method {
        name_key: Some("uri"),
        ..from_client(UNSUBSCRIBE).of("resources").until(V2025_11_25)
    },
    from_client(LISTEN).since(V2026_07_28),
    from_either(GET_TASK).since(V2025_11_25).names_task(),
    from_either(CANCEL_TASK).since(V2025_11_25).names_task(),
    from_either(TASK_RESULT).only(V2025_11_25).names_task(),
    from_either(LIST_TASKS).only(V2025_11_25),
    from_client(UPDATE_TASK).since(V2026_07_28).names_task(),
    from_server(ELICIT).of("elicitation").since(V2025_06_18),
    from_server(CREATE_MESSAGE).of("sampling"),
    from_server(LIST_ROOTS).of("roots"),
    from_client(INITIALIZED).until(V2025_11_25),
    from_either(CANCELLED),
    from_either(PROGRESS),
    from_server(LOG_MESSAGE).of("logging"),
    from_server(TOOLS_CHANGED).of("tools"),
    from_server(PROMPTS_CHANGED).of("prompts"),
    from_server(RESOURCES_CHANGED).of("resources"),
    from_server(RESOURCE_UPDATED).of("resources"),
    from_client(ROOTS_CHANGED).of("roots").until(V2025_11_25),
    from_server(LISTEN_ACKNOWLEDGED).since(V2026_07_28),
    from_server(ELICITATION_COMPLETE)
        .of("elicitation")
        .only(V2025_11_25),
    from_either(TASK_STATUS).only(V2025_11_25),
    from_server(TASK_CHANGED).since(V2026_07_28),
];

impl Method {
    /// The row of the method `name`. The method of an extension that we do not know has none.
    pub fn find(name: &str) -> Option<&'static Self> {
        ALL.iter().find(|method| method.name == name)
    }

    /// Whether `revision` has it.
    pub fn is_in(&self, revision: Revision) -> bool {
        (self.since..=self.until).contains(&revision)
    }

    /// Whether it is sent with no id, and so gets no response.
    pub fn is_notification(&self) -> bool {
        is_notification(self.name)
    }

    const fn of(mut self, capability: &'static str) -> Self {
        self.capability = Some(capability);
        self
    }

    const fn since(mut self, revision: Revision) -> Self {
        self.since = revision;
        self
    }

    const fn until(mut self, revision: Revision) -> Self {
        self.until = revision;
        self
    }

    const fn only(self, revision: Revision) -> Self {
        self.since(revision).until(revision)
    }

    const fn names_task(mut self) -> Self {
        self.name_key = Some("taskId");
        self.has_name_header = true;
        self
    }

    const fn cacheable(mut self) -> Self {
        self.is_cacheable = true;
        self
    }

    /// Marks a method that runs the one tool, prompt or resource which `name_key` names.
    const fn runs(mut self, name_key: &'static str) -> Self {
        self.name_key = Some(name_key);
        self.has_name_header = true;
        self.may_ask = true;
        self
    }
}

impl Revision {
    /// Whether the revision defines `method` for clients to send. Methods that no revision
    /// defines count as present, since extensions add their own.
    pub fn has_method(self, method: &str) -> bool {
        match Method::find(method) {
            Some(known) if known.sender != Sender::Server && !known.is_notification() => {
                known.is_in(self)
            }
            _ => true,
        }
    }
}

const fn from_client(name: &'static str) -> Method {
    Method {
        name,
        sender: Sender::Client,
        since: V2024_11_05,
        until: Revision::LATEST,
        capability: None,
        name_key: None,
        has_name_header: false,
        has_param_headers: false,
        has_arguments: false,
        may_ask: false,
        is_cacheable: false,
        opens_connection: false,
    }
}

const fn from_server(name: &'static str) -> Method {
    Method {
        sender: Sender::Server,
        ..from_client(name)
    }
}

const fn from_either(name: &'static str) -> Method {
    Method {
        sender: Sender::Either,
        ..from_client(name)
    }
}

/// Whether `method` is named as a notification, whether or not we know it.
pub fn is_notification(method: &str) -> bool {
    method.starts_with("notifications/")
}

/// Whether `method` is a request about tasks, in either design.
pub fn is_about_tasks(method: &str) -> bool {
    matches!(
        method,
        GET_TASK | TASK_RESULT | LIST_TASKS | UPDATE_TASK | CANCEL_TASK
    )
}

/// The parameter that names the tool, prompt or resource which `method` runs.
///
/// `resources/subscribe` names a resource but does not run it, so it has none here.
pub fn run_name_key(method: &str) -> Option<&'static str> {
    Method::find(method)
        .filter(|method| method.may_ask)?
        .name_key
}
