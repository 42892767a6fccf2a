//! Cancels a request when its caller stops waiting.

use std::sync::Arc;

use mcp_testkit_core::{
    RawJson,
    method::{self, Method},
};
use serde_json::json;

use super::{
    background::COURTESY_TIMEOUT, connection::Connection, judge::results::asks_for_task, outgoing,
    session::Session,
};

/// Cancels request `id` when it is dropped, unless the request has been settled by then.
pub(super) struct CancelOnDrop<'a> {
    pub(super) connection: &'a Arc<Connection>,
    pub(super) session: &'a Arc<Session>,
    pub(super) id: u64,
    pub(super) method: &'a str,
    pub(super) params: Option<&'a RawJson>,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        let calls = self.connection.calls();
        let was_waiting = calls.update(|pending| pending.cancel(self.id));
        if !was_waiting {
            return;
        }
        // `initialize` must not be cancelled, and a server may take no notification before it.
        if Method::find(self.method).is_some_and(|known| known.opens_connection) {
            return;
        }
        // Only `tasks/cancel` may cancel a request for a task, and its id has not come yet.
        if asks_for_task(self.params, self.session.revision()) {
            return;
        }
        // Over stateless HTTP, closing the request's connection is the cancellation.
        if self.connection.wire().has_shared_stream() || !self.session.is_stateless() {
            self.tell_server();
        }
    }
}

impl CancelOnDrop<'_> {
    fn tell_server(&self) {
        let connection = self.connection.clone();
        let session = self.session.clone();
        let params = json!({ "requestId": self.id, "reason": "the caller stopped waiting" });
        let params = RawJson::from(params);
        self.connection.background().spawn(async move {
            let notify = outgoing::notify(&connection, &session, method::CANCELLED, Some(&params));
            _ = tokio::time::timeout(COURTESY_TIMEOUT, notify).await;
        });
    }
}
