//! The elicitations by URL that a session's client has been sent, until they are completed.

use std::collections::VecDeque;

use mcp_testkit_core::{Message, method};
use serde_json::json;

use super::{seen::Fingerprint, state::Session};

/// How many one session keeps. The oldest is forgotten first.
const MAX_OPEN: usize = 100;

/// Each URL with the id of its elicitation.
#[derive(Default)]
struct Open(VecDeque<(Fingerprint, String)>);

impl Session {
    pub(crate) fn note_elicitation(&self, url: &str, id: &str) {
        self.values().with(|Open(open)| {
            open.push_back((Fingerprint::of(url), id.to_owned()));
            if open.len() > MAX_OPEN {
                open.pop_front();
            }
        });
    }

    /// Tells the client that its user has finished at `url`. Gives the number of notifications.
    pub(super) fn complete_elicitation(&self, url: &str) -> usize {
        let url = Fingerprint::of(url);
        let completed: VecDeque<_> = self.values().with(|Open(open)| {
            let (completed, others) = open.drain(..).partition(|(other, _)| *other == url);
            *open = others;
            completed
        });
        for (_, id) in &completed {
            let params = json!({ "elicitationId": id }).into();
            self.push(Message::encode_request(
                None,
                method::ELICITATION_COMPLETE,
                Some(&params),
            ));
        }
        completed.len()
    }
}
