//! Holding the text of a JSON value to a shape.
//!
//! The walk reads the text once from left to right, and builds nothing unless it finds a fault. It
//! recurses only as deep as the shapes go, whatever the peer sent.

use std::borrow::Cow;

use super::{
    fault::{Faults, Found, Path},
    formats::is_meta_key,
    grammar::{Field, Fields, Format, Shape, list_choices},
};
use crate::{
    json::RawJson,
    revision::Revision,
    rules::{Rule, either},
    scan,
};

/// Adds the faults of `json` against `shape` to `faults`. They break `rule`, unless a part of the
/// shape names its own.
pub(super) fn check(
    json: &RawJson,
    shape: &Shape,
    revision: Revision,
    rule: Rule,
    path: &Path<'_>,
    faults: &mut Faults,
) {
    let mut walk = Walk {
        json: json.as_str(),
        at: 0,
        revision,
        faults,
    };
    walk.value(shape, rule, path);
}

/// Whether the text of a JSON value is an integer. As in JSON Schema, `1.0` is one.
pub(super) fn is_integer(json: &str) -> bool {
    let digits = json.strip_prefix('-').unwrap_or(json);
    digits.bytes().all(|byte| byte.is_ascii_digit())
        || number(json).is_some_and(|number| number.fract() == 0.0)
}

pub(super) fn number(json: &str) -> Option<f64> {
    json.parse().ok()
}

/// A position in valid JSON text. Each method that takes a value leaves the position after it.
struct Walk<'a> {
    json: &'a str,
    at: usize,
    revision: Revision,
    faults: &'a mut Faults,
}

impl<'a> Walk<'a> {
    fn value(&mut self, shape: &Shape, rule: Rule, path: &Path<'_>) {
        match (shape, self.peek()) {
            (Shape::Object([]), b'{') => {
                self.skip_value();
            }
            (Shape::Object(groups), b'{') => self.object(groups, false, rule, path),
            (Shape::Meta(groups), b'{') => self.object(groups, true, rule, path),
            (Shape::MapOf(values), b'{') => self.map(values, false, rule, path),
            (Shape::ExtensionsOf(values), b'{') => self.map(values, true, rule, path),
            (Shape::Tagged(key, cases), b'{') => self.tagged(key, cases, rule, path),
            (Shape::ListOf(items), b'[') => {
                self.list(items, rule, path);
            }
            (Shape::ShortListOf(items, max), b'[') => {
                if self.list(items, rule, path) > *max {
                    self.mismatch(shape, Found::Described("too many items"), rule, path);
                }
            }
            (Shape::Formatted(format), b'"') => self.formatted(*format, path),
            (Shape::AnyOf(cases), _) => self.any_of(shape, cases, rule, path),
            _ => {
                let json = self.skip_value();
                if !is_scalar_of(shape, json) {
                    self.mismatch(shape, Found::Value(json), rule, path);
                }
            }
        }
    }

    fn object(&mut self, groups: &[Fields], is_meta: bool, rule: Rule, path: &Path<'_>) {
        // Bit `n` says that the object has the field with index `n`. No shape has 64 fields.
        let mut present = 0_u64;
        self.at += 1;
        while let Some(key) = self.next_key() {
            if let Some((index, field)) = self.find_field(groups, &key) {
                present |= 1 << index;
                self.value(
                    field.shape,
                    field.rule.unwrap_or(rule),
                    &Path::Field(path, field.key),
                );
                continue;
            }
            self.skip_value();
            if is_meta && self.revision.has_meta_key_format() && !is_meta_key(&key) {
                self.bad_key(&key, "a key such as name or com.example/name", path);
            }
        }
        for (index, field) in groups.iter().copied().flatten().enumerate() {
            if field.is_required && present & (1 << index) == 0 && field.is_in(self.revision) {
                let path = Path::Field(path, field.key);
                self.mismatch(
                    field.shape,
                    Found::Nothing,
                    field.rule.unwrap_or(rule),
                    &path,
                );
            }
        }
    }

    fn find_field(&self, groups: &[Fields], key: &str) -> Option<(usize, &'static Field)> {
        let mut fields = groups.iter().copied().flatten().enumerate();
        fields.find(|(_, field)| field.key == key && field.is_in(self.revision))
    }

    fn map(&mut self, values: &Shape, names_extensions: bool, rule: Rule, path: &Path<'_>) {
        self.at += 1;
        while let Some(key) = self.next_key() {
            if names_extensions && !(key.contains('/') && is_meta_key(&key)) {
                self.bad_key(&key, "a key such as com.example/name", path);
            }
            self.value(values, rule, &Path::Entry(path, &key));
        }
    }

    /// Gives the number of items.
    fn list(&mut self, items: &Shape, rule: Rule, path: &Path<'_>) -> usize {
        let mut count = 0;
        self.at += 1;
        while self.has_next() {
            self.value(items, rule, &Path::Item(path, count));
            count += 1;
        }
        count
    }

    fn tagged(&mut self, key: &str, cases: Fields, rule: Rule, path: &Path<'_>) {
        let revision = self.revision;
        let known = || cases.iter().filter(|case| case.is_in(revision));
        let tag = self.look_ahead(key);
        let name = tag.and_then(scan::unquote);
        if let Some(case) = known().find(|case| Some(case.key) == name.as_deref()) {
            return self.value(case.shape, rule, path);
        }
        self.skip_value();
        let found = tag.map_or(Found::Nothing, Found::Value);
        let expected = || list_choices(known().map(|case| case.key));
        self.faults
            .add(rule, &Path::Field(path, key), found, expected);
    }

