//! Files as people write them, read so that a mistake can be shown where it stands.

use std::{fmt, sync::Arc, time::Duration};

use serde::de::DeserializeOwned;

use super::{file_error::FileError, raw::RawJson, type_error, writer::quote};
use crate::text;

/// How deeply the values of a file may be nested.
pub(super) const MAX_DEPTH: usize = 128;

/// A value in a file that a user has written. It knows its line and key.
///
/// ```
/// use mcp_testkit_core::json::Node;
///
/// let text = "{\n  // the port\n  \"port\": \"eighty\",\n}";
/// let file = Node::parse("ports.json", text).unwrap();
/// let error = file.require("port").unwrap().decode::<u16>().unwrap_err();
/// assert!(error.to_string().starts_with("ports.json:3: port: "));
/// ```
#[derive(Clone)]
pub struct Node {
    pub(super) line: usize,
    pub(super) place: Arc<Place>,
    pub(super) shape: Shape,
}

/// A step on the way from the file's name down to a value. Siblings share their parent's.
pub(super) enum Place {
    File(String),
    Member(Arc<Place>, String),
    Item(Arc<Place>, usize),
}

impl Place {
    fn file(&self) -> &str {
        match self {
            Self::File(name) => name,
            Self::Member(parent, _) | Self::Item(parent, _) => parent.file(),
        }
    }

    /// The way to the value, such as `mocks[2].reply`.
    fn key(&self) -> String {
        match self {
            Self::File(_) => String::new(),
            Self::Member(parent, name) if matches!(**parent, Self::File(_)) => name.clone(),
            Self::Member(parent, name) => format!("{}.{name}", parent.key()),
            Self::Item(parent, index) => format!("{}[{index}]", parent.key()),
        }
    }
}

/// What a node holds. A number, a boolean or null is kept as its text.
#[derive(Clone)]
pub(super) enum Shape {
    Object(Vec<(String, Node)>),
    Array(Vec<Node>),
    String(String),
    Literal(String),
}

impl Node {
    /// An error about this value.
    pub fn error(&self, problem: impl fmt::Display) -> FileError {
        FileError {
            line: Some(self.line),
            key: self.place.key(),
            ..FileError::new(self.place.file(), problem)
        }
    }

    /// Where this value stands, as `file:line`.
    pub fn location(&self) -> String {
        format!("{}:{}", self.place.file(), self.line)
    }

    /// The name of its file.
    pub fn file(&self) -> &str {
        self.place.file()
    }

    /// Its line, counted from 1. A member stands on the line of its key.
    pub fn line(&self) -> usize {
        self.line
    }

    /// Whether this is an object.
    pub fn is_object(&self) -> bool {
        matches!(self.shape, Shape::Object(_))
    }

    /// Whether this is `null`, as a key with nothing after it is in YAML.
    pub fn is_null(&self) -> bool {
        matches!(&self.shape, Shape::Literal(text) if text == "null")
    }

    /// The items, if this is an array.
    pub fn items(&self) -> Option<&[Self]> {
        match &self.shape {
            Shape::Array(items) => Some(items),
            _ => None,
        }
    }

    /// The members of an object.
    ///
    /// # Errors
    ///
    /// If this is no object.
    pub fn members(&self) -> Result<impl Iterator<Item = (&str, &Self)>, FileError> {
        match &self.shape {
            Shape::Object(members) => Ok(members.iter().map(|(key, value)| (key.as_str(), value))),
            _ => Err(self.error("expected an object")),
        }
    }

    /// Fails unless this is an object whose keys are all among `known`.
    ///
    /// # Errors
    ///
    /// With the first other key, and the nearest known one.
    pub fn allow_only(&self, known: &[&str]) -> Result<(), FileError> {
        match self.members()?.find(|(key, _)| !known.contains(key)) {
            Some((key, value)) => Err(value.error(format_args!(
                "unknown key; {}",
                text::choices(key, "the keys here", known.iter().copied())
            ))),
            None => Ok(()),
        }
    }

    /// The one member whose key is among `keys`.
    ///
    /// # Errors
    ///
    /// If it has two of them.
    pub fn one_of(&self, keys: &[&str]) -> Result<Option<(&str, &Self)>, FileError> {
        let mut found = self.members()?.filter(|(key, _)| keys.contains(key));
        match (found.next(), found.next()) {
            (Some((first, _)), Some((_, second))) => {
                Err(second.error(format_args!("cannot stand beside \"{first}\"; keep one")))
            }
            (only, _) => Ok(only),
        }
    }

    /// The member `key`, if this is an object that has it.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.members()
            .ok()?
            .find(|(name, _)| *name == key)
            .map(|(_, value)| value)
    }

    /// The member `key`, which must be there.
    ///
    /// # Errors
    ///
    /// If it is not.
    pub fn require(&self, key: &str) -> Result<&Self, FileError> {
        match self.members()?.find(|(name, _)| *name == key) {
            Some((_, value)) => Ok(value),
            None => Err(self.error(format_args!("the key \"{key}\" is missing"))),
        }
    }

    /// The member `key` as a `T`, if it is there.
    ///
    /// # Errors
    ///
    /// If it is there, but is no `T`.
    pub fn optional<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, FileError> {
        self.get(key).map(Self::decode).transpose()
    }

    /// The items of the member `key`: none if it is absent, and itself alone if it is no array.
    pub fn each(&self, key: &str) -> &[Self] {
        match self.get(key) {
            Some(Self {
                shape: Shape::Array(items),
                ..
            }) => items,
            Some(single) => std::slice::from_ref(single),
            None => &[],
        }
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        match &self.shape {
            Shape::String(text) => Some(text),
            _ => None,
        }
    }

    /// The text of a string, number or boolean.
    ///
    /// # Errors
    ///
    /// If this is something else.
    pub fn text(&self) -> Result<&str, FileError> {
        match &self.shape {
            Shape::String(text) => Ok(text),
            Shape::Literal(text) if text != "null" => Ok(text),
            _ => Err(self.error("expected a string")),
        }
    }

    /// A length of time with its unit, such as `"250ms"` or `"1.5s"`.
    ///
    /// # Errors
    ///
    /// If this is none, or has no unit.
    pub fn duration(&self) -> Result<Duration, FileError> {
        text::parse_duration(self.text()?).map_err(|error| self.error(error))
    }

    /// Builds a typed view.
    ///
    /// # Errors
    ///
    /// If this is no `T`.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, FileError> {
        self.to_raw()
            .decode()
            .map_err(|error| self.error(type_error::in_plain_words(&error)))
    }

    /// The value as plain JSON, with its numbers and key order as written.
    pub fn to_raw(&self) -> RawJson {
        let mut json = String::new();
        self.write(&mut json);
        RawJson::new_unchecked(json)
    }

    fn write(&self, json: &mut String) {
        match &self.shape {
            Shape::Object(members) => {
                json.push('{');
                for (index, (key, value)) in members.iter().enumerate() {
                    if index > 0 {
                        json.push(',');
                    }
                    quote(json, key);
                    json.push(':');
                    value.write(json);
                }
                json.push('}');
            }
            Shape::Array(items) => {
                json.push('[');
                for (index, item) in items.iter().enumerate() {
                    if index > 0 {
                        json.push(',');
                    }
                    item.write(json);
                }
                json.push(']');
            }
            Shape::String(text) => quote(json, text),
            Shape::Literal(text) => json.push_str(text),
        }
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Node")
            .field("line", &self.line)
            .finish_non_exhaustive()
    }
}
