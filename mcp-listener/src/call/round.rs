//! The answers of a call that asks questions.

use std::collections::{BTreeMap, HashMap};

use mcp_testkit_core::{RawJson, model::Capabilities};
use serde_json::Value;

/// What a call carries from one round of questions to the next.
#[derive(Default, Clone)]
pub(crate) struct Round {
    /// How many rounds came before.
    pub(crate) number: usize,
    /// The client's answers so far, by the key of their question. Each is an object within the
    /// `decoded_bytes` limit.
    pub(crate) answers: HashMap<String, RawJson>,
    /// What the responder left for itself.
    pub(crate) state: Option<Value>,
    /// Whether a reply has asked for a task, even if the call goes on without one.
    pub(crate) is_in_task: bool,
    /// The variables of the resource template that the call's URI was last matched to.
    pub(crate) variables: BTreeMap<String, String>,
    /// The capabilities that a responder chose for the built-in answer to a handshake.
    pub(crate) declared: Option<Box<Capabilities>>,
}
