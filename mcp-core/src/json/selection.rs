//! Digests by which one of many expected values is found without comparing each.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use super::{
    comparison::{Comparison, MAX_DEPTH, pointer_step},
    number,
    raw::RawJson,
};
use crate::mask::Masker;

/// An object's members are sorted to be hashed, and a peer may send any number of them.
const MAX_MEMBERS: usize = 1024;
/// Only this many values and levels of a whole part are hashed. A peer's value may be far larger than
/// any that is expected, and equal values still begin alike.
const MAX_HASHED_VALUES: usize = 1024;
const MAX_HASHED_DEPTH: usize = 8;

/// The parts of an expected value that a [`Comparison`] insists on. Every value that it accepts has
/// the same [`digest`](Self::digest) as the expected one. Values of one shape share a selection.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Selection {
    parts: Parts,
    is_rounded: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Parts {
    Nothing,
    Whole,
    Members(BTreeMap<String, Parts>),
    Items(Vec<Parts>),
}

impl Selection {
    /// What `comparison` insists on in `expected`.
    pub fn new(comparison: &Comparison, expected: &RawJson) -> Self {
        Self {
            parts: select(comparison, expected, &mut Vec::new()),
            is_rounded: comparison.rounded,
        }
    }

    /// A hash of the selected parts of `json`. There is none if an object in them is very large.
    pub fn digest(&self, json: &RawJson) -> Option<u64> {
        let mut hasher = DefaultHasher::new();
        self.hash_parts(&self.parts, json, &mut hasher)?;
        Some(hasher.finish())
    }

    fn hash_parts(&self, parts: &Parts, json: &RawJson, hasher: &mut DefaultHasher) -> Option<()> {
        match parts {
            Parts::Nothing => {}
            Parts::Whole => {
                let mut values_left = MAX_HASHED_VALUES;
                self.hash_whole(json, 0, &mut values_left, hasher)?;
            }
            Parts::Members(wanted) => {
                let selected = json
                    .members()
                    .filter(|(key, _)| wanted.contains_key(&**key));
                // Collecting would first hold every repetition of a key.
                let mut members = BTreeMap::new();
                members.extend(selected);
                for (key, member) in members {
                    self.hash_parts(&wanted[&*key], &member, hasher)?;
                }
            }
            Parts::Items(wanted) => {
                for (parts, item) in wanted.iter().zip(json.items()) {
                    self.hash_parts(parts, &item, hasher)?;
                }
            }
        }
        Some(())
    }

    fn hash_whole(
        &self,
        json: &RawJson,
        depth: usize,
        values_left: &mut usize,
        hasher: &mut DefaultHasher,
    ) -> Option<()> {
        if *values_left == 0 {
            return Some(());
        }
        *values_left -= 1;
        if depth > MAX_HASHED_DEPTH {
            return Some(());
        }
        if json.is_object() {
            let mut members = BTreeMap::new();
            for (key, member) in json.members() {
                members.insert(key, member);
                if members.len() > MAX_MEMBERS {
                    return None;
                }
            }
            for (key, member) in members {
                key.hash(hasher);
                self.hash_whole(&member, depth + 1, values_left, hasher)?;
            }
        } else if json.is_array() {
            for item in json.items().take(*values_left) {
                self.hash_whole(&item, depth + 1, values_left, hasher)?;
            }
        } else if let Some(text) = json.string() {
            text.hash(hasher);
        } else if self.is_rounded
            && let Ok(float) = json.as_str().parse::<f64>()
        {
            // The sum turns a negative zero into a plain one.
            (float + 0.0).to_bits().hash(hasher);
        } else {
            let text = json.as_str();
            number::canonical(text)
                .as_deref()
                .unwrap_or(text)
                .hash(hasher);
        }
        Some(())
    }
}

fn select(comparison: &Comparison, expected: &RawJson, path: &mut Vec<String>) -> Parts {
    if path.len() > MAX_DEPTH || comparison.is_ignored(path) {
        return Parts::Nothing;
    }
    let ignores_inside = comparison.ignored_at(path).next().is_some();
    let is_exact = !(comparison.subset || comparison.masked || ignores_inside);
    let mut select_child = |step: String, child: &RawJson| {
        path.push(step);
        let parts = select(comparison, child, path);
        path.pop();
        parts
    };
    if is_exact {
        Parts::Whole
    } else if expected.is_object() {
        let mut members = BTreeMap::new();
        for (key, member) in expected.members() {
            members.insert(key.to_string(), select_child(pointer_step(&key), &member));
        }
        members.retain(|_, parts| *parts != Parts::Nothing);
        Parts::Members(members)
    } else if expected.is_array() {
        let items = expected.items().enumerate();
        Parts::Items(
            items
                .map(|(index, item)| select_child(index.to_string(), &item))
                .collect(),
        )
    } else {
        let is_masked = comparison.masked
            && expected
                .string()
                .is_some_and(|it| it.contains(Masker::MASK));
        let holds_ignored = comparison.json_held_in(expected, path).is_some();
        if is_masked || holds_ignored {
            Parts::Nothing
        } else {
            Parts::Whole
        }
    }
}
