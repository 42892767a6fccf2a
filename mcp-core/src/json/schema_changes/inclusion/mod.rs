//! Proving that every value which fits a premise passes a node.
//!
//! A proof that succeeds is right. One that fails may only have been too hard. Each constraint of
//! the goal is first tried against the facts as they are. Only if that fails is the premise split
//! into cases, by its choices and then by the kinds of value.

mod parts;
mod premise;

use std::collections::HashMap;

use crate::json::schema_graph::{Constraint, Facts, Graph, Id, Kinds, Point, is_multiple};
use serde_json::Value;

use super::sameness::Sameness;
pub(super) use premise::{Premise, Unmentioned};

/// The budget of one comparison. Evaluating a constraint on a value costs one step.
const MAX_STEPS: usize = 10_000_000;
/// What it costs to reason about one node of a premise.
const STEPS_PER_NODE: usize = 5;
const MAX_DEPTH: usize = 256;

/// The claim that a member or item which passes some nodes passes another.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Claim {
    given: Vec<Id>,
    goal: Id,
    unmentioned: Unmentioned,
}

/// Makes the proofs of one comparison, within one budget.
pub(super) struct Prover<'g> {
    graph: &'g Graph<'g>,
    pub(super) sameness: Sameness<'g>,
    claims: HashMap<Claim, bool>,
    /// The claims that are held to be true, oldest first. Later ones may rest on earlier ones.
    held: Vec<Claim>,
    /// For each list of branches, by its first, the index of the branch that last served. Lists
    /// seldom change their order, so the search goes on from there.
    last_branch: HashMap<Id, usize>,
    steps_left: usize,
    depth: usize,
    /// Whether a proof has failed for lack of steps or depth.
    pub(super) has_given_up: bool,
}

impl<'g> Prover<'g> {
    pub(super) fn new(graph: &'g Graph<'g>) -> Self {
        Self {
            graph,
            sameness: Sameness::new(graph),
            claims: HashMap::new(),
            held: Vec::new(),
            last_branch: HashMap::new(),
            steps_left: MAX_STEPS,
            depth: 0,
            has_given_up: false,
        }
    }

    /// Whether the value certainly passes the node `goal`.
    pub(super) fn passes(&mut self, premise: &Premise<'g>, goal: Id) -> bool {
        let nodes = &premise.facts.nodes;
        if nodes.iter().any(|id| self.sameness.of_nodes(*id, goal)) {
            return true;
        }
        let constraints = &self.graph[goal].constraints;
        constraints
            .iter()
            .all(|(_, constraint)| self.meets(premise, constraint))
    }

    /// Whether the value certainly meets the constraint `goal`.
    pub(super) fn meets(&mut self, premise: &Premise<'g>, goal: &Constraint<'_>) -> bool {
        let cost = STEPS_PER_NODE * (premise.facts.nodes.len() + 1);
        if self.steps_left < cost || self.depth == MAX_DEPTH {
            self.has_given_up = true;
            return false;
        }
        self.steps_left -= cost;
        let premise = premise.with(premise.facts.only(goal.applies_to()));
        if premise.facts.kinds == Kinds::NONE {
            return true;
        }
        self.depth += 1;
        let is_proved = match goal {
            Constraint::Also(id) => self.passes(&premise, *id),
            _ => {
                premise
                    .facts
                    .constraints()
                    .any(|fact| self.sameness.of_constraints(fact, goal))
                    || self.holds_for_each_value(&premise, goal)
                    || self.follows_directly(&premise, goal)
                    || self.is_contradictory(&premise)
                    || self.holds_in_each_case(&premise, goal)
            }
        };
        self.depth -= 1;
        is_proved
    }

    fn holds_for_each_value(&mut self, premise: &Premise<'g>, goal: &Constraint<'_>) -> bool {
        let Some(candidates) = premise.candidates() else {
            return false;
        };
        self.steps_left = self.steps_left.saturating_sub(candidates.len());
        candidates.iter().all(|value| {
            self.rules_out(&premise.facts.nodes, value)
                || self.graph.meets(goal, value, &mut self.steps_left) == Some(true)
        })
    }

    /// Whether `value` certainly fails one of `nodes`.
    fn rules_out(&mut self, nodes: &[Id], value: &Value) -> bool {
        nodes
            .iter()
            .any(|id| self.graph.passes(*id, value, &mut self.steps_left) == Some(false))
    }

