//! Finding the edges of values in JSON text without building them. Nothing here recurses, and
//! nothing panics on text that is not JSON.

use std::{borrow::Cow, ops::Range};

use memchr::memchr2;

/// How many groups of eight bytes make a string that still counts as short.
const SHORT_STRING_WORDS: usize = 6;

/// The index after the string whose opening quote is at `start`.
pub(crate) fn string_end(json: &[u8], start: usize) -> usize {
    if let Some(end) = short_plain_string_end(json, start) {
        return end;
    }
    let mut at = start + 1;
    while let Some(found) = json.get(at..).and_then(|rest| memchr2(b'"', b'\\', rest)) {
        at += found;
        if json[at] == b'"' {
            return at + 1;
        }
        // A backslash and the character that it escapes are passed over.
        at += 2;
    }
    json.len()
}

/// Like [`string_end`], if the string is short and has no escape, as most do. Testing eight bytes at
/// a time finds their end sooner than a call to `memchr2`, as the `json-rpc-parse` benchmark shows.
#[inline]
fn short_plain_string_end(json: &[u8], start: usize) -> Option<usize> {
    let mut at = start + 1;
    let (words, _) = json.get(at..)?.as_chunks::<8>();
    for word in words.iter().take(SHORT_STRING_WORDS) {
        let word = u64::from_le_bytes(*word);
        let found = first_equal(word, b'"') | first_equal(word, b'\\');
        if found != 0 {
            at += found.trailing_zeros() as usize / 8;
            return (json[at] == b'"').then_some(at + 1);
        }
        at += 8;
    }
    None
}

/// The key whose opening quote is at `start`, and the index of its value. A key with half a surrogate
/// pair is given as it is written.
#[inline]
pub(crate) fn key(json: &str, start: usize) -> (Cow<'_, str>, usize) {
    let bytes = json.as_bytes();
    let written = |end: usize| Cow::Borrowed(json.get(start + 1..end - 1).unwrap_or_default());
    // A plain key need not be searched for escapes again, which callgrind shows in the `server`
    // benchmark.
    if let Some(end) = short_plain_string_end(bytes, start) {
        return (written(end), skip_separators(bytes, end));
    }
    let end = string_end(bytes, start);
    let decoded = json.get(start..end).and_then(unquote);
    (
        decoded.unwrap_or_else(|| written(end)),
        skip_separators(bytes, end),
    )
}

/// A word whose lowest set bit is in the first byte of `word` that equals `byte`; 0 if none does.
fn first_equal(word: u64, byte: u8) -> u64 {
    const ONES: u64 = u64::MAX / 255;
    let zeroed = word ^ (ONES * u64::from(byte));
    zeroed.wrapping_sub(ONES) & !zeroed & (ONES << 7)
}

/// The index after the value that begins at `start`.
pub(crate) fn value_end(json: &[u8], start: usize) -> usize {
    let mut at = start;
    let mut depth = 0_usize;
    while let Some(&byte) = json.get(at) {
        match byte {
            b'"' => at = string_end(json, at),
            b'{' | b'[' => {
                at += 1;
                depth += 1;
            }
            b'}' | b']' if depth > 0 => {
                at += 1;
                depth -= 1;
            }
            b',' | b'}' | b']' | b' ' | b'\t' | b'\r' | b'\n' if depth == 0 => return at,
            _ => {
                at += 1;
                continue;
            }
        }
        if depth == 0 {
            break;
        }
    }
    at
}

/// The first index from `at` on that is neither white space nor a separator.
pub(crate) fn skip_separators(json: &[u8], mut at: usize) -> usize {
    while matches!(
        json.get(at),
        Some(b' ' | b'\t' | b'\r' | b'\n' | b',' | b':')
    ) {
        at += 1;
    }
    at
}

/// Where the children of an array lie; for an object, its keys and values in turn.
pub(crate) fn children(json: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut at = 1;
    std::iter::from_fn(move || {
        let start = skip_separators(json, at);
        if matches!(json.get(start), None | Some(b'}' | b']')) {
            return None;
        }
        at = value_end(json, start);
        Some(start..at)
    })
}

/// The deepest nesting in `json`; the scan stops once it is past `enough`.
pub(crate) fn depth(json: &[u8], enough: usize) -> usize {
    let mut at = 0;
    let mut depth = 0_usize;
    let mut deepest = 0;
    while let Some(&byte) = json.get(at) {
        match byte {
            b'"' => at = string_end(json, at) - 1,
            b'{' | b'[' => {
                depth += 1;
                deepest = deepest.max(depth);
                if deepest > enough {
                    break;
                }
            }
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        at += 1;
    }
    deepest
}

/// About how much memory `json` takes as a `serde_json::Value`.
pub(crate) fn tree_bytes(json: &[u8]) -> usize {
    let mut bytes = json.len();
    let mut at = 0;
    while let Some(&byte) = json.get(at) {
        match byte {
            b'"' => at = string_end(json, at) - 1,
            // A map allocates room for eleven members at once, and an array for four items.
            b'{' => bytes += 640,
            b'[' => bytes += 128,
            // A value takes 32 bytes, and a growing array may have as much again to spare.
            b',' => bytes += 64,
            b':' => bytes += 48,
            _ => {}
        }
        at += 1;
    }
    bytes
}

/// The text of a JSON string. `None` for other values and for half a surrogate pair.
pub(crate) fn unquote(json: &str) -> Option<Cow<'_, str>> {
    let inner = json.strip_prefix('"')?.strip_suffix('"')?;
    if inner.contains('\\') {
        serde_json::from_str(json).ok().map(Cow::Owned)
    } else {
        Some(Cow::Borrowed(inner))
    }
}

/// `json` without the white space between its tokens.
pub(crate) fn without_spaces(json: &str) -> String {
    let mut compact = String::with_capacity(json.len());
    let mut rest = json;
    while !rest.is_empty() {
        let string_start = rest.find('"').unwrap_or(rest.len());
        let string_end = string_end(rest.as_bytes(), string_start);
        compact.extend(rest[..string_start].split_ascii_whitespace());
        compact.push_str(&rest[string_start..string_end]);
        rest = &rest[string_end..];
    }
    compact
}
