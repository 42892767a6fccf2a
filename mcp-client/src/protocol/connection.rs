//! The parts of one connection, and its end.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, header};
use mcp_testkit_core::{
    Journal, Message, Revision, TransportKind, journal::Recorder, model::Answer, wire::headers,
};
use parking_lot::Mutex;

use super::{
    authorizer::Authorizer,
    background::{Background, COURTESY_TIMEOUT},
    calls::{Calls, RequestIds},
    current_session::CurrentSession,
    followed_tasks::FollowedTasks,
    judge::Judge,
    open_questions::OpenQuestions,
    pending::PendingCalls,
    raw_calls::RawCalls,
    session::Session,
    sink::Sink,
    subscribers::Subscribers,
    tools::ToolCache,
    wire::Wire,
};
use crate::{
    error::Error,
    hooks::Options,
    transport::{Incoming, ServerProcess, Transport},
};

/// What all attempts to reach one server have in common.
pub(super) struct Setup {
    pub(super) options: Options,
    /// What every HTTP request carries.
    pub(super) headers: HeaderMap,
    pub(super) authorizer: Option<Authorizer>,
    pub(super) recorder: Arc<Recorder>,
    pub(super) ids: RequestIds,
}

/// One connection to a server, which all clones of a client share. It only holds the parts, and
/// closes them together.
pub(crate) struct Connection {
    options: Options,
    wire: Wire,
    authorizer: Option<Authorizer>,
    current_session: CurrentSession,
    calls: Calls,
    raw_calls: RawCalls,
    open_questions: OpenQuestions,
    followed_tasks: FollowedTasks,
    /// The answer to `roots/list`, if the builder has set roots.
    roots: Mutex<Option<Answer>>,
    subscribers: Subscribers,
    tools: ToolCache,
    judge: Judge,
    background: Background,
    is_closing: AtomicBool,
}

impl Connection {
    /// A connection that has sent nothing yet.
    pub(super) fn new(setup: &Setup, transport: Box<dyn Transport>) -> Self {
        let options = setup.options.clone();
        let background = Background::on_current_runtime();
        let calls = Calls::new(setup.ids.clone(), background.clone());
        let wire = Wire::new(transport, &setup.headers, setup.recorder.clone());
        let revision = options.revision.unwrap_or(Revision::LATEST);
        Self {
            current_session: CurrentSession::new(Session::placeholder(revision, &wire)),
            judge: Judge::new(setup.recorder.clone(), calls.clone(), &options, wire.kind()),
            authorizer: setup.authorizer.clone(),
            raw_calls: RawCalls::default(),
            open_questions: OpenQuestions::default(),
            followed_tasks: FollowedTasks::default(),
            roots: Mutex::new(options.roots.clone()),
            subscribers: Subscribers::default(),
            tools: ToolCache::default(),
            is_closing: AtomicBool::new(false),
            options,
            wire,
            calls,
            background,
        }
    }

    pub(crate) fn options(&self) -> &Options {
        &self.options
    }

    pub(super) fn wire(&self) -> &Wire {
        &self.wire
    }

    pub(super) fn authorizer(&self) -> Option<&Authorizer> {
        self.authorizer.as_ref()
    }

    pub(super) fn current_session(&self) -> &CurrentSession {
        &self.current_session
    }

    pub(super) fn calls(&self) -> &Calls {
        &self.calls
    }

    pub(super) fn raw_calls(&self) -> &RawCalls {
        &self.raw_calls
    }

    pub(super) fn open_questions(&self) -> &OpenQuestions {
        &self.open_questions
    }

    pub(super) fn followed_tasks(&self) -> &FollowedTasks {
        &self.followed_tasks
    }

    pub(crate) fn roots(&self) -> &Mutex<Option<Answer>> {
        &self.roots
    }

    pub(super) fn subscribers(&self) -> &Subscribers {
        &self.subscribers
    }

    pub(super) fn tools(&self) -> &ToolCache {
        &self.tools
    }

    pub(crate) fn judge(&self) -> &Judge {
        &self.judge
    }

    pub(super) fn background(&self) -> &Background {
        &self.background
    }

