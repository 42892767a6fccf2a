//! The protocol over any transport: eras, ids, deadlines, and the server's questions.

mod call;
mod connect;
mod connection;
mod exchange;
mod inbox;
mod listen;
mod negotiate;
mod pending;
mod questions;
mod relay;
mod rules;
mod session;
mod sink;
mod tools;

pub(crate) use call::CallOptions;
pub(crate) use connect::{Way, connect};
pub(crate) use connection::Connection;
pub(crate) use listen::Subscriber;
pub(crate) use pending::{Key, Waiter};
pub(crate) use relay::relay;
pub(crate) use rules::MALFORMED_RESULT;
pub(crate) use session::Session;
pub(crate) use sink::Sink;
