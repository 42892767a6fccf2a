//! Ready-made systems for testing Model Context Protocol (MCP) software, built on the public API of
//! the [`client`] and the [`listener`].

pub mod fixtures;
mod token;

pub use token::{Token, mcp_servers};

pub use mcp_testkit_client as client;
pub use mcp_testkit_listener as listener;
