//! Finding known secrets in a text, also where they are encoded.

use std::{
    collections::{HashSet, VecDeque},
    ops::Range,
    sync::OnceLock,
};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};

/// A shorter secret would be found by chance in the bytes of an image.
const MIN_BASE64_SECRET_BYTES: usize = 6;

/// Decodes a run of Base64 that may have been cut anywhere.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

/// Texts that are known to be secrets.
#[derive(Clone, Default)]
pub(super) struct Values {
    /// The oldest comes first.
    list: VecDeque<String>,
    /// The same texts, so that adding many does not take quadratic time.
    set: HashSet<String>,
    /// It is built on first use, since most maskers never mask anything.
    searcher: OnceLock<Option<AhoCorasick>>,
}

impl Values {
    pub(super) fn iter(&self) -> impl Iterator<Item = &str> {
        self.list.iter().map(String::as_str)
    }

    pub(super) fn contains(&self, secret: &str) -> bool {
        self.set.contains(secret)
    }

    /// Adds a secret, and forgets the oldest if there are then more than `max`.
    pub(super) fn add(&mut self, secret: &str, max: usize) {
        self.list.push_back(secret.to_owned());
        self.set.insert(secret.to_owned());
        if self.list.len() > max
            && let Some(oldest) = self.list.pop_front()
        {
            self.set.remove(&oldest);
        }
        self.searcher = OnceLock::new();
    }

    /// Adds to `found` the places of these secrets in `text`. The places may overlap.
    pub(super) fn find_in(&self, text: &str, found: &mut Vec<Range<usize>>) {
        if self.list.is_empty() {
            return;
        }
        let build = || {
            AhoCorasick::builder()
                .kind(Some(AhoCorasickKind::NoncontiguousNFA))
                .match_kind(MatchKind::LeftmostLongest)
                .build(&self.list)
                .ok()
        };
        let Some(searcher) = self.searcher.get_or_init(build) else {
            // The secrets are too large to search for, so nothing can be shown.
            return found.push(0..text.len());
        };
        found.extend(searcher.find_iter(text).map(|place| place.range()));
        if text.contains(['%', '\\']) {
            find_escaped(searcher, text, false, found);
        }
        if text.contains('+') {
            find_escaped(searcher, text, true, found);
        }
        find_in_base64(searcher, text, found);
    }
}

/// Each byte of `text` once the escapes of URLs and of JSON are undone, with where it was written.
fn unescaped(text: &str, plus_is_space: bool) -> impl Iterator<Item = (u8, Range<usize>)> {
    let hex = |digits: Range<usize>| u8::from_str_radix(text.get(digits)?, 16).ok();
    let mut at = 0;
    std::iter::from_fn(move || {
        let escape = match text.as_bytes()[at..] {
            [b'%', ..] => hex(at + 1..at + 3).map(|byte| (byte, 3)),
            [b'\\', b'u', b'0', b'0', ..] => hex(at + 4..at + 6).map(|byte| (byte, 6)),
            [b'\\', byte @ (b'"' | b'/' | b'\\'), ..] => Some((byte, 2)),
            [b'+', ..] if plus_is_space => Some((b' ', 1)),
            _ => None,
        };
        let (byte, length) = escape.unwrap_or((*text.as_bytes().get(at)?, 1));
        at += length;
        Some((byte, at - length..at))
    })
}

fn find_escaped(
    searcher: &AhoCorasick,
    text: &str,
    plus_is_space: bool,
    found: &mut Vec<Range<usize>>,
) {
    let plain: Vec<u8> = unescaped(text, plus_is_space)
        .map(|(byte, _)| byte)
        .collect();
    let mut written = unescaped(text, plus_is_space).map(|(_, place)| place);
    let mut passed = 0;
    for place in searcher.find_iter(&plain) {
        let first = written.nth(place.start() - passed);
        let last = written.nth(place.len() - 2);
        passed = place.end();
        if let (Some(first), Some(last)) = (first, last) {
            found.push(text.floor_char_boundary(first.start)..text.ceil_char_boundary(last.end));
        }
    }
}

/// Finds each run of Base64, in either alphabet, that encodes a secret with or without other text.
fn find_in_base64(searcher: &AhoCorasick, text: &str, found: &mut Vec<Range<usize>>) {
    let mut start = 0;
    for run in text
        .as_bytes()
        .split(|byte| !byte.is_ascii_alphanumeric() && !b"+/-_".contains(byte))
    {
        let end = start + run.len();
        if run.len() >= MIN_BASE64_SECRET_BYTES * 4 / 3 {
            let run = text[start..end].replace('-', "+").replace('_', "/");
            // A path may stand directly before it, so it may begin at any of four offsets.
            let has_secret = (0..4).any(|offset| {
                let digits = &run[offset..];
                let whole = digits.len() - usize::from(digits.len() % 4 == 1);
                let bytes = BASE64.decode(&digits[..whole]).unwrap_or_default();
                searcher
                    .find_iter(&bytes)
                    .any(|it| it.len() >= MIN_BASE64_SECRET_BYTES)
            });
            if has_secret {
                let padding = text[end..].bytes().take(2).take_while(|byte| *byte == b'=');
                found.push(start..end + padding.count());
            }
        }
        start = end + 1;
    }
}

/// The user and password that the token of `Authorization: Basic` encodes.
pub(super) fn decode_basic(token: &str) -> Option<(String, String)> {
    let decoded = String::from_utf8(BASE64.decode(token).ok()?).ok()?;
    let (user, password) = decoded.split_once(':')?;
    Some((user.to_owned(), password.to_owned()))
}
