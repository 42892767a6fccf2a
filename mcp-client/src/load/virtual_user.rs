//! Running the setup, the iterations and the teardown of one virtual user.

use std::{borrow::Cow, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::FutureExt;
use mcp_testkit_core::text::panic_message;
use tokio::time::Instant;

use super::{
    measurement::{Phase, Reporters},
    recorder::{Contact, StepName, StepRecorder},
    user::User,
    workload::{Closure, ToolCall, Work, Workload},
};
use crate::{
    actions::Sample,
    client::{ClientBuilder, operation::variables::Variables},
    scenario::{ScenarioUser, Seat},
    target::Target,
};

/// One user's state over a whole run. Its pacing decides when each iteration starts.
pub(super) struct VirtualUser {
    work: Arc<Work>,
    recorder: Arc<StepRecorder>,
    /// The state of a scenario, once its setup has begun.
    scenario: Option<Box<ScenarioUser>>,
    /// Holds the client of a closure or a tool call, once that has connected.
    user: Option<User>,
    next_iteration: u64,
}

impl VirtualUser {
    pub(super) fn new(workload: &Workload, number: usize, reporters: Reporters) -> Self {
        Self {
            work: workload.work.clone(),
            recorder: Arc::new(StepRecorder::new(number, reporters, workload.masker())),
            scenario: None,
            user: None,
            next_iteration: 0,
        }
    }

    /// Connects, and runs a scenario's setup. Returns whether the user can iterate.
    pub(super) async fn set_up(&mut self, builder: ClientBuilder, seat: Seat) -> bool {
        match &*self.work {
            Work::Scenario(scenario) => {
                let user = self.scenario.insert(Box::new(scenario.user(builder, seat)));
                user.set_up(&record_in(Phase::Setup, &self.recorder)).await
            }
            Work::Closure { target, .. } | Work::Tool { target, .. } => {
                self.user = self.connect(&builder, target).await;
                self.user.is_some()
            }
        }
    }

    async fn connect(&self, builder: &ClientBuilder, target: &Target) -> Option<User> {
        let started = Instant::now();
        let outcome = builder.connect(target.clone()).await;
        let size = outcome.as_ref().map(|_| 0);
        self.recorder
            .record_result(StepName::CONNECT, started, size);
        Some(User {
            client: outcome.ok()?,
            recorder: self.recorder.clone(),
            iteration: 0,
        })
    }

    /// Runs one iteration, which starts `lateness` after it was due.
    pub(super) async fn iterate(&mut self, lateness: Duration) -> Contact {
        let iteration = self.next_iteration;
        self.next_iteration += 1;
        self.recorder.begin_iteration(lateness);
        let succeeded = match (&*self.work, &mut self.user, &mut self.scenario) {
            (Work::Tool { call, .. }, Some(user), _) => call_tool(call, user, iteration).await,
            (Work::Closure { closure, .. }, Some(user), _) => {
                user.iteration = iteration;
                run_closure(closure, user).await
            }
            (_, _, Some(user)) => {
                let record = record_in(Phase::Iteration, &self.recorder);
                // Boxed, so that the users of the other workloads do not carry its large future.
                Box::pin(user.iterate(iteration, &record)).await
            }
            _ => return Contact::Lost,
        };
        if !succeeded && self.has_lost_connection() {
            return Contact::Lost;
        }
        self.recorder.contact()
    }

    fn has_lost_connection(&self) -> bool {
        self.user
            .as_ref()
            .is_some_and(|user| user.client.is_closed())
            || self
                .scenario
                .as_ref()
                .is_some_and(|user| user.has_lost_connection())
    }

    /// Runs a scenario's teardown, and closes the clients that are still open.
    pub(super) async fn tear_down(self) {
        if let Some(mut user) = self.scenario {
            let record = record_in(Phase::Teardown, &self.recorder);
            user.tear_down(self.next_iteration, &record).await;
        }
        if let Some(user) = self.user {
            user.client.close().await;
        }
    }
}

/// Makes and records the call. Preparing it may fetch a schema, which is not part of its latency.
async fn call_tool(call: &ToolCall, user: &User, iteration: u64) -> bool {
    let operation = if let Some(fixed) = call.template.fixed() {
        Cow::Borrowed(fixed)
    } else {
        let started = Instant::now();
        let variables = Variables {
            user: user.number(),
            iteration,
        };
        match call.template.prepare(&user.client, &variables).await {
            Ok(operation) => operation,
            Err(error) => {
                user.recorder
                    .record_result(StepName::ITERATION, started, Err(&error));
                return false;
            }
        }
    };
    let started = Instant::now();
    let outcome = operation.send(&user.client).await;
    let size = outcome.as_ref().map(|output| output.size());
    user.recorder
        .record_result(StepName::tool_call(&call.tool), started, size);
    outcome.is_ok()
}

/// Runs a host's closure. A panic in it is a failure of this iteration only.
async fn run_closure(closure: &Closure, user: &User) -> bool {
    let started = Instant::now();
    // The closure is called inside the future, so that a panic before its first await is caught.
    let iteration = AssertUnwindSafe(async { closure(user.clone()).await });
    let outcome = match iteration.catch_unwind().await {
        Ok(outcome) => outcome,
        Err(panic) => Err(format!("the closure panicked: {}", panic_message(&*panic)).into()),
    };
    user.recorder.end_iteration(started, &outcome);
    outcome.is_ok()
}

/// Records the calls of a scenario as steps of `phase`.
fn record_in(phase: Phase, recorder: &StepRecorder) -> impl Fn(&str, Option<&str>, &Sample) {
    move |label, tool, sample| recorder.record_sample(StepName { phase, label, tool }, sample)
}
