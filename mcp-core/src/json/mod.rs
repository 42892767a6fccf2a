//! JSON that stays raw until someone looks, and ways to compare, check and load it.
//!
//! A matcher explains a miss as the built-in ones do with a [`Comparison`]:
//!
//! ```
//! use mcp_testkit_core::{Masker, json::Comparison};
//! use serde_json::json;
//!
//! let differences = Comparison::subset().differences(json!({ "n": 1 }), json!({ "n": 2, "m": 0 }));
//! assert_eq!(differences[0].describe(&Masker::new()), "/n: expected 1, got 2");
//! ```

mod comparison;
mod difference;
#[cfg(feature = "schema")]
mod ecma_patterns;
mod file_error;
mod node;
mod node_reader;
mod number;
mod raw;
#[cfg(feature = "schema")]
mod schema;
mod schema_changes;
mod schema_document;
#[doc(hidden)]
pub mod schema_graph;
mod selection;
#[doc(hidden)]
pub mod template;
#[doc(hidden)]
pub mod tree;
mod type_error;
mod writer;
#[cfg(feature = "yaml")]
mod yaml;

pub use comparison::{Comparison, pointer_step};
pub use difference::Difference;
pub use file_error::FileError;
pub use node::Node;
#[doc(hidden)]
pub use node_reader::{is_yaml_name, read_text};
pub use raw::RawJson;
#[cfg(feature = "schema")]
#[doc(hidden)]
pub use schema::{Schema, SchemaError, Unsupported, Violation};
pub use schema_changes::{SchemaChange, SchemaRole, schema_changes};
pub use schema_document::SchemaDocument;
#[doc(hidden)]
pub use selection::Selection;
pub use writer::ObjectWriter;
