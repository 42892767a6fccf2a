//! A JSONPath (RFC 9535) into a response.

use std::collections::HashMap;

use mcp_testkit_core::{Limits, RawJson, json::template, text};
use serde_json_path::{JsonPath, NormalizedPath, PathElement};

use super::{
    query_syntax::{self, Reach, Segment},
    response::{ROOT_KEYS, Response},
};
use crate::scenario::values::{
    cells::{self, Purpose},
    scope::{Scope, text_of},
    template::array,
};

/// What a matcher is applied to.
pub(in crate::scenario) enum Found {
    /// The one value, or nothing.
    Value(Option<RawJson>),
    /// A text, as a JSON string. What it is compared with counts as text too.
    Text(RawJson),
    /// All matches of a path that can have several.
    Matches(Matches),
}

pub(in crate::scenario) struct Matches {
    pub(super) values: Vec<RawJson>,
    pub(super) reach: Reach,
    /// Whether the path leads into an empty list or object. No match is then no slip in the path.
    pub(super) is_source_empty: bool,
}

impl Found {
    pub(in crate::scenario) fn text(text: &str) -> Self {
        Self::Text(cells::string(text))
    }

    /// Each value that was found.
    pub(super) fn values(&self) -> &[RawJson] {
        match self {
            Self::Value(value) => value.as_slice(),
            Self::Text(text) => std::slice::from_ref(text),
            Self::Matches(matches) => &matches.values,
        }
    }

    /// All of it as one value, as a capture keeps it. A search that found one value gives that.
    pub(in crate::scenario) fn to_json(&self) -> Option<RawJson> {
        match (self, self.values()) {
            (_, []) => None,
            (
                Self::Matches(Matches {
                    reach: Reach::List, ..
                }),
                all,
            )
            | (_, all @ [_, _, ..]) => Some(array(all)),
            (_, [only]) => Some(only.clone()),
        }
    }
}

/// A path as a file has it.
pub(in crate::scenario) struct Query {
    pub(in crate::scenario) written: String,
    /// It is `None` if the path has placeholders, and so is parsed for each use.
    parsed: Option<Parsed>,
}

enum Parsed {
    /// Names and indices, which are followed in the response's text with nothing decoded.
    Plain(Vec<Segment>),
    /// It comes with the plain names and indices that it begins with.
    General(JsonPath, Reach, Vec<Segment>),
}

impl Query {
    /// Checks the syntax of `written`. Unless it `is_literal`, it may have placeholders.
    pub(in crate::scenario) fn new(written: &str, is_literal: bool) -> Result<Self, String> {
        let written = written.trim();
        let mut parsed = None;
        if is_literal || template::names_in_text(written).next().is_none() {
            parsed = Some(parse(written)?);
        } else {
            let stand_in = |_: &str, _| Ok(serde_json::json!(0).into());
            parse(&query_syntax::fill(written, stand_in)?)?;
        }
        Ok(Self {
            written: written.to_owned(),
            parsed,
        })
    }

    pub(in crate::scenario) fn find(
        &self,
        response: &Response,
        scope: &Scope,
        limits: &Limits,
    ) -> Result<Found, String> {
        match &self.parsed {
            Some(parsed) => parsed.find(response, limits),
            None => parse(&self.filled(scope)?)?.find(response, limits),
        }
    }

    /// Whether it leads to a part of `$.json`.
    pub(super) fn looks_into_json(&self) -> bool {
        let (segments, are_all) = query_syntax::plain_segments(&self.written);
        matches!(segments.first(), Some(Segment::Name(name)) if name == "json")
            && (segments.len() > 1 || !are_all)
    }

    fn filled(&self, scope: &Scope) -> Result<String, String> {
        query_syntax::fill(&self.written, |name, is_quoted| {
            let value = scope.get(name)?;
            let Some(decimals) = value.untyped.filter(|_| !is_quoted) else {
                return Ok(value.json);
            };
            let typed = cells::with_type(
                &text_of(&value.json),
                decimals,
                &[],
                Purpose::SendEvenIfWrong,
            )?;
            Ok(typed.unwrap_or(value.json))
        })
    }
}

