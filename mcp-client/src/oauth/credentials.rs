//! The [`OAuth`] credentials: their options, and when they get new tokens.

use std::{
    collections::{BTreeSet, HashMap},
    fmt,
    sync::Arc,
};

use async_trait::async_trait;
use http::{HeaderValue, StatusCode};
use oauth2::{ClientId, ClientSecret};
use tokio::sync::Mutex;
use url::Url;

use super::{
    challenge::BearerChallenge,
    discovery::{Discovery, IssuerRules, ServerMetadata, discover},
    grants::TokenSource,
    registration::{ClientOptions, Identity, RegisteredClient},
    requester::Requester,
    tokens::Tokens,
    user_agent::UserAgent,
};
use crate::{
    error::Error,
    hooks::{Challenge, Credentials},
};

/// [`Credentials`] that get tokens from the authorization server that an MCP server names.
///
/// ```
/// use mcp_testkit_client::{Client, oauth::{Headless, OAuth}};
///
/// let builder = Client::builder().credentials(OAuth::user(Headless));
/// ```
///
/// Nothing happens until a server answers 401. Tokens are then kept in memory for that server
/// alone, refreshed, and widened when it demands more scope. Clones share them.
#[derive(Clone)]
#[must_use]
pub struct OAuth {
    /// `None` for a client that acts on its own behalf.
    user: Option<Arc<dyn UserAgent>>,
    client: ClientOptions,
    issuers: IssuerRules,
    scopes: BTreeSet<String>,
    /// Locked for a whole flow, so that concurrent calls sign in once.
    state: Arc<Mutex<State>>,
}

/// What has been obtained so far.
#[derive(Default)]
struct State {
    /// The access to each MCP server, by its URL.
    access: HashMap<Url, Access>,
    /// Our identity at each authorization server, by its issuer. It is valid at no other.
    identities: HashMap<String, Identity>,
}

/// The tokens for one MCP server, and where to get new ones.
struct Access {
    source: TokenSource,
    tokens: Tokens,
}

impl OAuth {
    /// Uses the authorization code flow with PKCE, in which `user` signs in.
    pub fn user(user: impl UserAgent) -> Self {
        Self {
            user: Some(Arc::new(user)),
            ..Self::without_user()
        }
    }

    /// Uses the client credentials flow, which has no user.
    pub fn client_credentials(id: &str, secret: &str) -> Self {
        Self::without_user().with_client(id, Some(secret))
    }

    /// Uses the client credentials flow, in which the client proves who it is with a JWT that it
    /// signs (`private_key_jwt`). `pem` is a P-256, P-384, Ed25519 or RSA key, and `key_id` its `kid`.
    ///
    /// Needs the feature `tls`, whose provider does the signing.
    #[cfg(feature = "tls")]
    pub fn private_key_jwt(id: &str, pem: impl Into<Vec<u8>>, key_id: Option<&str>) -> Self {
        let mut oauth = Self::without_user().with_client(id, None);
        oauth.client.key = Some(super::assertion::ClientKey {
            pem: pem.into(),
            id: key_id.map(str::to_owned),
        });
        oauth
    }

    fn without_user() -> Self {
        Self {
            user: None,
            client: ClientOptions::default(),
            issuers: IssuerRules::default(),
            scopes: BTreeSet::new(),
            state: Arc::default(),
        }
    }

    /// Uses a client that is already registered. It is shown only to one authorization server: the
    /// one of [`with_issuer`](Self::with_issuer), or else the first.
    pub fn with_client(mut self, id: &str, secret: Option<&str>) -> Self {
        self.client.registered = Some(RegisteredClient {
            id: ClientId::new(id.to_owned()),
            secret: secret.map(|secret| ClientSecret::new(secret.to_owned())),
        });
        self
    }

    /// Uses only this authorization server. If the MCP server does not name it, the flow fails.
    pub fn with_issuer(mut self, issuer: &str) -> Self {
        self.issuers.required = Some(issuer.to_owned());
        self
    }

    /// Accepts metadata whose issuer has a trailing slash more or less than the MCP server gave
    /// it. RFC 8414 forbids that, but some providers are set up so.
    pub fn allow_issuer_slash(mut self) -> Self {
        self.issuers.ignores_trailing_slash = true;
        self
    }

    /// Uses this HTTPS URL of a client metadata document as the client id, where the authorization
    /// server takes those. Otherwise the client registers dynamically.
    pub fn with_metadata_document(mut self, url: &str) -> Self {
        self.client.metadata_document = Some(url.to_owned());
        self
    }

    /// Sets where the user is sent back to. The default is `http://127.0.0.1:8976/callback`.
    pub fn with_redirect_uri(mut self, uri: &str) -> Self {
        self.client.redirect_uri = uri.to_owned();
        self
    }

    /// Asks for these scopes too, besides those that the server names.
    pub fn with_scopes(mut self, scopes: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.scopes
            .extend(scopes.into_iter().map(|scope| scope.as_ref().to_owned()));
        self
    }

