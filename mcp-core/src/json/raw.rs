//! JSON that is kept as its text.

use std::{borrow::Cow, fmt};

use bytes::Bytes;
use bytestring::ByteString;
use serde::{Deserialize, Serialize, Serializer, ser};
use serde_json::{Value, value::RawValue};

use crate::{mask::Masker, scan, text};

/// One valid JSON value, kept as the text that it came in. Cloning is cheap.
///
/// Numbers, key order and unknown fields come back byte for byte. Two values are equal when their
/// text is. `Display` gives the text itself; `Debug` masks secrets. It serializes only with
/// `serde_json`.
///
/// ```
/// use mcp_testkit_core::RawJson;
///
/// let json: RawJson = r#"{"id": 12345678901234567890123, "tags": ["a"]}"#.parse().unwrap();
/// assert_eq!(json.get("id").unwrap().as_str(), "12345678901234567890123");
/// assert_eq!(json.pointer("/tags/0").unwrap().string().unwrap(), "a");
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RawJson(ByteString);

impl RawJson {
    /// `null`.
    pub const NULL: Self = Self(ByteString::from_static("null"));
    /// `{}`.
    pub const EMPTY_OBJECT: Self = Self(ByteString::from_static("{}"));

    /// Serializes `value`.
    ///
    /// # Errors
    ///
    /// If it has no JSON, as a map whose keys are lists has none.
    pub fn encode<T: Serialize + ?Sized>(value: &T) -> serde_json::Result<Self> {
        serde_json::to_string(value).map(Self::new_unchecked)
    }

    /// Wraps `text` with no check. It must be one valid JSON value with no white space around it.
    pub(crate) fn new_unchecked(text: impl Into<ByteString>) -> Self {
        Self(text.into())
    }

    /// The value whose text is `part`, which must be a slice of this one. They share their bytes.
    pub(crate) fn part(&self, part: &str) -> Self {
        Self(self.0.slice_ref(part))
    }

    /// A part of the text that need not be a whole value.
    pub(crate) fn slice(&self, part: &str) -> ByteString {
        self.0.slice_ref(part)
    }

    /// The JSON text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The JSON text as shared bytes.
    pub fn into_bytes(self) -> Bytes {
        self.0.into_bytes()
    }

    /// A copy that does not keep the message it was cut from alive.
    #[must_use]
    #[doc(hidden)]
    pub fn detached(&self) -> Self {
        Self::new_unchecked(self.as_str())
    }

    /// Builds a typed view.
    ///
    /// # Errors
    ///
    /// If this is no `T`.
    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        serde_json::from_str(&self.0)
    }

    /// The text that a JSON string holds.
    pub fn string(&self) -> Option<Cow<'_, str>> {
        scan::unquote(&self.0)
    }

    /// Whether this is `null`.
    pub fn is_null(&self) -> bool {
        self.as_str() == "null"
    }

    /// Whether this is an object.
    pub fn is_object(&self) -> bool {
        self.0.starts_with('{')
    }

    /// Whether this is an array.
    pub fn is_array(&self) -> bool {
        self.0.starts_with('[')
    }

    /// The members of an object in their order; nothing for any other value.
    pub fn members(&self) -> impl Iterator<Item = (Cow<'_, str>, Self)> {
        self.member_texts()
            .map(|(key, value)| (key, self.part(value)))
    }

    /// Like [`members`](Self::members), with each value as a slice, which costs no reference count.
    pub(crate) fn member_texts(&self) -> impl Iterator<Item = (Cow<'_, str>, &str)> {
        let text = if self.is_object() { self.as_str() } else { "" };
        let mut at = 1;
        std::iter::from_fn(move || {
            let start = scan::skip_separators(text.as_bytes(), at);
            if text.as_bytes().get(start) != Some(&b'"') {
                return None;
            }
            let (key, value_start) = scan::key(text, start);
            at = scan::value_end(text.as_bytes(), value_start);
            Some((key, &text[value_start..at]))
        })
    }

    /// The items of an array; nothing for any other value.
    pub fn items(&self) -> impl Iterator<Item = Self> {
        let text = if self.is_array() { self.as_str() } else { "" };
        scan::children(text.as_bytes()).map(move |item| self.part(&text[item]))
    }

    /// The member `key` of an object. Of a repeated key, the last counts.
    pub fn get(&self, key: &str) -> Option<Self> {
        let (_, value) = self.member_texts().filter(|(name, _)| name == key).last()?;
        Some(self.part(value))
    }

    /// The value at a JSON Pointer such as `/content/0/text`.
    pub fn pointer(&self, pointer: &str) -> Option<Self> {
        if !pointer.is_empty() && !pointer.starts_with('/') {
            return None;
        }
        let mut value = self.clone();
        for step in pointer.split('/').skip(1) {
            value = if value.is_array() {
                value.items().nth(step.parse().ok()?)?
            } else {
                value.get(&step.replace("~1", "/").replace("~0", "~"))?
            };
        }
        Some(value)
    }

    /// The same value with no line break in its text, as line framing needs.
    #[must_use]
    pub fn on_one_line(self) -> Self {
        // A raw line break in valid JSON can only be white space between tokens.
        match memchr::memchr2(b'\n', b'\r', self.0.as_bytes()) {
            Some(_) => Self::new_unchecked(self.0.replace(['\n', '\r'], "")),
            None => self,
        }
    }
}

impl Masker {
    /// Masks a JSON value. All else in it stays byte for byte.
    pub fn mask_json(&self, json: &RawJson) -> RawJson {
        RawJson::new_unchecked(self.mask_json_text(json.as_str()))
    }
}

impl std::str::FromStr for RawJson {
    type Err = serde_json::Error;

    fn from_str(text: &str) -> serde_json::Result<Self> {
        serde_json::from_str::<&RawValue>(text).map(|raw| Self::new_unchecked(raw.get()))
    }
}

impl From<&Value> for RawJson {
    fn from(value: &Value) -> Self {
        Self::encode(value).expect("a `Value` always serializes")
    }
}

impl From<Value> for RawJson {
    fn from(value: Value) -> Self {
        Self::from(&value)
    }
}

impl Serialize for RawJson {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.decode::<&RawValue>()
            .map_err(ser::Error::custom)?
            .serialize(serializer)
    }
}

impl fmt::Display for RawJson {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for RawJson {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::printable(Masker::new().mask_json(self).as_str()))
    }
}
