//! Giving an elicitation by URL the id that 2025-11-25 needs, so that it can be completed.

use mcp_testkit_core::{RpcError, model::Question};
use serde_json::{Value, json};

use crate::{
    call::Call,
    reply::{Payload, Reply},
    shared::random_token,
};

/// `question` as the session of `call` is sent it.
pub(super) fn with_id(call: &Call, mut question: Question) -> Question {
    if question.url().is_some() && question.params()["elicitationId"].is_null() {
        question = question.with_elicitation_id(&random_token());
    }
    if let (Some(session), Some(url), Some(id)) =
        (call.session(), question.url(), question.elicitation_id())
    {
        session.note_elicitation(url, id);
    }
    question
}

/// Does the same for the elicitations in an error that demands them.
pub(super) fn add_ids_to_error(call: &Call, reply: &mut Reply) {
    if let Payload::Error(error) = &mut reply.payload
        && error.code() == RpcError::URL_ELICITATION_REQUIRED
        && let Some(mut data) = error
            .data()
            .and_then(|data| data.decode_small::<Value>().ok())
        && !error.elicitations().is_empty()
    {
        let questions = error.elicitations().into_iter().map(|it| with_id(call, it));
        data["elicitations"] = json!(Vec::from_iter(questions.map(|it| it.params().clone())));
        *error = error.clone().with_data(data);
    }
}
