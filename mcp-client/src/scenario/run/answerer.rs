//! Answers a server's questions as the running step says.

use std::sync::Arc;

use async_trait::async_trait;
use mcp_testkit_core::{
    RawJson, RpcError,
    model::{Answer, Capabilities, Question, QuestionKind},
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    client::argument_types::allowed_types,
    hooks::Handler,
    scenario::{
        expect::events::{EventKind, Seen},
        plan::{Answers, Plan},
        values::{
            cells::Purpose,
            scope::{Scope, text_of},
            template::Template,
        },
    },
};

/// How many questions of one step are kept for its expectations.
const MAX_KEPT_QUESTIONS: usize = 100;

/// The handler of all connections of one user, who runs one step at a time. Clones share it.
#[derive(Clone)]
pub(super) struct Answerer {
    plan: Arc<Plan>,
    /// The kinds of question that the clients declare.
    kinds: Vec<QuestionKind>,
    /// The host's own handler, which gets the questions that the scenario has no answer for.
    fallback: Option<Arc<dyn Handler>>,
    current: Arc<Mutex<Current>>,
}

/// The running step's answers, and what it has been asked.
#[derive(Default)]
pub(super) struct Current {
    answers: Answers,
    scope: Scope,
    /// The kind of each question that has been kept.
    kinds: Vec<QuestionKind>,
    pub(super) questions: Seen,
    /// Why a question got no answer.
    pub(super) problem: Option<String>,
}

impl Answerer {
    /// It is `None` if the plan says nothing of questions.
    pub(super) fn new(
        plan: &Arc<Plan>,
        scope: &Scope,
        fallback: Option<Arc<dyn Handler>>,
    ) -> Option<Self> {
        let all = plan
            .all_steps()
            .flat_map(|step| &step.answers)
            .chain(&plan.answers);
        let mut kinds = Vec::from_iter(all.map(|(kind, _)| *kind));
        // A server asks only a client that declares a kind, so `questions: 0` would else always hold.
        if plan
            .all_steps()
            .any(|it| it.expectations.watches(EventKind::Questions))
        {
            kinds = QuestionKind::ALL.to_vec();
        }
        let kinds = Vec::from_iter(
            QuestionKind::ALL
                .iter()
                .copied()
                .filter(|it| kinds.contains(it)),
        );
        if kinds.is_empty() {
            return None;
        }
        let answerer = Self {
            plan: plan.clone(),
            kinds,
            fallback,
            current: Arc::default(),
        };
        answerer.switch_to(Answers::new(), scope);
        Some(answerer)
    }

    /// Answers with `answers` from now on, and gives what was asked before.
    pub(super) fn switch_to(&self, answers: Answers, scope: &Scope) -> Current {
        let next = Current {
            answers,
            scope: scope.clone(),
            ..Current::default()
        };
        std::mem::replace(&mut *self.current.lock(), next)
    }

    /// The scenario's answer, if it has one for this kind.
    fn written_answer(
        &self,
        kind: QuestionKind,
        question: &Question,
    ) -> Option<Result<Answer, String>> {
        let mut current = self.current.lock();
        let asked_before = current.kinds.iter().filter(|it| **it == kind).count();
        if current.kinds.len() < MAX_KEPT_QUESTIONS {
            current.kinds.push(kind);
            current.questions.events.push(question.params().into());
        } else {
            current.questions.missed += 1;
        }
        let mut lists = current.answers.iter().chain(&self.plan.answers);
        let (_, list) = lists.find(|(own, _)| *own == kind)?;
        let template = list.get(asked_before).or(list.last())?;
        Some(match kind {
            QuestionKind::Elicitation => form_answer(template, question, &current.scope),
            _ => template
                .fill(&current.scope)
                .and_then(|json| other_answer(kind, &json)),
        })
    }
}

#[async_trait]
impl Handler for Answerer {
    async fn answer(&self, question: Question) -> Result<Answer, RpcError> {
        let Some(kind) = question.kind() else {
            return Err(RpcError::method_not_found(question.method()));
        };
        let problem = match (self.written_answer(kind, &question), &self.fallback) {
            (Some(Ok(answer)), _) => return Ok(answer),
            (Some(Err(problem)), _) => problem,
            (None, Some(fallback)) => return fallback.answer(question).await,
            // A server may ask for the roots at any time, whichever step is running.
            (None, None) if kind == QuestionKind::Roots => return Ok(Answer::roots([""; 0])),
            (None, None) => format!(
                "the server asked {} {}, and the step has no \"{}\" under \"answers\"",
                question.method(),
                question.params(),
                kind.capability()
            ),
        };
        self.current.lock().problem.get_or_insert(problem);
        Err(RpcError::internal(
            "The test has no answer to this question",
        ))
    }

    fn capabilities(&self) -> Capabilities {
        let hosts = self.fallback.as_ref().map(|it| it.capabilities());
        let mut capabilities = hosts.unwrap_or_default();
        for kind in &self.kinds {
            if !capabilities.has(kind.capability()) {
                capabilities = capabilities.with(kind.capability(), json!({}));
            }
        }
        capabilities
    }
}

/// Reads an action, the form's values, or the whole answer with its `action` and `content`.
fn form_answer(template: &Template, question: &Question, scope: &Scope) -> Result<Answer, String> {
    let is_whole = |json: &RawJson| {
        let action = json.get("action").unwrap_or(RawJson::NULL);
        matches!(&*text_of(&action), "accept" | "decline" | "cancel")
            && json
                .members()
                .all(|(key, _)| key == "action" || key == "content")
    };
    let schema = &question.params()["requestedSchema"];
    let skipped_steps = usize::from(is_whole(&template.fill(scope)?));
    let types_at =
        |place: &[String]| allowed_types(schema, place.get(skipped_steps..).unwrap_or_default());
    let json = template.fill_typed(scope, &types_at, Purpose::SendEvenIfWrong)?;
    match &*text_of(&json) {
        "accept" => Ok(Answer::accept(json!({}))),
        "decline" => Ok(Answer::decline()),
        "cancel" => Ok(Answer::cancel()),
        _ if is_whole(&json) => decode(&json),
        _ if json.is_object() => Ok(Answer::accept(decode::<Value>(&json)?)),
        _ => Err(format!("{json} is no answer to a form")),
    }
}

fn other_answer(kind: QuestionKind, json: &RawJson) -> Result<Answer, String> {
    match kind {
        QuestionKind::Roots if json.is_array() => Ok(Answer::roots(
            json.items().map(|uri| text_of(&uri).into_owned()),
        )),
        QuestionKind::Roots => Ok(Answer::roots([text_of(json)])),
        _ if json.is_object() => decode(json),
        _ => Ok(Answer::sampled("mcp-testkit", text_of(json))),
    }
}

fn decode<T: serde::de::DeserializeOwned>(json: &RawJson) -> Result<T, String> {
    json.decode()
        .map_err(|error| format!("the answer cannot be sent: {error}"))
}
