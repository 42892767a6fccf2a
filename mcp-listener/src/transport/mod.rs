//! Sockets, HTTP and byte streams.

mod body;
mod guard;
mod lines;
mod server;
mod service;
mod socket;
mod sse;
mod streamable;

use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode, header};
use mcp_testkit_core::wire::headers;

pub use body::ResponseBody;
pub(crate) use lines::serve_lines;
pub(crate) use server::{Security, accept_loop};
pub(crate) use service::serve;

pub(crate) fn response(status: StatusCode, headers: HeaderMap, body: ResponseBody) -> Response<ResponseBody> {
    let mut response = Response::new(body);
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    response
}

pub(crate) fn event_stream_headers() -> HeaderMap {
    HeaderMap::from_iter([
        (header::CONTENT_TYPE, HeaderValue::from_static(headers::EVENT_STREAM)),
        (header::CACHE_CONTROL, HeaderValue::from_static("no-cache")),
        (HeaderName::from_static("x-accel-buffering"), HeaderValue::from_static("no")),
    ])
}
