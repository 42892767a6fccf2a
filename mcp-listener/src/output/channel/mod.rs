//! The way back to the client for one message. It works the same on every transport.
//!
//! This file builds a channel and tells what it can do, and `send` writes through it.

mod send;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use http::{HeaderMap, HeaderValue, Response, StatusCode};
use mcp_testkit_core::{
    Revision, TransportKind,
    journal::{Direction, Draft},
};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{
    batch::BatchResponses,
    body::{ResponseBody, http_response},
    outbox::Outbox,
};
use crate::shared::Shared;

/// Sends everything that answers one message of the client, and journals it.
pub(crate) struct ReplyChannel {
    shared: Arc<Shared>,
    transport: TransportKind,
    /// The journal's number for the message and its answers. It is 0 outside any request.
    exchange: u64,
    /// The revision, once admission has settled it.
    revision: Option<Revision>,
    accepts: Accepts,
    /// Whether the listener holds the TCP socket, as a reset needs.
    has_socket: bool,
    stderr: Stderr,
    /// Whether a fault will set the HTTP status, so that nothing else may.
    is_status_reserved: AtomicBool,
    slots: Mutex<ReplySlots>,
    /// The batch that the message is a member of. A member has no slots of its own.
    batch: Option<Arc<Batch>>,
}

/// The places that a reply can go to.
#[derive(Default)]
struct ReplySlots {
    /// Takes the HTTP response. It is `None` on stdio, and once the head has been sent.
    head: Option<oneshot::Sender<Response<ResponseBody>>>,
    /// The connection's stream. On Streamable HTTP it is the response's own, once that has begun.
    stream: Option<Arc<Outbox>>,
    /// The id of a session that this response opens.
    new_session_id: Option<HeaderValue>,
}

/// What the members of a batch share.
struct Batch {
    /// The channel of the whole frame.
    channel: ReplyChannel,
    responses: BatchResponses,
}

/// How the server reaches the standard error that its client reads.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stderr {
    Absent,
    /// It is this process's own.
    Own,
    /// A bridge has it, and writes a byte there for each [`BRIDGED_STDERR_BYTE`] of the stream.
    Bridged,
}

/// The byte that a bridge turns into output on its standard error. UTF-8 never has it.
#[doc(hidden)]
pub const BRIDGED_STDERR_BYTE: u8 = 0xff;

/// The kinds of response that a client can read.
#[derive(Clone, Copy)]
pub(crate) struct Accepts {
    pub(crate) json: bool,
    pub(crate) stream: bool,
}

impl Accepts {
    pub(crate) const BOTH: Self = Self {
        json: true,
        stream: true,
    };
}

/// The HTTP response that a [`ReplyChannel`] will send.
pub(crate) struct PendingResponse(oneshot::Receiver<Response<ResponseBody>>);

impl PendingResponse {
    /// Waits for the response head. It is a 503 if the endpoint stops in mid-call.
    pub(crate) async fn wait(&mut self) -> Response<ResponseBody> {
        (&mut self.0).await.unwrap_or_else(|_| {
            http_response(
                StatusCode::SERVICE_UNAVAILABLE,
                HeaderMap::new(),
                ResponseBody::empty(),
            )
        })
    }
}

impl ReplyChannel {
    fn new(shared: &Arc<Shared>, transport: TransportKind, exchange: u64) -> Self {
        Self {
            shared: shared.clone(),
            transport,
            exchange,
            revision: None,
            accepts: Accepts::BOTH,
            has_socket: false,
            stderr: Stderr::Absent,
            is_status_reserved: AtomicBool::new(false),
            slots: Mutex::default(),
            batch: None,
        }
    }

    /// A channel for a message that came in an HTTP POST.
    pub(crate) fn for_post(
        shared: &Arc<Shared>,
        transport: TransportKind,
        accepts: Accepts,
        has_socket: bool,
    ) -> (Self, PendingResponse) {
        let (head, response) = oneshot::channel();
        let mut channel = Self::new(shared, transport, shared.next_serial());
        channel.accepts = accepts;
        channel.has_socket = has_socket;
        channel.slots.get_mut().head = Some(head);
        (channel, PendingResponse(response))
    }

    /// A channel for a message that came as a line.
    pub(crate) fn for_line(shared: &Arc<Shared>, stream: Arc<Outbox>, stderr: Stderr) -> Self {
        let mut channel = Self::new(shared, TransportKind::Stdio, shared.next_serial());
        channel.stderr = stderr;
        channel.with_stream(stream)
    }

