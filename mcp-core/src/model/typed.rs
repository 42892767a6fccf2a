//! Going between the model and a user's own Rust types.

#[cfg(feature = "schemars")]
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::de::{DeserializeOwned, Error as _};
use serde_json::Value;

#[cfg(feature = "schemars")]
use super::Tool;
use super::{CallToolResult, ReadResourceResult};
use crate::mask::Masker;

/// How much of a value that does not fit, and of the reason, an error shows.
const MAX_SHOWN_BYTES: usize = 300;

#[cfg(feature = "schemars")]
impl Tool {
    /// Sets `inputSchema` to what `T` deserializes from. Needs the feature `schemars`.
    ///
    /// ```
    /// use mcp_testkit_core::model::Tool;
    ///
    /// #[derive(schemars::JsonSchema)]
    /// struct Place {
    ///     /// The city's English name.
    ///     city: String,
    /// }
    ///
    /// let tool = Tool::new("weather").with_input_type::<Place>();
    /// assert_eq!(tool.input_schema().unwrap()["required"][0], "city");
    /// ```
    #[must_use]
    pub fn with_input_type<T: JsonSchema>(self) -> Self {
        self.with_input_schema(as_object(schema_of::<T>(SchemaSettings::draft2020_12())))
    }

    /// Sets `outputSchema` to what `T` serializes to. Needs the feature `schemars`. Before
    /// 2026-07-28, the protocol allows only an object here.
    #[must_use]
    pub fn with_output_type<T: JsonSchema>(self) -> Self {
        let settings = SchemaSettings::draft2020_12().for_serialize();
        let schema = schema_of::<T>(settings);
        let branches = schema
            .get("oneOf")
            .or(schema.get("anyOf"))
            .and_then(Value::as_array);
        if branches.is_some_and(|all| all.iter().all(|branch| branch["type"] == "object")) {
            return self.with_output_schema(as_object(schema));
        }
        self.with_output_schema(schema)
    }
}

#[cfg(feature = "schemars")]
fn schema_of<T: JsonSchema>(settings: SchemaSettings) -> Value {
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.ensure_object();
    schema.to_value()
}

/// The protocol wants a schema to say that it is of an object, which that of an enum does not.
#[cfg(feature = "schemars")]
fn as_object(mut schema: Value) -> Value {
    if schema.get("type").is_none() {
        schema["type"] = "object".into();
    }
    schema
}

impl CallToolResult {
    /// The result as a `T`: its structured content, or else its text read as JSON. Text that is no
    /// JSON of a `T` is tried as a string.
    ///
    /// ```
    /// use mcp_testkit_core::model::{CallToolResult, Content};
    ///
    /// let result = CallToolResult::new([Content::text("[1, 2]")]);
    /// assert_eq!(result.decode::<Vec<u8>>().unwrap(), [1, 2]);
    /// ```
    ///
    /// # Errors
    ///
    /// If it does not fit a `T`, or says that the tool failed. The error quotes it, masked.
    pub fn decode<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        self.decode_masking(&Masker::new())
    }

    /// Like [`decode`](Self::decode), with an error that hides what `masker` knows.
    #[doc(hidden)]
    pub fn decode_masking<T: DeserializeOwned>(&self, masker: &Masker) -> serde_json::Result<T> {
        if self.is_error() {
            return Err(misfit::<T>("the tool failed", &self.text(), masker));
        }
        match self.structured() {
            Some(value) => T::deserialize(value)
                .map_err(|error| misfit::<T>(error, &value.to_string(), masker)),
            None => decode_text(&self.text(), masker),
        }
    }
}

impl ReadResourceResult {
    /// The text read as JSON of a `T`, or else as a string.
    ///
    /// # Errors
    ///
    /// If it does not fit a `T`. The error quotes it, masked.
    pub fn decode<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        decode_text(&self.text(), &Masker::new())
    }
}

fn decode_text<T: DeserializeOwned>(text: &str, masker: &Masker) -> serde_json::Result<T> {
    serde_json::from_str(text).or_else(|as_json| {
        T::deserialize(Value::from(text)).map_err(|_| misfit::<T>(as_json, text, masker))
    })
}

fn misfit<T>(reason: impl ToString, result: &str, masker: &Masker) -> serde_json::Error {
    serde_json::Error::custom(format_args!(
        "the result is no `{}`: {}; it is `{}`",
        std::any::type_name::<T>(),
        masker.excerpt_of_decoding_error(&reason.to_string(), result, MAX_SHOWN_BYTES),
        masker.excerpt(result.as_bytes(), MAX_SHOWN_BYTES)
    ))
}
