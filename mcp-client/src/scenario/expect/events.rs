//! Expectations of what a server sends during a call: progress, log messages and questions.

use mcp_testkit_core::RawJson;

use super::{
    conditions::{Conditions, Verdict, judge_count},
    miss::Miss,
    query::Found,
};
use crate::scenario::values::{
    scope::{Scope, text_of},
    template::{Template, array},
};

/// The three kinds of event.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::scenario) enum EventKind {
    Progress,
    Logs,
    Questions,
}

impl EventKind {
    pub(in crate::scenario) const ALL: [Self; 3] = [Self::Progress, Self::Logs, Self::Questions];

    /// Its key under `expect`.
    pub(in crate::scenario) fn key(self) -> &'static str {
        match self {
            Self::Progress => "progress",
            Self::Logs => "logs",
            Self::Questions => "questions",
        }
    }

    /// The members of an event that a file can name.
    pub(in crate::scenario) fn fields(self) -> &'static [&'static str] {
        match self {
            Self::Progress => &["progress", "total", "message"],
            Self::Logs => &["level", "logger", "data"],
            Self::Questions => &["message", "requestedSchema", "systemPrompt", "messages"],
        }
    }

    /// The text of an event, which a matcher with no field is applied to.
    fn text(self, event: &RawJson) -> Found {
        let key = if self == Self::Logs {
            "data"
        } else {
            "message"
        };
        let whole = (self == Self::Questions).then(|| event.clone());
        let value = event.get(key).or(whole);
        Found::text(&value.as_ref().map(text_of).unwrap_or_default())
    }
}

/// The `params` of the events of one kind that came during a call.
#[derive(Default)]
pub(in crate::scenario) struct Seen {
    pub(in crate::scenario) events: Vec<RawJson>,
    /// How many more came, and found the queue full.
    pub(in crate::scenario) missed: u64,
}

/// What a step expects of the events of one kind.
pub(in crate::scenario) enum ExpectedEvents {
    Count(Conditions),
    /// Events that must come in this order, with any others among them, and how they are written.
    InOrder(Vec<ExpectedEvent>, Template),
    /// An event that must not come, and how it is written.
    Never(ExpectedEvent, Template),
}

/// Conditions on one event. Each is on one of its members, or else on its text.
pub(in crate::scenario) struct ExpectedEvent(
    pub(in crate::scenario) Vec<(Option<&'static str>, Conditions)>,
);

impl ExpectedEvents {
    pub(super) fn judge(&self, kind: EventKind, seen: &Seen, scope: &Scope) -> Verdict {
        let count = seen.events.len() + seen.missed as usize;
        let miss = match self {
            Self::Count(conditions) => judge_count(conditions, count, scope)?.map(|miss| Miss {
                relation: format!("a count of {}", miss.relation),
                ..miss
            }),
            Self::InOrder(expected, written) => {
                let mut events = seen.events.iter();
                let mut has_come =
                    |wanted: &ExpectedEvent| events.any(|event| wanted.accepts(kind, event, scope));
                if expected.iter().all(&mut has_come) {
                    return Ok(None);
                }
                Some(Miss::expected("", Some(written.fill(scope)?)))
            }
            Self::Never(unwanted, written) => {
                let has_come = seen
                    .events
                    .iter()
                    .any(|it| unwanted.accepts(kind, it, scope));
                let miss = Miss::expected("none like", Some(written.fill(scope)?));
                (has_come || seen.missed > 0).then_some(miss)
            }
        };
        let remark = match seen.missed {
            0 => format!("{count} came"),
            missed => format!("{count} came, of which {missed} were past the limit `queue`"),
        };
        Ok(miss.map(|miss| miss.got(Some(array(&seen.events))).with_remark(remark)))
    }
}

impl ExpectedEvent {
    fn accepts(&self, kind: EventKind, event: &RawJson, scope: &Scope) -> bool {
        self.0.iter().all(|(field, conditions)| {
            let found = match field {
                Some(field) => Found::Value(event.get(field)),
                None => kind.text(event),
            };
            matches!(conditions.judge(&found, scope), Ok(None))
        })
    }
}
