//! The shapes of a task: in the core of 2025-11-25, and in the extension of later revisions.

use super::{
    grammar::{Fields, Shape, Shape::*, either, optional, required},
    parts::TOOL_OUTPUT,
    questions,
};
use crate::revision::Revision::{V2025_11_25, V2026_07_28};

const STATUS: Shape = Choice(&[
    "working",
    "input_required",
    "completed",
    "failed",
    "cancelled",
]);
const TTL: Shape = AnyOf(&[either(&Integer), either(&Null)]);

pub(super) const TASK: Fields = &[
    required("taskId", &Text),
    required("status", &STATUS),
    optional("statusMessage", &Text),
    required("createdAt", &Text),
    required("lastUpdatedAt", &Text),
    required("ttl", &TTL).only(V2025_11_25),
    optional("pollInterval", &Integer).only(V2025_11_25),
    required("ttlMs", &TTL).since(V2026_07_28),
    optional("pollIntervalMs", &Integer).since(V2026_07_28),
];

/// What the extension's task shows beside its state. Its status says which of them must be there.
pub(super) const DETAILS: Fields = &[
    optional("inputRequests", &MapOf(&questions::QUESTION)).since(V2026_07_28),
    optional("result", &Object(&[TOOL_OUTPUT])).since(V2026_07_28),
    optional(
        "error",
        &Object(&[&[required("code", &Integer), required("message", &Text)]]),
    )
    .since(V2026_07_28),
];

/// The one of [`DETAILS`] that a task of this status has.
pub(super) fn detail_of(status: &str) -> Option<&'static str> {
    match status {
        "input_required" => Some("inputRequests"),
        "completed" => Some("result"),
        "failed" => Some("error"),
        _ => None,
    }
}
