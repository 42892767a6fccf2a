//! When a user begins its next iteration.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::{recorder::Contact, shortfalls::UserTally, virtual_user::VirtualUser};

/// A start that has found no free user for this long is dropped.
const MAX_WAIT_FOR_USER: Duration = Duration::from_secs(1);
/// A timer fires up to this much late even on an idle machine. That is not counted as latency.
const TIMER_SLACK: Duration = Duration::from_millis(2);
/// A user that reaches no server pauses for this long, and each further time for twice as long.
const FIRST_BACKOFF: Duration = Duration::from_millis(10);
const MAX_BACKOFF: Duration = Duration::from_secs(1);
/// A user whose calls have all failed for this long has a server that stopped answering.
const LONG_SILENCE: Duration = Duration::from_secs(1);

/// The two ways in which iterations are started.
#[derive(Clone)]
pub(super) enum Pacing {
    /// Each user starts an iteration when its previous one and the think time are over.
    FixedUsers {
        think_time: Duration,
        max_iterations: Option<u64>,
    },
    /// Iterations start on a schedule, each with whichever user is free.
    ArrivalRate(Arc<Schedule>),
}

impl Pacing {
    /// Runs the iterations of one user, until it is done, cannot go on, or is told to stop.
    pub(super) async fn run_iterations(
        &self,
        user: &mut VirtualUser,
        stop: &CancellationToken,
        stats: &PacingStats,
    ) {
        if !stop.is_cancelled() {
            stats.tally.lock().ready += 1;
        }
        if let Self::ArrivalRate(schedule) = self {
            stop.run_until_cancelled(schedule.has_begun.cancelled())
                .await;
        }
        stats
            .span
            .lock()
            .first_start
            .get_or_insert_with(Instant::now);
        stats.count_user(1);
        let mut completed = 0;
        let mut outage = Outage::default();
        while !stop.is_cancelled() {
            let lateness = match self {
                Self::FixedUsers {
                    think_time,
                    max_iterations,
                } => {
                    if max_iterations.is_some_and(|max| completed >= max) {
                        break;
                    }
                    let pause = outage.backoff.max(*think_time);
                    if completed > 0 && !pause.is_zero() {
                        let slept = stop.run_until_cancelled(sleep(pause)).await;
                        if slept.is_none() {
                            break;
                        }
                    }
                    Duration::ZERO
                }
                Self::ArrivalRate(schedule) => {
                    if !outage.backoff.is_zero() {
                        stop.run_until_cancelled(sleep(outage.backoff)).await;
                    }
                    match stop.run_until_cancelled(schedule.next_start(stats)).await {
                        Some(Some(lateness)) => lateness,
                        // The user was told to stop, or no start is left.
                        None | Some(None) => break,
                    }
                }
            };
            let started = Instant::now();
            let contact = user.iterate(lateness).await;
            if contact == Contact::Lost {
                stats.tally.lock().lost += 1;
                break;
            }
            outage.update(contact, started);
            completed += 1;
            // An iteration that fails without waiting must not starve the other users.
            tokio::task::coop::consume_budget().await;
        }
        if outage.length >= LONG_SILENCE {
            stats.tally.lock().unanswered += 1;
        }
        stats.count_user(-1);
        stats.span.lock().last_end = Some(Instant::now());
    }

    /// How many starts of a schedule were neither claimed nor dropped.
    pub(super) fn unmade_starts(&self) -> u64 {
        match self {
            Self::FixedUsers { .. } => 0,
            Self::ArrivalRate(schedule) => {
                let next_number = schedule.next_number.load(Relaxed);
                schedule.total_starts.saturating_sub(next_number)
            }
        }
    }
}

/// One user's iterations since the last one that the server answered.
#[derive(Default)]
struct Outage {
    began: Option<Instant>,
    length: Duration,
    /// How long the user pauses before its next iteration.
    backoff: Duration,
}

impl Outage {
    fn update(&mut self, contact: Contact, iteration_started: Instant) {
        if contact == Contact::Answered {
            *self = Self::default();
            return;
        }
        self.length = self.began.get_or_insert(iteration_started).elapsed();
        self.backoff = match contact {
            Contact::Unreachable => (self.backoff * 2).clamp(FIRST_BACKOFF, MAX_BACKOFF),
            _ => Duration::ZERO,
        };
    }
}

