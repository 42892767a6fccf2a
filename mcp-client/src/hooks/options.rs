//! The options of a connection.

use std::{sync::Arc, time::Duration};

use mcp_testkit_core::{
    Limits, Masker, Observer, Revision, Rule, TransportKind,
    model::{Answer, Capabilities, Implementation, Task},
};
use serde_json::{Value, json};

use super::{credentials::Credentials, handler::Handler};
use crate::{
    net::{Connector, Dialer},
    transport::Transport,
};

/// Puts a transport of the user's around another.
pub(crate) type Wrapper = Arc<dyn Fn(Box<dyn Transport>) -> Box<dyn Transport> + Send + Sync>;

/// What `ClientBuilder` collects. Each field is documented at the builder's method that sets it.
#[derive(Clone)]
pub(crate) struct Options {
    pub(crate) transport: Option<TransportKind>,
    pub(crate) revision: Option<Revision>,
    pub(crate) offered_version: Option<String>,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) authorization: Option<String>,
    pub(crate) credentials: Option<Arc<dyn Credentials>>,
    pub(crate) base_url: Option<String>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) idle_timeout: Option<Duration>,
    pub(crate) connect_timeout: Option<Duration>,
    pub(crate) probe_timeout: Duration,
    pub(crate) info: Implementation,
    pub(crate) capabilities: Option<Capabilities>,
    pub(crate) extensions: Vec<(String, Value)>,
    pub(crate) roots: Option<Answer>,
    pub(crate) handler: Option<Arc<dyn Handler>>,
    pub(crate) connector: Option<Arc<dyn Connector>>,
    pub(crate) observers: Vec<Arc<dyn Observer>>,
    pub(crate) wrappers: Vec<Wrapper>,
    pub(crate) verify_on_drop: bool,
    /// Whether the test fails if a server in this process panics on `close`. Our own probes close
    /// without a call, which rmcp gives as an error that many servers unwrap.
    pub(crate) minds_shutdown_panic: bool,
    pub(crate) limits: Limits,
    pub(crate) masker: Masker,
    pub(crate) strict: bool,
    pub(crate) allowed_rules: Vec<Rule>,
    pub(crate) follows_redirects: bool,
    pub(crate) listens: bool,
    pub(crate) check_schemas: bool,
    #[cfg(feature = "tls")]
    pub(crate) tls: Arc<crate::net::TlsOptions>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            transport: None,
            revision: None,
            offered_version: None,
            headers: Vec::new(),
            authorization: None,
            credentials: None,
            base_url: None,
            timeout: Some(Duration::from_secs(30)),
            idle_timeout: None,
            connect_timeout: Some(Duration::from_secs(10)),
            probe_timeout: Duration::from_secs(1),
            info: Implementation::new("mcp-testkit", env!("CARGO_PKG_VERSION")),
            capabilities: None,
            extensions: Vec::new(),
            roots: None,
            handler: None,
            connector: None,
            observers: Vec::new(),
            wrappers: Vec::new(),
            verify_on_drop: true,
            minds_shutdown_panic: true,
            limits: Limits::default(),
            masker: Masker::new(),
            strict: false,
            allowed_rules: Vec::new(),
            follows_redirects: true,
            listens: true,
            check_schemas: false,
            #[cfg(feature = "tls")]
            tls: Arc::default(),
        }
    }
}

impl Options {
    /// The capabilities that the user has set, or else those of the handler.
    fn given_capabilities(&self) -> Capabilities {
        match (&self.capabilities, &self.handler) {
            (Some(capabilities), _) => capabilities.clone(),
            (None, Some(handler)) => handler.capabilities(),
            (None, None) => Capabilities::default(),
        }
    }

    /// The given capabilities, with the extensions and the roots of the builder.
    pub(crate) fn declared_capabilities(&self) -> Capabilities {
        let mut declared = self.given_capabilities();
        for (name, settings) in &self.extensions {
            declared = declared.with_extension(name, settings.clone());
        }
        if self.roots.is_some() {
            declared = declared.with("roots", json!({ "listChanged": true }));
        }
        declared
    }

    /// Whether the user has written the tasks extension into the capabilities.
    pub(crate) fn has_tasks_by_hand(&self) -> bool {
        self.given_capabilities()
            .extension(Task::EXTENSION)
            .is_some()
    }

    /// The capabilities that are declared in `revision`: those that it does not have are left out.
    pub(crate) fn capabilities_in(&self, revision: Revision) -> Value {
        let mut declared = self.declared_capabilities();
        if self.capabilities.is_none() && declared.extension(Task::EXTENSION).is_none() {
            declared = declared.with_extension(Task::EXTENSION, json!({}));
        }
        let has_only_urls = declared.has("elicitation.url") && !declared.has("elicitation.form");
        let mut capabilities = Value::from(declared);
        let mut remove = |parent: &str, key: &str| {
            if let Some(Value::Object(members)) = capabilities.pointer_mut(parent) {
                members.remove(key);
            }
        };
        if !revision.has_question_modes() {
            remove("/elicitation", "form");
            remove("/elicitation", "url");
            remove("/sampling", "tools");
            remove("/sampling", "context");
            // With no modes, `elicitation` promises forms.
            if has_only_urls || !revision.has_elicitation() {
                remove("", "elicitation");
            }
        }
        if revision.is_stateless() {
            remove("/roots", "listChanged");
        } else if !self.has_tasks_by_hand() {
            remove_tasks_extension(&mut capabilities);
        }
        capabilities
    }

    /// Opens sockets as these options say.
    pub(crate) fn dialer(&self) -> Dialer {
        #[allow(unused_mut, reason = "changed only with TLS")]
        let mut dialer = Dialer::new(self.connector.clone(), self.connect_timeout);
        #[cfg(feature = "tls")]
        dialer.tls.clone_from(&self.tls);
        dialer
    }
}

/// Gives `false` if `capabilities` did not declare it.
pub(crate) fn remove_tasks_extension(capabilities: &mut Value) -> bool {
    let Some(Value::Object(extensions)) = capabilities.get_mut("extensions") else {
        return false;
    };
    let was_declared = extensions.remove(Task::EXTENSION).is_some();
    if was_declared
        && extensions.is_empty()
        && let Value::Object(all) = capabilities
    {
        all.remove("extensions");
    }
    was_declared
}
