//! Makes the recorded calls again, and compares their responses.

use std::collections::{HashMap, HashSet};

use mcp_testkit_client::{Client, Error};
use mcp_testkit_core::{
    Masker, RawJson, RpcError,
    json::{Comparison, Difference, Node},
    model::{Answer, Question},
    text::{describe_change, shorten},
};
use parking_lot::Mutex;
use serde_json::json;

use super::report::{Drift, Verdict};
use crate::recording::{
    order::Order,
    replies::{Replies, Response},
    request::Request,
    secrets::Secrets,
};

/// How many differences are shown for one call.
const MAX_SHOWN: usize = 20;

/// Repeats a file's calls on one connection.
pub(super) struct CallRepeater<'a> {
    pub(super) client: &'a Client,
    pub(super) comparison: &'a Comparison,
    pub(super) secrets: &'a Secrets,
    pub(super) drift: &'a mut Drift,
}

/// One recorded request, and how far its repetition has come.
struct Repetition {
    request: Request,
    subject: String,
    replies: Replies,
    /// How often it has been sent.
    sent: u64,
    /// Once a sequence has departed from the recording, the rest says nothing new.
    has_departed: bool,
}

impl CallRepeater<'_> {
    /// Sends each request as often as it was recorded, and in that order.
    pub(super) async fn repeat_all(&mut self, file: &Node) -> Result<(), Error> {
        let order = Order::of_file(file);
        let ordered: HashSet<_> = order.runs.iter().map(|run| &run.label).collect();
        let mut by_label = HashMap::new();
        let mut inexact = 0;
        for mock in file.each("mocks") {
            let Some(request) = Request::from_mock(mock) else {
                inexact += 1;
                continue;
            };
            let Some(mut repetition) = self.read(request, mock) else {
                continue;
            };
            let label = repetition.request.label();
            if ordered.contains(&label) {
                // An edited mock stands before the recorded one, which is what the server said.
                by_label.insert(label, repetition);
            } else {
                // A person wrote it, or it is older than all calls whose order is known.
                let times = repetition.replies.calls();
                self.repeat(&mut repetition, times).await?;
            }
        }
        if inexact > 0 {
            let reason = "only a mock of one exact call, as with `exactArguments`, is repeated";
            self.drift.skip(&format!("{inexact} mock(s)"), reason);
        }
        for run in &order.runs {
            if let Some(repetition) = by_label.get_mut(&run.label) {
                self.repeat(repetition, run.times).await?;
            }
        }
        Ok(())
    }

    /// The call of a mock, if it is one that can be repeated.
    fn read(&mut self, request: Request, mock: &Node) -> Option<Repetition> {
        let subject = describe(&request, &self.secrets.masker());
        let Some(replies) = Replies::from_mock(mock) else {
            self.drift
                .skip(&subject, "its reply is not a recorded `result` or `error`");
            return None;
        };
        if request.is_masked
            || replies
                .iter()
                .any(|counted| has_masked_answers(&counted.reply))
        {
            self.drift.skip(&subject, "what it sends is masked");
            return None;
        }
        Some(Repetition {
            request,
            subject,
            replies,
            sent: 0,
            has_departed: false,
        })
    }

    async fn repeat(&mut self, repetition: &mut Repetition, times: u64) -> Result<(), Error> {
        for _ in 0..times {
            let Some(recorded) = repetition.replies.after(repetition.sent) else {
                break;
            };
            repetition.sent += 1;
            // Even a call that has departed is sent, since later ones may need its effects.
            let response = self.send(&repetition.request, recorded).await?;
            if !repetition.has_departed {
                repetition.has_departed = self.compare(&repetition.subject, recorded, &response);
            }
        }
        Ok(())
    }

    async fn send(&self, request: &Request, recorded_reply: &RawJson) -> Result<Response, Error> {
        let (mut client, _task_states) =
            with_recorded_answers(self.client, recorded_reply).with_task_states();
        // These are how a server refuses a client that has no tasks.
        let code = recorded_reply
            .pointer("/error/code")
            .and_then(|it| it.decode().ok());
        if matches!(
            code,
            Some(RpcError::MISSING_CAPABILITY | RpcError::METHOD_NOT_FOUND)
        ) && recorded_reply.get("task").is_none()
        {
            client = client.without_tasks();
        }
        let response = match client.request(&request.method, request.params()).await {
            Ok(result) => Response::from_result(&result),
            Err(Error::Rpc(error)) => Response::Error(error.to_json()),
            Err(Error::Incompatible(reason)) => Response::Error(json!(reason).into()),
            Err(error @ Error::TaskCancelled(_)) => {
                Response::Error(json!(error.to_string()).into())
            }
            Err(error) => return Err(error),
        };
        self.secrets.learn(response.json());
        Ok(response)
    }

    /// Adds the findings of one call, and gives whether any is breaking.
    fn compare(&mut self, subject: &str, recorded_reply: &RawJson, response: &Response) -> bool {
        let live = self.secrets.mask_and_sort(response.json());
        let Some(recorded) = recorded_reply.get(response.key()) else {
            let change = match response {
                Response::Error(_) => "now fails",
                Response::Result(_) => "no longer fails",
            };
            let message = format!("{change}: {}", shorten(&live));
            self.drift.add(subject, "", &message, Verdict::Breaking);
            return true;
        };
        let recorded = self.secrets.mask_and_sort(&recorded);
        let mut differences = self.comparison.differences(recorded, live);
        differences.retain(is_meaningful);
        differences.sort_by_key(verdict);
        for difference in differences.iter().take(MAX_SHOWN) {
            let message = describe_change(difference.expected(), difference.actual());
            self.drift
                .add(subject, difference.pointer(), &message, verdict(difference));
        }
        if let Some(worst_hidden) = differences.get(MAX_SHOWN) {
            let message = format!("and {} more", differences.len() - MAX_SHOWN);
            self.drift.add(subject, "", &message, verdict(worst_hidden));
        }
        differences
            .first()
            .is_some_and(|worst| verdict(worst) == Verdict::Breaking)
    }
}

