//! Asking the client: by a request of our own in the handshake era, and by `input_required` in
//! the stateless one.

use futures_util::future::try_join_all;
use mcp_testkit_core::{Message, Party, RawJson, Revision, RpcError, model::Question, shape};
use serde_json::{Map, json};

use super::{client_request, dispatch::Cursor, steps, suspended::SuspendedCalls};
use crate::{
    call::Call,
    output::Style,
    reply::{Reply, RoundState},
};

/// Questions, each with the key of its answer.
type Questions = Vec<(String, Question)>;

/// What follows a round of questions.
pub(super) enum Asked {
    /// This reply goes to the client.
    Send(Reply),
    /// The answers are in, and the call is dispatched again.
    Answered,
}

/// Asks those questions of `reply` that are still open.
pub(super) async fn ask(
    call: &Call,
    mut reply: Reply,
    cursor: &Cursor,
    suspended: &SuspendedCalls,
) -> Asked {
    let questions = take_open(call, &mut reply);
    if questions.is_empty() {
        return Asked::Send(reply);
    }
    if let Err(error) = begin_round(call, reply, &questions).await {
        return Asked::Send(Reply::error(error));
    }
    if call.revision().is_stateless() {
        let token = suspended.suspend(call, cursor, &questions);
        return Asked::Send(input_required(questions, token));
    }
    let answers = questions
        .into_iter()
        .map(|(key, question)| ask_in_session(call, key, question));
    match try_join_all(answers).await {
        Ok(answers) => {
            call.lock_round().answers.extend(answers);
            Asked::Answered
        }
        Err(error) => Asked::Send(Reply::error(error)),
    }
}

/// A reply that only asks may put a question again. Any other asks each of its questions once.
fn is_open(call: &Call, reply: &Reply, key: &str) -> bool {
    reply.only_asks() || !call.lock_round().answers.contains_key(key)
}

/// Whether `reply` has a question to ask, besides those within its task.
pub(super) fn has_open(call: &Call, reply: &Reply) -> bool {
    reply
        .questions
        .iter()
        .any(|(key, _)| is_open(call, reply, key))
}

/// Takes all questions out of `reply`, and gives those that are to be asked.
pub(super) fn take_open(call: &Call, reply: &mut Reply) -> Questions {
    let mut questions = std::mem::take(&mut reply.questions);
    questions.retain(|(key, _)| is_open(call, reply, key));
    questions
}

pub(super) fn keep_round_state(call: &Call, reply: &mut Reply) {
    if let Some(state) = reply.round_state.take() {
        let RoundState(state) = *state;
        call.lock_round().state = Some(state);
    }
}

/// Checks that the questions can be asked, and moves the call on to its next round.
pub(super) async fn begin_round(
    call: &Call,
    mut reply: Reply,
    questions: &Questions,
) -> Result<(), RpcError> {
    check_reply(call, &reply).map_err(|why| report_mistake(call, &why))?;
    check_capabilities(call, questions)?;
    check_revision(call.revision(), questions)?;
    // The steps of a reply that has an answer are played with that answer.
    if reply.only_asks() {
        let played = steps::play(call, &reply.steps, &Style::default()).await;
        played.map_err(|why| report_mistake(call, why))?;
    }
    keep_round_state(call, &mut reply);
    let mut round = call.lock_round();
    round.number += 1;
    for (key, _) in questions {
        round.answers.remove(key);
    }
    Ok(())
}

/// Finds the mistakes for which the mock is to blame.
fn check_reply(call: &Call, reply: &Reply) -> Result<(), String> {
    if let Err(limit) = call.shared().options.limits.check_rounds(call.round() + 1) {
        return Err(format!(
            "{limit}; a fixed reply should use `after_asking`, not `ask`"
        ));
    }
    let may_ask = call
        .request()
        .known_method
        .is_some_and(|method| method.may_ask);
    if call.revision().is_stateless() && !may_ask {
        let why = "only tools/call, resources/read and prompts/get may ask in the stateless era";
        return Err(why.to_owned());
    }
    if reply.only_asks() && !reply.faults.is_empty() {
        return Err("a fault belongs on the answer, not on a reply that only asks".to_owned());
    }
    Ok(())
}

fn report_mistake(call: &Call, why: &str) -> RpcError {
    call.shared().report_problem(format_args!(
        "a question cannot be asked for {}\n  {why}",
        call.describe()
    ));
    RpcError::internal(format!("The mock cannot ask its question: {why}"))
}

/// Refuses to ask what the client has not declared that it can answer.
fn check_capabilities(call: &Call, questions: &Questions) -> Result<(), RpcError> {
    let revision = call.revision();
    let declared = call.client_capabilities();
    let mut missing = Vec::new();
    for (_, question) in questions {
        let Some(name) = question.missing_capability(&declared, revision) else {
            continue;
        };
        missing.push(name);
        // A client that lacks the whole capability must also learn which part of it is needed.
        let with_whole = declared.clone().with(name, json!({}));
        missing.extend(question.missing_capability(&with_whole, revision));
    }
    if missing.is_empty() {
        return Ok(());
    }
    missing.sort_unstable();
    missing.dedup();
    let mut required = json!({});
    for name in &missing {
        let place = name
            .split('.')
            .fold(&mut required, |place, step| &mut place[step]);
        *place = json!({});
    }
    let code = if revision.is_stateless() {
        RpcError::MISSING_CAPABILITY
    } else {
        RpcError::INVALID_REQUEST
    };
    let names = missing.join(", ");
    let message = format!(
        "This call needs a client capability that was not declared, or that {revision} lacks: \
         {names}"
    );
    Err(RpcError::new(code, message).with_data(json!({ "requiredCapabilities": required })))
}

/// Refuses a question that only a later revision can carry, such as a form with a multiple choice.
/// One that no revision can carry is sent, since the user wants to see what a client makes of it.
fn check_revision(revision: Revision, questions: &Questions) -> Result<(), RpcError> {
    if revision >= Revision::LATEST_HANDSHAKE {
        return Ok(());
    }
    for (_, question) in questions {
        let params = question.get("params").map(RawJson::from);
        let request =
            Message::encode_request(Some(&json!(1).into()), question.method(), params.as_ref());
        let Ok(request) = Message::from_json(request) else {
            continue;
        };
        let faults = |revision| shape::check_request(&request, Party::Server, revision);
        if let Some(fault) = faults(revision).first()
            && faults(Revision::LATEST_HANDSHAKE).is_empty()
        {
            let message = format!("This call asks what {revision} lacks: {}", fault.message());
            return Err(RpcError::new(RpcError::INVALID_REQUEST, message));
        }
    }
    Ok(())
}

async fn ask_in_session(
    call: &Call,
    key: String,
    question: Question,
) -> Result<(String, RawJson), RpcError> {
    Ok((key, client_request::ask(call, question).await?))
}

/// The result that asks a stateless client to send the call again, with answers and with `token`.
fn input_required(questions: Questions, token: String) -> Reply {
    let requests: Map<_, _> = questions
        .into_iter()
        .map(|(key, question)| (key, question.into()))
        .collect();
    Reply::result(json!({
        "resultType": "input_required",
        "inputRequests": requests,
        "requestState": token,
    }))
}
