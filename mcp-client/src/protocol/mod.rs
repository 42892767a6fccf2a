//! The protocol over any transport: eras, ids, deadlines, and the server's questions.
//!
//! A [`Connection`](connection::Connection) holds the parts that have state. Each part keeps its
//! fields to itself and knows nothing of the connection. The modules above the connection hold the
//! steps that use those parts. A request goes through them in this order:
//!
//! 1. [`requests`] takes it from the client, and [`call`] gives it a deadline and sends it again
//!    after a question or a challenge.
//! 2. [`exchange`] sends it once, under one id, and reads what comes back for it.
//! 3. [`inbox`] takes each message from the server, and [`pending`] says which call it is for.
//! 4. [`judge`] checks every message and every result, and records the rules that they break.
//!
//! A call that the server answers with a task goes on in [`running_task`].
//!
//! Two words recur. A *shared stream* is the one stream on which stdio and HTTP+SSE carry all of
//! the server's messages. The *owner* of a message is the request in whose own HTTP response it
//! came; a message on any other stream has none.

mod authorizer;
mod background;
pub(crate) mod bridge;
mod call;
pub(crate) mod call_options;
mod calls;
mod cancellation;
pub(crate) mod connect;
pub(crate) mod connection;
mod current_session;
mod destination;
mod encode;
mod exchange;
mod followed_tasks;
mod handshake;
mod http_response;
mod inbox;
pub(crate) mod judge;
mod listen;
pub(crate) mod lists;
mod negotiate;
mod open_questions;
mod outgoing;
mod pending;
mod probe;
mod progress;
mod questions;
pub(crate) mod raw;
mod raw_calls;
mod relay;
pub(crate) mod requests;
mod response_stream;
mod resumption;
pub(crate) mod running_task;
mod salvage;
mod server_requests;
mod session;
pub(crate) mod sink;
mod subscribers;
pub(crate) mod subscriptions;
mod task_questions;
mod tool_calls;
#[cfg(feature = "schema")]
mod tool_schemas;
mod tools;
mod wire;
