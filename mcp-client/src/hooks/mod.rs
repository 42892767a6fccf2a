//! The traits through which a host answers the server.

mod credentials;
mod handler;

pub use credentials::{Challenge, Credentials};
pub use handler::{Answers, Handler};
