//! The proofs about the members of an object and the items of an array.

use std::collections::BTreeSet;

use crate::json::schema_graph::{Constraint, Facts, Id, Items, Measure, Members, Point, Range};

use super::{Premise, Prover, Unmentioned};

pub(super) fn max_items(facts: &Facts<'_>) -> f64 {
    facts.range(Measure::Items).high.float
}

impl<'g> Prover<'g> {
    pub(super) fn members_pass(&mut self, premise: &Premise<'g>, goal: &Members<'_>) -> bool {
        let mut names: BTreeSet<&str> = goal.named.keys().copied().collect();
        if goal.others.is_some() || !goal.patterns.is_empty() {
            for members in premise.facts.members() {
                names.extend(members.named.keys());
            }
        }
        self.steps_left = self.steps_left.saturating_sub(names.len());
        for name in names {
            for (id, _) in goal.nodes_for(name) {
                if !self.member_passes(premise, name, id) {
                    return false;
                }
            }
        }

        // What is left are the members that neither side names.
        for (pattern, id) in &goal.patterns {
            let possible = |members: &Members<'_>| {
                let mut same = members
                    .patterns
                    .iter()
                    .filter(|(own, _)| own.text == pattern.text);
                match same.next() {
                    Some((_, own)) => vec![*own],
                    None => unnamed_nodes(members, |_| true),
                }
            };
            if !self.unnamed_members_pass(premise, possible, *id) {
                return false;
            }
        }
        let is_unmatched = |text: &str| {
            goal.patterns
                .iter()
                .all(|(pattern, _)| pattern.text != text)
        };
        let possible = |members: &Members<'_>| unnamed_nodes(members, is_unmatched);
        self.unnamed_members_pass(premise, possible, goal.others.unwrap_or(Id::ANYTHING))
    }

    fn member_passes(&mut self, premise: &Premise<'g>, name: &str, goal: Id) -> bool {
        self.part_passes(
            premise.facts.member(name),
            goal,
            premise.unmentioned_below(),
        ) || premise.assumes_absent(name)
            || self.rules_out(&premise.facts.names(), &name.into())
    }

    /// `possible` gives, for one fact, the nodes of which such a member passes at least one.
    fn unnamed_members_pass(
        &mut self,
        premise: &Premise<'g>,
        possible: impl Fn(&Members<'_>) -> Vec<Id>,
        goal: Id,
    ) -> bool {
        let mut passes = |id| self.part_passes(vec![id], goal, premise.unmentioned_below());
        passes(Id::ANYTHING)
            || premise
                .facts
                .members()
                .any(|members| possible(members).into_iter().all(&mut passes))
    }

    pub(super) fn names_pass(&mut self, facts: &Facts<'g>, goal: Id) -> bool {
        if self.part_passes(facts.names(), goal, Unmentioned::Possible) {
            return true;
        }
        facts.members().any(|members| {
            let is_closed = members.others == Some(Id::NOTHING) && members.patterns.is_empty();
            is_closed
                && members.named.keys().all(|name| {
                    self.graph
                        .passes(goal, &(*name).into(), &mut self.steps_left)
                        == Some(true)
                })
        })
    }

    pub(super) fn items_pass(&mut self, premise: &Premise<'g>, goal: &Items) -> bool {
        let facts = &premise.facts;
        let prefixes = facts.items().chain([goal]).map(|items| items.prefix.len());
        // The index after the longest prefix stands for all later ones.
        let last = prefixes.max().unwrap_or(0);
        let max_items = max_items(facts);
        (0..=last)
            .take_while(|index| (*index as f64) < max_items)
            .all(|index| {
                self.part_passes(
                    facts.item(index),
                    goal.node_for(index),
                    premise.unmentioned_below(),
                )
            })
    }

    /// Whether the number of items that pass `goal` is in `count`.
    pub(super) fn contains(&mut self, facts: &Facts<'g>, goal: Id, count: Range) -> bool {
        let mut has_enough = count.low <= Point::count(0);
        let mut has_few_enough = max_items(facts) <= count.high.float;
        for fact in facts.constraints() {
            if let Constraint::Contains(known, known_count) = fact {
                let mut is_within =
                    |given, goal| self.part_passes(vec![given], goal, Unmentioned::Possible);
                has_enough |= known_count.low >= count.low && is_within(*known, goal);
                has_few_enough |= known_count.high <= count.high && is_within(goal, *known);
            }
        }
        has_enough && has_few_enough
    }
}

/// The nodes that may apply to a member which `members` does not name.
fn unnamed_nodes(members: &Members<'_>, may_match: impl Fn(&str) -> bool) -> Vec<Id> {
    let mut nodes = vec![members.others.unwrap_or(Id::ANYTHING)];
    for (pattern, id) in &members.patterns {
        if may_match(pattern.text) {
            nodes.push(*id);
        }
    }
    nodes
}