    fn follows_directly(&mut self, premise: &Premise<'g>, goal: &Constraint<'_>) -> bool {
        let facts = &premise.facts;
        match goal {
            Constraint::Bound(measure, range) => facts.range(*measure).is_within(*range),
            Constraint::MultipleOf(step) => {
                let is_enough = |known: Point| is_multiple(known, *step) == Some(true);
                (facts.kinds == Kinds::INTEGER && is_enough(Point::count(1)))
                    || facts.constraints().any(
                        |fact| matches!(fact, Constraint::MultipleOf(known) if is_enough(*known)),
                    )
            }
            Constraint::Required(names) => names.iter().all(|name| facts.requires(name)),
            Constraint::Members(members) => self.members_pass(premise, members),
            Constraint::Names(id) => self.names_pass(facts, *id),
            Constraint::Items(items) => self.items_pass(premise, items),
            Constraint::UniqueItems => parts::max_items(facts) <= 1.0,
            Constraint::Contains(id, count) => self.contains(facts, *id, *count),
            Constraint::AnyOf(branches) => {
                self.find_branch(premise, branches).is_some() || self.is_implied(premise, branches)
            }
            Constraint::OneOf(branches) => {
                self.find_branch(premise, branches).is_some_and(|found| {
                    let premise = premise.without_choices();
                    let mut others = branches[..found].iter().chain(&branches[found + 1..]);
                    others.all(|other| self.fails(&premise, *other))
                })
            }
            Constraint::Not(id) => self.fails(premise, *id),
            _ => false,
        }
    }

    /// The index of a branch that the value passes.
    fn find_branch(&mut self, premise: &Premise<'g>, branches: &[Id]) -> Option<usize> {
        // The caller goes through the choices. Doing so here too would multiply the work.
        let premise = premise.without_choices();
        let list = *branches.first()?;
        let start = self.last_branch.get(&list).copied().unwrap_or(0);
        let mut indexes = (0..branches.len()).map(|offset| (start + offset) % branches.len());
        let found =
            indexes.find(|index| self.meets(&premise, &Constraint::Also(branches[*index])))?;
        self.last_branch.insert(list, found);
        Some(found)
    }

    /// Proves "not this, or else that" by assuming the one and proving the other.
    fn is_implied(&mut self, premise: &Premise<'g>, branches: &[Id]) -> bool {
        let [negation, consequence] = branches else {
            return false;
        };
        let [(_, Constraint::Not(condition))] = self.graph[*negation].constraints[..] else {
            return false;
        };
        let assuming = premise.with(premise.without_choices().facts.and(&[condition]));
        self.passes(&assuming, *consequence)
    }

    /// Whether the value certainly fails the node `id`.
    fn fails(&mut self, premise: &Premise<'g>, id: Id) -> bool {
        let mut failed = premise.facts.failed.iter().copied().flatten();
        if failed.any(|known| self.is_same_within_budget(*known, id)) {
            return true;
        }
        let both = premise.with(premise.facts.clone().and(&[id])).strict();
        self.meets(&both, &Constraint::Kinds(Kinds::NONE))
    }

    fn is_same_within_budget(&mut self, left: Id, right: Id) -> bool {
        self.steps_left = self.steps_left.saturating_sub(1);
        self.steps_left > 0 && self.sameness.of_nodes(left, right)
    }

    /// Whether no value fits the premise, so that anything follows from it.
    fn is_contradictory(&mut self, premise: &Premise<'g>) -> bool {
        let facts = &premise.facts;
        if facts.kinds == Kinds::OBJECT {
            let mut required = facts.required().flatten();
            if required.any(|name| {
                self.part_passes(facts.member(name), Id::NOTHING, Unmentioned::Possible)
            }) {
                return true;
            }
        }
        let mut rest = premise.without_choices().strict();
        let failed = std::mem::take(&mut rest.facts.failed);
        failed
            .into_iter()
            .flatten()
            .any(|id| self.meets(&rest, &Constraint::Also(*id)))
    }

    fn holds_in_each_case(&mut self, premise: &Premise<'g>, goal: &Constraint<'_>) -> bool {
        let facts = &premise.facts;
        if let Some(mut branches) = facts.branches() {
            return branches.all(|branch| self.meets(&premise.with(branch), goal));
        }
        facts.kinds.each().count() > 1
            && facts
                .kinds
                .each()
                .all(|kind| self.meets(&premise.with(facts.only(kind)), goal))
    }

    /// Whether a member or item that passes all of `given` passes `goal`.
    ///
    /// While a claim is being proved, it is held to be true of the parts further down. That is
    /// induction on the depth of a value, and is how a proof about a recursive schema ends.
    fn part_passes(&mut self, given: Vec<Id>, goal: Id, unmentioned: Unmentioned) -> bool {
        if goal == Id::ANYTHING || given.iter().any(|id| self.sameness.of_nodes(*id, goal)) {
            return true;
        }
        self.steps_left = self.steps_left.saturating_sub(1);
        let claim = Claim {
            given,
            goal,
            unmentioned,
        };
        if let Some(known) = self.claims.get(&claim) {
            return *known;
        }
        let premise = Premise::new(Facts::new(self.graph, &claim.given), unmentioned);
        let held_before = self.held.len();
        self.claims.insert(claim.clone(), true);
        self.held.push(claim.clone());
        if self.passes(&premise, goal) {
            return true;
        }
        for unfounded in self.held.drain(held_before..) {
            self.claims.remove(&unfounded);
        }
        self.claims.insert(claim, false);
        false
    }
}
