//! What a step expects of its response, and what it takes from it.

pub(super) mod comparing;
pub(super) mod conditions;
pub(super) mod events;
pub(super) mod expectation;
pub(super) mod matcher;
pub(super) mod miss;
pub(super) mod query;
pub(super) mod query_syntax;
pub(super) mod response;
