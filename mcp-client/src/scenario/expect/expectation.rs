//! The `expect` and the `capture` of one step.

use std::{sync::Arc, time::Duration};

use mcp_testkit_core::{Limits, RawJson, json::Comparison};

use super::{
    comparing::differences,
    conditions::{Conditions, MATCHER_NAMES, Verdict},
    events::{EventKind, ExpectedEvents, Seen},
    miss::Miss,
    query::{Found, Query},
    response::Response,
};
use crate::scenario::{
    location::Location,
    values::{
        cells,
        scope::{Scope, Variable},
        template::Template,
    },
};

/// How many misses of one step are reported.
const MAX_MISSES: usize = 10;

/// A part of a file with its place there.
pub(in crate::scenario) type Located<T> = (Location, T);

/// All that a step expects. With nothing in it, the step must succeed.
#[derive(Default)]
pub(in crate::scenario) struct Expectations {
    pub(in crate::scenario) error: Option<Located<ExpectedError>>,
    pub(in crate::scenario) others: Vec<Located<Expectation>>,
    pub(in crate::scenario) events: Vec<Located<(EventKind, ExpectedEvents)>>,
    pub(in crate::scenario) captures: Vec<Located<(Arc<str>, Query)>>,
}

/// A tool error or a JSON-RPC error.
pub(in crate::scenario) struct ExpectedError {
    /// Whether a success will do too.
    pub(in crate::scenario) is_optional: bool,
    pub(in crate::scenario) code: Option<Conditions>,
    pub(in crate::scenario) message: Conditions,
}

pub(in crate::scenario) enum Expectation {
    Text(Conditions),
    Json(Template),
    At(Query, Conditions),
    Within(Duration),
}

impl Expectations {
    pub(in crate::scenario) fn is_empty(&self) -> bool {
        self.error.is_none()
            && self.others.is_empty()
            && self.events.is_empty()
            && self.captures.is_empty()
    }

    pub(in crate::scenario) fn watches(&self, kind: EventKind) -> bool {
        self.events.iter().any(|(_, (own, _))| *own == kind)
    }

    /// The ways in which `response` is not as expected.
    pub(in crate::scenario) fn judge(
        &self,
        response: &Response,
        scope: &Scope,
        limits: &Limits,
    ) -> Vec<Miss> {
        let mut misses = Vec::new();
        if let Some((location, expected)) = &self.error {
            misses.extend(located(expected.judge(response, scope), location));
            // All else that is expected is about the error.
            if !response.is_error && !expected.is_optional {
                return misses;
            }
        }
        for (location, expectation) in &self.others {
            let found = expectation.judge(response, scope, limits);
            let found = found.unwrap_or_else(|miss| vec![*miss]);
            misses.extend(found.into_iter().map(|miss| Miss {
                location: Some(location.clone()),
                ..miss
            }));
        }
        misses.truncate(MAX_MISSES);
        misses
    }

    /// The ways in which the events of `kind` are not as expected.
    pub(in crate::scenario) fn judge_events(
        &self,
        kind: EventKind,
        seen: &Seen,
        scope: &Scope,
    ) -> Option<Miss> {
        let (location, (_, expected)) = self.events.iter().find(|(_, (own, _))| *own == kind)?;
        let verdict = under(kind.key(), expected.judge(kind, seen, scope));
        located(verdict, location)
    }

    /// Adds the captures to `scope`, and gives the miss of the first that finds nothing.
    pub(in crate::scenario) fn capture(
        &self,
        response: &Response,
        scope: &mut Scope,
        limits: &Limits,
    ) -> Option<Miss> {
        let mut first_miss = None;
        for (location, (name, query)) in &self.captures {
            let found = query.find(response, scope, limits);
            let miss = match found.map(|found| found.to_json()) {
                Ok(Some(json)) => {
                    scope.set(name.clone(), Variable::typed(json));
                    continue;
                }
                Ok(None) => with_context(Miss::expected("a value to capture", None), response),
                Err(problem) => Miss::problem(problem),
            };
            first_miss = first_miss.or(located(Ok(Some(miss.under(&query.written))), location));
        }
        first_miss
    }
}

