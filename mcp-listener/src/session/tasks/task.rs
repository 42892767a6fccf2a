//! The state of one task, which its work changes and its client reads.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, SystemTime},
};

use mcp_testkit_core::{
    RawJson, Revision, RpcError,
    clock::timestamp,
    json::ObjectWriter,
    model::{Question, TaskStatus},
    text,
};
use serde_json::json;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use crate::{
    session::control::CallControl,
    shared::{Caller, random_token},
};

/// How much of a status message, or of a tool's name, is kept.
const MAX_MESSAGE_CHARS: usize = 1_000;

/// What the call would have been answered with.
pub(crate) type Outcome = Result<RawJson, RpcError>;

/// One task. Its status follows from what it holds, so it can take no path that is not allowed.
pub(crate) struct HeldTask {
    id: String,
    /// Its place in the order of beginning.
    number: u64,
    tool: String,
    /// The revision of its call, which says what a tool's error makes of it.
    revision: Revision,
    /// That of its work, which has the caller too.
    control: Arc<CallControl>,
    created_at: SystemTime,
    begun_at: Instant,
    state: watch::Sender<State>,
}

/// How long a task is kept, and how often its client is to poll.
#[derive(Clone, Copy)]
pub(crate) struct TaskTimes {
    pub(crate) ttl: Duration,
    pub(crate) poll_interval: Duration,
}

struct State {
    times: TaskTimes,
    message: Option<String>,
    updated_at: SystemTime,
    /// The questions of the current round.
    questions: Vec<TaskQuestion>,
    used_keys: HashSet<String>,
    end: Option<End>,
    was_seen: bool,
    is_gone: bool,
}

enum End {
    Outcome(Outcome),
    Cancelled,
}

#[derive(Clone)]
pub(crate) struct TaskQuestion {
    /// The key that the responder chose.
    pub(crate) own_key: String,
    /// The key that the client sees. A task must never use one twice.
    pub(crate) key: String,
    pub(crate) question: Question,
    pub(crate) answer: Option<RawJson>,
}

/// What a `tasks/result` is to do next.
pub(crate) enum Next {
    Ask(Vec<TaskQuestion>),
    Answer(Outcome),
}

impl State {
    fn open_questions(&self) -> impl Iterator<Item = &TaskQuestion> {
        self.questions.iter().filter(|it| it.answer.is_none())
    }

    fn is_over(&self) -> bool {
        self.end.is_some() || self.is_gone
    }
}

impl HeldTask {
    pub(crate) fn new(
        number: u64,
        tool: &str,
        revision: Revision,
        control: Arc<CallControl>,
        times: TaskTimes,
    ) -> Self {
        let created_at = SystemTime::now();
        Self {
            id: random_token(),
            number,
            tool: text::prefix(tool, MAX_MESSAGE_CHARS).to_owned(),
            revision,
            control,
            created_at,
            begun_at: Instant::now(),
            state: watch::Sender::new(State {
                times,
                message: None,
                updated_at: created_at,
                questions: Vec::new(),
                used_keys: HashSet::new(),
                end: None,
                was_seen: false,
                is_gone: false,
            }),
        }
    }

    /// The error for an id that names no task of the caller's.
    pub(crate) fn unknown() -> RpcError {
        RpcError::invalid_params("Invalid params: the task is unknown or has expired")
    }

    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    pub(crate) fn number(&self) -> u64 {
        self.number
    }

    #[cfg_attr(not(feature = "sweep"), expect(dead_code))]
    pub(crate) fn tool(&self) -> &str {
        &self.tool
    }

    pub(crate) fn revision(&self) -> Revision {
        self.revision
    }

    pub(crate) fn control(&self) -> &Arc<CallControl> {
        &self.control
    }

    pub(crate) fn belongs_to(&self, caller: Option<&Caller>) -> bool {
        self.control.sender().caller.as_ref().map(Caller::name) == caller.map(Caller::name)
    }

    /// Changes it, unless it has ended. Gives `false` then.
    fn change(&self, change: impl FnOnce(&mut State)) -> bool {
        self.state.send_if_modified(|state| {
            if state.is_over() {
                return false;
            }
            change(state);
            state.updated_at = SystemTime::now().max(state.updated_at);
            true
        })
    }

    pub(crate) fn set_message(&self, message: &str) {
        self.change(|state| {
            state.message = Some(text::prefix(message, MAX_MESSAGE_CHARS).to_owned())
        });
    }

    pub(crate) fn set_times(&self, change: impl FnOnce(&mut TaskTimes)) {
        self.change(|state| change(&mut state.times));
    }

    pub(crate) fn finish(&self, outcome: Outcome) {
        if let Err(error) = &outcome {
            self.set_message(error.message());
        }
        self.end(End::Outcome(outcome));
    }

    /// Gives `false` if it has ended already.
    pub(crate) fn cancel(&self) -> bool {
        self.end(End::Cancelled)
    }

    fn end(&self, end: End) -> bool {
        let was_running = self.change(|state| {
            state.questions.clear();
            state.end = Some(end);
        });
        self.control.cancel();
        was_running
    }

    pub(super) fn mark_gone(&self) {
        self.state.send_modify(|state| state.is_gone = true);
        self.control.cancel();
    }

    /// Notes that its client has asked about it.
    pub(crate) fn mark_seen(&self) {
        self.state
            .send_if_modified(|state| !std::mem::replace(&mut state.was_seen, true));
    }

