//! Server-Sent Events, as the HTML standard defines them.

use std::{fmt, time::Duration};

use bytes::{Buf, Bytes, BytesMut};

use crate::{
    limits::{LimitExceeded, Limits},
    mask::Masker,
};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// One event of a stream.
#[derive(Clone, PartialEq, Eq)]
pub struct SseEvent {
    name: Option<String>,
    data: Bytes,
}

impl SseEvent {
    /// An event of the default type, `message`.
    pub fn message(data: impl Into<Bytes>) -> Self {
        Self {
            name: None,
            data: data.into(),
        }
    }

    /// An event of another type. Line breaks in `name` are dropped.
    pub fn named(name: &str, data: impl Into<Bytes>) -> Self {
        let name = custom_name(name.replace(['\r', '\n'], ""));
        Self {
            name,
            data: data.into(),
        }
    }

    /// The event's type.
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or("message")
    }

    /// The event's data, its lines joined by LF.
    pub fn data(&self) -> &[u8] {
        &self.data
    }

    /// The event's data as shared bytes.
    pub fn into_data(self) -> Bytes {
        self.data
    }

    /// The event as it is sent. A line break in the data, of any kind, arrives as LF.
    pub fn encode(&self) -> Bytes {
        let mut bytes = Vec::with_capacity(self.data.len() + 32);
        for part in [b"event: ", self.name().as_bytes(), b"\ndata: "] {
            bytes.extend_from_slice(part);
        }
        let mut rest = &self.data[..];
        while let Some(end) = memchr::memchr2(b'\n', b'\r', rest) {
            bytes.extend_from_slice(&rest[..end]);
            bytes.extend_from_slice(b"\ndata: ");
            rest = rest[end..]
                .strip_prefix(b"\r\n")
                .unwrap_or(&rest[end + 1..]);
        }
        bytes.extend_from_slice(rest);
        bytes.extend_from_slice(b"\n\n");
        bytes.into()
    }
}

/// `name`, unless it stands for the default type of event.
fn custom_name(name: String) -> Option<String> {
    if name.is_empty() || name == "message" {
        None
    } else {
        Some(name)
    }
}

impl fmt::Debug for SseEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let data = Masker::new().excerpt(&self.data, 200);
        f.debug_struct("SseEvent")
            .field("name", &self.name())
            .field("data", &data)
            .finish()
    }
}

/// Cuts a byte stream into events. An event that the stream ends in the middle of is never given.
pub struct SseDecoder {
    limits: Limits,
    buffer: BytesMut,
    /// How much of the buffer is known to hold no line end.
    searched: usize,
    /// Whether a byte order mark could still come.
    at_start: bool,
    /// Whether the last line ended with CR, so that an LF which follows belongs to it.
    after_cr: bool,
    // These three are the fields of the event that is being read.
    name: Option<String>,
    data: Option<BytesMut>,
    id: Option<String>,
    last_event_id: Option<String>,
    /// Whether the last whole event had an id of its own.
    had_own_id: bool,
    retry: Option<Duration>,
}

impl SseDecoder {
    /// A decoder at the start of a stream.
    pub fn new(limits: &Limits) -> Self {
        Self {
            limits: limits.clone(),
            buffer: BytesMut::new(),
            searched: 0,
            at_start: true,
            after_cr: false,
            name: None,
            data: None,
            id: None,
            last_event_id: None,
            had_own_id: false,
            retry: None,
        }
    }

    /// Takes more of the stream. Call [`next_event`](Self::next_event) until it gives `None`
    /// before pushing again.
    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// The next whole event. After an error the stream cannot be read further.
    ///
    /// # Errors
    ///
    /// If an event is past the limit.
    pub fn next_event(&mut self) -> Result<Option<SseEvent>, LimitExceeded> {
        if self.at_start {
            if BYTE_ORDER_MARK.starts_with(&self.buffer) {
                return Ok(None);
            }
            if self.buffer.starts_with(BYTE_ORDER_MARK) {
                self.buffer.advance(BYTE_ORDER_MARK.len());
            }
            self.at_start = false;
        }
        while let Some(line) = self.next_line()? {
            if !line.is_empty() {
                self.read_field(line)?;
                continue;
            }
            self.had_own_id = self.id.is_some();
            if let Some(id) = self.id.take() {
                self.last_event_id = Some(id).filter(|id| !id.is_empty());
            }
            let name = self.name.take();
            if let Some(data) = self.data.take() {
                return Ok(Some(SseEvent {
                    name,
                    data: data.freeze(),
                }));
            }
        }
        Ok(None)
    }

    /// The id to resume from: that of the last whole event which had one.
    pub fn last_event_id(&self) -> Option<&str> {
        self.last_event_id.as_deref()
    }

    /// The id of the event that was just given, if that event had one of its own.
    #[doc(hidden)]
    pub fn own_event_id(&self) -> Option<&str> {
        self.last_event_id().filter(|_| self.had_own_id)
    }

    /// How long the server asks a client to wait before it reconnects.
    pub fn retry(&self) -> Option<Duration> {
        self.retry
    }

    fn next_line(&mut self) -> Result<Option<BytesMut>, LimitExceeded> {
        if self.after_cr && !self.buffer.is_empty() {
            self.after_cr = false;
            if self.buffer[0] == b'\n' {
                self.buffer.advance(1);
            }
        }
        let end = memchr::memchr2(b'\n', b'\r', &self.buffer[self.searched..])
            .map(|found| self.searched + found);
        self.limits.check_message_bytes(
            end.unwrap_or(self.buffer.len())
                .saturating_sub("data: ".len()),
        )?;
        let Some(end) = end else {
            self.searched = self.buffer.len();
            return Ok(None);
        };
        let line = self.buffer.split_to(end);
        self.after_cr = self.buffer.get_u8() == b'\r';
        self.searched = 0;
        Ok(Some(line))
    }

    fn read_field(&mut self, mut value: BytesMut) -> Result<(), LimitExceeded> {
        let field = value.split_to(memchr::memchr(b':', &value).unwrap_or(value.len()));
        if value.starts_with(b": ") {
            value.advance(2);
        } else if value.starts_with(b":") {
            value.advance(1);
        }
        let text = || String::from_utf8_lossy(&value).into_owned();
        match &field[..] {
            b"event" => self.name = custom_name(text()),
            b"id" if !value.contains(&0) => self.id = Some(text()),
            b"retry" if value.iter().all(u8::is_ascii_digit) => {
                if let Ok(millis) = text().parse() {
                    self.retry = Some(Duration::from_millis(millis));
                }
            }
            b"data" => {
                self.limits.check_message_bytes(
                    self.data.as_ref().map_or(0, |data| data.len() + 1) + value.len(),
                )?;
                match &mut self.data {
                    Some(data) => {
                        data.extend_from_slice(b"\n");
                        data.extend_from_slice(&value);
                    }
                    None => self.data = Some(value),
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl fmt::Debug for SseDecoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SseDecoder")
            .field("buffered", &self.buffer.len())
            .finish_non_exhaustive()
    }
}
