//! What a transport gives back to the client.

use std::{fmt, time::Duration};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream::BoxStream};
use http::{HeaderMap, StatusCode};
use mcp_testkit_core::wire::SseReader;

use crate::error::Error;

/// The event in which HTTP+SSE says where messages are to be posted.
pub(super) const ENDPOINT_EVENT: &str = "endpoint";

type EventReader = SseReader<hyper::body::Incoming>;

/// What comes back from a server: messages, and a status and headers where the transport has them.
pub struct Incoming {
    status: Option<StatusCode>,
    headers: HeaderMap,
    source: Source,
    edit: Option<Box<dyn FnMut(Bytes) -> Bytes + Send>>,
}

/// Where the messages come from.
enum Source {
    /// At most one, which is already here.
    One(Option<Bytes>),
    Events(Box<Events>),
    Stream(BoxStream<'static, Result<Bytes, Error>>),
}

/// An HTTP body of server-sent events.
struct Events {
    reader: EventReader,
    endpoint: Endpoint,
}

/// What an `endpoint` event means in a stream.
#[derive(PartialEq)]
enum Endpoint {
    /// It shows that the server speaks another transport than we thought. None has come.
    Unexpected,
    /// Such an unexpected one has come.
    Announced,
    /// This is the stream of HTTP+SSE, which may repeat its announcement.
    Ignored,
}

impl Incoming {
    /// Has no message, as the reply to a notification has none.
    pub fn empty() -> Self {
        Self::new(Source::One(None))
    }

    /// Has one message.
    pub fn message(message: impl Into<Bytes>) -> Self {
        let message = message.into();
        if message.is_empty() {
            return Self::empty();
        }
        Self::new(Source::One(Some(message)))
    }

    /// Has messages as they come, from any `Stream` of the `futures` crates.
    pub fn stream(messages: impl Stream<Item = Result<Bytes, Error>> + Send + 'static) -> Self {
        Self::new(Source::Stream(messages.boxed()))
    }

    /// Adds an HTTP status and headers.
    #[must_use]
    pub fn with_head(self, status: StatusCode, headers: HeaderMap) -> Self {
        Self {
            status: Some(status),
            headers,
            ..self
        }
    }

    /// Passes each message through `edit` as it is read. The head and the means to resume a stream
    /// stay, so this is how a wrapping transport sees or changes what comes back.
    #[must_use]
    pub fn map_messages(mut self, mut edit: impl FnMut(Bytes) -> Bytes + Send + 'static) -> Self {
        self.edit = Some(match self.edit.take() {
            Some(mut earlier) => Box::new(move |message| edit(earlier(message))),
            None => Box::new(edit),
        });
        self
    }

    pub(super) fn events(reader: EventReader) -> Self {
        let endpoint = Endpoint::Unexpected;
        Self::new(Source::Events(Box::new(Events { reader, endpoint })))
    }

    fn new(source: Source) -> Self {
        Self {
            status: None,
            headers: HeaderMap::new(),
            source,
            edit: None,
        }
    }

    /// The HTTP status, if the transport has one.
    pub fn status(&self) -> Option<StatusCode> {
        self.status
    }

    /// The HTTP headers.
    pub fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    pub(crate) fn is_stream(&self) -> bool {
        !matches!(self.source, Source::One(_))
    }

    /// A transport with no status always succeeds.
    pub(crate) fn is_success(&self) -> bool {
        self.status.is_none_or(|status| status.is_success())
    }

    /// Takes this as the stream of HTTP+SSE, and gives its events so that the endpoint can be read.
    /// Gives `None` if it is no stream of events.
    pub(super) fn expect_endpoint(&mut self) -> Option<&mut EventReader> {
        let Source::Events(events) = &mut self.source else {
            return None;
        };
        events.endpoint = Endpoint::Ignored;
        Some(&mut events.reader)
    }

    /// Whether reading failed because the server speaks HTTP+SSE, not Streamable HTTP.
    pub(crate) fn announced_endpoint(&self) -> bool {
        self.as_events()
            .is_some_and(|events| events.endpoint == Endpoint::Announced)
    }

    /// The id of the last event, from which the stream can be resumed.
    pub(crate) fn last_event_id(&self) -> Option<&str> {
        self.as_events()?.reader.decoder().last_event_id()
    }

    /// The id of the message that was just given, if its event had one.
    pub(crate) fn own_event_id(&self) -> Option<&str> {
        self.as_events()?.reader.decoder().own_event_id()
    }

    /// How long the server has asked us to wait before resuming.
    pub(crate) fn retry(&self) -> Option<Duration> {
        self.as_events()?.reader.decoder().retry()
    }

    fn as_events(&self) -> Option<&Events> {
        match &self.source {
            Source::Events(events) => Some(events),
            Source::One(_) | Source::Stream(_) => None,
        }
    }

    /// The next message, or `None` at the end. Dropping the future loses nothing.
    ///
    /// # Errors
    ///
    /// If the connection fails, or a message is past a limit.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Error> {
        let message = match &mut self.source {
            Source::One(message) => message.take(),
            Source::Stream(messages) => messages.next().await.transpose()?,
            Source::Events(events) => events.next_message().await?,
        };
        Ok(match &mut self.edit {
            Some(edit) => message.map(edit),
            None => message,
        })
    }
}

impl Events {
    async fn next_message(&mut self) -> Result<Option<Bytes>, Error> {
        while let Some(event) = self.reader.next_event().await? {
            // An event with no data only gives an id to resume from.
            if event.name() == "message" && !event.data().trim_ascii().is_empty() {
                return Ok(Some(event.into_data()));
            }
            if event.name() == ENDPOINT_EVENT && self.endpoint != Endpoint::Ignored {
                self.endpoint = Endpoint::Announced;
                let why = "the server announced an endpoint, \
                           so it speaks HTTP+SSE and not Streamable HTTP";
                return Err(Error::Incompatible(why.to_owned()));
            }
        }
        Ok(None)
    }
}

impl fmt::Debug for Incoming {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Incoming")
            .field("status", &self.status)
            .finish_non_exhaustive()
    }
}
