//! The rules about the results with which a server answers requests.
//!
//! [`check`] sees the response to every request, whichever of the client's methods made it.

use std::collections::HashSet;

use http::StatusCode;
use mcp_testkit_core::{
    Deviation, Message, RawJson, Revision,
    json::pointer_step,
    method::{self, Method},
    shape::{self, ResultKind},
};
use serde::de::DeserializeOwned;

use super::{Judge, SentRequest, changes, errors, messages, probe, rules, tasks};
use crate::{error::Error, protocol::call_options::CallOptions};

const RESULT_TYPE: &str = "/result/resultType";

/// A result that the client can use.
pub(in crate::protocol) enum CheckedResult {
    /// It is the call's final result.
    Complete(RawJson),
    /// The server needs answers first, and then the request again.
    InputRequired(RawJson),
    /// The server has begun a task, which will have the result.
    Task(RawJson),
}

impl CheckedResult {
    pub(in crate::protocol) fn into_json(self) -> RawJson {
        match self {
            Self::Complete(result) | Self::InputRequired(result) | Self::Task(result) => result,
        }
    }
}

/// Checks the `response` to `request`, which came with this HTTP `status`. A JSON-RPC error becomes
/// [`Error::Rpc`].
pub(in crate::protocol) fn check(
    judge: &Judge,
    request: &SentRequest<'_>,
    status: Option<StatusCode>,
    response: &Message,
) -> Result<CheckedResult, Error> {
    if let Some(error) = response.error() {
        return Err(errors::check(judge, request, status, response, error));
    }
    let result = response.result().cloned().unwrap_or(RawJson::NULL);
    let SentRequest {
        method, session, ..
    } = *request;
    if session.is_proposal() && method == method::INITIALIZE {
        check_handshake(judge, request, &result)?;
        return Ok(CheckedResult::Complete(result));
    }
    if request.is_probe() && !probe::accepts(response) {
        return Ok(CheckedResult::Complete(result));
    }

    let revision = session.revision();
    let kind = kind_of(judge, request, &result)?;
    let mut deviations = shape::check_result(method, &result, kind, revision);
    let has_task = || result.pointer("/task/taskId").is_some();
    if !deviations.is_empty()
        && kind == ResultKind::Complete
        && !session.is_stateless()
        && has_task()
    {
        return Err(tasks::unasked(judge, request));
    }
    if let Some(capability) = session.undeclared_capability_for(method) {
        let text = format!("the server served {method}, but did not declare {capability}");
        deviations.push(rules::UNDECLARED_CAPABILITY.broken(text));
    }
    if kind == ResultKind::InputRequired {
        check_questions(judge, request, &result, deviations)?;
        return Ok(CheckedResult::InputRequired(result));
    }
    if kind == ResultKind::Task {
        deviations.extend(tasks::check_beginning(request, &result));
        judge.tolerate_all(deviations, request.options)?;
        return Ok(CheckedResult::Task(result));
    }
    if method::is_about_tasks(method) {
        deviations.extend(tasks::check_result(judge, request, &result));
    }
    if session.is_stateless() {
        match method {
            method::LISTEN => deviations.extend(changes::check_end(judge, request, &result)),
            method::LIST_TOOLS
            | method::LIST_PROMPTS
            | method::LIST_RESOURCES
            | method::LIST_RESOURCE_TEMPLATES => {
                deviations.extend(changed_scope(judge, request, &result));
            }
            _ => {}
        }
    }
    judge.tolerate_all(deviations, request.options)?;
    Ok(CheckedResult::Complete(result))
}

/// Whether a request with these `params` may be answered with a task in place of its result.
pub(in crate::protocol) fn asks_for_task(params: Option<&RawJson>, revision: Revision) -> bool {
    // Searching the text is far quicker than walking the members, and nearly always enough.
    let has_task =
        |params: &RawJson| params.as_str().contains("\"task\"") && params.get("task").is_some();
    revision.has_core_tasks() && params.is_some_and(has_task)
}