    /// The session as it is now. It may have expired.
    pub(crate) fn session(&self) -> Arc<Session> {
        self.current_session.get()
    }

    pub(crate) fn transport_kind(&self) -> TransportKind {
        self.wire.kind()
    }

    pub(crate) fn process(&self) -> Option<ServerProcess> {
        self.wire.process()
    }

    pub(crate) fn recorder(&self) -> &Recorder {
        self.wire.recorder()
    }

    pub(crate) fn journal(&self) -> &Journal {
        self.wire.journal()
    }

    /// Sends to `sink` what `pick` finds in each notification, until the connection ends.
    pub(crate) fn forward_notifications<T: Send + 'static>(
        &self,
        sink: Sink<T>,
        pick: impl Fn(&Message) -> Option<T> + Send + 'static,
    ) {
        self.subscribers.add(sink, move |message, _| pick(message));
    }

    /// Records what the server sent, under the revision in use.
    pub(super) fn record_received(&self, exchange: u64, head: Option<&Incoming>, body: &Bytes) {
        let revision = self.current_session.revision();
        self.wire.record_received(revision, exchange, head, body);
    }

    /// The headers of a POST in `session`, with the current credentials.
    pub(super) async fn post_headers(&self, session: &Session) -> Result<HeaderMap, Error> {
        let mut headers = session.headers().clone();
        if let Some(authorizer) = &self.authorizer
            && let Some(mut authorization) = authorizer.current().await?
        {
            authorization.set_sensitive(true);
            headers.insert(header::AUTHORIZATION, authorization);
        }
        Ok(headers)
    }

    /// The headers of a GET or DELETE in `session`, with the current credentials.
    pub(super) async fn bodiless_headers(&self, session: &Session) -> Result<HeaderMap, Error> {
        let mut headers = self.post_headers(session).await?;
        headers.remove(header::CONTENT_TYPE);
        let event_stream = HeaderValue::from_static(headers::EVENT_STREAM);
        headers.insert(header::ACCEPT, event_stream);
        Ok(headers)
    }

    /// Whether the connection has ended, by our doing or the server's.
    pub(crate) fn is_closed(&self) -> bool {
        self.calls.read(PendingCalls::is_closed)
    }

    /// Whether we have begun to end it.
    pub(super) fn is_closing(&self) -> bool {
        self.is_closing.load(Ordering::Acquire)
    }

    /// Fails all calls with `error`, now and later, and ends all streams of events.
    pub(super) fn fail_all(&self, error: Error) {
        self.calls.update(|pending| pending.close(error.clone()));
        self.raw_calls.close(error);
        self.subscribers.close();
    }

    /// Ends the session, or lets the server's process exit, and waits for that.
    pub(crate) async fn close(&self) {
        self.followed_tasks.cancellations_sent().await;
        if self.begin_closing() {
            self.close_transport().await;
        }
        self.background.stop();
    }

    /// Closes without waiting. A process is killed, and a session's end is sent if the runtime
    /// lives long enough.
    pub(crate) fn abort(self: &Arc<Self>) {
        if self.begin_closing() && self.wire.kind() == TransportKind::Http {
            let connection = self.clone();
            self.background
                .spawn_detached(async move { connection.close_transport().await });
        }
        self.background.stop();
        self.wire.abort();
    }

    /// Fails the test with a panic of the user's code that nobody has been told of.
    pub(crate) fn verify_on_drop(&self) {
        // A second panic would abort the process.
        if self.options.verify_on_drop
            && !std::thread::panicking()
            && let Some(panic) = self.recorder().first_panic()
        {
            panic!("{panic}\nThis was checked when the client was dropped.");
        }
    }

    /// Fails all calls. Gives `true` the first time, so that the transport is closed only once.
    fn begin_closing(&self) -> bool {
        let was_closing = self.is_closing.swap(true, Ordering::AcqRel);
        self.fail_all(Error::client_closed());
        !was_closing
    }

    async fn close_transport(&self) {
        let close = async {
            if let Ok(headers) = self.bodiless_headers(&self.session()).await {
                self.wire.close(&headers).await;
            }
        };
        _ = tokio::time::timeout(COURTESY_TIMEOUT, close).await;
    }
}
