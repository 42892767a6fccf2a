//! A server that runs in the test's own process.

use std::{any::Any, fmt, panic::AssertUnwindSafe, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use tokio::io::DuplexStream;

/// What a started server gave, which must be kept for it to go on, or why it failed.
pub(crate) type Started = Result<Box<dyn Any + Send>, String>;

type Start = dyn Fn(DuplexStream) -> BoxFuture<'static, Started> + Send + Sync;

/// The user's function that starts a server on a stream. Its panics are caught where it runs.
pub(crate) struct Starter(AssertUnwindSafe<Arc<Start>>);

impl Starter {
    pub(super) fn new<F, T, E>(start: impl Fn(DuplexStream) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<T, E>> + Send + 'static,
        T: Send + 'static,
        E: fmt::Display,
    {
        let erase = |outcome: Result<T, E>| -> Started {
            match outcome {
                Ok(running) => Ok(Box::new(running)),
                Err(error) => Err(format!("{error:#}")),
            }
        };
        Self(AssertUnwindSafe(Arc::new(move |stream| {
            start(stream).map(erase).boxed()
        })))
    }

    pub(crate) async fn start(&self, stream: DuplexStream) -> Started {
        (self.0.0)(stream).await
    }
}

impl Clone for Starter {
    fn clone(&self) -> Self {
        Self(AssertUnwindSafe(self.0.0.clone()))
    }
}

impl PartialEq for Starter {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0.0, &other.0.0)
    }
}

impl Eq for Starter {}
