//! The client's tests, through its public API.
//!
//! The suites share one binary, because each binary takes long to link.

mod check;
mod client;
mod features;
mod harness;
mod http_servers;
mod layers;
mod load;
mod processes;
mod rules;
mod scenario;
