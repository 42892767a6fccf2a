//! Adding measurements up to a report, in memory that does not grow with the run.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use tokio::time::Instant;

use super::{
    error_groups::ErrorGroups,
    measurement::{MAX_MESSAGES, MAX_ROWS, Measurement, OTHERS, Phase, Reporter},
    pacing::PacingStats,
    report::{Report, Row},
    shortfalls::Plan,
    statistics::{RowKey, Statistics},
    threshold::Threshold,
    timeline::Timeline,
};

/// Threads record into different shards, so that they seldom wait for each other.
const SHARDS: usize = 64;

thread_local! {
    static SHARD_INDEX: usize = shard_index_of_thread();
}

fn shard_index_of_thread() -> usize {
    let mut hasher = DefaultHasher::new();
    std::thread::current().id().hash(&mut hasher);
    hasher.finish() as usize % SHARDS
}

/// The reporter that every run has. It can give a [`Report`] at any time.
pub(super) struct Collector {
    began: Instant,
    began_on: SystemTime,
    target: Option<String>,
    plan: Plan,
    thresholds: Vec<Threshold>,
    warnings: Mutex<Vec<String>>,
    pub(super) pacing_stats: Arc<PacingStats>,
    shards: Vec<Mutex<Shard>>,
    /// The rows of all shards, in the order in which they first came.
    row_order: Mutex<Vec<RowKey>>,
    /// How often each error came.
    error_messages: Mutex<BTreeMap<String, u64>>,
    error_groups: Mutex<ErrorGroups>,
    /// `None` while the run goes on.
    end: Mutex<Option<RunEnd>>,
}

/// The measurements of some threads. It is aligned so that no two shards share a cache line.
#[derive(Default)]
#[repr(align(128))]
struct Shard {
    rows: Vec<ShardRow>,
    timeline: Timeline,
}

struct ShardRow {
    key: RowKey,
    statistics: Statistics,
}

/// How a run ended.
#[derive(Clone, Copy)]
pub(super) struct RunEnd {
    pub(super) at: Instant,
    pub(super) is_interrupted: bool,
    /// How many users were dropped before they had finished.
    pub(super) aborted_users: usize,
    /// How many starts of a schedule were neither run nor dropped.
    pub(super) unmade_starts: u64,
}

impl Collector {
    pub(super) fn new(plan: Plan, thresholds: Vec<Threshold>, target: Option<String>) -> Self {
        Self {
            began: Instant::now(),
            began_on: SystemTime::now(),
            target,
            error_groups: Mutex::default(),
            plan,
            thresholds,
            warnings: Mutex::default(),
            pacing_stats: Arc::default(),
            shards: (0..SHARDS).map(|_| Mutex::default()).collect(),
            row_order: Mutex::default(),
            error_messages: Mutex::default(),
            end: Mutex::default(),
        }
    }

    pub(super) fn warn(&self, warnings: impl IntoIterator<Item = String>) {
        self.warnings.lock().extend(warnings);
    }

    pub(super) fn record_end(&self, end: RunEnd) {
        *self.end.lock() = Some(end);
    }

    /// Chooses the row for a measurement that its shard has no row for.
    fn assign_row(&self, measurement: &Measurement<'_>) -> RowKey {
        let mut order = self.row_order.lock();
        let mut key = RowKey::of(measurement);
        if order.len() >= MAX_ROWS && !order.contains(&key) {
            key = RowKey::new(measurement.phase, OTHERS);
        }
        if !order.contains(&key) {
            order.push(key.clone());
        }
        key
    }

    fn count_error(&self, message: &str) {
        let mut messages = self.error_messages.lock();
        let has_room = messages.len() < MAX_MESSAGES || messages.contains_key(message);
        let message = if has_room { message } else { OTHERS };
        *messages.entry(message.to_owned()).or_default() += 1;
    }

