//! Recognizing secrets in free text, by their look or by the name before them.
//!
//! Prose and code also put something after a word such as `token`. That must stay as it is, because
//! a recording replays it.

use std::ops::Range;

use super::{Masker, names};
use crate::text::prefix;

/// How the keys of well-known services begin.
const KEY_PREFIXES: &[&str] = &[
    "sk-",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "AKIA",
    "ASIA",
    "AIza",
    "npm_",
    "hf_",
    "eyJ",
    "mcpt_",
];

/// What a `Set-Cookie` header has besides the cookie.
const COOKIE_ATTRIBUTES: [&str; 6] = [
    "path", "domain", "expires", "max-age", "samesite", "priority",
];
/// How code begins a value that it reads from somewhere else.
const CODE_ROOTS: [&str; 12] = [
    "self", "this", "process", "os", "env", "config", "settings", "args", "options", "req",
    "request", "response",
];

/// A secret in a text.
pub(super) struct Secret<'a> {
    pub(super) place: Range<usize>,
    /// The name that it stands under. It is empty if the secret was known by its look.
    pub(super) name: &'a str,
}

/// The secrets in `text`, in order and not overlapping.
pub(super) fn find_secrets<'a>(masker: &Masker, text: &'a str) -> Vec<Secret<'a>> {
    let mut found = Vec::new();
    let mut at = 0;
    while at < text.len() {
        let span = at..end_of_run(text, at, is_word_byte);
        if span.is_empty() {
            at += 1;
            continue;
        }
        at = span.end;
        let word = &text[span.clone()];
        let (name, places) = match secret_by_look(text, span.clone()) {
            Some(place) if masker.has_built_in_rules() => ("", vec![place]),
            _ if masker.is_secret_key(word) => (word, named_values(text, span)),
            _ => continue,
        };
        for place in places {
            at = at.max(place.end);
            if !place.is_empty()
                && (name.is_empty() || masker.is_secret_under(name, &text[place.clone()]))
            {
                found.push(Secret { place, name });
            }
        }
    }
    found
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

/// The index of the first byte from `start` on that `accepts` refuses, or the end of `text`.
fn end_of_run(text: &str, start: usize, accepts: impl Fn(u8) -> bool) -> usize {
    let rest = &text.as_bytes()[start..];
    start + rest.iter().take_while(|&&byte| accepts(byte)).count()
}

/// The secret that the word at `span` is, or whose form it begins.
fn secret_by_look(text: &str, span: Range<usize>) -> Option<Range<usize>> {
    let word = &text[span.clone()];
    let rest = &text[span.end..];
    if word.len() >= 20 && KEY_PREFIXES.iter().any(|it| word.starts_with(it)) && looks_random(word)
    {
        return Some(span);
    }
    if word == "-----BEGIN" && prefix(rest, 30).contains("PRIVATE KEY") {
        return Some(span.end..span.end + rest.find("-----END").unwrap_or(rest.len()));
    }
    if rest.starts_with("://") {
        // A URL holds its user and password before an `@`.
        let start = span.end + "://".len();
        let authority_end = end_of_run(text, start, |byte| !b"/?#\"' \n".contains(&byte));
        return Some(start..start + text[start..authority_end].rfind('@')?);
    }
    if is_scheme(word) && rest.starts_with(' ') {
        let start = span.end + 1;
        let end = end_of_run(text, start, |byte| {
            is_word_byte(byte) || b"~+/=".contains(&byte)
        });
        return looks_random(&text[start..end]).then_some(start..end);
    }
    None
}

/// Whether `word` is an HTTP authentication scheme, which credentials follow.
fn is_scheme(word: &str) -> bool {
    word.eq_ignore_ascii_case("bearer") || word.eq_ignore_ascii_case("basic")
}

/// Tells `Bearer x7Kq9…` from `Basic arithmetic` and `Bearer realm=`.
pub(super) fn looks_random(word: &str) -> bool {
    word.len() >= 8
        && word
            .bytes()
            .skip(1)
            .any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
}

/// The values that the secret's name at `span` introduces.
fn named_values(text: &str, span: Range<usize>) -> Vec<Range<usize>> {
    let name = &text[span.clone()];
    let Some(start) = value_start(text, span.clone()) else {
        return Vec::new();
    };
    let operator = &text[span.end..start];
    if names::is_cookie_header(name) && operator.contains(':') {
        let cookies = cookie_values(
            text,
            start + usize::from(text[start..].starts_with(['"', '\''])),
        );
        if !cookies.is_empty() {
            return cookies;
        }
    }
    if let Some(quote @ ('"' | '\'')) = text[start..].chars().next() {
        let quoted = &text[start + 1..];
        // The quote closes a string that ends in the name, as in `input("Password: ")`.
        if quoted.starts_with([')', ',', ';', ' ']) {
            return Vec::new();
        }
        let length = quoted.find([quote, '\n']).unwrap_or(quoted.len());
        return Vec::from_iter(Some(start + 1..start + 1 + length));
    }
    let scheme_length = match prefix(&text[start..], 8).split_once(' ') {
        Some((word, _)) if is_scheme(word) || word == "token" || word == "Token" => word.len() + 1,
        _ => 0,
    };
    let start = start + scheme_length;
    let rest = &text[start..];
    let length = rest.find(|c: char| c.is_whitespace() || "&,;\"'`<)}".contains(c));
    let (value, after) = rest.split_at(length.unwrap_or(rest.len()));
    let is_spaced = operator.ends_with(' ') && scheme_length == 0 && !name.starts_with('-');
    if is_code(name, value, after) || (is_spaced && is_prose(value, after)) {
        // An empty place at its end keeps the search from reading the value again.
        return Vec::from_iter(Some(start + value.len()..start + value.len()));
    }
    Vec::from_iter(Some(start..start + value.len()))
}

