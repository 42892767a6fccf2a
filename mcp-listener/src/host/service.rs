//! Serving an endpoint from a host's own HTTP server.

use std::{
    convert::Infallible,
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use futures_util::FutureExt;
use http::{Request, Response};
use hyper::body::Body;
use mcp_testkit_core::BoxError;

use super::endpoint::Endpoint;
use crate::{output::ResponseBody, transport::serve_request};

/// An [`Endpoint`] as a hyper and tower service, for a host's own server; see
/// [`Endpoint::service`].
///
/// ```
/// let endpoint = mcp_testkit_listener::Listener::builder().endpoint();
/// // The endpoint's URL is then `/mock/mcp`.
/// let app: axum::Router = axum::Router::new().nest_service("/mock", endpoint.service("/mock"));
/// ```
#[derive(Clone)]
pub struct HttpService {
    pub(super) endpoint: Endpoint,
    pub(super) prefix: Arc<str>,
}

impl<B> hyper::service::Service<Request<B>> for HttpService
where
    B: Body<Data = Bytes, Error: Into<BoxError>> + Send + Unpin + 'static,
{
    type Response = Response<ResponseBody>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Infallible>> + Send>>;

    fn call(&self, request: Request<B>) -> Self::Future {
        let response = serve_request(
            self.endpoint.engine().clone(),
            Some(self.prefix.clone()),
            request,
            None,
        );
        Box::pin(response.map(Ok))
    }
}

impl<B> tower_service::Service<Request<B>> for HttpService
where
    B: Body<Data = Bytes, Error: Into<BoxError>> + Send + Unpin + 'static,
{
    type Response = Response<ResponseBody>;
    type Error = Infallible;
    type Future = <Self as hyper::service::Service<Request<B>>>::Future;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        hyper::service::Service::call(self, request)
    }
}

impl fmt::Debug for HttpService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpService")
            .field("prefix", &self.prefix)
            .finish_non_exhaustive()
    }
}
