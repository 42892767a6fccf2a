//! Holding a message to the shape that its revision gives it, for both sides.
//!
//! The shapes are tables in `parts`, `questions`, `tasks`, `params` and `results`, written in the
//! language of `grammar`.
//!
//! Each function here gives the deviations of one message, and allocates nothing if there
//! are none. What depends on other messages, such as a reused id, is judged by the client and the
//! listener.

mod fault;
mod form;
mod formats;
mod grammar;
mod params;
mod parts;
mod questions;
mod results;
mod tasks;
mod tool_use;
mod walk;

use fault::{Faults, Found, Path};
use grammar::{ANY_OBJECT, Shape};

use crate::{
    json::RawJson,
    method::{self, Method, Sender},
    revision::Revision,
    rules::{Deviation, Party, client, either},
    text,
    wire::{Message, MessageKind, RpcError},
};

const PARAMS: Path<'static> = Path::Start("/params");
const RESULT: Path<'static> = Path::Start("/result");
/// How much of a method's name a deviation quotes.
const MAX_METHOD_CHARS: usize = 100;

/// Checks a request or a notification that `sender` sent: its id, whether the revision has its
/// method, and its parameters.
pub fn check_request(message: &Message, sender: Party, revision: Revision) -> Vec<Deviation> {
    let name = message.method().unwrap_or_default();
    let known = Method::find(name);
    let subject = || text::prefix(name, MAX_METHOD_CHARS).to_owned();
    let mut faults = Faults::default();
    check_id(message, known, revision, &mut faults);
    if known.is_some_and(|known| !may_send(known, sender, revision)) {
        let found = Found::Described("no place in this direction and revision");
        let expected = || format!("a method that a {sender} may send in {revision}");
        faults.add(
            either::REMOVED_METHOD,
            &Path::Start("/method"),
            found,
            expected,
        );
        return faults.into_deviations(subject);
    }

    let is_notification = match known {
        Some(known) => known.is_notification(),
        None => message.kind() == MessageKind::Notification,
    };
    let rule = if name == method::INITIALIZE {
        client::INITIALIZE
    } else {
        either::PARAMS
    };
    let empty = RawJson::EMPTY_OBJECT;
    let params = message.params().unwrap_or(&empty);
    let shape = params::of(name, is_notification);
    walk::check(params, shape, revision, rule, &PARAMS, &mut faults);
    if name == method::CREATE_MESSAGE {
        tool_use::check_request(params, &PARAMS, &mut faults);
    }
    faults.into_deviations(subject)
}

fn check_id(message: &Message, known: Option<&Method>, revision: Revision, faults: &mut Faults) {
    let path = Path::Start("/id");
    let rule = either::REQUEST_ID;
    match (message.id(), known.map(Method::is_notification)) {
        (Some(id), Some(true)) => {
            let expected = || "no id, since it is a notification".to_owned();
            faults.add(rule, &path, Found::Value(id.as_str()), expected);
        }
        (Some(id), _) => walk::check(id, &Shape::Id, revision, rule, &path, faults),
        (None, Some(false)) => {
            faults.add(rule, &path, Found::Nothing, || Shape::Id.describe(revision))
        }
        (None, _) => {}
    }
}

fn may_send(method: &Method, sender: Party, revision: Revision) -> bool {
    let is_own = match method.sender {
        Sender::Client => sender == Party::Client,
        Sender::Server => sender == Party::Server,
        // A stateless server sends no requests, so its client has no progress to report.
        Sender::Either if method.name == method::PROGRESS => {
            sender == Party::Server || !revision.is_stateless()
        }
        Sender::Either => true,
    };
    is_own && method.is_in(revision)
}

/// What a result is, as its request and its `resultType` say.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ResultKind {
    /// The final result of its method.
    Complete,
    /// Questions, or a state to send back, in the stateless era.
    InputRequired,
    /// A task, which stands in for the result.
    Task,
    /// Something of an extension that we do not know. Only what all results share is checked.
    Other,
}

/// Checks a server's `result` to a request of `method`.
pub fn check_result(
    method: &str,
    result: &RawJson,
    kind: ResultKind,
    revision: Revision,
) -> Vec<Deviation> {
    let shape = match kind {
        ResultKind::Complete => results::of(method, revision),
        ResultKind::Task => results::of_new_task(revision),
        ResultKind::InputRequired => &results::INPUT_REQUIRED,
        ResultKind::Other => &results::ANY_RESULT,
    };
    let mut faults = Faults::default();
    walk::check(
        result,
        shape,
        revision,
        either::MALFORMED_RESULT,
        &RESULT,
        &mut faults,
    );
    let shows_task =
        method == method::GET_TASK && kind == ResultKind::Complete && revision.is_stateless();
    if kind == ResultKind::InputRequired || shows_task {
        check_tool_use_in_questions(result, &mut faults);
    }
    if shows_task {
        check_task_detail(result, &mut faults);
    }
    check_pong(method, result, &RESULT, &mut faults);
    faults.into_deviations(|| format!("the result of {}", text::prefix(method, MAX_METHOD_CHARS)))
}

