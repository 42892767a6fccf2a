//! Checking values against a JSON Schema.

use std::fmt;

use jsonschema::{Draft, ReferencingError, ValidationError, error::ValidationErrorKind};
use serde_json::Value;

use super::ecma_patterns;
use crate::{error::BoxError, text};

/// How many violations of one value are reported.
const MAX_VIOLATIONS: usize = 5;

/// A compiled JSON Schema, in the dialect that it declares or else 2020-12.
///
/// A `$ref` to another document is never fetched. As the specification of JSON Schema allows,
/// `format` and the keywords about content are only hints.
#[doc(hidden)]
pub struct Schema(jsonschema::Validator);

/// Why a schema cannot be used.
#[doc(hidden)]
#[derive(Debug, Clone, thiserror::Error)]
pub enum SchemaError {
    /// It is no valid schema, which is its author's fault.
    #[error("{0}")]
    Invalid(Violation),
    /// It may well be valid, but we cannot evaluate it.
    #[error(transparent)]
    Unsupported(#[from] Unsupported),
}

/// Why we cannot evaluate a schema, which is nobody's fault.
#[doc(hidden)]
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct Unsupported(String);

impl Unsupported {
    fn new(reason: &str) -> Self {
        Self(text::printable(reason).into_owned())
    }
}

/// One way in which a value breaks a schema. It never quotes the value.
#[doc(hidden)]
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Violation {
    /// The place within the value, as a JSON Pointer.
    pub pointer: String,
    /// What is wrong there, such as `value is not of type "number"`.
    pub problem: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = if self.pointer.is_empty() {
            "/"
        } else {
            &self.pointer
        };
        write!(f, "{place}: {}", self.problem)
    }
}

impl From<ValidationError<'_>> for Violation {
    fn from(error: ValidationError<'_>) -> Self {
        Self {
            pointer: text::printable(error.instance_path().as_str()).into_owned(),
            problem: text::printable(&error.masked().to_string()).into_owned(),
        }
    }
}

/// Refuses to fetch anything. Without it, a host that enables `jsonschema`'s HTTP feature for its
/// own use would make us fetch the URLs in a peer's schema.
struct NoRetrieval;

impl jsonschema::Retrieve for NoRetrieval {
    fn retrieve(&self, _: &jsonschema::Uri<String>) -> Result<Value, BoxError> {
        Err("references to other documents are not followed".into())
    }
}

impl Schema {
    /// Compiles `schema`. If it declares no dialect, it is 2020-12.
    pub fn new(schema: &Value) -> Result<Self, SchemaError> {
        Self::compile(schema, Draft::Draft202012.detect(schema))
    }

    /// Compiles `schema`. If it declares no dialect, it may be of any. Revisions of the protocol
    /// before 2025-11-25 name no default.
    pub fn in_any_dialect(schema: &Value) -> Result<Self, SchemaError> {
        let newest = Self::new(schema);
        if matches!(newest, Err(SchemaError::Invalid(_))) && schema.get("$schema").is_none() {
            for draft in [Draft::Draft7, Draft::Draft4] {
                match Self::compile(schema, draft) {
                    Err(SchemaError::Invalid(_)) => {}
                    outcome => return outcome,
                }
            }
        }
        newest
    }

    fn compile(schema: &Value, draft: Draft) -> Result<Self, SchemaError> {
        let meta_schema = match draft {
            Draft::Draft4 => jsonschema::draft4::meta::validator(),
            Draft::Draft6 => jsonschema::draft6::meta::validator(),
            Draft::Draft7 => jsonschema::draft7::meta::validator(),
            Draft::Draft201909 => jsonschema::draft201909::meta::validator(),
            Draft::Draft202012 => jsonschema::draft202012::meta::validator(),
            _ => {
                let reason = format!("its dialect {} is unknown", schema["$schema"]);
                return Err(Unsupported::new(&reason).into());
            }
        };
        // A fault of format is about a pattern or a URI, which we may only fail to read.
        let is_certain = |error: &ValidationError<'_>| {
            !matches!(error.kind(), ValidationErrorKind::Format { .. })
        };
        if let Some(error) = meta_schema.iter_errors(schema).find(is_certain) {
            return Err(SchemaError::Invalid(error.into()));
        }

        let mut schema = schema.clone();
        ecma_patterns::respell_all(&mut schema);
        let options = jsonschema::options()
            .with_draft(draft)
            .with_retriever(NoRetrieval)
            .should_validate_formats(false)
            .without_content_encoding_support("base64")
            .without_content_media_type_support("application/json");
        match options.build(&schema) {
            Ok(validator) => Ok(Self(validator)),
            Err(error) => Err(explain_failed_build(error)),
        }
    }

    /// The first few ways in which `value` breaks the schema.
    pub fn violations(&self, value: &Value) -> Result<Vec<Violation>, Unsupported> {
        let mut violations = Vec::new();
        let mut undecided = None;
        for error in self.0.iter_errors(value).take(MAX_VIOLATIONS) {
            if let ValidationErrorKind::BacktrackLimitExceeded { .. } = error.kind() {
                let place = error.schema_path();
                undecided = Some(format!(
                    "the pattern at {place} takes too long on this value"
                ));
            } else {
                violations.push(error.into());
            }
        }
        match undecided {
            Some(reason) if violations.is_empty() => Err(Unsupported::new(&reason)),
            _ => Ok(violations),
        }
    }
}

/// The schema has passed its meta-schema. So only a reference to nowhere is its own fault.
fn explain_failed_build(error: ValidationError<'_>) -> SchemaError {
    let reason = match error.kind() {
        ValidationErrorKind::Referencing(
            ReferencingError::PointerToNowhere { .. }
            | ReferencingError::NoSuchAnchor { .. }
            | ReferencingError::InvalidArrayIndex { .. },
        ) => return SchemaError::Invalid(error.into()),
        ValidationErrorKind::Referencing(ReferencingError::Unretrievable { uri, .. }) => {
            format!("it refers to {uri}, and other documents are never fetched")
        }
        ValidationErrorKind::Format { format } if format == "regex" => {
            format!("its pattern {} cannot be evaluated", error.instance())
        }
        _ => format!("it cannot be evaluated: {error}"),
    };
    Unsupported::new(&reason).into()
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schema").finish_non_exhaustive()
    }
}
