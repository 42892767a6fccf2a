//! Statistics over time, in a bounded number of intervals.

use std::time::Duration;

use super::{report::Moment, statistics::Statistics};

/// When a run needs more intervals than this, each two neighbours are merged.
const MAX_INTERVALS: u64 = 128;
/// The length of an interval before any merging.
const FIRST_INTERVAL_MS: u64 = 250;
/// With fewer calls than this in an interval, a steady rate would look like spikes.
const MIN_CALLS_PER_INTERVAL: u64 = 10;
/// A timeline of this many intervals is not merged further for having few calls.
const MIN_INTERVALS: usize = 20;

/// Statistics for intervals of equal length. That length doubles as the run gets longer.
#[derive(Clone, Default)]
pub(super) struct Timeline {
    intervals: Vec<Statistics>,
    /// How often the length of an interval has been doubled.
    doublings: u32,
}

impl Timeline {
    /// The interval in which `elapsed` lies. The timeline is extended to reach it.
    pub(super) fn interval_at(&mut self, elapsed: Duration) -> &mut Statistics {
        let mut index = (elapsed.as_millis() as u64 / FIRST_INTERVAL_MS) >> self.doublings;
        while index >= MAX_INTERVALS {
            self.merge_neighbours();
            index /= 2;
        }
        let index = index as usize;
        if index >= self.intervals.len() {
            self.intervals.resize_with(index + 1, Statistics::coarse);
        }
        &mut self.intervals[index]
    }

    fn interval_ms(&self) -> u64 {
        FIRST_INTERVAL_MS << self.doublings
    }

    fn merge_neighbours(&mut self) {
        let mut merged = Vec::new();
        for neighbours in self.intervals.chunks(2) {
            let mut sum = Statistics::coarse();
            for interval in neighbours {
                sum.merge(interval);
            }
            merged.push(sum);
        }
        self.intervals = merged;
        self.doublings += 1;
    }

    /// Adds the measurements of another timeline of the same run.
    pub(super) fn merge(&mut self, other: &Self) {
        while self.doublings < other.doublings {
            self.merge_neighbours();
        }
        for (index, interval) in other.intervals.iter().enumerate() {
            let start = Duration::from_millis(index as u64 * other.interval_ms());
            self.interval_at(start).merge(interval);
        }
    }

    /// The timeline of a report, for a run whose iterations ended at `end`. `users_between` takes
    /// two times in seconds.
    pub(super) fn into_moments(
        mut self,
        end: Duration,
        users_between: impl Fn(f64, f64) -> usize,
    ) -> Vec<Moment> {
        // A server that stalls at the end must show as a fall to zero, so empty intervals count.
        self.interval_at(end);
        let calls: u64 = self.intervals.iter().map(Statistics::calls).sum();
        while self.intervals.len() > MIN_INTERVALS
            && calls < MIN_CALLS_PER_INTERVAL * self.intervals.len() as u64
        {
            self.merge_neighbours();
        }

        let full_length = self.interval_ms() as f64 / 1e3;
        let mut moments = Vec::new();
        for (index, interval) in self.intervals.iter().enumerate() {
            let start = index as f64 * full_length;
            let length = (end.as_secs_f64() - start).clamp(1e-9, full_length);
            // The end cuts the last interval short. A very short one says little about a rate.
            if index > 0 && length < full_length / 2.0 {
                continue;
            }
            moments.push(Moment {
                seconds: start + length,
                calls_per_second: interval.calls() as f64 / length,
                errors_per_second: interval.errors() as f64 / length,
                latency: interval.success_latency(),
                users: users_between(start, start + length),
            });
        }
        moments
    }
}
