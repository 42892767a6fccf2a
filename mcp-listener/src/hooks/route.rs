//! Serving a host's own pages beside MCP.

use async_trait::async_trait;
use bytes::Bytes;
use http::{Response, request::Parts};

use super::authenticator::Refusal;

/// Answers the HTTP requests under a path; see [`Endpoint::route`](crate::Endpoint::route).
///
/// The listener has checked `Host` and `Origin`, and bounds the body as it does a message. It does
/// not ask its authenticator, and journals only the refusals. A closure that takes the request's
/// head and body is a route.
///
/// ```
/// use mcp_testkit_listener::{Bytes, Listener, http::{Response, request::Parts}};
///
/// let server = Listener::start().unwrap();
/// server.route("/health", |_: &Parts, _: Bytes| Response::new(Bytes::from("ok")));
/// ```
#[async_trait]
#[allow(unused_variables, reason = "the names document the parameters")]
pub trait Route: Send + Sync + 'static {
    /// Decides on a request before its body is read. By default every one is let in.
    async fn admit(&self, request: &Parts) -> Result<(), Refusal> {
        Ok(())
    }

    /// Answers a request. Its path still has the route's prefix.
    async fn serve(&self, request: &Parts, body: Bytes) -> Response<Bytes>;
}

mcp_testkit_core::forward_through_pointers! {
    #[async_trait]
    impl Route beside closures {
        async fn admit(&self, request: &Parts) -> Result<(), Refusal>;
        async fn serve(&self, request: &Parts, body: Bytes) -> Response<Bytes>;
    }
}

#[async_trait]
impl<F: Fn(&Parts, Bytes) -> Response<Bytes> + Send + Sync + 'static> Route for F {
    async fn serve(&self, request: &Parts, body: Bytes) -> Response<Bytes> {
        self(request, body)
    }
}
