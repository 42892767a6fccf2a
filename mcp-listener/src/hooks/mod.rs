//! The traits through which a host takes part in every call.

mod auth;
mod catalog;
mod interceptor;

pub use auth::{Authenticator, BasicAuth, BearerAuth, Caller, Refusal};
pub use catalog::Catalog;
pub use interceptor::{Interceptor, Next};
