//! Telling whether two nodes have the same constraints, down through all their references.
//!
//! This is what makes an unchanged part cost nothing, however intricate it is.

use std::collections::{HashMap, HashSet};

use crate::json::schema_graph::{Constraint, Graph, Id};

type Pair = (Id, Id);

/// Compares nodes, and remembers the answers.
pub(super) struct Sameness<'g> {
    graph: &'g Graph<'g>,
    known: HashMap<Pair, bool>,
}

impl<'g> Sameness<'g> {
    pub(super) fn new(graph: &'g Graph<'g>) -> Self {
        Self {
            graph,
            known: HashMap::new(),
        }
    }

    pub(super) fn of_constraints(&mut self, left: &Constraint<'_>, right: &Constraint<'_>) -> bool {
        let mut pairs = Vec::new();
        match_constraints(left, right, &mut pairs)
            && pairs
                .into_iter()
                .all(|(left, right)| self.of_nodes(left, right))
    }

    /// Two nodes are the same unless a pair of nodes that can be reached from them differs.
    pub(super) fn of_nodes(&mut self, left: Id, right: Id) -> bool {
        // Each pair that has been reached, with the index of the pair that led to it.
        let mut reached = vec![((left, right), None)];
        let mut seen = HashSet::new();
        let mut next = 0;
        while let Some(&(pair, _)) = reached.get(next) {
            let mut children = Vec::new();
            let is_alike = match self.known.get(&pair) {
                Some(known) => *known,
                None => pair.0 == pair.1 || self.match_nodes(pair, &mut children),
            };
            if !is_alike {
                // Each pair on the way to this one differs too.
                let mut on_the_way = reached[next].1;
                while let Some(index) = on_the_way {
                    let (pair, parent): (Pair, Option<usize>) = reached[index];
                    self.known.insert(pair, false);
                    on_the_way = parent;
                }
                return false;
            }
            for child in children {
                if seen.insert(child) {
                    reached.push((child, Some(next)));
                }
            }
            next += 1;
        }
        self.known
            .extend(reached.into_iter().map(|(pair, _)| (pair, true)));
        true
    }

    fn match_nodes(&self, (left, right): Pair, pairs: &mut Vec<Pair>) -> bool {
        let left = &self.graph[left].constraints;
        let right = &self.graph[right].constraints;
        left.len() == right.len()
            && left
                .iter()
                .zip(right)
                .all(|((left_keyword, left), (right_keyword, right))| {
                    left_keyword == right_keyword && match_constraints(left, right, pairs)
                })
    }
}

/// Whether two constraints are the same if the nodes are that this adds to `pairs`.
fn match_constraints(left: &Constraint<'_>, right: &Constraint<'_>, pairs: &mut Vec<Pair>) -> bool {
    use Constraint::*;

    let mut pair_up = |left: &[Id], right: &[Id]| {
        if left.len() == right.len() {
            pairs.extend(left.iter().copied().zip(right.iter().copied()));
        }
        left.len() == right.len()
    };
    match (left, right) {
        (Kinds(left), Kinds(right)) => left == right,
        (Values(left), Values(right)) => left == right,
        (Bound(left_measure, left), Bound(right_measure, right)) => {
            left_measure == right_measure && left == right
        }
        (MultipleOf(left), MultipleOf(right)) => left == right,
        (Pattern(left), Pattern(right)) => left.text == right.text,
        (Format(left), Format(right)) | (Unresolved(left), Unresolved(right)) => left == right,
        (Required(left), Required(right)) => left == right,
        (UniqueItems, UniqueItems) => true,
        (Names(left), Names(right)) | (Also(left), Also(right)) | (Not(left), Not(right)) => {
            pair_up(&[*left], &[*right])
        }
        (AnyOf(left), AnyOf(right)) | (OneOf(left), OneOf(right)) => pair_up(left, right),
        (Contains(left, left_count), Contains(right, right_count)) => {
            left_count == right_count && pair_up(&[*left], &[*right])
        }
        (Items(left), Items(right)) => {
            pair_up(&left.prefix, &right.prefix)
                && pair_up(left.rest.as_slice(), right.rest.as_slice())
        }
        (Members(left), Members(right)) => {
            left.named.keys().eq(right.named.keys())
                && left
                    .named
                    .values()
                    .zip(right.named.values())
                    .all(|(l, r)| pair_up(&[*l], &[*r]))
                && left.patterns.len() == right.patterns.len()
                && left
                    .patterns
                    .iter()
                    .zip(&right.patterns)
                    .all(|(left, right)| {
                        left.0.text == right.0.text && pair_up(&[left.1], &[right.1])
                    })
                && pair_up(left.others.as_slice(), right.others.as_slice())
        }
        (
            Unevaluated { owner, schema },
            Unevaluated {
                owner: other_owner,
                schema: other_schema,
            },
        ) => pair_up(&[*owner, *schema], &[*other_owner, *other_schema]),
        _ => false,
    }
}
