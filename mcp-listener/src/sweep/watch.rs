//! The interceptor that notes what a client asks in one run, and strikes with the run's fault.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use mcp_testkit_core::{Revision, TransportKind, json::Comparison, method, model::Tool};
use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::catalog::FaultRow;
use crate::{
    call::Call,
    pipeline::{Interceptor, Next, begins_task},
    reply::{Failure, Reply},
    session::Fingerprint,
};

/// How many different requests, and different calls of tools, one run keeps track of.
const MAX_REQUESTS: usize = 200;
const MAX_CALLS: usize = 10_000;

/// Keeps a client that follows an endless list from taking the CPU from all other runs.
const ENDLESS_PAGE_DELAY: Duration = Duration::from_millis(1);

/// A kind of request that the client made, and that was answered.
#[derive(Debug, Clone)]
pub(super) struct SeenRequest {
    pub(super) method: String,
    pub(super) name: Option<String>,
    /// The method and the name, fit to print.
    pub(super) label: String,
    pub(super) revision: Revision,
    pub(super) transport: TransportKind,
    /// Whether it got more than a tool error. A fault then waits for such an answer.
    has_succeeded: bool,
    /// The faults that can strike it, each with whether it is legal there.
    pub(super) faults: Vec<(FaultRow, bool)>,
}

impl SeenRequest {
    /// Whether it calls a tool that must not run twice.
    pub(super) fn must_not_repeat(&self, repeatable_tools: &HashSet<String>) -> bool {
        let is_repeatable = |name| repeatable_tools.contains(name);
        self.method == method::CALL_TOOL && !self.name.as_ref().is_some_and(is_repeatable)
    }

    fn is(&self, call: &Call) -> bool {
        self.method == call.method() && self.name.as_deref() == lasting_name(call)
    }
}

/// The name of what `call` is for, unless that is a task, whose id is new in each run.
fn lasting_name(call: &Call) -> Option<&str> {
    call.name()
        .filter(|_| !method::is_about_tasks(call.method()))
}

/// How often a tool has run with the same arguments.
#[derive(Debug)]
pub(super) struct ToolRuns {
    pub(super) tool: String,
    pub(super) description: String,
    pub(super) count: u64,
}

/// What a run has shown.
#[derive(Default)]
pub(super) struct Seen {
    pub(super) requests: Vec<SeenRequest>,
    pub(super) tool_runs: HashMap<Fingerprint, ToolRuns>,
    /// The tools that the client was sent, whoever wrote their list.
    pub(super) listed_tools: Vec<Tool>,
    /// The tool of the first task that the client asked about.
    pub(super) tool_of_task: Option<String>,
    /// What the client spoke last. After a fault it may have fallen back to something else.
    pub(super) dialect: Option<(Revision, TransportKind)>,
}

/// What the interceptor is there for.
pub(super) enum Task {
    /// It finds out which of these faults can strike each request.
    Learn(Vec<FaultRow>),
    /// It strikes the first such request.
    Strike(FaultRow, Arc<SeenRequest>),
    Count,
}

pub(super) struct Watch {
    task: Task,
    pub(super) seen: Mutex<Seen>,
    /// Cancelled once the fault has struck.
    pub(super) struck: CancellationToken,
}

#[async_trait]
impl Interceptor for Watch {
    async fn intercept(&self, call: Call, next: Next) -> Result<Reply, Failure> {
        // The call was counted, and perhaps struck, when it began its task.
        if call.task().is_some() {
            return Ok(next.run().await);
        }
        self.seen.lock().dialect = Some((call.revision(), call.transport()));
        match &self.task {
            Task::Strike(row, request) if request.is(&call) => {
                self.strike(row, request, &call, next).await
            }
            Task::Learn(rows) => Ok(self.learn(rows, &call, next).await),
            _ => Ok(self.count(&call, next).await),
        }
    }
}

impl Watch {
    pub(super) fn new(task: Task) -> Self {
        Self {
            task,
            seen: Mutex::default(),
            struck: CancellationToken::new(),
        }
    }

