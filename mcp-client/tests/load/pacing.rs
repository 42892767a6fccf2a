//! Timing, on tokio's paused clock so that every figure is exact.

use std::{
    sync::{Arc, Once},
    time::Duration,
};

use mcp_testkit_client::{
    actions::{Action, Actions, Context, Path, PathStep, Sample, Values},
    async_trait,
    load::{Load, Measurement, Phase, User, Workload},
};
use mcp_testkit_listener::Reply;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::load::serving;

/// An action that only takes time.
struct Pause(Duration);

#[async_trait]
impl Action for Pause {
    fn name(&self) -> &str {
        "PAUSE"
    }

    async fn run(&self, _: &mut Context, _: &Values) -> Result<Sample, mcp_testkit_client::Error> {
        sleep(self.0).await;
        Ok(Sample::success(""))
    }
}

/// A path whose one step takes this long.
pub(super) fn taking(milliseconds: u64) -> Path {
    Path::new()
        .with_actions(Actions::new().with(Pause(ms(milliseconds))))
        .step(PathStep::new("PAUSE"))
}

pub(super) fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// Allows an error of one percent.
#[track_caller]
fn assert_near(actual: f64, expected: f64) {
    assert!(
        (actual - expected).abs() <= expected / 100.0,
        "{actual} is not {expected}"
    );
}

#[tokio::test(start_paused = true)]
async fn users_think_between_iterations_until_the_duration_is_over() {
    let report = Load::new(taking(100))
        .users(3)
        .think_time(ms(400))
        .duration(ms(4950))
        .run()
        .await;
    assert_eq!(report.calls, 30, "{report}");
    assert_near(report.total.latency.unwrap().p99_ms, 100.0);
    assert_near(report.seconds, 4.95);
}

#[tokio::test(start_paused = true)]
async fn a_ramp_spreads_the_starts() {
    let began = Instant::now();
    let ends = Arc::new(Mutex::new(Vec::new()));
    let seen = ends.clone();
    let note = move |measurement: &Measurement<'_>| {
        seen.lock()
            .push((measurement.user, began.elapsed().as_millis()));
    };
    Load::new(taking(10))
        .users(4)
        .ramp_up(ms(2000))
        .iterations(1)
        .reporter(note)
        .run()
        .await;
    assert_eq!(*ends.lock(), [(0, 10), (1, 510), (2, 1010), (3, 1510)]);
}

#[tokio::test(start_paused = true)]
async fn an_iteration_in_flight_at_the_end_is_waited_for() {
    let report = Load::new(taking(5000)).duration(ms(100)).run().await;
    assert_eq!(
        (report.calls, report.interrupted, report.interrupted_users),
        (1, false, 0)
    );
}

#[tokio::test(start_paused = true)]
async fn setup_and_teardown_do_not_dilute_the_rate() {
    let path = taking(1000)
        .setup(PathStep::new("PAUSE"))
        .teardown(PathStep::new("PAUSE"));
    let report = Load::new(path).iterations(2).run().await;
    assert_near(report.seconds, 4.0);
    assert_near(report.calls_per_second, 1.0);
    assert!(report.steps.iter().map(|row| row.phase).eq([
        Phase::Setup,
        Phase::Iteration,
        Phase::Teardown
    ]));
}

#[tokio::test(start_paused = true)]
async fn an_arrival_rate_that_users_keep_up_with_is_met_exactly() {
    let report = Load::new(taking(25))
        .users(5)
        .ramp_up(ms(3000))
        .arrival_rate(100.0)
        .duration(ms(2000))
        .run()
        .await;
    assert_eq!((report.calls, report.dropped_starts), (200, 0), "{report}");
    assert_near(report.calls_per_second, 100.0);
    assert_near(report.total.latency.unwrap().max_ms, 25.0);
}

#[tokio::test(start_paused = true)]
async fn latency_counts_from_the_intended_start() {
    let report = Load::new(taking(100))
        .arrival_rate(100.0)
        .iterations(5)
        .run()
        .await;
    assert_eq!((report.calls, report.dropped_starts), (5, 0));
    // The fifth was due at 40 ms, and ended at 500 ms.
    assert_near(report.total.latency.unwrap().max_ms, 460.0);
}

#[tokio::test(start_paused = true)]
async fn each_start_is_either_run_or_dropped() {
    let report = Load::new(taking(100))
        .users(2)
        .arrival_rate(1000.0)
        .duration(ms(10_000))
        .run()
        .await;
    assert_eq!(report.calls + report.dropped_starts, 10_000);
    assert_near(report.calls as f64, 220.0);
    assert_near(report.total.latency.unwrap().max_ms, 1100.0);
    assert!(
        !report.passed() && report.to_string().contains("dropped starts"),
        "{report}"
    );
}

#[tokio::test(start_paused = true)]
async fn the_timeline_of_a_day_is_as_short_as_any() {
    let report = Load::new(taking(10_000))
        .duration(Duration::from_secs(86_400))
        .run()
        .await;
    assert!(
        (64..=128).contains(&report.timeline.len()),
        "{}",
        report.timeline.len()
    );
    assert!(
        report
            .timeline
            .iter()
            .all(|moment| (0.09..0.11).contains(&moment.calls_per_second))
    );
}

#[tokio::test]
async fn a_stall_at_the_end_shows_in_the_timeline() {
    let server = serving(Reply::text(""));
    let paused = Once::new();
    let workload = Workload::closure(server.url(), move |user: User| {
        // The clock is paused only after connecting, or the timeouts of real sockets would expire.
        paused.call_once(tokio::time::pause);
        async move {
            user.measure("quick", async { Ok::<_, std::io::Error>(()) })
                .await?;
            sleep(Duration::from_secs(600)).await;
            Ok(())
        }
    });
    let last = Load::new(workload)
        .iterations(1)
        .run()
        .await
        .timeline
        .pop()
        .unwrap();
    assert!(
        last.seconds > 500.0 && last.calls_per_second == 0.0,
        "{last:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_timeline_has_128_parts_before_neighbours_are_merged() {
    for (duration, parts) in [(31_950, 128), (32_200, 64)] {
        let report = Load::new(taking(10)).duration(ms(duration)).run().await;
        assert_eq!(report.timeline.len(), parts);
    }
}