impl ExpectedError {
    fn judge(&self, response: &Response, scope: &Scope) -> Verdict {
        if !response.is_error {
            let miss = Miss::expected("an error", None)
                .got(Some(cells::string(response.text())))
                .with_remark("the call succeeded");
            return Ok((!self.is_optional).then(|| miss.under("error")));
        }
        if let Some(conditions) = &self.code {
            let code = response.code();
            // A tool error has no code, and so has none of those that `not` rules out.
            let found = Found::Value(Some(code.clone().unwrap_or(RawJson::NULL)));
            if let Some(miss) = under("error.code", conditions.judge(&found, scope))? {
                let kind = if code.is_some() {
                    "the message is"
                } else {
                    "it is the tool error"
                };
                let message = cells::string(response.text());
                return Ok(Some(miss.got(code).with_remark_on(kind, message)));
            }
        }
        under(
            "error.message",
            self.message.judge(&Found::text(response.text()), scope),
        )
    }
}

impl Expectation {
    fn judge(
        &self,
        response: &Response,
        scope: &Scope,
        limits: &Limits,
    ) -> Result<Vec<Miss>, Box<Miss>> {
        let miss = match self {
            Self::Text(conditions) => under(
                "$.text",
                conditions.judge(&Found::text(response.text()), scope),
            )?,
            Self::Json(expected) => {
                let Some(actual) = response.json() else {
                    let miss = Miss::expected("", Some(expected.fill(scope)?));
                    return Ok(vec![with_context(miss, response).under("$.json")]);
                };
                let misses = differences(&Comparison::subset(), expected, actual, scope)?;
                return Ok(misses
                    .map(|miss| with_advice(miss).under("$.json"))
                    .collect());
            }
            Self::At(query, conditions) => {
                // A claim that something is not in the JSON would else hold for any prose.
                if response.json().is_none() && query.looks_into_json() {
                    let miss = with_context(Miss::expected("JSON", None), response);
                    return Ok(vec![miss.under(&query.written)]);
                }
                let found = query.find(response, scope, limits)?;
                let verdict = under(&query.written, conditions.judge(&found, scope));
                match verdict.unwrap_or_else(|miss| Some(*miss)) {
                    Some(miss) if found.to_json().is_none() && miss.remark.is_none() => {
                        Some(with_context(miss, response))
                    }
                    miss => miss,
                }
            }
            Self::Within(limit) => (response.duration > *limit).then(|| {
                let taken = response.duration;
                Miss::problem(format_args!("it took {taken:.1?}, and may take {limit:?}"))
                    .under("within")
            }),
        };
        Ok(Vec::from_iter(miss))
    }
}

/// People write matchers within `json`, where they are plain objects.
fn with_advice(miss: Miss) -> Miss {
    let is_matcher = |json: &RawJson| {
        json.members()
            .any(|(key, _)| MATCHER_NAMES.contains(&&*key))
    };
    if miss.expected.as_ref().is_some_and(is_matcher)
        && !miss.actual.as_ref().is_some_and(RawJson::is_object)
    {
        return miss.with_remark("\"json\" takes plain values; a matcher goes under \"at\"");
    }
    miss
}

/// Adds what the response has to a miss that found nothing in it.
fn with_context(miss: Miss, response: &Response) -> Miss {
    match response.json() {
        Some(json) => miss.with_remark_on("$.json is", json.clone()),
        None => miss.with_remark_on(
            "the response has no JSON, and its text is",
            cells::string(response.text()),
        ),
    }
}

fn under(path: &str, verdict: Verdict) -> Verdict {
    match verdict {
        Ok(miss) => Ok(miss.map(|miss| miss.under(path))),
        Err(miss) => Err(Box::new(miss.under(path))),
    }
}

/// The miss of a verdict, whether the condition failed or could not be judged.
fn located(verdict: Verdict, location: &Location) -> Option<Miss> {
    Some(Miss {
        location: Some(location.clone()),
        ..verdict.unwrap_or_else(|miss| Some(*miss))?
    })
}
