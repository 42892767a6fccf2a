//! JSON that stays raw until someone looks, and ways to compare, check and load it.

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
mod schema_document;
#[doc(hidden)]
pub mod schema_graph;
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
pub use schema::{Schema, SchemaError, Unsupported, Violation};
pub use schema_document::SchemaDocument;
pub use writer::ObjectWriter;
