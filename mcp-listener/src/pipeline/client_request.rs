//! Sending a request to the client, in the handshake era.

use mcp_testkit_core::{Message, RawJson, RpcError, method, model::Question, wire::related_task};
use serde_json::json;

use super::url_elicitation;
use crate::{call::Call, output::Style, session::SentQuestion};

/// Puts a question to the client, in the name of the task with this id if there is one.
pub(super) async fn ask(
    call: &Call,
    question: Question,
    task: Option<&str>,
) -> Result<RawJson, RpcError> {
    let question = url_elicitation::with_id(call, question);
    let method = question.method();
    let mut params = question.get("params").map(RawJson::from);
    if let Some(task) = task {
        params = Some(related_task::add(
            &params.unwrap_or(RawJson::EMPTY_OBJECT),
            task,
        ));
    }

    let result = request_from_client(call, method, params.as_ref()).await?;
    if !result.is_object() {
        let problem = format!("The client's answer to {method} is no object");
        return Err(RpcError::internal(problem));
    }
    result.check_decodable(call.limits()).map_err(|limit| {
        RpcError::internal(format!("The client's answer to {method} has {limit}"))
    })?;
    Ok(result)
}

/// Whether the client still reads the stream of `call`.
pub(super) fn can_reach_client(call: &Call) -> bool {
    let stream = call.reply_channel().current_stream();
    !call.is_cancelled() && stream.is_some_and(|stream| !stream.is_ended())
}

/// Sends a request to the client of a session, on the call's own stream, and waits for the result.
pub(super) async fn request_from_client(
    call: &Call,
    method: &str,
    params: Option<&RawJson>,
) -> Result<RawJson, RpcError> {
    let unanswered = || RpcError::internal(format!("The client did not answer {method}"));
    let session = call.session().ok_or_else(unanswered)?;
    let (id, response) = session.begin_server_request(SentQuestion {
        method: method.to_owned(),
        params: params.cloned(),
    });
    let request = Message::encode_request(Some(&json!(id).into()), method, params);
    call.send(request, &Style::default()).await;
    let stream = call
        .reply_channel()
        .current_stream()
        .ok_or_else(unanswered)?;

    let mut withdrawal = WithdrawOnDrop {
        call,
        id: can_reach_client(call).then_some(id),
    };
    let response = tokio::select! {
        biased;
        response = response => response.map_err(|_| unanswered())?,
        () = call.cancelled() => return Err(unanswered()),
        () = stream.ended() => return Err(unanswered()),
    };
    withdrawal.id = None;
    match response.error() {
        Some(error) => Err(RpcError::internal(format!(
            "The client refused {method}: {error:?}"
        ))),
        None => response.result().cloned().ok_or_else(unanswered),
    }
}

/// Tells the client that nobody waits for its answer any more, so that it can close its dialog.
struct WithdrawOnDrop<'a> {
    call: &'a Call,
    id: Option<i64>,
}

impl Drop for WithdrawOnDrop<'_> {
    fn drop(&mut self) {
        let call = self.call;
        let (Some(id), Some(session)) = (self.id, call.session()) else {
            return;
        };
        let params = json!({ "requestId": id, "reason": "the call has ended" }).into();
        let message = Message::encode_request(None, method::CANCELLED, Some(&params));
        if call.shared().shutdown.is_cancelled() {
            return;
        }
        if can_reach_client(call) {
            call.reply_channel().push(message);
        } else {
            session.push(message);
        }
    }
}
