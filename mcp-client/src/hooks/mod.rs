//! What the user gives a connection: its options, and the traits for answers and credentials.

mod credentials;
mod handler;
mod options;

pub use credentials::{Challenge, Credentials};
pub use handler::{Answers, Handler};
pub(crate) use options::{Options, remove_tasks_extension};
