//! Getting a client id: one that is already registered, a metadata document's URL, or a new one.

use http::{HeaderMap, HeaderValue, Method, header};
use oauth2::{AuthType, ClientId, ClientSecret};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::{
    discovery::ServerMetadata,
    requester::{Requester, is_loopback},
};
use crate::error::Error;

const DEFAULT_REDIRECT_URI: &str = "http://127.0.0.1:8976/callback";

// The ways in which a client can authenticate at the token endpoint.
const AUTH_NONE: &str = "none";
const AUTH_BASIC: &str = "client_secret_basic";
const AUTH_POST: &str = "client_secret_post";

/// What the host has said about its OAuth client.
#[derive(Clone)]
pub(super) struct ClientOptions {
    pub(super) registered: Option<RegisteredClient>,
    pub(super) metadata_document: Option<String>,
    pub(super) redirect_uri: String,
    #[cfg(feature = "tls")]
    pub(super) key: Option<super::assertion::ClientKey>,
}

/// A client that an authorization server knows.
#[derive(Clone)]
pub(super) struct RegisteredClient {
    pub(super) id: ClientId,
    pub(super) secret: Option<ClientSecret>,
}

/// How the client identifies itself at one token endpoint.
#[derive(Clone)]
pub(super) struct Identity {
    pub(super) id: ClientId,
    pub(super) secret: Option<ClientSecret>,
    pub(super) auth_type: AuthType,
}

/// The response to a dynamic registration, from RFC 7591.
#[derive(Deserialize)]
struct RegistrationResponse {
    client_id: ClientId,
    client_secret: Option<ClientSecret>,
    token_endpoint_auth_method: Option<String>,
}

impl Identity {
    fn new(id: ClientId, secret: Option<ClientSecret>, auth_method: &str) -> Self {
        let secret = if auth_method == AUTH_NONE {
            None
        } else {
            secret
        };
        let auth_type = match auth_method {
            AUTH_POST => AuthType::RequestBody,
            _ => AuthType::BasicAuth,
        };
        Self {
            id,
            secret,
            auth_type,
        }
    }
}

impl Default for ClientOptions {
    fn default() -> Self {
        Self {
            registered: None,
            metadata_document: None,
            redirect_uri: DEFAULT_REDIRECT_URI.to_owned(),
            #[cfg(feature = "tls")]
            key: None,
        }
    }
}

impl ClientOptions {
    /// Uses the first of the three ways that is possible, in the order that MCP recommends.
    pub(super) async fn obtain_identity(
        &self,
        requester: &Requester,
        server: &ServerMetadata,
    ) -> Result<Identity, Error> {
        if let Some(RegisteredClient { id, secret }) = self.registered.clone() {
            let auth_method = choose_auth_method(server, [AUTH_BASIC, AUTH_POST, AUTH_NONE]);
            return Ok(Identity::new(id, secret, auth_method));
        }
        if let Some(url) = &self.metadata_document
            && server.supports_metadata_documents()
        {
            return Ok(Identity::new(ClientId::new(url.clone()), None, AUTH_NONE));
        }
        self.register(requester, server).await
    }

    /// Registers a new client.
    async fn register(
        &self,
        requester: &Requester,
        server: &ServerMetadata,
    ) -> Result<Identity, Error> {
        let Some(endpoint) = &server.registration_endpoint else {
            return Err(Error::authorization(format_args!(
                "{} does not register clients; give the id of one that is registered there",
                server.issuer
            )));
        };
        let url = requester.checked_url(endpoint)?;
        let auth_method = choose_auth_method(server, [AUTH_NONE, AUTH_BASIC, AUTH_POST]);
        let body = self.registration_request(auth_method).to_string();
        let mut headers = HeaderMap::new();
        headers.insert(
            header::CONTENT_TYPE,
            HeaderValue::from_static("application/json"),
        );
        let response = requester
            .send(Method::POST, &url, headers, body.into())
            .await?;

        if response.status().is_success()
            && let Ok(client) = serde_json::from_slice::<RegistrationResponse>(response.body())
        {
            // The server may choose another method than we asked for.
            let chosen = client.token_endpoint_auth_method.as_deref();
            let auth_method = chosen.unwrap_or(auth_method);
            return Ok(Identity::new(
                client.client_id,
                client.client_secret,
                auth_method,
            ));
        }
        Err(Error::authorization(format_args!(
            "registration got {}: {}",
            response.status(),
            String::from_utf8_lossy(response.body())
        )))
    }

    fn registration_request(&self, auth_method: &str) -> Value {
        let is_web = Url::parse(&self.redirect_uri)
            .is_ok_and(|uri| uri.scheme() == "https" && !is_loopback(&uri));
        json!({
            "client_name": "mcp-testkit",
            "application_type": if is_web { "web" } else { "native" },
            "redirect_uris": [self.redirect_uri],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": auth_method,
        })
    }
}

/// The first of `preferred` that the server supports. Otherwise it is Basic, RFC 8414's default.
fn choose_auth_method(server: &ServerMetadata, preferred: [&'static str; 3]) -> &'static str {
    preferred
        .into_iter()
        .find(|method| server.supports_auth_method(method))
        .unwrap_or(AUTH_BASIC)
}
