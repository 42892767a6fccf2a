//! What a proof may assume of a value.

use std::{cell::OnceCell, collections::HashSet, rc::Rc};

use crate::json::schema_graph::{Constraint, Facts, Kinds, Measure};
use serde_json::Value;

/// A range of up to this many integers is tried one by one.
const MAX_ENUMERATED: i128 = 256;

/// What is assumed of the members that a schema does not mention.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Unmentioned {
    /// They may be there, as JSON Schema has it.
    Possible,
    /// They are absent from an object whose schema lists its properties and is silent about others.
    /// Without this, every new optional argument would be breaking.
    AbsentBesideListed,
    /// They are absent even if it lists none, as at the top of a tool with no arguments.
    Absent,
}

/// The facts of a value, and what is assumed beyond them.
#[derive(Clone)]
pub(crate) struct Premise<'g> {
    pub(crate) facts: Facts<'g>,
    pub(super) unmentioned: Unmentioned,
    /// All premises about one value share this, whichever branches they have taken.
    origin: Rc<Origin<'g>>,
}

struct Origin<'g> {
    facts: Facts<'g>,
    mentioned: OnceCell<HashSet<&'g str>>,
}

impl<'g> Premise<'g> {
    pub(crate) fn new(facts: Facts<'g>, unmentioned: Unmentioned) -> Self {
        let origin = Origin {
            facts: facts.clone(),
            mentioned: OnceCell::new(),
        };
        Self {
            facts,
            unmentioned,
            origin: Rc::new(origin),
        }
    }

    /// A premise about the same value, with other facts.
    pub(crate) fn with(&self, facts: Facts<'g>) -> Self {
        Self {
            facts,
            unmentioned: self.unmentioned,
            origin: self.origin.clone(),
        }
    }

    /// This premise, for a proof that does not go through its open choices.
    pub(super) fn without_choices(&self) -> Self {
        let mut premise = self.clone();
        premise.facts.open_choices.clear();
        premise
    }

    /// This premise, with nothing assumed beyond the facts.
    pub(super) fn strict(mut self) -> Self {
        self.unmentioned = Unmentioned::Possible;
        self
    }

    /// What is assumed within a member or an item of the value.
    pub(super) fn unmentioned_below(&self) -> Unmentioned {
        match self.unmentioned {
            Unmentioned::Possible => Unmentioned::Possible,
            _ => Unmentioned::AbsentBesideListed,
        }
    }

    /// Whether the member `name` is taken to be absent.
    pub(super) fn assumes_absent(&self, name: &str) -> bool {
        let applies = match self.unmentioned {
            Unmentioned::Possible => false,
            Unmentioned::AbsentBesideListed => self.facts.members().next().is_some(),
            Unmentioned::Absent => true,
        };
        let speaks_of_others = |constraint: &Constraint<'_>| match constraint {
            Constraint::Members(members) => {
                members.others.is_some() || !members.patterns.is_empty()
            }
            Constraint::Names(_) => true,
            _ => false,
        };
        applies
            && !self.facts.constraints().any(speaks_of_others)
            && !self.mentioned().contains(name)
    }

    fn mentioned(&self) -> &HashSet<&'g str> {
        self.origin.mentioned.get_or_init(|| {
            let mut names = HashSet::new();
            for constraint in self.origin.facts.constraints_in_any_branch() {
                match constraint {
                    Constraint::Members(members) => names.extend(members.named.keys()),
                    Constraint::Required(required) => names.extend(required),
                    _ => {}
                }
            }
            names
        })
    }

    /// A short list that has every value which fits the facts, and perhaps others.
    pub(super) fn candidates(&self) -> Option<Vec<Value>> {
        let kinds = self.facts.kinds;
        for constraint in self.facts.constraints() {
            if let Constraint::Values(values) = constraint {
                let fitting = values
                    .list
                    .iter()
                    .filter(|it| kinds.overlaps(Kinds::of(it)));
                return Some(fitting.cloned().collect());
            }
        }
        let mut values = Vec::new();
        for kind in kinds.each() {
            let is_always_empty = |measure| self.facts.range(measure).high.float == 0.0;
            match kind {
                Kinds::NULL => values.push(Value::Null),
                Kinds::BOOLEAN => values.extend([Value::Bool(false), Value::Bool(true)]),
                Kinds::INTEGER => {
                    let range = self.facts.range(Measure::Number).of_integers();
                    let low = i64::try_from(range.low.integer()?).ok()?;
                    let high = i64::try_from(range.high.integer()?).ok()?;
                    if i128::from(high) - i128::from(low) >= MAX_ENUMERATED {
                        return None;
                    }
                    values.extend((low..=high).map(Value::from));
                }
                Kinds::STRING if is_always_empty(Measure::Length) => values.push("".into()),
                Kinds::ARRAY if is_always_empty(Measure::Items) => {
                    values.push(Value::Array(Vec::new()))
                }
                Kinds::OBJECT if is_always_empty(Measure::Members) => {
                    values.push(serde_json::json!({}))
                }
                _ => return None,
            }
        }
        Some(values)
    }
}
