//! Turning a miss into a failure that can be shown: masked, cut to length, and safe to print.

use mcp_testkit_core::{
    Masker, RawJson,
    json::{ObjectWriter, template},
    text,
};

use super::attempt::Attempt;
use crate::scenario::{
    expect::miss::Miss,
    location::Location,
    plan::{Row, Step},
    report::Failure,
    values::{
        scope::{Scope, text_of},
        template::Template,
    },
};

const MAX_MESSAGE_CHARS: usize = 2000;
const MAX_VALUE_CHARS: usize = 500;
const MAX_NAME_CHARS: usize = 200;
/// How far into two long texts their first difference is looked for, and how much is shown before it.
const MAX_COMPARED_CHARS: usize = 1 << 20;
const CONTEXT_CHARS: usize = 40;

pub(super) fn shown(text: &str, masker: &Masker) -> String {
    masker.excerpt(text.as_bytes(), MAX_MESSAGE_CHARS)
}

pub(super) fn shown_name(text: &str, masker: &Masker) -> String {
    masker.excerpt(text.as_bytes(), MAX_NAME_CHARS)
}

/// A failure that belongs to no step, such as one to connect.
pub(in crate::scenario) fn failure_at(
    location: &Location,
    message: &str,
    masker: &Masker,
) -> Failure {
    Failure {
        message: shown(message, masker),
        file: text::printable(&location.file).into_owned(),
        line: location.line,
        source: shown_name(&location.source, masker),
        ..Failure::default()
    }
}

pub(super) fn failure(step: &Step, attempt: &Attempt, miss: &Miss, masker: &Masker) -> Failure {
    let location = miss.location.as_ref().unwrap_or(&step.location);
    let mut failure = failure_at(
        location,
        miss.problem.as_deref().unwrap_or_default(),
        masker,
    );
    let name = attempt.name.as_deref().or(step.subject.as_deref());
    failure.step = Some(match name.filter(|name| **name != *step.label) {
        Some(name) => shown_name(&format!("{} {name}", step.label), masker),
        None => shown_name(&step.label, masker),
    });
    let arguments = attempt.arguments.as_ref();
    failure.arguments =
        arguments.map(|json| masker.excerpt(json.as_str().as_bytes(), MAX_VALUE_CHARS));
    // The path is the file's own text, and the built-in rules would take parts of it for secrets.
    failure.path =
        (!miss.path.is_empty()).then(|| shown_name(&miss.path, &masker.without_built_in_rules()));
    if miss.problem.is_some() {
        return failure;
    }
    let value =
        |json: &Option<RawJson>| json.as_ref().map(|it| masked_value(it, &miss.path, masker));
    let (mut expected, mut actual) = (value(&miss.expected), value(&miss.actual));
    if let (Some(expected), Some(actual)) = (&mut expected, &mut actual) {
        drop_common_start(expected, actual);
    }
    let expected = format!(
        "{} {}",
        shown(miss.relation.trim_end(), masker),
        cut(&expected.unwrap_or_default())
    );
    let expected = expected.trim().to_owned();
    let actual = actual.map_or("nothing".to_owned(), |actual| cut(&actual));
    failure.message = format!("expected {expected}, got {actual}");
    failure.expected = Some(expected);
    failure.actual = Some(actual);
    failure.remark = miss.remark.as_ref().map(|(words, value)| match value {
        Some(value) => format!("{words} {}", cut(&masked_value(value, "", masker))),
        None => words.clone(),
    });
    failure
}

/// `json` on one line. It is masked as it would be under the keys of `path`.
fn masked_value(json: &RawJson, path: &str, masker: &Masker) -> String {
    let mut keys = path.split(['.', '[', ']', '\'', '"']);
    let key = keys
        .find(|key| masker.is_secret_key(key))
        .unwrap_or("value");
    let masked = masker.mask_json(&ObjectWriter::new().raw(key, json).finish());
    let masked = masked.get(key).unwrap_or(RawJson::NULL).on_one_line();
    text::printable(text::prefix(masked.as_str(), MAX_COMPARED_CHARS)).into_owned()
}

/// Where two texts begin alike for long, both start shortly before their first difference.
fn drop_common_start(expected: &mut String, actual: &mut String) {
    let common = expected
        .chars()
        .zip(actual.chars())
        .take_while(|(a, b)| a == b)
        .count();
    if common > MAX_VALUE_CHARS / 2 {
        let dropped = text::prefix(expected, common - CONTEXT_CHARS).len();
        expected.replace_range(..dropped, "…");
        actual.replace_range(..dropped, "…");
    }
}

fn cut(text: &str) -> String {
    let start = text::prefix(text, MAX_VALUE_CHARS);
    format!("{start}{}", if start.len() < text.len() { "…" } else { "" })
}

/// The cells of `row`, as a JSON object.
pub(super) fn shown_row(row: &Row, masker: &Masker) -> String {
    let mut object = ObjectWriter::new();
    for (name, value) in &row.cells {
        object = object.raw(name, &value.json);
    }
    masker.excerpt(object.finish().as_str().as_bytes(), MAX_VALUE_CHARS)
}

/// The name of a test, with its placeholders filled in. A secret is masked however short it is.
pub(super) fn test_name(name: &Template, scope: &Scope, masker: &Masker) -> String {
    let written = text_of(name.written());
    let filled = template::fill_text(&written, |placeholder| {
        if masker.is_secret_key(placeholder) {
            return RawJson::encode(Masker::MASK).ok();
        }
        Some(masker.mask_json(&scope.get(placeholder).ok()?.json))
    });
    // The built-in rules would take a name such as "login: wrong password: refused" for a secret.
    shown_name(&filled, &masker.without_built_in_rules())
}
