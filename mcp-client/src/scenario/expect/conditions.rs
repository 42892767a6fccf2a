//! The matchers of a file, such as `contains` and `min`, and how each judges what was found.

use std::{borrow::Cow, sync::Arc};

use mcp_testkit_core::{Limits, RawJson, json::Comparison};
use regex::Regex;

use super::{
    comparing::{
        compare_numbers, differences, fill_pattern, has_item, length, part_of_a_text, typed,
    },
    matcher::Matcher,
    miss::Miss,
    query::{Found, Matches},
    query_syntax::Reach,
};
use crate::{
    client::argument_types::{has_one_of, type_name},
    scenario::values::{
        cells::{self, Purpose},
        scope::{Scope, text_of},
        template::{Template, array},
    },
};

pub(in crate::scenario) const MATCHER_NAMES: &[&str] = &[
    "equals", "contains", "matches", "length", "type", "exists", "min", "max", "not",
];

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

    /// What `not` means for a path that can have several matches.
    fn hold_for_no_match(
        &self,
        found: &Found,
        matches: &Matches,
        scope: &Scope,
    ) -> Result<bool, Box<Miss>> {
        if matches.values.is_empty() && !matches.is_source_empty {
            return Err(Box::new(Miss::expected("a value", None)));
        }
        if let [contains @ Condition::Contains(_)] = &self.0[..]
            && matches
                .values
                .iter()
                .any(|value| contains.holds_for(value, scope))
        {
            return Ok(false);
        }
        if self.0.iter().any(|it| it.is_about_the_list(scope)) {
            return Ok(self.judge(found, scope)?.is_some());
        }
        for value in &matches.values {
            if self
                .judge(&Found::Value(Some(value.clone())), scope)?
                .is_none()
            {
                return Ok(false);
            }
        }
        Ok(true)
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
                let holds = match found {
                    Found::Matches(matches) => {
                        conditions.hold_for_no_match(found, matches, scope)?
                    }
                    _ => conditions.judge(found, scope)?.is_some(),
                };
                Ok(unless(
                    holds,
                    Miss::expected("not", Some(written.fill(scope)?)),
                ))
            }
            (_, Found::Matches(matches)) => self.judge_matches(found, matches, scope),
            _ => self.judge_each(found, scope),
        }
    }

    /// Judges the matches of a path that can have several: as one list, or each by itself.
    fn judge_matches(&self, found: &Found, matches: &Matches, scope: &Scope) -> Verdict {
        let Matches { values, reach, .. } = matches;
        // A search mostly looks for one value, and then a condition is about that value.
        let is_search = *reach == Reach::Search && !values.is_empty();
        match self {
            Self::Length(_) if is_search && values.iter().all(RawJson::is_array) => {
                self.judge_each(found, scope)
            }
            Self::Length(conditions) => {
                let miss = judge_length(conditions, values.len(), scope)?;
                let remark = format!("the path has {} match(es)", values.len());
                Ok(miss.map(|miss| miss.got(Some(array(values))).with_remark(remark)))
            }
            Self::Contains(_) if is_search && values.iter().any(|it| self.holds_for(it, scope)) => {
                Ok(None)
            }
            Self::Equals(_)
                if is_search && matches!(&values[..], [only] if self.holds_for(only, scope)) =>
            {
                Ok(None)
            }
            _ if self.is_about_the_list(scope) => self.judge_value(&array(values), false, scope),
            _ => self.judge_each(found, scope),
        }
    }

    /// Whether it is about the list of a path's matches, and not about each of them.
    fn is_about_the_list(&self, scope: &Scope) -> bool {
        match self {
            Self::Equals(expected) => typed(expected, "array", scope).is_ok_and(|it| it.is_array()),
            Self::Contains(_) | Self::Length(_) | Self::Exists(_) | Self::Not(..) => true,
            _ => false,
        }
    }

    fn holds_for(&self, value: &RawJson, scope: &Scope) -> bool {
        matches!(self.judge_value(value, false, scope), Ok(None))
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
                let wanted = part_of_a_text(wanted, scope)?;
                (
                    text.contains(&*wanted),
                    miss("to contain", cells::string(&wanted)),
                )
            }
            Self::Matches(written, compiled) => {
                let text = actual.string().ok_or_else(|| needs("a text"))?;
                part_of_a_text(written, scope)?;
                let pattern = match compiled {
                    Some(pattern) => Cow::Borrowed(pattern),
                    None => Cow::Owned(fill_pattern(written, scope)?),
                };
                (
                    pattern.is_match(&text),
                    miss("to match", written.fill(scope)?),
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
                let argument =
                    argument.fill_typed(scope, &|_| Vec::new(), Purpose::SendEvenIfWrong)?;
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
