//! Takes in whatever the server sends, on any stream, and passes it to whom it is for.

use std::sync::Arc;

use bytes::Bytes;
use mcp_testkit_core::{
    Message, TransportKind, method,
    model::Progress,
    wire::{DecodeError, Frame, MessageKind, meta},
};

use super::{
    connection::Connection,
    judge::{self, Arrival, messages, probe::ProbeAnswer, responses},
    pending::{Recipient, Strictness},
    salvage::{self, Unreadable, id_number},
    server_requests,
    session::Session,
    wire::NO_EXCHANGE,
};
use crate::{error::Error, transport::Incoming};

/// The way in for the frames of one stream. A frame is one HTTP body, event or line.
#[derive(Clone, Copy)]
pub(super) struct Inbox<'a> {
    connection: &'a Arc<Connection>,
    /// The request whose own HTTP response this stream is.
    owner: Option<u64>,
}

impl<'a> Inbox<'a> {
    /// For the HTTP response to request `id`.
    pub(super) fn of_request(connection: &'a Arc<Connection>, id: u64) -> Self {
        let owner = Some(id);
        Self { connection, owner }
    }

    /// For a stream that belongs to no request.
    pub(super) fn of_connection(connection: &'a Arc<Connection>) -> Self {
        let owner = None;
        Self { connection, owner }
    }

    /// Records one frame and acts on it. `head` has the HTTP status and headers that came with it.
    pub(super) fn receive(self, body: Bytes, head: Option<&Incoming>) {
        let connection = self.connection;
        let frame = Frame::parse(body.clone(), &connection.options().limits);
        if self.owner.is_none()
            && let Ok(frame) = &frame
            && let Some(waiter) = connection.raw_calls().take_waiter_for(frame)
        {
            connection.record_received(waiter.exchange, None, &body);
            _ = waiter.answer.send(Ok(body));
            return;
        }
        let exchange = match &frame {
            Ok(Frame::Single(message)) => self.exchange_of(message),
            _ => self.owner.unwrap_or(NO_EXCHANGE),
        };
        connection.record_received(exchange, head, &body);
        let is_past_limit = matches!(frame, Err(DecodeError::Limit(_)));
        if !is_past_limit && self.take_answer_to_probe(frame.as_ref().ok()) {
            return;
        }
        match frame {
            Ok(Frame::Single(message)) => self.take_message(message, exchange),
            Ok(Frame::Batch(members)) => self.take_batch(&body, members),
            Err(error) => self.take_unreadable(&body, error),
        }
    }

    /// Takes a JSON-RPC error that came with an error status. That status makes it the owner's
    /// response, whatever id it shows.
    pub(super) fn receive_refusal(self, message: Message) {
        if let Some(owner) = self.owner {
            self.connection.calls().settle(owner, Ok(message));
        }
    }

    /// Checks the id of the event of `stream` that has just brought `body`.
    pub(super) fn check_event_id(
        self,
        session: &Session,
        stream: &Incoming,
        body: &[u8],
        is_resumed: bool,
    ) {
        if let Some(id) = stream.own_event_id() {
            let event = judge::http::Event {
                id,
                bytes: body.len(),
                is_resumed,
            };
            judge::http::check_event_id(self.connection.judge(), session, &event, self.owner);
        }
    }

    /// Takes `frame` without judging it, if it refuses the probe or answers it late. `None` stands
    /// for a frame that could not be read.
    fn take_answer_to_probe(self, frame: Option<&Frame>) -> bool {
        let calls = self.connection.calls();
        match judge::probe::answer_in(self.connection.judge(), frame, self.owner) {
            None => return false,
            Some(ProbeAnswer::Refusal { id, outcome }) => calls.settle(id, outcome),
            Some(ProbeAnswer::Doubtful(error)) => {
                calls.lose_response(None, error, Strictness::Tolerant)
            }
            Some(ProbeAnswer::Ignored) => {}
        }
        true
    }

    /// The number under which the journal files `message`.
    fn exchange_of(self, message: &Message) -> u64 {
        if message.kind() == MessageKind::Request {
            // A request of the server's is an exchange of its own.
            return self.connection.calls().new_id();
        }
        if let Some(owner) = self.owner {
            return owner;
        }
        let id = match message.id() {
            Some(id) => id_number(id),
            None => progress_token(message),
        };
        id.unwrap_or(NO_EXCHANGE)
    }

