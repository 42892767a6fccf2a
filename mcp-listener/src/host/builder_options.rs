//! The methods of the builder that set plain options.

use std::{collections::BTreeSet, time::Duration};

use mcp_testkit_core::{
    Limits, Masker, Revision,
    journal::Verbosity,
    model::{Capabilities, Implementation},
};

use super::{builder::ListenerBuilder, normalize_path};

impl ListenerBuilder {
    /// Names the listener in failure messages, beside the line where it was begun.
    pub fn named(mut self, label: &str) -> Self {
        self.options.label = Some(label.to_owned());
        self
    }

    /// Fails verification when a responder returns the error of
    /// [`Call::arguments`](crate::Call::arguments). Without this, only the client sees that error.
    pub fn verify_arguments(mut self) -> Self {
        self.options.verify_arguments = true;
        self
    }

    /// Speaks only these revisions.
    pub fn revisions(mut self, revisions: impl IntoIterator<Item = Revision>) -> Self {
        let sorted: BTreeSet<_> = revisions.into_iter().collect();
        self.options.revisions = sorted.into_iter().collect();
        self
    }

    /// Who the server says it is.
    pub fn server_info(mut self, server: Implementation) -> Self {
        self.options.server_info = server;
        self
    }

    /// The server's instructions to a model.
    pub fn instructions(mut self, text: impl Into<String>) -> Self {
        self.options.instructions = Some(text.into());
        self
    }

    /// Declares these capabilities, rather than those of what is mounted.
    pub fn capabilities(mut self, capabilities: Capabilities) -> Self {
        self.options.capabilities = Some(capabilities);
        self
    }

    /// Adds to [`capabilities`](Self::capabilities) those that mounted tools, resources and prompts
    /// need, where they are missing.
    pub fn also_declare_mounted(mut self) -> Self {
        self.options.declares_mounted = true;
        self
    }

    /// Declares an extension, such as `io.modelcontextprotocol/ui`, beside the other capabilities.
    /// One that has no settings takes `json!({})`. [`Mock::method`](crate::Mock::method) answers its
    /// methods.
    ///
    /// [`Task::EXTENSION`](crate::model::Task::EXTENSION) declares tasks in 2025-11-25 too. That is
    /// needed only where the mounted mocks do not show it.
    pub fn extension(mut self, name: &str, settings: serde_json::Value) -> Self {
        self.options.extensions.push((name.to_owned(), settings));
        self
    }

    /// Cuts the lists into pages of this size.
    pub fn page_size(mut self, items: usize) -> Self {
        self.options.page_size = Some(items);
        self
    }

    /// Refuses a message that breaks a rule, and fails verification, rather than noting it.
    pub fn strict(mut self) -> Self {
        self.options.strict = true;
        self
    }

    /// Lets clients break the rule of this name, such as `accept`. Its deviations go to
    /// `Journal::allowed_deviations`, and strict mode neither refuses nor fails for them. A message
    /// that cannot be served is still refused.
    ///
    /// # Panics
    ///
    /// If no rule has this name.
    #[track_caller]
    pub fn allow(mut self, rule: &str) -> Self {
        match rule.parse() {
            Ok(rule) => self.options.allowed_rules.push(rule),
            Err(error) => panic!("{error}"),
        }
        self
    }

    /// Checks arguments and structured results against the mounted tools' schemas. Wrong
    /// arguments get a tool error, and either mistake fails verification.
    ///
    /// Needs the feature `schema`.
    #[cfg(feature = "schema")]
    pub fn check_schemas(mut self) -> Self {
        self.options.check_schemas = true;
        self
    }

    /// Keeps no sessions over HTTP: the handshake is answered, but gives no session id.
    pub fn without_sessions(mut self) -> Self {
        self.options.has_http_sessions = false;
        self
    }

    /// Answers over HTTP with plain JSON only: no progress, logs, subscriptions or HTTP+SSE.
    pub fn without_streams(mut self) -> Self {
        self.options.has_http_streams = false;
        self
    }

    /// The path of the HTTP+SSE stream; `/sse` by default.
    pub fn sse_path(mut self, path: &str) -> Self {
        self.options.sse_path = normalize_path(path);
        self
    }

    /// Accepts this name in `Host`, besides `localhost` and addresses. `*` accepts any.
    pub fn allow_host(mut self, name: &str) -> Self {
        self.options.allowed_hosts.push(name.to_owned());
        self
    }

    /// Accepts this `Origin`, such as `https://app.example`, besides loopback. `*` accepts any.
    pub fn allow_origin(mut self, origin: &str) -> Self {
        self.options
            .allowed_origins
            .push(origin.trim_end_matches('/').to_owned());
        self
    }

    /// The seed of chance and jitter; 0 by default, so that every run draws the same.
    pub fn seed(mut self, seed: u64) -> Self {
        self.options.seed = seed;
        self
    }

    /// The bounds on what clients can make the listener hold.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.options.limits = limits;
        self
    }

    /// How many responders run at once; 50 by default. Delays, gates, questions and
    /// subscriptions do not count, and pings and cancellations never wait.
    pub fn workers(mut self, count: usize) -> Self {
        self.options.workers = count;
        self
    }

    /// How often an open stream gets a comment; 15 seconds by default.
    pub fn heartbeat(mut self, interval: Duration) -> Self {
        self.options.heartbeat = interval.max(Duration::from_millis(1));
        self
    }

    /// How long a session lasts with no request and no open stream; 10 minutes by default.
    pub fn session_timeout(mut self, timeout: Duration) -> Self {
        self.options.session_timeout = timeout;
        self
    }

    /// How long a connection may be idle, take over its headers or body, or leave what we send
    /// unread; 30 seconds by default.
    pub fn stall_timeout(mut self, timeout: Duration) -> Self {
        // A longer time could overflow when it is added to the clock.
        self.options.stall_timeout = timeout.min(Duration::from_secs(u32::MAX.into()));
        self
    }

    /// How long the `wait_for` methods wait, a gate's too; 10 seconds by default.
    pub fn wait_timeout(mut self, timeout: Duration) -> Self {
        self.options.wait_timeout = timeout;
        self
    }

    /// How much goes to `tracing` and to observers as log events.
    pub fn verbosity(mut self, verbosity: Verbosity) -> Self {
        self.options.verbosity = verbosity;
        self
    }

    /// Masks more in the journal, logs and failure messages.
    pub fn masker(mut self, masker: Masker) -> Self {
        self.options.masker = self.options.masker.and(&masker);
        self
    }
}
