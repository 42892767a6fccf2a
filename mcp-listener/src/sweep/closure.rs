//! Running a Rust closure as the client.

use std::{fmt, panic::AssertUnwindSafe, sync::Arc, thread};

use async_trait::async_trait;
use futures_util::FutureExt;
use mcp_testkit_core::text;
use tokio::{runtime::Builder, sync::oneshot};

use super::client::{RunEnd, SweptClient};
use crate::host::Listener;

/// A closure, and the way to get its argument from the listener.
pub(super) struct ClosureClient<A, F> {
    pub(super) argument: fn(&Listener) -> A,
    pub(super) closure: Arc<F>,
}

#[async_trait]
impl<A, F, Fut, T, E> SweptClient for ClosureClient<A, F>
where
    A: Send + 'static,
    F: Fn(A) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<T, E>>,
    T: fmt::Debug,
    E: fmt::Display,
{
    /// Each run has a thread and a runtime of its own. So one that blocks stalls no other, and the
    /// tasks that it spawns end with it.
    async fn run(&self, server: &Listener) -> RunEnd {
        let (argument, closure) = ((self.argument)(server), self.closure.clone());
        let (report, ended) = oneshot::channel();
        let spawned = thread::Builder::new()
            .name("swept-client".to_owned())
            .spawn(move || run_on_own_runtime(async move { closure(argument).await }, report));
        if let Err(error) = spawned {
            return RunEnd::NotStarted(format!("no thread can be started: {error}"));
        }
        let lost = |_| RunEnd::Crashed("panicked while its result was read".to_owned());
        ended.await.unwrap_or_else(lost)
    }
}

/// Runs `client` until it ends, or until nobody waits for the `report`.
fn run_on_own_runtime<T: fmt::Debug, E: fmt::Display>(
    client: impl Future<Output = Result<T, E>>,
    mut report: oneshot::Sender<RunEnd>,
) {
    // It has a worker because `block_in_place` panics on a runtime that has none.
    let built = Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build();
    let runtime = match built {
        Ok(runtime) => runtime,
        Err(error) => {
            _ = report.send(RunEnd::NotStarted(format!(
                "no runtime can be started: {error}"
            )));
            return;
        }
    };
    let ended = runtime.block_on(async {
        tokio::select! {
            ended = AssertUnwindSafe(client).catch_unwind() => Some(ended),
            () = report.closed() => None,
        }
    });
    if let Some(ended) = ended {
        _ = report.send(match ended {
            Ok(Ok(output)) => RunEnd::Succeeded(format!("{output:?}")),
            Ok(Err(error)) => RunEnd::Failed(format!("failed: {error:#}")),
            Err(panic) => RunEnd::Crashed(format!("panicked: {}", text::panic_message(&*panic))),
        });
    }
    runtime.shutdown_background();
}
