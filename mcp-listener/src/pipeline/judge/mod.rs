//! Judging what a client sends. Every deviation is made here, and only here are the rules known.
//!
//! A function that takes a list of deviations adds those after which the message can still be
//! served. A function that returns a [`Rejection`] has found a reason to refuse the message.
//!
//! | File | Judges |
//! |---|---|
//! | `message` | a message by itself: its envelope, id, parameters and `_meta` |
//! | `http` | the headers that it came with |
//! | `authorization` | how its client gets and sends an access token |
//! | `lifecycle` | its place in its session, and the requests that it refers to |
//! | `offers` | the capability and the cursor that it uses |
//! | `response` | a response to a request of the server |
//! | `rounds` | a stateless request that answers questions |
//! | `tasks` | when it asks for a task, and how it answers one |

pub(crate) mod authorization;
pub(crate) mod http;
pub(super) mod lifecycle;
pub(super) mod message;
pub(super) mod offers;
pub(super) mod response;
pub(super) mod rounds;
mod rules;
pub(super) mod tasks;

use ::http::StatusCode;
use mcp_testkit_core::{Deviation, LimitExceeded, RpcError, Rule, text};
use serde_json::json;

use crate::shared::Options;

/// Why a message is not served, and what its client is told.
pub(crate) struct Rejection {
    pub(super) status: StatusCode,
    pub(super) error: RpcError,
    /// The rule that the client broke, if the refusal is its fault.
    rule: Option<Rule>,
    /// Whether the message is of a revision that the server does not speak, and so cannot judge.
    pub(super) is_foreign: bool,
}

impl Rejection {
    /// A refusal that blames nobody.
    pub(super) fn new(status: StatusCode, code: i64, message: impl Into<String>) -> Self {
        Self {
            status,
            error: RpcError::new(code, message),
            rule: None,
            is_foreign: false,
        }
    }

    /// A 400 for a client that broke `rule`.
    fn for_rule(rule: Rule, code: i64, message: impl Into<String>) -> Self {
        Self {
            rule: Some(rule),
            ..Self::new(StatusCode::BAD_REQUEST, code, message)
        }
    }

    fn with_status(mut self, status: StatusCode) -> Self {
        self.status = status;
        self
    }

    /// The same refusal, where a deviation of its own already says what is wrong.
    pub(super) fn without_blame(mut self) -> Self {
        self.rule = None;
        self.is_foreign = false;
        self
    }

    /// The same refusal, of a message about which nothing is judged.
    pub(super) fn foreign(mut self) -> Self {
        self.is_foreign = true;
        self
    }

    /// A 400 that names the revisions which the server does speak.
    pub(super) fn unsupported_revision(options: &Options, code: i64, requested: &str) -> Self {
        let supported = options.revision_names();
        let requested = text::prefix(requested, 100);
        let message = format!(
            "Unsupported protocol version {requested:?}; this server speaks {}",
            supported.join(", ")
        );
        let data = json!({ "supported": supported, "requested": requested });
        Self {
            status: StatusCode::BAD_REQUEST,
            error: RpcError::new(code, message).with_data(data),
            rule: None,
            is_foreign: true,
        }
    }

    /// A 503, because a session has too many calls in flight.
    pub(super) fn overloaded(limit: LimitExceeded) -> Self {
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            RpcError::INTERNAL_ERROR,
            format!("Refused: {limit}"),
        )
    }

    /// What strict mode makes of a deviation.
    pub(super) fn strict(deviation: &Deviation) -> Self {
        let message = format!("Refused in strict mode: {deviation}");
        Self::new(StatusCode::BAD_REQUEST, RpcError::INVALID_REQUEST, message)
    }

    /// Adds the deviation for which the message is refused, unless its shape has shown it already.
    pub(super) fn add_blame(&self, deviations: &mut Vec<Deviation>) {
        if self.is_foreign {
            deviations.clear();
        } else if let Some(rule) = self.rule
            && !deviations.iter().any(|known| known.rule() == rule.name())
        {
            deviations.push(rule.broken(self.error.message()));
        }
    }
}
