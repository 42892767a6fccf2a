//! The traits through which a host decides who is let in and what they see, and adds pages.
//!
//! Another such trait, `Interceptor`, is in the pipeline, since it runs the rest of that.

mod authenticator;
mod catalog;
mod credentials;
mod route;

#[cfg(feature = "oauth")]
pub(crate) use authenticator::EndpointLayout;
pub use authenticator::{Authenticator, Refusal};
pub use catalog::Catalog;
pub use credentials::{BasicAuth, BearerAuth};
pub use route::Route;
