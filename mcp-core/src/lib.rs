//! The Model Context Protocol (MCP) wire, shared by both sides of mcp-testkit.
//!
//! Depend on `mcp-testkit-client` to test a server and on `mcp-testkit-listener` to test a client;
//! both re-export what they use from here. Use this crate directly to frame or read MCP yourself.
//!
//! ```
//! use mcp_testkit_core::{Limits, Message, wire::SseDecoder};
//!
//! let limits = Limits::default();
//! let mut decoder = SseDecoder::new(&limits);
//! decoder.push(b"data: {\"jsonrpc\":\"2.0\",\"id\":7,");
//! decoder.push(b"\"method\":\"ping\"}\n\n");
//!
//! let event = decoder.next_event().unwrap().unwrap();
//! let message = Message::parse(event.into_data(), &limits).unwrap();
//! assert_eq!(message.method(), Some("ping"));
//! ```
//!
//! Items that these pages do not show serve the other mcp-testkit crates, and may change.

#[doc(hidden)]
pub mod budget;
#[doc(hidden)]
pub mod clock;
#[cfg(feature = "findings")]
pub mod findings;
pub mod journal;
pub mod json;
pub mod method;
pub mod model;
#[doc(hidden)]
pub mod rules;
#[doc(hidden)]
pub mod shape;
pub mod text;
pub mod wire;

mod error;
mod limits;
mod mask;
mod pointers;
mod revision;
mod scan;

pub use error::{BoxError, UnknownName};
pub use journal::{Deviation, Journal, Observer};
#[doc(inline)]
pub use json::{FileError, RawJson};
pub use limits::{LimitExceeded, Limits};
pub use mask::Masker;
pub use revision::{Revision, TransportKind};
#[doc(inline)]
pub use rules::{Party, Rule};
pub use wire::{Message, RpcError};
