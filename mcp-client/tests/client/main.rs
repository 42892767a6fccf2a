//! Tests of the client, through the public API.

mod basics;
mod support;
#[cfg(feature = "tls-ring")]
mod tls;
