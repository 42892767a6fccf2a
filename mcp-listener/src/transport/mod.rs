//! Sockets, HTTP and byte streams.
//!
//! `server` accepts connections, and `service` answers each HTTP request by handing it to
//! `streamable` or `sse`. `lines` is stdio. Each of the three transports gives its frames to the
//! pipeline.

mod guard;
mod lines;
mod request;
mod route;
mod server;
mod service;
mod sse;
mod streamable;

pub(crate) use lines::{serve_stdio, serve_stream};
pub(crate) use server::{OpenPort, Security};
pub(crate) use service::serve_request;
