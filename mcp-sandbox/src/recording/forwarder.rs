//! The fallback responder that sends every call on to the real server, and may have it saved.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use mcp_testkit_client::Error;
use mcp_testkit_core::{
    Limits, RawJson, RpcError,
    json::{FileError, ObjectWriter},
    method,
    model::{Capabilities, Change},
};
use mcp_testkit_listener::{Call, Failure, Reply, Responder};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::timeout;

use super::{
    capabilities,
    forward::{ForwardedCall, RoundEnd, asks_for_task},
    list_kind::{self, ListKind},
    replies::Response,
    saver::{Ending, Saver},
    secrets::Secrets,
    upstream::{Pooled, Upstream, UpstreamPool},
    warnings::Warnings,
};

/// How many calls may wait for their client's answers. The oldest is dropped to make room.
const MAX_SUSPENDED_CALLS: usize = 1_000;
/// How long a call waits for the real server to accept a subscription, which some never do.
const SUBSCRIBE_TIMEOUT: Duration = Duration::from_secs(3);

/// The listener needs many workers, because a forwarded call holds one while the real server works.
pub(super) const WORKERS: usize = 10_000;

/// Answers a listener's calls from the real server, and records them if it has a saver.
pub(super) struct Forwarder {
    myself: Weak<Self>,
    upstreams: UpstreamPool,
    saver: Option<Arc<Saver>>,
    warnings: Arc<Warnings>,
    secrets: Arc<Secrets>,
    /// The calls that wait for an answer, by the id that their round state carries.
    suspended: Mutex<BTreeMap<u64, ForwardedCall>>,
    next_suspended_id: AtomicU64,
    /// Whether some call got no answer from the real server.
    has_lost_call: AtomicBool,
}

impl Forwarder {
    pub(super) fn new(
        upstreams: UpstreamPool,
        saver: Option<Arc<Saver>>,
        warnings: Arc<Warnings>,
        secrets: Arc<Secrets>,
    ) -> Arc<Self> {
        Arc::new_cyclic(|myself| Self {
            myself: myself.clone(),
            upstreams,
            saver,
            warnings,
            secrets,
            suspended: Mutex::default(),
            next_suspended_id: AtomicU64::default(),
            has_lost_call: AtomicBool::default(),
        })
    }

    pub(super) fn has_lost_call(&self) -> bool {
        self.has_lost_call.load(Ordering::Relaxed)
    }

    /// Saves the file for the last time, and closes the connections.
    pub(super) fn stop(&self, ending: Ending) -> Result<(), FileError> {
        self.suspended.lock().clear();
        // Saving comes first, since whoever has asked us to stop may not wait for long.
        let ending = if self.has_lost_call() {
            Ending::CutShort
        } else {
            ending
        };
        let saved = self
            .saver
            .as_ref()
            .map_or(Ok(()), |saver| saver.end(ending));
        self.upstreams.close();
        saved
    }

    async fn route(&self, call: &Call) -> Result<Reply, Error> {
        match call.method() {
            method::INITIALIZE | method::DISCOVER => {
                self.declare_what_the_server_would(call).await?;
                Ok(Reply::pass())
            }
            // These concern the client's own connection, so the listener answers them.
            method::PING | method::SET_LOG_LEVEL | method::UNSUBSCRIBE => Ok(Reply::pass()),
            // The tasks that the client knows are the listener's own.
            other if method::is_about_tasks(other) => Ok(Reply::pass()),
            method::SUBSCRIBE => {
                let changes = Vec::from_iter(call.name().map(Change::resource));
                self.subscribe_to_resources(changes, call).await?;
                Ok(Reply::pass())
            }
            method::LISTEN => {
                // The stream opens even if the real server refuses some of its changes.
                _ = self
                    .subscribe_to_resources(requested_changes(call), call)
                    .await;
                Ok(Reply::pass())
            }
            other => match ListKind::listed_by(other) {
                // With nothing to record, the catalog gives the lists, with the mocks' entries in them.
                Some(_) if self.saver.is_none() => Ok(Reply::pass()),
                Some(kind) => self.list(kind, call).await,
                None => self.forward(call).await,
            },
        }
    }

