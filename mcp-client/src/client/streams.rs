//! Progress, logs and changes, the same in both eras.

use mcp_testkit_core::{
    Limits, Message, method,
    model::{Answer, Change, LogLevel, LogMessage, Progress},
};

use super::{Client, events::Events};
use crate::{
    error::Error,
    protocol::{
        requests,
        sink::Sink,
        subscriptions::{self, Subscription},
    },
    time_limit::within,
};

impl Client {
    /// A clone whose calls ask for progress, and the stream on which it arrives.
    ///
    /// ```
    /// # use mcp_testkit_listener::{Listener, Mock, Reply, model::Progress};
    /// # #[tokio::main] async fn main() {
    /// # let server = Listener::start().unwrap();
    /// # let reply = Reply::text("").after_progress(Progress::new(1.0, None));
    /// # server.mount(Mock::tool("build").respond(reply));
    /// # let client = mcp_testkit_client::Client::connect(server.url()).await.unwrap();
    /// let (watched, mut progress) = client.with_progress();
    /// watched.call_tool("build", ()).await.unwrap();
    /// assert_eq!(progress.recv().await.unwrap().progress(), 1.0);
    /// # }
    /// ```
    pub fn with_progress(&self) -> (Self, Events<Progress>) {
        let (sink, events) = self.events();
        let watched = self.with_options(|options| options.progress = Some(sink));
        (watched, events)
    }

    /// Gives every notification from now on, whatever its method.
    pub fn notifications(&self) -> Events<Message> {
        let (sink, events) = self.events();
        self.connection()
            .forward_notifications(sink, |message| Some(message.clone()));
        events
    }

    /// Asks the server for log messages of this level and above, and gives them as they come.
    ///
    /// # Errors
    ///
    /// If the server refuses, the connection fails, or no answer comes in time; see [`Error`].
    pub async fn logs(&self, level: LogLevel) -> Result<Events<LogMessage>, Error> {
        let (sink, events) = self.events();
        let limits = self.connection().options().limits.clone();
        self.connection()
            .forward_notifications(sink, move |message| log_message(message, &limits));
        requests::set_log_level(self.connection(), level, &self.options).await?;
        Ok(events)
    }

    /// A clone whose calls take their own log messages, and the stream on which those arrive in place
    /// of that of [`logs`](Self::logs), which asks for them. A message is a call's own if it comes in
    /// its HTTP response, names its task, or comes while no other call waits.
    pub fn with_own_logs(&self) -> (Self, Events<LogMessage>) {
        let (sink, events) = self.events();
        (
            self.with_options(|options| options.logs = Some(sink)),
            events,
        )
    }

    /// Gives the [id](crate::model::Question::elicitation_id) of each elicitation by URL that the
    /// server reports as finished from now on. Only 2025-11-25 has such reports.
    pub fn completed_elicitations(&self) -> Events<String> {
        let (sink, events) = self.events();
        self.connection().forward_notifications(sink, |message| {
            let is_report = message.method() == Some(method::ELICITATION_COMPLETE);
            message
                .params()
                .filter(|_| is_report)?
                .get("elicitationId")?
                .decode()
                .ok()
        });
        events
    }

    /// Changes the [roots](crate::ClientBuilder::roots), and tells the server. A stateless server is
    /// not told, since it asks in each call.
    ///
    /// # Errors
    ///
    /// If the builder has set no roots, or the notification cannot be sent.
    pub async fn set_roots(
        &self,
        uris: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<(), Error> {
        if self.connection().options().roots.is_none() {
            return Err(Error::usage(
                "roots can change only if the builder has set them with `roots`",
            ));
        }
        *self.connection().roots().lock() = Some(Answer::roots(uris));
        if self.revision().is_stateless() {
            return Ok(());
        }
        self.notify(method::ROOTS_CHANGED, ()).await
    }

    /// Gives the `params` of each log message from now on, without asking for any.
    #[cfg(feature = "scenario")]
    pub(crate) fn log_params(&self) -> Events<mcp_testkit_core::RawJson> {
        let (sink, events) = self.events();
        self.connection().forward_notifications(sink, |message| {
            let is_log = message.method() == Some(method::LOG_MESSAGE);
            message.params().filter(|_| is_log).cloned()
        });
        events
    }

    /// Subscribes to changes. When this returns, the server has taken the subscription.
    ///
    /// # Errors
    ///
    /// If the server refuses, the connection fails, or no answer comes in time; see [`Error`].
    pub async fn subscribe(
        &self,
        changes: impl IntoIterator<Item = Change>,
    ) -> Result<Events<Change>, Error> {
        let (sink, mut events) = self.events();
        let subscription = Subscription {
            changes: changes.into_iter().collect(),
            sink,
            dropped: events.drop_token(),
        };
        let subscribe = subscriptions::subscribe(self.connection(), subscription, &self.options);
        let waiting_for = || "the server to take the subscription".to_owned();
        within(self.options.timeout, waiting_for, subscribe).await?;
        Ok(events)
    }

    pub(super) fn events<T>(&self) -> (Sink<T>, Events<T>) {
        Events::new(&self.connection().options().limits, self.options.timeout)
    }
}

fn log_message(notification: &Message, limits: &Limits) -> Option<LogMessage> {
    if notification.method() != Some(method::LOG_MESSAGE) {
        return None;
    }
    notification.params()?.decode_within(limits).ok()
}
