//! One exchange: a request that is sent once, under one id, and its response.

use std::{borrow::Cow, pin::pin, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, StatusCode, header};
use mcp_testkit_core::{
    Message, RawJson,
    method::{self, Method},
    model::LogLevel,
    wire::headers,
};
use tokio::sync::oneshot;

use super::{
    call_options::CallOptions,
    cancellation::CancelOnDrop,
    connection::Connection,
    encode::{self, MetaByHand, RequestMeta},
    http_response::{HttpResponse, RequestOutcome},
    inbox::Inbox,
    judge::{self, SentRequest, results::CheckedResult},
    pending::Waiter,
    progress::ProgressTracker,
    response_stream,
    session::Session,
};
use crate::{error::Error, transport::Incoming};

/// A request that is ready to be sent.
pub(super) struct Exchange<'a> {
    connection: &'a Arc<Connection>,
    session: &'a Arc<Session>,
    id: u64,
    method: &'a str,
    params: Option<&'a RawJson>,
    options: &'a Arc<CallOptions>,
    headers: Cow<'a, HeaderMap>,
    seen: Seen,
}

/// What an exchange saw besides its result. Negotiation needs it to choose its next step.
#[derive(Default)]
pub(super) struct Seen {
    /// The HTTP status, also where the body held a JSON-RPC error.
    pub(super) status: Option<StatusCode>,
    pub(super) session_id: Option<HeaderValue>,
    /// The response was a stream that announced an endpoint, as only HTTP+SSE does.
    pub(super) announced_endpoint: bool,
    /// The response had a result. Any error is then about what that result holds.
    pub(super) had_result: bool,
}

impl<'a> Exchange<'a> {
    /// Gives the request its id and its headers.
    pub(super) async fn prepare(
        connection: &'a Arc<Connection>,
        session: &'a Arc<Session>,
        method: &'a str,
        params: Option<&'a RawJson>,
        options: &'a Arc<CallOptions>,
    ) -> Result<Self, Error> {
        let mirrors = connection.wire().mirrors_in(session.revision());
        let mut headers = if mirrors || connection.authorizer().is_some() {
            Cow::Owned(connection.post_headers(session).await?)
        } else {
            Cow::Borrowed(session.headers())
        };
        if mirrors {
            encode::mirror_in_headers(method, params, Some(connection.tools()), headers.to_mut());
        }
        for (name, value) in &options.headers {
            headers.to_mut().insert(name, value.clone());
        }
        Ok(Self {
            connection,
            session,
            id: connection.calls().new_id(),
            method,
            params,
            options,
            headers,
            seen: Seen::default(),
        })
    }

    pub(super) fn id(&self) -> u64 {
        self.id
    }

    /// The `Authorization` that the request carries.
    pub(super) fn authorization(&self) -> Option<&HeaderValue> {
        self.headers.get(header::AUTHORIZATION)
    }

    pub(super) fn into_seen(self) -> Seen {
        self.seen
    }

    /// Sends the request and gives its result. Dropping the future cancels the request.
    pub(super) async fn run(&mut self) -> Result<CheckedResult, Error> {
        let idle_timeout = self.idle_timeout();
        let by_hand = MetaByHand::of(self.params);
        let asks_for_progress = self.options.progress.is_some() || idle_timeout.is_some();
        let progress = if asks_for_progress || by_hand.progress_token.is_some() {
            Some(Arc::new(ProgressTracker::new()))
        } else {
            None
        };
        let meta = RequestMeta {
            session: self.session.meta(self.options.refuses_tasks),
            asks_for_progress,
            log_level: self.log_level(),
        };
        let mut settled = self.register(progress.clone(), by_hand.log_level.or(meta.log_level))?;
        let judge = self.connection.judge();
        judge.asked().note_request(&self.as_sent());
        if let Some(tracker) = &progress {
            judge::progress::note_token(judge, &self.as_sent(), by_hand.progress_token);
            if judge::results::asks_for_task(self.params, self.session.revision()) {
                self.connection.followed_tasks().keep_progress(
                    self.id,
                    tracker.clone(),
                    self.options,
                );
            }
        }
        let _cancel_on_drop = CancelOnDrop {
            connection: self.connection,
            session: self.session,
            id: self.id,
            method: self.method,
            params: self.params,
        };

        let method = self.method;
        let response = {
            // Pinned here, or the future that wraps it would hold a second copy.
            let transfer = pin!(async {
                if let Err(error) = self.transfer(&meta).await {
                    self.connection.calls().settle(self.id, Err(error));
                }
            });
            let outcome = async {
                tokio::select! {
                    biased;
                    () = transfer => settled.await,
                    outcome = &mut settled => outcome,
                }
            };
            let idle = async {
                let (Some(progress), Some(limit)) = (&progress, idle_timeout) else {
                    return std::future::pending().await;
                };
                progress.idle_for(limit).await;
                Error::timeout(limit, format!("progress or a response to {method}"))
            };
            tokio::select! {
                biased;
                outcome = outcome => outcome.unwrap_or_else(|_| Err(Error::client_closed()))?,
                error = idle => return Err(error),
            }
        };
        self.seen.had_result = response.error().is_none();
        judge::results::check(judge, &self.as_sent(), self.seen.status, &response)
    }

