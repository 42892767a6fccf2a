//! A mock OAuth authorization server, and the resource server's checks that go with it.

mod authorize;
mod clients;
mod omissions;
mod protect;
mod scopes;
mod site;
mod state;
mod table;
mod token;
mod web;

use std::{fmt, sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use http::{Response, request::Parts};
use parking_lot::Mutex;

use self::{
    clients::Client,
    protect::ScopeCheck,
    scopes::Scopes,
    site::Site,
    state::{Grant, ScopeRule, State},
};
use crate::{
    hooks::{Authenticator, Refusal},
    host::ListenerBuilder,
    matchers::Matcher,
    shared::Caller,
};

/// A mock OAuth authorization server that lives on the port of the listener it protects.
///
/// Needs the feature `oauth`.
///
/// It serves metadata, dynamic registration, automatic consent and tokens. Anyone who asks is let
/// in, so it tests clients and keeps nothing safe. Clones share one state. The [`Caller`]'s name is
/// the client id.
///
/// It does not work under a path prefix, since clients look for its metadata at the root.
///
/// ```
/// use mcp_testkit_listener::{Listener, OAuthServer, matchers::name};
///
/// let auth = OAuthServer::new().with_scopes(["read"]);
/// let server = Listener::builder().oauth(&auth).start().unwrap();
/// auth.require_scope_for(name("delete_file"), "write");
/// ```
///
/// # Panics
///
/// A method that takes a scope panics unless it is printable ASCII with no space, `"` or `\`.
#[derive(Clone, Default)]
pub struct OAuthServer {
    state: Arc<Mutex<State>>,
}

impl OAuthServer {
    /// A server that needs no scope, and whose access tokens last an hour.
    pub fn new() -> Self {
        Self::default()
    }

    /// Requires these scopes for every request, and advertises them.
    #[must_use]
    pub fn with_scopes(self, scopes: impl IntoIterator<Item: AsRef<str>>) -> Self {
        for scope in scopes {
            self.require_scope(scope.as_ref());
        }
        self
    }

    /// Registers a client that may use client credentials, and the code flow with any loopback
    /// redirect.
    #[must_use]
    pub fn with_client(self, id: &str, secret: &str) -> Self {
        self.state
            .lock()
            .preregistered
            .insert(id.to_owned(), Client::preregistered(secret));
        self
    }

    /// How long access tokens last. With zero, they have expired when they are issued.
    #[must_use]
    pub fn with_token_lifetime(self, lifetime: Duration) -> Self {
        self.state.lock().token_lifetime = Some(lifetime);
        self
    }

    /// Ends every access token issued so far. Refresh tokens live on.
    pub fn expire_tokens(&self) {
        self.state.lock().access_tokens.clear();
    }

    /// Ends every access token, refresh token and unused code issued so far.
    pub fn revoke_tokens(&self) {
        let mut state = self.state.lock();
        state.access_tokens.clear();
        state.refresh_tokens.clear();
        state.codes.clear();
    }

    /// From now on, answers a token without this scope with 403 `insufficient_scope`.
    pub fn require_scope(&self, scope: &str) {
        self.state.lock().required.add(scope);
    }

    /// Like [`require_scope`](Self::require_scope), for only the requests that match. The scope is
    /// not advertised. It needs [`ListenerBuilder::oauth`](crate::ListenerBuilder::oauth).
    pub fn require_scope_for(&self, matcher: impl Matcher, scope: &str) {
        let rule = ScopeRule {
            matcher: Arc::new(matcher),
            scopes: Scopes::from_names([scope]),
        };
        self.state.lock().rules.push(rule);
    }

    /// From now on, silently leaves this scope out of what is granted.
    pub fn refuse_scope(&self, scope: &str) {
        self.state.lock().refused.add(scope);
    }

    /// Issues an access token with exactly these scopes, without any flow. Its caller is `issued`.
    pub fn issue_token(&self, scopes: impl IntoIterator<Item: AsRef<str>>) -> String {
        let grant = Grant {
            client: "issued".to_owned(),
            scopes: Scopes::from_names(scopes),
            origin: None,
        };
        self.state.lock().issue_access_token(grant)
    }

    /// How many clients have registered dynamically.
    pub fn registrations(&self) -> usize {
        self.state.lock().registrations
    }

    /// How many times consent was given.
    pub fn authorizations(&self) -> usize {
        self.state.lock().authorizations
    }

    /// How many refresh tokens were exchanged.
    pub fn refreshes(&self) -> usize {
        self.state.lock().refreshes
    }
}

impl ListenerBuilder {
    /// Protects the listener with a mock authorization server, in place of any authenticator.
    ///
    /// Needs the feature `oauth`.
    pub fn oauth(self, server: &OAuthServer) -> Self {
        let state = server.state.clone();
        self.authenticator(server.clone())
            .interceptor(ScopeCheck { state })
    }
}

#[async_trait]
impl Authenticator for OAuthServer {
    async fn authenticate(&self, request: &Parts) -> Result<Caller, Refusal> {
        protect::authenticate(&self.state.lock(), request)
    }

    async fn serve(&self, request: &Parts, body: Bytes) -> Option<Response<Bytes>> {
        let site = Site::of(request)?;
        let state = &mut *self.state.lock();
        let method = &request.method;
        let path = request.uri.path();
        let mut page = match path {
            site::SERVER_METADATA => {
                web::serve_method("GET", method, || Ok(site.server_metadata(&state.required)))
            }
            site::REGISTER => web::serve_method("POST", method, || clients::register(state, &body)),
            site::AUTHORIZE => {
                web::serve_method("GET", method, || authorize::consent(state, &site, request))
            }
            site::TOKEN => web::serve_method("POST", method, || {
                token::exchange(state, &site, request, &body)
            }),
            _ => {
                let metadata = site.resource_metadata(path, &state.required)?;
                web::serve_method("GET", method, || Ok(metadata))
            }
        };
        if let Some(omission) = omissions::find(request, &body) {
            page.extensions_mut().insert(omission);
        }
        Some(page)
    }
}

impl fmt::Debug for OAuthServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuthServer")
            .field("scopes", &self.state.lock().required.to_string())
            .finish_non_exhaustive()
    }
}
