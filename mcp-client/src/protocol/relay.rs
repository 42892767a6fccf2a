//! The server's side of a bridge: posts each of the client's messages, and passes on the replies.

use std::{collections::HashSet, sync::Arc};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, header};
use mcp_testkit_core::{
    Limits, Masker, Message, RawJson, Revision, RpcError,
    budget::Backlog,
    method,
    model::{Page, Tool},
    wire::{MessageKind, headers, meta},
};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::{
    background::COURTESY_TIMEOUT,
    encode,
    tools::{KnownTool, ToolCache},
};
use crate::{
    error::{Error, HttpError},
    hooks::Options,
    transport::{Streamable, Transport},
};

/// Makes work wait while half of the `backlog_bytes` limit is taken up by other work.
pub(super) struct Room {
    free_bytes: Arc<Semaphore>,
    all_bytes: u32,
}

impl Room {
    pub(super) fn new(limits: &Limits) -> Self {
        let all_bytes = (limits.backlog_bytes() / 2).min(Semaphore::MAX_PERMITS);
        let all_bytes = u32::try_from(all_bytes).unwrap_or(u32::MAX);
        Self {
            free_bytes: Arc::new(Semaphore::new(all_bytes as usize)),
            all_bytes,
        }
    }

    /// Waits until `bytes` are free, and takes them. More than there are take all.
    pub(super) async fn take(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        let bytes = u32::try_from(bytes).unwrap_or(u32::MAX).min(self.all_bytes);
        self.free_bytes.clone().acquire_many_owned(bytes).await.ok()
    }
}

/// Carries a stdio client's messages over Streamable HTTP, without judging them. It reads them only
/// to make the headers that HTTP needs.
pub(super) struct Relay {
    transport: Streamable,
    limits: Limits,
    masker: Masker,
    /// What every request carries. A handshake adds its revision and session id.
    headers: Mutex<HeaderMap>,
    tools: ToolCache,
    /// The ids of the client's requests that are neither answered nor cancelled.
    unanswered: Mutex<HashSet<RawJson>>,
    to_client: mpsc::Sender<Bytes>,
    /// A response whose length is known is read only when there is room for it.
    room_for_responses: Room,
    /// All that has been read and waits for the client, also from streams of unknown length.
    unread: Backlog,
}

impl Relay {
    pub(super) fn new(
        transport: Streamable,
        options: &Options,
        headers: HeaderMap,
        to_client: mpsc::Sender<Bytes>,
    ) -> Self {
        Self {
            transport,
            limits: options.limits.clone(),
            masker: options.masker.clone(),
            headers: Mutex::new(headers),
            tools: ToolCache::default(),
            unanswered: Mutex::default(),
            to_client,
            room_for_responses: Room::new(&options.limits),
            unread: Backlog::default(),
        }
    }

    /// Notes that the client waits for a response with this `id`.
    pub(super) fn expect_response(&self, id: RawJson) {
        self.unanswered.lock().insert(id);
    }

    /// Notes that the client no longer waits for `id`. Gives `true` if it did until now.
    pub(super) fn forget_request(&self, id: &RawJson) -> bool {
        self.unanswered.lock().remove(id)
    }

    /// Posts one `line`, which is `message` if it could be parsed. A request that gets no response
    /// is answered with an error that says why, as stdio has no status.
    pub(super) async fn forward(&self, line: Bytes, message: Option<&Message>) {
        if let Err(error) = self.exchange(line, message).await
            && let Some(id) = message.and_then(request_id)
            && self.forget_request(id)
        {
            let error = RpcError::internal(error.to_string());
            let response = Message::encode_error(Some(id), &error);
            _ = self.to_client.send(response.into_bytes()).await;
        }
    }

    /// Waits while the client leaves so many responses unread that no more can be fetched.
    pub(super) async fn wait_for_reader(&self) {
        drop(self.room_for_responses.take(1).await);
    }

    /// Passes on the session's optional GET stream, until it ends.
    pub(super) async fn forward_get_stream(&self) {
        let mut headers = self.headers.lock().clone();
        let event_stream = HeaderValue::from_static(headers::EVENT_STREAM);
        headers.insert(header::ACCEPT, event_stream);
        if let Ok(Some(mut stream)) = self.transport.listen(&headers).await
            && stream.is_stream()
        {
            while let Ok(Some(body)) = stream.next().await {
                _ = self.to_client.send(body).await;
            }
        }
    }

