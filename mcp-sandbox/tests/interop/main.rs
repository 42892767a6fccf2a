//! The client and the listener against outside peers and the official schemas.
//!
//! These need what `.ci/install-peers` installs, the variable `MCP_SCHEMA_DIR`, and a network with
//! only loopback. `.ci/run` provides all three. Without them the tests fail; they never skip.
#![cfg(all(feature = "cli", target_os = "linux"))]

mod check;
mod connections;
mod control;
mod everything;
mod examples;
mod locust;
mod memory;
mod mutations;
mod mutations_on_the_wire;
mod oauth;
mod official;
mod older_peers;
mod peers;
mod platform;
mod recording;
mod samples;
mod scenarios;
mod schemas;
mod sdk_clients;
mod sdk_servers;
mod sweep;
mod tasks;
