//! The server's requests that are being answered: their bound, and their cancellation.

use std::collections::HashMap;

use mcp_testkit_core::{
    LimitExceeded, Limits, Message, RawJson,
    budget::{Backlog, Held},
};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// The server's requests that have no answer yet. Each of them holds a task of the runtime.
#[derive(Default)]
pub(super) struct OpenQuestions {
    /// By their numbers in the journal, since a server may wrongly use an id twice.
    open: Mutex<HashMap<u64, OpenQuestion>>,
    backlog: Backlog,
}

struct OpenQuestion {
    id: Option<RawJson>,
    withdrawn: CancellationToken,
    _held: Held,
}

impl OpenQuestions {
    /// Counts one more, unless that goes past a limit. The token says when it is withdrawn.
    pub(super) fn begin(
        &self,
        number: u64,
        request: &Message,
        limits: &Limits,
    ) -> Result<CancellationToken, LimitExceeded> {
        let mut open = self.open.lock();
        limits.check_queue(open.len() + 1)?;
        let withdrawn = CancellationToken::new();
        let question = OpenQuestion {
            id: request.id().cloned(),
            withdrawn: withdrawn.clone(),
            _held: self.backlog.hold(request.json().decoded_bytes(), limits)?,
        };
        open.insert(number, question);
        Ok(withdrawn)
    }

    /// The server no longer wants the answer to its request `id`.
    pub(super) fn withdraw(&self, id: &RawJson) {
        let open = self.open.lock();
        for question in open.values().filter(|it| it.id.as_ref() == Some(id)) {
            question.withdrawn.cancel();
        }
    }

    pub(super) fn end(&self, number: u64) {
        self.open.lock().remove(&number);
    }
}
