//! Making a reply the outcome of a task.

use std::time::Duration;

use mcp_testkit_core::model::{Question, TaskSupport};

use super::{Payload, Reply, Step};

/// What happens within a task, on the way to its reply's answer.
#[derive(Debug, Clone, Default)]
pub(crate) struct TaskPlan {
    pub(super) steps: Vec<Step>,
    pub(super) questions: Vec<(String, Question)>,
    pub(super) steps_before_questions: usize,
    pub(crate) poll_interval: Option<Duration>,
    pub(crate) ttl: Option<Duration>,
    /// Whether a client that has no tasks gets the answer directly.
    pub(crate) is_optional: bool,
}

impl Reply {
    /// Has the client get a task at once, and this answer as its outcome, in either design.
    ///
    /// All that the `after_` methods have added so far happens within the task, in its order. So a
    /// gate holds it at `working`, a question at `input_required`, and the message of a progress
    /// step is its status message. What is added later happens before the client gets the task.
    ///
    /// ```
    /// use mcp_testkit_listener::{Gate, Mock, Reply, model::Question};
    ///
    /// let gate = Gate::new();
    /// let reply = Reply::text("exported")
    ///     .after_gate(&gate)
    ///     .after_asking("format", Question::elicit_text("Which format?", "format"))
    ///     .in_task();
    /// let mock = Mock::tool("export").respond(reply);
    /// ```
    ///
    /// A client that does not take tasks is refused. Before 2025-11-25 there are none, and the
    /// call stays open until the answer. Only the call of a tool can be a task.
    ///
    /// The listener cannot look into a closure. If one returns this, give its tool a
    /// [`TaskSupport`](crate::model::TaskSupport), so that tasks are declared.
    pub fn in_task(mut self) -> Self {
        let settings = self.leave_task().unwrap_or_default();
        self.task = Some(Box::new(TaskPlan {
            steps: std::mem::take(&mut self.steps),
            questions: std::mem::take(&mut self.questions),
            steps_before_questions: std::mem::take(&mut self.steps_before_questions),
            ..settings
        }));
        self
    }

    /// Like [`in_task`](Self::in_task), but a client that does not take tasks gets the answer
    /// directly.
    pub fn in_optional_task(self) -> Self {
        self.in_task().with_plan(|plan| plan.is_optional = true)
    }

    /// Begins a task, in which the responder is called again; [`Call::is_in_task`] tells that
    /// call from the first. [`responders::in_task`] does this for any responder.
    ///
    /// [`Call::is_in_task`]: crate::Call::is_in_task
    /// [`responders::in_task`]: crate::responders::in_task
    pub fn continue_in_task() -> Self {
        Self::of(Payload::Ask).in_task()
    }

    /// Sets how long the client is told to wait between two looks at the task; 50 ms by default.
    /// It puts the reply [in a task](Self::in_task) if it is in none.
    pub fn with_poll_interval(self, interval: Duration) -> Self {
        self.with_plan(|plan| plan.poll_interval = Some(interval))
    }

    /// Sets how long after its beginning the task is forgotten; ten minutes by default. It puts
    /// the reply [in a task](Self::in_task) if it is in none.
    pub fn with_task_ttl(self, ttl: Duration) -> Self {
        self.with_plan(|plan| plan.ttl = Some(ttl))
    }

    fn with_plan(mut self, change: impl FnOnce(&mut TaskPlan)) -> Self {
        if self.task.is_none() {
            self = self.in_task();
        }
        change(self.task.get_or_insert_default());
        self
    }

    /// What a tool that gives this reply must say about tasks.
    pub(crate) fn task_support(&self) -> Option<TaskSupport> {
        match self.task.as_ref()?.is_optional {
            true => Some(TaskSupport::Optional),
            false => Some(TaskSupport::Required),
        }
    }

    /// Makes all that was to happen within the task happen to the call itself. It gives what is
    /// left of the plan, which is its settings.
    pub(crate) fn leave_task(&mut self) -> Option<TaskPlan> {
        let mut plan = *self.task.take()?;
        if self.questions.is_empty() {
            self.steps_before_questions = self.steps.len() + plan.steps_before_questions;
        }
        self.steps.append(&mut plan.steps);
        self.questions.append(&mut plan.questions);
        Some(plan)
    }

    /// Splits a reply into what happens within its task, and all else, which has no answer.
    pub(crate) fn split_at_task(mut self) -> (Self, Self) {
        let mut within = Self::of(std::mem::replace(&mut self.payload, Payload::Empty));
        within.task = self.task.take();
        within.round_state = self.round_state.take();
        (within, self)
    }

    /// Puts this reply within the task of an `earlier` one that has passed the call on.
    pub(super) fn within(mut self, mut earlier: TaskPlan) -> Self {
        let own = self.leave_task().unwrap_or_default();
        let mut before = Self::pass();
        before.steps = std::mem::take(&mut earlier.steps);
        before.questions = std::mem::take(&mut earlier.questions);
        before.steps_before_questions = earlier.steps_before_questions;
        self.inherit(before).with_plan(|plan| {
            plan.poll_interval = earlier.poll_interval.or(own.poll_interval);
            plan.ttl = earlier.ttl.or(own.ttl);
            plan.is_optional = earlier.is_optional;
        })
    }
}
