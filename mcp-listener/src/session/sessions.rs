//! Opening, finding and ending sessions, and telling clients of changes.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use mcp_testkit_core::{LimitExceeded, RawJson, TransportKind, journal::Verbosity, model::Change};
use parking_lot::RwLock;
use tokio::{sync::Notify, time::Instant};

use super::{
    control::CallControl,
    not_found::NotFound,
    state::Session,
    subscriptions::{Subscriptions, announcement},
    tasks::Tasks,
    values::Values,
};
use crate::{
    output::ReplyChannel,
    shared::{Caller, Shared},
};

/// All clients that an endpoint knows: its open sessions, and the stateless subscriptions.
pub(crate) struct Sessions {
    shared: Arc<Shared>,
    by_id: RwLock<HashMap<Box<[u8]>, Arc<Session>>>,
    has_expiry_task: AtomicBool,
    /// The state that calls with no session share.
    sessionless_values: Values,
    not_found: NotFound,
    subscriptions: Subscriptions,
    subscribers_changed: Notify,
    tasks: Tasks,
}

struct IdleSession {
    since: Instant,
    session: Arc<Session>,
}

impl Sessions {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self {
            shared,
            by_id: RwLock::default(),
            has_expiry_task: AtomicBool::new(false),
            sessionless_values: Values::default(),
            not_found: NotFound::default(),
            subscriptions: Subscriptions::default(),
            subscribers_changed: Notify::new(),
            tasks: Tasks::default(),
        }
    }

    /// Opens a session. At the limit the longest idle ones make room, so it fails only if all are
    /// in use.
    pub(crate) fn open(
        self: &Arc<Self>,
        transport: TransportKind,
        caller: Option<&Caller>,
    ) -> Result<Arc<Session>, LimitExceeded> {
        let limits = &self.shared.options.limits;
        if self.count() >= limits.sessions() {
            // A tenth goes at a time, so that the search is not repeated for every new session.
            for idle in self.idle().iter().take(limits.sessions().div_ceil(10)) {
                self.end(&idle.session);
            }
        }
        let session = Arc::new(Session::new(self.shared.clone(), transport, caller));
        let mut by_id = self.by_id.write();
        limits.check_sessions(by_id.len() + 1)?;
        by_id.insert(session.id().as_bytes().into(), session.clone());
        drop(by_id);

        self.shared.log(
            Verbosity::Info,
            format_args!("a session began over {transport}"),
        );
        if transport == TransportKind::Http && !self.has_expiry_task.swap(true, Ordering::Relaxed) {
            self.shared.spawn(self.clone().expire_idle_sessions());
        }
        Ok(session)
    }

    pub(crate) fn get(&self, id: &[u8]) -> Option<Arc<Session>> {
        self.by_id.read().get(id).cloned()
    }

    /// The session that a request names, which this marks as used. One of another caller or another
    /// transport counts as unknown.
    pub(crate) fn find(
        &self,
        id: &[u8],
        transport: TransportKind,
        caller: Option<&Caller>,
    ) -> Option<Arc<Session>> {
        let session = self.get(id)?;
        if session.transport() != transport || !session.belongs_to(caller) {
            return None;
        }
        session.mark_used();
        Some(session)
    }

    pub(crate) fn count(&self) -> usize {
        self.by_id.read().len()
    }

    /// Whether `caller` has a session of Streamable HTTP.
    pub(crate) fn has_http_session(&self, caller: Option<&Caller>) -> bool {
        self.by_id
            .read()
            .values()
            .any(|session| session.transport() == TransportKind::Http && session.belongs_to(caller))
    }

    pub(crate) fn not_found(&self) -> &NotFound {
        &self.not_found
    }

    pub(crate) fn tasks(&self) -> &Tasks {
        &self.tasks
    }

    pub(crate) fn sessionless_values(&self) -> &Values {
        &self.sessionless_values
    }

    pub(crate) fn end(&self, session: &Session) {
        let removed = self.by_id.write().remove(session.id().as_bytes());
        if removed.is_some() {
            session.close();
            let transport = session.transport();
            self.shared.log(
                Verbosity::Info,
                format_args!("a session over {transport} ended"),
            );
        }
    }

    pub(crate) fn end_all(&self) {
        for session in self.all() {
            self.end(&session);
        }
    }

    fn all(&self) -> Vec<Arc<Session>> {
        self.by_id.read().values().cloned().collect()
    }

    /// The sessions that no client holds open, the longest idle first.
    fn idle(&self) -> Vec<IdleSession> {
        let mut idle = Vec::new();
        for session in self.all() {
            if let Some(since) = session.idle_since() {
                idle.push(IdleSession { since, session });
            }
        }
        idle.sort_by_key(|idle| idle.since);
        idle
    }

    async fn expire_idle_sessions(self: Arc<Self>) {
        let timeout = self.shared.options.session_timeout;
        loop {
            tokio::time::sleep((timeout / 4).max(Duration::from_millis(1))).await;
            for idle in self.idle() {
                if idle.since.elapsed() < timeout {
                    break;
                }
                self.end(&idle.session);
            }
        }
    }

    /// Announces a change in both eras, and gives the number of clients that it goes to.
    pub(crate) fn notify(&self, change: &Change) -> usize {
        let mut reached = 0;
        for subscription in self.subscriptions.wanting(change) {
            if subscription.announce(change) {
                reached += 1;
            }
        }
        for session in self.all() {
            if session.wants(change) {
                session.push(announcement(change, None));
                reached += 1;
            }
        }
        reached
    }

    /// Tells each client that was sent to `url` that its user has finished there.
    pub(crate) fn complete_elicitation(&self, url: &str) -> usize {
        self.all()
            .iter()
            .map(|session| session.complete_elicitation(url))
            .sum()
    }

    /// Waits until some client would hear of `change`.
    pub(crate) async fn wait_for_subscriber(&self, change: &Change) {
        loop {
            let changed = self.subscribers_changed.notified();
            if !self.subscriptions.wanting(change).is_empty()
                || self.all().iter().any(|session| session.wants(change))
            {
                return;
            }
            changed.await;
        }
    }

    /// Makes [`wait_for_subscriber`](Self::wait_for_subscriber) look again.
    pub(crate) fn note_new_subscriber(&self) {
        self.subscribers_changed.notify_waiters();
    }

    /// Serves the `subscriptions/listen` with this id until the client ends it.
    pub(crate) async fn serve_subscription(
        &self,
        id: RawJson,
        changes: Vec<Change>,
        channel: &ReplyChannel,
        control: &Arc<CallControl>,
    ) {
        if let Some(shared_channel) = channel.share_stream()
            && let Some(stream) = channel.current_stream()
        {
            self.subscriptions
                .open(id, changes, shared_channel, control.clone());
            self.note_new_subscriber();
            tokio::select! {
                () = control.cancelled() => {}
                () = stream.ended() => {}
            }
            self.subscriptions.remove(channel.exchange());
        }
        channel.close();
    }

    /// Whether this call is a subscription, which never ends by itself.
    pub(crate) fn is_subscription(&self, control: &Arc<CallControl>) -> bool {
        self.subscriptions.contains(control)
    }

    /// Tells every stateless subscriber that its subscription is over.
    pub(crate) fn complete_subscriptions(&self) {
        self.subscriptions.complete_all();
    }
}

/// Ends a session when its connection is dropped.
pub(crate) struct EndOnDrop {
    pub(crate) sessions: Arc<Sessions>,
    pub(crate) session: Arc<Session>,
}

impl Drop for EndOnDrop {
    fn drop(&mut self) {
        self.sessions.end(&self.session);
    }
}
