//! Matchers that look at JSON. Key order never counts, and `1` equals `1.0`.

use mcp_testkit_core::{
    Masker, RawJson,
    json::{Comparison, Difference, Selection, pointer_step},
};
use serde_json::Value;

use super::{Condition, IndexKey, Matcher, Part, Probe};
use crate::call::Call;

/// Whether the expected value is all that may be there.
#[derive(Clone, Copy)]
pub(crate) enum Extent {
    Exact,
    Subset,
}

/// Compares a place in the arguments or parameters with an expected value.
pub(crate) struct JsonMatcher {
    part: Part,
    /// The place within `part`, as a JSON Pointer.
    pointer: String,
    expected: RawJson,
    extent: Extent,
    comparison: Comparison,
}

impl JsonMatcher {
    /// Compares the whole of `part`.
    pub(crate) fn new(part: Part, extent: Extent, expected: RawJson) -> Self {
        let comparison = match extent {
            Extent::Exact => Comparison::exact(),
            Extent::Subset => Comparison::subset(),
        };
        Self {
            part,
            pointer: String::new(),
            expected,
            extent,
            comparison,
        }
    }

    /// Like [`new`](Self::new), for a value from Rust, whose numbers are floats.
    fn of_value(part: Part, extent: Extent, expected: Value) -> Self {
        let mut matcher = Self::new(part, extent, expected.into());
        matcher.comparison = matcher.comparison.rounded();
        matcher
    }

    /// Compares only the value at `pointer`, whose leading slash may be left out.
    pub(crate) fn at(mut self, pointer: &str) -> Self {
        self.pointer = format!("/{}", pointer.strip_prefix('/').unwrap_or(pointer));
        self
    }

    /// Leaves the value at `pointer` out of the comparison.
    pub(crate) fn ignoring(mut self, pointer: &str) -> Self {
        self.comparison = self.comparison.ignoring(pointer);
        self
    }

    /// Lets a masked secret in the expected value stand for anything.
    pub(crate) fn masked(mut self) -> Self {
        self.comparison = self.comparison.masked();
        self
    }

    fn actual(&self, call: &Call) -> Option<RawJson> {
        self.part.value_at(&self.pointer, call)
    }

    fn place(&self) -> String {
        match self.part {
            Part::Arguments => format!("/arguments{}", self.pointer),
            Part::Params => format!("/params{}", self.pointer),
        }
    }
}

impl Matcher for JsonMatcher {
    fn matches(&self, call: &Call) -> bool {
        self.actual(call)
            .is_some_and(|actual| self.comparison.accepts(&self.expected, &actual))
    }

    fn describe(&self) -> String {
        self.describe_masked(&Masker::new())
    }

    fn describe_masked(&self, masker: &Masker) -> String {
        let verb = match self.extent {
            Extent::Exact => "is",
            Extent::Subset => "contains",
        };
        format!(
            "{} {verb} {}",
            self.place(),
            show(&self.pointer, &self.expected, masker)
        )
    }

    fn explain(&self, call: &Call) -> Vec<String> {
        let found = match self.actual(call) {
            Some(actual) => self.comparison.differences(self.expected.clone(), actual),
            None => vec![Difference::new("", Some(self.expected.clone()), None)],
        };
        let describe = |it: Difference| it.under(&self.place()).describe(call.masker());
        found.into_iter().map(describe).collect()
    }

    fn add_index_keys(&self, keys: &mut Vec<IndexKey>) -> bool {
        let selection = Selection::new(&self.comparison, &self.expected);
        let Some(digest) = selection.digest(&self.expected) else {
            return false;
        };
        let probe = Probe::Json {
            part: self.part,
            pointer: self.pointer.clone(),
            selection,
        };
        keys.push(IndexKey { probe, digest });
        true
    }
}

/// The value at `pointer` for a message, with secrets masked.
fn show(pointer: &str, value: &RawJson, masker: &Masker) -> String {
    if masker.is_secret_place(pointer) {
        return Masker::MASK.to_owned();
    }
    masker.excerpt(value.as_str().as_bytes(), 200)
}

fn pointer_to(name: &str) -> String {
    format!("/{}", pointer_step(name))
}

/// Calls whose argument `name` has this value.
pub fn arg<V: Into<Value>>(name: &str, value: V) -> Condition {
    Condition::new(
        JsonMatcher::of_value(Part::Arguments, Extent::Exact, value.into()).at(&pointer_to(name)),
    )
}

/// Calls whose arguments have this value at a JSON Pointer, such as `/address/city`.
pub fn arg_at<V: Into<Value>>(pointer: &str, value: V) -> Condition {
    Condition::new(JsonMatcher::of_value(Part::Arguments, Extent::Exact, value.into()).at(pointer))
}

/// Calls with exactly these arguments.
pub fn args(arguments: Value) -> Condition {
    Condition::new(JsonMatcher::of_value(
        Part::Arguments,
        Extent::Exact,
        arguments,
    ))
}

/// Calls with at least these arguments. Objects may have more members at any depth; arrays must
/// have the same length.
pub fn args_containing(arguments: Value) -> Condition {
    Condition::new(JsonMatcher::of_value(
        Part::Arguments,
        Extent::Subset,
        arguments,
    ))
}

/// Like [`args_containing`], for the `params` of any method.
pub fn params_containing(params: Value) -> Condition {
    Condition::new(JsonMatcher::of_value(Part::Params, Extent::Subset, params))
}

/// Calls that have the argument `name`, with a value for which `accept` returns true.
pub fn arg_where<F>(name: &str, accept: F) -> Condition
where
    F: Fn(&Value) -> bool + Send + Sync + 'static,
{
    Condition::new(Predicate {
        pointer: pointer_to(name),
        accept,
    })
}

struct Predicate<F> {
    pointer: String,
    accept: F,
}

impl<F: Fn(&Value) -> bool + Send + Sync + 'static> Matcher for Predicate<F> {
    fn matches(&self, call: &Call) -> bool {
        let actual = call.request().arguments.pointer(&self.pointer);
        let actual = actual.and_then(|actual| call.decode_or_report(&actual));
        actual.as_ref().is_some_and(&self.accept)
    }

    fn describe(&self) -> String {
        format!("/arguments{} meets a predicate", self.pointer)
    }

    fn explain(&self, call: &Call) -> Vec<String> {
        let actual = match call.request().arguments.pointer(&self.pointer) {
            Some(actual) => show(&self.pointer, &actual, call.masker()),
            None => "nothing".to_owned(),
        };
        vec![format!(
            "/arguments{}: expected a value that meets the predicate, got {actual}",
            self.pointer
        )]
    }
}
