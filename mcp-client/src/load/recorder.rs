//! Turning the outcome of a step into a measurement.

use std::{
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use mcp_testkit_core::{BoxError, Masker, method, text};
use tokio::time::Instant;

use super::measurement::{Measurement, Outcome, Phase, Reporter, Reporters};
use crate::{actions::Sample, error::Error};

/// How much of an error's message a measurement carries.
const MAX_MESSAGE_LENGTH: usize = 300;

/// What a step is reported as. Steps of the same name share a row of the report.
#[derive(Clone, Copy)]
pub(super) struct StepName<'a> {
    pub(super) phase: Phase,
    pub(super) label: &'a str,
    pub(super) tool: Option<&'a str>,
}

impl<'a> StepName<'a> {
    /// The setup of a workload that is not a scenario.
    pub(super) const CONNECT: Self = Self {
        phase: Phase::Setup,
        label: "connect",
        tool: None,
    };
    /// An iteration as a whole, for when its own steps do not show how it went.
    pub(super) const ITERATION: Self = Self::repeated("iteration");

    /// A step of an iteration.
    pub(super) const fn repeated(label: &'a str) -> Self {
        Self {
            phase: Phase::Iteration,
            label,
            tool: None,
        }
    }

    pub(super) fn tool_call(tool: &'a str) -> Self {
        Self {
            phase: Phase::Iteration,
            label: method::CALL_TOOL,
            tool: Some(tool),
        }
    }
}

/// What one iteration shows about the server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Contact {
    /// The server answered a step, if only with an error.
    Answered,
    /// No step could be completed.
    Unanswered,
    /// A step reached no server.
    Unreachable,
    /// The user's process or stream has ended, so it could only fail again.
    Lost,
}

/// How a step ended.
struct StepResult<'a> {
    outcome: Outcome,
    bytes: usize,
    /// The failure's message, not yet masked.
    message: &'a str,
    /// See [`Measurement::is_call`].
    is_call: bool,
}

impl<'a> StepResult<'a> {
    fn success(bytes: usize) -> Self {
        Self {
            outcome: Outcome::Success,
            bytes,
            message: "",
            is_call: true,
        }
    }

    fn failed_check(message: &'a str) -> Self {
        Self {
            outcome: Outcome::FailedCheck,
            bytes: 0,
            message,
            is_call: true,
        }
    }

    fn from_sample(sample: &'a Sample, phase: Phase) -> Self {
        if sample.is_success() {
            return Self::success(sample.bytes());
        }
        let (outcome, bytes) = match sample.status() {
            Sample::SERVER_ERROR => (Outcome::ToolError, sample.bytes()),
            Sample::UNKNOWN_ERROR => (Outcome::TransportError, 0),
            _ => (Outcome::FailedCheck, sample.bytes()),
        };
        Self {
            outcome,
            bytes,
            message: sample.content(),
            // Only the repeated steps make up the throughput.
            is_call: !(sample.is_unsent
                && outcome == Outcome::TransportError
                && phase == Phase::Iteration),
        }
    }
}

/// Sends the measurements of one user to the reporters.
///
/// A closure may clone its `User`, so the state of the current iteration is kept in atomics.
pub(super) struct StepRecorder {
    pub(super) user_number: usize,
    reporters: Reporters,
    masker: Masker,
    /// How late the iteration began. It is added to the duration of the iteration's first step.
    lateness_nanos: AtomicU64,
    /// Whether the iteration has recorded any step.
    has_measured: AtomicBool,
    /// Whether the iteration has recorded a failure.
    has_failed: AtomicBool,
    /// Whether the iteration has recorded a step that reached no server.
    has_unsent: AtomicBool,
    /// Whether the iteration has recorded a step that the server answered.
    has_answer: AtomicBool,
}

impl StepRecorder {
    pub(super) fn new(user_number: usize, reporters: Reporters, masker: Masker) -> Self {
        Self {
            user_number,
            reporters,
            masker,
            lateness_nanos: AtomicU64::new(0),
            has_measured: AtomicBool::new(false),
            has_failed: AtomicBool::new(false),
            has_unsent: AtomicBool::new(false),
            has_answer: AtomicBool::new(false),
        }
    }

