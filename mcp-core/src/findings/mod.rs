//! What a run of checks finds, and how it is written for people and for CI. Needs the feature
//! `findings`.

mod allowance;
mod finding;
#[doc(hidden)]
pub mod junit;
mod reproduction;

#[doc(hidden)]
pub use allowance::Allowance;
pub use finding::{Finding, Severity, Subject};
#[doc(hidden)]
pub use reproduction::Reproduction;
