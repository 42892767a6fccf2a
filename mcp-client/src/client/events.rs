//! The receiving end of a stream of events.

use std::{
    fmt,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    task::{Context, Poll},
    time::Duration,
};

use futures_util::Stream;
use mcp_testkit_core::{Limits, budget::Held};
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{error::Error, protocol::sink::Sink, time_limit::within};

/// A queue of what a server sends unasked, such as progress or log messages. It is also a `Stream`.
///
/// ```
/// # use mcp_testkit_client::{Client, Error, model::Change};
/// # async fn test(client: Client) -> Result<(), Error> {
/// let mut changes = client.subscribe([Change::Tools]).await?;
/// client.call_tool("install_plugin", ()).await?;
/// assert_eq!(changes.recv().await?, Change::Tools);
/// # Ok(())
/// # }
/// ```
///
/// It holds as many events as the limits `queue` and `backlog_bytes` allow. Any more are counted as
/// [`missed`](Self::missed). Dropping it ends its subscription.
pub struct Events<T> {
    receiver: mpsc::Receiver<(T, Held)>,
    missed: Arc<AtomicU64>,
    timeout: Option<Duration>,
    /// Tells the subscription, if there is one, when this is dropped.
    on_drop: Option<DropGuard>,
}

impl<T> Events<T> {
    /// Makes both ends of a queue.
    pub(super) fn new(limits: &Limits, timeout: Option<Duration>) -> (Sink<T>, Self) {
        let (sender, receiver) = mpsc::channel(limits.queue().clamp(1, Semaphore::MAX_PERMITS));
        let missed = Arc::<AtomicU64>::default();
        let sink = Sink::new(sender, missed.clone(), limits.clone());
        let events = Self {
            receiver,
            missed,
            timeout,
            on_drop: None,
        };
        (sink, events)
    }

    /// Gives a token that is cancelled when this is dropped.
    pub(super) fn drop_token(&mut self) -> CancellationToken {
        let token = CancellationToken::new();
        self.on_drop = Some(token.clone().drop_guard());
        token
    }

    /// Waits for the next event.
    ///
    /// # Errors
    ///
    /// After the client's timeout, or once no more can come.
    pub async fn recv(&mut self) -> Result<T, Error> {
        let next = async {
            self.receiver
                .recv()
                .await
                .map(|(event, _)| event)
                .ok_or_else(|| {
                    Error::broken("no more can come: the subscription, session or client has ended")
                })
        };
        within(self.timeout, || "a notification".to_owned(), next).await
    }

    /// Takes all events that have come so far, without waiting.
    pub fn drain(&mut self) -> Vec<T> {
        std::iter::from_fn(|| self.receiver.try_recv().ok())
            .map(|(event, _)| event)
            .collect()
    }

    /// How many events were dropped because the queue was full.
    pub fn missed(&self) -> u64 {
        self.missed.load(Ordering::Relaxed)
    }
}

impl<T> Stream for Events<T> {
    type Item = T;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        self.receiver
            .poll_recv(cx)
            .map(|next| next.map(|(event, _)| event))
    }
}

impl<T> fmt::Debug for Events<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events")
            .field("waiting", &self.receiver.len())
            .finish_non_exhaustive()
    }
}