/// An `isError` that is false means the same as none, so it counts only if one side is true.
fn is_meaningful(difference: &Difference) -> bool {
    difference.pointer() != "/isError"
        || is_true(difference.expected())
        || is_true(difference.actual())
}

/// A changed or removed value breaks a client. An added one does not, unless it marks an error.
fn verdict(difference: &Difference) -> Verdict {
    let is_new_error = difference.pointer() == "/isError" && is_true(difference.actual());
    if difference.expected().is_some() || is_new_error {
        Verdict::Breaking
    } else {
        Verdict::Compatible
    }
}

fn is_true(value: Option<&RawJson>) -> bool {
    value.is_some_and(|value| value.as_str() == "true")
}

fn has_masked_answers(reply: &RawJson) -> bool {
    reply
        .get("answers")
        .is_some_and(|answers| answers.as_str().contains(Masker::MASK))
}

/// Names a call in a finding, such as `tool "sum" with {"numbers":[1]}`.
fn describe(request: &Request, masker: &Masker) -> String {
    let subject = match request.item() {
        Some((kind, name)) => format!("{} {:?}", kind.mock_key(), masker.mask(name)),
        None => request.method.clone(),
    };
    if request.input == RawJson::EMPTY_OBJECT {
        return subject;
    }
    let input = masker.excerpt(request.input.as_str().as_bytes(), 100);
    format!("{subject} with {input}")
}

/// A client that gives each kind of question the recorded answers, in their order.
fn with_recorded_answers(client: &Client, reply: &RawJson) -> Client {
    let unused = Mutex::new(recorded_answers(reply));
    client.with_handler(move |question: Question| {
        let mut unused = unused.lock();
        let index = unused
            .iter()
            .position(|recorded| recorded.method == question.method());
        std::future::ready(match index {
            Some(index) => Ok(unused.remove(index).answer),
            None => Err(RpcError::internal(
                "the recording has no answer to this question",
            )),
        })
    })
}

/// An answer in the file, with the method of its question.
struct RecordedAnswer {
    method: String,
    answer: Answer,
}

fn recorded_answers(reply: &RawJson) -> Vec<RecordedAnswer> {
    let (Some(questions), Some(answers)) = (reply.get("ask"), reply.get("answers")) else {
        return Vec::new();
    };
    let mut recorded = Vec::new();
    for (key, answer) in answers.members() {
        if let Some(question) = questions.get(&key)
            && let Ok(question) = question.decode::<Question>()
            && let Ok(answer) = answer.decode()
        {
            recorded.push(RecordedAnswer {
                method: question.method().to_owned(),
                answer,
            });
        }
    }
    recorded
}