/// Holds the result of `initialize` to the revision that it agrees on.
fn check_handshake(
    judge: &Judge,
    request: &SentRequest<'_>,
    result: &RawJson,
) -> Result<(), Error> {
    let check_in =
        |revision| shape::check_result(request.method, result, ResultKind::Complete, revision);
    let offered = result.get("protocolVersion").unwrap_or(RawJson::NULL);
    if offered.string().is_none() {
        let deviations = check_in(request.session.revision());
        let is_cause = |deviation: &Deviation| {
            matches!(
                deviation.pointer(),
                Some("/result" | "/result/protocolVersion")
            )
        };
        if let Some(cause) = deviations.iter().position(is_cause) {
            return Err(judge.fatal_among(deviations, cause));
        }
        return judge.tolerate_all(deviations, request.options);
    }
    match offered.decode::<Revision>() {
        Ok(agreed) if !agreed.is_stateless() => {
            judge.set_revision(agreed);
            judge.tolerate_all(check_in(agreed), request.options)
        }
        // We do not know this revision's rules, and the handshake fails for that.
        _ => Ok(()),
    }
}

/// What `result` is by its `resultType`. One that we cannot know ends the call.
fn kind_of(
    judge: &Judge,
    request: &SentRequest<'_>,
    result: &RawJson,
) -> Result<ResultKind, Error> {
    if !request.session.is_stateless() {
        let is_task = asks_for_task(request.params, request.session.revision())
            && result.get("task").is_some();
        return Ok(if is_task {
            ResultKind::Task
        } else {
            ResultKind::Complete
        });
    }
    let Some(written) = result.get("resultType") else {
        return Ok(ResultKind::Complete);
    };
    match written.string().as_deref() {
        Some("complete") => Ok(ResultKind::Complete),
        Some("input_required") => Ok(ResultKind::InputRequired),
        Some("task") if request.method == method::CALL_TOOL && tasks::has_extension(request) => {
            Ok(ResultKind::Task)
        }
        // The extension's own examples show the state of a task so, and its meaning is clear.
        Some("task") if request.method == method::GET_TASK => Ok(ResultKind::Complete),
        Some("task") if Method::find(request.method).is_some() => {
            Err(tasks::unasked(judge, request))
        }
        Some(_) if has_extensions(judge) => Ok(ResultKind::Other),
        _ => {
            let method = request.method;
            let text = format!("the result of {method} has the unknown resultType {written}");
            let expected = r#""complete" or "input_required""#;
            Err(judge.fatal(rules::RESULT_TYPE.broken(text).at(RESULT_TYPE, expected)))
        }
    }
}

/// Whether the user has declared an extension, which may have types of result of its own.
fn has_extensions(judge: &Judge) -> bool {
    !judge.declared.extensions().is_empty()
}

