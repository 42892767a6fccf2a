//! One task of the server's, from the result that announces it to its own result.
//!
//! This file polls it and cancels it. `ending` gets its result, and `by_hand` lets a test take its
//! questions one at a time. What differs between the two designs stands in these three files.

mod by_hand;
mod ending;

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use mcp_testkit_core::{
    RawJson, RpcError,
    json::ObjectWriter,
    method,
    model::{Task, TaskStatus},
};
use tokio::{
    sync::{Mutex, mpsc},
    time::{Instant, sleep, timeout},
};

use super::{
    background::COURTESY_TIMEOUT,
    call::Call,
    call_options::CallOptions,
    connection::Connection,
    judge::{self, results},
    task_questions::{HeldQuestion, Holder, Novelty, ShownQuestions},
};
use crate::error::Error;

/// The pause between two looks, unless the server names one.
const DEFAULT_POLL_INTERVAL: Duration = Duration::from_millis(250);

/// This keeps an interval of 0 from making a busy loop.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(5);

/// A task as this client last saw it. Dropping it cancels the task, unless that has ended.
pub(crate) struct RunningTask {
    connection: Arc<Connection>,
    /// Those of its call, with no timeout: the wait as a whole has one.
    options: Arc<CallOptions>,
    /// Whether it is of the design of 2025-11-25, and not of the extension.
    is_core: bool,
    id: String,
    state: Task,
    /// The same, as the server wrote it.
    raw_state: RawJson,
    seen_at: Instant,
    /// When the call was sent that began it. This is set until the first look.
    begun_at: Option<Instant>,
    has_looked: bool,
    /// The request that a server must answer at once and has not yet, and when it was sent.
    unanswered: Option<(&'static str, Instant)>,
    pub(crate) cancels_on_drop: bool,
    rounds: usize,
    shown: ShownQuestions,
    /// It is shared, so that it can be awaited while `self` awaits the result.
    held: Option<Arc<Mutex<mpsc::UnboundedReceiver<HeldQuestion>>>>,
    /// The one that the test has been given.
    current: Option<HeldQuestion>,
    /// The `tasks/result` under way, which the questions of 2025-11-25 come with.
    awaited_result: Option<BoxFuture<'static, Result<RawJson, Error>>>,
    outcome: Option<Result<RawJson, Error>>,
}

/// Who answers a task's questions.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Answering {
    Handler,
    ByHand,
}

impl RunningTask {
    /// Takes up the task that `call` has got as its `result`.
    pub(super) fn begun_by(
        call: &Call<'_>,
        result: &RawJson,
        answering: Answering,
    ) -> Result<Self, Error> {
        let connection = call.connection();
        let is_core = connection.current_session().revision().has_core_tasks();
        let raw = result
            .get("task")
            .filter(|_| is_core)
            .unwrap_or(result.clone());
        let state = judge::tasks::decode(connection.judge(), &raw)?;
        let mut task = Self::new(connection, call.options(), state, raw, answering);
        task.begun_at = Some(call.started());
        task.cancels_on_drop = true;
        task.announce();
        Ok(task)
    }

    /// Takes up a task that was begun elsewhere, and looks at it.
    pub(crate) async fn with_id(
        connection: &Arc<Connection>,
        id: &str,
        options: &Arc<CallOptions>,
    ) -> Result<Self, Error> {
        let raw = Call::new(
            connection,
            method::GET_TASK,
            Some(about(id).finish()),
            options,
        )
        .run()
        .await?;
        let state = results::decode(connection.judge(), method::GET_TASK, &raw)?;
        let mut task = Self::new(connection, options, state, raw, Answering::ByHand);
        task.has_looked = true;
        task.take_questions()?;
        Ok(task)
    }

