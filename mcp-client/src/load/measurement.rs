use std::{sync::Arc, time::Duration};

use serde::Serialize;

/// Receives each measurement as it comes, on the user's own task. A closure is a reporter.
///
/// ```
/// use mcp_testkit_client::load::{Measurement, Reporter};
///
/// struct Csv;
///
/// impl Reporter for Csv {
///     fn report(&self, measurement: &Measurement<'_>) {
///         println!("{:?},{}", measurement.step, measurement.duration.as_micros());
///     }
/// }
/// ```
pub trait Reporter: Send + Sync + 'static {
    /// Takes one measurement.
    fn report(&self, measurement: &Measurement<'_>);
}

impl<F: Fn(&Measurement<'_>) + Send + Sync + 'static> Reporter for F {
    fn report(&self, measurement: &Measurement<'_>) {
        self(measurement);
    }
}

#[derive(Clone, Default)]
pub(super) struct Reporters(pub(super) Vec<Arc<dyn Reporter>>);

impl Reporter for Reporters {
    fn report(&self, measurement: &Measurement<'_>) {
        self.0.iter().for_each(|reporter| reporter.report(measurement));
    }
}

/// One step that one user ran.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Measurement<'a> {
    /// When in the user's life.
    pub phase: Phase,
    /// The step's label.
    pub step: &'a str,
    /// The tool that it called.
    pub tool: Option<&'a str>,
    /// How it went.
    pub outcome: Outcome,
    /// How long it took. At a fixed arrival rate, an iteration's first step counts from its
    /// intended start.
    pub duration: Duration,
    /// The size of the response.
    pub bytes: usize,
    /// For a failure, the start of its message, masked.
    pub error: Option<&'a str>,
}

/// A part of a user's life.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Phase {
    /// Connecting, and whatever else comes first.
    Setup,
    /// The repeated steps.
    Iteration,
    /// What comes last.
    Teardown,
}

/// How a step went.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It succeeded.
    Success,
    /// The server returned a tool error or a JSON-RPC error.
    ToolError,
    /// It could not be completed.
    TransportError,
}
