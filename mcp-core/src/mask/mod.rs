//! Hiding secrets before anything is shown or saved.

mod free_text;
mod json;
mod learning;
mod names;
mod values;

use std::{borrow::Cow, fmt, ops::Range, sync::Arc};

use learning::Learned;
use names::Secrecy;
use values::Values;

use crate::text;

/// Hides secrets in JSON, headers and free text.
///
/// It masks values under keys such as `password`, `token` or `api_key` at any depth, also in JSON
/// that a string holds, and values that look like credentials wherever they stand. Add your own
/// keys and values for the rest.
///
/// ```
/// use mcp_testkit_core::Masker;
///
/// let masker = Masker::new().with_key("iban");
/// let json = r#"{"user":{"password":"hunter2","IBAN":"DE89"},"n":1}"#.parse().unwrap();
/// let masked = masker.mask_json(&json);
/// assert_eq!(masked.as_str(), r#"{"user":{"password":"***","IBAN":"***"},"n":1}"#);
/// ```
#[derive(Clone, Default)]
pub struct Masker {
    keys: Vec<String>,
    exempt_keys: Vec<String>,
    values: Arc<Values>,
    learned: Vec<Learned>,
    /// Whether it masks only the keys and values that it was given or has learned.
    lacks_built_in_rules: bool,
    /// Whether it passes over the values that it was given or has learned.
    skips_known: bool,
}

/// Is told of each secret that is found by its name or its look, with the name if there is one.
type OnSecret<'a> = &'a mut dyn FnMut(&str, &str);

/// Shorter values would be found inside ordinary words.
const MIN_VALUE_BYTES: usize = 4;
/// How many levels of JSON inside a JSON string are read as JSON. Deeper ones count as free text.
const MAX_EMBEDDED_JSON: u8 = 3;

impl Masker {
    /// What stands in place of a secret.
    pub const MASK: &'static str = "***";

    /// A masker with the built-in rules.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also masks what stands under this key or header, whatever its case and separators.
    #[must_use]
    pub fn with_key(mut self, key: &str) -> Self {
        self.keys.push(names::normalize(key));
        self
    }

    /// Does not take this key for a secret's name, as where `token` is the symbol of a coin. What
    /// stands under it is still masked if it looks like a credential.
    ///
    /// ```
    /// use mcp_testkit_core::Masker;
    ///
    /// let masker = Masker::new().except_key("token");
    /// assert_eq!(masker.mask("token=ETH&api_key=abc"), "token=ETH&api_key=***");
    /// ```
    #[must_use]
    pub fn except_key(mut self, key: &str) -> Self {
        self.exempt_keys.push(names::normalize(key));
        self
    }

    /// Also masks this text wherever it stands, if it has at least four characters. It is found in
    /// Base64 and with the escapes of URLs too.
    #[must_use]
    pub fn with_value(mut self, secret: &str) -> Self {
        if secret.len() >= MIN_VALUE_BYTES && !self.values.contains(secret) {
            Arc::make_mut(&mut self.values).add(secret, usize::MAX);
        }
        self
    }

    /// Also masks the value of a header, variable or flag, if its name says that it is a secret.
    #[must_use]
    pub fn with_named(mut self, name: &str, value: &str) -> Self {
        if self.is_secret_key(name) {
            for part in learning::secret_parts(name, value) {
                self = self.with_value(&part);
            }
        }
        self
    }

    /// Also masks everything that `other` does, and exempts the keys that it does.
    #[must_use]
    pub fn and(mut self, other: &Self) -> Self {
        self.keys.extend_from_slice(&other.keys);
        self.exempt_keys.extend_from_slice(&other.exempt_keys);
        for value in other.values.iter() {
            self = self.with_value(value);
        }
        for learned in &other.learned {
            if !self.learned.iter().any(|own| own.is_shared_with(learned)) {
                // The last memory is the one that this masker adds to.
                self.learned.insert(0, learned.clone());
            }
        }
        self
    }

    /// A masker of only the keys and values that this one was given or has learned.
    #[must_use]
    pub fn without_built_in_rules(&self) -> Self {
        Self {
            lacks_built_in_rules: true,
            ..self.clone()
        }
    }

    fn has_built_in_rules(&self) -> bool {
        !self.lacks_built_in_rules
    }

    /// Whether what stands under this key, header or variable name is a secret.
    pub fn is_secret_key(&self, key: &str) -> bool {
        self.secrecy(&names::normalize(key)).is_some()
    }

