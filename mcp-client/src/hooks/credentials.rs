//! The trait through which the user authorizes requests.

use std::fmt;

use async_trait::async_trait;
use http::HeaderValue;
use url::Url;

use crate::error::{Error, HttpError};

/// Supplies and renews the `Authorization` header. For a fixed token or password, see
/// [`ClientBuilder::bearer`](crate::ClientBuilder::bearer) and
/// [`basic`](crate::ClientBuilder::basic).
///
/// ```
/// use mcp_testkit_client::{Credentials, Error, Url, async_trait, http::HeaderValue};
///
/// struct TokenFile(std::path::PathBuf);
///
/// #[async_trait]
/// impl Credentials for TokenFile {
///     async fn authorization(&self, _server: &Url) -> Result<Option<HeaderValue>, Error> {
///         let token = std::fs::read_to_string(&self.0).map_err(Error::authorization)?;
///         Ok(format!("Bearer {}", token.trim()).parse().ok())
///     }
/// }
/// ```
#[async_trait]
#[allow(unused_variables, reason = "the names document the parameters")]
pub trait Credentials: Send + Sync + 'static {
    /// Gives the header for the next request to `server`, if there is one.
    ///
    /// A [`Transport`](crate::transport::Transport) of your own has no URL. There `server` is the
    /// builder's [`base_url`](crate::ClientBuilder::base_url), or else `custom://transport/`.
    async fn authorization(&self, server: &Url) -> Result<Option<HeaderValue>, Error>;

    /// Is called when the server answers 401 or 403. Give `true` to have the request sent again,
    /// which happens at most three times. The time spent here counts toward no timeout, as a person
    /// may be signing in.
    async fn renew(&self, challenge: &Challenge) -> Result<bool, Error> {
        Ok(false)
    }
}

mcp_testkit_core::forward_through_pointers! {
    #[async_trait]
    impl Credentials {
        async fn authorization(&self, server: &Url) -> Result<Option<HeaderValue>, Error>;
        async fn renew(&self, challenge: &Challenge) -> Result<bool, Error>;
    }
}

/// A refusal that new credentials might overcome.
pub struct Challenge {
    pub(crate) server: Url,
    pub(crate) response: HttpError,
    pub(crate) sent: Option<HeaderValue>,
    pub(crate) attempt: usize,
    /// OAuth makes requests of its own, with the client's connector and TLS options.
    #[cfg(feature = "oauth")]
    pub(crate) options: super::options::Options,
}

impl Challenge {
    /// The server's URL.
    pub fn server(&self) -> &Url {
        &self.server
    }

    /// The refusal, with its `WWW-Authenticate` header.
    pub fn response(&self) -> &HttpError {
        &self.response
    }

    /// How many times this request has now been refused, counted from 1.
    pub fn attempt(&self) -> usize {
        self.attempt
    }

    /// The `Authorization` that was refused. If it is not the current one, another call has
    /// already renewed it.
    pub fn sent(&self) -> Option<&HeaderValue> {
        self.sent.as_ref()
    }
}

impl fmt::Debug for Challenge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Challenge")
            .field("response", &self.response)
            .finish_non_exhaustive()
    }
}
