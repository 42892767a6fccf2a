//! Walks an old and a new schema side by side, and says where they differ.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use crate::json::{
    Comparison, pointer_step,
    schema_graph::{Constraint, Facts, Graph, Id, Kinds, Members},
};
use serde_json::{Value, json};

use super::{
    inclusion::{Premise, Prover, Unmentioned},
    outline::Outline,
};
use crate::text::{describe_change, shorten};

/// A definition that is used in many places is reported at this many of them.
const MAX_VISITS: usize = 10;
const MAX_DEPTH: usize = 100;
/// How many places are compared. The verdict does not depend on it.
const MAX_PLACES: usize = 200_000;
/// How many changes of each verdict are listed.
const MAX_LISTED: usize = 1000;

/// These keywords are compared by what they hold or lead to, and not by their text.
const STRUCTURAL: [&str; 13] = [
    "$ref",
    "$defs",
    "definitions",
    "allOf",
    "type",
    "required",
    "properties",
    "patternProperties",
    "additionalProperties",
    "propertyNames",
    "items",
    "prefixItems",
    "additionalItems",
];

/// What a schema describes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum SchemaRole {
    /// What a client sends. Allowing less breaks the client.
    Input,
    /// What a client reads. Allowing more breaks the client.
    Output,
}

impl SchemaRole {
    /// The side that the values come from, and then the side that must allow them.
    fn sender_and_receiver<T>(self, old: T, new: T) -> (T, T) {
        match self {
            Self::Input => (old, new),
            Self::Output => (new, old),
        }
    }
}

/// One difference between two schemas.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SchemaChange {
    /// The place in the schema, as a JSON Pointer that steps over references and branches.
    pub pointer: String,
    /// What has changed there. It quotes the schemas as they are.
    pub message: String,
    /// Whether it can make a client fail.
    pub is_breaking: bool,
}

/// The changes from the schema `old` to the schema `new`, which are known to be written otherwise.
pub(super) fn changes<'g>(
    graph: &'g Graph<'g>,
    old: Id,
    new: Id,
    role: SchemaRole,
) -> Vec<SchemaChange> {
    let mut walk = Walk {
        graph,
        prover: Prover::new(graph),
        role,
        visits: HashMap::new(),
        ancestors: Vec::new(),
        places: 0,
        changes: Vec::new(),
        listed: HashSet::new(),
        breaking: 0,
        explained: 0,
    };
    let is_safe = walk.compare("", &[old], &[new], true, None);
    if !is_safe && walk.breaking == 0 {
        walk.add_unexplained("");
    }
    if walk.changes.is_empty() {
        walk.add(
            "",
            "is written differently, with no effect on a client".to_owned(),
            false,
        );
    }
    walk.changes
}

/// The state of one comparison.
struct Walk<'g> {
    graph: &'g Graph<'g>,
    prover: Prover<'g>,
    role: SchemaRole,
    visits: HashMap<(Vec<Id>, Vec<Id>), usize>,
    /// The pairs that the walk is inside, so that recursion is noticed.
    ancestors: Vec<(Vec<Id>, Vec<Id>)>,
    places: usize,
    changes: Vec<SchemaChange>,
    /// The pointers and messages of `changes`, since several branches may change alike.
    listed: HashSet<(String, String, bool)>,
    /// How many of `changes` are breaking.
    breaking: usize,
    /// Counts each breaking change that was found, also if it is listed at another place.
    explained: usize,
}

/// One place in both schemas.
struct Place<'p, 'g> {
    pointer: &'p str,
    old: Outline<'g>,
    new: Outline<'g>,
    /// What the sender's values meet, apart from the null of "this or null".
    premise: Premise<'g>,
    /// Whether neither this place nor one around it is proved safe.
    may_break: bool,
}

impl<'g> Walk<'g> {
    fn add(&mut self, pointer: &str, message: String, is_breaking: bool) {
        self.explained += usize::from(is_breaking);
        let listed = if is_breaking {
            self.breaking
        } else {
            self.changes.len() - self.breaking
        };
        if listed > MAX_LISTED
            || !self
                .listed
                .insert((pointer.to_owned(), message.clone(), is_breaking))
        {
            return;
        }
        self.breaking += usize::from(is_breaking);
        let (pointer, message) = match listed {
            MAX_LISTED => ("", "has more changes than are listed".to_owned()),
            _ => (pointer, message),
        };
        self.changes.push(SchemaChange {
            pointer: pointer.to_owned(),
            message,
            is_breaking,
        });
    }

    fn add_unexplained(&mut self, pointer: &str) {
        let message = match self.role {
            _ if self.prover.has_given_up => "changed, and is too intricate to tell how",
            SchemaRole::Input => "changed, and may refuse values that it allowed",
            SchemaRole::Output => "changed, and may allow values that it refused",
        };
        self.add(pointer, message.to_owned(), true);
    }