    fn as_sent(&self) -> SentRequest<'a> {
        SentRequest {
            id: self.id,
            method: self.method,
            params: self.params,
            session: self.session,
            options: self.options,
        }
    }

    /// The least severe logs that the request asks for. The handshake era sets the level once, with
    /// a request of its own, and a subscription carries no logs.
    fn log_level(&self) -> Option<LogLevel> {
        if !self.session.is_stateless() || self.options.is_subscription || self.options.is_own {
            return None;
        }
        self.connection.current_session().log_level()
    }

    /// How long the request may go with no progress. Subscriptions and tasks are quiet by
    /// nature, and connecting has a timeout of its own.
    fn idle_timeout(&self) -> Option<Duration> {
        let limit = self.connection.options().idle_timeout?;
        let opens_connection =
            Method::find(self.method).is_some_and(|known| known.opens_connection);
        if opens_connection || self.options.is_subscription || self.method == method::TASK_RESULT {
            return None;
        }
        Some(limit)
    }

    /// Makes the request wait, so that its response finds it on whichever stream that comes.
    fn register(
        &self,
        progress: Option<Arc<ProgressTracker>>,
        log_level: Option<LogLevel>,
    ) -> Result<oneshot::Receiver<Result<Message, Error>>, Error> {
        let (response, settled) = oneshot::channel();
        let waiter = Waiter {
            response,
            options: self.options.clone(),
            progress,
            log_level,
        };
        let calls = self.connection.calls();
        calls.update(|pending| pending.register(self.id, waiter))?;
        Ok(settled)
    }

    /// Sends the request and reads its HTTP response. On success the request is settled, unless
    /// its response is to come on the shared stream.
    async fn transfer(&mut self, meta: &RequestMeta<'_>) -> Result<(), Error> {
        let message = encode::request(self.id, self.method, self.params, meta).into_bytes();
        let wire = self.connection.wire();
        let revision = self.session.revision();
        let mut incoming = wire.send(revision, self.id, message, &self.headers).await?;
        self.seen.status = incoming.status();
        self.seen.session_id = incoming.headers().get(headers::SESSION_ID).cloned();
        if !incoming.is_stream() || !incoming.is_success() {
            let body = incoming.next().await?.unwrap_or_default();
            return self.take_body(&incoming, body);
        }
        self.record(&incoming, &Bytes::new());
        let read = response_stream::read_until_settled(
            self.connection,
            self.session,
            self.id,
            &mut incoming,
        );
        // Boxed, so that calls that get plain JSON do not carry it in their future.
        let outcome = Box::pin(read).await;
        self.seen.announced_endpoint = incoming.announced_endpoint();
        outcome
    }

    /// Acts on an HTTP response that is not a stream.
    fn take_body(&self, head: &Incoming, body: Bytes) -> Result<(), Error> {
        let Self {
            connection,
            session,
            id,
            ..
        } = *self;
        let status = head.status().unwrap_or_default();
        let response = HttpResponse {
            status,
            body: &body,
            transport: connection.transport_kind(),
            // Only a failure can be about the session, so a success is spared the lookup.
            has_session_id: !head.is_success() && session.id().is_some(),
        };
        match response.outcome(&connection.options().limits) {
            RequestOutcome::Messages => {
                self.check_content_type(head, &body);
                Inbox::of_request(connection, id).receive(body, Some(head));
            }
            RequestOutcome::RpcError(message) => {
                self.check_content_type(head, &body);
                self.record(head, &body);
                Inbox::of_request(connection, id).receive_refusal(message);
            }
            RequestOutcome::Accepted => self.record(head, &body),
            RequestOutcome::SessionExpired => {
                session.expire();
                self.record(head, &body);
                return Err(Error::SessionExpired);
            }
            RequestOutcome::ErrorStatus | RequestOutcome::ForeignBody => {
                self.record(head, &body);
                // Another call may have found that the session is gone, which explains a refusal.
                if !head.is_success() && session.is_expired() {
                    return Err(Error::SessionExpired);
                }
                if let Ok(message) = Message::parse(body.clone(), &connection.options().limits) {
                    let judge = connection.judge();
                    judge::errors::check_status(judge, &self.as_sent(), status, &message)?;
                }
                return Err(connection.wire().http_error(head, &body));
            }
        }
        if !connection.wire().has_shared_stream() && connection.calls().is_waiting(id) {
            return Err(judge::http::missing_response(
                connection.judge(),
                &self.as_sent(),
                status,
            ));
        }
        Ok(())
    }

    fn check_content_type(&self, head: &Incoming, body: &Bytes) {
        if head.status().is_none() {
            return;
        }
        if self.as_sent().is_probe() {
            let response = Message::parse(body.clone(), &self.connection.options().limits);
            if !response.is_ok_and(|response| judge::probe::accepts(&response)) {
                return;
            }
        }
        judge::http::check_content_type(self.connection.judge(), head.headers(), self.id);
    }

    /// Records an HTTP response that does not go through the inbox. Stdio has none.
    fn record(&self, head: &Incoming, body: &Bytes) {
        if head.status().is_some() {
            self.connection.record_received(self.id, Some(head), body);
        }
    }
}
