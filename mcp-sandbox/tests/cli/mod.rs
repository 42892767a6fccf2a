//! The command, run as a real process.
#![cfg(feature = "cli")]

mod bridge;
mod call;
mod check;
mod check_client;
mod explore;
mod load;
mod oauth;
mod proxies;
mod record;
mod rules;
mod save;
mod scenarios;
mod serve;
mod steering;
mod support;
mod tasks;
