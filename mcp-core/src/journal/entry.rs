//! One entry of a journal.

use std::{
    any::Any,
    fmt,
    sync::Arc,
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};

use super::attachment::Attachment;
use crate::{
    limits::Limits,
    mask::Masker,
    revision::{Revision, TransportKind},
    wire::Message,
};

/// Which way a message went.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Direction {
    /// From the client to the server.
    ToServer,
    /// From the server to the client.
    ToClient,
}

/// What all entries of one journal share: when it began, and how it masks secrets.
pub(super) struct Origin {
    /// This is tokio's clock, so that a test that pauses it sees the times that it waited.
    pub(super) started: tokio::time::Instant,
    pub(super) started_at: SystemTime,
    pub(super) masker: Masker,
}

/// One thing that went over the wire: a message, an HTTP status, or bytes that were neither.
///
/// `Display`, `Debug`, [`text`](Self::text) and [`headers`](Self::headers) mask secrets. To read
/// one, ask for it by name: through [`header`](Self::header), or a field of the
/// [`message`](Self::message).
#[derive(Clone)]
pub struct Entry {
    pub(super) origin: Arc<Origin>,
    pub(super) elapsed: Duration,
    pub(super) direction: Direction,
    pub(super) transport: TransportKind,
    pub(super) revision: Option<Revision>,
    pub(super) exchange: u64,
    pub(super) status: Option<StatusCode>,
    pub(super) caller: Option<Arc<str>>,
    /// The headers as `name:value` lines, then the body unless it is large. They are copied, since
    /// a slice would keep the connection's whole read buffer alive.
    pub(super) copied: Box<[u8]>,
    pub(super) headers_end: usize,
    /// A large body, which is shared and not copied. The box keeps other entries small.
    pub(super) large_body: Option<Box<Bytes>>,
    pub(super) attachment: Option<Arc<dyn Attachment>>,
}

impl Entry {
    /// Which way it went.
    pub fn direction(&self) -> Direction {
        self.direction
    }

    /// The transport that carried it.
    pub fn transport(&self) -> TransportKind {
        self.transport
    }

    /// The revision, where that was settled.
    pub fn revision(&self) -> Option<Revision> {
        self.revision
    }

    /// The time since the journal began.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// The time of day.
    pub fn time(&self) -> SystemTime {
        self.origin.started_at + self.elapsed
    }

    /// A number that a request shares with everything sent in answer to it; 0 outside any request.
    pub fn exchange(&self) -> u64 {
        self.exchange
    }

    /// The HTTP status that it came with.
    pub fn status(&self) -> Option<StatusCode> {
        self.status
    }

    /// Who sent it, where a listener's authenticator named them.
    pub fn caller(&self) -> Option<&str> {
        self.caller.as_deref()
    }

    /// One HTTP header, unmasked.
    pub fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self
            .header_lines()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        std::str::from_utf8(value).ok()
    }

    /// All HTTP headers, masked.
    pub fn headers(&self) -> Vec<(String, String)> {
        let masked = |(name, value): (&str, &[u8])| {
            (
                name.to_owned(),
                self.masker()
                    .mask_named(name, &String::from_utf8_lossy(value)),
            )
        };
        self.header_lines().map(masked).collect()
    }

    /// All HTTP headers, with the secret ones marked as sensitive so that `Debug` hides them.
    pub fn header_map(&self) -> HeaderMap {
        let header = |(name, value): (&str, &[u8])| {
            let mut value = HeaderValue::from_bytes(value).ok()?;
            value.set_sensitive(self.masker().is_secret_key(name));
            Some((HeaderName::try_from(name).ok()?, value))
        };
        self.header_lines().filter_map(header).collect()
    }

    /// The message, if it was exactly one.
    pub fn message(&self) -> Option<Message> {
        let already_checked = Limits::default()
            .with_message_bytes(usize::MAX)
            .with_depth(usize::MAX);
        let body = self
            .large_body
            .as_deref()
            .cloned()
            .unwrap_or_else(|| Bytes::copy_from_slice(self.body()));
        Message::parse(body, &already_checked).ok()
    }

    /// The body as text, masked.
    pub fn text(&self) -> String {
        self.masker().mask(&String::from_utf8_lossy(self.body()))
    }

    /// The size of the body in bytes.
    pub fn size(&self) -> usize {
        self.body().len()
    }

    /// What was recorded with it, if that is a `T`.
    #[doc(hidden)]
    pub fn attachment<T: Attachment>(&self) -> Option<Arc<T>> {
        let attachment: Arc<dyn Any + Send + Sync> = self.attachment.clone()?;
        attachment.downcast().ok()
    }

    pub(super) fn body(&self) -> &[u8] {
        self.large_body
            .as_deref()
            .map_or(&self.copied[self.headers_end..], |body| body)
    }

    pub(super) fn memory_bytes(&self) -> usize {
        let attached = self.attachment.as_deref().map_or(0, Attachment::size);
        size_of::<Self>() + self.headers_end + self.size() + attached
    }

    pub(super) fn masker(&self) -> &Masker {
        &self.origin.masker
    }

    /// Has `masker` learn the secrets that the entry shows by their names.
    pub(super) fn teach(&self, masker: &Masker) {
        for (name, value) in self.header_lines() {
            masker.learn_named(name, &String::from_utf8_lossy(value));
        }
        masker.learn(&String::from_utf8_lossy(self.body()));
    }

    fn header_lines(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.copied[..self.headers_end]
            .split(|&byte| byte == b'\n')
            .filter_map(|line| {
                let colon = memchr::memchr(b':', line)?;
                Some((
                    std::str::from_utf8(&line[..colon]).ok()?,
                    &line[colon + 1..],
                ))
            })
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arrow = match self.direction {
            Direction::ToServer => "->",
            Direction::ToClient => "<-",
        };
        write!(
            f,
            "{:>8.1} ms {:<5} {arrow}",
            self.elapsed.as_secs_f64() * 1e3,
            self.transport
        )?;
        if let Some(status) = self.status {
            write!(f, " {}", status.as_u16())?;
        }
        if self.size() > 0 {
            write!(f, " {}", self.masker().excerpt(self.body(), 1000))?;
        }
        Ok(())
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry")
            .field("direction", &self.direction)
            .field("status", &self.status)
            .field("headers", &self.headers())
            .field(
                "body",
                &format_args!("{}", self.masker().excerpt(self.body(), 1000)),
            )
            .finish_non_exhaustive()
    }
}
