//! Sending HTTP requests, and following redirects.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, Method, Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::body::Incoming;
use url::Url;

use super::{address::Address, dialer::Dialer, pool::Pool};
use crate::error::Error;

const MAX_REDIRECTS: usize = 5;

/// An HTTP client. Its clones share their connections.
#[derive(Clone)]
pub(crate) struct Http {
    pool: Arc<Pool>,
    follows_redirects: bool,
}

impl Http {
    pub(crate) fn new(dialer: Dialer, follows_redirects: bool) -> Self {
        Self {
            pool: Arc::new(Pool::new(dialer)),
            follows_redirects,
        }
    }

    /// Sends a request, and gives the response as soon as its head has come.
    ///
    /// It follows 307 and 308 within the origin. Any other redirect is returned as the response.
    pub(crate) async fn send(
        &self,
        method: Method,
        address: &Address,
        headers: &HeaderMap,
        body: Bytes,
    ) -> Result<Response<Incoming>, Error> {
        let mut redirected: Option<Box<Address>> = None;
        let mut redirects = 0;
        loop {
            let address = redirected.as_deref().unwrap_or(address);
            let mut request = Request::new(Full::new(body.clone()));
            *request.method_mut() = method.clone();
            *request.headers_mut() = headers.clone();
            let host = request.headers_mut().entry(header::HOST);
            host.or_insert_with(|| address.host.clone());

            let response = self.pool.send(address, request).await?;
            match self.redirect_to_follow(&address.url, &response) {
                Some(next) if redirects < MAX_REDIRECTS => {
                    redirected = Some(Box::new(Address::new(next)?));
                    redirects += 1;
                }
                _ => return Ok(response),
            }
        }
    }

    fn redirect_to_follow(&self, from: &Url, response: &Response<Incoming>) -> Option<Url> {
        // Other redirects would turn a POST into a GET.
        let keeps_method = matches!(
            response.status(),
            StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT
        );
        if !self.follows_redirects || !keeps_method {
            return None;
        }
        // The headers may hold credentials, which must not reach another origin.
        location(from, response.headers()).filter(|next| next.origin() == from.origin())
    }
}

/// The URL in the `Location` header of a response to a request for `from`.
pub(crate) fn location(from: &Url, headers: &HeaderMap) -> Option<Url> {
    let location = headers.get(header::LOCATION)?.to_str().ok()?;
    from.join(location).ok()
}
