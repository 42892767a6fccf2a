//! Holding replies until a test lets them go.

use std::{collections::BTreeSet, time::Duration};

use mcp_testkit_core::clock::paused_clock_advice;
use tokio::{
    sync::watch,
    time::{Instant, timeout},
};

use crate::shared::{DEFAULT_WAIT_TIMEOUT, VerifyError};

/// Holds replies until the test releases them, so that a race needs no sleep. Clones are one gate.
///
/// ```
/// # use mcp_testkit_listener::{Gate, Listener, Mock, Reply};
/// # #[tokio::main] async fn main() {
/// # let server = Listener::start().unwrap();
/// # let client = mcp_testkit_client::Client::connect(server.url()).await.unwrap();
/// let gate = Gate::new();
/// server.mount(Mock::tool("slow").respond(Reply::text("at last").after_gate(&gate)));
///
/// let call = tokio::spawn(async move { client.call_tool("slow", ()).await });
/// gate.wait_for(1).await.unwrap(); // the call is now in flight
/// gate.release();
/// assert_eq!(call.await.unwrap().unwrap().text(), "at last");
/// # }
/// ```
#[derive(Debug, Clone, Default)]
pub struct Gate {
    state: watch::Sender<State>,
}

#[derive(Debug, Default)]
struct State {
    /// How many replies have ever arrived. Each one's ticket is its number in this count.
    arrived: u64,
    /// The tickets of the replies that are held now.
    held: BTreeSet<u64>,
    /// How many replies to come may go through, because `release_one` found none to release.
    spare_releases: usize,
    is_open: bool,
    /// That of the listener which the gate met last.
    wait_timeout: Option<Duration>,
}

impl Gate {
    /// A closed gate.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets every held reply go, and all later ones.
    pub fn release(&self) {
        self.state.send_modify(|state| {
            state.is_open = true;
            state.held.clear();
        });
    }

    /// Lets the longest held reply go, or else the next one to come.
    pub fn release_one(&self) {
        self.state.send_modify(|state| {
            if state.held.pop_first().is_none() {
                state.spare_releases += 1;
            }
        });
    }

    /// How many replies are held now.
    pub fn held(&self) -> usize {
        self.state.borrow().held.len()
    }

    /// Waits until `count` replies in all have reached the gate.
    ///
    /// # Errors
    ///
    /// After the listener's [`wait_timeout`](crate::ListenerBuilder::wait_timeout). A gate that
    /// only a closure knows learns of it when the first reply arrives, and until then waits ten
    /// seconds; one from [`Endpoint::gate`](crate::Endpoint::gate) knows it from the start.
    pub async fn wait_for(&self, count: u64) -> Result<(), VerifyError> {
        let started = Instant::now();
        let mut changes = self.state.subscribe();
        loop {
            let (arrived, limit) = {
                let state = changes.borrow_and_update();
                (
                    state.arrived,
                    state.wait_timeout.unwrap_or(DEFAULT_WAIT_TIMEOUT),
                )
            };
            if arrived >= count {
                return Ok(());
            }
            let time_left = limit.saturating_sub(started.elapsed());
            if timeout(time_left, changes.changed()).await.is_err() {
                return Err(VerifyError::without_context(format!(
                    "after {limit:?} only {arrived} of {count} replies have reached the gate{}",
                    paused_clock_advice()
                )));
            }
        }
    }

    /// Takes on a listener's `wait_timeout`.
    pub(crate) fn follow(&self, wait_timeout: Duration) {
        self.state.send_if_modified(|state| {
            state.wait_timeout.replace(wait_timeout) != Some(wait_timeout)
        });
    }

    /// Joins the queue, and waits until the test lets this reply go.
    pub(crate) async fn pass(&self) {
        let ticket = self.take_ticket();
        let mut changes = self.state.subscribe();
        // This cannot fail, since `self` keeps the channel open.
        _ = changes
            .wait_for(|state| !state.held.contains(&ticket.number))
            .await;
    }

    fn take_ticket(&self) -> Ticket<'_> {
        let mut number = 0;
        self.state.send_modify(|state| {
            state.arrived += 1;
            number = state.arrived;
            if state.spare_releases > 0 {
                state.spare_releases -= 1;
            } else if !state.is_open {
                state.held.insert(number);
            }
        });
        Ticket { gate: self, number }
    }
}

/// A reply's place in the queue. A cancelled call drops it, so that no release is wasted on it.
struct Ticket<'a> {
    gate: &'a Gate,
    number: u64,
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.gate
            .state
            .send_if_modified(|state| state.held.remove(&self.number));
    }
}