    /// Ends the session, if there is one.
    pub(super) async fn close(&self) {
        let headers = self.headers.lock().clone();
        _ = tokio::time::timeout(COURTESY_TIMEOUT, self.transport.close(&headers)).await;
    }

    /// Fails unless a response has been passed on.
    async fn exchange(&self, line: Bytes, sent: Option<&Message>) -> Result<(), Error> {
        let method = sent.and_then(Message::method);
        let is_handshake = method == Some(method::INITIALIZE);
        if is_handshake {
            // A new handshake must not name the session that it replaces.
            self.headers.lock().remove(headers::SESSION_ID);
        }
        let headers = self.headers_for(sent);
        let mut incoming = self.transport.exchange(line, &headers).await?;
        let status = incoming.status().unwrap_or_default();
        let mut is_answered = false;
        let length = incoming.headers().get(header::CONTENT_LENGTH);
        let _room = match length.and_then(|length| length.to_str().ok()?.parse().ok()) {
            Some(length) => self.room_for_responses.take(length).await,
            None => None,
        };
        while let Some(body) = incoming.next().await? {
            let _unread = self.unread.hold(body.len(), &self.limits)?;
            let received = Message::parse(body.clone(), &self.limits).ok();
            let received = received.as_ref();
            let has_our_id = received.is_some_and(|reply| reply.id() == sent.and_then(Message::id));
            if !incoming.is_success() && !has_our_id {
                let headers = incoming.headers().clone();
                return Err(Error::Http(HttpError::new(
                    status,
                    headers,
                    &body,
                    &self.masker,
                )));
            }
            match (method, received.and_then(Message::result)) {
                (Some(method::INITIALIZE), Some(result)) => {
                    self.learn_session(result, incoming.headers());
                }
                (Some(method::LIST_TOOLS), Some(result)) => self.learn_tools(result),
                _ => {}
            }
            // What we cannot parse counts as the response, and is the client's to judge.
            if received.is_none_or(|reply| reply.kind() == MessageKind::Response) {
                is_answered = true;
                if let Some(id) = sent.and_then(request_id) {
                    self.forget_request(id);
                }
            }
            _ = self.to_client.send(body).await;
            if is_handshake && is_answered {
                // Every later message waits for this one, and the server may never end the stream.
                break;
            }
        }
        if !is_answered {
            let why = format!("the server answered HTTP {status} with no response");
            return Err(Error::broken(why));
        }
        Ok(())
    }

    fn headers_for(&self, message: Option<&Message>) -> HeaderMap {
        let mut headers = self.headers.lock().clone();
        if let Some(message) = message
            && let Some(revision) = stateless_revision(message)
        {
            headers.insert(headers::PROTOCOL_VERSION, headers::encode_value(&revision));
            let method = message.method().unwrap_or_default();
            encode::mirror_in_headers(method, message.params(), Some(&self.tools), &mut headers);
        }
        headers
    }

    fn learn_session(&self, result: &RawJson, response_headers: &HeaderMap) {
        let mut headers = self.headers.lock();
        if let Some(version) = result.get("protocolVersion")
            && let Some(version) = version.string()
        {
            headers.insert(headers::PROTOCOL_VERSION, headers::encode_value(&version));
        }
        if let Some(id) = response_headers.get(headers::SESSION_ID) {
            headers.insert(headers::SESSION_ID, id.clone());
        }
    }

    fn learn_tools(&self, result: &RawJson) {
        let Ok(page) = result.decode_within::<Page<Tool>>(&self.limits) else {
            return;
        };
        let tools = page.into_items().into_iter().map(|tool| {
            let bytes = RawJson::from(tool.clone()).decoded_bytes();
            Arc::new(KnownTool::new(tool, bytes, Revision::LATEST))
        });
        self.tools.add(tools.collect(), false);
    }
}

/// The id of `message`, if it is a request.
pub(super) fn request_id(message: &Message) -> Option<&RawJson> {
    if message.kind() != MessageKind::Request {
        return None;
    }
    message.id()
}

/// The revision that `message` names, as only stateless ones do.
pub(super) fn stateless_revision(message: &Message) -> Option<String> {
    let own_meta = message.params()?.get("_meta")?;
    own_meta.get(meta::PROTOCOL_VERSION)?.decode().ok()
}
