//! Running a load test on several machines, as workers of a [Locust](https://locust.io) master.
//! Needs the feature `locust`.

mod master;
mod session;
mod stats;

use std::{pin::pin, time::Duration};

use super::workload::Workload;
use crate::error::Error;
use master::Master;
use session::Session;

// A stock worker waits as long as this for a master to appear, and for one that has fallen silent.
const DEFAULT_START_TIMEOUT: Duration = Duration::from_secs(300);
const DEFAULT_SILENCE_TIMEOUT: Duration = Duration::from_secs(60);

/// Runs a workload's users as a Locust master orders, and reports to it.
///
/// The master's locustfile only has to name one user class. Users of every class run the workload.
#[derive(Debug, Clone)]
#[must_use]
pub struct Worker {
    workload: Workload,
    think_time: Duration,
    start_timeout: Duration,
    silence_timeout: Duration,
}

impl Worker {
    /// A worker for this workload, scenario or path.
    pub fn new(workload: impl Into<Workload>) -> Self {
        Self {
            workload: workload.into(),
            think_time: Duration::ZERO,
            start_timeout: DEFAULT_START_TIMEOUT,
            silence_timeout: DEFAULT_SILENCE_TIMEOUT,
        }
    }

    /// Sets how long each user pauses between iterations.
    pub fn think_time(self, think_time: Duration) -> Self {
        Self { think_time, ..self }
    }

    /// Sets how long the master may be silent or out of reach. By default it is as for a stock
    /// worker: five minutes at the start, and one minute later on.
    pub fn master_timeout(self, master_timeout: Duration) -> Self {
        Self {
            start_timeout: master_timeout,
            silence_timeout: master_timeout,
            ..self
        }
    }

    /// Works for the master at `host:port` until it says to quit.
    ///
    /// # Errors
    ///
    /// If the master cannot be reached, or vanishes. The users are then dropped.
    pub async fn run(self, master: &str) -> Result<(), Error> {
        self.run_until(master, std::future::pending()).await
    }

    /// Like [`run`](Self::run), but when `stop` ends, the worker sends its last figures and quits.
    ///
    /// # Errors
    ///
    /// As `run`.
    pub async fn run_until(
        self,
        master: &str,
        stop: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let address = master.trim().trim_start_matches("tcp://");
        let endpoint = format!("tcp://{address}");
        if endpoint.parse::<zeromq::Endpoint>().is_err() {
            return Err(Error::usage(format_args!(
                "write the Locust master as HOST:PORT, not {master:?}"
            )));
        }
        let mut stop = pin!(stop);
        let mut connection = Master::new(endpoint, self.silence_timeout);
        let connected = tokio::select! {
            connected = connection.connect(self.start_timeout) => connected,
            () = &mut stop => return Ok(()),
        };
        connected.map_err(|cause| {
            Error::transport(
                format_args!("cannot reach the Locust master at {master}"),
                cause,
            )
        })?;
        let session = Session::new(connection, self.workload, self.think_time);
        session.run(stop).await.map_err(|cause| {
            Error::transport(
                format_args!("the Locust master at {master} has vanished, so this worker stops"),
                cause,
            )
        })
    }
}