    /// Compares one place, and returns whether it is safe. For a branch, `declared_around` has the
    /// properties of the new schema that holds it.
    fn compare(
        &mut self,
        pointer: &str,
        old: &[Id],
        new: &[Id],
        may_break: bool,
        declared_around: Option<&HashSet<&'g str>>,
    ) -> bool {
        let pair = (old.to_vec(), new.to_vec());
        let visits = self.visits.entry(pair.clone()).or_default();
        *visits += 1;
        self.places += 1;
        let is_listed_elsewhere = *visits > MAX_VISITS || self.ancestors.contains(&pair);
        if self.places > MAX_PLACES || self.ancestors.len() > MAX_DEPTH {
            return true;
        }

        let unmentioned = match pointer {
            "" => Unmentioned::Absent,
            _ => Unmentioned::AbsentBesideListed,
        };
        let (sender, receiver) = self.role.sender_and_receiver(old, new);
        let premise = Premise::new(Facts::new(self.graph, sender), unmentioned);
        let is_safe = !may_break || receiver.iter().all(|id| self.prover.passes(&premise, *id));
        if is_listed_elsewhere {
            self.explained += usize::from(!is_safe);
            return is_safe;
        }
        if old.contains(&Id::NOTHING) != new.contains(&Id::NOTHING) {
            let message =
                describe_change(Some(self.graph[old[0]].json), Some(self.graph[new[0]].json));
            self.add(pointer, message, !is_safe);
            return is_safe;
        }

        let old = Outline::new(self.graph, old);
        let new = Outline::new(self.graph, new);
        let (sender, receiver) = self.role.sender_and_receiver(&old, &new);
        let place = Place {
            pointer,
            // A kind that the receiver refuses is one change, whatever else is said of that kind.
            premise: premise.with(sender.shown.only(receiver.shown.kinds)),
            old,
            new,
            may_break: !is_safe,
        };
        let explained_before = self.explained;
        self.ancestors.push(pair);
        self.compare_kinds(&place);
        self.compare_required(&place);
        let own_declared;
        let declared = match declared_around {
            Some(declared) => declared,
            None => {
                own_declared = place.new.all_properties();
                &own_declared
            }
        };
        self.compare_properties(&place, declared);
        self.compare_parts(&place);
        self.compare_keywords(&place);
        self.compare_branches(&place, declared);
        self.ancestors.pop();
        if !is_safe && self.explained == explained_before {
            self.add_unexplained(pointer);
        }
        is_safe
    }

    /// Whether a value of the sender may fail `constraint`.
    fn may_fail(&mut self, place: &Place<'_, 'g>, constraint: &Constraint<'_>) -> bool {
        place.may_break && !self.prover.meets(&place.premise, constraint)
    }

    /// Whether a value of the sender may fail what the receiver says under `keyword`.
    fn may_fail_keyword(&mut self, place: &Place<'_, 'g>, keyword: &str) -> bool {
        let (_, receiver) = self.role.sender_and_receiver(&place.old, &place.new);
        let graph = self.graph;
        let mut constraints = receiver
            .shown
            .nodes
            .iter()
            .flat_map(|id| &graph[*id].constraints);
        place.may_break && constraints.any(|(own, it)| *own == keyword && self.may_fail(place, it))
    }

    fn compare_kinds(&mut self, place: &Place<'_, 'g>) {
        if place.old.kinds == place.new.kinds {
            return;
        }
        let written = |kinds: Kinds| match kinds.names()[..] {
            _ if kinds == Kinds::ALL => None,
            [name] => Some(json!(name)),
            ref names => Some(json!(names)),
        };
        let (sender, receiver) = self.role.sender_and_receiver(&place.old, &place.new);
        let is_breaking = place.may_break && !sender.kinds.is_within(receiver.kinds);
        let message = describe_change(
            written(place.old.kinds).as_ref(),
            written(place.new.kinds).as_ref(),
        );
        self.add(&format!("{}/type", place.pointer), message, is_breaking);
    }

    fn compare_required(&mut self, place: &Place<'_, 'g>) {
        let (_, receiver) = self.role.sender_and_receiver(&place.old, &place.new);
        for name in place.old.required.symmetric_difference(&place.new.required) {
            let how = if place.new.required.contains(name) {
                "now"
            } else {
                "no longer"
            };
            let is_breaking = receiver.required.contains(name)
                && self.may_fail(place, &Constraint::Required([*name].into()));
            let message = format!("{} is {how} required", json!(name));
            self.add(&format!("{}/required", place.pointer), message, is_breaking);
        }
    }

