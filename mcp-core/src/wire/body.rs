//! The decoders, adapted to hyper bodies.

use std::pin::pin;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Body;

use super::sse::{SseDecoder, SseEvent};
use crate::{
    error::BoxError,
    limits::{LimitExceeded, Limits},
};

/// Why a body could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BodyError {
    /// It goes past a limit.
    #[error(transparent)]
    Limit(#[from] LimitExceeded),
    /// The connection failed.
    #[error("the body broke off")]
    Broken(#[source] BoxError),
}

async fn next_chunk<B>(body: &mut B) -> Result<Option<Bytes>, BodyError>
where
    B: Body<Data = Bytes, Error: Into<BoxError>> + Unpin,
{
    while let Some(frame) = body.frame().await {
        if let Ok(chunk) = frame
            .map_err(|error| BodyError::Broken(error.into()))?
            .into_data()
        {
            return Ok(Some(chunk));
        }
    }
    Ok(None)
}

/// Reads a whole body as one message. One that declares too great a length is refused unread.
///
/// # Errors
///
/// If the body fails, or is past the limit.
pub async fn read_body<B>(body: B, limits: &Limits) -> Result<Bytes, BodyError>
where
    B: Body<Data = Bytes, Error: Into<BoxError>>,
{
    let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    limits.check_message_bytes(declared)?;
    let mut body = pin!(body);
    let mut whole = Vec::new();
    while let Some(chunk) = next_chunk(&mut body).await? {
        limits.check_message_bytes(whole.len() + chunk.len())?;
        if whole.is_empty() {
            if body.is_end_stream() {
                // A body that comes in one piece needs no copy.
                return Ok(chunk);
            }
            whole.reserve(declared);
        }
        whole.extend_from_slice(&chunk);
    }
    Ok(whole.into())
}

/// Reads the events of a body.
#[derive(Debug)]
pub struct SseReader<B> {
    body: B,
    decoder: SseDecoder,
}

impl<B> SseReader<B>
where
    B: Body<Data = Bytes, Error: Into<BoxError>> + Unpin,
{
    /// A reader at the start of `body`.
    pub fn new(body: B, limits: &Limits) -> Self {
        Self {
            body,
            decoder: SseDecoder::new(limits),
        }
    }

    /// The next event, or `None` at the end of the body. Dropping the future loses nothing.
    ///
    /// # Errors
    ///
    /// If the body fails, or an event is past the limit.
    pub async fn next_event(&mut self) -> Result<Option<SseEvent>, BodyError> {
        loop {
            if let Some(event) = self.decoder.next_event()? {
                return Ok(Some(event));
            }
            match next_chunk(&mut self.body).await? {
                Some(chunk) => self.decoder.push(&chunk),
                None => return Ok(None),
            }
        }
    }

    /// The decoder, which knows where and when to resume.
    pub fn decoder(&self) -> &SseDecoder {
        &self.decoder
    }
}
