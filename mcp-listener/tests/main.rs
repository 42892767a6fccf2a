//! The listener's tests, through its public API.
//!
//! The suites share one binary, because each binary takes long to link.

mod embedding;
mod faults;
mod layers;
mod listener;
mod oauth;
mod rules;
mod sweep;
