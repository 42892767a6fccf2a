//! The user's part of the authorization code flow.

use std::fmt;

use async_trait::async_trait;
use url::{Position, Url};

use super::requester::Requester;
use crate::{error::Error, net::location};

const MAX_REDIRECTS: usize = 10;

/// Takes the user to the authorization server, and comes back with its answer.
///
/// An async closure that takes a [`SignIn`] is a user agent. The client sets it no deadline.
///
/// ```
/// use mcp_testkit_client::{Error, Url, async_trait, oauth::{SignIn, UserAgent}};
///
/// struct CopyAndPaste;
///
/// #[async_trait]
/// impl UserAgent for CopyAndPaste {
///     async fn sign_in(&self, request: SignIn) -> Result<Url, Error> {
///         println!("Open {} and paste the address where you land:", request.url());
///         let mut line = String::new();
///         std::io::stdin().read_line(&mut line).map_err(Error::authorization)?;
///         line.parse().map_err(|_| Error::authorization("that is no URL"))
///     }
/// }
/// ```
#[async_trait]
pub trait UserAgent: Send + Sync + 'static {
    /// Gives the whole URL that the user was redirected to, with its query.
    async fn sign_in(&self, request: SignIn) -> Result<Url, Error>;
}

mcp_testkit_core::forward_through_pointers! {
    #[async_trait]
    impl UserAgent beside closures {
        async fn sign_in(&self, request: SignIn) -> Result<Url, Error>;
    }
}

#[async_trait]
impl<F, Fut> UserAgent for F
where
    F: Fn(SignIn) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<Url, Error>> + Send,
{
    async fn sign_in(&self, request: SignIn) -> Result<Url, Error> {
        self(request).await
    }
}

/// Where the user must go, and where they will be sent back to.
pub struct SignIn {
    pub(super) url: Url,
    pub(super) redirect_uri: Url,
    pub(super) requester: Requester,
}

impl SignIn {
    /// The URL of the authorization request, to open in a browser.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// The URL to which the authorization server will redirect the user.
    pub fn redirect_uri(&self) -> &Url {
        &self.redirect_uri
    }
}

impl fmt::Debug for SignIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SignIn")
            .field(&without_query(&self.url))
            .finish()
    }
}

/// A [`UserAgent`] for authorization servers that consent by themselves, as those for tests do. It
/// follows redirects up to the redirect URI, which nothing needs to listen on.
#[derive(Debug, Clone, Copy, Default)]
pub struct Headless;

#[async_trait]
impl UserAgent for Headless {
    async fn sign_in(&self, request: SignIn) -> Result<Url, Error> {
        let mut url = request.url;
        for _ in 0..MAX_REDIRECTS {
            let response = request.requester.get(&url).await?;
            let Some(next) = location(&url, response.headers()) else {
                return Err(Error::authorization(format_args!(
                    "{} answered {}, not a redirect; it may need a person to sign in",
                    without_query(&url),
                    response.status()
                )));
            };
            if without_query(&next) == without_query(&request.redirect_uri) {
                return Ok(next);
            }
            url = request.requester.checked_url(next.as_str())?;
        }
        Err(Error::authorization(
            "the authorization server keeps redirecting",
        ))
    }
}

fn without_query(url: &Url) -> &str {
    &url[..Position::AfterPath]
}
