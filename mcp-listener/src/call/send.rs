//! Sending the messages that come before a call's response.

use mcp_testkit_core::{
    Message, RawJson,
    json::ObjectWriter,
    method,
    model::{LogMessage, Progress},
    wire::{meta, related_task},
};

use super::Call;
use crate::{output::Style, session::Stage};

impl Call {
    /// Reports progress, if the client asked for it.
    pub(crate) async fn report_progress(&self, progress: Progress, style: &Style) {
        if let (Some(task), Some(message)) = (self.task(), progress.message()) {
            task.set_message(message);
        }
        if let Some(token) = &self.request().meta.progress_token {
            self.send_progress(token, progress, style).await;
        }
    }

    /// Reports progress under `token`. False if nobody is there to read it.
    pub(crate) async fn send_progress(
        &self,
        token: &RawJson,
        progress: Progress,
        style: &Style,
    ) -> bool {
        let params = ObjectWriter::new()
            .raw(meta::PROGRESS_TOKEN, token)
            .extend_without(&progress.into(), &[meta::PROGRESS_TOKEN])
            .finish();
        self.send_notification(method::PROGRESS, &params, style)
            .await
    }

    /// Sends a log message, if it is severe enough. A stateless client must ask for them.
    pub(crate) async fn send_log(&self, message: LogMessage, style: &Style) {
        let min_level = match self.handshake_session() {
            Some(session) => Some(session.log_level()),
            None => self.request().meta.log_level,
        };
        if min_level.is_some() && message.level() >= min_level && self.has_declared_logging() {
            self.send_notification(method::LOG_MESSAGE, &message.into(), style)
                .await;
        }
    }

    fn has_declared_logging(&self) -> bool {
        match self.handshake_session() {
            Some(session) => !session.handshake().declared.lacks("logging"),
            None => {
                let chosen = self.shared().options.capabilities.as_ref();
                chosen.is_none_or(|capabilities| capabilities.has("logging"))
            }
        }
    }

    async fn send_notification(&self, method: &str, params: &RawJson, style: &Style) -> bool {
        if let Some(task) = self.task() {
            // The extension has neither progress nor logs for a task.
            let Some(session) = self.handshake_session().filter(|_| !self.is_cancelled()) else {
                return false;
            };
            let params = related_task::add(params, task.id());
            session.push(Message::encode_request(None, method, Some(&params)).on_one_line());
            return true;
        }
        if !self.reply_channel().can_stream() {
            return false;
        }
        self.send(Message::encode_request(None, method, Some(params)), style)
            .await
    }

    /// Sends a message that comes before the response. False if nobody is there to read it.
    pub(crate) async fn send(&self, message: RawJson, style: &Style) -> bool {
        let control = self.control();
        if control.is_cancelled() || control.has_reached(Stage::Done) || self.is_notification() {
            return false;
        }
        let channel = self.reply_channel();
        if channel.is_congested() {
            // A slow reader must not keep a worker from everyone else.
            let had_worker = control.release_worker();
            channel.wait_for_room().await;
            if had_worker {
                control.acquire_worker(&self.shared().workers).await;
            }
        }
        channel.send_on_stream(message.on_one_line().into_bytes(), style)
    }
}
