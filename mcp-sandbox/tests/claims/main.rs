//! Tests of what the pages on security and on limits promise, where no other suite has one.
//!
//! Most tests of a time run in memory on tokio's paused clock, so they are exact and wait for nothing.

mod access;
mod check;
mod client_http;
mod client_times;
mod command;
mod control;
mod files;
mod listener;
mod load;
mod masking;
mod messages;
mod oauth;
mod platform;
mod processes;
mod queues;
mod recording;
mod scenarios;
mod scripted_server;
mod support;
mod sweep;
