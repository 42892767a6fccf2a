//! What happened during one forwarded call, and the reply that replays it.

use mcp_testkit_core::{
    RawJson,
    json::ObjectWriter,
    model::{Answer, LogMessage, Progress, Question},
    wire::meta,
};
use serde_json::json;

use super::{layout, replies::Response, secrets::Secrets};

/// How many steps of progress, and how many log messages, are recorded for one call, and how large
/// those of each kind may be together.
const MAX_NOTIFICATIONS: usize = 1_000;
const MAX_NOTIFICATION_BYTES: usize = 1 << 20;

/// The params of one call, and all that came before its response.
pub(super) struct Transcript {
    pub(super) params: RawJson,
    /// Whether the server ran it as a task.
    pub(super) was_task: bool,
    progress: Notifications,
    logs: Notifications,
    questions: Vec<RawJson>,
    /// The answer to each of `questions`.
    answers: Vec<RawJson>,
}

/// The parameters of the first notifications of one kind.
#[derive(Default)]
struct Notifications {
    kept: Vec<RawJson>,
    bytes: usize,
}

impl Notifications {
    fn add(&mut self, params: &RawJson) {
        self.bytes = self.bytes.saturating_add(params.as_str().len());
        if self.kept.len() < MAX_NOTIFICATIONS && self.bytes <= MAX_NOTIFICATION_BYTES {
            let params = ObjectWriter::new().extend_without(params, &[meta::PROGRESS_TOKEN]);
            self.kept.push(params.finish());
        }
    }

    fn masked(&self, secrets: &Secrets) -> RawJson {
        layout::array(self.kept.iter().map(|params| secrets.mask_and_sort(params)))
    }
}

impl Transcript {
    pub(super) fn new(params: RawJson) -> Self {
        Self {
            params,
            was_task: false,
            progress: Notifications::default(),
            logs: Notifications::default(),
            questions: Vec::new(),
            answers: Vec::new(),
        }
    }

    pub(super) fn add_progress(&mut self, step: &Progress) {
        self.progress.add(&step.clone().into());
    }

    pub(super) fn add_log(&mut self, message: &LogMessage) {
        // A file with a level that does not exist could not be read.
        if message.level().is_some() {
            self.logs.add(&message.clone().into());
        }
    }

    /// The size of all that it holds.
    pub(super) fn bytes(&self) -> usize {
        let parts = [
            &self.progress.kept,
            &self.logs.kept,
            &self.questions,
            &self.answers,
        ];
        let parts = parts.into_iter().flatten().chain([&self.params]);
        parts.map(|json| json.as_str().len()).sum()
    }

    pub(super) fn add_question(&mut self, question: &Question, answer: Answer) {
        // A question's `_meta` holds what differs each time that it is asked.
        let params = ObjectWriter::new().extend_without(&question.params().into(), &["_meta"]);
        let question = ObjectWriter::new()
            .string("method", question.method())
            .raw("params", &params.finish());
        self.questions.push(question.finish());
        self.answers.push(answer.into());
    }

    /// The reply for the file, with its secrets masked.
    pub(super) fn to_reply(&self, response: &Response, secrets: &Secrets) -> RawJson {
        // All secrets are learned first, because one part may repeat the secret of another.
        for json in self
            .answers
            .iter()
            .chain(&self.progress.kept)
            .chain(&self.logs.kept)
            .chain([&self.params, response.json()])
        {
            secrets.learn(json);
        }
        let questions = by_question_key(&self.questions, secrets);
        let answers = by_question_key(&self.answers, secrets);
        let (progress, logs) = (self.progress.masked(secrets), self.logs.masked(secrets));
        // Nothing says whether the server would have answered a client that has no tasks.
        let task = self.was_task.then(|| json!({ "optional": true }).into());
        let masked_response = secrets.mask_and_sort(response.json());

        let mut reply = ObjectWriter::new()
            .optional("task", task.as_ref())
            .optional("ask", layout::non_empty(&questions))
            .optional("answers", layout::non_empty(&answers))
            .optional("progress", layout::non_empty(&progress))
            .optional("log", layout::non_empty(&logs))
            .raw(response.key(), &masked_response);
        if may_look_like_template(&masked_response) {
            reply = reply.raw("literal", &json!(true).into());
        }
        reply.finish()
    }
}

/// The key of a call's question, by its index from 0.
pub(super) fn question_key(index: usize) -> String {
    format!("question{}", index + 1)
}

fn by_question_key(values: &[RawJson], secrets: &Secrets) -> RawJson {
    let numbered = values.iter().enumerate();
    layout::object(numbered.map(|(index, json)| (question_key(index), secrets.mask_and_sort(json))))
}

/// Whether replay could mistake a part of `json` for a `{{ }}` placeholder, even an escaped one.
fn may_look_like_template(json: &RawJson) -> bool {
    let text = json.as_str();
    text.contains("{{") || text.to_ascii_lowercase().contains("\\u007b")
}
