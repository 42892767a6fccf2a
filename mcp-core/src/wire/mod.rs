//! Framing: JSON-RPC, Server-Sent Events and lines.
//!
//! The decoders do no I/O: push bytes in as they come and take values out. Their work is linear in
//! the input however it is split.

mod body;
#[doc(hidden)]
pub mod headers;
mod lines;
mod message;
pub mod meta;
#[doc(hidden)]
pub mod related_task;
mod rpc_error;
mod sse;

pub use body::{BodyError, SseReader, read_body};
pub use lines::LineDecoder;
pub use message::{DecodeError, Frame, Message, MessageKind};
pub use rpc_error::RpcError;
pub use sse::{SseDecoder, SseEvent};
