//! The control API's options, and its route on a listener.

use std::{fmt, sync::Arc, time::Duration};

use async_trait::async_trait;
use mcp_testkit_listener::{
    Authenticator, BearerAuth, Bytes, Limits, Listener, ListenerBuilder, Refusal, Route,
    http::{Response, header, request::Parts},
};

use super::{
    operations::{ApiRequest, PREFIX},
    servers::Servers,
};
use crate::token::Token;

/// There may be many servers, so each keeps less than a listener does.
const MAX_JOURNAL_BYTES: usize = 16 << 20;
const MAX_SESSIONS: usize = 1_000;

/// Options for the control API. The [module](super) has an example.
#[derive(Clone)]
#[must_use]
pub struct Control {
    bearer: BearerAuth,
    template: ListenerBuilder,
    max_servers: usize,
    expiry: Duration,
}

impl Control {
    /// An API that serves only those who send `token`.
    pub fn new(token: &Token) -> Self {
        Self {
            bearer: BearerAuth::new(token.expose()),
            template: Listener::builder(),
            max_servers: 256,
            expiry: Duration::from_secs(600),
        }
    }

    /// Sets the options that each isolated server begins with, such as `allow_host`. Its limits and
    /// its paths are the API's own.
    pub fn listener(self, template: ListenerBuilder) -> Self {
        Self { template, ..self }
    }

    /// How many isolated servers there may be; 256 by default.
    pub fn max_servers(self, max_servers: usize) -> Self {
        Self {
            max_servers,
            ..self
        }
    }

    /// How long a server lasts that neither a test nor a client uses; 10 minutes by default.
    pub fn expire_after(self, expiry: Duration) -> Self {
        Self { expiry, ..self }
    }

    /// Serves the API for as long as `listener` lives, and gives its URL.
    pub fn serve_on(self, listener: &Listener) -> String {
        let limits = Limits::default()
            .with_journal_bytes(MAX_JOURNAL_BYTES)
            .with_sessions(MAX_SESSIONS);
        let template = self.template.limits(limits).sse_path("/sse");
        let api = Api {
            bearer: self.bearer,
            base_url: listener.base_url(),
            servers: Servers::new(listener.endpoint(), template, self.max_servers, self.expiry),
        };
        listener.route(PREFIX, api);
        format!("{}{PREFIX}", listener.base_url())
    }
}

impl fmt::Debug for Control {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Control")
            .field("max_servers", &self.max_servers)
            .field("expiry", &self.expiry)
            .finish_non_exhaustive()
    }
}

struct Api {
    bearer: BearerAuth,
    base_url: String,
    servers: Arc<Servers>,
}

impl Api {
    /// A test in a container reaches us under another name. The listener has checked that name.
    fn base_url_for(&self, request: &Parts) -> String {
        let host = request
            .headers
            .get(header::HOST)
            .and_then(|host| host.to_str().ok());
        match (self.base_url.split_once("://"), host) {
            (Some((scheme, _)), Some(host)) => format!("{scheme}://{host}"),
            _ => self.base_url.clone(),
        }
    }
}

#[async_trait]
impl Route for Api {
    async fn admit(&self, request: &Parts) -> Result<(), Refusal> {
        self.bearer.authenticate(request).await.map(drop)
    }

    async fn serve(&self, request: &Parts, body: Bytes) -> Response<Bytes> {
        let request = ApiRequest {
            servers: &self.servers,
            base_url: self.base_url_for(request),
            head: request,
            body,
        };
        request.answer().await
    }
}
