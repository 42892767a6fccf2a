//! Forwards one call to the real server, and relays its progress, logs, questions and task.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use mcp_testkit_client::{Client, Error, Events};
use mcp_testkit_core::{
    RawJson, Revision, RpcError,
    json::ObjectWriter,
    method,
    model::{LogMessage, Progress, Question, QuestionKind, Task},
    wire::meta,
};
use mcp_testkit_listener::Call;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::{
    layout,
    transcript::{Transcript, question_key},
    upstream::{PendingQuestion, Upstream},
};

/// A call that the real server is working on.
///
/// Each question ends a round of the proxy's own call, so this lives on between rounds.
pub(super) struct ForwardedCall {
    pub(super) transcript: Transcript,
    upstream: Arc<Upstream>,
    response: Pin<Box<dyn Future<Output = Result<RawJson, Error>> + Send>>,
    progress: Events<Progress>,
    logs: Events<LogMessage>,
    task_states: Events<Task>,
    questions: mpsc::UnboundedReceiver<PendingQuestion>,
    /// Whether the call is between rounds, waiting for an answer that may never come.
    is_suspended: Arc<AtomicBool>,
    /// The question that ended the last round.
    open_question: Option<PendingQuestion>,
}

/// How one round of a forwarded call ended.
pub(super) enum RoundEnd {
    /// The server asked a question, which the proxy's client must answer under `key`.
    Question {
        key: String,
        question: Question,
    },
    /// The server has begun a task, and the proxy's client is to get one too.
    Task,
    Response(Result<RawJson, Error>),
    Cancelled,
}

impl ForwardedCall {
    /// Prepares the request. The first round sends it.
    pub(super) fn new(upstream: Arc<Upstream>, call: &Call) -> Self {
        let is_suspended = Arc::new(AtomicBool::new(false));
        // The server is to treat a client that has no tasks as it would without the proxy.
        let client = match has_turned_down_tasks(call, upstream.client.revision()) {
            true => upstream.client.without_tasks(),
            false => upstream.client.clone(),
        };
        let (client, progress) = client.with_progress();
        let (client, logs) = client.with_own_logs();
        let (client, task_states) = client.with_task_states();
        let (client, questions) = route_questions(&client, &upstream, is_suspended.clone());
        let method = call.method().to_owned();
        let params = params_to_forward(call);
        Self {
            transcript: Transcript::new(params.clone()),
            upstream,
            response: Box::pin(async move { client.request(&method, params).await }),
            progress,
            logs,
            task_states,
            questions,
            is_suspended,
            open_question: None,
        }
    }

    /// Relays what the server sends, until it responds or asks a question.
    pub(super) async fn run_round(&mut self, call: &Call) -> RoundEnd {
        self.is_suspended.store(false, Ordering::SeqCst);
        self.relay_answer(call);
        loop {
            let pending = tokio::select! {
                biased;
                () = call.cancelled() => return RoundEnd::Cancelled,
                response = &mut self.response => {
                    self.relay_remaining(call).await;
                    return RoundEnd::Response(response);
                }
                Ok(_) = self.task_states.recv() => {
                    self.transcript.was_task = true;
                    if has_tasks_extension(call) && !call.is_in_task() {
                        return RoundEnd::Task;
                    }
                    continue;
                }
                Ok(message) = self.logs.recv() => {
                    self.relay_log(message, call).await;
                    continue;
                }
                Ok(step) = self.progress.recv() => {
                    self.relay_progress(step, call).await;
                    continue;
                }
                Some(message) = self.upstream.next_log() => {
                    call.log(message).await;
                    continue;
                }
                Some(pending) = self.questions.recv() => pending,
                Some(pending) = self.upstream.next_shared_question() => pending,
            };
            if can_answer(call, &pending.question) {
                return self.suspend(pending, call);
            }
            let refusal = RpcError::method_not_found(pending.question.method());
            _ = pending.answer.send(Err(refusal));
        }
    }

    fn suspend(&mut self, pending: PendingQuestion, call: &Call) -> RoundEnd {
        let mut question = pending.question.clone();
        if let Some(params) = pending.question.get("params") {
            question = question.with("params", unrelated(params.clone()));
        }
        self.is_suspended.store(true, Ordering::SeqCst);
        self.open_question = Some(pending);
        RoundEnd::Question {
            key: question_key(call.round()),
            question,
        }
    }

