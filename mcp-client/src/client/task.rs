//! Calls that the server runs as tasks, step by step.

use std::fmt;

use mcp_testkit_core::model::{Answer, CallToolResult, Question, Task, TaskStatus};
use serde::Serialize;

use super::{Client, events::Events, methods::name_and_arguments};
use crate::{
    error::Error,
    protocol::{requests, running_task::RunningTask},
};

impl Client {
    /// Calls a tool that the server runs as a task, and returns as soon as that has begun.
    /// [`call_tool`](Self::call_tool) follows a task to its result by itself.
    ///
    /// # Errors
    ///
    /// With [`Error::Incompatible`] if no task comes about, and otherwise as `call_tool`.
    pub async fn start_task(
        &self,
        name: &str,
        arguments: impl Serialize,
    ) -> Result<TaskHandle, Error> {
        let params = name_and_arguments(name, arguments)?;
        let started = requests::start_task(self.connection(), params, &self.options);
        match Box::pin(started).await? {
            requests::Started::Task(task) => Ok(TaskHandle {
                task: *task,
                client: self.clone(),
                tool: Some(name.to_owned()),
            }),
            requests::Started::Result(result, why) => {
                self.tool_result(&result)?;
                Err(Error::Incompatible(format!(
                    "the tool gave its result at once, and no task: {why}"
                )))
            }
        }
    }

    /// Takes up the task with this id, which may be from another connection. Dropping this handle
    /// does not cancel it.
    ///
    /// # Errors
    ///
    /// If the server does not know the task, the connection fails, or no answer comes in time.
    pub async fn task(&self, id: &str) -> Result<TaskHandle, Error> {
        let task = Box::pin(RunningTask::with_id(self.connection(), id, &self.options)).await?;
        Ok(TaskHandle {
            task,
            client: self.clone(),
            tool: None,
        })
    }

    /// A clone that reports the tasks of its calls, and the stream on which each arrives: when it
    /// begins, and whenever a look finds a new status or message.
    pub fn with_task_states(&self) -> (Self, Events<Task>) {
        let (sink, events) = self.events();
        (
            self.with_options(|options| options.task_states = Some(sink)),
            events,
        )
    }

    /// A clone that acts as a client that has no tasks: it neither declares the extension nor asks
    /// for a task.
    #[must_use]
    pub fn without_tasks(&self) -> Self {
        self.with_options(|options| options.refuses_tasks = true)
    }
}

/// A task that a test takes through its states. It works the same in both designs.
///
/// ```
/// use mcp_testkit_client::model::{Answer, TaskStatus};
/// use mcp_testkit_client::{Answers, Client};
/// # use mcp_testkit_listener::{Listener, Mock, Reply, model::Question};
///
/// # #[tokio::main] async fn main() -> Result<(), mcp_testkit_client::Error> {
/// # let server = Listener::start().unwrap();
/// # let sure = Question::elicit_text("Sure?", "reason");
/// # server.mount(Mock::tool("export").respond(Reply::text("done").after_asking("sure", sure).in_task()));
/// // A server asks only a client that declares that it can answer.
/// let answers = Answers::new().elicitation(Answer::decline());
/// let client = Client::builder().handler(answers).connect(server.url()).await?;
///
/// let mut task = client.start_task("export", ()).await?;
/// assert_eq!(task.question().await?.params()["message"], "Sure?");
/// task.answer(Answer::accept(serde_json::json!({ "reason": "audit" }))).await?;
/// task.wait_for(TaskStatus::Completed).await?;
/// assert_eq!(task.wait().await?.text(), "done");
/// # Ok(())
/// # }
/// ```
///
/// Each method has the client's timeout. Dropping the handle cancels a task that it has begun and
/// that has not ended.
#[must_use = "dropping it cancels the task"]
pub struct TaskHandle {
    /// It comes first, so that it is dropped while its client is still open.
    task: RunningTask,
    client: Client,
    tool: Option<String>,
}

/// Runs one step of a handle under its client's timeout.
macro_rules! in_time {
    ($handle:ident, $what:expr, $step:expr) => {
        match $handle.client.options.timeout {
            Some(limit) => match tokio::time::timeout(limit, Box::pin($step)).await {
                Ok(outcome) => outcome,
                Err(_) => Err($handle.task.timed_out(limit, $what)),
            },
            None => Box::pin($step).await,
        }
    };
}

impl TaskHandle {
    /// The id that the server gave it.
    pub fn id(&self) -> &str {
        self.task.id()
    }

    /// Asks the server for its state now.
    ///
    /// # Errors
    ///
    /// If the server does not know the task, the connection fails, or no answer comes in time.
    pub async fn state(&mut self) -> Result<Task, Error> {
        in_time!(self, "the task's state", self.task.look())?;
        Ok(self.task.state().clone())
    }

    /// Polls until the task has this status. One that it has only between two looks is missed.
    ///
    /// # Errors
    ///
    /// With [`Error::Incompatible`] if it ends in another, and otherwise as [`state`](Self::state).
    pub async fn wait_for(&mut self, status: TaskStatus) -> Result<Task, Error> {
        in_time!(
            self,
            &format!("the task to be {status}"),
            self.task.reach(status)
        )?;
        Ok(self.task.state().clone())
    }

    /// Waits for a question, and gives the oldest that has no answer.
    ///
    /// # Errors
    ///
    /// With [`Error::Incompatible`] if the task ends first, and otherwise as [`state`](Self::state).
    pub async fn question(&mut self) -> Result<Question, Error> {
        in_time!(self, "the task to ask a question", self.task.question())
    }

    /// Answers the question that [`question`](Self::question) gives.
    ///
    /// # Errors
    ///
    /// As `question`, and if the server refuses the answer.
    pub async fn answer(&mut self, answer: Answer) -> Result<(), Error> {
        in_time!(self, "the task to ask a question", self.task.answer(answer))
    }

    /// Asks the server to cancel the task. With the extension it may take its time, or finish all
    /// the same. A task that has ended stays as it is, and that is no error.
    ///
    /// # Errors
    ///
    /// As [`state`](Self::state).
    pub async fn cancel(&mut self) -> Result<(), Error> {
        in_time!(
            self,
            "the server to take the cancellation",
            self.task.cancel()
        )
    }

    /// Follows the task to its result. The client's [`Handler`](crate::Handler) answers its
    /// questions from now on.
    ///
    /// # Errors
    ///
    /// With [`Error::TaskCancelled`] if it was cancelled, with [`Error::TaskLost`] if the server
    /// refuses to tell of it, and otherwise as
    /// [`call_tool`](Client::call_tool).
    pub async fn wait(&mut self) -> Result<CallToolResult, Error> {
        let result = in_time!(self, "the task to end", self.task.finish())?;
        if let Some(tool) = &self.tool {
            let (connection, options) = (self.client.connection(), &self.client.options);
            requests::check_task_result(connection, tool, &result, options).await?;
        }
        self.client.tool_result(&result)
    }

    /// Lets the task go on with no handle, and gives its id for [`Client::task`].
    pub fn detach(mut self) -> String {
        self.task.cancels_on_drop = false;
        self.id().to_owned()
    }
}

impl fmt::Debug for TaskHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A server may let anyone who has the id use the task, so it is not shown.
        f.debug_struct("TaskHandle")
            .field("status", &self.task.state().status())
            .finish_non_exhaustive()
    }
}
