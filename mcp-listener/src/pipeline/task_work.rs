//! The life of a task: the rest of its call, which goes on after the client has its response.

use std::{
    sync::Arc,
    task::{Context, Waker},
    time::Duration,
};

use mcp_testkit_core::{RawJson, RpcError, json::ObjectWriter};

use super::{
    dispatch::{Cursor, give_up_after_cancel},
    engine::Engine,
    obstacles::IMPOSSIBLE_FAULT,
    questions,
    render::render,
    steps, url_elicitation,
};
use crate::{
    call::Call,
    output::Style,
    reply::{Payload, Replacement, Reply, Step, TaskFault, WireFault},
    session::{CallControl, HeldTask, Outcome, Sender, TaskTimes},
};

const DEFAULT_TTL: Duration = Duration::from_secs(600);
const DEFAULT_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Begins the task that `reply` plans, and gives the reply that tells the client of it.
pub(super) fn begin(engine: &Arc<Engine>, call: &Call, reply: Reply, mut cursor: Cursor) -> Reply {
    let (within, mut announcement) = cursor.hand_over_passed(reply).split_at_task();
    let fault = take_task_fault(&mut announcement);

    let Sender { caller, session } = call.control().sender();
    let control = CallControl::new(Sender {
        caller: caller.clone(),
        session: session.clone(),
    });
    let wanted_ttl = call
        .request()
        .param("task")
        .and_then(|task| task.get("ttl")?.decode().ok());
    let wanted_ttl = wanted_ttl.filter(|_| call.revision().has_core_tasks());
    let times = TaskTimes {
        ttl: wanted_ttl
            .map_or(DEFAULT_TTL, Duration::from_millis)
            .min(DEFAULT_TTL),
        poll_interval: DEFAULT_POLL_INTERVAL,
    };
    let task = Arc::new(HeldTask::new(
        engine.shared.next_serial(),
        call.name().unwrap_or_default(),
        call.revision(),
        control,
        times,
    ));
    let bytes = call.message().json().as_str().len();
    if let Err(limit) = engine
        .sessions
        .tasks()
        .add(task.clone(), bytes, call.limits())
    {
        return Reply::error(RpcError::internal(format!(
            "Refused: the tasks that still run are {limit}"
        )));
    }

    let mut work = Work {
        engine: engine.clone(),
        call: call.continued_in(&task, &engine.shared),
        task: task.clone(),
        cursor,
        fault,
        has_spent_faults: !announcement.faults.is_empty(),
    };
    let within = work.unwrap(within);
    // A task begins as working, so its state is written before any of the work.
    announcement.payload = Payload::Result(announce(&task));

    // What needs no waiting is done now, so that the client's first look is the same in each run.
    let mut life = Box::pin(live(work, within));
    if life
        .as_mut()
        .poll(&mut Context::from_waker(Waker::noop()))
        .is_pending()
    {
        engine.shared.spawn(life);
    }
    announcement
}

fn announce(task: &HeldTask) -> RawJson {
    let state = task.to_json(task.revision());
    match task.revision().has_core_tasks() {
        true => ObjectWriter::new().raw("task", &state).finish(),
        false => ObjectWriter::new()
            .string("resultType", "task")
            .extend(&state)
            .finish(),
    }
}

fn take_task_fault(reply: &mut Reply) -> Option<TaskFault> {
    let mut first = None;
    reply.faults.retain(|fault| match fault {
        WireFault::Task(fault) => {
            first.get_or_insert(*fault);
            false
        }
        _ => true,
    });
    first
}

/// Does the work, and keeps the outcome until the task expires.
async fn live(work: Work, first_reply: Reply) {
    let (sessions, shared) = (work.engine.sessions.clone(), work.engine.shared.clone());
    let task = work.task.clone();
    let run = async {
        // The box lets the memory of the work go when it ends.
        Box::pin(work.run(first_reply)).await;
        sessions.tasks().note_end(&task, &shared.options.limits);
        std::future::pending().await
    };
    tokio::select! {
        biased;
        () = run => {}
        () = task.expired() => {}
    }
    sessions.tasks().forget(task.id());
}

struct Work {
    engine: Arc<Engine>,
    /// The call as responders see it within the task.
    call: Call,
    task: Arc<HeldTask>,
    cursor: Cursor,
    fault: Option<TaskFault>,
    /// Whether faults struck the call's response. A reply that is given again has them again.
    has_spent_faults: bool,
}

