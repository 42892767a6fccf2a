//! How a finding is shown again.

use serde_json::Value;

use crate::revision::Revision;

/// How a finding is shown again.
#[doc(hidden)]
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reproduction {
    /// A command for a POSIX shell.
    pub command: Option<String>,
    /// The request that shows it alone, as an object with `method` and `params`.
    pub request: Option<Value>,
    /// Whether it takes calls of tools.
    pub calls_tools: bool,
    /// The revision that it must be tried in, if any.
    pub revision: Option<Revision>,
}
