//! The protocol over any transport: eras, ids, deadlines, and the server's questions.

mod call;
mod connect;
mod connection;
mod exchange;
mod inbox;
mod listen;
mod negotiate;
mod options;
mod pending;
mod questions;
mod relay;
mod rules;
mod session;
mod sink;
mod tools;

use std::time::Duration;

pub(crate) use call::CallOptions;
pub(crate) use connect::{Way, connect};
pub(crate) use connection::Connection;
pub(crate) use listen::Subscriber;
pub(crate) use options::Options;
pub(crate) use pending::{Key, Waiter};
pub(crate) use relay::relay;
pub(crate) use rules::MALFORMED_RESULT;
pub(crate) use session::Session;
pub(crate) use sink::Sink;

use crate::Error;

/// `work`, unless it takes longer than `limit`.
pub(crate) async fn within<T>(
    limit: Option<Duration>,
    waiting_for: impl FnOnce() -> String,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    match limit {
        Some(limit) => {
            tokio::time::timeout(limit, work).await.unwrap_or_else(|_| Err(Error::timeout(limit, waiting_for())))
        }
        None => work.await,
    }
}