    fn new(
        connection: &Arc<Connection>,
        of_call: &CallOptions,
        state: Task,
        raw_state: RawJson,
        answering: Answering,
    ) -> Self {
        let is_core = connection.current_session().revision().has_core_tasks();
        let mut options = CallOptions {
            timeout: None,
            progress: None,
            ..of_call.clone()
        };
        let mut held = None;
        if is_core && answering == Answering::ByHand {
            let (queue, receiver) = mpsc::unbounded_channel();
            let handler = options.handler.or(connection.options().handler.clone());
            options.handler = Some(Arc::new(Holder { queue, handler }));
            held = Some(Arc::new(Mutex::new(receiver)));
        }
        let options = Arc::new(options);
        connection.followed_tasks().add(state.id(), &options);
        Self {
            connection: connection.clone(),
            options,
            is_core,
            id: state.id().to_owned(),
            state,
            raw_state,
            seen_at: Instant::now(),
            begun_at: None,
            has_looked: false,
            unanswered: None,
            cancels_on_drop: false,
            rounds: 0,
            shown: ShownQuestions::default(),
            held,
            current: None,
            awaited_result: None,
            outcome: None,
        }
    }

    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    pub(crate) fn state(&self) -> &Task {
        &self.state
    }

    /// Asks for its state now.
    pub(crate) async fn look(&mut self) -> Result<(), Error> {
        let response = self.ask(method::GET_TASK, about(&self.id)).await;
        let age = self.begun_at.take().map(|begun_at| begun_at.elapsed());
        let is_fresh = age.is_some_and(|age| self.state.ttl().is_none_or(|ttl| age < ttl));
        if is_fresh && !self.is_core && is_unknown_task(&response) {
            judge::tasks::lost(self.connection.judge(), &self.options)?;
        }
        self.take_state(method::GET_TASK, response?)?;
        self.has_looked = true;
        self.take_questions()
    }

    /// Looks once the server's interval has passed.
    pub(crate) async fn look_when_due(&mut self) -> Result<(), Error> {
        let interval = self.state.poll_interval().unwrap_or(DEFAULT_POLL_INTERVAL);
        sleep(
            interval
                .max(MIN_POLL_INTERVAL)
                .saturating_sub(self.seen_at.elapsed()),
        )
        .await;
        self.look().await
    }

    fn take_state(&mut self, method: &str, raw: RawJson) -> Result<(), Error> {
        let state: Task = results::decode(self.connection.judge(), method, &raw)?;
        let is_news =
            (state.status(), state.message()) != (self.state.status(), self.state.message());
        (self.state, self.raw_state, self.seen_at) = (state, raw, Instant::now());
        if is_news {
            self.announce();
        }
        Ok(())
    }

    fn announce(&self) {
        if let Some(sink) = &self.options.task_states {
            sink.send(self.state.clone(), &self.raw_state);
        }
    }

    /// Opens those questions of the extension's task that are new.
    fn take_questions(&mut self) -> Result<(), Error> {
        let is_asking = !self.is_core && self.state.status() == TaskStatus::InputRequired;
        let shown = self.raw_state.get("inputRequests").filter(|_| is_asking);
        let shown = shown.unwrap_or(RawJson::EMPTY_OBJECT);
        let (judge, limits) = (self.connection.judge(), &self.connection.options().limits);
        limits.check_queue(shown.members().count())?;
        self.shown.keep_only(&shown);

        let mut is_new_round = false;
        for (key, question) in shown.members() {
            let novelty = self.shown.take(&key, &question);
            if novelty != Novelty::Known {
                is_new_round = true;
                let reuses_key = novelty == Novelty::NewUnderUsedKey;
                judge::tasks::check_question(judge, &key, &question, reuses_key, &self.options)?;
            }
        }
        self.rounds += usize::from(is_new_round);
        Ok(limits.check_rounds(self.rounds)?)
    }

    /// Sends the answers to the extension's task, once none of its questions is open.
    async fn send_answers(&mut self) -> Result<(), Error> {
        if !self.shown.open.is_empty() || self.shown.unsent_answers.is_empty() {
            return Ok(());
        }
        let answers = std::mem::take(&mut self.shown.unsent_answers);
        let params = about(&self.id).object("inputResponses", |mut responses| {
            for (key, answer) in &answers {
                responses = responses.raw(key, answer);
            }
            responses
        });
        self.ask(method::UPDATE_TASK, params).await.map(drop)
    }

