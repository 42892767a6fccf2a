//! Sending a request to the client, in the handshake era.

use mcp_testkit_core::{Message, RawJson, RpcError, method, model::Question, wire::related_task};
use serde_json::json;
use tokio::sync::oneshot;

use super::url_elicitation;
use crate::{call::Call, output::Style, session::SentQuestion};

/// Puts a question to the client.
pub(super) async fn ask(call: &Call, question: Question) -> Result<RawJson, RpcError> {
    send_question(call, question, None).await?.answer().await
}

/// Sends a question, in the name of the task with this id if there is one.
pub(super) async fn send_question(
    call: &Call,
    question: Question,
    task: Option<&str>,
) -> Result<OpenRequest, RpcError> {
    let question = url_elicitation::with_id(call, question);
    let method = question.method();
    let mut params = question.get("params").map(RawJson::from);
    if let Some(task) = task {
        params = Some(related_task::add(
            &params.unwrap_or(RawJson::EMPTY_OBJECT),
            task,
        ));
    }
    send_request(call, method, params.as_ref()).await
}

/// Whether the client still reads the stream of `call`.
pub(super) fn can_reach_client(call: &Call) -> bool {
    let stream = call.reply_channel().current_stream();
    !call.is_cancelled() && stream.is_some_and(|stream| !stream.is_ended())
}

/// Sends a request to the client of a session, on the call's own stream.
pub(super) async fn send_request(
    call: &Call,
    method: &str,
    params: Option<&RawJson>,
) -> Result<OpenRequest, RpcError> {
    let session = call.session().ok_or_else(|| unanswered(method))?;
    let (id, response) = session.begin_server_request(SentQuestion {
        method: method.to_owned(),
        params: params.cloned(),
    });
    let request = Message::encode_request(Some(&json!(id).into()), method, params);
    call.send(request, &Style::default()).await;
    Ok(OpenRequest {
        call: call.clone(),
        method: method.to_owned(),
        id_to_withdraw: can_reach_client(call).then_some(id),
        response,
    })
}

fn unanswered(method: &str) -> RpcError {
    RpcError::internal(format!("The client did not answer {method}"))
}

/// A request that the client has yet to answer. Dropping it tells the client that nobody waits any
/// more, so that it can close its dialog.
pub(super) struct OpenRequest {
    call: Call,
    method: String,
    id_to_withdraw: Option<i64>,
    response: oneshot::Receiver<Message>,
}

impl OpenRequest {
    /// Waits for the answer for as long as the client reads the stream of the call.
    pub(super) async fn answer(&mut self) -> Result<RawJson, RpcError> {
        let (call, method) = (self.call.clone(), self.method.clone());
        let stream = call.reply_channel().current_stream();
        let stream = stream.ok_or_else(|| unanswered(&method))?;
        tokio::select! {
            biased;
            answer = self.answer_at_any_time() => answer,
            () = call.cancelled() => Err(unanswered(&method)),
            () = stream.ended() => Err(unanswered(&method)),
        }
    }

    /// Whether the client has got it, and neither its answer nor the session's end has come.
    pub(super) fn is_open(&self) -> bool {
        self.id_to_withdraw.is_some()
    }

    /// Waits for the answer until the session ends.
    pub(super) async fn answer_at_any_time(&mut self) -> Result<RawJson, RpcError> {
        let response = (&mut self.response).await;
        self.id_to_withdraw = None;
        let method = &self.method;
        let response = response.map_err(|_| unanswered(method))?;
        if let Some(error) = response.error() {
            let problem = format!("The client refused {method}: {error:?}");
            return Err(RpcError::internal(problem));
        }
        let result = response.result().ok_or_else(|| unanswered(method))?;
        if !result.is_object() {
            let problem = format!("The client's answer to {method} is no object");
            return Err(RpcError::internal(problem));
        }
        result
            .check_decodable(self.call.limits())
            .map_err(|limit| {
                RpcError::internal(format!("The client's answer to {method} has {limit}"))
            })?;
        Ok(result.clone())
    }
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        let call = &self.call;
        let (Some(id), Some(session)) = (self.id_to_withdraw, call.session()) else {
            return;
        };
        if call.shared().shutdown.is_cancelled() {
            return;
        }
        let params = json!({ "requestId": id, "reason": "the call has ended" }).into();
        let message = Message::encode_request(None, method::CANCELLED, Some(&params));
        if can_reach_client(call) {
            call.reply_channel().push(message);
        } else {
            session.push(message);
        }
    }
}