    /// Gets new tokens for the server that refused a request.
    async fn authorize(
        &self,
        state: &mut State,
        challenge: &Challenge,
        bearer: &BearerChallenge,
    ) -> Result<Access, Error> {
        let requester = Requester::new(challenge);
        let mut found = discover(&requester, challenge.server(), bearer, &self.issuers).await?;
        let missing_metadata = found.missing_metadata.take();
        let access = self.get_access(state, challenge, bearer, requester, found);
        match (access.await, missing_metadata) {
            // Such a server may have no OAuth at all, which a failed guess alone would not tell.
            (Err(Error::Authorization(problem)), Some(missing)) => Err(Error::authorization(
                format_args!("{missing}; at the default endpoints of 2025-03-26, {problem}"),
            )),
            (access, _) => access,
        }
    }

    /// Gets tokens from the authorization server that was found.
    async fn get_access(
        &self,
        state: &mut State,
        challenge: &Challenge,
        bearer: &BearerChallenge,
        requester: Requester,
        found: Discovery,
    ) -> Result<Access, Error> {
        let mut scopes = self.scopes.clone();
        if let Some(earlier) = state.access.get(challenge.server())
            && earlier.source.server.issuer == found.server.issuer
        {
            // Refreshing adds no scope, and a later attempt means that it did not help.
            let may_refresh = !bearer.is_insufficient_scope && challenge.attempt() == 1;
            if may_refresh && let Ok(tokens) = earlier.source.refresh(&earlier.tokens).await {
                let source = earlier.source.clone();
                return Ok(Access { source, tokens });
            }
            scopes.extend(earlier.source.scopes.iter().cloned());
        }
        if bearer.scopes.is_empty() {
            scopes.extend(found.scopes);
        } else {
            scopes.extend(bearer.scopes.iter().cloned());
        }

        let source = TokenSource {
            identity: self.identity_at(&found.server, state, &requester).await?,
            requester,
            server: found.server,
            resource: found.resource,
            #[cfg(feature = "tls")]
            key: self.client.key.clone(),
            scopes,
        };
        let tokens = match &self.user {
            Some(user) => {
                source
                    .authorize_user(&**user, &self.client.redirect_uri)
                    .await?
            }
            None => source.authorize_client().await?,
        };
        Ok(Access { source, tokens })
    }

    /// Our identity at `server`. It is obtained once, and then kept in `state`.
    async fn identity_at(
        &self,
        server: &ServerMetadata,
        state: &mut State,
        requester: &Requester,
    ) -> Result<Identity, Error> {
        if let Some(identity) = state.identities.get(&server.issuer) {
            return Ok(identity.clone());
        }
        // A registered client's secret must not be shown to a second authorization server.
        if self.client.registered.is_some() && !state.identities.is_empty() {
            return Err(Error::authorization(format_args!(
                "the registered client belongs to another authorization server than {}",
                server.issuer
            )));
        }
        let identity = self.client.obtain_identity(requester, server).await?;
        state
            .identities
            .insert(server.issuer.clone(), identity.clone());
        Ok(identity)
    }
}

#[async_trait]
impl Credentials for OAuth {
    async fn authorization(&self, server: &Url) -> Result<Option<HeaderValue>, Error> {
        let mut state = self.state.lock().await;
        let Some(Access { source, tokens }) = state.access.get_mut(server) else {
            return Ok(None);
        };
        if tokens.needs_renewal() {
            let renewed = match self.user {
                Some(_) => source.refresh(tokens).await,
                None => source.authorize_client().await,
            };
            match renewed {
                Ok(renewed) => *tokens = renewed,
                // The old token is used until the server's 401 starts the flow again.
                Err(_) => tokens.cancel_renewal(),
            }
        }
        Ok(Some(tokens.header.clone()))
    }

    async fn renew(&self, challenge: &Challenge) -> Result<bool, Error> {
        let response = challenge.response();
        let bearer = BearerChallenge::read(response.headers());
        if response.status() == StatusCode::FORBIDDEN && !bearer.is_insufficient_scope {
            return Ok(false);
        }
        let mut state = self.state.lock().await;
        if let Some(access) = state.access.get(challenge.server())
            && access.source.asks_for_all(&bearer.scopes)
        {
            // Another call has got new tokens since this request was sent.
            if challenge.sent() != Some(&access.tokens.header) {
                return Ok(true);
            }
            // Asking again for scopes that were just withheld would only trouble the user.
            if bearer.is_insufficient_scope && challenge.attempt() > 1 {
                return Ok(false);
            }
        }
        let access = self.authorize(&mut state, challenge, &bearer).await?;
        state.access.insert(challenge.server().clone(), access);
        Ok(true)
    }
}

impl fmt::Debug for OAuth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuth")
            .field("scopes", &self.scopes)
            .finish_non_exhaustive()
    }
}
