//! Stdio's framing, to a server that is a task of this process.

use std::{
    future::pending,
    panic::AssertUnwindSafe,
    sync::{Arc, OnceLock},
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{FutureExt, stream};
use http::HeaderMap;
use mcp_testkit_core::{Limits, Masker, journal::Recorder, text};
use tokio::{io::DuplexStream, task::AbortHandle, time::timeout};
use tokio_util::sync::CancellationToken;

use super::{Incoming, Lines, Transport};
use crate::{error::Error, target::Starter};

/// How many bytes the connection buffers in each direction.
const PIPE_BYTES: usize = 64 * 1024;
/// How long the server's function gets to return, once its stream has closed.
const RETURN_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_FAILURE_BYTES: usize = 2000;

/// The transport of [`Target::in_process`](crate::Target::in_process).
pub(crate) struct InProcess {
    lines: Lines,
    task: AbortHandle,
    outcome: Arc<Outcome>,
    /// Is told of a panic on `close`, since no call may have failed with it.
    recorder: Option<Arc<Recorder>>,
}

/// How the server's function has ended.
#[derive(Default)]
struct Outcome {
    has_returned: CancellationToken,
    /// Its error or panic, masked.
    failure: OnceLock<String>,
    /// The message of its panic.
    panic: OnceLock<String>,
}

impl InProcess {
    pub(crate) fn start(
        starter: Starter,
        limits: &Limits,
        masker: Masker,
        recorder: Option<Arc<Recorder>>,
    ) -> Self {
        let (ours, theirs) = tokio::io::duplex(PIPE_BYTES);
        let outcome = Arc::<Outcome>::default();
        let task = tokio::spawn(serve(starter, theirs, outcome.clone(), masker));
        Self {
            lines: Lines::over(ours, limits),
            task: task.abort_handle(),
            outcome,
            recorder,
        }
    }
}

async fn serve(starter: Starter, stream: DuplexStream, outcome: Arc<Outcome>, masker: Masker) {
    let failure = match AssertUnwindSafe(starter.start(stream)).catch_unwind().await {
        // Some servers return a handle once they have started, and stop when that is dropped.
        Ok(Ok(_running)) => {
            outcome.has_returned.cancel();
            return pending().await;
        }
        Ok(Err(error)) => format!("failed: {error}"),
        Err(panic) => format!(
            "panicked: {}",
            outcome.panic.get_or_init(|| text::panic_message(&*panic))
        ),
    };
    _ = outcome
        .failure
        .set(masker.excerpt(failure.as_bytes(), MAX_FAILURE_BYTES));
    outcome.has_returned.cancel();
}

impl Outcome {
    /// A server that fails drops its stream before it returns, so its reason comes a moment later.
    async fn wait(&self) {
        _ = timeout(RETURN_TIMEOUT, self.has_returned.cancelled()).await;
    }

    /// Puts the server's own failure in place of the error of a closed stream.
    async fn explain<T>(&self, result: Result<T, Error>) -> Result<T, Error> {
        if !matches!(result, Err(Error::Transport(_))) {
            return result;
        }
        self.wait().await;
        match self.failure.get() {
            Some(failure) => Err(Error::broken(format!(
                "the server in this process {failure}"
            ))),
            None => result,
        }
    }
}

#[async_trait]
impl Transport for InProcess {
    fn inner(&self) -> Option<&dyn Transport> {
        Some(&self.lines)
    }

    async fn exchange(&self, message: Bytes, headers: &HeaderMap) -> Result<Incoming, Error> {
        let sent = self.lines.exchange(message, headers).await;
        self.outcome.explain(sent).await
    }

    async fn listen(&self, headers: &HeaderMap) -> Result<Option<Incoming>, Error> {
        let Some(lines) = self.lines.listen(headers).await? else {
            return Ok(None);
        };
        let state = (lines, self.outcome.clone());
        let explained = stream::unfold(state, |(mut lines, outcome)| async move {
            let line = outcome.explain(lines.next().await).await.transpose()?;
            Some((line, (lines, outcome)))
        });
        Ok(Some(Incoming::stream(explained)))
    }

    async fn close(&self, headers: &HeaderMap) {
        self.lines.close(headers).await;
        self.outcome.wait().await;
        if let (Some(panic), Some(recorder)) = (self.outcome.panic.get(), &self.recorder) {
            recorder.note_panic("the server in this process", panic);
        }
        self.task.abort();
    }

    fn abort(&self) {
        self.lines.abort();
        self.task.abort();
    }
}

impl Drop for InProcess {
    fn drop(&mut self) {
        self.task.abort();
    }
}