/// Evenly spaced starts, numbered from 0. Each free user claims the next number, so a backlog takes
/// no memory.
pub(super) struct Schedule {
    starts_per_second: f64,
    total_starts: u64,
    /// The first start that is neither claimed nor dropped.
    next_number: AtomicU64,
    began: OnceLock<Instant>,
    /// Serves as a signal: [`begin`](Self::begin) cancels it, which wakes all waiting users.
    has_begun: CancellationToken,
}

impl Schedule {
    pub(super) fn new(starts_per_second: f64, duration: Duration, max_starts: Option<u64>) -> Self {
        // The margin keeps a product such as 0.07 × 100 from rounding up to one start more.
        let in_duration = (duration.as_secs_f64() * starts_per_second - 1e-6).ceil() as u64;
        Self {
            starts_per_second,
            total_starts: in_duration.min(max_starts.unwrap_or(u64::MAX)),
            next_number: AtomicU64::new(0),
            began: OnceLock::new(),
            has_begun: CancellationToken::new(),
        }
    }

    /// Makes the first start due now.
    pub(super) fn begin(&self) {
        self.began.get_or_init(Instant::now);
        self.has_begun.cancel();
    }

    /// Claims the next start, waits until it is due, and gives how late it is. When none is left,
    /// it waits for the end of the schedule and gives `None`.
    async fn next_start(&self, stats: &PacingStats) -> Option<Duration> {
        let began = *self.began.get()?;
        let now = Instant::now();
        self.drop_overdue_starts(now - began, stats);

        let number = self
            .next_number
            .fetch_add(1, Relaxed)
            .min(self.total_starts);
        let due = began + Duration::from_secs_f64(number as f64 / self.starts_per_second);
        let lateness = if due <= now {
            now - due
        } else {
            sleep_until(due).await;
            due.elapsed().saturating_sub(TIMER_SLACK)
        };
        if number < self.total_starts {
            Some(lateness)
        } else {
            None
        }
    }

    /// Skips and counts the starts that have waited too long for a user.
    fn drop_overdue_starts(&self, elapsed: Duration, stats: &PacingStats) {
        let overdue_seconds = elapsed.saturating_sub(MAX_WAIT_FOR_USER).as_secs_f64();
        let first_kept = (overdue_seconds * self.starts_per_second).ceil() as u64;
        let first_kept = first_kept.min(self.total_starts);
        if first_kept > self.next_number.load(Relaxed) {
            // Another user may have skipped some of them since the comparison.
            let first_dropped = self.next_number.fetch_max(first_kept, Relaxed);
            let dropped = first_kept.saturating_sub(first_dropped);
            stats.dropped_starts.fetch_add(dropped, Relaxed);
        }
    }
}

/// What a report needs to know that is in no measurement. All users share one.
#[derive(Default)]
pub(super) struct PacingStats {
    span: Mutex<IterationSpan>,
    dropped_starts: AtomicU64,
    pub(super) tally: Mutex<UserTally>,
    /// Each change of the number of users that iterate: when it came, and the number after it.
    user_counts: Mutex<Vec<(Instant, usize)>>,
}

/// The time in which users iterated.
#[derive(Clone, Copy, Default)]
pub(super) struct IterationSpan {
    /// When the first user began to iterate.
    pub(super) first_start: Option<Instant>,
    /// When a user last stopped iterating.
    pub(super) last_end: Option<Instant>,
}

impl PacingStats {
    fn count_user(&self, change: isize) {
        let mut counts = self.user_counts.lock();
        let before = counts.last().map_or(0, |(_, count)| *count);
        counts.push((Instant::now(), before.saturating_add_signed(change)));
    }

    /// The most users that iterated at any time between `start` and `end`.
    pub(super) fn most_users(&self, start: Instant, end: Instant) -> usize {
        let counts = self.user_counts.lock();
        let in_force_at_start = counts
            .partition_point(|(at, _)| *at <= start)
            .saturating_sub(1);
        let during = counts[in_force_at_start..]
            .iter()
            .take_while(|(at, _)| *at <= end);
        during.map(|(_, count)| *count).max().unwrap_or(0)
    }

    pub(super) fn span(&self) -> IterationSpan {
        *self.span.lock()
    }

    pub(super) fn dropped_starts(&self) -> u64 {
        self.dropped_starts.load(Relaxed)
    }
}
