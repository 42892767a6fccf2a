//! Comparing one value of a response with what a file has written for it.

use std::cmp::Ordering;

use mcp_testkit_core::{RawJson, json::Comparison};
use regex::Regex;

use super::{miss::Miss, query_syntax};
use crate::{
    client::argument_types::type_name,
    scenario::values::{
        cells::Purpose,
        scope::{Scope, text_of},
        template::Template,
    },
};

/// The places where `actual` departs from `expected`. A cell in that takes the type of the value
/// that it is compared with.
pub(super) fn differences(
    comparison: &Comparison,
    expected: &Template,
    actual: &RawJson,
    scope: &Scope,
) -> Result<impl Iterator<Item = Miss> + use<>, String> {
    let expected =
        expected.fill_typed(scope, &|place| types_in(actual, place), Purpose::Compare)?;
    let found = comparison.differences(expected, actual.clone()).into_iter();
    Ok(found.map(|difference| {
        let relation = if difference.expected().is_some() {
            ""
        } else {
            "nothing"
        };
        Miss::expected(relation, difference.expected().cloned())
            .got(difference.actual().cloned())
            .under(&query_syntax::from_pointer(difference.pointer()))
    }))
}

/// The type of the value at `place`. Where there is none, an empty cell expects none.
fn types_in(actual: &RawJson, place: &[String]) -> Vec<&'static str> {
    let step = |value: RawJson, step: &String| {
        let item = || value.items().nth(step.parse().ok()?);
        value.get(step).or_else(item)
    };
    match place
        .iter()
        .try_fold(actual.clone(), step)
        .map(|it| type_name(&it))
    {
        None => Vec::new(),
        Some("integer") => vec!["number"],
        Some(name) => vec![name],
    }
}

/// Whether an item of `list` is `wanted`. An object may have more members.
pub(super) fn has_item(list: &RawJson, wanted: &Template, scope: &Scope) -> Result<bool, String> {
    for item in list.items() {
        let wanted = wanted.fill_typed(scope, &|place| types_in(&item, place), Purpose::Compare)?;
        if Comparison::subset().accepts(&wanted, &item) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// What is looked for in a text. Nothing, or a list or an object, would prove nothing.
pub(super) fn part_of_a_text(wanted: &Template, scope: &Scope) -> Result<String, String> {
    let json = wanted.fill(scope)?;
    if json.is_array() || json.is_object() || json.is_null() || json.as_str() == "\"\"" {
        return Err(format!(
            "{} is looked for in a text, and must be a text that is not empty",
            wanted.written()
        ));
    }
    Ok(text_of(&json).into_owned())
}

/// The value of `template`, in which a cell has the type `name`.
pub(super) fn typed(
    template: &Template,
    name: &'static str,
    scope: &Scope,
) -> Result<RawJson, String> {
    template.fill_typed(scope, &|_| vec![name], Purpose::Compare)
}

/// A placeholder that is all of a pattern gives the pattern. Within one, it is plain text.
pub(super) fn fill_pattern(written: &Template, scope: &Scope) -> Result<Regex, String> {
    match written.sole_name() {
        Some(_) => compile(&written.fill_text(scope)?),
        None => compile(&written.fill_escaped(scope, regex::escape)?),
    }
}

pub(in crate::scenario) fn compile(pattern: &str) -> Result<Regex, String> {
    Regex::new(pattern).map_err(|error| {
        // The lines before the last draw the pattern, with a mark under the mistake.
        let error = error.to_string();
        let problem = error.lines().last().unwrap_or_default();
        let problem = problem.trim_start_matches("error: ");
        format!("not a valid regular expression: {problem}")
    })
}

pub(super) fn length(value: &RawJson) -> Option<usize> {
    match type_name(value) {
        "array" => Some(value.items().count()),
        "object" => Some(value.members().count()),
        _ => Some(value.string()?.chars().count()),
    }
}

/// Whole numbers are compared exactly, since a float keeps only their first digits.
pub(super) fn compare_numbers(left: &str, right: &str) -> Option<Ordering> {
    if let (Ok(left), Ok(right)) = (left.parse::<i128>(), right.parse::<i128>()) {
        return Some(left.cmp(&right));
    }
    left.parse::<f64>().ok()?.partial_cmp(&right.parse().ok()?)
}
