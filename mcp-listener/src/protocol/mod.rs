//! The way of a message from a transport to its reply, in either era.

mod admit;
mod builtins;
mod dispatch;
mod questions;
mod receive;
mod request;
mod rules;
#[cfg(feature = "schema")]
mod schemas;
mod session;
mod sessions;
mod subscriptions;

pub(crate) use questions::{Continuations, Round, request_of_client};
pub(crate) use receive::{Arrival, receive, replayed_call};
pub(crate) use request::Request;
pub(crate) use rules::check_http_head;
#[cfg(feature = "schema")]
pub(crate) use schemas::SchemaCache;
pub(crate) use session::{Presence, Session};
pub(crate) use sessions::Sessions;
pub(crate) use subscriptions::{Subscribers, listen};
