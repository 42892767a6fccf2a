//! Token requests, and their responses as providers really write them.

use futures_util::future::BoxFuture;
use http::Response;
use mcp_testkit_core::Masker;
use oauth2::{AsyncHttpClient, ClientSecret, HttpRequest, HttpResponse};
use serde_json::{Value, json};

use super::requester::Requester;
use crate::error::Error;

/// The parameters of a token request that a provider's error must not bring to light.
const SECRET_PARAMETERS: &[&str] = &[
    "code",
    "code_verifier",
    "refresh_token",
    "client_secret",
    "client_assertion",
];
const MAX_SHOWN_BYTES: usize = 600;

/// Sends the token requests of the `oauth2` crate. That crate reads only what RFC 6749 allows, so
/// it is given each usable response in that form, and each refusal as an error of ours.
pub(super) struct TokenEndpoint<'a> {
    pub(super) requester: &'a Requester,
    pub(super) client_secret: Option<&'a ClientSecret>,
}

impl<'c> AsyncHttpClient<'c> for TokenEndpoint<'_> {
    type Error = Error;
    type Future = BoxFuture<'c, Result<HttpResponse, Error>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        let (head, body) = request.into_parts();
        let masker = self.masker_for(&body);
        let requester = self.requester.clone();
        Box::pin(async move {
            let url = requester.checked_url(&head.uri.to_string())?;
            let sent = requester.send(head.method, &url, head.headers, body.into());
            let tokens = read_tokens(&sent.await?, &masker).map_err(Error::authorization)?;
            Ok(Response::new(tokens.to_string().into_bytes()))
        })
    }
}

impl TokenEndpoint<'_> {
    fn masker_for(&self, form: &[u8]) -> Masker {
        let mut masker = Masker::new();
        if let Some(secret) = self.client_secret {
            masker = masker.with_value(secret.secret());
        }
        for (name, value) in url::form_urlencoded::parse(form) {
            if SECRET_PARAMETERS.contains(&&*name) {
                masker = masker.with_value(&value);
            }
        }
        masker
    }
}

/// The members that we use, in their standard form, or what the provider said instead.
fn read_tokens(response: &HttpResponse, masker: &Masker) -> Result<Value, String> {
    let status = response.status();
    let body: Value = serde_json::from_slice(response.body()).unwrap_or_default();
    let text = |key: &str| body[key].as_str().filter(|text| !text.is_empty());
    if status.is_success()
        && let Some(access_token) = text("access_token")
    {
        return Ok(json!({
            "access_token": access_token,
            "token_type": "bearer",
            "expires_in": seconds(&body["expires_in"]),
            "refresh_token": text("refresh_token"),
        }));
    }
    // Some providers refuse with status 200.
    let said = match (text("error"), text("error_description")) {
        (Some(error), Some(description)) => format!("{error}: {description}"),
        (Some(error), None) if status.is_success() => error.to_owned(),
        // This body is not shown, because it may hold a token under another name.
        _ if status.is_success() && body["error"].is_null() => {
            return Err(format!(
                "the token endpoint's answer ({status}) has no access_token"
            ));
        }
        _ => String::from_utf8_lossy(response.body()).into_owned(),
    };
    let said = masker.excerpt(said.as_bytes(), MAX_SHOWN_BYTES);
    Err(format!(
        "the token request was refused with {said} (HTTP {status})"
    ))
}

/// A lifetime, which may be written as text or with a fraction. Anything else counts as none.
fn seconds(lifetime: &Value) -> Option<u64> {
    let seconds = match lifetime {
        Value::String(text) => text.trim().parse().ok()?,
        other => other.as_f64()?,
    };
    (seconds > 0.0).then_some(seconds as u64)
}
