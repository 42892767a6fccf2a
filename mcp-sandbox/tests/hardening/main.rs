//! Hostile and careless peers, each in a process of its own whose memory is capped.
#![cfg(target_os = "linux")]

mod amplification;
mod client;
mod listener;
mod rows;
mod usage;
