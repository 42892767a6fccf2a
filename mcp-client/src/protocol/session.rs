//! What the client and the server have agreed on.

use std::{
    collections::HashMap,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use http::{HeaderMap, HeaderValue};
use mcp_testkit_core::{
    RawJson, Revision, TransportKind,
    json::ObjectWriter,
    method::{self, Method, Sender},
    model::{Capabilities, Implementation},
    wire::{headers, meta},
};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::wire::Wire;
use crate::hooks::{Options, remove_tasks_extension};

/// How long a new session's calls wait for its GET stream, which the server may never answer.
const STREAM_HEAD_START: Duration = Duration::from_millis(250);

/// How many streams of events want one resource. Its lock is held while the server is told of a
/// change, so that subscribing and unsubscribing cannot overtake each other.
pub(super) type SubscriberCount = Arc<tokio::sync::Mutex<usize>>;

/// How many headers a request usually adds to those of its session.
const HEADERS_ADDED_BY_A_REQUEST: usize = 4;

/// A revision, what each request carries in it, and what the server has said of itself.
///
/// The stateless era has no session on the wire, but its requests need the same facts.
pub(crate) struct Session {
    revision: Revision,
    headers: HeaderMap,
    /// The `_meta` of a stateless request.
    meta: Option<RawJson>,
    /// The same without the tasks extension, if `meta` declares that.
    meta_without_tasks: Option<RawJson>,
    /// Whether the server lets its client ask for a task, as only 2025-11-25 has it.
    offers_core_tasks: bool,
    /// A proposal is what the client sends while it negotiates. The server has not agreed to it.
    is_proposal: bool,
    server_info: Option<Implementation>,
    /// `None` if the server's capabilities could not be read.
    capabilities: Option<Capabilities>,
    /// The methods whose capability the server did not declare, each with that capability.
    undeclared_methods: Vec<(&'static str, &'static str)>,
    instructions: Option<String>,
    /// Cancelled when the server has forgotten the session.
    expired: CancellationToken,
    get_stream: GetStream,
    resource_subscribers: Mutex<HashMap<String, SubscriberCount>>,
}

impl Session {
    /// What a connection has before it negotiates.
    pub(super) fn placeholder(revision: Revision, wire: &Wire) -> Self {
        Self {
            revision,
            headers: wire.headers().clone(),
            meta: None,
            meta_without_tasks: None,
            offers_core_tasks: false,
            is_proposal: true,
            server_info: None,
            capabilities: None,
            undeclared_methods: Vec::new(),
            instructions: None,
            expired: CancellationToken::new(),
            get_stream: GetStream::default(),
            resource_subscribers: Mutex::default(),
        }
    }

    /// What the request that proposes `revision` is sent in.
    pub(super) fn proposal(revision: Revision, wire: &Wire, options: &Options) -> Self {
        let mut session = Self::placeholder(revision, wire);
        if revision.is_stateless() {
            let mut capabilities = options.capabilities_in(revision);
            let version = options
                .offered_version
                .as_deref()
                .unwrap_or(revision.as_str());
            let meta = |capabilities: &Value| {
                ObjectWriter::new()
                    .string(meta::PROTOCOL_VERSION, version)
                    .raw(meta::CLIENT_INFO, &options.info.clone().into())
                    .raw(meta::CLIENT_CAPABILITIES, &capabilities.into())
                    .finish()
            };
            session.meta = Some(meta(&capabilities));
            if remove_tasks_extension(&mut capabilities) {
                session.meta_without_tasks = Some(meta(&capabilities));
            }
            session.add_revision_header(wire);
        }
        session
    }

    /// The session that the server agreed to in `result`, of `initialize` or `server/discover`.
    pub(super) fn agreed(
        revision: Revision,
        wire: &Wire,
        options: &Options,
        result: &RawJson,
    ) -> Self {
        let mut session = Self::proposal(revision, wire, options);
        session.is_proposal = false;
        session.add_revision_header(wire);
        session.server_info = server_info_in(result);
        if let Some(capabilities) = result.get("capabilities") {
            session.capabilities = capabilities.decode_small().ok();
        }
        session.offers_core_tasks = revision.has_core_tasks()
            && session
                .capabilities()
                .is_some_and(|it| it.has_tasks(revision));
        for known in method::ALL {
            if let Some(capability) = server_capability_for(known, revision)
                && session.lacks_capability(capability)
            {
                session.undeclared_methods.push((known.name, capability));
            }
        }
        if let Some(instructions) = result.get("instructions") {
            session.instructions = instructions.decode().ok();
        }
        session
    }

    /// Adds the version header, unless the user has set one of their own.
    fn add_revision_header(&mut self, wire: &Wire) {
        if wire.kind() != TransportKind::Stdio {
            self.headers
                .entry(headers::PROTOCOL_VERSION)
                .or_insert(HeaderValue::from_static(self.revision.as_str()));
            // Each request clones the map, and then need not grow its table. Callgrind shows that in
            // the `clients` benchmark.
            _ = self.headers.try_reserve(HEADERS_ADDED_BY_A_REQUEST);
        }
    }

    pub(super) fn set_id(&mut self, id: HeaderValue) {
        self.headers.insert(headers::SESSION_ID, id);
    }

    pub(crate) fn id(&self) -> Option<&HeaderValue> {
        self.headers.get(headers::SESSION_ID)
    }

    pub(crate) fn revision(&self) -> Revision {
        self.revision
    }

    pub(super) fn is_stateless(&self) -> bool {
        self.revision.is_stateless()
    }

    pub(super) fn is_proposal(&self) -> bool {
        self.is_proposal
    }

    pub(super) fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    pub(super) fn meta(&self, refuses_tasks: bool) -> Option<&RawJson> {
        match &self.meta_without_tasks {
            Some(meta) if refuses_tasks => Some(meta),
            _ => self.meta.as_ref(),
        }
    }

    /// Whether its requests declare the tasks extension.
    pub(super) fn declares_tasks(&self) -> bool {
        self.meta_without_tasks.is_some()
    }

    pub(super) fn offers_core_tasks(&self) -> bool {
        self.offers_core_tasks
    }

    pub(crate) fn server_info(&self) -> Option<&Implementation> {
        self.server_info.as_ref()
    }

    pub(crate) fn capabilities(&self) -> Option<&Capabilities> {
        self.capabilities.as_ref()
    }

    /// Whether it is certain that the server did not declare `capability`.
    pub(super) fn lacks_capability(&self, capability: &str) -> bool {
        self.capabilities()
            .is_some_and(|declared| !declared.has(capability))
    }

    /// The capability that a server needs to serve or send `method`, if it did not declare it.
    pub(super) fn undeclared_capability_for(&self, method: &str) -> Option<&'static str> {
        let mut undeclared = self.undeclared_methods.iter();
        let (_, capability) = undeclared.find(|(name, _)| *name == method)?;
        Some(capability)
    }

    pub(crate) fn instructions(&self) -> Option<&str> {
        self.instructions.as_deref()
    }

    pub(super) fn get_stream(&self) -> &GetStream {
        &self.get_stream
    }

    /// Marks that the server has forgotten the session.
    pub(super) fn expire(&self) {
        self.expired.cancel();
    }

    pub(super) fn is_expired(&self) -> bool {
        self.expired.is_cancelled()
    }

    /// Runs `work`, but drops it if the session expires first.
    pub(super) async fn until_expired(&self, work: impl Future<Output = ()>) {
        self.expired.run_until_cancelled(work).await;
    }

    /// The count for the resource `uri`. It is kept for as long as anyone holds it.
    pub(super) fn subscriber_count(&self, uri: &str) -> SubscriberCount {
        let mut counts = self.resource_subscribers.lock();
        counts.retain(|_, count| Arc::strong_count(count) > 1);
        counts.entry(uri.to_owned()).or_default().clone()
    }
}

