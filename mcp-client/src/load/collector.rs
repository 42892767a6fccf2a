//! Adding measurements up, in memory that does not grow with the run.

use std::{collections::BTreeMap, time::Duration};

use hdrhistogram::Histogram;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Latency, Measurement, Moment, Outcome, Phase, Report, Reporter, Row, Threshold};

const MOST_ROWS: usize = 100;
const MOST_MESSAGES: usize = 50;
/// When the timeline is this long, neighbours are merged.
const MOST_MOMENTS: usize = 128;
const OTHERS: &str = "(others)";
/// A day, in microseconds.
const LONGEST: u64 = 86_400_000_000;

pub(super) struct Collector {
    began: Instant,
    thresholds: Vec<Threshold>,
    state: Mutex<State>,
}

struct State {
    rows: Vec<((Phase, String, Option<String>), Tally)>,
    timeline: Vec<Tally>,
    interval: Duration,
    messages: BTreeMap<String, u64>,
    dropped: u64,
    /// How long it ran, and how many users were cut short.
    end: Option<(Duration, usize)>,
}

#[derive(Clone)]
struct Tally {
    successes: Histogram<u64>,
    failures: Histogram<u64>,
    tool_errors: u64,
    bytes: u64,
}

impl Tally {
    fn new(digits: u8) -> Self {
        let histogram = Histogram::new(digits).expect("up to five digits are allowed");
        Self { successes: histogram.clone(), failures: histogram, tool_errors: 0, bytes: 0 }
    }

    fn take(&mut self, measurement: &Measurement<'_>) {
        let histogram = if measurement.outcome == Outcome::Success { &mut self.successes } else { &mut self.failures };
        _ = histogram.record(measurement.duration.as_micros().try_into().unwrap_or(LONGEST).min(LONGEST));
        self.tool_errors += u64::from(measurement.outcome == Outcome::ToolError);
        self.bytes += measurement.bytes as u64;
    }

    fn merged(mut self, other: &Self) -> Self {
        _ = (self.successes.add(&other.successes), self.failures.add(&other.failures));
        Self { tool_errors: self.tool_errors + other.tool_errors, bytes: self.bytes + other.bytes, ..self }
    }

    fn row(&self, (phase, step, tool): (Phase, String, Option<String>), seconds: f64) -> Row {
        let calls = self.successes.len() + self.failures.len();
        Row {
            phase,
            step,
            tool,
            calls,
            successes: self.successes.len(),
            tool_errors: self.tool_errors,
            transport_errors: self.failures.len() - self.tool_errors,
            calls_per_second: calls as f64 / seconds,
            bytes: self.bytes,
            latency: latency(&self.successes),
            failure_latency: latency(&self.failures),
        }
    }
}

fn latency(histogram: &Histogram<u64>) -> Option<Latency> {
    let at = |quantile| histogram.value_at_quantile(quantile) as f64 / 1e3;
    (!histogram.is_empty()).then(|| Latency {
        mean_ms: histogram.mean() / 1e3,
        p50_ms: at(0.5),
        p90_ms: at(0.9),
        p95_ms: at(0.95),
        p99_ms: at(0.99),
        max_ms: at(1.0),
    })
}

impl Collector {
    pub(super) fn new(thresholds: Vec<Threshold>) -> Self {
        let state = State {
            rows: Vec::new(),
            timeline: Vec::new(),
            interval: Duration::from_millis(250),
            messages: BTreeMap::new(),
            dropped: 0,
            end: None,
        };
        Self { began: Instant::now(), thresholds, state: Mutex::new(state) }
    }

    pub(super) fn drop_starts(&self, count: u64) {
        self.state.lock().dropped += count;
    }

    pub(super) fn end(&self, interrupted: usize) {
        self.state.lock().end = Some((self.began.elapsed(), interrupted));
    }

    pub(super) fn summarize(&self) -> Report {
        let state = self.state.lock();
        let (elapsed, interrupted_users) = state.end.unwrap_or((self.began.elapsed(), 0));
        let (seconds, interval) = (elapsed.as_secs_f64().max(1e-9), state.interval.as_secs_f64());
        let mut steps: Vec<_> = state.rows.iter().map(|(key, tally)| tally.row(key.clone(), seconds)).collect();
        steps.sort_by_key(|row| row.phase);
        let iterations = state.rows.iter().filter(|((phase, ..), _)| *phase == Phase::Iteration);
        let total = iterations
            .fold(Tally::new(3), |total, (_, tally)| total.merged(tally))
            .row((Phase::Iteration, "total".to_owned(), None), seconds);
        let moment = |(index, tally): (usize, &Tally)| {
            let start = index as f64 * interval;
            // The last moment may be cut short, and a sliver says little about a rate.
            let length =
                Some((seconds - start).min(interval)).filter(|length| index == 0 || *length >= interval / 2.0)?;
            let row = tally.row((Phase::Iteration, String::new(), None), length);
            Some(Moment {
                seconds: start + length,
                calls_per_second: row.calls_per_second,
                errors_per_second: row.errors() as f64 / length,
                latency: row.latency,
            })
        };
        let mut report = Report {
            seconds,
            calls: total.calls,
            errors: steps.iter().map(Row::errors).sum(),
            calls_per_second: total.calls_per_second,
            dropped_starts: state.dropped,
            interrupted_users,
            total,
            steps,
            error_messages: state.messages.clone(),
            timeline: state.timeline.iter().enumerate().filter_map(moment).collect(),
            thresholds: Vec::new(),
        };
        report.thresholds = self.thresholds.iter().map(|threshold| threshold.judge(&report)).collect();
        report
    }
}

impl Reporter for Collector {
    fn report(&self, measurement: &Measurement<'_>) {
        let state = &mut *self.state.lock();
        let find = |step: &str, tool| {
            state.rows.iter().position(|(key, _)| (key.0, &*key.1, key.2.as_deref()) == (measurement.phase, step, tool))
        };
        let (step, tool) = match find(measurement.step, measurement.tool) {
            None if state.rows.len() >= MOST_ROWS => (OTHERS, None),
            _ => (measurement.step, measurement.tool),
        };
        let place = find(step, tool).unwrap_or_else(|| {
            state.rows.push(((measurement.phase, step.to_owned(), tool.map(str::to_owned)), Tally::new(3)));
            state.rows.len() - 1
        });
        state.rows[place].1.take(measurement);

        if let Some(message) = measurement.error {
            let has_room = state.messages.len() < MOST_MESSAGES || state.messages.contains_key(message);
            *state.messages.entry(if has_room { message } else { OTHERS }.to_owned()).or_default() += 1;
        }
        if measurement.phase == Phase::Iteration {
            let elapsed = self.began.elapsed();
            while elapsed >= state.interval * MOST_MOMENTS as u32 {
                state.timeline =
                    state.timeline.chunks(2).map(|pair| pair.iter().fold(Tally::new(2), Tally::merged)).collect();
                state.interval *= 2;
            }
            let index = (elapsed.as_millis() / state.interval.as_millis()) as usize;
            state.timeline.resize_with(state.timeline.len().max(index + 1), || Tally::new(2));
            state.timeline[index].take(measurement);
        }
    }
}