    pub(super) fn begin_iteration(&self, lateness: Duration) {
        self.lateness_nanos
            .store(lateness.as_nanos() as u64, Relaxed);
        self.has_measured.store(false, Relaxed);
        self.has_failed.store(false, Relaxed);
        self.has_unsent.store(false, Relaxed);
        self.has_answer.store(false, Relaxed);
    }

    /// What the steps of the iteration show about the server.
    pub(super) fn contact(&self) -> Contact {
        if self.has_unsent.load(Relaxed) {
            Contact::Unreachable
        } else if self.has_answer.load(Relaxed) {
            Contact::Answered
        } else {
            Contact::Unanswered
        }
    }

    /// Records how a closure ended, unless the steps that it measured already show that.
    pub(super) fn end_iteration(&self, started: Instant, outcome: &Result<(), BoxError>) {
        let name = StepName::ITERATION;
        let has_measured = self.has_measured.load(Relaxed);
        match outcome {
            Ok(()) if has_measured => {}
            Ok(()) => self.record_result(name, started, Ok(0)),
            Err(_) if self.has_failed.load(Relaxed) => {}
            Err(error) if has_measured && !error.is::<Error>() => {
                // The closure rejected the results of calls that are already counted.
                let ended = Instant::now();
                let message = text::causes(&**error);
                let result = StepResult {
                    is_call: false,
                    ..StepResult::failed_check(&message)
                };
                self.record(name, ended, ended - started, result);
            }
            Err(error) => self.record_error(name, started, &**error),
        }
    }

    /// Records a step that failed with any error. One that is not the client's is a failed check.
    pub(super) fn record_error(
        &self,
        name: StepName<'_>,
        started: Instant,
        error: &(dyn std::error::Error + 'static),
    ) {
        if let Some(error) = error.downcast_ref::<Error>() {
            self.record_result(name, started, Err(error));
            return;
        }
        let ended = Instant::now();
        let message = text::causes(error);
        self.record(
            name,
            ended,
            ended - started,
            StepResult::failed_check(&message),
        );
    }

    /// Records a step that gave a response of some size, or failed with the client's error.
    pub(super) fn record_result(
        &self,
        name: StepName<'_>,
        started: Instant,
        size: Result<usize, &Error>,
    ) {
        let ended = Instant::now();
        let elapsed = ended - started;
        match size {
            Ok(bytes) => self.record(name, ended, elapsed, StepResult::success(bytes)),
            Err(error) => {
                let sample = Sample::from(error.clone());
                self.record(
                    name,
                    ended,
                    elapsed,
                    StepResult::from_sample(&sample, name.phase),
                );
            }
        }
    }

    /// Records an action, which has timed itself.
    pub(super) fn record_sample(&self, name: StepName<'_>, sample: &Sample) {
        let result = StepResult::from_sample(sample, name.phase);
        self.record(name, Instant::now(), sample.duration(), result);
    }

    fn record(
        &self,
        name: StepName<'_>,
        ended: Instant,
        elapsed: Duration,
        result: StepResult<'_>,
    ) {
        let mut error = None;
        if result.outcome != Outcome::Success {
            self.has_failed.store(true, Relaxed);
            error = Some(self.mask(result.message));
        }
        if result.outcome != Outcome::TransportError {
            self.has_answer.store(true, Relaxed);
        } else if !result.is_call {
            self.has_unsent.store(true, Relaxed);
        }
        self.has_measured.store(true, Relaxed);
        let lateness = Duration::from_nanos(self.lateness_nanos.swap(0, Relaxed));
        self.reporters.report(&Measurement {
            user: self.user_number,
            phase: name.phase,
            step: name.label,
            tool: name.tool,
            outcome: result.outcome,
            duration: elapsed + lateness,
            bytes: result.bytes,
            error: error.as_deref(),
            ended,
            is_call: result.is_call,
        });
    }

    /// The start of `message`, without secrets and safe to print.
    fn mask(&self, message: &str) -> String {
        if message.trim().is_empty() {
            return "(no message)".to_owned();
        }
        self.masker.excerpt(message.as_bytes(), MAX_MESSAGE_LENGTH)
    }
}