    /// A server may offer an extension only to a client that has it, so it is asked anew for such a
    /// client. Any other gets what the server declared at the start, without waiting for it.
    async fn declare_what_the_server_would(&self, call: &Call) -> Result<(), Error> {
        if capabilities::besides_questions(&declared_by(call)) != RawJson::EMPTY_OBJECT {
            let upstream = self.upstream_for(call).await?;
            call.declare(capabilities::passed_on(
                &upstream.client.server_capabilities(),
            ));
        }
        Ok(())
    }

    pub(super) async fn upstream_for(&self, call: &Call) -> Result<Arc<Upstream>, Error> {
        let declared = declared_by(call);
        match self.upstreams.get(&declared).await? {
            Pooled::Existing(upstream) => Ok(upstream),
            Pooled::New(upstream) => {
                self.warn_when_it_ends(&upstream);
                self.record_offers(&upstream, &declared).await;
                subscribe_to_lists(&upstream, call).await;
                Ok(upstream)
            }
        }
    }

    fn warn_when_it_ends(&self, upstream: &Arc<Upstream>) {
        let mut notifications = upstream.client.with_timeout(None).notifications();
        let (proxy, upstream) = (self.myself.clone(), Arc::downgrade(upstream));
        tokio::spawn(async move {
            while notifications.recv().await.is_ok() {}
            // A call on a connection that has ended fails at once, with the reason.
            if let Some(upstream) = upstream.upgrade()
                && let Err(reason) = upstream.client.ping().await
                && let Some(proxy) = proxy.upgrade()
                && !proxy.upstreams.is_closed()
            {
                let warning = format!(
                    "the real server is gone, and is connected anew for the next call: {reason}"
                );
                proxy.warnings.give(&warning);
            }
        });
    }

    /// Records what the server offers on a new connection, whether or not the client asks for it.
    async fn record_offers(&self, upstream: &Upstream, declared: &Capabilities) {
        let Some(saver) = &self.saver else {
            return;
        };
        let lists = list_kind::fetch_all(&upstream.client)
            .await
            .unwrap_or_default();
        let saved = saver.edit(|document| {
            document.add_client(declared, &self.secrets);
            document.describe_server(&upstream.client, &self.secrets);
            let lists = lists.iter();
            lists
                .map(|list| document.update_list(list.kind, &list.items, &self.secrets))
                .sum()
        });
        saved.await;
    }

    /// Has the real server announce the updates of the resources among `changes`. The listener
    /// keeps the client's own subscription.
    async fn subscribe_to_resources(
        &self,
        mut changes: Vec<Change>,
        call: &Call,
    ) -> Result<(), Error> {
        changes.retain(|change| matches!(change, Change::Resource(_)));
        let upstream = self.upstream_for(call).await?;
        let subscribed = timeout(SUBSCRIBE_TIMEOUT, upstream.subscribe(changes, call)).await;
        subscribed.unwrap_or(Ok(()))
    }

    async fn list(&self, kind: ListKind, call: &Call) -> Result<Reply, Error> {
        let upstream = self.upstream_for(call).await?;
        let items = kind.fetch(&upstream.client).await?;
        if let Some(saver) = &self.saver {
            saver
                .edit(|document| document.update_list(kind, &items, &self.secrets))
                .await;
        }
        let result = ObjectWriter::new().array(kind.list_key(), items).finish();
        Ok(Reply::result(result))
    }

    /// Runs one round of a call, and records the call if that round ends it.
    async fn forward(&self, call: &Call) -> Result<Reply, Error> {
        let mut forwarded = match call.round_state().as_ref().and_then(Value::as_u64) {
            Some(id) => self.resume(id)?,
            None if asks_for_task(call) && !call.is_in_task() => {
                return Ok(Reply::continue_in_task());
            }
            None => ForwardedCall::new(self.upstream_for(call).await?, call),
        };
        let (reply, response) = match forwarded.run_round(call).await {
            RoundEnd::Cancelled => return Ok(Reply::error(RpcError::internal("Cancelled"))),
            RoundEnd::Question { key, question } => {
                let id = self.suspend(forwarded);
                if call.is_in_task() {
                    self.drop_when_cancelled(id, call.clone());
                }
                return Ok(Reply::ask(&key, question).with_round_state(id));
            }
            RoundEnd::Task => {
                return Ok(Reply::continue_in_task().with_round_state(self.suspend(forwarded)));
            }
            RoundEnd::Response(Err(error @ Error::TaskCancelled(_))) => {
                return Ok(Reply::error(RpcError::internal(error.to_string())));
            }
            RoundEnd::Response(Ok(result)) => {
                let response = Response::from_result(&result);
                (Reply::result(response.json()), response)
            }
            RoundEnd::Response(Err(Error::Rpc(error))) => {
                let response = Response::Error(error.to_json());
                (Reply::error(error), response)
            }
            RoundEnd::Response(Err(error)) => return Err(error),
        };
        if let Some(saver) = &self.saver {
            // The reply is made first, so that the secrets which it reveals are masked in the request.
            let recorded = forwarded.transcript.to_reply(&response, &self.secrets);
            saver
                .add_call(call.method(), &forwarded.transcript.params, recorded)
                .await;
        }
        Ok(reply)
    }

