//! A running recording or replay.

use std::{fmt, ops::Deref, sync::Arc};

use mcp_testkit_listener::Listener;

use super::{forwarder::Forwarder, saver::Ending};
use crate::error::Error;

/// A [`Listener`] that replays a mocks file, or that stands in front of a real server and writes
/// one.
///
/// ```
/// use mcp_testkit_sandbox::recording::Recording;
///
/// # async fn test() {
/// let server = Recording::record_once("tests/weather.json", "https://mcp.example/mcp").await.unwrap();
/// let url = server.url(); // give this to the code under test
/// # }
/// ```
///
/// # Panics
///
/// On drop, if the listener's verification fails, or if something could not be recorded and
/// [`finish`](Self::finish) was not called.
pub struct Recording {
    // This is dropped first, so that the file is complete even if the listener's drop panics.
    stop_on_drop: StopOnDrop,
    listener: Listener,
}

/// Stops the proxy when it is dropped.
struct StopOnDrop {
    /// A replay has none.
    proxy: Option<Arc<Forwarder>>,
}

impl Recording {
    pub(super) fn new(listener: Listener, proxy: Option<Arc<Forwarder>>) -> Self {
        Self {
            stop_on_drop: StopOnDrop { proxy },
            listener,
        }
    }

    /// Whether calls go to the real server.
    pub fn is_live(&self) -> bool {
        self.stop_on_drop.proxy.is_some()
    }

    /// Whether a call is missing from the file because the real server gave no answer to it.
    pub fn has_lost_call(&self) -> bool {
        self.stop_on_drop
            .proxy
            .as_ref()
            .is_some_and(|proxy| proxy.has_lost_call())
    }

    /// Stops, and says whether everything was saved. Dropping does the same, but can only panic.
    ///
    /// # Errors
    ///
    /// If a call was lost, or the file could not be written.
    pub fn finish(self) -> Result<(), Error> {
        self.stop(Ending::Complete)
    }

    /// Like [`finish`](Self::finish), for a run that did not get to its end. The file keeps its
    /// earlier calls, as it does when a test panics.
    ///
    /// # Errors
    ///
    /// As `finish`.
    pub fn cut_short(self) -> Result<(), Error> {
        self.stop(Ending::CutShort)
    }

    fn stop(mut self, ending: Ending) -> Result<(), Error> {
        if let Some(proxy) = self.stop_on_drop.proxy.take() {
            proxy.stop(ending)?;
        }
        Ok(())
    }
}

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        let Some(proxy) = self.proxy.take() else {
            return;
        };
        if std::thread::panicking() {
            // A second panic would abort the process and hide the first.
            _ = proxy.stop(Ending::CutShort);
        } else if let Err(error) = proxy.stop(Ending::Complete) {
            panic!("the recording is incomplete: {error}");
        }
    }
}

impl Deref for Recording {
    type Target = Listener;

    fn deref(&self) -> &Listener {
        &self.listener
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording")
            .field("url", &self.url())
            .field("is_live", &self.is_live())
            .finish()
    }
}
