//! OAuth, for the many servers that require it. Needs the feature `oauth`.
//!
//! ```
//! use mcp_testkit_client::{Client, oauth::{Headless, OAuth}};
//! # use mcp_testkit_listener::{Listener, OAuthServer};
//!
//! # #[tokio::main] async fn main() {
//! # let server = Listener::builder().oauth(&OAuthServer::new()).start().unwrap();
//! let builder = Client::builder().credentials(OAuth::user(Headless));
//! let client = builder.connect(server.url()).await.unwrap();
//! # }
//! ```

// `credentials` answers a 401 in four stages. It reads the `challenge`, finds the authorization
// server by `discovery`, gets a client id by `registration`, and gets `tokens` by one of the
// `grants`.

#[cfg(feature = "tls")]
mod assertion;
mod challenge;
mod credentials;
mod discovery;
mod grants;
mod registration;
mod requester;
mod token_endpoint;
mod tokens;
mod user_agent;

pub use credentials::OAuth;
pub use user_agent::{Headless, SignIn, UserAgent};
