//! An HTTP API by which a test in any language makes, changes and verifies mocks of its own.
//!
//! ```
//! use mcp_testkit_sandbox::{Token, control::Control, listener::Listener};
//!
//! let server = Listener::start().unwrap();
//! let token = Token::generate();
//! let url = Control::new(&token).serve_on(&server); // give both to the tests
//! assert!(url.ends_with("/_testkit/servers"));
//! ```
//!
//! The manual's page on the control API has the routes, and `docs/schemas/control.openapi.json`
//! describes them for tools.

mod api;
mod calls;
mod mocks;
mod operations;
mod refused;
mod servers;

pub use api::Control;
