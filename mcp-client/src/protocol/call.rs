//! One call: as many exchanges as its questions and credentials need, under one deadline.

use std::{pin::pin, sync::Arc};

use http::HeaderValue;
use mcp_testkit_core::{RawJson, json::ObjectWriter, text};
use tokio::time::Instant;

use super::{
    authorizer::Renewals, call_options::CallOptions, connection::Connection, exchange::Exchange,
    handshake::live_session, judge::results::CheckedResult, questions,
};
use crate::error::Error;

/// A request of the user's, from its first exchange to its final result.
pub(super) struct Call<'a> {
    connection: &'a Arc<Connection>,
    method: &'a str,
    /// Each round of questions adds its answers to these.
    params: Option<RawJson>,
    options: &'a Arc<CallOptions>,
    /// The timeout counts from here. It moves on by the time spent renewing credentials.
    started: Instant,
    rounds: usize,
    renewals: Renewals,
    /// Whether its result is a task, which stands in for the real one.
    has_begun_task: bool,
}

impl<'a> Call<'a> {
    /// Starts the call's clock.
    pub(super) fn new(
        connection: &'a Arc<Connection>,
        method: &'a str,
        params: Option<RawJson>,
        options: &'a Arc<CallOptions>,
    ) -> Self {
        Self {
            connection,
            method,
            params,
            options,
            started: Instant::now(),
            rounds: 0,
            renewals: Renewals::default(),
            has_begun_task: false,
        }
    }

    pub(super) fn connection(&self) -> &'a Arc<Connection> {
        self.connection
    }

    pub(super) fn method(&self) -> &'a str {
        self.method
    }

    pub(super) fn options(&self) -> &'a Arc<CallOptions> {
        self.options
    }

    pub(super) fn params(&self) -> Option<&RawJson> {
        self.params.as_ref()
    }

    pub(super) fn started(&self) -> Instant {
        self.started
    }

    pub(super) fn has_begun_task(&self) -> bool {
        self.has_begun_task
    }

    /// Has the call ask for a task, as a client does in 2025-11-25.
    pub(super) fn ask_for_task(&mut self) {
        let params =
            ObjectWriter::new().extend(self.params.as_ref().unwrap_or(&RawJson::EMPTY_OBJECT));
        self.params = Some(params.raw("task", &RawJson::EMPTY_OBJECT).finish());
    }

    /// Starts the clock again, after time that the client has spent on its own needs.
    pub(super) fn restart_clock(&mut self) {
        self.started = Instant::now();
    }

    /// Gives the final result. The request is sent again only after a question or a refusal of its
    /// credentials, and neither means that it ran.
    pub(super) async fn run(&mut self) -> Result<RawJson, Error> {
        loop {
            let mut authorization = None;
            let outcome = {
                // Pinned here, or each future that wraps it would hold a copy.
                let exchange = pin!(self.exchange(&mut authorization));
                self.before_deadline(exchange).await
            };
            // The rare steps are boxed, so that an ordinary call does not carry their futures.
            match outcome {
                Ok(CheckedResult::Complete(result)) => return Ok(result),
                Ok(CheckedResult::Task(result)) => {
                    self.has_begun_task = true;
                    return Ok(result);
                }
                Ok(CheckedResult::InputRequired(result)) => Box::pin(self.answer(result)).await?,
                Err(error) => Box::pin(self.renew_credentials(error, authorization)).await?,
            }
        }
    }

    /// Runs `work`, unless the call's time runs out first.
    pub(super) async fn before_deadline<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let Some(limit) = self.options.timeout else {
            return work.await;
        };
        let Some(deadline) = self.started.checked_add(limit) else {
            return work.await;
        };
        let outcome = tokio::time::timeout_at(deadline, work).await;
        outcome.unwrap_or_else(|_| {
            let response = format!("the response to {}", text::printable(self.method));
            let waiting_for = self.connection.wire().describe_wait(&response);
            Err(Error::timeout(limit, waiting_for))
        })
    }

    /// Sends the request once, and leaves the `authorization` that it carried.
    async fn exchange(
        &self,
        authorization: &mut Option<HeaderValue>,
    ) -> Result<CheckedResult, Error> {
        let session = live_session(self.connection).await?;
        session.get_stream().give_head_start().await;
        let params = self.params.as_ref();
        let mut exchange =
            Exchange::prepare(self.connection, &session, self.method, params, self.options).await?;
        *authorization = exchange.authorization().cloned();
        exchange.run().await
    }

    /// Puts the answers to an `input_required` result into the parameters.
    async fn answer(&mut self, result: RawJson) -> Result<(), Error> {
        self.rounds += 1;
        self.connection.options().limits.check_rounds(self.rounds)?;
        let params = self.params.as_ref();
        let answering = questions::next_round(self.connection, params, &result, self.options);
        self.params = Some(self.before_deadline(answering).await?);
        Ok(())
    }

    /// Gives `error` back, unless it is a refusal that new credentials may now overcome.
    async fn renew_credentials(
        &mut self,
        error: Error,
        sent: Option<HeaderValue>,
    ) -> Result<(), Error> {
        let Some(authorizer) = self.connection.authorizer() else {
            return Err(error);
        };
        // Nobody is asked to sign in for a call that they did not make.
        if self.options.is_own {
            return Err(error);
        }
        let paused_at = Instant::now();
        if !authorizer.renew(&error, sent, &mut self.renewals).await? {
            return Err(error);
        }
        // A person may have been signing in, which is not the server's time.
        self.started += paused_at.elapsed();
        Ok(())
    }
}
