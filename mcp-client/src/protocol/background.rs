//! A connection's work in the background.

use std::time::Duration;

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

/// How long a message that no caller waits for may take, such as a cancellation or a session's end.
pub(super) const COURTESY_TIMEOUT: Duration = Duration::from_secs(3);

/// Runs tasks on the runtime that connected, and ends them when the client is closed.
#[derive(Clone)]
pub(super) struct Background {
    runtime: Handle,
    stopped: CancellationToken,
}

impl Background {
    pub(super) fn on_current_runtime() -> Self {
        Self {
            runtime: Handle::current(),
            stopped: CancellationToken::new(),
        }
    }

    /// Runs `work` until it ends or [`stop`](Self::stop) is called.
    pub(super) fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        let stopped = self.stopped.clone();
        self.runtime
            .spawn(stopped.run_until_cancelled_owned(Box::pin(work)));
    }

    /// Runs `work` to its end, even after [`stop`](Self::stop).
    pub(super) fn spawn_detached(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(work);
    }

    pub(super) fn stop(&self) {
        self.stopped.cancel();
    }
}
