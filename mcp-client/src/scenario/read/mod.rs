//! Reading a scenario's files into a plan. Every mistake that can be seen is refused here.

pub(super) mod csv_file;
pub(super) mod documents;
pub(super) mod expectations;
pub(super) mod folders;
pub(super) mod matchers;
pub(super) mod plans;
pub(super) mod reader;
pub(super) mod rows;
pub(super) mod steps;
pub(super) mod survey;
pub(super) mod variables;
