//! Puts a client through every fault, with no test written for any. Needs the feature `sweep`.
//!
//! [`Sweep`] runs the client once against your mocks, and then afresh for each *case*: one fault on
//! the handshake, on a list or on a call, or one quirk of the whole server.

mod builder;
mod catalog;
mod client;
mod closure;
mod outcome;
mod plan;
mod repeats;
mod report;
mod run;
mod schedule;
mod table;
mod verdict;
mod watch;

pub use builder::Sweep;
pub use client::{RunEnd, SweptClient};
pub use mcp_testkit_core::findings::{Finding, Severity, Subject};
pub use outcome::{CaseReport, Outcome};
pub use plan::Place;
pub use report::SweepReport;
