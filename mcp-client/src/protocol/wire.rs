//! The transport, with the journal of what goes over it.

use std::sync::Arc;

use bytes::Bytes;
use http::HeaderMap;
use mcp_testkit_core::{
    Journal, Revision, TransportKind,
    journal::{Direction, Draft, Recorder, Verbosity},
};

use crate::{
    error::{Error, HttpError},
    transport::{Incoming, ServerProcess, Transport},
};

/// The number in the journal of a message that belongs to no exchange.
pub(super) const NO_EXCHANGE: u64 = 0;

/// Sends bytes to the server, and writes both directions to the journal. It reads no message.
pub(super) struct Wire {
    transport: Box<dyn Transport>,
    kind: TransportKind,
    /// What every HTTP request carries. It is empty on stdio.
    headers: HeaderMap,
    recorder: Arc<Recorder>,
}

impl Wire {
    pub(super) fn new(
        transport: Box<dyn Transport>,
        headers: &HeaderMap,
        recorder: Arc<Recorder>,
    ) -> Self {
        let kind = transport.kind();
        let headers = if kind == TransportKind::Stdio {
            HeaderMap::new()
        } else {
            headers.clone()
        };
        Self {
            transport,
            kind,
            headers,
            recorder,
        }
    }

    pub(super) fn kind(&self) -> TransportKind {
        self.kind
    }

    /// Whether all responses come on one stream, rather than each in its own HTTP response.
    pub(super) fn has_shared_stream(&self) -> bool {
        self.kind != TransportKind::Http
    }

    /// Whether a request in `revision` repeats its method, name and some arguments in headers.
    pub(super) fn mirrors_in(&self, revision: Revision) -> bool {
        revision.is_stateless() && self.kind == TransportKind::Http
    }

    pub(super) fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    pub(super) fn recorder(&self) -> &Recorder {
        &self.recorder
    }

    pub(super) fn journal(&self) -> &Journal {
        self.recorder.journal()
    }

    /// Records a message and sends it.
    pub(super) async fn send(
        &self,
        revision: Revision,
        exchange: u64,
        message: Bytes,
        headers: &HeaderMap,
    ) -> Result<Incoming, Error> {
        let mut draft = Draft::new(Direction::ToServer, self.kind);
        draft.revision = Some(revision);
        draft.exchange = exchange;
        draft.headers = Some(headers);
        self.recorder.record(draft, &message);
        let incoming = self.transport.exchange(message, headers).await;
        incoming.map_err(Error::into_transport_error)
    }

    /// Records what the server sent. `head` has the HTTP status and headers that came with it.
    pub(super) fn record_received(
        &self,
        revision: Revision,
        exchange: u64,
        head: Option<&Incoming>,
        body: &Bytes,
    ) {
        let mut draft = Draft::new(Direction::ToClient, self.kind);
        draft.revision = Some(revision);
        draft.exchange = exchange;
        draft.status = head.and_then(Incoming::status);
        draft.headers = head.map(Incoming::headers);
        self.recorder.record(draft, body);
    }

    /// Asks for the stream of messages that belong to no request.
    pub(super) async fn listen(&self, headers: &HeaderMap) -> Result<Incoming, Error> {
        let stream = self.transport.listen(headers).await;
        stream
            .map_err(Error::into_transport_error)?
            .ok_or_else(|| Error::broken("the transport has no stream of its own"))
    }

    pub(super) async fn delete_session(&self, headers: &HeaderMap) -> Result<Incoming, Error> {
        let answer = self.transport.delete_session(headers).await?;
        answer.ok_or_else(|| Error::usage("this transport has no sessions"))
    }

    pub(super) fn process(&self) -> Option<ServerProcess> {
        self.transport.process()
    }

    pub(super) async fn close(&self, headers: &HeaderMap) {
        self.transport.close(headers).await;
    }

    pub(super) fn abort(&self) {
        self.transport.abort();
    }

    pub(super) fn log_error(&self, line: std::fmt::Arguments<'_>) {
        self.recorder.log(Verbosity::Error, line);
    }

    /// The error for an HTTP response that is no answer to what was sent.
    pub(super) fn http_error(&self, head: &Incoming, body: &[u8]) -> Error {
        let status = head.status().unwrap_or_default();
        let masker = self.journal().masker();
        Error::Http(HttpError::new(status, head.headers().clone(), body, masker))
    }

    /// `what` a timeout waited for, with anything the transport knows about the server's silence.
    pub(super) fn describe_wait(&self, what: &str) -> String {
        match self.transport.diagnosis() {
            Some(diagnosis) => format!("{what}; {diagnosis}"),
            None => what.to_owned(),
        }
    }
}
