//! Ready-made systems for testing Model Context Protocol (MCP) software, built on the [`client`]
//! and the [`listener`].
//!
//! | Module | Gives |
//! |---|---|
//! | [`fixtures`] | small servers, as mocks |
//! | [`recording`] | a real server behind mocks, or recorded into a mocks file and replayed offline |
//! | [`control`] | an HTTP API by which tests in any language steer their mocks |
//! | [`drift`] | the differences between a mocks file and the live server |
//! | [`sandbox`] | isolated fixture servers with tokens, failure controls and captures |
//! | [`gateway`] | an agent's limited access to test systems |
//! | [`inspector`] | a safe way to call an outside server |
//! | [`platform`] | the store, clock, directory and audit log that the last three share |
//!
//! | Feature | Adds |
//! |---|---|
//! | `tls-ring` (default) | HTTPS with the `ring` provider |
//! | `sqlite` | `SqliteStore`, with SQLite bundled |
//! | `load`, `oauth`, `scenario`, `schema`, `sweep`, `yaml` | the features of those names in the client and the listener |
//! | `cli` | the `mcp-testkit` command |

pub mod control;
pub mod drift;
mod error;
pub mod fixtures;
pub mod gateway;
pub mod inspector;
pub mod platform;
pub mod recording;
pub mod sandbox;
mod snippet;
mod token;

pub use async_trait::async_trait;
pub use error::Error;
pub use mcp_testkit_client as client;
pub use mcp_testkit_listener as listener;
pub use snippet::mcp_servers;
pub use token::Token;