    fn take_batch(self, body: &Bytes, mut members: Vec<Result<Message, DecodeError>>) {
        if members.iter().any(Result::is_ok) {
            let revision = self.connection.current_session().revision();
            messages::check_batch(self.connection.judge(), revision, self.owner);
        } else {
            // An array with no message in it is one fault, not one for each item.
            members.truncate(1);
        }
        for member in members {
            match member {
                Ok(message) => self.take_message(message, NO_EXCHANGE),
                Err(error) => self.take_unreadable(body, error),
            }
        }
    }

    fn take_message(self, message: Message, exchange: u64) {
        let connection = self.connection;
        if self.is_stdio() && salvage::is_log_line(&message) {
            messages::stdout_noise(connection.judge(), message.json().as_str().as_bytes());
            return;
        }
        messages::check_version(connection.judge(), &message, self.owner);
        if message.kind() == MessageKind::Response {
            self.take_response(message);
            return;
        }
        let session = connection.session();
        let arrival = Arrival {
            message: &message,
            session: &session,
            owner: self.owner,
        };
        messages::check(connection.judge(), arrival);
        if message.kind() == MessageKind::Request {
            server_requests::respond_in_background(connection, message, self.owner, exchange);
            return;
        }
        match message.method().unwrap_or_default() {
            method::PROGRESS => self.take_progress(arrival),
            method::TOOLS_CHANGED => connection.tools().mark_changed(),
            method::CANCELLED if session.is_stateless() => self.end_subscription(&message),
            method::CANCELLED => self.withdraw_question(&message),
            method::LOG_MESSAGE if self.give_log_to_its_call(&message) => return,
            _ => {}
        }
        connection.subscribers().deliver(&message, self.owner);
    }

    fn take_response(self, response: Message) {
        let calls = self.connection.calls();
        let judge = self.connection.judge();
        let is_on_get_stream = self.owner.is_none() && !self.connection.wire().has_shared_stream();
        if is_on_get_stream {
            let id = response.id().and_then(id_number);
            judge::http::response_on_get_stream(judge, id);
            if let Some(id) = id {
                calls.settle(id, Ok(response));
            }
            return;
        }
        let Some(written_id) = response.id().filter(|id| !id.is_null()) else {
            self.take_response_without_id(response);
            return;
        };
        match calls.recipient(id_number(written_id), self.owner) {
            Recipient::Waiting(id) => {
                responses::check_id(judge, id, written_id);
                calls.settle(id, Ok(response));
            }
            // The response and the cancellation may have crossed.
            Recipient::Cancelled(_) => {}
            _ if self.may_answer_raw_message() => {}
            Recipient::Settled(id) => responses::second_response(judge, id),
            Recipient::Replayed { id, owner } => {
                let error = responses::replayed(judge, id, owner);
                let strictness = judge.strictness_about(&error);
                calls.update(|pending| pending.doubt_response(owner, error, strictness));
            }
            Recipient::Unknown { owner } => {
                self.lose_response(owner, responses::unknown_id(judge, written_id));
            }
        }
    }

    fn take_response_without_id(self, response: Message) {
        let calls = self.connection.calls();
        let judge = self.connection.judge();
        if let Some(owner) = self.owner {
            responses::check_owned_without_id(judge, &response, owner);
            calls.settle(owner, Ok(response));
        } else if !self.may_answer_raw_message()
            && let Some((error, strictness)) = responses::stray_without_id(judge, &response)
        {
            calls.lose_response(None, error, strictness);
        }
    }

    /// A raw message can have any id, and its answer can come after its sender has stopped waiting.
    fn may_answer_raw_message(self) -> bool {
        self.owner.is_none() && self.connection.judge().asked().has_sent_raw()
    }

