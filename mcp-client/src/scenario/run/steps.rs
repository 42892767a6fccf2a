//! Running a list of steps, which is the same in a functional test and under load.

use std::time::Duration;

use mcp_testkit_core::Deviation;
use tokio::time::{Instant, sleep};

use super::{attempt::Attempt, session::Session};
use crate::scenario::{
    expect::miss::Miss,
    plan::{Step, Strictness},
};

/// What differs between a functional test and a load test, while steps run.
pub(super) trait StepWatcher: Send {
    /// Takes the last attempt at a step. `tries` counts that one too.
    fn finished(&mut self, session: &Session, step: &Step, attempt: Attempt, tries: u64);

    /// Takes an attempt that failed, and after which the step is tried again.
    fn retried(&mut self, _step: &Step, _attempt: Attempt) {}

    /// Takes a deviation that fails nothing.
    fn noted(&mut self, _session: &Session, _deviation: &Deviation) {}

    /// Pauses after a step for a time between these two.
    fn think(&mut self, _range: (Duration, Duration)) -> impl Future<Output = ()> + Send {
        async {}
    }
}

impl Session {
    /// Runs `steps` in order, and says whether all held. A failure ends them unless `keeps_going`.
    /// The file's strictness counts beside `strictness`.
    pub(super) async fn run_steps(
        &mut self,
        steps: &[Step],
        keeps_going: bool,
        strictness: &Strictness,
        watcher: &mut impl StepWatcher,
    ) -> bool {
        let mut all_held = true;
        for step in steps {
            let (mut attempt, tries) = self.try_until_it_holds(step, watcher).await;
            for deviation in self.take_deviations() {
                let rule = deviation.rule();
                if strictness.covers(rule) || self.plan().strictness.covers(rule) {
                    attempt.misses.push(Miss::problem(broken_rule(&deviation)));
                } else {
                    watcher.noted(self, &deviation);
                }
            }
            all_held &= attempt.misses.is_empty();
            watcher.finished(self, step, attempt, tries);
            // A user pauses after a failure too, or a failing server would get more load.
            if let Some(range) = step.think {
                watcher.think(range).await;
            }
            if !all_held && !keeps_going {
                break;
            }
        }
        all_held
    }

    async fn try_until_it_holds(
        &mut self,
        step: &Step,
        watcher: &mut impl StepWatcher,
    ) -> (Attempt, u64) {
        let Some(retry) = step.retry else {
            return (self.attempt(step).await, 1);
        };
        let started = Instant::now();
        let mark = self.scope.mark();
        let mut tries = 0;
        loop {
            self.scope.forget_since(mark);
            let attempt = Box::pin(self.attempt(step)).await;
            tries += 1;
            let time_left = retry.time_limit.saturating_sub(started.elapsed());
            let is_hopeless =
                self.client(step.server).is_some_and(|it| it.is_closed()) && !step.connects();
            if attempt.misses.is_empty()
                || tries > retry.max_retries
                || time_left.is_zero()
                || is_hopeless
            {
                return (attempt, tries);
            }
            watcher.retried(step, attempt);
            sleep(retry.interval.min(time_left)).await;
        }
    }
}

pub(super) fn broken_rule(deviation: &Deviation) -> String {
    format!("the server broke the protocol: {deviation}")
}