    /// The real server's own error, or else one that says why there is no answer.
    pub(super) fn error_for_client(&self, error: Error, call: &Call) -> RpcError {
        if let Error::Rpc(error) = error {
            return error;
        }
        // A broken connection says nothing of the server's behaviour, so it is not recorded.
        self.has_lost_call.store(true, Ordering::Relaxed);
        let cause = self.secrets.masker().mask(&error.to_string());
        let (role, fate) = match self.saver {
            Some(_) => ("recorder", "is not recorded"),
            None => ("proxy", "has failed"),
        };
        let method = call.method();
        self.warnings.give(&format!(
            "a {method} {fate}, as the real server gave no answer: {cause}"
        ));
        RpcError::internal(format!(
            "The {role} got no answer from the real server: {cause}"
        ))
    }

    /// Keeps a call until its client answers, and gives the id that resumes it.
    fn suspend(&self, forwarded: ForwardedCall) -> u64 {
        let id = self.next_suspended_id.fetch_add(1, Ordering::Relaxed);
        let mut suspended = self.suspended.lock();
        let mut bytes: usize = suspended.values().map(|call| call.transcript.bytes()).sum();
        while (suspended.len() >= MAX_SUSPENDED_CALLS || bytes > Limits::default().backlog_bytes())
            && let Some((_, oldest)) = suspended.pop_first()
        {
            bytes -= oldest.transcript.bytes();
        }
        suspended.insert(id, forwarded);
        id
    }

    /// A task that is cancelled during a question has no further round, which would pass that on.
    fn drop_when_cancelled(&self, id: u64, call: Call) {
        let proxy = self.myself.clone();
        tokio::spawn(async move {
            call.cancelled().await;
            if let Some(proxy) = proxy.upgrade() {
                _ = proxy.resume(id);
            }
        });
    }

    fn resume(&self, id: u64) -> Result<ForwardedCall, Error> {
        self.suspended.lock().remove(&id).ok_or_else(|| {
            let message = "Invalid params: this call no longer waits for an answer";
            Error::Rpc(RpcError::invalid_params(message))
        })
    }
}

#[async_trait]
impl Responder for Forwarder {
    async fn respond(&self, call: Call) -> Result<Reply, Failure> {
        Ok(self
            .route(&call)
            .await
            .map_err(|error| self.error_for_client(error, &call))?)
    }
}

/// What the proxy declares to the real server for the client of `call`.
fn declared_by(call: &Call) -> Capabilities {
    let in_handshake = || {
        call.message()
            .params()?
            .get("capabilities")?
            .decode_small()
            .ok()
    };
    let declared = match call.method() {
        method::INITIALIZE => in_handshake().unwrap_or_default(),
        _ => call.client_capabilities(),
    };
    capabilities::passed_on(&declared)
}

/// Subscribes to each list whose changes the server says that it announces.
async fn subscribe_to_lists(upstream: &Upstream, call: &Call) {
    let offered = upstream.client.server_capabilities();
    let mut changes = Vec::new();
    for (capability, change) in [
        ("tools.listChanged", Change::Tools),
        ("resources.listChanged", Change::Resources),
        ("prompts.listChanged", Change::Prompts),
    ] {
        if offered.has(capability) {
            changes.push(change);
        }
    }
    _ = timeout(SUBSCRIBE_TIMEOUT, upstream.subscribe(changes, call)).await;
}

/// The changes that a stateless client asks to listen to.
fn requested_changes(call: &Call) -> Vec<Change> {
    let filter = call
        .message()
        .params()
        .and_then(|params| params.get("notifications"));
    let filter = filter.and_then(|filter| filter.decode_small::<Value>().ok());
    Change::from_filter(&filter.unwrap_or_default())
}
