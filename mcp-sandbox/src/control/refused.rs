//! The answers of the control API, as HTTP responses.

use std::fmt::Display;

use mcp_testkit_core::{FileError, Masker, RawJson};
use mcp_testkit_listener::{
    Bytes, Endpoint, VerifyError,
    http::{HeaderValue, Response, StatusCode, header},
};
use serde_json::json;

/// Why a request was not carried out.
#[derive(Debug)]
pub(super) struct Refused {
    pub(super) status: StatusCode,
    pub(super) message: String,
}

impl Refused {
    pub(super) fn new(status: StatusCode, message: impl Display) -> Self {
        Self {
            status,
            message: Masker::new().mask(&message.to_string()),
        }
    }

    pub(super) fn bad_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(super) fn not_found(message: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    /// The listener's own refusals have their message in the same place.
    pub(super) fn into_response(self) -> Response<Bytes> {
        json_response(self.status, json!({ "error": { "message": self.message } }))
    }
}

impl From<FileError> for Refused {
    fn from(error: FileError) -> Self {
        Self::bad_request(error)
    }
}

pub(super) fn json_response(status: StatusCode, body: impl Into<RawJson>) -> Response<Bytes> {
    let mut response = Response::new(body.into().into_bytes());
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(
        header::CONTENT_TYPE,
        HeaderValue::from_static("application/json"),
    );
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

pub(super) fn no_content() -> Response<Bytes> {
    let mut response = Response::new(Bytes::new());
    *response.status_mut() = StatusCode::NO_CONTENT;
    response
}

pub(super) fn verdict(verified: Result<(), VerifyError>, endpoint: &Endpoint) -> Response<Bytes> {
    let deviations = endpoint.journal().deviations();
    let deviations: Vec<_> = deviations.iter().map(ToString::to_string).collect();
    let problems = verified
        .as_ref()
        .err()
        .map(VerifyError::problems)
        .unwrap_or_default();
    json_response(
        StatusCode::OK,
        json!({ "ok": problems.is_empty(), "problems": problems, "deviations": deviations }),
    )
}
