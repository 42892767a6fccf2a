//! The replies of a recorded call, and how a mock spells them.

use std::collections::HashSet;

use mcp_testkit_core::{
    RawJson,
    json::{Comparison, Node, ObjectWriter},
    wire::meta,
};
use serde_json::json;

use super::layout;

/// The keys of a reply that a recording writes. A reply with any other has been edited.
const RECORDED_KEYS: &[&str] = &[
    "ask", "answers", "progress", "log", "task", "result", "error", "literal", "times",
];

/// What the server finally answered to a call.
pub(crate) enum Response {
    Result(RawJson),
    Error(RawJson),
}

impl Response {
    /// A result, without the fields that depend on the revision, the server's name or its task.
    pub(crate) fn from_result(result: &RawJson) -> Self {
        if !result.is_object() {
            return Self::Result(result.clone());
        }
        let meta = result.get("_meta").unwrap_or(RawJson::EMPTY_OBJECT);
        let meta = ObjectWriter::new()
            .extend_without(&meta, &[meta::SERVER_INFO, meta::RELATED_TASK])
            .finish();
        let result = ObjectWriter::new()
            .extend_without(result, &["resultType", "ttlMs", "cacheScope", "_meta"])
            .optional("_meta", layout::non_empty(&meta));
        Self::Result(result.finish())
    }

    /// The key under which a reply in the file holds it.
    pub(crate) fn key(&self) -> &'static str {
        match self {
            Self::Result(_) => "result",
            Self::Error(_) => "error",
        }
    }

    pub(crate) fn json(&self) -> &RawJson {
        match self {
            Self::Result(json) | Self::Error(json) => json,
        }
    }
}

/// A reply, and the number of calls in a row that got it.
#[derive(Clone)]
pub(crate) struct CountedReply {
    pub(crate) reply: RawJson,
    pub(crate) times: u64,
}

/// The replies that one request got, in order.
#[derive(Clone, Default)]
pub(crate) struct Replies(Vec<CountedReply>);

impl Replies {
    /// The replies of a mock, if it has some and nobody has edited any of them.
    pub(crate) fn from_mock(mock: &Node) -> Option<Self> {
        let mut replies = Vec::new();
        for reply in mock.each("reply").iter().chain(mock.each("replies")) {
            reply.allow_only(RECORDED_KEYS).ok()?;
            if reply.get("result").is_none() && reply.get("error").is_none() {
                return None;
            }
            replies.push(CountedReply {
                times: reply.optional("times").ok()?.unwrap_or(1),
                reply: ObjectWriter::new()
                    .extend_without(&reply.to_raw(), &["times"])
                    .finish(),
            });
        }
        if replies.is_empty() {
            return None;
        }
        Some(Self(replies))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &CountedReply> {
        self.0.iter()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds a reply. Gives false if it repeats the last one, whose count then grows instead.
    pub(super) fn push(&mut self, reply: RawJson, times: u64) -> bool {
        if let Some(last) = self.0.last_mut()
            && last.reply == reply
        {
            last.times = last.times.saturating_add(times);
            return false;
        }
        self.0.push(CountedReply { reply, times });
        true
    }

    /// How many calls got these replies.
    pub(crate) fn calls(&self) -> u64 {
        self.iter()
            .fold(0, |sum, counted| sum.saturating_add(counted.times))
    }

    /// The reply whose turn it is after this many calls. The last one answers all further calls.
    pub(crate) fn after(&self, mut calls: u64) -> Option<&RawJson> {
        for counted in self.iter() {
            if calls < counted.times {
                return Some(&counted.reply);
            }
            calls -= counted.times;
        }
        Some(&self.0.last()?.reply)
    }

    /// Whether each of these replies is among `others`, however it is laid out.
    pub(super) fn are_among(&self, others: &[&Self]) -> bool {
        let key = |counted: &CountedReply| Comparison::exact().canonical(&counted.reply);
        let known: HashSet<_> = others.iter().flat_map(|it| it.iter()).map(key).collect();
        self.iter().all(|counted| known.contains(&key(counted)))
    }

    pub(super) fn mask(&mut self, mask: impl Fn(&RawJson) -> RawJson) {
        for counted in &mut self.0 {
            counted.reply = mask(&counted.reply);
        }
    }

    /// These replies, and then those of `earlier` for the calls that have not been made again.
    pub(super) fn followed_by_rest_of(&self, earlier: &Self) -> Self {
        self.followed_by(earlier, self.calls())
    }

    /// These replies, and then those of `earlier` without the ones to its first calls.
    pub(super) fn followed_by(&self, earlier: &Self, mut to_skip: u64) -> Self {
        let mut merged = self.clone();
        for counted in earlier.iter() {
            if counted.times > to_skip {
                merged.push(counted.reply.clone(), counted.times - to_skip);
            }
            to_skip = to_skip.saturating_sub(counted.times);
        }
        merged
    }

    /// Completes `mock` with `reply` or `replies`. Gives `None` if there is no reply.
    pub(super) fn finish_mock(&self, mock: ObjectWriter) -> Option<RawJson> {
        let (last, others) = self.0.split_last()?;
        if others.is_empty() {
            return Some(mock.raw("reply", &last.reply).finish());
        }
        let mut written = Vec::new();
        for counted in others {
            let mut reply = ObjectWriter::new().extend(&counted.reply);
            if counted.times > 1 {
                reply = reply.raw("times", &json!(counted.times).into());
            }
            written.push(reply.finish());
        }
        // The last reply answers all further calls, so it needs no count.
        written.push(last.reply.clone());
        let mock = mock.raw("perSession", &json!(true).into());
        Some(mock.array("replies", written).finish())
    }
}
