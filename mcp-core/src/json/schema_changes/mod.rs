//! Finds how a JSON Schema has changed, and whether that breaks a client.
//!
//! The verdict comes from `inclusion`, which tries to prove that one schema allows every value that
//! the other does. What it cannot prove is breaking. `explain` only finds the places and the words.

mod explain;
mod inclusion;
mod outline;
mod sameness;

use crate::{
    json::{Comparison, schema_graph::Graph},
    mask::Masker,
};
use serde_json::Value;

pub use explain::{SchemaChange, SchemaRole};

/// How the schema `new` differs from `old`. There is a change unless the two are written alike. One
/// that cannot be proved harmless is breaking, but a new optional property is not.
///
/// ```
/// use mcp_testkit_core::json::{SchemaRole, schema_changes};
/// use serde_json::json;
///
/// let (old, new) = (json!({ "type": "number" }), json!({ "type": "integer" }));
/// assert!(schema_changes(&old, &new, SchemaRole::Input)[0].is_breaking);
/// assert!(!schema_changes(&old, &new, SchemaRole::Output)[0].is_breaking);
/// ```
pub fn schema_changes(old: &Value, new: &Value, role: SchemaRole) -> Vec<SchemaChange> {
    let mut old = old.clone();
    unmask(&mut old, new);
    if Comparison::exact()
        .rounded()
        .differences(&old, new)
        .is_empty()
    {
        return Vec::new();
    }
    let mut graph = Graph::default();
    let old = graph.add(&old);
    let new = graph.add(new);
    explain::changes(&graph, old, new, role)
}

/// Puts the text of `new` in place of each masked text in `old` that it could have been.
fn unmask(old: &mut Value, new: &Value) {
    match old {
        Value::Object(members) => {
            for (key, member) in members {
                unmask(member, &new[key]);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                unmask(item, &new[index]);
            }
        }
        Value::String(text) if text.contains(Masker::MASK) && new.is_string() => {
            let could_be = Comparison::exact()
                .masked()
                .accepts(&(&*old).into(), &new.into());
            if could_be {
                *old = new.clone();
            }
        }
        _ => {}
    }
}
