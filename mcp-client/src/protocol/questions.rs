//! Gets the user's [`Handler`] to answer the server's questions.

use std::{collections::HashSet, panic::AssertUnwindSafe, sync::Arc};

use futures_util::{FutureExt, future::try_join_all};
use mcp_testkit_core::{
    RawJson, RpcError,
    json::ObjectWriter,
    method::Method,
    model::{Answer, Question, QuestionKind},
};
use serde_json::Value;

use super::{call_options::CallOptions, connection::Connection};
use crate::{error::Error, hooks::Handler};

/// What the server is told, since a panic's own message is for the test alone.
const HANDLER_PANICKED: &str = "The client's handler panicked";

/// Answers one `question`, which is an object with a method and parameters.
///
/// `call_handler` takes the place of the builder's handler.
pub(super) async fn answer(
    connection: &Connection,
    question: &RawJson,
    call_handler: Option<&Arc<dyn Handler>>,
) -> Result<Answer, RpcError> {
    let options = connection.options();
    let question: Question = question
        .decode_within(&options.limits)
        .map_err(|error| RpcError::invalid_params(error.to_string()))?;
    refuse_if_unsupported(connection, &question)?;
    if question.kind() == Some(QuestionKind::Roots)
        && let Some(roots) = connection.roots().lock().clone()
    {
        return Ok(roots);
    }
    let Some(handler) = call_handler.or(options.handler.as_ref()) else {
        return Err(RpcError::method_not_found(question.method()));
    };
    let answering = AssertUnwindSafe(async { handler.answer(question.clone()).await });
    match answering.catch_unwind().await {
        Ok(answer) => Ok(with_defaults(answer?, &question)),
        Err(panic) => {
            connection
                .recorder()
                .note_panic("the client's handler", &*panic);
            Err(RpcError::internal(HANDLER_PANICKED))
        }
    }
}

/// Fails for a question that the revision does not have, or in a mode that was not declared.
fn refuse_if_unsupported(connection: &Connection, question: &Question) -> Result<(), RpcError> {
    let revision = connection.current_session().revision();
    if Method::find(question.method()).is_some_and(|known| !known.is_in(revision)) {
        return Err(RpcError::method_not_found(question.method()));
    }
    let declared = connection.options().declared_capabilities();
    match (
        question.missing_capability(&declared, revision),
        question.kind(),
    ) {
        // A call's own handler may answer a whole kind of question that was not declared.
        (Some(missing), Some(kind)) if missing != kind.capability() => Err(
            RpcError::invalid_params(format!("The client did not declare {missing}")),
        ),
        _ => Ok(()),
    }
}

/// Answers the questions in an `input_required` result, and gives the parameters with which the
/// request is sent again.
pub(super) async fn next_round(
    connection: &Connection,
    params: Option<&RawJson>,
    result: &RawJson,
    options: &CallOptions,
) -> Result<RawJson, Error> {
    let questions = result.get("inputRequests").filter(RawJson::is_object);
    let state = result.get("requestState").filter(|state| !state.is_null());
    let answers = match &questions {
        Some(questions) => Some(answer_object(connection, questions, options).await?),
        None => None,
    };
    let params = params.cloned().unwrap_or(RawJson::EMPTY_OBJECT);
    Ok(ObjectWriter::new()
        .extend_without(&params, &["inputResponses", "requestState"])
        .optional("inputResponses", answers.as_ref())
        .optional("requestState", state.as_ref())
        .finish())
}

/// Answers an object of `questions`, and gives the answers under the same keys.
async fn answer_object(
    connection: &Connection,
    questions: &RawJson,
    options: &CallOptions,
) -> Result<RawJson, Error> {
    let mut questions: Vec<_> = questions
        .members()
        .map(|(key, it)| (key.into_owned(), it))
        .collect();
    connection.options().limits.check_queue(questions.len())?;
    let mut keys = HashSet::new();
    questions.retain(|(key, _)| keys.insert(key.clone()));

    let mut writer = ObjectWriter::new();
    for (key, answer) in answer_all(connection, &questions, options).await? {
        writer = writer.raw(&key, &answer);
    }
    Ok(writer.finish())
}

/// Answers `questions` concurrently, and gives each answer with the key of its question.
pub(super) async fn answer_all(
    connection: &Connection,
    questions: &[(String, RawJson)],
    options: &CallOptions,
) -> Result<Vec<(String, RawJson)>, Error> {
    let handler = options.handler.as_ref();
    let answering = questions
        .iter()
        .map(|(_, question)| answer(connection, question, handler));
    let answers = try_join_all(answering).await.map_err(|error| {
        if error.message() == HANDLER_PANICKED
            && let Some(panic) = connection.recorder().first_panic()
        {
            return Error::Incompatible(format!("the server asked a question, and {panic}"));
        }
        Error::Incompatible(format!(
            "the server asked a question that got no answer ({error}); \
             give the client a `Handler` that answers it"
        ))
    })?;
    let keys = questions.iter().map(|(key, _)| key.clone());
    Ok(keys.zip(answers.into_iter().map(RawJson::from)).collect())
}

/// Fills in the fields that an accepted form leaves out and that have a default.
pub(super) fn with_defaults(answer: Answer, question: &Question) -> Answer {
    if question.kind() != Some(QuestionKind::Elicitation) || answer.action() != Some("accept") {
        return answer;
    }
    let Some(fields) = question.params()["requestedSchema"]["properties"].as_object() else {
        return answer;
    };
    let mut content = answer.content().as_object().cloned().unwrap_or_default();
    for (name, field) in fields {
        if let Some(default) = field.get("default") {
            content.entry(name).or_insert_with(|| default.clone());
        }
    }
    answer.with("content", Value::Object(content))
}