    /// Asks the server to cancel it. One that has ended already is no error.
    pub(crate) async fn cancel(&mut self) -> Result<(), Error> {
        self.cancels_on_drop = false;
        // The first look may now find nothing, since a server may delete what is cancelled.
        self.begun_at = None;
        let response = self.ask(method::CANCEL_TASK, about(&self.id)).await;
        if !self.is_core {
            return response.map(drop);
        }
        // This design refuses to cancel what has ended, with the code of a task that is unknown.
        if is_unknown_task(&response) && self.look().await.is_ok() && self.state.status().is_final()
        {
            return Ok(());
        }
        self.take_state(method::CANCEL_TASK, response?)
    }

    /// Sends a request whose response does not wait for the task.
    async fn ask(&mut self, method: &'static str, params: ObjectWriter) -> Result<RawJson, Error> {
        self.unanswered = Some((method, Instant::now()));
        let response = self.request(method, params).await;
        self.unanswered = None;
        response
    }

    /// The future holds no borrow, so that it can be kept.
    fn request(
        &self,
        method: &'static str,
        params: ObjectWriter,
    ) -> BoxFuture<'static, Result<RawJson, Error>> {
        send(
            &self.connection,
            method,
            params.finish(),
            self.options.clone(),
        )
    }

    /// The error of a wait for `what` that has run into its `limit`.
    pub(crate) fn timed_out(&self, limit: Duration, what: &str) -> Error {
        // The result of a task that has ended is due at once too.
        let is_result_due = self.awaited_result.is_some() && self.state.status().is_final();
        let due = self
            .unanswered
            .or(is_result_due.then_some((method::TASK_RESULT, self.seen_at)));
        if let Some((method, since)) = due
            && since.elapsed() > limit / 2
        {
            let response = format!("the response to {method}");
            return Error::timeout(limit, self.connection.wire().describe_wait(&response));
        }
        let mut waiting_for = format!("{what}; {}", self.describe());
        if let Some(interval) = self.state.poll_interval().filter(|it| *it > limit / 2) {
            waiting_for += &format!(", and is to be polled only every {interval:?}");
        }
        Error::timeout(limit, waiting_for).of_running_task()
    }

    /// Its status and its message as a clause, safe to print.
    pub(crate) fn describe(&self) -> String {
        let status = self.state.status();
        match self.state.message() {
            Some(message) => format!(
                "its status is {status} ({})",
                self.connection.judge().excerpt(message)
            ),
            None => format!("its status is {status}"),
        }
    }
}

impl Drop for RunningTask {
    fn drop(&mut self) {
        let connection = &self.connection;
        connection.followed_tasks().remove(&self.id, &self.options);
        let has_ended = self.state.status().is_final() || self.outcome.is_some();
        let cannot_cancel = self.is_core && connection.session().lacks_capability("tasks.cancel");
        if !self.cancels_on_drop || has_ended || cannot_cancel {
            return;
        }
        let options = Arc::new(self.options.for_own_call());
        let cancel = send(
            connection,
            method::CANCEL_TASK,
            about(&self.id).finish(),
            options,
        );
        let under_way = connection.followed_tasks().begin_cancellation();
        connection.background().spawn(async move {
            _ = timeout(COURTESY_TIMEOUT, cancel).await;
            drop(under_way);
        });
    }
}

fn about(id: &str) -> ObjectWriter {
    ObjectWriter::new().string("taskId", id)
}

fn send(
    connection: &Arc<Connection>,
    method: &'static str,
    params: RawJson,
    options: Arc<CallOptions>,
) -> BoxFuture<'static, Result<RawJson, Error>> {
    let connection = connection.clone();
    Box::pin(async move {
        Call::new(&connection, method, Some(params), &options)
            .run()
            .await
    })
}

fn is_unknown_task<T>(response: &Result<T, Error>) -> bool {
    response
        .as_ref()
        .is_err_and(|error| error.code() == Some(RpcError::INVALID_PARAMS))
}
