//! The rules about a client's response to a request of the server.

use mcp_testkit_core::{
    Deviation, Message, RawJson, Revision, RpcError, method, method::Method, shape,
};

use super::{rules, tasks};
use crate::session::{Awaited, SentQuestion, Session};

fn unexpected() -> Deviation {
    rules::UNEXPECTED_RESPONSE.broken("a response answers no request of the server")
}

/// Judges a response, and gives the request that still waits for it.
pub(crate) fn response(
    message: &Message,
    session: Option<&Session>,
    revision: Revision,
    deviations: &mut Vec<Deviation>,
) -> Option<Awaited> {
    if revision.is_stateless() {
        deviations.push(unexpected());
        return None;
    }
    if let Some(error) = message.error() {
        deviations.extend(shape::check_error(error, revision));
        if message.result().is_some() {
            let deviation = rules::RESULT_AND_ERROR.broken("a response has a result and an error");
            deviations.push(deviation.at("/result", "no result beside an error"));
        }
        // This is how a client says that it could not read a message.
        if message.id().is_none_or(RawJson::is_null) {
            return None;
        }
    }
    let awaited = match_to_request(message, session, deviations)?;
    answer(message, &awaited.question, revision, deviations);
    Some(awaited)
}

fn match_to_request(
    message: &Message,
    session: Option<&Session>,
    deviations: &mut Vec<Deviation>,
) -> Option<Awaited> {
    // Our ids are numbers, but some clients send them back as strings.
    let written = message.id().map_or("", RawJson::as_str);
    let id = written.trim_matches('"');
    let id = id.strip_suffix(".0").unwrap_or(id).parse().ok();
    let Some((session, id)) = session
        .zip(id)
        .filter(|(session, id)| session.has_sent_request(*id))
    else {
        deviations.push(unexpected());
        return None;
    };
    if written.starts_with('"') {
        let deviation = rules::RESPONSE_ID.broken(format_args!("a response has the id {written}"));
        deviations.push(deviation.at("/id", format_args!("the number {id}")));
    }
    if !session.note_response(id) {
        let message = format_args!("the request {id} was answered twice");
        deviations.push(rules::DUPLICATE_RESPONSE.broken(message));
    }
    session.take_server_request(id)
}

fn answer(
    message: &Message,
    question: &SentQuestion,
    revision: Revision,
    deviations: &mut Vec<Deviation>,
) {
    let SentQuestion { method, params } = question;
    let Some(error) = message.error() else {
        if let Some(result) = message.result() {
            deviations.extend(tasks::unrelated_answer(params.as_ref(), result));
            deviations.extend(shape::check_answer(
                method,
                params.as_ref(),
                result,
                "/result",
                revision,
            ));
        }
        return;
    };
    let code = error.get("code").and_then(|code| code.decode().ok());
    // A question is put only to a client that has declared its capability.
    let capability = Method::find(method)
        .filter(|known| known.sender == method::Sender::Server && !known.is_notification())
        .and_then(|known| known.capability);
    if method == method::PING {
        let deviation = rules::PING.broken("a ping was answered with an error");
        deviations.push(deviation.at("/error", "an empty result instead"));
    } else if let Some(capability) = capability
        && code == Some(RpcError::METHOD_NOT_FOUND)
    {
        let message = format_args!("the client declared {capability}, but does not know {method}");
        let deviation = rules::REFUSED_QUESTION.broken(message);
        deviations.push(deviation.at("/error/code", "an answer, or another error"));
    }
}
