//! A client's request while it is being served.

mod builder;
mod decoding;
mod history;
mod request;
mod rewrite;
mod round;
mod send;

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use http::HeaderMap;
use mcp_testkit_core::{
    Limits, Masker, Message, RawJson, Revision, TransportKind,
    json::ObjectWriter,
    model::{Answer, Capabilities, Change, Implementation, LogMessage, Progress},
};
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;

pub use builder::CallBuilder;
pub(crate) use request::Request;
pub(crate) use round::Round;

use crate::{
    output::{ReplyChannel, Style},
    reply::Reply,
    session::{CallControl, HeldTask, Session, SessionIdentity, Sessions},
    shared::{Caller, Shared},
};

/// A request from a client, as matchers, responders and interceptors see it. Cloning is cheap.
///
/// It looks the same in every revision and on every transport. [`CallBuilder`] makes one for a unit
/// test.
///
/// ```
/// use mcp_testkit_listener::{Call, Failure, Reply};
///
/// async fn greet(call: Call) -> Result<Reply, Failure> {
///     let name = call.argument("name").ok_or(Failure::tool("who are you?"))?;
///     call.progress(1.0, Some(1.0)).await;
///     Ok(Reply::text(format!("Hello, {name}")))
/// }
/// ```
#[derive(Clone)]
pub struct Call {
    inner: Arc<Inner>,
    rewritten: Option<Arc<Rewritten>>,
}

/// The request that an interceptor has put in place of the client's.
struct Rewritten {
    request: Request,
    arguments: OnceLock<Value>,
}

struct Inner {
    parts: CallParts,
    round: Mutex<Round>,
    /// The arguments, parsed when they are first needed.
    arguments: OnceLock<Value>,
    /// The task that it goes on in, after its client has had the response.
    task: Option<Arc<HeldTask>>,
}

/// What a call is made of.
pub(crate) struct CallParts {
    pub(crate) request: Request,
    pub(crate) revision: Revision,
    pub(crate) headers: HeaderMap,
    pub(crate) session: Option<Arc<Session>>,
    /// All clients of the endpoint, which a call can tell of a change.
    pub(crate) sessions: Arc<Sessions>,
    pub(crate) channel: ReplyChannel,
    pub(crate) control: Arc<CallControl>,
}

impl Call {
    /// The method, such as `tools/call`.
    pub fn method(&self) -> &str {
        self.request().method()
    }

    /// The name of the tool or prompt, the URI of the resource, or the id of the task.
    pub fn name(&self) -> Option<&str> {
        self.request().name.as_deref()
    }

    /// The listener's masker, for text about the call that may hold a secret.
    pub fn masker(&self) -> &Masker {
        self.shared().masker()
    }

    /// A variable of the resource template that the call's mock is for, percent-decoded.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.lock_round().variables.get(name).cloned()
    }

    /// The request as it arrived.
    pub fn message(&self) -> &Message {
        &self.request().message
    }

    /// The revision that the client speaks.
    pub fn revision(&self) -> Revision {
        self.inner.parts.revision
    }

    /// The transport that carried the call.
    pub fn transport(&self) -> TransportKind {
        self.reply_channel().transport()
    }

    /// One HTTP header of the request.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.inner.parts.headers.get(name)?.to_str().ok()
    }

    /// All HTTP headers of the request, with secrets masked.
    pub fn headers(&self) -> Vec<(String, String)> {
        let masker = self.shared().masker();
        let mut headers = Vec::new();
        for (name, value) in &self.inner.parts.headers {
            let value = String::from_utf8_lossy(value.as_bytes());
            headers.push((name.to_string(), masker.mask_named(name.as_str(), &value)));
        }
        headers
    }

    /// Who is calling, if an [`Authenticator`](crate::Authenticator) said so.
    pub fn caller(&self) -> Option<&Caller> {
        self.control().sender().caller.as_ref()
    }

    /// Who the client says it is.
    pub fn client_info(&self) -> Option<Implementation> {
        let in_request = self.request().meta.client_info.as_ref();
        let in_session = || self.session_identity()?.client_info.as_ref();
        in_request.or_else(in_session)?.decode_small().ok()
    }

    /// What the client says it can do.
    pub fn client_capabilities(&self) -> Capabilities {
        let in_request = self.request().meta.capabilities.as_ref();
        let in_session = || self.session_identity()?.capabilities.as_ref();
        let declared = in_request.or_else(in_session);
        declared
            .and_then(|declared| declared.decode_small().ok())
            .unwrap_or_default()
    }

    /// The session's id. An HTTP+SSE or stdio connection is one session; stateless HTTP has none.
    pub fn session_id(&self) -> Option<&str> {
        Some(&self.session_identity()?.id)
    }

    /// Uses the session's own `T`, which begins as its default. Calls that have no session share
    /// one `T` for the whole listener.
    pub fn session_state<T: Default + Send + 'static, R>(
        &self,
        use_state: impl FnOnce(&mut T) -> R,
    ) -> R {
        match self.session() {
            Some(session) => session.values().with(use_state),
            // The call was read back from the journal, and its session has ended since.
            None if self.session_id().is_some() => use_state(&mut T::default()),
            None => self.sessions().sessionless_values().with(use_state),
        }
    }

    /// The client's answer to the question that an earlier round asked under `key`.
    pub fn answer(&self, key: &str) -> Option<Answer> {
        self.lock_round().answers.get(key)?.decode().ok()
    }

    /// The value that an earlier round kept with
    /// [`Reply::with_round_state`](crate::Reply::with_round_state).
    pub fn round_state(&self) -> Option<Value> {
        self.lock_round().state.clone()
    }

    /// How many rounds of questions came before; 0 for a new call.
    pub fn round(&self) -> usize {
        self.lock_round().number
    }

    /// Whether an earlier reply to this call has asked for a task. That is so even where the client
    /// has none, and the call has stayed open instead.
    pub fn is_in_task(&self) -> bool {
        self.lock_round().is_in_task
    }

    /// Tells the client how far the call has come, if it asked to be told.
    pub async fn progress(&self, progress: f64, total: Option<f64>) {
        self.progress_with(Progress::new(progress, total)).await;
    }

    /// Like [`progress`](Self::progress), for a step that has a message or other fields. In a task,
    /// that message becomes the status message.
    pub async fn progress_with(&self, progress: Progress) {
        self.report_progress(progress, &Style::default()).await;
    }

    /// Sends a log message, if it is severe enough for the client.
    pub async fn log(&self, message: LogMessage) {
        self.send_log(message, &Style::default()).await;
    }

    /// Has the built-in answer to this `initialize` or `server/discover` declare `capabilities`.
    /// A fallback or an interceptor calls it before it passes the call on.
    pub fn declare(&self, capabilities: Capabilities) {
        self.lock_round().declared = Some(Box::new(capabilities));
    }

    /// Announces a change to every client that subscribed to it.
    pub fn notify(&self, change: &Change) {
        self.sessions().notify(change);
    }

    /// Whether the client has given up on the call.
    pub fn is_cancelled(&self) -> bool {
        self.control().is_cancelled()
    }

    /// Waits until the client gives up on the call, or its session ends; in a task, until that is
    /// cancelled. A responder that is still running five seconds later is dropped.
    pub async fn cancelled(&self) {
        self.control().cancelled().await;
    }
}

