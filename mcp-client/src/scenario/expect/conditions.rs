//! The matchers of a file, such as `contains` and `min`, and how each judges what was found.

use std::{borrow::Cow, cmp::Ordering, sync::Arc};

use mcp_testkit_core::{Limits, RawJson, json::Comparison};
use regex::Regex;

use super::{
    matcher::Matcher,
    miss::Miss,
    query::Found,
    query_syntax::{self, Reach},
};
use crate::{
    client::argument_types::{has_one_of, type_name},
    scenario::values::{
        cells,
        scope::{Scope, text_of},
        template::{Template, array},
    },
};

/// `Ok(None)` if a condition holds, and `Ok(Some(_))` if it does not. It is an error if it cannot
/// be judged, as with the `min` of a list. `not` turns no error into a pass.
pub(in crate::scenario) type Verdict = Result<Option<Miss>, Box<Miss>>;

/// Conditions that must all hold.
pub(in crate::scenario) struct Conditions(pub(in crate::scenario) Vec<Condition>);

pub(in crate::scenario) enum Condition {
    Equals(Template),
    Contains(Template),
    /// The pattern is compiled once, unless it has placeholders.
    Matches(Template, Option<Regex>),
    Length(Conditions),
    Type(Vec<&'static str>),
    Exists(Template),
    Min(Template),
    Max(Template),
    /// The conditions that must not hold, and how they are written.
    Not(Conditions, Template),
    Host(Arc<dyn Matcher>, Template),
}

impl Conditions {
    /// The first condition that does not hold.
    pub(in crate::scenario) fn judge(&self, found: &Found, scope: &Scope) -> Verdict {
        for condition in &self.0 {
            if let Some(miss) = condition.judge(found, scope)? {
                return Ok(Some(miss));
            }
        }
        Ok(None)
    }
}

impl Condition {
    fn judge(&self, found: &Found, scope: &Scope) -> Verdict {
        let unless = |holds: bool, miss: Miss| (!holds).then(|| miss.got(found.to_json()));
        match (self, found) {
            (Self::Exists(wanted), _) => {
                let wanted = match typed(wanted, "boolean", scope)?.as_str() {
                    "true" => true,
                    "false" => false,
                    other => return Err(format!("exists takes true or false, not {other}").into()),
                };
                let exists = match found {
                    Found::Text(text) => text.as_str() != "\"\"",
                    _ => !found.values().is_empty(),
                };
                let relation = if wanted { "a value" } else { "nothing" };
                Ok(unless(exists == wanted, Miss::expected(relation, None)))
            }
            (Self::Not(conditions, written), _) => {
                let miss = Miss::expected("not", Some(written.fill(scope)?));
                // With several matches, a condition of single values must hold for none of them.
                if let Found::Matches(matches, _) = found
                    && !matches.is_empty()
                    && conditions.0.iter().all(|it| it.is_for_each_match(scope))
                {
                    for value in matches {
                        let one = Found::Value(Some(value.clone()));
                        if conditions.judge(&one, scope)?.is_none() {
                            return Ok(unless(false, miss));
                        }
                    }
                    return Ok(None);
                }
                Ok(unless(conditions.judge(found, scope)?.is_some(), miss))
            }
            (Self::Length(conditions), Found::Matches(matches, _)) => {
                let miss = judge_length(conditions, matches.len(), scope)?;
                let remark = format!("the path has {} match(es)", matches.len());
                Ok(miss.map(|miss| miss.got(Some(array(matches))).with_remark(remark)))
            }
            (Self::Contains(wanted), Found::Matches(matches, reach)) => {
                let miss = self.judge_value(&array(matches), false, scope)?;
                // A search mostly finds one value, and then that is what should contain it.
                let each_holds = || matches!(self.judge_each(found, scope), Ok(None));
                if miss.is_none() || (*reach == Reach::Search && each_holds()) {
                    return Ok(None);
                }
                Ok(unless(
                    false,
                    Miss::expected("to contain", Some(wanted.fill(scope)?)),
                ))
            }
            (Self::Equals(_), Found::Matches(matches, reach)) if !self.is_for_each_match(scope) => {
                let miss = self.judge_value(&array(matches), false, scope)?;
                if miss.is_some() && *reach == Reach::Search && matches.len() == 1 {
                    return self.judge_each(found, scope);
                }
                Ok(miss)
            }
            _ => self.judge_each(found, scope),
        }
    }

    /// Whether it is about each match of a path, and not about the list of them.
    fn is_for_each_match(&self, scope: &Scope) -> bool {
        match self {
            Self::Equals(expected) => {
                !typed(expected, "array", scope).is_ok_and(|it| it.is_array())
            }
            Self::Contains(_) | Self::Length(_) | Self::Exists(_) | Self::Not(..) => false,
            _ => true,
        }
    }

    /// Judges each value that was found. There must be one.
    fn judge_each(&self, found: &Found, scope: &Scope) -> Verdict {
        if found.values().is_empty() {
            let miss = match self {
                Self::Equals(expected) => Miss::expected("", Some(expected.fill(scope)?)),
                _ => Miss::expected("a value", None),
            };
            return Err(Box::new(miss));
        }
        for value in found.values() {
            if let Some(miss) = self.judge_value(value, matches!(found, Found::Text(_)), scope)? {
                return Ok(Some(miss));
            }
        }
        Ok(None)
    }

