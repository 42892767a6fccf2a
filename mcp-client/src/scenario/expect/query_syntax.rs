//! What the text of a JSONPath shows: how many values it can match, and where its quotes are.
//!
//! `serde_json_path` parses and runs a path, but does not show what it has parsed.

use mcp_testkit_core::{RawJson, json::template};

use crate::scenario::values::{cells, scope::text_of};

/// How deeply brackets may be nested, since the parser takes exponential time for that.
const MAX_NESTING: usize = 8;
const MAX_BYTES: usize = 4096;

/// How many values a path can match.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::scenario) enum Reach {
    /// It has only names and indices, and so matches one value at most.
    Single,
    /// It has a filter or `..`, with which people mostly look for one value.
    Search,
    /// It has `*`, a slice or a comma, and so means a list.
    List,
}

/// Follows the strings of a path, one character at a time.
#[derive(Default)]
struct Quotes {
    open: Option<char>,
    is_escaped: bool,
}

impl Quotes {
    /// Takes the next character, and says whether it belongs to a string.
    fn take(&mut self, c: char) -> bool {
        match self.open {
            Some(_) if self.is_escaped => self.is_escaped = false,
            Some(_) if c == '\\' => self.is_escaped = true,
            Some(quote) if c == quote => self.open = None,
            Some(_) => {}
            None if c == '\'' || c == '"' => self.open = Some(c),
            None => return false,
        }
        true
    }
}

/// How many values `path` can match. It fails for a path that is past the limits.
pub(super) fn reach(path: &str) -> Result<Reach, String> {
    if path.len() > MAX_BYTES {
        return Err(format!("it is longer than the limit of {MAX_BYTES} bytes"));
    }
    let mut quotes = Quotes::default();
    let mut reach = Reach::Single;
    let mut depth = 0_usize;
    let mut is_in_filter = false;
    let mut previous = ' ';
    for c in path.chars().filter(|&c| !quotes.take(c)) {
        match c {
            '[' | '(' => depth += 1,
            ']' | ')' => depth = depth.saturating_sub(1),
            _ if is_in_filter => {}
            '?' => is_in_filter = true,
            '.' if previous == '.' => reach = reach.max(Reach::Search),
            '*' | ':' | ',' => reach = Reach::List,
            _ => {}
        }
        if depth > MAX_NESTING {
            return Err(format!(
                "it is nested deeper than the limit of {MAX_NESTING}"
            ));
        }
        if is_in_filter {
            reach = reach.max(Reach::Search);
            is_in_filter = depth > 0;
        }
        previous = c;
    }
    Ok(reach)
}

/// One step of a path that has only plain names and indices.
pub(super) enum Segment {
    Name(String),
    Index(usize),
}

/// The steps of a valid `path`, as far as they are written like `.name`, `['name']` or `[0]`, and
/// whether those are all.
pub(super) fn plain_segments(path: &str) -> (Vec<Segment>, bool) {
    let mut segments = Vec::new();
    let mut rest = path.strip_prefix('$').unwrap_or(path);
    while let Some((segment, after)) = plain_segment(rest) {
        segments.push(segment);
        rest = after;
    }
    (segments, rest.is_empty())
}

fn plain_segment(text: &str) -> Option<(Segment, &str)> {
    if let Some(text) = text.strip_prefix('.') {
        let end = text.find(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && c != '_');
        let (name, after) = text.split_at(end.unwrap_or(text.len()));
        return (!name.is_empty()).then(|| (Segment::Name(name.to_owned()), after));
    }
    let (inside, after) = text.strip_prefix('[')?.split_once(']')?;
    if let Ok(index) = inside.parse() {
        return Some((Segment::Index(index), after));
    }
    let name = inside
        .strip_prefix(['\'', '"'])?
        .strip_suffix(['\'', '"'])?;
    (!name.contains(['\'', '"', '\\'])).then(|| (Segment::Name(name.to_owned()), after))
}

/// `path` with its placeholders filled in so that no value can change what the path means. Within
/// quotes a value is escaped, and elsewhere it becomes a number, a boolean, null or a string.
pub(super) fn fill(
    path: &str,
    mut value_of: impl FnMut(&str, bool) -> Result<RawJson, String>,
) -> Result<String, String> {
    let mut quotes = Quotes::default();
    let mut filled = String::new();
    for piece in path.split_inclusive("}}") {
        let name = template::names_in_text(piece).next();
        let (before, _) = name.and(piece.rsplit_once("{{")).unwrap_or((piece, ""));
        before.chars().for_each(|c| _ = quotes.take(c));
        filled.push_str(before);
        let Some(name) = name else {
            continue;
        };
        let value = value_of(name, quotes.open.is_some())?;
        let string = cells::string(&text_of(&value));
        let inside = &string.as_str()[1..string.as_str().len() - 1];
        match quotes.open {
            Some('"') => filled.push_str(inside),
            Some(_) => filled.push_str(&inside.replace("\\\"", "\"").replace('\'', "\\'")),
            None if value.is_object() || value.is_array() => filled.push_str(string.as_str()),
            None => filled.push_str(value.as_str()),
        }
    }
    Ok(filled)
}

/// A JSON Pointer as the end of a JSONPath, such as `.items[0]`.
pub(super) fn from_pointer(pointer: &str) -> String {
    let mut path = String::new();
    for step in pointer.split('/').skip(1) {
        let key = step.replace("~1", "/").replace("~0", "~");
        let is_plain = key.starts_with(char::is_alphabetic)
            && key.chars().all(|c| c.is_alphanumeric() || c == '_');
        path += &match key.parse::<usize>() {
            Ok(index) => format!("[{index}]"),
            Err(_) if is_plain => format!(".{key}"),
            Err(_) => format!("[{}]", cells::string(&key)),
        };
    }
    path
}
