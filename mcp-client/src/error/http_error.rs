//! An HTTP response that came in place of an answer.

use std::{fmt, time::Duration};

use http::{HeaderMap, StatusCode, header};
use mcp_testkit_core::Masker;

/// How many bytes of the body an error keeps.
const MAX_HTTP_EXCERPT_BYTES: usize = 500;

/// An HTTP response that came in place of an answer, such as an error page.
#[derive(Clone)]
pub struct HttpError(Box<HttpParts>);

/// These are boxed, to keep [`Error`](super::Error) small.
#[derive(Clone)]
struct HttpParts {
    status: StatusCode,
    headers: HeaderMap,
    excerpt: String,
    /// What the user might do about it.
    advice: Option<String>,
}

impl HttpError {
    pub(crate) fn new(
        status: StatusCode,
        mut headers: HeaderMap,
        body: &[u8],
        masker: &Masker,
    ) -> Self {
        for (name, value) in &mut headers {
            value.set_sensitive(masker.is_secret_key(name.as_str()));
        }
        let mut advice = None;
        if status.is_redirection()
            && let Some(location) = headers.get(header::LOCATION)
        {
            let location = masker.excerpt(location.as_bytes(), MAX_HTTP_EXCERPT_BYTES);
            advice = Some(format!(
                "it redirects to {location}, which was not followed; use that URL if you trust it"
            ));
        }
        Self(Box::new(HttpParts {
            status,
            headers,
            excerpt: masker.excerpt(body, MAX_HTTP_EXCERPT_BYTES),
            advice,
        }))
    }

    pub(crate) fn with_advice(mut self, advice: String) -> Self {
        self.0.advice = Some(advice);
        self
    }

    /// The status.
    pub fn status(&self) -> StatusCode {
        self.0.status
    }

    /// The response's headers.
    pub fn headers(&self) -> &HeaderMap {
        &self.0.headers
    }

    /// The start of the body, masked.
    pub fn excerpt(&self) -> &str {
        &self.0.excerpt
    }

    /// `Retry-After`, where it is a number of seconds.
    pub fn retry_after(&self) -> Option<Duration> {
        let value = self.headers().get(header::RETRY_AFTER)?.to_str().ok()?;
        let seconds = value.trim().parse().ok()?;
        Some(Duration::from_secs(seconds))
    }
}

impl fmt::Display for HttpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the server answered HTTP {}", self.status())?;
        if !self.excerpt().is_empty() {
            write!(f, ": {}", self.excerpt())?;
        }
        if let Some(advice) = &self.0.advice {
            write!(f, "; {advice}")?;
        }
        Ok(())
    }
}

impl fmt::Debug for HttpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for HttpError {}
