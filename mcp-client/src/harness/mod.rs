//! Hosting a server for its tests, and running a test in every revision. Needs the feature
//! `harness`.
//!
//! | To | Use |
//! |---|---|
//! | test a server of this process over a byte stream | [`Target::in_process`](crate::Target::in_process) |
//! | host a tower or hyper service on a free port | [`HttpServer`] |
//! | run one test in every revision and transport | [`Matrix`] |
//! | assert on a process's standard error and exit | [`ServerProcess`](crate::ServerProcess) |

mod http_server;
mod matrix;

pub use http_server::HttpServer;
pub use matrix::Matrix;
