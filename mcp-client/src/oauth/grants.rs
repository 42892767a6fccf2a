//! Getting tokens: by a user's consent, by the client's own credentials, or by refreshing.

use std::collections::{BTreeSet, HashMap};

use oauth2::{
    AuthUrl, AuthorizationCode, CsrfToken, EndpointNotSet, EndpointSet, PkceCodeChallenge,
    RedirectUrl, RequestTokenError, Scope, TokenUrl,
    basic::{BasicClient, BasicErrorResponse, BasicTokenResponse},
};
use url::Url;

use super::{
    discovery::ServerMetadata,
    registration::Identity,
    requester::Requester,
    token_endpoint::TokenEndpoint,
    tokens::Tokens,
    user_agent::{SignIn, UserAgent},
};
use crate::error::Error;

/// The scope that asks for a refresh token.
const OFFLINE_ACCESS: &str = "offline_access";

/// A client of the `oauth2` crate that knows only the token endpoint.
type TokenClient =
    BasicClient<EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>;
type TokenError = RequestTokenError<Error, BasicErrorResponse>;

/// All that is needed to ask one authorization server for tokens to one resource.
#[derive(Clone)]
pub(super) struct TokenSource {
    pub(super) requester: Requester,
    pub(super) server: ServerMetadata,
    /// The resource indicator of RFC 8707. Every request names it.
    pub(super) resource: String,
    pub(super) identity: Identity,
    #[cfg(feature = "tls")]
    pub(super) key: Option<super::assertion::ClientKey>,
    pub(super) scopes: BTreeSet<String>,
}

impl TokenSource {
    /// Runs the authorization code flow with PKCE.
    pub(super) async fn authorize_user(
        &self,
        user: &dyn UserAgent,
        redirect_uri: &str,
    ) -> Result<Tokens, Error> {
        let endpoint = self.authorization_endpoint()?;
        let redirect = RedirectUrl::new(redirect_uri.to_owned()).map_err(|error| {
            Error::usage(format_args!(
                "invalid redirect URI {redirect_uri:?}: {error}"
            ))
        })?;
        let client = self
            .client()?
            .set_auth_uri(endpoint)
            .set_redirect_uri(redirect.clone());
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let (url, state) = client
            .authorize_url(CsrfToken::new_random)
            .add_scopes(self.scopes_for_user())
            .set_pkce_challenge(challenge)
            .add_extra_param("resource", &self.resource)
            .url();

        let sign_in = SignIn {
            url,
            redirect_uri: redirect.url().clone(),
            requester: self.requester.clone(),
        };
        let redirected_to = user.sign_in(sign_in).await?;
        let request = client
            .exchange_code(self.authorization_code(&redirected_to, &state)?)
            .set_pkce_verifier(verifier)
            .add_extra_param("resource", &self.resource);
        read_tokens(request.request_async(&self.endpoint()).await)
    }

    /// Runs the client credentials flow.
    pub(super) async fn authorize_client(&self) -> Result<Tokens, Error> {
        let client = self.client()?;
        let request = client
            .exchange_client_credentials()
            .add_scopes(self.scopes())
            .add_extra_param("resource", &self.resource);
        #[cfg(feature = "tls")]
        let request = match &self.key {
            Some(key) => {
                let provider = self.requester.tls.provider()?;
                let assertion = key.assertion(&provider, &self.identity.id, &self.server.issuer)?;
                request
                    .add_extra_param("client_assertion_type", super::assertion::ASSERTION_TYPE)
                    .add_extra_param("client_assertion", assertion)
            }
            None => request,
        };
        read_tokens(request.request_async(&self.endpoint()).await)
    }

    /// Exchanges the refresh token of `old` for new tokens.
    pub(super) async fn refresh(&self, old: &Tokens) -> Result<Tokens, Error> {
        let client = self.client()?;
        let Some(refresh_token) = &old.refresh_token else {
            return Err(Error::authorization("there is no refresh token"));
        };
        let request = client
            .exchange_refresh_token(refresh_token)
            .add_extra_param("resource", &self.resource);
        let mut tokens = read_tokens(request.request_async(&self.endpoint()).await)?;
        // The old refresh token stays valid unless the server replaces it.
        if tokens.refresh_token.is_none() {
            tokens.refresh_token = Some(refresh_token.clone());
        }
        Ok(tokens)
    }

