//! Sockets, HTTP and byte streams.

mod guard;
mod lines;
mod server;
mod service;
mod sse;
mod streamable;

pub(crate) use lines::serve_lines;
pub(crate) use server::{Security, accept_loop};
pub(crate) use service::serve;
