//! Framing a message, in the ordinary way or as faults ask.

use std::{io::Write, time::Duration};

use bytes::Bytes;
use http::HeaderValue;
use mcp_testkit_core::{TransportKind, wire::SseEvent};

use super::outbox::Piece;
use crate::reply::{Framing, WireFault};

/// How messages are framed. The default is the ordinary way.
#[derive(Debug, Clone, Default)]
pub(crate) struct Style {
    framings: Vec<Framing>,
}

impl Style {
    /// The style that these faults ask for.
    pub(crate) fn of(faults: &[WireFault]) -> Self {
        let mut style = Self::default();
        for fault in faults {
            if let WireFault::Frame(framing) = fault {
                style.add(*framing);
            }
        }
        style
    }

    pub(crate) fn add(&mut self, framing: Framing) {
        self.framings.push(framing);
    }

    pub(crate) fn has(&self, framing: Framing) -> bool {
        self.framings.contains(&framing)
    }

    pub(crate) fn is_cut(&self) -> bool {
        self.framings
            .iter()
            .any(|framing| matches!(framing, Framing::Cut(_)))
    }

    pub(super) fn is_plain(&self) -> bool {
        self.framings.is_empty()
    }

    /// The style of the messages before the response, which are neither cut nor dripped.
    pub(crate) fn before_response(&self) -> Self {
        let mut framings = self.framings.clone();
        framings.retain(|framing| {
            !matches!(
                framing,
                Framing::Cut(_) | Framing::Drip(_) | Framing::DripInParts
            )
        });
        Self { framings }
    }

    /// Whether it has a framing that one JSON body cannot show.
    pub(crate) fn needs_stream(&self) -> bool {
        let suits_json = |framing: &Framing| {
            matches!(
                framing,
                Framing::Charset
                    | Framing::Gzip
                    | Framing::Cut(_)
                    | Framing::Drip(_)
                    | Framing::DripInParts
            )
        };
        !self.framings.iter().all(suits_json)
    }

    pub(super) fn content_type(&self, media_type: &'static str) -> HeaderValue {
        if self.has(Framing::Charset)
            && let Ok(value) = format!("{media_type}; charset=utf-8").try_into()
        {
            return value;
        }
        HeaderValue::from_static(media_type)
    }

    /// One message as a line or as an event.
    pub(super) fn frame(&self, message: Bytes, transport: TransportKind) -> Bytes {
        if transport == TransportKind::Stdio {
            [&message, self.line_end()].concat().into()
        } else if self.is_plain() {
            SseEvent::message(message).encode()
        } else {
            self.unusual_event(&message)
        }
    }

    fn line_end(&self) -> &'static [u8] {
        if self.has(Framing::Crlf) {
            b"\r\n"
        } else {
            b"\n"
        }
    }

    fn unusual_event(&self, message: &[u8]) -> Bytes {
        let mut event = Vec::new();
        let mut write_line = |prefix: &str, data: &[u8]| {
            event.extend_from_slice(prefix.as_bytes());
            event.extend_from_slice(data);
            event.extend_from_slice(self.line_end());
        };
        if self.has(Framing::EmptyEvent) {
            write_line("data:", b"");
            write_line("", b"");
        }
        if self.has(Framing::Comments) {
            for line in [": a comment", "retry: 1000", "", ": another"] {
                write_line(line, b"");
            }
        }
        if !self.has(Framing::NoEventName) {
            write_line("event: message", b"");
        }
        if self.has(Framing::SplitData) && message.len() >= 3 {
            // After the opening brace and before the closing one, a line break changes no value.
            let last = message.len() - 1;
            for part in [&message[..1], &message[1..last], &message[last..]] {
                write_line("data: ", part);
            }
        } else {
            write_line("data: ", message);
        }
        write_line("", b"");
        event.into()
    }

    pub(super) fn compress(&self, body: Bytes) -> Bytes {
        if !self.has(Framing::Gzip) {
            return body;
        }
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder
            .write_all(&body)
            .and_then(|()| encoder.finish())
            .expect("writing to memory cannot fail")
            .into()
    }

    /// What to queue for these framed bytes. A cut always leaves out at least the last byte.
    pub(super) fn pieces(&self, mut bytes: Bytes) -> impl Iterator<Item = Piece> + use<> {
        let mut cut = None;
        let mut drip = None;
        for framing in &self.framings {
            match *framing {
                Framing::Cut(after) => {
                    bytes.truncate(after.min(bytes.len().saturating_sub(1)));
                    cut = Some(Piece::Cut);
                }
                Framing::Drip(pause) => drip = Some(pause),
                _ => {}
            }
        }
        let mut parts = Vec::new();
        if self.has(Framing::DripInParts) {
            parts = take_dripped_parts(&mut bytes);
            drip = Some(Duration::ZERO);
        }
        let data = match drip {
            Some(pause) => Piece::Drip { bytes, pause },
            None => Piece::Bytes(bytes),
        };
        parts.into_iter().chain([data]).chain(cut)
    }
}

/// Takes all but the end of `bytes`, as pieces that drip its start and its first character of
/// several bytes.
fn take_dripped_parts(bytes: &mut Bytes) -> Vec<Piece> {
    const PART_BYTES: usize = 24;
    let drip = |bytes: Bytes| Piece::Drip {
        bytes,
        pause: Duration::ZERO,
    };
    let mut rest = bytes.split_to(bytes.len().saturating_sub(PART_BYTES));
    let mut pieces = vec![drip(rest.split_to(PART_BYTES.min(rest.len())))];
    if let Some(start) = rest.iter().position(|byte| !byte.is_ascii()) {
        pieces.push(Piece::Bytes(rest.split_to(start)));
        pieces.push(drip(rest.split_to(1)));
    }
    pieces.push(Piece::Bytes(rest));
    pieces.retain(|piece| !matches!(piece, Piece::Bytes(bytes) if bytes.is_empty()));
    pieces
}
