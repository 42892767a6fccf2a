//! The framing of the stdio transport: one message a line.

use std::fmt;

use bytes::{Bytes, BytesMut};

use crate::limits::{LimitExceeded, Limits};

/// Cuts a byte stream into the lines of the stdio transport.
///
/// A line ends with LF or CRLF, and blank lines are passed over. A line past the size limit is
/// reported once, as soon as it is known to be, and then dropped up to its end.
pub struct LineDecoder {
    limits: Limits,
    buffer: BytesMut,
    /// How much of the buffer is known to hold no line end.
    searched: usize,
    /// Whether the current line is past the limit, and so is being dropped.
    dropping: bool,
}

impl LineDecoder {
    /// A decoder at the start of a stream.
    pub fn new(limits: &Limits) -> Self {
        Self {
            limits: limits.clone(),
            buffer: BytesMut::new(),
            searched: 0,
            dropping: false,
        }
    }

    /// Takes more of the stream. Call [`next_line`](Self::next_line) until it gives `None` before
    /// pushing again.
    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// Takes the end of the stream, which also ends a last line.
    pub fn finish(&mut self) {
        self.push(b"\n");
    }

    /// The next whole line, without its end.
    ///
    /// # Errors
    ///
    /// If a line is past the limit.
    pub fn next_line(&mut self) -> Result<Option<Bytes>, LimitExceeded> {
        while let Some(found) = memchr::memchr(b'\n', &self.buffer[self.searched..]) {
            let mut line = self.buffer.split_to(self.searched + found + 1).freeze();
            self.searched = 0;
            line.truncate(length_without_cr(&line[..line.len() - 1]));
            if self.dropping {
                self.dropping = false;
                continue;
            }
            self.limits.check_message_bytes(line.len())?;
            if !line.trim_ascii().is_empty() {
                return Ok(Some(line));
            }
        }
        if self.dropping {
            self.buffer = BytesMut::new();
        } else if let Err(too_long) = self
            .limits
            .check_message_bytes(length_without_cr(&self.buffer))
        {
            self.dropping = true;
            self.buffer = BytesMut::new();
            self.searched = 0;
            return Err(too_long);
        }
        self.searched = self.buffer.len();
        Ok(None)
    }
}

fn length_without_cr(line: &[u8]) -> usize {
    line.strip_suffix(b"\r").unwrap_or(line).len()
}

impl fmt::Debug for LineDecoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LineDecoder")
            .field("buffered", &self.buffer.len())
            .finish_non_exhaustive()
    }
}
