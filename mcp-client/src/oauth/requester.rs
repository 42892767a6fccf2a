//! Requests to metadata and authorization servers, over the client's own connector.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Response, header};
use mcp_testkit_core::{Limits, wire::read_body};
use url::{Host, Url};

use crate::{
    error::Error,
    hooks::Challenge,
    net::{Address, Http},
    target::show_url,
    time_limit::within,
};

const MAX_RESPONSE_BYTES: usize = 1 << 20;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const USER_AGENT: &str = concat!("mcp-testkit/", env!("CARGO_PKG_VERSION"));

/// The HTTP client of the OAuth flow. The MCP server chooses its URLs, so it follows no redirect
/// and sends none of the headers that are meant for that server.
#[derive(Clone)]
pub(super) struct Requester {
    http: Http,
    /// True if the MCP server itself is on plain HTTP, as in a test.
    allows_plain_http: bool,
    #[cfg(feature = "tls")]
    pub(super) tls: std::sync::Arc<crate::net::TlsOptions>,
}

pub(super) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

impl Requester {
    pub(super) fn new(challenge: &Challenge) -> Self {
        Self {
            http: Http::new(challenge.options.dialer(), false),
            allows_plain_http: challenge.server().scheme() == "http",
            #[cfg(feature = "tls")]
            tls: challenge.options.tls.clone(),
        }
    }

    /// Parses a URL that a server gave, and refuses it if secrets would travel unencrypted.
    pub(super) fn checked_url(&self, text: &str) -> Result<Url, Error> {
        let url = Url::parse(text).map_err(|error| {
            Error::authorization(format_args!("the server gave the URL {text:?}: {error}"))
        })?;
        match url.scheme() {
            "https" => Ok(url),
            "http" if self.allows_plain_http || is_loopback(&url) => Ok(url),
            _ => Err(Error::authorization(format_args!(
                "the server gave the URL {url}, which is not HTTPS"
            ))),
        }
    }

    /// Sends one request, and reads the whole response.
    pub(super) async fn send(
        &self,
        method: Method,
        url: &Url,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response<Vec<u8>>, Error> {
        headers.insert(header::USER_AGENT, HeaderValue::from_static(USER_AGENT));
        headers
            .entry(header::ACCEPT)
            .or_insert(HeaderValue::from_static("application/json"));
        let exchange = async {
            let address = Address::new(url.clone())?;
            let response = self.http.send(method, &address, &headers, body).await?;
            let (head, body) = response.into_parts();
            let limits = Limits::default().with_message_bytes(MAX_RESPONSE_BYTES);
            let body = read_body(body, &limits).await?;
            Ok(Response::from_parts(head, body.into()))
        };
        within(Some(REQUEST_TIMEOUT), || show_url(url), exchange).await
    }

    pub(super) async fn get(&self, url: &Url) -> Result<Response<Vec<u8>>, Error> {
        self.send(Method::GET, url, HeaderMap::new(), Bytes::new())
            .await
    }
}
