//! What a host gives a connection: its options, and the traits through which it answers the server.

mod credentials;
mod handler;
mod options;

pub use credentials::{Challenge, Credentials};
pub use handler::{Answers, Handler};
pub(crate) use options::Options;
