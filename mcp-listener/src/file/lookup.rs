//! Ways to read a node that several parts of the file need.

use mcp_testkit_core::json::{FileError, Node};
use serde::de::DeserializeOwned;

/// A member of an object, with its key.
pub(super) type Member<'a> = (&'a str, &'a Node);

/// The members of the object under `key`, which may be absent.
pub(super) fn members_of<'a>(node: &'a Node, key: &str) -> Result<Vec<Member<'a>>, FileError> {
    match node.get(key) {
        Some(object) => Ok(object.members()?.collect()),
        None => Ok(Vec::new()),
    }
}

/// The value under `key`, or each one in a list there, as text.
pub(super) fn texts<'a>(node: &'a Node, key: &str) -> Result<Vec<&'a str>, FileError> {
    node.each(key).iter().map(Node::text).collect()
}

/// The value under `key`, or each one in a list there, as a `T`.
pub(super) fn values<T: DeserializeOwned>(node: &Node, key: &str) -> Result<Vec<T>, FileError> {
    node.each(key).iter().map(Node::decode).collect()
}

/// Whether `key` is there and true.
pub(super) fn flag(node: &Node, key: &str) -> Result<bool, FileError> {
    Ok(node.optional(key)?.unwrap_or(false))
}