    fn compare_properties(&mut self, place: &Place<'_, 'g>, declared: &HashSet<&'g str>) {
        let (old, new) = (&place.old.properties, &place.new.properties);
        let (_, receiver) = self.role.sender_and_receiver(&place.old, &place.new);
        for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let pointer = format!("{}/properties/{}", place.pointer, pointer_step(name));
            let message = match (old.get(name), new.get(name)) {
                (Some(old), Some(new)) => {
                    self.compare(&pointer, old, new, place.may_break, None);
                    continue;
                }
                // A client that sends it, or reads it, no longer gets what it expects.
                (Some(_), None) if !declared.contains(name) => {
                    self.add(&pointer, "removed".to_owned(), true);
                    continue;
                }
                (Some(_), None) => "moved to another branch",
                (None, _) => "added",
            };
            let is_breaking = receiver.shown.member(name).into_iter().any(|id| {
                let only_this = Members {
                    named: [(*name, id)].into(),
                    ..Members::default()
                };
                self.may_fail(place, &Constraint::Members(only_this))
            });
            self.add(&pointer, message.to_owned(), is_breaking);
        }
    }

    fn compare_parts(&mut self, place: &Place<'_, 'g>) {
        let (old, new) = (&place.old.parts, &place.new.parts);
        for step in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let keyword = match step.as_str() {
                "/propertyNames" => "propertyNames",
                step if step.contains("Properties") => "properties",
                _ => "items",
            };
            let may_break = self.may_fail_keyword(place, keyword);
            let pointer = format!("{}{step}", place.pointer);
            // A missing subschema allows every value, as `true` does.
            let anything = vec![Id::ANYTHING];
            let old = old.get(step).unwrap_or(&anything);
            let new = new.get(step).unwrap_or(&anything);
            self.compare(&pointer, old, new, may_break, None);
        }
    }

    fn compare_keywords(&mut self, place: &Place<'_, 'g>) {
        let (old, new) = (&place.old.keywords, &place.new.keywords);
        let mut shown_otherwise = [&STRUCTURAL[..], &place.old.merged, &place.new.merged].concat();
        if let (Some((old, _)), Some((new, _))) = (place.old.choice, place.new.choice) {
            shown_otherwise.extend([old, new]);
        }
        for keyword in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            if shown_otherwise.contains(keyword) {
                continue;
            }
            let (old, new) = (old.get(keyword).copied(), new.get(keyword).copied());
            let is_alike = old
                .zip(new)
                .is_some_and(|(old, new)| Comparison::exact().differences(old, new).is_empty());
            // The constraint of some keywords stands under the one that they qualify.
            let (owner, is_qualifier) = match *keyword {
                "then" | "else" => ("if", true),
                "minContains" | "maxContains" => ("contains", true),
                keyword => (keyword, false),
            };
            let is_breaking = self.may_fail_keyword(place, owner);
            let pointer = format!("{}/{}", place.pointer, pointer_step(keyword));
            if !is_alike {
                self.add(&pointer, describe_change(old, new), is_breaking);
            } else if is_breaking && !is_qualifier {
                self.add(
                    &pointer,
                    "is written as before, but what it depends on has changed".to_owned(),
                    true,
                );
            }
        }
    }

    fn compare_branches(&mut self, place: &Place<'_, 'g>, declared: &HashSet<&'g str>) {
        let (Some((_, old)), Some((_, new))) = (place.old.choice, place.new.choice) else {
            return;
        };
        let (_, receiving_choice) = self.role.sender_and_receiver(old, new);
        let may_break = self.may_fail(place, receiving_choice);
        let explained_before = self.explained;
        for pair in pair_branches(self.graph, old.in_place(), new.in_place()) {
            let (branch, how) = match pair {
                (Some(old), Some(new)) => {
                    self.compare(place.pointer, &[old], &[new], may_break, Some(declared));
                    continue;
                }
                (Some(old), None) => (old, "removed"),
                (None, new) => (new.unwrap_or(Id::NOTHING), "added"),
            };
            let (sent, _) = self.role.sender_and_receiver(pair.0, pair.1);
            let is_breaking = may_break
                && sent.is_some_and(|sent| {
                    let premise = place.premise.with(place.premise.facts.clone().and(&[sent]));
                    !self.prover.meets(&premise, receiving_choice)
                });
            let message = format!(
                "an alternative was {how}: {}",
                shorten(self.graph[branch].json)
            );
            self.add(place.pointer, message, is_breaking);
        }
        if may_break && self.explained == explained_before {
            self.add_unexplained(place.pointer);
        }
    }
}

/// Pairs the branches that are written alike. If as many others are left on both sides, they are
/// paired in their order, and else each stands alone.
fn pair_branches(graph: &Graph<'_>, old: &[Id], new: &[Id]) -> Vec<(Option<Id>, Option<Id>)> {
    let mut unpaired: HashMap<&Value, VecDeque<Id>> = HashMap::new();
    for id in new {
        unpaired.entry(graph[*id].json).or_default().push_back(*id);
    }
    let mut pairs = Vec::new();
    let mut old_left = Vec::new();
    for id in old {
        match unpaired
            .get_mut(graph[*id].json)
            .and_then(VecDeque::pop_front)
        {
            Some(twin) => pairs.push((Some(*id), Some(twin))),
            None => old_left.push(*id),
        }
    }
    let still_unpaired: HashSet<Id> = unpaired.into_values().flatten().collect();
    let new_left: Vec<_> = new
        .iter()
        .copied()
        .filter(|id| still_unpaired.contains(id))
        .collect();
    if old_left.len() == new_left.len() {
        pairs.extend(
            old_left
                .into_iter()
                .map(Some)
                .zip(new_left.into_iter().map(Some)),
        );
    } else {
        pairs.extend(old_left.into_iter().map(|id| (Some(id), None)));
        pairs.extend(new_left.into_iter().map(|id| (None, Some(id))));
    }
    pairs
}