fn parse(path: &str) -> Result<Parsed, String> {
    let invalid = |problem: &dyn std::fmt::Display| format!("not a valid JSONPath: {problem}");
    if !path.starts_with('$') {
        return Err(invalid(&"it begins with $, as in $.json.items[0].id"));
    }
    let reach = query_syntax::reach(path).map_err(|problem| invalid(&problem))?;
    let general = JsonPath::parse(path).map_err(|error| invalid(&error))?;
    let (segments, are_all) = query_syntax::plain_segments(path);
    let first = match segments.first() {
        None => return Ok(Parsed::General(general, reach, segments)),
        Some(Segment::Name(name)) => name.as_str(),
        Some(Segment::Index(_)) => "",
    };
    // Such a path could match nothing, and `exists: false` would then always hold.
    if !ROOT_KEYS.contains(&first) {
        let choices = text::choices(first, "the keys at the top", ROOT_KEYS.iter().copied());
        let rest = &path[1..];
        return Err(format!(
            "it can match nothing; {choices}, as in $.json{rest}"
        ));
    }
    if are_all {
        return Ok(Parsed::Plain(segments));
    }
    Ok(Parsed::General(general, reach, segments))
}

impl Parsed {
    fn find(&self, response: &Response, limits: &Limits) -> Result<Found, String> {
        let (path, reach, start) = match self {
            Self::Plain(segments) => return Ok(Found::Value(follow(segments, response))),
            Self::General(path, reach, start) => (path, *reach, start),
        };
        let source = follow(start, response);
        if source.is_none() && !start.is_empty() {
            return Ok(Found::Value(None));
        }
        let has_children =
            |it: &RawJson| it.items().next().is_some() || it.members().next().is_some();
        let mut originals = Originals::new(response);
        let mut matches = Vec::new();
        let mut bytes = 0;
        for node in path.query_located(response.root(limits)?).iter() {
            let original = originals.at(node.location());
            let value = original.unwrap_or_else(|| node.node().into());
            // With `..`, the matches can be far larger than the response.
            bytes += value.as_str().len();
            limits
                .check_decoded_bytes(bytes)
                .map_err(|limit| format!("the path matches {limit}"))?;
            matches.push(value);
        }
        Ok(match reach {
            Reach::Single => Found::Value(matches.pop()),
            _ => Found::Matches(Matches {
                values: matches,
                reach,
                is_source_empty: source
                    .is_some_and(|it| (it.is_array() || it.is_object()) && !has_children(&it)),
            }),
        })
    }
}

fn follow(segments: &[Segment], response: &Response) -> Option<RawJson> {
    let [Segment::Name(first), rest @ ..] = segments else {
        return None;
    };
    let mut value = response.part(first)?;
    for segment in rest {
        value = match segment {
            Segment::Name(name) => value.get(name)?,
            Segment::Index(index) => value.items().nth(*index)?,
        };
    }
    Some(value)
}

/// Finds matches again in the response's own text, since decoding rounds long numbers. It keeps
/// the containers on the way to the latest match, so that none is read again for each of its items.
struct Originals<'a> {
    response: &'a Response,
    /// Each container with the step that leads to it, and its children by their steps.
    trail: Vec<(String, HashMap<String, RawJson>)>,
}

impl<'a> Originals<'a> {
    fn new(response: &'a Response) -> Self {
        Self {
            response,
            trail: Vec::new(),
        }
    }

    fn at(&mut self, location: &NormalizedPath<'_>) -> Option<RawJson> {
        let steps = Vec::from_iter(location.iter().map(|step| match step {
            PathElement::Name(name) => (*name).to_owned(),
            PathElement::Index(index) => index.to_string(),
        }));
        let (last, way) = steps.split_last()?;
        let kept = self.trail.iter().zip(way);
        let kept = kept.take_while(|((known, _), step)| known == *step).count();
        self.trail.truncate(kept);
        for step in &way[kept..] {
            let container = self.child(step)?;
            let members = container.members().map(|(key, it)| (key.into_owned(), it));
            let items = container.items().enumerate();
            let items = items.map(|(index, it)| (index.to_string(), it));
            self.trail
                .push((step.clone(), members.chain(items).collect()));
        }
        self.child(last)
    }

    fn child(&self, step: &str) -> Option<RawJson> {
        match self.trail.last() {
            Some((_, children)) => children.get(step).cloned(),
            None => self.response.part(step),
        }
    }
}
