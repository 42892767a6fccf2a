//! The command, run as a real process.

mod bridge;
mod call;
mod oauth;
mod serve;
mod support;
