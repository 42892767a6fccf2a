//! The command, run as a real process.

mod bridge;
mod call;
mod load;
mod oauth;
mod serve;
mod support;