    /// Gives the server the client's answer to the question that ended the last round.
    fn relay_answer(&mut self, call: &Call) {
        let Some(pending) = self.open_question.take() else {
            return;
        };
        let Some(answer) = call.answer(&question_key(call.round().saturating_sub(1))) else {
            return;
        };
        let answer = unrelated(answer);
        _ = pending.answer.send(Ok(answer.clone()));
        // A server with sessions asks for roots whenever it likes, so that is no part of this call.
        let is_unrelated = pending.question.kind() == Some(QuestionKind::Roots)
            && !self.upstream.client.revision().is_stateless();
        if !is_unrelated {
            self.transcript.add_question(&pending.question, answer);
        }
    }

    async fn relay_progress(&mut self, step: Progress, call: &Call) {
        let step = unrelated(step);
        self.transcript.add_progress(&step);
        call.progress_with(step).await;
    }

    async fn relay_log(&mut self, message: LogMessage, call: &Call) {
        let message = unrelated(message);
        self.transcript.add_log(&message);
        call.log(message).await;
    }

    /// Relays the progress and logs that arrived together with the response.
    async fn relay_remaining(&mut self, call: &Call) {
        for step in self.progress.drain() {
            self.relay_progress(step, call).await;
        }
        for message in self.logs.drain() {
            self.relay_log(message, call).await;
        }
        self.transcript.was_task |= !self.task_states.drain().is_empty();
        for message in self.upstream.drain_logs() {
            call.log(message).await;
        }
    }
}

/// Gives a client whose questions come out of the returned channel.
///
/// In the handshake era a question may name no call, and the client then gives it to the oldest.
/// If that call is suspended, the question goes to the connection's shared queue instead.
fn route_questions(
    client: &Client,
    upstream: &Upstream,
    is_suspended: Arc<AtomicBool>,
) -> (Client, mpsc::UnboundedReceiver<PendingQuestion>) {
    let (own_queue, questions) = mpsc::unbounded_channel();
    let shared_queue = upstream.shared_question_sender.clone();
    let is_handshake_era = !client.revision().is_stateless();
    let client = client.with_handler(move |question| {
        let queue = if is_handshake_era && is_suspended.load(Ordering::SeqCst) {
            &shared_queue
        } else {
            &own_queue
        };
        let (answer, answered) = oneshot::channel();
        _ = queue.send(PendingQuestion { question, answer });
        async {
            match answered.await {
                Ok(answer) => answer,
                Err(_) => Err(RpcError::internal("The client did not answer")),
            }
        }
    });
    (client, questions)
}

/// Whether the client of `call` asks for a task, as it does in 2025-11-25.
pub(super) fn asks_for_task(call: &Call) -> bool {
    let params = call.message().params();
    call.revision().has_core_tasks()
        && call.method() == method::CALL_TOOL
        && params.is_some_and(|it| it.get("task").is_some())
}

fn has_tasks_extension(call: &Call) -> bool {
    call.revision().is_stateless()
        && call
            .client_capabilities()
            .extension(Task::EXTENSION)
            .is_some()
}

/// Whether the client of `call` could have had a task of a server in this revision, and will not.
fn has_turned_down_tasks(call: &Call, of_server: Revision) -> bool {
    match call.revision().is_stateless() {
        true => !has_tasks_extension(call),
        false => call.revision() == of_server && !asks_for_task(call),
    }
}

/// `part` of a message without the id of its task, which means nothing to the other side.
fn unrelated<T: Serialize + DeserializeOwned>(part: T) -> T {
    let mut json = serde_json::to_value(&part).unwrap_or_default();
    let Some(Value::Object(own_meta)) = json.get_mut("_meta") else {
        return part;
    };
    own_meta.remove(meta::RELATED_TASK);
    if own_meta.is_empty()
        && let Value::Object(members) = &mut json
    {
        members.remove("_meta");
    }
    serde_json::from_value(json).unwrap_or(part)
}

fn can_answer(call: &Call, question: &Question) -> bool {
    question
        .kind()
        .is_some_and(|kind| call.client_capabilities().has(kind.capability()))
}

/// The call's params, without what belongs to its own connection, revision or round.
fn params_to_forward(call: &Call) -> RawJson {
    let params = call
        .message()
        .params()
        .cloned()
        .unwrap_or(RawJson::EMPTY_OBJECT);
    let meta = params.get("_meta").unwrap_or(RawJson::EMPTY_OBJECT);
    let is_protocol_key =
        |key: &str| key == meta::PROGRESS_TOKEN || key.starts_with("io.modelcontextprotocol/");
    let custom_meta = layout::object(meta.members().filter(|(key, _)| !is_protocol_key(key)));
    ObjectWriter::new()
        .extend_without(
            &params,
            &["_meta", "inputResponses", "requestState", "task"],
        )
        .optional("_meta", layout::non_empty(&custom_meta))
        .finish()
}