    async fn learn(&self, rows: &[FaultRow], call: &Call, next: Next) -> Reply {
        let reply = self.count(call, next).await;
        if !is_answer(call, &reply)
            || (reply.error_for(call).is_some() && !begins_task(call, &reply))
        {
            return reply;
        }
        let mut seen = self.seen.lock();
        if method::is_about_tasks(call.method()) && seen.tool_of_task.is_none() {
            let task = call
                .sessions()
                .tasks()
                .find(call.name().unwrap_or_default(), call.caller());
            seen.tool_of_task = task.map(|task| task.tool().to_owned());
        }
        if call.method() == method::LIST_TOOLS && seen.listed_tools.len() < MAX_CALLS {
            let list = reply.result_for::<Value>(call).unwrap_or_default();
            let tools = list["tools"].as_array().into_iter().flatten().cloned();
            seen.listed_tools
                .extend(tools.filter_map(|tool| serde_json::from_value(tool).ok()));
        }
        if let Some(known) = seen.requests.iter_mut().find(|known| known.is(call)) {
            known.has_succeeded |= !reply.is_error();
        } else if seen.requests.len() < MAX_REQUESTS {
            let fitting = rows.iter().filter(|row| row.fits(call));
            let label = format!(
                "{} {}",
                call.method(),
                lasting_name(call).unwrap_or_default()
            );
            seen.requests.push(SeenRequest {
                method: call.method().to_owned(),
                name: lasting_name(call).map(str::to_owned),
                label: call.masker().excerpt(label.trim_end().as_bytes(), 100),
                revision: call.revision(),
                transport: call.transport(),
                has_succeeded: !reply.is_error(),
                faults: fitting
                    .map(|row| (row.clone(), row.is_legal(call)))
                    .collect(),
            });
        }
        reply
    }

    async fn strike(
        &self,
        row: &FaultRow,
        request: &SeenRequest,
        call: &Call,
        next: Next,
    ) -> Result<Reply, Failure> {
        if row.is_endless_list {
            self.struck.cancel();
            let first_page = next.run_with(call.with_param("cursor", Value::Null)?).await;
            return Ok(first_page
                .after_delay(ENDLESS_PAGE_DELAY)
                .with_fault(row.fault.clone()));
        }
        if row.refuses_call() && self.take_turn() {
            return Ok(row.alone());
        }
        // Any other fault comes after the work, which is when a second try does harm.
        let reply = self.count(call, next).await;
        let awaits_success =
            request.has_succeeded && reply.is_error() && !begins_task(call, &reply);
        if !is_answer(call, &reply) || awaits_success || !self.take_turn() {
            return Ok(reply);
        }
        if row.sets_status() {
            // The reply's progress would spend the status.
            return Ok(row.alone());
        }
        Ok(reply.with_fault(row.fault.clone()))
    }

    /// True only the first time.
    fn take_turn(&self) -> bool {
        let _only_one = self.seen.lock();
        let is_first = !self.struck.is_cancelled();
        self.struck.cancel();
        is_first
    }

    /// Gets the reply of the mocks, and counts a tool that has run.
    async fn count(&self, call: &Call, next: Next) -> Reply {
        let reply = next.run().await;
        let has_run = call.method() == method::CALL_TOOL && is_answer(call, &reply);
        if let Some(tool) = call.name().filter(|_| has_run) {
            let key = Fingerprint::of((tool, Comparison::exact().canonical(call.raw_arguments())));
            let tool_runs = &mut self.seen.lock().tool_runs;
            if let Some(runs) = tool_runs.get_mut(&key) {
                runs.count += 1;
            } else if tool_runs.len() < MAX_CALLS {
                let (tool, description) = (tool.to_owned(), call.describe());
                tool_runs.insert(
                    key,
                    ToolRuns {
                        tool,
                        description,
                        count: 1,
                    },
                );
            }
        }
        reply
    }
}

/// Whether `reply` ends the call with an answer or a task. It may ask first, or be a fault of the
/// user's own.
fn is_answer(call: &Call, reply: &Reply) -> bool {
    let is_ready = !reply.only_asks() && call.has_answers_for(reply);
    (is_ready || begins_task(call, reply)) && reply.replacement().is_none()
}
