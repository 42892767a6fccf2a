//! The options of a connection.

use std::{sync::Arc, time::Duration};

use mcp_testkit_core::{
    Limits, Masker, Observer, Revision, Rule, TransportKind,
    model::{Capabilities, Implementation},
};
use serde_json::Value;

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
    pub(crate) fn declared_capabilities(&self) -> Capabilities {
        match (&self.capabilities, &self.handler) {
            (Some(capabilities), _) => capabilities.clone(),
            (None, Some(handler)) => handler.capabilities(),
            (None, None) => Capabilities::default(),
        }
    }

    /// The capabilities that are declared in `revision`: those that it does not have are left out.
    pub(crate) fn capabilities_in(&self, revision: Revision) -> Value {
        let declared = self.declared_capabilities();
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
