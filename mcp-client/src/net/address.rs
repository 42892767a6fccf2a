//! Where a request goes.

use std::sync::Arc;

use http::{HeaderValue, Uri};
use url::{Position, Url};

use crate::{error::Error, target::show_url};

/// A URL in the forms that a request needs, so that they are not computed for each request.
#[derive(Clone)]
pub(crate) struct Address {
    pub(crate) url: Arc<Url>,
    pub(super) uri: Uri,
    /// The path with its query, as a request line has it.
    pub(super) path: Uri,
    /// The `Host` header.
    pub(super) host: HeaderValue,
}

impl Address {
    pub(crate) fn new(url: Url) -> Result<Self, Error> {
        let invalid = |error: http::Error| {
            Error::usage(format_args!("invalid URL {}: {error}", show_url(&url)))
        };
        let uri: Uri = url
            .as_str()
            .parse()
            .map_err(http::Error::from)
            .map_err(invalid)?;
        let host = HeaderValue::try_from(&url[Position::BeforeHost..Position::AfterPort]);
        Ok(Self {
            host: host.map_err(http::Error::from).map_err(invalid)?,
            path: uri
                .path_and_query()
                .cloned()
                .map_or_else(Uri::default, Uri::from),
            uri,
            url: Arc::new(url),
        })
    }

    pub(super) fn has_origin_of(&self, other: &Self) -> bool {
        self.host == other.host && self.url.scheme() == other.url.scheme()
    }
}
