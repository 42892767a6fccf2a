//! A Model Context Protocol (MCP) client, for testing servers.
//!
//! ```
//! use mcp_testkit_client::Client;
//! use serde_json::json;
//! # use mcp_testkit_listener::{Listener, Mock, Reply};
//!
//! # #[tokio::main] async fn main() {
//! # let server = Listener::start().unwrap();
//! # server.mount(Mock::tool("sum").respond(Reply::text("3")));
//! # let url = server.url();
//! let client = Client::connect(url).await.unwrap(); // finds the transport and the revision
//! let result = client.call_tool("sum", json!({ "numbers": [1, 2] })).await.unwrap();
//! assert_eq!(result.text(), "3");
//! client.journal().assert_conformant(); // the server broke no rule of the protocol on the way
//! # }
//! ```
//!
//! Where a server breaks a rule but its meaning is clear, the client goes on and records a
//! [`Deviation`]. Anything else fails the waiting call at once, with the cause. It never repeats a
//! call that may have run.
//!
//! | Feature | Adds |
//! |---|---|
//! | `tls-ring` (default) | HTTPS with the `ring` provider |
//! | `tls` | HTTPS with a provider of yours |
//! | `oauth` | the `oauth` module: credentials that sign in |
//! | `blocking` | the `blocking` module: a client for tests that are not async |
//! | `harness` | the `harness` module: hosting a service, and running a test in every revision |
//! | `check` | the `check` module: finding a server's bugs with no test written |
//! | `scenario` | the `scenario` module: test suites that are written as YAML or JSON files |
//! | `load` | the `load` module: virtual users, reports and thresholds |
//! | `locust` | running a load test as a worker of a Locust master |
//! | `schema` | checking structured results against their schemas |
//! | `schemars` | tools whose schemas come from Rust types: `Tool::with_input_type` |

pub mod actions;
#[cfg(feature = "blocking")]
pub mod blocking;
#[cfg(feature = "check")]
pub mod check;
mod client;
mod error;
mod form;
#[cfg(feature = "harness")]
pub mod harness;
mod hooks;
#[cfg(feature = "load")]
pub mod load;
mod net;
#[cfg(feature = "oauth")]
pub mod oauth;
mod protocol;
#[cfg(feature = "scenario")]
pub mod scenario;
pub mod steps;
mod target;
mod time_limit;
pub mod transport;

pub use async_trait::async_trait;
pub use bytes::Bytes;
pub use client::{
    Arguments, Client, ClientBuilder, Events, Operation, RawMessage, RawReply, TaskHandle,
};
pub use error::{Error, HttpError, OtherError, TimeoutError, TransportError};
pub use hooks::{Answers, Challenge, Credentials, Handler};
pub use http;
pub use mcp_testkit_core::{
    BoxError, Deviation, FileError, Journal, LimitExceeded, Limits, Masker, Message, Observer,
    Party, RawJson, Revision, RpcError, Rule, TransportKind, UnknownName, journal, json, method,
    model, text,
    wire::{DecodeError, MessageKind},
};
pub use net::{Connector, Io};
#[cfg(feature = "tls")]
pub use rustls;
pub use target::{Command, ServerList, Target};
pub use transport::ServerProcess;
pub use url::Url;
