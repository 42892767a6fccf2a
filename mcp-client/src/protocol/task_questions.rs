//! The questions of one task, on their way to a handler or to a test that answers by hand.

use std::{
    collections::{HashMap, VecDeque},
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use async_trait::async_trait;
use mcp_testkit_core::{
    RawJson, RpcError,
    json::Comparison,
    model::{Answer, Question},
};
use tokio::sync::{mpsc, oneshot};

use crate::hooks::Handler;

/// A question of 2025-11-25, whose request stays open until `reply` is used or dropped.
pub(super) struct HeldQuestion {
    pub(super) question: Question,
    pub(super) reply: oneshot::Sender<Answer>,
}

/// Holds a task's questions for a test. One that the test lets go of is put to `handler`.
pub(super) struct Holder {
    pub(super) queue: mpsc::UnboundedSender<HeldQuestion>,
    pub(super) handler: Option<Arc<dyn Handler>>,
}

#[async_trait]
impl Handler for Holder {
    async fn answer(&self, question: Question) -> Result<Answer, RpcError> {
        let (reply, answered) = oneshot::channel();
        _ = self.queue.send(HeldQuestion {
            question: question.clone(),
            reply,
        });
        match (answered.await, &self.handler) {
            (Ok(answer), _) => Ok(answer),
            (Err(_), Some(handler)) => handler.answer(question).await,
            (Err(_), None) => Err(RpcError::method_not_found(question.method())),
        }
    }
}

/// The questions that the extension's task has shown. It shows each at every look, and may still
/// do so after the answer.
#[derive(Default)]
pub(super) struct ShownQuestions {
    hasher: RandomState,
    /// A hash of each question, by a hash of its key.
    known: HashMap<u64, u64>,
    pub(super) open: VecDeque<(String, RawJson)>,
    /// They go out together, since a server need not take some alone.
    pub(super) unsent_answers: Vec<(String, RawJson)>,
}

/// What a question is to those that came before it.
#[derive(PartialEq)]
pub(super) enum Novelty {
    Known,
    New,
    NewUnderUsedKey,
}

impl ShownQuestions {
    /// Opens the question, unless it is known.
    pub(super) fn take(&mut self, key: &str, question: &RawJson) -> Novelty {
        let hash = self
            .hasher
            .hash_one(Comparison::exact().canonical(question));
        let novelty = match self.known.insert(self.hasher.hash_one(key), hash) {
            Some(earlier) if earlier == hash => return Novelty::Known,
            Some(_) => Novelty::NewUnderUsedKey,
            None => Novelty::New,
        };
        self.open
            .retain(|(other, _)| novelty == Novelty::New || other != key);
        self.open.push_back((key.to_owned(), question.detached()));
        novelty
    }

    /// Forgets the open questions that the task no longer shows.
    pub(super) fn keep_only(&mut self, shown: &RawJson) {
        let keys: std::collections::HashSet<_> = shown.members().map(|(key, _)| key).collect();
        self.open.retain(|(key, _)| keys.contains(key.as_str()));
    }
}
