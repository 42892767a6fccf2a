//! Arguments as people type them.

use std::{collections::HashSet, fmt};

use mcp_testkit_core::{Masker, RawJson, json::ObjectWriter, model::Tool, text};
use serde_json::Value;

use super::argument_types::{allowed_types, fits_only_as_string};
use crate::error::Error;

/// Arguments written as `name=value`, split at the first `=`.
///
/// A value that parses as JSON is sent as that JSON, and any other as a string. Space around a name
/// or value is dropped; quote the value to keep it. A JSON object in place of `name=value` gives
/// its members as they are.
///
/// ```
/// use mcp_testkit_client::{Arguments, model::Tool};
/// use serde_json::json;
///
/// let arguments = Arguments::parse(["city=Paris", "zip=75001", "days=[1, 2]"]).unwrap();
/// assert_eq!(arguments.to_json().as_str(), r#"{"city":"Paris","zip":75001,"days":[1, 2]}"#);
///
/// let schema = json!({ "properties": { "zip": { "type": "string" } } });
/// let tool = Tool::new("weather").with_input_schema(schema);
/// assert_eq!(arguments.for_tool(&tool).get("zip").unwrap().as_str(), r#""75001""#);
/// ```
#[derive(Clone, Default)]
pub struct Arguments {
    list: Vec<Argument>,
}

/// One argument, in both forms in which it may be sent.
#[derive(Clone)]
struct Argument {
    name: String,
    /// The value as a string: without its quotes, if it had any.
    text: String,
    /// The value, if it is JSON other than a string.
    json: Option<RawJson>,
    /// What is wrong, if the value opens like JSON but is broken. It is then good only as a string.
    broken: Option<String>,
    /// Whether it came in a JSON object, and so keeps its type whatever a tool's schema says.
    is_typed: bool,
}

impl Arguments {
    /// Reads arguments, and skips blank ones.
    ///
    /// # Errors
    ///
    /// For a missing `=`, a repeated name, or a value that opens like JSON but is broken. The error
    /// names the argument.
    pub fn parse(written: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, Error> {
        let arguments = Self::parse_any_text(written)?;
        arguments.check(None)?;
        Ok(arguments)
    }

    /// Like [`parse`](Self::parse), but takes a value such as `[link](x)` for a string. An
    /// [`Operation`](crate::Operation) sends it to a prompt, and to a tool whose schema allows a
    /// string there. Anywhere else it fails as broken JSON, before the call is made.
    ///
    /// # Errors
    ///
    /// For a missing `=` or a repeated name.
    pub fn parse_any_text(
        written: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, Error> {
        let mut list = Vec::new();
        for pair in written {
            let pair = pair.as_ref().trim_start_matches('\u{feff}').trim();
            if pair.is_empty() {
                continue;
            }
            if pair.starts_with('{') {
                list.extend(members_of(pair)?);
            } else {
                let (name, value) = split_pair(pair)?;
                list.push(Argument::read(name, value));
            }
        }
        let mut names = HashSet::new();
        if let Some(Argument { name, .. }) = list.iter().find(|it| !names.insert(&it.name)) {
            return Err(Error::usage(format_args!(
                "the argument {name:?} is given twice; keep one"
            )));
        }
        Ok(Self { list })
    }

    /// The arguments as an object, for when there is no schema.
    pub fn to_json(&self) -> RawJson {
        self.to_object(|_, _| false)
    }

    /// The arguments as an object for a tool. Where its schema asks for a string, `123` and `true`
    /// are sent as strings.
    pub fn for_tool(&self, tool: &Tool) -> RawJson {
        let schema = tool.input_schema().unwrap_or(&Value::Null);
        self.to_object(|argument, json| {
            !argument.is_typed
                && fits_only_as_string(json, &allowed_types(schema, &[&argument.name]))
        })
    }

    /// The arguments as an object of strings, as a prompt takes them.
    pub fn for_prompt(&self) -> RawJson {
        self.to_object(|_, _| true)
    }

    /// Whether a schema could change the type of any argument.
    pub(super) fn depend_on_a_schema(&self) -> bool {
        let is_plain_text =
            |argument: &Argument| argument.json.is_none() && argument.broken.is_none();
        !self.list.iter().all(is_plain_text)
    }

    /// Fails if a value is broken JSON, unless `tool` allows a string in its place.
    pub(super) fn check(&self, tool: Option<&Tool>) -> Result<(), Error> {
        let schema = tool.and_then(Tool::input_schema).unwrap_or(&Value::Null);
        for argument in &self.list {
            if let Some(problem) = &argument.broken
                && !allowed_types(schema, &[&argument.name]).contains(&"string")
            {
                return Err(Error::usage(problem));
            }
        }
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// Writes the object. `wants_string` decides for each argument that could be sent as JSON.
    fn to_object(&self, wants_string: impl Fn(&Argument, &RawJson) -> bool) -> RawJson {
        let mut object = ObjectWriter::new();
        for argument in &self.list {
            object = match &argument.json {
                Some(json) if !wants_string(argument, json) => object.raw(&argument.name, json),
                _ => object.string(&argument.name, &argument.text),
            };
        }
        object.finish()
    }
}

/// Splits `name=value` into the name and the value.
fn split_pair(pair: &str) -> Result<(&str, &str), Error> {
    match pair.split_once('=') {
        Some((name, value)) if !name.trim().is_empty() => Ok((name.trim(), value.trim())),
        _ => Err(Error::usage(format_args!(
            "the argument {:?} must be written as name=value",
            Masker::new().mask(text::prefix(pair, 100))
        ))),
    }
}

/// The arguments in a word that opens like a JSON object. It is never split at a `=`.
fn members_of(word: &str) -> Result<Vec<Argument>, Error> {
    let object: RawJson = word.parse().map_err(|error| {
        let hint = if word.contains(['“', '”']) {
            "; it has curly quotes"
        } else {
            ""
        };
        Error::usage(format_args!(
            "an argument opens like a JSON object but is broken ({error}){hint}"
        ))
    })?;
    let members = object.members().map(|(name, json)| Argument {
        is_typed: true,
        ..Argument::read(&name, json.as_str())
    });
    Ok(members.collect())
}

impl Argument {
    fn read(name: &str, value: &str) -> Self {
        let mut argument = Self {
            name: name.to_owned(),
            text: value.to_owned(),
            json: None,
            broken: None,
            is_typed: false,
        };
        if value.starts_with('"') {
            match serde_json::from_str(value) {
                Ok(text) => argument.text = text,
                Err(error) => argument.broken = Some(broken_json(name, value, &error)),
            }
            return argument;
        }
        match value.parse::<RawJson>() {
            Ok(json) => argument.json = Some(json),
            Err(error) if value.starts_with(['[', '{']) => {
                argument.broken = Some(broken_json(name, value, &error));
            }
            Err(_) => {}
        }
        argument
    }
}

fn broken_json(name: &str, value: &str, error: &serde_json::Error) -> String {
    let hint = if value.contains(['“', '”']) {
        "it has curly quotes"
    } else {
        "to send it as text, write it as a JSON string in double quotes"
    };
    format!("the value of the argument {name:?} opens like JSON but is broken ({error}); {hint}")
}

impl fmt::Debug for Arguments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Arguments").field(&self.to_json()).finish()
    }
}
