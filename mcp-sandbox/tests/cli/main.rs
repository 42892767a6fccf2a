//! The command, run as a real process.

mod bridge;
mod call;
mod serve;
mod support;
