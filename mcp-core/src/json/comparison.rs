//! Comparing two JSON values as text, so that no tree is built and no digit is lost.

use std::{borrow::Cow, collections::BTreeMap};

use super::{difference::Difference, number, raw::RawJson, writer::quote};
use crate::{mask::Masker, scan};

/// How many differences are collected.
const MAX_DIFFERENCES: usize = 1_000;
/// Below this depth, values are the same only if their text is.
pub(super) const MAX_DEPTH: usize = 256;

/// A way to compare two JSON values. Key order never counts, and `1` equals `1.0`.
///
/// ```
/// use mcp_testkit_core::json::Comparison;
/// use serde_json::json;
///
/// let expected = json!({ "city": "Paris" });
/// let found = Comparison::subset().differences(&expected, &json!({ "city": "Lyon", "days": 3 }));
/// assert_eq!(found[0].to_string(), r#"/city: expected "Paris", got "Lyon""#);
/// ```
#[derive(Debug, Clone)]
pub struct Comparison {
    pub(super) subset: bool,
    pub(super) masked: bool,
    pub(super) rounded: bool,
    ignored: Vec<Vec<String>>,
}

/// One comparison while it runs.
struct Walk<'c> {
    comparison: &'c Comparison,
    path: Vec<String>,
    found: Vec<Difference>,
    /// The walk ends when it has found this many.
    enough: usize,
}

impl Comparison {
    /// Both values must be the same.
    pub fn exact() -> Self {
        Self {
            subset: false,
            masked: false,
            rounded: false,
            ignored: Vec::new(),
        }
    }

    /// The actual value's objects may have more members, at any depth.
    pub fn subset() -> Self {
        Self {
            subset: true,
            ..Self::exact()
        }
    }

    /// The expected value has been masked: in its strings [`Masker::MASK`] stands for any text, and
    /// as a whole string for any value.
    #[must_use]
    pub fn masked(self) -> Self {
        Self {
            masked: true,
            ..self
        }
    }

    /// The expected value has been a `Value`, whose floats stand for all that rounds to them.
    #[must_use]
    pub fn rounded(self) -> Self {
        Self {
            rounded: true,
            ..self
        }
    }

    /// Passes over the value at a JSON Pointer, in which `*` stands for any key or index. The
    /// leading slash may be left out. A pointer may go on into the JSON that a string holds.
    #[must_use]
    pub fn ignoring(mut self, pointer: &str) -> Self {
        let steps = pointer.strip_prefix('/').unwrap_or(pointer).split('/');
        self.ignored.push(steps.map(str::to_owned).collect());
        self
    }

    /// The first thousand places where `actual` departs from `expected`.
    pub fn differences(
        &self,
        expected: impl Into<RawJson>,
        actual: impl Into<RawJson>,
    ) -> Vec<Difference> {
        self.find(&expected.into(), &actual.into(), MAX_DIFFERENCES)
    }

    /// Whether `actual` nowhere departs from `expected`.
    pub fn accepts(&self, expected: &RawJson, actual: &RawJson) -> bool {
        self.find(expected, actual, 1).is_empty()
    }

    fn find(&self, expected: &RawJson, actual: &RawJson, enough: usize) -> Vec<Difference> {
        let mut walk = Walk {
            comparison: self,
            path: Vec::new(),
            found: Vec::new(),
            enough,
        };
        walk.compare(Some(expected), Some(actual));
        walk.found
    }

    /// A text that two values share if they are exactly the same, apart from what is ignored.
    pub fn canonical(&self, json: &RawJson) -> String {
        let mut text = String::new();
        self.write_canonical(json, &mut Vec::new(), &mut text);
        text
    }

    fn write_canonical(&self, json: &RawJson, path: &mut Vec<String>, text: &mut String) {
        if path.len() > MAX_DEPTH {
            text.push_str(json.as_str());
        } else if json.is_object() {
            text.push('{');
            for (key, member) in json.members().collect::<BTreeMap<_, _>>() {
                path.push(pointer_step(&key));
                if !self.is_ignored(path) {
                    quote(text, &key);
                    text.push(':');
                    self.write_canonical(&member, path, text);
                    text.push(',');
                }
                path.pop();
            }
            text.push('}');
        } else if json.is_array() {
            text.push('[');
            for (index, item) in json.items().enumerate() {
                path.push(index.to_string());
                if !self.is_ignored(path) {
                    self.write_canonical(&item, path, text);
                }
                text.push(',');
                path.pop();
            }
            text.push(']');
        } else if let Some(held) = self.json_held_in(json, path) {
            text.push('"');
            self.write_canonical(&held, path, text);
        } else if let Some(string) = json.string() {
            quote(text, &string);
        } else {
            text.push_str(
                number::canonical(json.as_str())
                    .as_deref()
                    .unwrap_or(json.as_str()),
            );
        }
    }