/// Where the value begins, if the word at `span` is given one.
fn value_start(text: &str, span: Range<usize>) -> Option<usize> {
    let before = text[..span.start].trim_end_matches([' ', '"', '\'']);
    let rest = &text[span.end..];
    let after_name = rest
        .trim_start_matches(['"', '\'', '\\'])
        .trim_start_matches(' ');
    let value = if ["==", "=>", "::"]
        .iter()
        .any(|operator| after_name.starts_with(operator))
    {
        // PHP and Ruby give a key its value with an arrow.
        after_name
            .strip_prefix("=>")
            .filter(|it| it.trim_start().starts_with(['"', '\'']))?
    } else if let Some(value) = after_name
        .strip_prefix(":=")
        .or(after_name.strip_prefix(['=', ':']))
    {
        value
    } else if text[span].starts_with("--") {
        // This is a flag on a command line. In a help text, a placeholder or prose follows it.
        let value = rest.strip_prefix(' ')?;
        let word = prefix(value, 100).split(char::is_whitespace).next()?;
        let is_placeholder = word
            .bytes()
            .all(|byte| byte.is_ascii_uppercase() || byte == b'_');
        let is_value = !value.starts_with([' ', '-', '['])
            && !is_placeholder
            && !is_prose(word, &value[word.len()..]);
        is_value.then_some(value)?
    } else if before.ends_with("name:") {
        // This is a pair in YAML, as Kubernetes writes a variable.
        after_name.trim_start().strip_prefix("value:")?
    } else if before.ends_with('<') {
        // This is an element of XML, unless it is a placeholder such as `<token>`.
        let value = rest.strip_prefix('>')?;
        prefix(value, 1000)
            .split_once('<')?
            .1
            .starts_with('/')
            .then_some(value)?
    } else {
        return None;
    };
    Some(text.len() - value.trim_start_matches([' ', '\\']).len())
}

/// The value of each cookie in the list that begins at `start`.
pub(super) fn cookie_values(text: &str, mut start: usize) -> Vec<Range<usize>> {
    let mut values = Vec::new();
    loop {
        let name_end = end_of_run(text, start, |byte| {
            byte.is_ascii_graphic() && !b"=;\"'".contains(&byte)
        });
        let mut end = name_end;
        if text[name_end..].starts_with('=') {
            let is_attribute = COOKIE_ATTRIBUTES
                .iter()
                .any(|it| it.eq_ignore_ascii_case(&text[start..name_end]));
            let value = name_end + 1 + usize::from(text[name_end + 1..].starts_with('"'));
            end = end_of_run(text, value, |byte| {
                (byte > b' ' || (is_attribute && byte == b' ')) && !b";\"'\\".contains(&byte)
            });
            if !is_attribute {
                values.push(value..end);
            }
        }
        let Some(next) = text[end..].trim_start_matches('"').strip_prefix(';') else {
            return values;
        };
        start = text.len() - next.trim_start_matches(' ').len();
    }
}

/// Whether `value` is a type, an expression or a placeholder. `after` is the text that follows it.
fn is_code(name: &str, value: &str, after: &str) -> bool {
    let is_identifier = |c: char| c.is_ascii_alphabetic() || matches!(c, '_' | '.' | ':');
    let rest = value.trim_start_matches(is_identifier);
    let path = &value[..value.len() - rest.len()];
    let is_call_or_index = rest.starts_with(['(', '['])
        || (rest.is_empty() && after.starts_with('<') && !after.starts_with("</"));
    let is_variable = value.strip_prefix('$').is_some_and(|variable| {
        variable.starts_with(['{', '('])
            || variable
                .bytes()
                .all(|byte| byte.is_ascii_uppercase() || byte == b'_')
    });
    let is_field = rest.is_empty()
        && path.split_once('.').is_some_and(|(root, _)| {
            CODE_ROOTS.contains(&root) || path.rsplit('.').next() == name.rsplit('.').next()
        });
    (is_call_or_index
        && (path.is_empty()
            || names::is_plain_word(path)
            || path.contains(['_', '.', ':'])
            || value.ends_with('(')))
        || is_variable
        || is_field
        || value.starts_with('{')
        || Some(value) == name.rsplit('.').next()
        || names::is_common_word(value.trim_end_matches(['.', ':']))
}

/// Whether `value` is the first word of a sentence that goes on in `after`.
fn is_prose(value: &str, after: &str) -> bool {
    let Some(next) = after.trim_start_matches(',').strip_prefix(' ') else {
        return false;
    };
    // In `password: swordfish user: ada`, the next word is another name.
    let next = prefix(next, 100)
        .split_whitespace()
        .next()
        .unwrap_or_default();
    names::is_plain_word(value)
        && next.starts_with(char::is_alphanumeric)
        && !next.contains([':', '='])
}