/// Checks an `input_required` result, and records what it finds with the earlier `deviations`.
fn check_questions(
    judge: &Judge,
    request: &SentRequest<'_>,
    result: &RawJson,
    mut deviations: Vec<Deviation>,
) -> Result<(), Error> {
    let method = request.method;
    if Method::find(method).is_some_and(|known| !known.may_ask) {
        let deviation = rules::INPUT_REQUIRED.broken(format!("{method} needs no input"));
        deviations.push(deviation.at(RESULT_TYPE, r#""complete""#));
    }
    let questions = result.get("inputRequests").unwrap_or(RawJson::NULL);
    if !questions.is_object()
        && result
            .get("requestState")
            .is_none_or(|state| state.is_null())
    {
        let is_cause = |deviation: &Deviation| {
            matches!(
                deviation.pointer(),
                Some("/result/inputRequests" | "/result/requestState")
            )
        };
        let cause = deviations
            .iter()
            .position(is_cause)
            .unwrap_or(deviations.len());
        if cause == deviations.len() {
            let text = "input_required has neither inputRequests nor requestState";
            deviations.push(
                rules::MALFORMED_RESULT
                    .broken(text)
                    .at("/result", "one of them"),
            );
        }
        return Err(judge.fatal_among(deviations, cause));
    }
    // The first fault of each kind is enough, however many questions there are.
    let pointer = |key: &str| format!("/result/inputRequests/{}", pointer_step(key));
    let mut keys = HashSet::new();
    if let Some((key, _)) = questions
        .members()
        .find(|(key, _)| !keys.insert(key.clone()))
    {
        let deviation = rules::INPUT_REQUIRED.broken("two questions have the same key");
        deviations.push(deviation.at(pointer(&key), "one question"));
    }
    deviations.extend(questions.members().find_map(|(key, question)| {
        let deviation =
            messages::undeclared_question(judge, &question, request.session.revision())?;
        Some(deviation.at(pointer(&key), "a question that the client has declared"))
    }));
    judge.tolerate_all(deviations, request.options)
}

/// Checks that a page has the cache scope of the page that gave its cursor.
fn changed_scope(judge: &Judge, request: &SentRequest<'_>, page: &RawJson) -> Option<Deviation> {
    let is_public = match &*page.get("cacheScope")?.string()? {
        "public" => true,
        "private" => false,
        _ => return None,
    };
    let key = |cursor: Option<RawJson>| Some((request.method, cursor?.string()?.into_owned()));
    let (own_key, next_key) = (key(request.param("cursor")), key(page.get("nextCursor")));
    let cursors = &mut judge.history.lock().public_cursors;
    let was_public = own_key.and_then(|key| cursors.get(key).copied());
    if let Some(key) = next_key {
        cursors.insert(key, was_public.unwrap_or(is_public));
    }
    if was_public? == is_public {
        return None;
    }
    let text = format!("the pages of {} differ in their cacheScope", request.method);
    let expected = if is_public {
        r#""private""#
    } else {
        r#""public""#
    };
    Some(
        rules::CACHE_HINTS
            .broken(text)
            .at("/result/cacheScope", expected),
    )
}

/// Reads the `result` of `method`, which [`check`] has seen, as its type in the model.
pub(crate) fn decode<T: DeserializeOwned>(
    judge: &Judge,
    method: &str,
    result: &RawJson,
) -> Result<T, Error> {
    result.check_decodable(judge.recorder.limits())?;
    result.decode().map_err(|error| {
        let revision = judge.revision();
        let excerpt = judge.excerpt(result.as_str());
        let text = format!("the result of {method} cannot be read ({error}): {excerpt}");
        let result_type = result.get("resultType").filter(|_| revision.is_stateless());
        if result_type.is_some_and(|written| written.string().as_deref() != Some("complete")) {
            // It belongs to an extension, so only `request` can give it.
            return Error::Incompatible(judge.masker().mask(&text));
        }
        let deviations = shape::check_result(method, result, ResultKind::Complete, revision);
        let is_malformed =
            |deviation: &Deviation| deviation.rule() == rules::MALFORMED_RESULT.name();
        match deviations.into_iter().find(is_malformed) {
            Some(recorded) => Error::Deviation(judge.recorder.as_recorded(recorded, revision)),
            None => judge.fatal(rules::MALFORMED_RESULT.broken(text)),
        }
    })
}

/// The list `method` has given `cursor` before, and it leads to no new items.
pub(crate) fn repeated_cursor(
    judge: &Judge,
    method: &str,
    cursor: &str,
    options: &CallOptions,
) -> Result<(), Error> {
    let text = format!("{method} gave the cursor {cursor:?} twice, and no new items");
    let deviation = rules::CURSOR
        .broken(text)
        .at("/result/nextCursor", "a cursor that leads on, or none");
    judge.tolerate_all([deviation], options)
}