    /// The value under `key` in the object that begins here. The position stays.
    fn look_ahead(&mut self, key: &str) -> Option<&'a str> {
        let start = self.at;
        let mut found = None;
        self.at += 1;
        while found.is_none()
            && let Some(name) = self.next_key()
        {
            let value = self.skip_value();
            if name == key {
                found = Some(value);
            }
        }
        self.at = start;
        found
    }

    /// If no case fits, the faults are those of the nearest case.
    fn any_of(&mut self, shape: &Shape, cases: Fields, rule: Rule, path: &Path<'_>) {
        let start = self.at;
        let first_byte = self.peek();
        let mut nearest: Option<Faults> = None;
        for case in cases {
            if !case.is_in(self.revision) || !can_begin_with(case.shape, first_byte) {
                continue;
            }
            let mut faults = Faults::default();
            let mut attempt = Walk {
                json: self.json,
                at: start,
                revision: self.revision,
                faults: &mut faults,
            };
            attempt.value(case.shape, rule, path);
            self.at = attempt.at;
            if faults.is_empty() {
                return;
            }
            if nearest
                .as_ref()
                .is_none_or(|best| faults.distance() < best.distance())
            {
                nearest = Some(faults);
            }
        }
        match nearest {
            Some(faults) => self.faults.append(faults),
            None => {
                let json = self.skip_value();
                self.mismatch(shape, Found::Value(json), rule, path);
            }
        }
    }

    fn formatted(&mut self, format: Format, path: &Path<'_>) {
        let json = self.skip_value();
        if !scan::unquote(json).is_some_and(|text| format.accepts(&text)) {
            let expected = || format.describe().to_owned();
            self.faults
                .add(format.rule(), path, Found::Value(json), expected);
        }
    }

    fn mismatch(&mut self, shape: &Shape, found: Found<'_>, rule: Rule, path: &Path<'_>) {
        let revision = self.revision;
        self.faults
            .add(rule, path, found, || shape.describe(revision));
    }

    fn bad_key(&mut self, key: &str, expected: &str, path: &Path<'_>) {
        let found = Found::Described("a malformed key");
        self.faults
            .add(either::META_KEY, &Path::Entry(path, key), found, || {
                expected.to_owned()
            });
    }

    fn peek(&self) -> u8 {
        self.json.as_bytes().get(self.at).copied().unwrap_or(b'}')
    }

    /// Moves past the value that begins here, and gives its text.
    fn skip_value(&mut self) -> &'a str {
        let start = self.at;
        self.at = scan::value_end(self.json.as_bytes(), start);
        &self.json[start..self.at]
    }

    /// Moves to the next child of the current object or array, or else past its end.
    fn has_next(&mut self) -> bool {
        self.at = scan::skip_separators(self.json.as_bytes(), self.at);
        let is_end = matches!(self.peek(), b'}' | b']');
        if is_end {
            self.at += 1;
        }
        !is_end
    }

    /// Moves to the value of the next member and gives its key, or else moves past the object.
    fn next_key(&mut self) -> Option<Cow<'a, str>> {
        if !self.has_next() {
            return None;
        }
        let (key, value_start) = scan::key(self.json, self.at);
        self.at = value_start;
        Some(key)
    }
}

/// Whether `json` fits a shape that has no parts. It fits no other.
fn is_scalar_of(shape: &Shape, json: &str) -> bool {
    match shape {
        Shape::Any => true,
        Shape::Null => json == "null",
        Shape::Boolean => json == "true" || json == "false",
        Shape::Number => number(json).is_some(),
        Shape::Fraction => number(json).is_some_and(|number| (0.0..=1.0).contains(&number)),
        Shape::Integer => is_integer(json),
        Shape::Count => is_integer(json) && (!json.starts_with('-') || number(json) == Some(0.0)),
        Shape::Text => json.starts_with('"'),
        Shape::Choice(choices) => scan::unquote(json).is_some_and(|text| choices.contains(&&*text)),
        Shape::Id => json.starts_with('"') || is_integer(json),
        _ => false,
    }
}

/// Whether a value that begins with `byte` is of the right JSON type for `shape`.
fn can_begin_with(shape: &Shape, byte: u8) -> bool {
    let is_number = byte == b'-' || byte.is_ascii_digit();
    match shape {
        Shape::Any | Shape::AnyOf(_) => true,
        Shape::Null => byte == b'n',
        Shape::Boolean => byte == b't' || byte == b'f',
        Shape::Number | Shape::Fraction | Shape::Integer | Shape::Count => is_number,
        Shape::Text | Shape::Formatted(_) | Shape::Choice(_) => byte == b'"',
        Shape::Id => byte == b'"' || is_number,
        Shape::ListOf(_) | Shape::ShortListOf(..) => byte == b'[',
        Shape::MapOf(_)
        | Shape::ExtensionsOf(_)
        | Shape::Object(_)
        | Shape::Meta(_)
        | Shape::Tagged(..) => byte == b'{',
    }
}
