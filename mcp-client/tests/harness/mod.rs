//! Testing a server from Rust: hosting it, running in every revision, and blocking.

#[cfg(feature = "blocking")]
mod blocking;
mod in_process;
#[cfg(feature = "harness")]
mod matrix;
