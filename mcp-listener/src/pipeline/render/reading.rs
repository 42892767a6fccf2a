//! Reading what a reply would give to a call, without sending it.

use http::StatusCode;
use mcp_testkit_core::{RawJson, RpcError};
use serde::de::DeserializeOwned;

use super::render;
use crate::{
    call::Call,
    reply::{Payload, Replacement, Reply},
};

impl Reply {
    /// The HTTP status and body that this reply gives to `call`, for an interceptor that keeps a
    /// record. Of the faults, only an HTTP status shows here.
    pub fn preview(&self, call: &Call) -> (StatusCode, String) {
        if let Some(Replacement::Status(answer)) = self.replacement() {
            return (answer.status, answer.body.clone());
        }
        let (response, status) = render(call, self.payload.clone());
        (status, response.to_string())
    }

    /// The result that this reply gives to `call`, as a type of the [`model`](crate::model), a
    /// `Value` or a [`RawJson`]. Put an edited one back with [`with_answer`](Self::with_answer).
    ///
    /// It is `None` for a JSON-RPC error, for a reply that passes, only asks, or has a fault in
    /// place of its answer, and for a result that is no `T`.
    pub fn result_for<T: DeserializeOwned>(&self, call: &Call) -> Option<T> {
        self.response_to(call)?.get("result")?.decode().ok()
    }

    /// The JSON-RPC error that this reply gives to `call`, if it gives one.
    pub fn error_for(&self, call: &Call) -> Option<RpcError> {
        RpcError::from_json(&self.response_to(call)?.get("error")?)
    }

    fn response_to(&self, call: &Call) -> Option<RawJson> {
        let is_no_answer = matches!(
            self.payload,
            Payload::Pass | Payload::Ask | Payload::Listen(_)
        );
        if is_no_answer || self.replacement().is_some() {
            return None;
        }
        Some(render(call, self.payload.clone()).0)
    }
}
