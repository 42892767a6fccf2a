//! Deciding whether an HTTP request is let in.

use async_trait::async_trait;
use bytes::Bytes;
use http::{HeaderMap, Response, StatusCode, header, request::Parts};
#[cfg(feature = "oauth")]
use mcp_testkit_core::TransportKind;
use mcp_testkit_core::wire::headers;

use crate::shared::Caller;
#[cfg(feature = "oauth")]
use crate::shared::Options;

/// Accepts or refuses each HTTP request before its body is read, and says who sent it.
///
/// stdio has no credentials, so it is never asked there. A closure that takes the request's head
/// is an authenticator.
///
/// ```
/// use mcp_testkit_listener::{Authenticator, Caller, Refusal, async_trait, http::request::Parts};
///
/// struct TenantHeader;
///
/// #[async_trait]
/// impl Authenticator for TenantHeader {
///     async fn authenticate(&self, request: &Parts) -> Result<Caller, Refusal> {
///         let tenant = request.headers.get("x-tenant").and_then(|value| value.to_str().ok());
///         tenant.map(Caller::new).ok_or_else(|| Refusal::unauthorized("send X-Tenant"))
///     }
/// }
/// ```
#[async_trait]
#[allow(unused_variables, reason = "the names document the parameters")]
pub trait Authenticator: Send + Sync + 'static {
    /// Decides on one request.
    async fn authenticate(&self, request: &Parts) -> Result<Caller, Refusal>;

    /// Serves a page of its own, such as a token endpoint. It is asked for every path that is no
    /// MCP endpoint; `None` means 404.
    async fn serve(&self, request: &Parts, body: Bytes) -> Option<Response<Bytes>> {
        None
    }
}

mcp_testkit_core::forward_through_pointers! {
    #[async_trait]
    impl Authenticator beside closures {
        async fn authenticate(&self, request: &Parts) -> Result<Caller, Refusal>;
        async fn serve(&self, request: &Parts, body: Bytes) -> Option<Response<Bytes>>;
    }
}

#[async_trait]
impl<F: Fn(&Parts) -> Result<Caller, Refusal> + Send + Sync + 'static> Authenticator for F {
    async fn authenticate(&self, request: &Parts) -> Result<Caller, Refusal> {
        self(request)
    }
}

/// The HTTP answer to a request that is not let in.
#[derive(Debug, Clone)]
pub struct Refusal {
    pub(crate) status: StatusCode,
    pub(crate) headers: Box<HeaderMap>,
    pub(crate) message: String,
}

impl Refusal {
    /// A refusal with any status. The message goes to the client as a JSON-RPC error.
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self {
            status,
            headers: Box::default(),
            message: message.into(),
        }
    }

    /// 401, with a challenge for a bearer token.
    pub fn unauthorized(message: impl Into<String>) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, message).with_header(header::WWW_AUTHENTICATE, "Bearer")
    }

    /// Sets a header.
    ///
    /// # Panics
    ///
    /// If HTTP does not allow the name or the value.
    #[track_caller]
    #[must_use]
    pub fn with_header(mut self, name: impl AsRef<str>, value: impl AsRef<[u8]>) -> Self {
        let (name, value) = headers::parse_or_panic(name.as_ref(), value.as_ref());
        self.headers.insert(name, value);
        self
    }
}

/// What an authenticator cannot tell from a request's head. The transport adds it as an extension.
#[cfg(feature = "oauth")]
#[derive(Clone, Default)]
pub(crate) struct EndpointLayout {
    pub(crate) is_https: bool,
    pub(crate) sse_path: String,
    /// Whether the request is one of HTTP+SSE.
    pub(crate) is_sse: bool,
}

#[cfg(feature = "oauth")]
impl EndpointLayout {
    pub(crate) fn of(options: &Options, transport: TransportKind) -> Self {
        Self {
            is_https: options.is_https,
            sse_path: options.sse_path.clone(),
            is_sse: transport == TransportKind::Sse,
        }
    }
}
