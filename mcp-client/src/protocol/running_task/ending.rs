//! Following a task to what its call would have given.

use mcp_testkit_core::{RawJson, method, model::TaskStatus};

use super::{RunningTask, about, is_unknown_task};
use crate::{
    error::Error,
    protocol::{judge, questions},
};

impl RunningTask {
    /// Gives its result or its error. The handler answers all questions from now on.
    pub(crate) async fn finish(&mut self) -> Result<RawJson, Error> {
        (self.held, self.current) = (None, None);
        self.follow_to_end().await.map_err(Error::about_task)?;
        match &self.outcome {
            Some(Ok(result)) if self.state.status() == TaskStatus::Failed => {
                judge::tasks::result_of_failed(self.connection.judge(), result)
            }
            Some(outcome) => outcome.clone(),
            None if self.state.status() == TaskStatus::Cancelled => Err(self.cancelled()),
            None => judge::tasks::outcome(self.connection.judge(), &self.raw_state),
        }
    }

    async fn follow_to_end(&mut self) -> Result<(), Error> {
        while self.outcome.is_none() {
            match self.state.status() {
                TaskStatus::Cancelled => break,
                _ if self.awaited_result.is_some() => self.await_result().await?,
                TaskStatus::Working => self.look_when_due().await?,
                _ if self.is_core => self.await_result().await?,
                // The result that begins a task need not show what goes with its status.
                _ if !self.has_looked => self.look().await?,
                TaskStatus::InputRequired => {
                    self.put_questions_to_handler().await?;
                    self.look_when_due().await?;
                }
                _ => break,
            }
        }
        Ok(())
    }

    fn cancelled(&self) -> Error {
        // The error is shown by code that has no masker.
        let masker = self.connection.journal().masker().without_built_in_rules();
        let masked = masker.mask_json(&self.raw_state).decode();
        Error::TaskCancelled(masked.unwrap_or_else(|_| self.state.clone()))
    }

    /// Sends `tasks/result` unless that is under way, and keeps what it gives as the outcome.
    pub(super) async fn await_result(&mut self) -> Result<(), Error> {
        if self.awaited_result.is_none() {
            self.awaited_result = Some(self.request(method::TASK_RESULT, about(&self.id)));
        }
        let Some(awaited) = &mut self.awaited_result else {
            return Ok(());
        };
        let outcome = awaited.await;
        self.awaited_result = None;
        if let Err(error) = &outcome {
            if !error.is_from_server() {
                return Err(error.clone());
            }
            // Only a look tells the tool's own error from that of a cancelled or a lost task.
            if !self.state.status().is_final() {
                let looked = self.look().await;
                if self.state.status() == TaskStatus::Cancelled {
                    return Ok(());
                }
                if is_unknown_task(&outcome) && is_unknown_task(&looked) {
                    return looked;
                }
            }
        }
        self.outcome = Some(outcome);
        Ok(())
    }

    async fn put_questions_to_handler(&mut self) -> Result<(), Error> {
        let open = Vec::from(self.shown.open.clone());
        let (connection, options) = (self.connection.clone(), self.options.clone());
        let answering = questions::answer_all(&connection, &open, &options);
        let mut answering = std::pin::pin!(answering);

        // Only a look shows that the server has withdrawn them, as when the task is cancelled.
        let is_open = |task: &Self, key: &str| task.shown.open.iter().any(|(it, _)| it == key);
        let answers = loop {
            tokio::select! {
                biased;
                answers = &mut answering => break answers?,
                looked = self.look_when_due() => looked?,
            }
            if !open.iter().any(|(key, _)| is_open(self, key)) {
                return Ok(());
            }
        };
        self.unanswered = None;
        for (key, answer) in answers {
            if is_open(self, &key) {
                self.shown.open.retain(|(other, _)| *other != key);
                self.shown.unsent_answers.push((key, answer));
            }
        }
        self.send_answers().await
    }
}