    pub(crate) async fn seen(&self) {
        self.wait_until(|state| state.was_seen || state.is_over())
            .await;
    }

    pub(crate) async fn ended(&self) {
        self.wait_until(State::is_over).await;
    }

    /// Returns when its time is up, or when it has been forgotten.
    pub(crate) async fn expired(&self) {
        loop {
            let ttl = self.state.borrow().times.ttl;
            tokio::select! {
                () = sleep(ttl.saturating_sub(self.begun_at.elapsed())) => return,
                () = self.wait_until(|state| state.is_gone || state.times.ttl != ttl) => {}
            }
            if self.state.borrow().is_gone {
                return;
            }
        }
    }

    async fn wait_until(&self, condition: impl Fn(&State) -> bool) {
        // This cannot fail, since `self` keeps the channel open.
        _ = self.state.subscribe().wait_for(condition).await;
    }

    /// Shows `questions` until all are answered, and gives the answers. It gives none if it ends.
    pub(crate) async fn ask(
        &self,
        questions: Vec<(String, Question)>,
    ) -> Option<Vec<(String, RawJson)>> {
        self.change(|state| {
            for (own_key, question) in questions {
                let (mut key, mut count) = (own_key.clone(), 1);
                while !state.used_keys.insert(key.clone()) {
                    count += 1;
                    key = format!("{own_key}-{count}");
                }
                state.questions.push(TaskQuestion {
                    own_key,
                    key,
                    question,
                    answer: None,
                });
            }
        });
        self.wait_until(|state| state.is_over() || state.open_questions().next().is_none())
            .await;

        let mut answered = Vec::new();
        if !self.change(|state| answered = std::mem::take(&mut state.questions)) {
            return None;
        }
        answered
            .into_iter()
            .map(|it| Some((it.own_key, it.answer?)))
            .collect()
    }

    pub(crate) fn has_asked(&self, key: &str) -> bool {
        self.state.borrow().used_keys.contains(key)
    }

    pub(crate) fn open_questions(&self) -> Vec<TaskQuestion> {
        self.state.borrow().open_questions().cloned().collect()
    }

    /// Takes the answer to the question under `key`, if that is open.
    pub(crate) fn answer(&self, key: &str, answer: &RawJson) {
        self.change(|state| {
            if let Some(asked) = state.questions.iter_mut().find(|it| it.key == key) {
                asked.answer.get_or_insert_with(|| answer.detached());
            }
        });
    }

    /// Waits until it has questions or has ended.
    pub(crate) async fn next(&self) -> Next {
        self.wait_until(|state| state.is_over() || state.open_questions().next().is_some())
            .await;
        let state = self.state.borrow();
        match &state.end {
            _ if state.is_gone => Next::Answer(Err(Self::unknown())),
            Some(End::Outcome(outcome)) => Next::Answer(outcome.clone()),
            Some(End::Cancelled) => Next::Answer(Err(RpcError::internal("The task was cancelled"))),
            None => Next::Ask(state.open_questions().cloned().collect()),
        }
    }

    pub(super) fn outcome_bytes(&self) -> usize {
        match &self.state.borrow().end {
            Some(End::Outcome(Ok(result))) => result.as_str().len(),
            Some(End::Outcome(Err(error))) => error.to_json().as_str().len(),
            Some(End::Cancelled) | None => 0,
        }
    }

    /// Its state as `tasks/get` gives it in `revision`.
    pub(crate) fn to_json(&self, revision: Revision) -> RawJson {
        let state = self.state.borrow();
        let is_core = revision.has_core_tasks();
        let is_tool_error = |result: &RawJson| {
            result
                .get("isError")
                .is_some_and(|it| it.as_str() == "true")
        };
        let status = match &state.end {
            Some(End::Outcome(Ok(result))) if !is_core || !is_tool_error(result) => {
                TaskStatus::Completed
            }
            Some(End::Outcome(_)) => TaskStatus::Failed,
            Some(End::Cancelled) => TaskStatus::Cancelled,
            None if state.open_questions().next().is_some() => TaskStatus::InputRequired,
            None => TaskStatus::Working,
        };
        let [ttl_key, interval_key] = match is_core {
            true => ["ttl", "pollInterval"],
            false => ["ttlMs", "pollIntervalMs"],
        };
        let task = ObjectWriter::new()
            .string("taskId", &self.id)
            .string("status", status.as_str())
            .optional(
                "statusMessage",
                state.message.as_ref().map(|it| json!(it).into()).as_ref(),
            )
            .string("createdAt", &timestamp(self.created_at))
            .string("lastUpdatedAt", &timestamp(state.updated_at))
            .raw(ttl_key, &milliseconds(state.times.ttl))
            .raw(interval_key, &milliseconds(state.times.poll_interval));

        // In 2025-11-25, `tasks/result` gives these.
        let task = match &state.end {
            _ if is_core => task,
            Some(End::Outcome(Ok(result))) => task.raw("result", result),
            Some(End::Outcome(Err(error))) => task.raw("error", &error.to_json()),
            None if status == TaskStatus::InputRequired => {
                task.object("inputRequests", |mut shown| {
                    for asked in state.open_questions() {
                        shown = shown.raw(&asked.key, &asked.question.clone().into());
                    }
                    shown
                })
            }
            _ => task,
        };
        task.finish()
    }
}

/// It stays within the integers that JavaScript can hold.
fn milliseconds(time: Duration) -> RawJson {
    json!(time.as_millis().min((1 << 53) - 1) as u64).into()
}