    /// A channel for messages that answer no request.
    pub(crate) fn for_push(
        shared: &Arc<Shared>,
        transport: TransportKind,
        stream: Arc<Outbox>,
    ) -> Self {
        Self::new(shared, transport, 0).with_stream(stream)
    }

    /// A channel for a call that has no client, as one that is read back from the journal. It
    /// cannot stream.
    pub(crate) fn to_nobody(shared: &Arc<Shared>, transport: TransportKind, exchange: u64) -> Self {
        let mut channel = Self::new(shared, transport, exchange);
        channel.accepts.stream = false;
        channel
    }

    /// Sends the messages on a stream that is already open.
    pub(crate) fn with_stream(mut self, stream: Arc<Outbox>) -> Self {
        self.slots.get_mut().stream = Some(stream);
        self
    }

    /// Opens the stream, and gives a second channel that writes to it in the same exchange.
    pub(crate) fn share_stream(&self) -> Option<Self> {
        let stream = self.open_stream(&Default::default())?;
        let mut channel = Self::new(&self.shared, self.transport, self.exchange);
        channel.revision = self.revision;
        Some(channel.with_stream(stream))
    }

    /// Turns the channel of a batch into one for each of its members.
    pub(crate) fn into_members(self, count: usize) -> impl Iterator<Item = Self> {
        let batch = Arc::new(Batch {
            channel: self,
            responses: BatchResponses::new(count),
        });
        (0..count).map(move |_| {
            let whole = &batch.channel;
            let mut member = Self::new(&whole.shared, whole.transport, whole.shared.next_serial());
            member.accepts.stream = whole.accepts.stream;
            member.batch = Some(batch.clone());
            member
        })
    }

    pub(crate) fn set_revision(&mut self, revision: Option<Revision>) {
        self.revision = revision;
    }

    /// Makes the response tell the client the id of its new session.
    pub(crate) fn announce_session(&mut self, id: &str) {
        self.slots.get_mut().new_session_id = id.try_into().ok();
    }

    /// Takes back [`announce_session`](Self::announce_session). False if there is nothing to take.
    pub(crate) fn withdraw_session(&self) -> bool {
        self.slots.lock().new_session_id.take().is_some()
    }

    /// Notes that the message is no request. On stdio it then gets nothing, not even a refusal.
    pub(crate) fn expect_no_response(&mut self) {
        if self.transport == TransportKind::Stdio {
            self.slots.get_mut().stream = None;
        }
    }

    /// Keeps HTTP+SSE from acknowledging the POST, because a fault will set its status.
    pub(crate) fn reserve_status(&self) {
        self.is_status_reserved.store(true, Ordering::SeqCst);
    }

    pub(crate) fn is_status_reserved(&self) -> bool {
        self.is_status_reserved.load(Ordering::SeqCst)
    }

    pub(crate) fn shared(&self) -> &Shared {
        &self.shared
    }

    pub(crate) fn transport(&self) -> TransportKind {
        self.transport
    }

    pub(crate) fn exchange(&self) -> u64 {
        self.exchange
    }

    pub(crate) fn has_socket(&self) -> bool {
        self.has_socket
    }

    pub(crate) fn stderr(&self) -> Stderr {
        self.stderr
    }

    pub(crate) fn is_in_batch(&self) -> bool {
        self.batch.is_some()
    }

    /// Whether messages can go out before the response.
    pub(crate) fn can_stream(&self) -> bool {
        let is_allowed =
            self.shared.options.has_http_streams || self.transport == TransportKind::Stdio;
        self.accepts.stream && is_allowed
    }

    /// Whether there is an HTTP response whose head has not been sent yet.
    pub(crate) fn can_set_status(&self) -> bool {
        self.slots.lock().head.is_some()
    }

    /// The stream that messages go to, if one is open.
    pub(crate) fn current_stream(&self) -> Option<Arc<Outbox>> {
        match &self.batch {
            Some(batch) => batch.channel.current_stream(),
            None => self.slots.lock().stream.clone(),
        }
    }

    /// Whether the client is too far behind in reading the stream.
    pub(crate) fn is_congested(&self) -> bool {
        self.current_stream().is_some_and(|stream| stream.is_full())
    }

    /// The beginning of a journal entry in this exchange.
    pub(crate) fn draft<'a>(&self, direction: Direction) -> Draft<'a> {
        let mut draft = Draft::new(direction, self.transport);
        draft.exchange = self.exchange;
        draft.revision = self.revision;
        draft
    }
}
