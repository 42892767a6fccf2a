//! One place in a schema as a reader sees it, with references and `allOf` merged in.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::json::{
    pointer_step,
    schema_graph::{Constraint, Facts, Graph, Id, Kinds},
};
use serde_json::Value;

/// What stands at one place of a schema.
pub(super) struct Outline<'g> {
    /// What a value at this place must meet.
    pub(super) facts: Facts<'g>,
    /// The same for a value that is not null. It differs where the schema is "this or null", as
    /// optional values are written, so that "this" is shown as if it stood here.
    pub(super) shown: Facts<'g>,
    /// The kinds that the branches allow together.
    pub(super) kinds: Kinds,
    /// Each keyword as it is written. Where it is written twice, the nearer one counts.
    pub(super) keywords: BTreeMap<&'g str, &'g Value>,
    pub(super) required: BTreeSet<&'g str>,
    pub(super) properties: BTreeMap<&'g str, Vec<Id>>,
    /// The other schemas of members and items, by their pointers from this place.
    pub(super) parts: BTreeMap<String, Vec<Id>>,
    /// The first `anyOf` or `oneOf` that is not merged in, with its keyword.
    pub(super) choice: Option<(&'g str, &'g Constraint<'g>)>,
    /// The keywords of the choices that are merged in.
    pub(super) merged: Vec<&'g str>,
}

impl<'g> Outline<'g> {
    pub(super) fn new(graph: &'g Graph<'g>, nodes: &[Id]) -> Self {
        let facts = Facts::new(graph, nodes);
        let mut outline = Self {
            kinds: facts.kinds,
            shown: facts.clone(),
            facts,
            keywords: BTreeMap::new(),
            required: BTreeSet::new(),
            properties: BTreeMap::new(),
            parts: BTreeMap::new(),
            choice: None,
            merged: Vec::new(),
        };
        let mut next = 0;
        while let Some(&id) = outline.shown.nodes.get(next) {
            for (keyword, value) in graph[id].json.as_object().into_iter().flatten() {
                outline.keywords.entry(keyword).or_insert(value);
            }
            let is_direct = next < outline.facts.nodes.len();
            for (keyword, constraint) in &graph[id].constraints {
                match *keyword {
                    "anyOf" | "oneOf" => outline.add_choice(graph, keyword, constraint, is_direct),
                    _ => outline.add_parts(keyword, constraint),
                }
            }
            next += 1;
        }
        outline
    }

    fn add_choice(
        &mut self,
        graph: &'g Graph<'g>,
        keyword: &'g str,
        choice: &'g Constraint<'g>,
        is_direct: bool,
    ) {
        let mut kinds = Kinds::NONE;
        let mut not_null = Vec::new();
        for branch in choice.in_place() {
            let own = Facts::new(graph, &[*branch]).kinds;
            kinds = kinds | own;
            if own != Kinds::NULL {
                not_null.push(*branch);
            }
        }
        // A choice within "this or null" has no say about null.
        self.kinds = self.kinds
            & if is_direct {
                kinds
            } else {
                kinds | Kinds::NULL
            };
        if not_null.len() == 1 {
            self.shown = self.shown.clone().and(&not_null);
            self.merged.push(keyword);
        } else {
            self.choice.get_or_insert((keyword, choice));
        }
    }

    fn add_parts(&mut self, keyword: &str, constraint: &'g Constraint<'g>) {
        let mut add = |pointer: String, id: Id| self.parts.entry(pointer).or_default().push(id);
        match (keyword, constraint) {
            (_, Constraint::Required(names)) => self.required.extend(names),
            (_, Constraint::Names(id)) => add("/propertyNames".to_owned(), *id),
            ("properties", Constraint::Members(members)) => {
                for (pattern, id) in &members.patterns {
                    add(
                        format!("/patternProperties/{}", pointer_step(pattern.text)),
                        *id,
                    );
                }
                if let Some(id) = members.others {
                    add("/additionalProperties".to_owned(), id);
                }
                for (name, id) in &members.named {
                    self.properties.entry(name).or_default().push(*id);
                }
            }
            ("items", Constraint::Items(items)) => {
                for (index, id) in items.prefix.iter().enumerate() {
                    add(format!("/prefixItems/{index}"), *id);
                }
                if let Some(id) = items.rest {
                    add("/items".to_owned(), id);
                }
            }
            _ => {}
        }
    }

    /// The names of the properties here and in every branch.
    pub(super) fn all_properties(&self) -> HashSet<&'g str> {
        let mut names = HashSet::new();
        for constraint in self.facts.constraints_in_any_branch() {
            if let Constraint::Members(members) = constraint {
                names.extend(members.named.keys());
            }
        }
        names
    }
}
