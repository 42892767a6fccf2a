//! The proxy's connections to the real server.
//!
//! A server may list and do other things for a client that can answer questions, or that has an
//! extension. So there is one connection for each such set that the proxy's own clients declare.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use mcp_testkit_client::{Client, ClientBuilder, Error, Events, Target};
use mcp_testkit_core::{
    RpcError,
    json::Comparison,
    model::{Answer, Capabilities, Change, LogLevel, LogMessage, Question, QuestionKind, Task},
};
use mcp_testkit_listener::Call;
use parking_lot::Mutex;
use serde_json::json;
use tokio::{
    runtime::Handle,
    sync::{Mutex as AsyncMutex, mpsc, oneshot},
    task::JoinSet,
};

use super::capabilities;

/// How many changes one connection subscribes to.
const MAX_SUBSCRIPTIONS: usize = 10_000;
/// How many connections there may be. Each may be a process.
const MAX_CONNECTIONS: usize = 32;
/// Closing a connection takes at most three seconds, if its runtime is running.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(4);

/// What tells connections apart: the kinds of question that they declare, and all else that they do.
type PoolKey = (Vec<QuestionKind>, String);

/// A question of the real server, and the channel for its answer.
pub(super) struct PendingQuestion {
    pub(super) question: Question,
    pub(super) answer: oneshot::Sender<Result<Answer, RpcError>>,
}

/// Opens and keeps the connections.
pub(super) struct UpstreamPool {
    builder: ClientBuilder,
    target: Target,
    /// This is held while connecting, so that racing calls start only one server.
    connecting: AsyncMutex<()>,
    /// This is `None` once the recording has stopped.
    open: Mutex<Option<HashMap<PoolKey, Arc<Upstream>>>>,
}

/// A connection from the pool.
pub(super) enum Pooled {
    Existing(Arc<Upstream>),
    New(Arc<Upstream>),
}

/// One connection to the real server.
pub(super) struct Upstream {
    pub(super) client: Client,
    /// The runtime that the connection lives on.
    runtime: Handle,
    /// The server's log messages that are no call's own. One running call at a time relays them.
    logs: AsyncMutex<Option<Events<LogMessage>>>,
    /// Takes the questions that reached a call which is itself waiting for an answer. Any running
    /// call may put them to its client.
    pub(super) shared_question_sender: mpsc::UnboundedSender<PendingQuestion>,
    shared_questions: AsyncMutex<mpsc::UnboundedReceiver<PendingQuestion>>,
    subscriptions: Mutex<HashSet<Change>>,
}

/// Connects as a client that declares these capabilities, and that has tasks.
pub(crate) async fn connect(
    builder: &ClientBuilder,
    target: &Target,
    declared: &Capabilities,
) -> Result<Client, Error> {
    let builder = builder
        .clone()
        .capabilities(declared.clone())
        .extension(Task::EXTENSION, json!({}));
    Box::pin(builder.connect(target.clone())).await
}

impl UpstreamPool {
    pub(super) fn new(builder: ClientBuilder, target: Target) -> Self {
        Self {
            builder,
            target,
            connecting: AsyncMutex::default(),
            open: Mutex::new(Some(HashMap::new())),
        }
    }

    /// The connection that suits a client which has `declared` this.
    pub(super) async fn get(&self, declared: &Capabilities) -> Result<Pooled, Error> {
        let mut kinds = QuestionKind::ALL.to_vec();
        kinds.retain(|kind| declared.has(kind.capability()));
        let others = Comparison::exact().canonical(&capabilities::besides_questions(declared));
        let key = (kinds, others);
        if let Some(upstream) = self.find(&key) {
            return Ok(Pooled::Existing(upstream));
        }
        let _connecting = self.connecting.lock().await;
        // Another call may have connected while this one waited for the lock.
        if let Some(upstream) = self.find(&key) {
            return Ok(Pooled::Existing(upstream));
        }
        let is_full =
            |open: &HashMap<_, _>| open.len() >= MAX_CONNECTIONS && !open.contains_key(&key);
        if self.open.lock().as_ref().is_none_or(is_full) {
            return Err(Error::usage(format_args!(
                "the recording has ended, or its clients declare more than {MAX_CONNECTIONS} sets of capabilities"
            )));
        }
        let client = connect(&self.builder, &self.target, declared).await?;
        let upstream = Arc::new(Upstream::new(client).await);
        if let Some(open) = self.open.lock().as_mut() {
            open.insert(key, upstream.clone());
        }
        Ok(Pooled::New(upstream))
    }

    fn find(&self, key: &PoolKey) -> Option<Arc<Upstream>> {
        let open = self.open.lock();
        let upstream = open.as_ref()?.get(key)?;
        if upstream.client.is_closed() {
            return None;
        }
        Some(upstream.clone())
    }

    pub(super) fn is_closed(&self) -> bool {
        self.open.lock().is_none()
    }

    /// Ends each session and lets each process exit, and blocks until that is done.
    pub(super) fn close(&self) {
        let open = self.open.lock().take().unwrap_or_default();
        let Some(runtime) = open
            .values()
            .next()
            .map(|upstream| upstream.runtime.clone())
        else {
            return;
        };
        let (done, is_done) = std::sync::mpsc::channel::<()>();
        runtime.spawn(async move {
            let closing = open
                .into_values()
                .map(|upstream| async move { upstream.client.close().await });
            JoinSet::from_iter(closing).join_all().await;
            drop(done);
        });
        // Blocking the runtime that does the closing would only delay it.
        if !Handle::try_current().is_ok_and(|current| current.id() == runtime.id()) {
            _ = is_done.recv_timeout(CLOSE_TIMEOUT);
        }
    }
}

impl Upstream {
    async fn new(client: Client) -> Self {
        let logs = if client.server_capabilities().has("logging") {
            client.logs(LogLevel::Debug).await.ok()
        } else {
            None
        };
        let (shared_question_sender, shared_questions) = mpsc::unbounded_channel();
        Self {
            client,
            runtime: Handle::current(),
            logs: AsyncMutex::new(logs),
            shared_question_sender,
            shared_questions: AsyncMutex::new(shared_questions),
            subscriptions: Mutex::default(),
        }
    }

    /// Waits for a log message. Gives `None` if no more will come.
    pub(super) async fn next_log(&self) -> Option<LogMessage> {
        self.logs.lock().await.as_mut()?.recv().await.ok()
    }

    /// Takes the log messages that have come, unless another call is waiting for them.
    pub(super) fn drain_logs(&self) -> Vec<LogMessage> {
        if let Ok(mut logs) = self.logs.try_lock()
            && let Some(logs) = logs.as_mut()
        {
            return logs.drain();
        }
        Vec::new()
    }

    pub(super) async fn next_shared_question(&self) -> Option<PendingQuestion> {
        self.shared_questions.lock().await.recv().await
    }

    /// Passes these changes on to the proxy's subscribers from now on.
    pub(super) async fn subscribe(
        &self,
        mut changes: Vec<Change>,
        call: &Call,
    ) -> Result<(), Error> {
        {
            let subscribed = self.subscriptions.lock();
            changes.retain(|change| !subscribed.contains(change));
            changes.truncate(MAX_SUBSCRIPTIONS.saturating_sub(subscribed.len()));
        }
        if changes.is_empty() {
            return Ok(());
        }
        let mut events = self
            .client
            .with_timeout(None)
            .subscribe(changes.clone())
            .await?;
        self.subscriptions.lock().extend(changes);
        let call = call.clone();
        tokio::spawn(async move {
            while let Ok(change) = events.recv().await {
                call.notify(&change);
            }
        });
        Ok(())
    }
}