/// The extension's task shows the questions, the result or the error that its status promises.
fn check_task_detail(task: &RawJson, faults: &mut Faults) {
    let status = task.get("status").unwrap_or(RawJson::NULL);
    if let Some(key) = status.string().and_then(|status| tasks::detail_of(&status))
        && task.get(key).is_none()
    {
        let expected = || format!("an object, since the status is {status}");
        faults.add(
            either::MALFORMED_RESULT,
            &Path::Field(&RESULT, key),
            Found::Nothing,
            expected,
        );
    }
}

fn check_tool_use_in_questions(result: &RawJson, faults: &mut Faults) {
    let questions = result.get("inputRequests").unwrap_or(RawJson::NULL);
    for (key, question) in questions.members() {
        if let Some(method) = question.get("method")
            && method.string().as_deref() == Some(method::CREATE_MESSAGE)
            && let Some(params) = question.get("params")
        {
            let question_path = Path::Entry(&Path::Start("/result/inputRequests"), &key);
            tool_use::check_request(&params, &Path::Field(&question_path, "params"), faults);
        }
    }
}

/// The answer to a ping must be empty, although any result may have `_meta`.
fn check_pong(method: &str, result: &RawJson, path: &Path<'_>, faults: &mut Faults) {
    if method == method::PING && result.members().any(|(key, _)| key != "_meta") {
        let found = Found::Described("members");
        faults.add(either::PING, path, found, || "an empty object".to_owned());
    }
}

/// Checks a client's `answer` to a request or question of `method` that had `params`. `pointer` is
/// where the answer stands in its message, such as `/result`.
pub fn check_answer(
    method: &str,
    params: Option<&RawJson>,
    answer: &RawJson,
    pointer: &str,
    revision: Revision,
) -> Vec<Deviation> {
    let path = Path::Start(pointer);
    let empty = RawJson::EMPTY_OBJECT;
    let params = params.unwrap_or(&empty);
    let mut faults = Faults::default();
    // A task stands in for the answer, and an extension's answer is not ours to know.
    let is_unknown = Method::find(method).is_none()
        || method == method::TASK_RESULT
        || params.get("task").is_some();
    let shape = if is_unknown {
        &ANY_OBJECT
    } else {
        results::of(method, revision)
    };
    walk::check(
        answer,
        shape,
        revision,
        either::MALFORMED_RESULT,
        &path,
        &mut faults,
    );
    check_pong(method, answer, &path, &mut faults);
    if method == method::CREATE_MESSAGE && !is_unknown {
        tool_use::check_answer(params, answer, &path, &mut faults);
    }
    if method == method::ELICIT
        && let Some(schema) = params.get("requestedSchema")
        && let Some(action) = answer.get("action")
        && action.string().as_deref() == Some("accept")
    {
        let content = answer.get("content").unwrap_or(RawJson::EMPTY_OBJECT);
        form::check(
            &schema,
            &content,
            &Path::Field(&path, "content"),
            &mut faults,
        );
    }
    faults.into_deviations(|| format!("the answer to {}", text::prefix(method, MAX_METHOD_CHARS)))
}

/// Checks the `error` of a response: that it has a code and a message, that its code may be used,
/// and that it has the data which belongs to that code.
pub fn check_error(error: &RawJson, revision: Revision) -> Vec<Deviation> {
    let path = Path::Start("/error");
    let mut faults = Faults::default();
    walk::check(
        error,
        &results::ANY_ERROR,
        revision,
        either::INVALID_MESSAGE,
        &path,
        &mut faults,
    );
    if let Some(written) = error.get("code")
        && let Ok(code) = written.decode()
    {
        if let Some(shape) = results::of_error(code, revision) {
            walk::check(
                error,
                shape,
                revision,
                either::ERROR_DATA,
                &path,
                &mut faults,
            );
        }
        if revision.is_stateless() && is_reserved_or_retired(code) {
            let found = Found::Value(written.as_str());
            let expected = || "a code that is neither reserved nor retired".to_owned();
            faults.add(
                either::ERROR_CODE,
                &Path::Field(&path, "code"),
                found,
                expected,
            );
        }
    }
    faults.into_deviations(|| "an error".to_owned())
}

/// The stateless era keeps -32020 to -32099 for itself, and has so far defined three of them.
fn is_reserved_or_retired(code: i64) -> bool {
    let is_undefined = (-32099..RpcError::UNSUPPORTED_REVISION).contains(&code);
    is_undefined || code == Revision::LATEST_HANDSHAKE.resource_not_found_code()
}