    /// Whether each of `scopes` is among those that this source asks for.
    pub(super) fn asks_for_all(&self, scopes: &[String]) -> bool {
        scopes.iter().all(|scope| self.scopes.contains(scope))
    }

    fn scopes(&self) -> Vec<Scope> {
        self.scopes.iter().cloned().map(Scope::new).collect()
    }

    /// The scopes with `offline_access` added, where the server offers it.
    fn scopes_for_user(&self) -> Vec<Scope> {
        let mut scopes = self.scopes();
        // Naming no scope asks for the default ones, and `offline_access` alone would replace them.
        if !scopes.is_empty()
            && self.server.supports_scope(OFFLINE_ACCESS)
            && !self.scopes.contains(OFFLINE_ACCESS)
        {
            scopes.push(Scope::new(OFFLINE_ACCESS.to_owned()));
        }
        scopes
    }

    /// Where a user signs in. MCP forbids going there unless the server supports PKCE.
    fn authorization_endpoint(&self) -> Result<AuthUrl, Error> {
        let issuer = &self.server.issuer;
        if !self.server.supports_pkce() {
            return Err(Error::authorization(format_args!(
                "{issuer} does not say that it supports PKCE with S256"
            )));
        }
        let Some(endpoint) = &self.server.authorization_endpoint else {
            return Err(Error::authorization(format_args!(
                "{issuer} has no authorization endpoint"
            )));
        };
        Ok(AuthUrl::from_url(self.requester.checked_url(endpoint)?))
    }

    fn client(&self) -> Result<TokenClient, Error> {
        let Identity {
            id,
            secret,
            auth_type,
        } = self.identity.clone();
        let endpoint = self.requester.checked_url(&self.server.token_endpoint)?;
        let mut client = BasicClient::new(id)
            .set_auth_type(auth_type)
            .set_token_uri(TokenUrl::from_url(endpoint));
        if let Some(secret) = secret {
            client = client.set_client_secret(secret);
        }
        Ok(client)
    }

    /// Checks the URL that the user was redirected to, and takes the code from it.
    fn authorization_code(&self, url: &Url, state: &CsrfToken) -> Result<AuthorizationCode, Error> {
        let mut query: HashMap<_, _> = url.query_pairs().into_owned().collect();
        // The issuer is checked first, since not even an error from another one may be believed.
        let is_from_issuer = match query.get("iss") {
            Some(issuer) => *issuer == self.server.issuer,
            None => !self.server.names_issuer_in_responses(),
        };
        if !is_from_issuer {
            return Err(Error::authorization(format_args!(
                "the authorization response does not name the issuer {}",
                self.server.issuer
            )));
        }
        if query.get("state") != Some(state.secret()) {
            return Err(Error::authorization(
                "the authorization response has another state than the request",
            ));
        }
        if let Some(code) = query.remove("code") {
            return Ok(AuthorizationCode::new(code));
        }
        let error = query.remove("error").unwrap_or_default();
        let description = query.remove("error_description").unwrap_or_default();
        Err(Error::authorization(format_args!(
            "the authorization was refused: {error} {description}"
        )))
    }

    fn endpoint(&self) -> TokenEndpoint<'_> {
        TokenEndpoint {
            requester: &self.requester,
            client_secret: self.identity.secret.as_ref(),
        }
    }
}

fn read_tokens(outcome: Result<BasicTokenResponse, TokenError>) -> Result<Tokens, Error> {
    match outcome {
        Ok(response) => Tokens::from_response(&response),
        Err(TokenError::Request(error)) => Err(error),
        Err(other) => Err(Error::authorization(format_args!(
            "the token request failed: {other}"
        ))),
    }
}
