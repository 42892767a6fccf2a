//! Keeping what a peer makes us hold within the limits on bytes.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use serde::de::{DeserializeOwned, Error as _};

use crate::{
    json::RawJson,
    limits::{LimitExceeded, Limits},
    scan,
};

/// No JSON takes more memory as a tree than this many times its text.
const MAX_GROWTH: usize = 256;
/// The memory for something that is small in any real use, such as a peer's capabilities.
const SMALL_BYTES: usize = 16 << 20;

/// Counts the bytes that wait in one place. Clones share the count.
#[derive(Debug, Clone, Default)]
pub struct Backlog {
    bytes: Arc<AtomicUsize>,
}

/// Bytes that count towards a [`Backlog`] until this is dropped.
#[derive(Debug)]
pub struct Held {
    backlog: Backlog,
    bytes: usize,
}

impl Backlog {
    /// Counts `bytes`, unless they go past `backlog_bytes`. An empty backlog takes any one thing.
    pub fn hold(&self, bytes: usize, limits: &Limits) -> Result<Held, LimitExceeded> {
        let before = self.bytes.fetch_add(bytes, Relaxed);
        let held = Held {
            backlog: self.clone(),
            bytes,
        };
        if before > 0 {
            limits.check_backlog_bytes(before + bytes)?;
        }
        Ok(held)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.backlog.bytes.fetch_sub(self.bytes, Relaxed);
    }
}

impl RawJson {
    /// About how much memory this takes as a tree of values.
    #[doc(hidden)]
    pub fn decoded_bytes(&self) -> usize {
        scan::tree_bytes(self.as_str().as_bytes())
    }

    /// Checks that this may be made a tree of values, which takes many times the memory of its text.
    ///
    /// # Errors
    ///
    /// If that would go past [`Limits::decoded_bytes`].
    pub fn check_decodable(&self, limits: &Limits) -> Result<(), LimitExceeded> {
        if self.as_str().len() <= limits.decoded_bytes() / MAX_GROWTH {
            return Ok(());
        }
        limits.check_decoded_bytes(self.decoded_bytes())
    }

    /// Like [`decode`](Self::decode), for what a peer sent.
    ///
    /// # Errors
    ///
    /// If it is no `T`, or fails [`check_decodable`](Self::check_decodable).
    pub fn decode_within<T: DeserializeOwned>(&self, limits: &Limits) -> serde_json::Result<T> {
        self.check_decodable(limits)
            .map_err(serde_json::Error::custom)?;
        self.decode()
    }

    /// Like [`decode`](Self::decode), for what a peer sent that is small in any real use.
    ///
    /// # Errors
    ///
    /// If it is no `T`, or is far larger than a name or a set of capabilities can be.
    pub fn decode_small<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        self.decode_within(&Limits::default().with_decoded_bytes(SMALL_BYTES))
    }
}