    fn judge_value(&self, actual: &RawJson, is_text: bool, scope: &Scope) -> Verdict {
        let miss = |relation: &str, expected: RawJson| {
            Miss::expected(relation, Some(expected)).got(Some(actual.clone()))
        };
        let needs = |kind: &str| Box::new(Miss::expected(kind, None).got(Some(actual.clone())));
        let (holds, miss) = match self {
            Self::Equals(expected) if is_text => {
                let expected = expected.fill_text(scope)?;
                (
                    text_of(actual) == expected,
                    miss("", cells::string(&expected)),
                )
            }
            Self::Equals(expected) => {
                let mut misses = differences(&Comparison::exact(), expected, actual, scope)?;
                return Ok(misses.next());
            }
            Self::Contains(wanted) if actual.is_object() => {
                let mut misses = differences(&Comparison::subset(), wanted, actual, scope)?;
                return Ok(misses.next());
            }
            Self::Contains(wanted) if actual.is_array() => {
                let shown = wanted.fill(scope)?;
                (has_item(actual, wanted, scope)?, miss("to contain", shown))
            }
            Self::Contains(wanted) => {
                let text = actual.string();
                let text = text.ok_or_else(|| needs("a text, a list or an object"))?;
                let wanted = wanted.fill_text(scope)?;
                (
                    text.contains(&*wanted),
                    miss("to contain", cells::string(&wanted)),
                )
            }
            Self::Matches(written, compiled) => {
                let text = actual.string().ok_or_else(|| needs("a text"))?;
                let pattern = match compiled {
                    Some(pattern) => Cow::Borrowed(pattern),
                    None => Cow::Owned(fill_pattern(written, scope)?),
                };
                (
                    pattern.is_match(&text),
                    miss("to match", cells::string(pattern.as_str())),
                )
            }
            Self::Length(conditions) => {
                let length = length(actual).ok_or_else(|| needs("a text, a list or an object"))?;
                let miss = judge_length(conditions, length, scope)?;
                let remark = format!("its length is {length}");
                return Ok(miss.map(|miss| miss.got(Some(actual.clone())).with_remark(remark)));
            }
            Self::Type(names) => {
                let is_whole = actual
                    .as_str()
                    .parse()
                    .is_ok_and(|it: f64| it.fract() == 0.0);
                let holds = has_one_of(actual, names) || (is_whole && names.contains(&"integer"));
                (holds, *needs(&format!("the type {}", names.join(" or "))))
            }
            Self::Min(bound) | Self::Max(bound) => {
                let bound = typed(bound, "number", scope)?;
                let number = if is_text {
                    text_of(actual)
                } else {
                    actual.as_str().into()
                };
                let order = compare_numbers(number.trim(), bound.as_str());
                match (self, order) {
                    (_, None) if type_name(&bound) == "string" => {
                        return Err(format!("min and max take a number, not {bound}").into());
                    }
                    (_, None) => return Err(needs("a number")),
                    (Self::Min(_), Some(order)) => (order.is_ge(), miss("at least", bound)),
                    (_, Some(order)) => (order.is_le(), miss("at most", bound)),
                }
            }
            Self::Host(matcher, argument) => {
                let decode = |json: &RawJson| {
                    let decoded = json.decode_within(&Limits::default());
                    decoded.map_err(|error| format!("the value cannot be decoded: {error}"))
                };
                let argument = argument.fill_typed(scope, &|_| Vec::new())?;
                let outcome = matcher.check(&decode(actual)?, &decode(&argument)?);
                return Ok(outcome.err().map(|expected| *needs(&expected)));
            }
            Self::Exists(_) | Self::Not(..) => {
                return self.judge(&Found::Value(Some(actual.clone())), scope);
            }
        };
        Ok((!holds).then_some(miss))
    }
}

/// The places where `actual` departs from `expected`. A cell in that takes the type of the value
/// that it is compared with.
pub(super) fn differences(
    comparison: &Comparison,
    expected: &Template,
    actual: &RawJson,
    scope: &Scope,
) -> Result<impl Iterator<Item = Miss> + use<>, String> {
    let expected = expected.fill_typed(scope, &|place| types_in(actual, place))?;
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
        Some("integer") | None => vec!["number"],
        Some(name) => vec![name],
    }
}

/// Whether an item of `list` is `wanted`. An object may have more members.
fn has_item(list: &RawJson, wanted: &Template, scope: &Scope) -> Result<bool, String> {
    for item in list.items() {
        let wanted = wanted.fill_typed(scope, &|place| types_in(&item, place))?;
        if Comparison::subset().accepts(&wanted, &item) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The value of `template`, in which a cell has the type `name`.
fn typed(template: &Template, name: &'static str, scope: &Scope) -> Result<RawJson, String> {
    template.fill_typed(scope, &|_| vec![name])
}

/// A placeholder that is all of a pattern gives the pattern. Within one, it is plain text.
pub(in crate::scenario) fn fill_pattern(
    written: &Template,
    scope: &Scope,
) -> Result<Regex, String> {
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

fn length(value: &RawJson) -> Option<usize> {
    match type_name(value) {
        "array" => Some(value.items().count()),
        "object" => Some(value.members().count()),
        _ => Some(value.string()?.chars().count()),
    }
}

/// Judges a length or a count.
pub(super) fn judge_count(conditions: &Conditions, count: usize, scope: &Scope) -> Verdict {
    conditions.judge(&Found::Value(Some(serde_json::json!(count).into())), scope)
}

fn judge_length(conditions: &Conditions, length: usize, scope: &Scope) -> Verdict {
    Ok(judge_count(conditions, length, scope)?.map(|miss| Miss {
        relation: format!("a length of {}", miss.relation),
        ..miss
    }))
}

/// Whole numbers are compared exactly, since a float keeps only their first digits.
fn compare_numbers(left: &str, right: &str) -> Option<Ordering> {
    if let (Ok(left), Ok(right)) = (left.parse::<i128>(), right.parse::<i128>()) {
        return Some(left.cmp(&right));
    }
    left.parse::<f64>().ok()?.partial_cmp(&right.parse().ok()?)
}