    /// Whether what stands at this JSON Pointer is a secret.
    pub fn is_secret_place(&self, pointer: &str) -> bool {
        let mut steps = pointer
            .rsplit('/')
            .take_while(|step| !self.is_exempt_key(step));
        steps.any(|step| self.is_secret_key(step))
    }

    fn is_exempt_key(&self, key: &str) -> bool {
        !self.exempt_keys.is_empty() && self.exempt_keys.contains(&names::normalize(key))
    }

    fn secrecy(&self, normalized: &str) -> Option<Secrecy> {
        let is_among = |keys: &[String]| keys.iter().any(|key| key == normalized);
        if is_among(&self.keys) {
            return Some(Secrecy::Certain);
        }
        names::secrecy(normalized)
            .filter(|_| self.has_built_in_rules() && !is_among(&self.exempt_keys))
    }

    /// Whether `value` is a secret when it stands under `name`.
    fn is_secret_under(&self, name: &str, value: &str) -> bool {
        let name = names::normalize(name);
        let is_secret = match self.secrecy(&name) {
            None => false,
            Some(Secrecy::Doubtful) => !names::is_count(value),
            Some(Secrecy::Certain) => true,
        };
        is_secret && !value.is_empty() && !self.learned.iter().any(|it| it.is_public(&name, value))
    }

    /// Masks a body: as JSON where it is JSON, and as free text where not.
    pub fn mask(&self, text: &str) -> String {
        self.mask_text(text, 0, &mut |_, _| {}).into_owned()
    }

    /// Masks the text of one valid JSON value, and gives valid JSON.
    pub(crate) fn mask_json_text(&self, json: &str) -> String {
        json::mask(self, json, 0, &mut |_, _| {})
    }

    /// Masks only the values that were added with [`with_value`](Self::with_value).
    pub fn mask_known<'a>(&self, text: &'a str) -> Cow<'a, str> {
        replace(text, self.known_places(text))
    }

    fn known_places(&self, text: &str) -> Vec<Range<usize>> {
        let mut places = Vec::new();
        if self.skips_known {
            return places;
        }
        self.values.find_in(text, &mut places);
        for learned in &self.learned {
            learned.find_in(text, &mut places);
        }
        places
    }

    /// Masks the value of the header or variable `name`.
    pub fn mask_named(&self, name: &str, value: &str) -> String {
        if self.is_secret_key(name) {
            Self::MASK.to_owned()
        } else {
            self.mask(value)
        }
    }

    /// A body made fit for a message: masked, on one printable line, and cut to `most` characters.
    pub fn excerpt(&self, body: &[u8], most: usize) -> String {
        // More is read than is shown, so that a secret which lies across the cut is recognized.
        let read = &body[..body.len().min(most.saturating_mul(4).saturating_add(4096))];
        let masked = self.mask(String::from_utf8_lossy(read).trim());
        let shown = text::prefix(&masked, most);
        let cut = shown.len() < masked.len() || read.len() < body.len();
        format!("{}{}", text::printable(shown), if cut { "…" } else { "" })
    }

    /// `nesting` counts the JSON strings that `text` lies within.
    fn mask_text<'a>(&self, text: &'a str, nesting: u8, on_secret: OnSecret<'_>) -> Cow<'a, str> {
        let is_json = || serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
        if nesting < MAX_EMBEDDED_JSON && text.trim_start().starts_with(['{', '[']) && is_json() {
            return Cow::Owned(json::mask(self, text, nesting, on_secret));
        }
        let mut places = self.known_places(text);
        for secret in free_text::find_secrets(self, text) {
            // A full stop after a secret more likely belongs to the sentence.
            on_secret(
                secret.name,
                text[secret.place.clone()].trim_end_matches('.'),
            );
            places.push(secret.place);
        }
        replace(text, places)
    }
}

/// `text` with one mask in place of each secret, or of several that overlap.
fn replace(text: &str, mut secrets: Vec<Range<usize>>) -> Cow<'_, str> {
    if secrets.is_empty() {
        return Cow::Borrowed(text);
    }
    secrets.sort_by_key(|secret| secret.start);
    let mut masked = String::new();
    let mut copied = 0;
    for secret in secrets {
        if secret.start >= copied {
            masked.extend([&text[copied..secret.start], Masker::MASK]);
        }
        copied = copied.max(secret.end);
    }
    Cow::Owned(masked + &text[copied..])
}

impl fmt::Debug for Masker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Masker")
            .field("keys", &self.keys)
            .finish_non_exhaustive()
    }
}