/// The capability that a server of `revision` declares if it serves or sends the method `known`.
fn server_capability_for(known: &Method, revision: Revision) -> Option<&'static str> {
    if !known.is_in(revision) {
        return None;
    }
    match known.name {
        method::SUBSCRIBE => Some("resources.subscribe"),
        method::TOOLS_CHANGED => Some("tools.listChanged"),
        method::PROMPTS_CHANGED => Some("prompts.listChanged"),
        method::RESOURCES_CHANGED => Some("resources.listChanged"),
        method::LOG_MESSAGE => known.capability,
        // The first revision has the method, but no capability for it.
        method::COMPLETE if revision == Revision::V2024_11_05 => None,
        _ if known.sender == Sender::Client && !known.is_notification() => known.capability,
        _ => None,
    }
}

/// Who the server says it is, in the result of `initialize` or `server/discover`.
fn server_info_in(result: &RawJson) -> Option<Implementation> {
    let in_meta = result
        .get("_meta")
        .and_then(|own| own.get(meta::SERVER_INFO));
    in_meta.or(result.get("serverInfo"))?.decode_small().ok()
}

/// How far a session's optional GET stream has come. That stream carries the messages of
/// Streamable HTTP that belong to no request.
#[derive(Default)]
pub(super) struct GetStream {
    requested_at: OnceLock<Instant>,
    /// Cancelled once the stream is open, or is known not to exist.
    decided: CancellationToken,
    was_opened: AtomicBool,
}

impl GetStream {
    pub(super) fn mark_requested(&self) {
        self.requested_at.get_or_init(Instant::now);
    }

    /// Marks that the stream is open, or that there will be none.
    pub(super) fn mark_decided(&self) {
        self.decided.cancel();
    }

    pub(super) fn mark_open(&self) {
        self.was_opened.store(true, Ordering::Release);
        self.mark_decided();
    }

    /// Whether it is known that there is no such stream, and never was.
    pub(super) fn is_absent(&self) -> bool {
        self.is_decided() && !self.was_opened.load(Ordering::Acquire)
    }

    pub(super) fn is_decided(&self) -> bool {
        self.decided.is_cancelled()
    }

    pub(super) async fn decided(&self) {
        self.decided.cancelled().await;
    }

    /// Gives a stream that was just requested a moment to open. Many servers put a call's
    /// questions on it, and drop them if it is not open.
    pub(super) async fn give_head_start(&self) {
        if let Some(&requested_at) = self.requested_at.get()
            && !self.is_decided()
        {
            let end = requested_at + STREAM_HEAD_START;
            _ = Box::pin(tokio::time::timeout_at(end, self.decided())).await;
        }
    }
}
