//! Measurements in the form in which a Locust master merges them.

use std::{
    collections::BTreeMap,
    time::{SystemTime, UNIX_EPOCH},
};

use parking_lot::Mutex;
use serde::Serialize;

use crate::load::{Measurement, Reporter};

const MOST_ENTRIES: usize = 100;

/// What has been measured since the last report.
#[derive(Default)]
pub(super) struct Stats(Mutex<Report>);

#[derive(Default, Serialize)]
pub(super) struct Report {
    stats: Vec<Entry>,
    stats_total: Entry,
    errors: BTreeMap<String, Failure>,
    user_classes_count: BTreeMap<String, usize>,
    user_count: usize,
}

#[derive(Default, Serialize)]
struct Entry {
    name: String,
    method: String,
    start_time: f64,
    last_request_timestamp: Option<f64>,
    num_requests: u64,
    num_none_requests: u64,
    num_failures: u64,
    total_response_time: f64,
    max_response_time: f64,
    min_response_time: Option<f64>,
    total_content_length: usize,
    response_times: BTreeMap<u64, u64>,
    num_reqs_per_sec: BTreeMap<u64, u64>,
    num_fail_per_sec: BTreeMap<u64, u64>,
}

#[derive(Serialize)]
struct Failure {
    name: String,
    method: String,
    error: String,
    occurrences: u64,
    first_seen: f64,
    last_seen: f64,
}

fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

impl Entry {
    fn take(&mut self, measurement: &Measurement<'_>, now: f64) {
        let milliseconds = measurement.duration.as_secs_f64() * 1e3;
        // The master's buckets are whole milliseconds with two significant digits.
        let width = 10_f64.powf((milliseconds.log10().floor() - 1.0).clamp(0.0, 3.0));
        *self.response_times.entry(((milliseconds / width).round() * width) as u64).or_default() += 1;
        *self.num_reqs_per_sec.entry(now as u64).or_default() += 1;
        if measurement.error.is_some() {
            self.num_failures += 1;
            *self.num_fail_per_sec.entry(now as u64).or_default() += 1;
        }
        self.num_requests += 1;
        self.total_response_time += milliseconds;
        self.total_content_length += measurement.bytes;
        self.max_response_time = self.max_response_time.max(milliseconds);
        self.min_response_time = Some(self.min_response_time.map_or(milliseconds, |least| least.min(milliseconds)));
        self.last_request_timestamp = Some(now);
    }
}

impl Stats {
    pub(super) fn take(&self, user_classes_count: BTreeMap<String, usize>, user_count: usize) -> Report {
        let mut report = Report { user_classes_count, user_count, ..std::mem::take(&mut *self.0.lock()) };
        report.stats_total.start_time = report.stats.iter().map(|entry| entry.start_time).fold(now(), f64::min);
        report
    }
}

impl Reporter for Stats {
    fn report(&self, measurement: &Measurement<'_>) {
        let (report, now) = (&mut *self.0.lock(), now());
        let (method, name) = (measurement.step, measurement.tool.unwrap_or(measurement.step));
        let place =
            report.stats.iter().position(|entry| entry.method == method && entry.name == name).unwrap_or_else(|| {
                report.stats.push(Entry {
                    name: name.to_owned(),
                    method: method.to_owned(),
                    start_time: now,
                    ..Entry::default()
                });
                report.stats.len() - 1
            });
        report.stats[place].take(measurement, now);
        report.stats_total.take(measurement, now);
        if let Some(error) = measurement.error {
            let is_kept =
                report.errors.len() < MOST_ENTRIES || report.errors.contains_key(&format!("{method}.{name}.{error}"));
            let error = if is_kept { error } else { "(others)" };
            let new = || Failure {
                name: name.to_owned(),
                method: method.to_owned(),
                error: error.to_owned(),
                occurrences: 0,
                first_seen: now,
                last_seen: now,
            };
            let failure = report.errors.entry(format!("{method}.{name}.{error}")).or_insert_with(new);
            (failure.occurrences, failure.last_seen) = (failure.occurrences + 1, now);
        }
    }
}