    /// Takes the `error` of something that may have been meant as the response to `call`.
    fn lose_response(self, call: Option<u64>, error: Error) {
        let strictness = self.connection.judge().strictness_about(&error);
        // Where each call has a stream of its own, another stream cannot have had its response.
        let may_be_missed = call.is_some() || self.connection.wire().has_shared_stream();
        if may_be_missed || strictness == Strictness::Strict {
            self.connection
                .calls()
                .lose_response(call, error, strictness);
        }
    }

    fn take_progress(self, arrival: Arrival<'_>) {
        let judge = self.connection.judge();
        let Some(token) = judge::progress::check_token(judge, arrival) else {
            return;
        };
        let call = self.connection.calls().read(|pending| {
            let waiter = pending.waiter(token.request)?;
            Some((waiter.progress.clone()?, waiter.options.clone()))
        });
        let of_task = || self.connection.followed_tasks().progress_of(token.request);
        let Some((tracker, options)) = call.or_else(of_task) else {
            return;
        };
        let Some(params) = arrival.message.params() else {
            return;
        };
        let Ok(progress) = params.decode_small::<Progress>() else {
            return;
        };
        if let Some(before) = tracker.advance(progress.progress(), self.owner) {
            judge::progress::check_increase(judge, arrival, token, before, progress.progress());
        }
        if let Some(sink) = &options.progress {
            sink.send(progress, params);
        }
    }

    fn withdraw_question(self, cancellation: &Message) {
        if let Some(id) = cancellation
            .params()
            .and_then(|params| params.get("requestId"))
        {
            self.connection.open_questions().withdraw(&id);
        }
    }

    /// Gives `false` unless it is known whose log `message` is, and that call takes its own logs.
    fn give_log_to_its_call(self, message: &Message) -> bool {
        let connection = self.connection;
        let options = connection
            .followed_tasks()
            .follower_for(message)
            .or_else(|| {
                connection
                    .calls()
                    .read(|calls| calls.only_candidate(self.owner))
            });
        if let Some(sink) = options.as_ref().and_then(|options| options.logs.as_ref())
            && let Some(params) = message.params()
            && let Ok(log) = params.decode_within(&connection.options().limits)
        {
            sink.send(log, params);
            return true;
        }
        false
    }

    /// Ends the subscription that a stateless server's `cancellation` names.
    fn end_subscription(self, cancellation: &Message) {
        let named = cancellation
            .params()
            .and_then(|params| params.get("requestId"));
        if let Some(id) = named.as_ref().and_then(id_number)
            && self.connection.judge().asked().is_subscription(id)
        {
            let error = Error::broken("the server cancelled the subscription");
            self.connection.calls().settle(id, Err(error));
        }
    }

    fn take_unreadable(self, body: &Bytes, error: DecodeError) {
        let unreadable = Unreadable::new(body);
        let is_past_limit = matches!(error, DecodeError::Limit(_));
        if self.is_stdio() && !unreadable.is_meant_as_message() && !is_past_limit {
            self.take_noise(body);
            return;
        }
        let calls = self.connection.calls();
        let judge = self.connection.judge();
        let is_shared = self.connection.wire().has_shared_stream();
        let named_call = unreadable
            .id()
            .filter(|&id| is_shared && calls.is_waiting(id));
        let error = messages::unreadable(judge, body, error);
        // Plain text in a stream of events is a keep-alive, not an attempt at a response.
        if unreadable.begins_like_json() || judge.strictness_about(&error) == Strictness::Strict {
            self.lose_response(self.owner.or(named_call), error);
        }
    }

    /// Takes a line of standard output that is no message, but may end in one.
    fn take_noise(self, line: &Bytes) {
        let connection = self.connection;
        let Some(start) = salvage::message_start(line) else {
            messages::stdout_noise(connection.judge(), line);
            return;
        };
        messages::stdout_noise(connection.judge(), &line[..start]);
        if let Ok(message) = Message::parse(line.slice(start..), &connection.options().limits) {
            Self::of_connection(connection).take_message(message, NO_EXCHANGE);
        }
    }

    fn is_stdio(self) -> bool {
        self.connection.transport_kind() == TransportKind::Stdio
    }
}

/// The request that a progress notification is for. We use a request's id as its token.
fn progress_token(message: &Message) -> Option<u64> {
    id_number(&message.params()?.get(meta::PROGRESS_TOKEN)?)
}