    /// The ignored pointers that lead to `path` or through it.
    pub(super) fn ignored_at<'a>(
        &'a self,
        path: &'a [String],
    ) -> impl Iterator<Item = &'a Vec<String>> {
        self.ignored.iter().filter(move |ignored| {
            ignored.len() >= path.len() && ignored.iter().zip(path).all(|(a, b)| a == "*" || a == b)
        })
    }

    pub(super) fn is_ignored(&self, path: &[String]) -> bool {
        self.ignored_at(path)
            .any(|ignored| ignored.len() == path.len())
    }

    /// The object or array that the string `json` holds, if an ignored pointer goes into it.
    pub(super) fn json_held_in(&self, json: &RawJson, path: &[String]) -> Option<RawJson> {
        self.ignored_at(path).next()?;
        let held: RawJson = json.string()?.parse().ok()?;
        (held.is_object() || held.is_array()).then_some(held)
    }

    fn accepts_scalar(&self, expected: &RawJson, actual: &RawJson) -> bool {
        if let Some(expected) = expected.string() {
            let actual = actual.string();
            return actual.as_ref() == Some(&expected)
                || (self.masked && fits_masked(&expected, actual.as_deref()));
        }
        let (expected, actual) = (expected.as_str(), actual.as_str());
        number::canonical(expected).is_some_and(|it| Some(it) == number::canonical(actual))
            || (self.rounded && number::are_one_float(expected, actual))
    }
}

impl Walk<'_> {
    fn has_enough(&self) -> bool {
        self.found.len() >= self.enough
    }

    fn compare(&mut self, expected: Option<&RawJson>, actual: Option<&RawJson>) {
        let comparison = self.comparison;
        if expected == actual || self.has_enough() || comparison.is_ignored(&self.path) {
            return;
        }
        if let (Some(expected), Some(actual)) = (expected, actual)
            && self.path.len() <= MAX_DEPTH
        {
            if expected.is_object() && actual.is_object() {
                return self.compare_objects(expected, actual);
            }
            if expected.is_array() && actual.is_array() {
                return self.compare_arrays(expected, actual);
            }
            if comparison.accepts_scalar(expected, actual) {
                return;
            }
            if let Some(expected) = comparison.json_held_in(expected, &self.path)
                && let Some(actual) = comparison.json_held_in(actual, &self.path)
            {
                return self.compare(Some(&expected), Some(&actual));
            }
        }
        let pointer: String = self.path.iter().map(|step| format!("/{step}")).collect();
        self.found.push(Difference::new(
            pointer,
            expected.map(compact),
            actual.map(compact),
        ));
    }

    fn descend(&mut self, step: String, expected: Option<RawJson>, actual: Option<RawJson>) {
        self.path.push(step);
        self.compare(expected.as_ref(), actual.as_ref());
        self.path.pop();
    }

    fn compare_objects(&mut self, expected: &RawJson, actual: &RawJson) {
        let mut pairs: BTreeMap<Cow<'_, str>, _> = BTreeMap::new();
        for (key, member) in expected.members() {
            pairs.insert(key, (Some(member), None));
        }
        // A peer may send any number of members, so only those that can be reported are kept.
        let max_pairs = pairs.len() + self.enough + self.comparison.ignored.len();
        for (key, member) in actual.members() {
            if let Some((_, actual)) = pairs.get_mut(&key) {
                *actual = Some(member);
            } else if !self.comparison.subset && pairs.len() < max_pairs {
                pairs.insert(key, (None, Some(member)));
            }
        }
        for (key, (expected, actual)) in pairs {
            self.descend(pointer_step(&key), expected, actual);
        }
    }

    fn compare_arrays(&mut self, expected: &RawJson, actual: &RawJson) {
        let (mut expected, mut actual) = (expected.items(), actual.items());
        for index in 0_usize.. {
            let (expected, actual) = (expected.next(), actual.next());
            if (expected.is_none() && actual.is_none()) || self.has_enough() {
                break;
            }
            self.descend(index.to_string(), expected, actual);
        }
    }
}

/// A value as a message shows it. A long one is left as it is, since only its start is shown.
fn compact(json: &RawJson) -> RawJson {
    if json.as_str().len() > 4096 || !(json.is_object() || json.is_array()) {
        return json.clone();
    }
    RawJson::new_unchecked(scan::without_spaces(json.as_str()))
}

/// Whether `actual` could be the value that was masked into `masked`. It is `None` if it is no
/// string.
fn fits_masked(masked: &str, actual: Option<&str>) -> bool {
    let Some(mut rest) = actual else {
        return masked == Masker::MASK;
    };
    // In JSON that a string holds, a masked number has gained quotes.
    let masked = masked.replace(&format!("\"{}\"", Masker::MASK), Masker::MASK);
    let Some((masked, end)) = masked.rsplit_once(Masker::MASK) else {
        return false;
    };
    let mut parts = masked.split(Masker::MASK);
    match rest
        .strip_prefix(parts.next().unwrap_or_default())
        .and_then(|rest| rest.strip_suffix(end))
    {
        Some(middle) => rest = middle,
        None => return false,
    }
    for part in parts {
        match rest.split_once(part) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    true
}

/// A key as one step of a JSON Pointer.
pub fn pointer_step(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}
