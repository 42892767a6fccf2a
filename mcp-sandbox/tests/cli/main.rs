//! The command, run as a real process.

mod call;
mod support;
