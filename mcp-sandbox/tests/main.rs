//! The tests of the ready-made systems and of the command.
//!
//! The suites share one binary, because each binary takes long to link.

mod cli;
mod conduct;
mod control;
mod file_schemas;
mod inspector;
mod layers;
mod platform;
mod public_api;
mod recording;
mod rust_sdk;
mod send;
