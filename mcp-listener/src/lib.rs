//! A mock Model Context Protocol (MCP) server, for testing clients and agents.
//!
//! ```
//! use mcp_testkit_listener::{Fault, Listener, Mock, Reply, matchers::arg};
//! # use mcp_testkit_client::Client;
//! # use serde_json::json;
//!
//! # #[tokio::main] async fn main() {
//! // It serves every revision and transport on a free loopback port.
//! let server = Listener::start().unwrap();
//! server.mount(
//!     Mock::tool("get_weather")
//!         .when(arg("city", "Paris"))
//!         .respond(Fault::rate_limit())
//!         .then(Reply::text("18 °C"))
//!         .expect(2),
//! );
//!
//! // This client stands for the code under test.
//! let client = Client::connect(server.url()).await.unwrap();
//! assert!(client.call_tool("get_weather", json!({ "city": "Paris" })).await.is_err());
//! let weather = client.call_tool("get_weather", json!({ "city": "Paris" })).await.unwrap();
//! assert_eq!(weather.text(), "18 °C");
//! # } // dropping the listener checks the expectation
//! ```
//!
//! | To | See |
//! |---|---|
//! | say what the server does | [`Mock`], [`matchers`], [`Reply`], [`MocksFile`] |
//! | compute replies | [`responders`], [`Responder`], [`Call`] |
//! | run a call as a task | [`Reply::in_task`], [`responders::in_task`] |
//! | misbehave on purpose | [`Fault`], [`Quirk`], [`Gate`] |
//! | check what the client did | [`Endpoint::verify`], [`Endpoint::wait_for`], [`Journal`] |
//! | embed it in a tool | [`Endpoint`], [`Settings`], [`Route`] |
//! | take part in every call | [`Authenticator`], [`Catalog`], [`Interceptor`] |
//!
//! | Feature | Adds |
//! |---|---|
//! | `schema` | checking arguments and structured results against the tools' schemas |
//! | `schemars` | tools whose schemas come from Rust types: `Tool::with_input_type` |
//! | `oauth` | `OAuthServer`, a mock authorization server |
//! | `sweep` | `Sweep`, which puts a client through every fault |
//! | `tls` | serving HTTPS |
//! | `yaml` | mocks files in YAML |

// `tests/layers.rs` lists these modules in their order, in which each uses only those before it.
mod call;
mod file;
mod hooks;
mod host;
pub mod matchers;
mod mock;
#[cfg(feature = "oauth")]
mod oauth;
mod output;
mod pipeline;
mod reply;
mod session;
mod shared;
#[cfg(feature = "sweep")]
pub mod sweep;
mod transport;

pub use async_trait::async_trait;
pub use bytes::Bytes;
pub use call::{Call, CallBuilder};
pub use file::MocksFile;
pub use hooks::{Authenticator, BasicAuth, BearerAuth, Catalog, Refusal, Route};
pub use host::{
    Endpoint, HttpService, Listener, ListenerBuilder, SettingField, Settings, SettingsError,
};
pub use http;
pub use matchers::Matcher;
pub use mcp_testkit_core::{
    BoxError, Deviation, FileError, Journal, LimitExceeded, Limits, Masker, Message, Observer,
    Party, RawJson, Revision, RpcError, Rule, TransportKind, UnknownName, journal, json, method,
    model, text,
    wire::{DecodeError, MessageKind},
};
pub use mock::{Fixture, Mock, Mounted, MountedMock, Responder, Scoped, Times, responders};
#[cfg(feature = "oauth")]
pub use oauth::OAuthServer;
#[doc(hidden)]
pub use output::BRIDGED_STDERR_BYTE;
pub use output::ResponseBody;
pub use pipeline::{Interceptor, Next};
pub use reply::{Failure, Fault, Gate, Quirk, Reply};
#[cfg(feature = "tls")]
pub use rustls;
pub use shared::{Caller, VerifyError};
#[cfg(feature = "sweep")]
#[doc(inline)]
pub use sweep::Sweep;
