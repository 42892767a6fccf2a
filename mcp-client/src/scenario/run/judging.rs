//! Holding one call of a step to what the step expects.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::{
    attempt::{Attempt, FAILED_CHECK},
    calls::drain,
    session::Session,
};
use crate::{
    actions::Sample,
    scenario::{
        expect::{
            events::{EventKind, Seen},
            miss::Miss,
            response::Response,
        },
        plan::{Answers, Call, Step},
    },
};

/// How long an expected log message may come after the response, as it can on another stream.
const LATE_LOG_WAIT: Duration = Duration::from_millis(500);

impl Session {
    /// Makes the call of `step` and judges it. If it holds, its captures are added.
    pub(super) async fn attempt(&mut self, step: &Step) -> Attempt {
        let mut logs_missed_before = 0;
        if step.expectations.watches(EventKind::Logs) {
            Box::pin(self.ask_for_logs(step.server)).await;
            logs_missed_before = self.logs[step.server]
                .as_mut()
                .map_or(0, |it| drain(it).missed);
        }
        if let Some(answerer) = &self.answerer {
            answerer.switch_to(step.answers.clone(), &self.scope);
        }
        let mut attempt = match &step.call {
            Call::Request {
                method,
                name,
                arguments,
            } => {
                let sent = self
                    .request(step, method, name.as_ref(), arguments.as_ref())
                    .await;
                sent.unwrap_or_else(Attempt::not_made)
            }
            _ => self.action(step).await,
        };
        let asked = self
            .answerer
            .as_ref()
            .map(|it| it.switch_to(Answers::new(), &self.scope));
        let asked = asked.unwrap_or_default();
        if let Some(problem) = asked.problem {
            attempt.misses.push(Miss::problem(problem));
            return attempt;
        }
        let is_error_expected = attempt.response.is_some() && step.expectations.error.is_some();
        if !attempt.sample.is_success() && !is_error_expected {
            attempt.has_call_failed = true;
            attempt.misses.push(unexpected_failure(&attempt));
            if attempt.response.is_some() && !step.expectations.others.is_empty() {
                attempt.hints.push(
                    "a step that expects an error needs \"error\" under \"expect\"".to_owned(),
                );
            }
            return attempt;
        }
        let Some(mut response) = attempt.response.take() else {
            return attempt;
        };
        response.duration = attempt.sample.duration();

        let (expected, misses) = (&step.expectations, &mut attempt.misses);
        misses.extend(expected.judge(&response, &self.scope, self.limits()));
        misses.extend(expected.judge_events(EventKind::Progress, &attempt.progress, &self.scope));
        misses.extend(expected.judge_events(EventKind::Questions, &asked.questions, &self.scope));
        if expected.watches(EventKind::Logs) {
            misses.extend(Box::pin(self.judge_logs(step, logs_missed_before)).await);
        }
        // A step that has failed captures too, so that a secret among its captures is masked.
        let limits = &self.context.builder.options.limits;
        let uncaptured = expected.capture(&response, &mut self.scope, limits);
        if misses.is_empty() {
            misses.extend(uncaptured);
        }
        attempt
    }

    /// Judges the log messages since the call began, and waits a little for one that is missing.
    async fn judge_logs(&mut self, step: &Step, missed_before: u64) -> Option<Miss> {
        let deadline = Instant::now() + LATE_LOG_WAIT;
        let max_events = self.limits().queue();
        let mut seen = Seen::default();
        loop {
            let mut messages = self.logs[step.server].as_mut();
            if let Some(messages) = &mut messages {
                seen.events.extend(messages.drain());
                seen.missed = messages.missed() - missed_before;
            }
            let miss = step
                .expectations
                .judge_events(EventKind::Logs, &seen, &self.scope)?;
            let Some(messages) = messages.filter(|_| seen.events.len() < max_events) else {
                return Some(miss);
            };
            match timeout_at(deadline, messages.recv()).await {
                Ok(Ok(message)) => seen.events.push(message),
                _ => return Some(miss),
            }
        }
    }
}

fn unexpected_failure(attempt: &Attempt) -> Miss {
    let content = attempt.sample.content();
    let code = attempt.response.as_ref().and_then(Response::code);
    Miss::problem(match (attempt.sample.status(), code) {
        (_, Some(code)) => format!("the server answered with the error {code}: {content}"),
        (Sample::SERVER_ERROR, None) => format!("the tool failed: {content}"),
        (Sample::UNKNOWN_ERROR | FAILED_CHECK, None) => content.to_owned(),
        (status, None) => format!("it failed with the status {status}: {content}"),
    })
}
