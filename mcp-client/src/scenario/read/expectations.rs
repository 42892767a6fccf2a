//! Reading the `expect` and the `capture` of a step.

use mcp_testkit_core::{
    json::{FileError, Node},
    model::LogLevel,
};
use serde_json::json;

use super::{
    documents::{filled, members},
    reader::Reader,
};
use crate::scenario::{
    expect::{
        conditions::{Condition, Conditions},
        events::{EventKind, ExpectedEvent, ExpectedEvents},
        expectation::{Expectation, Expectations, ExpectedError},
        query::Query,
    },
    values::template::Template,
};

const KEYS: &[&str] = &[
    "text",
    "json",
    "at",
    "error",
    "within",
    "progress",
    "logs",
    "questions",
];

impl Reader<'_> {
    /// Reads what `step` expects and captures. Its captures are known from then on.
    pub(super) fn expectations(&mut self, step: &Node) -> Result<Expectations, FileError> {
        let mut all = Expectations::default();
        if let Some(expect) = filled(step, "expect") {
            expect.allow_only(KEYS)?;
            for (key, node) in expect.members()? {
                self.add_expectation(key, node, &mut all)?;
            }
        }
        for (name, node) in members(step, "capture")? {
            let query = self.query(node.text()?, node)?;
            all.captures
                .push((self.source.locate(node), (name.into(), query)));
            self.names.later.push(name.to_owned());
        }
        Ok(all)
    }

    fn add_expectation(
        &self,
        key: &str,
        node: &Node,
        all: &mut Expectations,
    ) -> Result<(), FileError> {
        let location = self.source.locate(node);
        if let Some(kind) = EventKind::ALL.into_iter().find(|kind| kind.key() == key) {
            all.events
                .push((location, (kind, self.events(kind, node)?)));
            return Ok(());
        }
        match key {
            "text" => all
                .others
                .push((location, Expectation::Text(self.scalar_matcher(node)?))),
            "json" => all
                .others
                .push((location, Expectation::Json(self.template(node)?))),
            "within" => all
                .others
                .push((location, Expectation::Within(node.duration()?))),
            "error" => all.error = self.expected_error(node)?.map(|error| (location, error)),
            _ => {
                if node.members()?.next().is_none() {
                    return Err(node.error("is empty, and so would hold for anything"));
                }
                for (path, matcher) in node.members()? {
                    let at =
                        Expectation::At(self.query(path, matcher)?, self.value_matcher(matcher)?);
                    all.others.push((self.source.locate(matcher), at));
                }
            }
        }
        Ok(())
    }

    fn query(&self, path: &str, node: &Node) -> Result<Query, FileError> {
        self.admit_text(path, node)?;
        Query::new(path, self.is_literal).map_err(|problem| node.error(problem))
    }

    /// Reads `true`, a code, a message, or an object. `false` expects no error.
    fn expected_error(&self, node: &Node) -> Result<Option<ExpectedError>, FileError> {
        let mut error = ExpectedError {
            is_optional: false,
            code: None,
            message: Conditions(Vec::new()),
        };
        if let Ok(is_expected) = node.decode::<bool>() {
            return Ok(is_expected.then_some(error));
        }
        if node.decode::<i64>().is_ok() {
            error.code = Some(self.number_matcher(node)?);
        } else if !node.is_object() {
            error.message = self.scalar_matcher(node)?;
        } else {
            error.message = self.conditions(node, &["code", "message", "optional"])?;
            if let Some(message) = node.get("message") {
                error.message.0.extend(self.scalar_matcher(message)?.0);
            }
            let code = node.get("code").map(|code| self.number_matcher(code));
            error.code = code.transpose()?;
            error.is_optional = node.optional("optional")?.unwrap_or(false);
        }
        Ok(Some(error))
    }

    /// Reads one of these, in this order:
    ///
    /// - whether any event comes: `true`, `false` or `{ exists: … }`;
    /// - a count: `2`, `{ min: …, max: … }` or `{ length: … }`;
    /// - an event that must not come: `{ not: … }`;
    /// - an event that must come, or a list of them.
    fn events(&self, kind: EventKind, node: &Node) -> Result<ExpectedEvents, FileError> {
        let keys = Vec::from_iter(node.members().into_iter().flatten().map(|(key, _)| key));
        let count = match keys[..] {
            ["length" | "exists"] => node.require(keys[0])?,
            _ => node,
        };
        if let Ok(is_expected) = count.decode::<bool>() {
            return Ok(any_or_none(is_expected));
        }
        // Progress has no text to speak of, so a placeholder or `equals` there means the count.
        let is_of_progress = kind == EventKind::Progress
            && (keys == ["equals"] || self.template(node)?.sole_name().is_some());
        let has_only_bounds =
            !keys.is_empty() && keys.iter().all(|key| ["min", "max"].contains(key));
        if keys == ["length"] || node.decode::<u64>().is_ok() || has_only_bounds || is_of_progress {
            return Ok(ExpectedEvents::Count(self.number_matcher(count)?));
        }
        if keys == ["not"] {
            let unwanted = node.require("not")?;
            if unwanted.items().is_some() {
                return Err(unwanted.error("takes one event; rule out several with `matches: a|b`"));
            }
            return Ok(ExpectedEvents::Never(
                self.event(kind, unwanted)?,
                self.template(unwanted)?,
            ));
        }
        let items = node.items().unwrap_or(std::slice::from_ref(node));
        if items.is_empty() {
            return Ok(any_or_none(false));
        }
        let events = items.iter().map(|item| self.event(kind, item));
        Ok(ExpectedEvents::InOrder(
            events.collect::<Result<_, _>>()?,
            self.template(node)?,
        ))
    }

    fn event(&self, kind: EventKind, node: &Node) -> Result<ExpectedEvent, FileError> {
        if !node.is_object() {
            let is_value = kind == EventKind::Progress && node.as_str().is_none();
            let field = is_value.then_some("progress");
            return Ok(ExpectedEvent(vec![(field, self.scalar_matcher(node)?)]));
        }
        if let Some(level) = node.get("level").filter(|it| it.as_str().is_some())
            && self.template(level)?.names().is_empty()
        {
            level.decode::<LogLevel>()?;
        }
        if node.get("contains").and_then(Node::items).is_some() {
            return Err(
                node.error("an event takes one text under \"contains\"; write a list of events")
            );
        }
        let mut parts = vec![(None, self.conditions(node, kind.fields())?)];
        for &field in kind.fields() {
            if let Some(matcher) = node.get(field) {
                parts.push((Some(field), self.value_matcher(matcher)?));
            }
        }
        Ok(ExpectedEvent(parts))
    }
}

fn any_or_none(is_expected: bool) -> ExpectedEvents {
    let number = |count: u8| Template::literal(json!(count).into());
    let condition = if is_expected {
        Condition::Min(number(1))
    } else {
        Condition::Equals(number(0))
    };
    ExpectedEvents::Count(Conditions(vec![condition]))
}