impl Work {
    async fn run(mut self, first_reply: Reply) {
        let outcome = self.find_outcome(first_reply).await;
        let Some(fault) = self.fault else {
            return self.task.finish(outcome);
        };
        // The client is to see the task at work before anything goes wrong.
        self.task.seen().await;
        match fault {
            TaskFault::NeverEnds => self.task.ended().await,
            TaskFault::Vanishes => self.engine.sessions.tasks().forget(self.task.id()),
            TaskFault::FailsLate => self.task.finish(Err(RpcError::internal("The task failed"))),
        }
    }

    /// Goes through the rounds of the call, as `run` does for one that is no task.
    async fn find_outcome(&mut self, mut reply: Reply) -> Outcome {
        let call = self.call.clone();
        loop {
            let had_questions = !reply.questions.is_empty();
            let open = questions::take_open(&call, &mut reply);
            let later_steps = reply
                .steps
                .split_off(match had_questions && !reply.only_asks() {
                    true => reply.steps_before_questions.min(reply.steps.len()),
                    false => 0,
                });
            if open.is_empty() && !reply.only_asks() {
                // The steps before its questions were played in the round that asked them.
                self.play(&later_steps).await?;
                url_elicitation::add_ids_to_error(&call, &mut reply);
                return outcome_of(&call, reply.payload);
            }

            self.play(if reply.only_asks() {
                &later_steps
            } else {
                &reply.steps
            })
            .await?;
            reply.steps.clear();
            if open.is_empty() {
                questions::keep_round_state(&call, &mut reply);
            } else {
                questions::begin_round(&call, reply, &open).await?;
                let answers = self.task.ask(open).await.ok_or_else(cancelled)?;
                call.lock_round().answers.extend(answers);
            }
            reply = self.next_reply().await?;
        }
    }

    async fn next_reply(&mut self) -> Result<Reply, RpcError> {
        let finding = self.engine.chain.reply_to(&self.call, &mut self.cursor);
        let mut reply = give_up_after_cancel(&self.call, Box::pin(finding)).await;
        self.fault = self.fault.or(take_task_fault(&mut reply));
        let faults = std::mem::take(&mut reply.faults);
        match faults.first().filter(|_| !self.has_spent_faults) {
            Some(WireFault::Replace(Replacement::Hang | Replacement::EndlessProgress { .. })) => {
                self.fault = Some(TaskFault::NeverEnds)
            }
            Some(fault) => {
                return Err(
                    self.impossible(&format!("{}: the call has had its response", fault.name()))
                );
            }
            None => {}
        }
        if reply.task.is_some() {
            (reply, _) = reply.split_at_task();
        }
        if reply.only_asks() && reply.all_questions().next().is_none() {
            return Err(self.impossible("continue_in_task: the call is in a task already"));
        }
        Ok(self.unwrap(reply))
    }

    /// Takes on the settings of the task that `reply` plans, and gives the reply without it.
    fn unwrap(&mut self, mut reply: Reply) -> Reply {
        if let Some(plan) = reply.leave_task() {
            self.task.set_times(|times| {
                times.ttl = plan.ttl.unwrap_or(times.ttl);
                times.poll_interval = plan.poll_interval.unwrap_or(times.poll_interval);
            });
        }
        reply
    }

    async fn play(&self, steps: &[Step]) -> Result<(), RpcError> {
        let played = steps::play(&self.call, steps, &Style::default()).await;
        played.map_err(|why| self.impossible(why))?;
        if self.call.is_cancelled() {
            Err(cancelled())
        } else {
            Ok(())
        }
    }

    fn impossible(&self, why: &str) -> RpcError {
        let call = &self.call;
        call.shared().report_problem(format_args!(
            "{IMPOSSIBLE_FAULT} in the task of {}\n  {why}",
            call.describe()
        ));
        RpcError::internal(format!("The mock's fault cannot be acted out: {why}"))
    }
}

/// Nobody sees this error, since the task has ended by then.
fn cancelled() -> RpcError {
    RpcError::internal("Cancelled")
}

fn outcome_of(call: &Call, payload: Payload) -> Outcome {
    let (response, _) = render(call, payload);
    match (response.get("result"), response.get("error")) {
        (Some(result), None) => Ok(result),
        (_, error) => Err(error
            .as_ref()
            .and_then(RpcError::from_json)
            .unwrap_or_else(|| RpcError::internal("The mock's envelope has no result"))),
    }
}
