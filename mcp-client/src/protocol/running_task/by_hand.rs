//! Taking a task's questions one at a time, and waiting for a status.

use mcp_testkit_core::model::{Answer, Question, TaskStatus};

use super::RunningTask;
use crate::{error::Error, protocol::questions::with_defaults};

impl RunningTask {
    /// Polls until it has this status.
    pub(crate) async fn reach(&mut self, wanted: TaskStatus) -> Result<(), Error> {
        self.look().await?;
        while self.state.status() != wanted {
            if self.state.status().is_final() {
                return Err(self.ended_before(&format!("it was {wanted}")));
            }
            self.look_when_due().await?;
        }
        Ok(())
    }

    /// The oldest question that has no answer, once there is one.
    pub(crate) async fn question(&mut self) -> Result<Question, Error> {
        loop {
            if let Some(question) = self.open_question()? {
                return Ok(question);
            }
            let status = self.state.status();
            if status.is_final() || self.outcome.is_some() {
                return Err(self.ended_before("it asked a question"));
            }
            if self.is_core
                && (status == TaskStatus::InputRequired || self.awaited_result.is_some())
            {
                self.await_question_or_result().await?;
            } else {
                self.look_when_due().await?;
            }
        }
    }

    fn open_question(&mut self) -> Result<Option<Question>, Error> {
        if let Some((_, question)) = self.shown.open.front() {
            return Ok(Some(
                question.decode_within(&self.connection.options().limits)?,
            ));
        }
        // The server may have withdrawn a question.
        while self
            .current
            .as_ref()
            .is_none_or(|held| held.reply.is_closed())
        {
            self.current = self
                .held
                .as_ref()
                .and_then(|held| held.try_lock().ok()?.try_recv().ok());
            if self.current.is_none() {
                break;
            }
        }
        Ok(self.current.as_ref().map(|held| held.question.clone()))
    }

    async fn await_question_or_result(&mut self) -> Result<(), Error> {
        let Some(queue) = self.held.clone() else {
            return Err(Error::usage(
                "after `wait`, the handler gets the task's questions",
            ));
        };
        tokio::select! {
            biased;
            held = async { queue.lock().await.recv().await } => self.current = held,
            ended = self.await_result() => {
                ended?;
                self.look().await?;
            }
        }
        Ok(())
    }

    /// Answers the question that [`question`](Self::question) gives.
    pub(crate) async fn answer(&mut self, answer: Answer) -> Result<(), Error> {
        let answer = with_defaults(answer, &self.question().await?);
        if let Some(held) = self.current.take() {
            _ = held.reply.send(answer);
        } else if let Some((key, _)) = self.shown.open.pop_front() {
            self.shown.unsent_answers.push((key, answer.into()));
        }
        self.send_answers().await
    }

    fn ended_before(&self, what: &str) -> Error {
        Error::Incompatible(format!("the task ended before {what}; {}", self.describe()))
    }
}
