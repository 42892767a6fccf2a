//! Responds to the requests that a server sends in the handshake era.

use std::sync::Arc;

use mcp_testkit_core::{Message, RawJson, json::ObjectWriter, method, wire::related_task};

use super::{connection::Connection, outgoing, questions, session::Session, wire::NO_EXCHANGE};
use crate::{hooks::Handler, time_limit::within};

/// A request of the server's, with what was true when it came.
struct ServerRequest {
    message: Message,
    session: Arc<Session>,
    /// The request of ours in whose own HTTP response it came.
    owner: Option<u64>,
    /// Its number in the journal.
    exchange: u64,
    call_handler: Option<Arc<dyn Handler>>,
}

/// Responds to `message` in a task of its own, so that its stream can be read on meanwhile.
pub(super) fn respond_in_background(
    connection: &Arc<Connection>,
    message: Message,
    owner: Option<u64>,
    exchange: u64,
) {
    let limits = &connection.options().limits;
    // The members of a batch have no number of their own in the journal.
    let number = if exchange == NO_EXCHANGE {
        connection.calls().new_id()
    } else {
        exchange
    };
    let withdrawn = match connection.open_questions().begin(number, &message, limits) {
        Ok(withdrawn) => withdrawn,
        Err(limit) => return connection.fail_all(limit.into()),
    };
    let call_handler = match connection.followed_tasks().follower_for(&message) {
        Some(options) => options.handler.clone(),
        None => connection.calls().read(|calls| calls.handler_for(owner)),
    };
    let request = ServerRequest {
        message,
        session: connection.session(),
        owner,
        exchange,
        call_handler,
    };

    let shared = connection.clone();
    connection.background().spawn(async move {
        // A request that the server withdraws gets no response, and its handler is dropped.
        if let Some(response) = withdrawn
            .run_until_cancelled(request.response(&shared))
            .await
        {
            request.respond(&shared, response).await;
        }
        shared.open_questions().end(number);
    });
}

impl ServerRequest {
    async fn respond(&self, connection: &Connection, response: RawJson) {
        let send = outgoing::respond(connection, &self.session, self.exchange, response);
        let waiting_for = || "the server to take our answer".to_owned();
        let sent = within(connection.options().timeout, waiting_for, send).await;
        // Without our answer the call that was asked would wait for ever.
        if let Err(error) = sent
            && let Some(owner) = self.owner
        {
            connection.calls().settle(owner, Err(error));
        }
    }

    async fn response(&self, connection: &Connection) -> RawJson {
        let id = self.message.id().cloned().unwrap_or(RawJson::NULL);
        let method = self.message.method().unwrap_or_default();
        if method == method::PING {
            return Message::encode_result(&id, &RawJson::EMPTY_OBJECT);
        }
        let question = ObjectWriter::new()
            .string("method", method)
            .optional("params", self.message.params())
            .finish();
        let handler = self.call_handler.as_ref();
        match questions::answer(connection, &question, handler).await {
            Ok(answer) => {
                let mut answer = RawJson::from(answer);
                if let Some(task) = self.message.params().and_then(related_task::read) {
                    answer = related_task::add(&answer, &task);
                }
                Message::encode_result(&id, &answer)
            }
            Err(error) => Message::encode_error(Some(&id), &error),
        }
    }
}