    /// The sum of all shards. Its rows are sorted by phase, and then by when they first came.
    fn merge_shards(&self) -> Shard {
        let mut sum = Shard::default();
        for shard in &self.shards {
            let shard = shard.lock();
            for row in &shard.rows {
                sum.row(row.key.clone()).merge(&row.statistics);
            }
            sum.timeline.merge(&shard.timeline);
        }
        let order = self.row_order.lock();
        sum.rows.sort_by_cached_key(|row| {
            (row.key.phase, order.iter().position(|key| *key == row.key))
        });
        sum
    }

    /// The report of all that has been measured so far.
    pub(super) fn summarize(&self) -> Report {
        let Shard { rows, timeline } = self.merge_shards();
        let end = *self.end.lock();
        let now = end.map_or_else(Instant::now, |end| end.at);
        let span = self.pacing_stats.span();
        let iterations_began = span.first_start.unwrap_or(self.began);
        let iterations_ended = match end {
            Some(end) if end.aborted_users == 0 => span.last_end.unwrap_or(now),
            // Some users are still iterating, or were until they were dropped.
            _ => now,
        };
        let run_seconds = nonzero_seconds(now - self.began);
        let iteration_seconds = nonzero_seconds(iterations_ended - iterations_began);

        let mut total = Statistics::precise();
        let mut steps = Vec::new();
        for ShardRow { key, statistics } in rows {
            if key.phase == Phase::Iteration {
                total.merge(&statistics);
                steps.push(statistics.to_row(key, iteration_seconds));
            } else {
                steps.push(statistics.to_row(key, run_seconds));
            }
        }
        let total = total.to_row(RowKey::new(Phase::Iteration, "total"), iteration_seconds);

        let at = |seconds| self.began + Duration::from_secs_f64(seconds);
        let users_between = |start, end| self.pacing_stats.most_users(at(start), at(end));
        let mut report = Report {
            target: self.target.clone(),
            date: humantime::format_rfc3339_seconds(self.began_on).to_string(),
            error_groups: self.error_groups.lock().sorted(),
            shortfalls: Vec::new(),
            warnings: self.warnings.lock().clone(),
            seconds: run_seconds,
            calls: total.calls,
            errors: steps.iter().map(Row::errors).sum(),
            calls_per_second: total.calls_per_second,
            dropped_starts: self.pacing_stats.dropped_starts(),
            interrupted: end.is_some_and(|end| end.is_interrupted),
            interrupted_users: end.map_or(0, |end| end.aborted_users),
            total,
            steps,
            error_messages: self.error_messages.lock().clone(),
            timeline: timeline.into_moments(iterations_ended - self.began, users_between),
            thresholds: Vec::new(),
        };
        let tally = *self.pacing_stats.tally.lock();
        let unmade_starts = end.map(|end| end.unmade_starts);
        report.shortfalls = self.plan.shortfalls(&report, tally, unmade_starts);
        for threshold in &self.thresholds {
            let verdict = threshold.judge(&report);
            report.thresholds.push(verdict);
        }
        report
    }
}

/// A length of time that a count can be divided by.
fn nonzero_seconds(duration: Duration) -> f64 {
    duration.as_secs_f64().max(1e-9)
}

impl Shard {
    /// The statistics of the row `key`, which is added if it is new.
    fn row(&mut self, key: RowKey) -> &mut Statistics {
        let index = match self.rows.iter().position(|row| row.key == key) {
            Some(index) => index,
            None => {
                self.rows.push(ShardRow {
                    key,
                    statistics: Statistics::precise(),
                });
                self.rows.len() - 1
            }
        };
        &mut self.rows[index].statistics
    }
}

impl Reporter for Collector {
    fn report(&self, measurement: &Measurement<'_>) {
        let mut shard = self.shards[SHARD_INDEX.with(|index| *index)].lock();
        match shard
            .rows
            .iter_mut()
            .find(|row| row.key.matches(measurement))
        {
            Some(row) => row.statistics.record(measurement),
            None => shard.row(self.assign_row(measurement)).record(measurement),
        }
        if measurement.phase == Phase::Iteration {
            let elapsed = measurement.ended - self.began;
            shard.timeline.interval_at(elapsed).record(measurement);
        }
        drop(shard);
        if let Some(message) = measurement.error {
            self.count_error(message);
            self.error_groups.lock().add(measurement, message);
        }
    }
}