impl Call {
    pub(crate) fn new(parts: CallParts) -> Self {
        Self::within(parts, None)
    }

    fn within(parts: CallParts, task: Option<Arc<HeldTask>>) -> Self {
        let inner = Inner {
            parts,
            task,
            round: Mutex::default(),
            arguments: OnceLock::new(),
        };
        Self {
            inner: Arc::new(inner),
            rewritten: None,
        }
    }

    /// The same call as it goes on in `task`. Its connection and its session no longer cancel it.
    pub(crate) fn continued_in(&self, task: &Arc<HeldTask>, shared: &Arc<Shared>) -> Self {
        let own = &self.inner.parts;
        let parts = CallParts {
            request: Request::read(own.request.message.clone()),
            revision: own.revision,
            headers: own.headers.clone(),
            session: own.session.clone(),
            sessions: own.sessions.clone(),
            channel: ReplyChannel::to_nobody(shared, self.transport(), own.channel.exchange()),
            control: task.control().clone(),
        };
        let call = Self::within(parts, Some(task.clone()));
        *call.lock_round() = Round {
            is_in_task: true,
            ..self.lock_round().clone()
        };
        call
    }

    pub(crate) fn task(&self) -> Option<&HeldTask> {
        self.inner.task.as_deref()
    }

    pub(crate) fn request(&self) -> &Request {
        match &self.rewritten {
            Some(rewritten) => &rewritten.request,
            None => &self.inner.parts.request,
        }
    }

    pub(crate) fn reply_channel(&self) -> &ReplyChannel {
        &self.inner.parts.channel
    }

    pub(crate) fn control(&self) -> &Arc<CallControl> {
        &self.inner.parts.control
    }

    pub(crate) fn shared(&self) -> &Shared {
        self.reply_channel().shared()
    }

    pub(crate) fn sessions(&self) -> &Sessions {
        &self.inner.parts.sessions
    }

    pub(crate) fn session(&self) -> Option<&Arc<Session>> {
        self.inner.parts.session.as_ref()
    }

    /// The session, unless the call is a stateless one that only shares its connection.
    pub(crate) fn handshake_session(&self) -> Option<&Arc<Session>> {
        if self.revision().is_stateless() {
            None
        } else {
            self.session()
        }
    }

    fn session_identity(&self) -> Option<&SessionIdentity> {
        self.control().sender().session.as_deref()
    }

    /// The id to answer. It is null for a notification.
    pub(crate) fn id(&self) -> RawJson {
        self.request().id().cloned().unwrap_or(RawJson::NULL)
    }

    pub(crate) fn is_notification(&self) -> bool {
        self.request().is_notification()
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.shared().options.limits
    }

    pub(crate) fn lock_round(&self) -> MutexGuard<'_, Round> {
        self.inner.round.lock()
    }

    /// Whether the client has answered every question of `reply`.
    pub(crate) fn has_answers_for(&self, reply: &Reply) -> bool {
        reply
            .all_questions()
            .all(|(key, _)| self.lock_round().answers.contains_key(key))
    }

    /// The call as one line of a message: its method, name and arguments, masked.
    pub(crate) fn describe(&self) -> String {
        let excerpt = |text: &str| self.shared().masker().excerpt(text.as_bytes(), 300);
        let mut parts = vec![excerpt(self.method())];
        let details = if let Some(name) = self.name() {
            parts.push(excerpt(name));
            self.request().arguments.clone()
        } else {
            ObjectWriter::new()
                .extend_without(&self.request().params, &["_meta"])
                .finish()
        };
        if details != RawJson::EMPTY_OBJECT {
            parts.push(excerpt(details.as_str()));
        }
        parts.join(" ")
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Call({})", self.describe())
    }
}
