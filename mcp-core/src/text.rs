//! Small helpers for text that people type or read: no control characters, no endless lines.

use std::{borrow::Cow, error::Error, fmt, time::Duration};

use crate::error::BoxError;

/// How much of a name is compared with others, and how many names a message lists.
const MAX_NAME_CHARS: usize = 100;
const MAX_CHOICES: usize = 40;
/// A shorter name is part of a longer one by chance.
const MIN_PART_BYTES: usize = 3;

/// `text` with an escape in place of each character that a terminal could take for a command.
/// JSON that is on one line stays valid JSON with the same value.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_terminal_control) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' => shown.push_str("\\n"),
            '\r' => shown.push_str("\\r"),
            '\t' => shown.push(' '),
            c if is_terminal_control(c) => shown.push_str(&format!("\\u{:04x}", u32::from(c))),
            c => shown.push(c),
        }
    }
    Cow::Owned(shown)
}

/// Whether `c` is a control character, or one that changes the direction of the text after it.
fn is_terminal_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The first `max_chars` characters of `text`.
pub fn prefix(text: &str, max_chars: usize) -> &str {
    text.char_indices()
        .nth(max_chars)
        .map_or(text, |(end, _)| &text[..end])
}

/// Says how a value changed. `None` means that it is missing on that side.
pub fn describe_change(old: Option<&impl fmt::Display>, new: Option<&impl fmt::Display>) -> String {
    match (old.map(shorten), new.map(shorten)) {
        (Some(old), Some(new)) => format!("was {old}, is now {new}"),
        (Some(old), None) => format!("removed; was {old}"),
        (None, new) => format!("added: {}", new.unwrap_or_default()),
    }
}

/// The first 200 characters of a value, with an ellipsis if it has more. Nothing is masked.
pub fn shorten(json: &impl fmt::Display) -> String {
    let json = json.to_string();
    let shown = prefix(&json, 200);
    format!("{shown}{}", if shown.len() < json.len() { "…" } else { "" })
}

/// The name among `known` that `written` is most likely a misspelling of, if any is near enough.
#[doc(hidden)]
pub fn nearest<'a>(written: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let comparable = |name: &str| prefix(name.trim(), MAX_NAME_CHARS).to_lowercase();
    let written = comparable(written);
    let max_distance = (written.chars().count() / 3).max(1);
    let mut near = Vec::new();
    for name in known {
        let candidate = comparable(name);
        let distance = strsim::osa_distance(&written, &candidate);
        let is_part = written.len().min(candidate.len()) >= MIN_PART_BYTES
            && (candidate.contains(&written) || written.contains(&candidate));
        if distance <= max_distance || is_part {
            near.push((distance, name));
        }
    }
    let best = near.into_iter().min_by_key(|(distance, _)| *distance);
    best.map(|(_, name)| name)
}

/// What to write in place of the unknown name `written`: the nearest of `known`, and a list of
/// them. `plural` says what they are, as in "the keys here".
#[doc(hidden)]
pub fn choices<'a>(
    written: &str,
    plural: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> String {
    let known = Vec::from_iter(known);
    let shown = known.iter().take(MAX_CHOICES);
    let mut list = Vec::from_iter(shown.map(|name| prefix(name, MAX_NAME_CHARS))).join(", ");
    if known.len() > MAX_CHOICES {
        list += &format!(" and {} more", known.len() - MAX_CHOICES);
    }
    match nearest(written, known.iter().copied()) {
        Some(name) => {
            let name = prefix(name, MAX_NAME_CHARS);
            format!("the nearest is \"{name}\", and {plural} are {list}")
        }
        None if known.is_empty() => "there are none".to_owned(),
        None => format!("{plural} are {list}"),
    }
}

/// A sentence for each of `written` that is not among `known` but is near one of them. It begins
/// with `opening`, as in "the tool has no argument".
#[doc(hidden)]
pub fn misspellings<'a>(
    written: impl IntoIterator<Item = &'a str>,
    known: &[&str],
    opening: &str,
) -> Vec<String> {
    let mut sentences = Vec::new();
    for name in written.into_iter().filter(|name| !known.contains(name)) {
        if let Some(nearest) = nearest(name, known.iter().copied()) {
            sentences.push(format!("{opening} {name:?}; the nearest is {nearest:?}"));
        }
    }
    sentences
}

/// An error and all of its causes, on one line.
pub fn causes(error: &dyn Error) -> String {
    let mut line = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
        let cause = cause.to_string();
        if !line.contains(&cause) {
            line = format!("{line}: {cause}");
        }
    }
    line
}

/// The start of a caught panic's message, fit to print.
#[doc(hidden)]
pub fn panic_message(panic: &dyn std::any::Any) -> String {
    let message = panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or(panic.downcast_ref::<&str>().copied());
    printable(prefix(message.unwrap_or("(no message)"), 2000)).into_owned()
}

/// What serde says is wrong, without its line and column. They count within a text that we made,
/// not within the user's file.
pub fn without_position(error: &serde_json::Error) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ")
        .map_or(&*text, |(problem, _)| problem)
        .to_owned()
}

/// Reads a length of time such as `250ms`, `1.5s` or `2m 30s`. A bare number other than 0 is
/// refused, since it could mean seconds or milliseconds.
///
/// # Errors
///
/// If it is no such text, with how to write one.
pub fn parse_duration(text: &str) -> Result<Duration, BoxError> {
    humantime::parse_duration(&text.trim().to_lowercase()).map_err(|_| {
        format!("{text:?} is not a length of time; write it with a unit, such as 250ms or 10s")
            .into()
    })
}
