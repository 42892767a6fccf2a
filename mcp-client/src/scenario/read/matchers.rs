//! Reading a matcher: a plain value, or an object such as `{ contains: … }`.

use mcp_testkit_core::{
    json::{FileError, Node},
    text,
};

use super::reader::Reader;
use crate::scenario::{
    expect::{
        comparing::compile,
        conditions::{Condition, Conditions, MATCHER_NAMES},
    },
    values::template::Template,
};

const TYPES: &[&str] = &[
    "string", "number", "integer", "boolean", "array", "object", "null",
];

impl<'a> Reader<'a> {
    /// The names of all matchers, the host's too.
    pub(super) fn matcher_names(&self) -> Vec<&'a str> {
        let hosts = self.extensions.matchers.iter();
        let hosts = hosts.map(|(name, _)| name.as_str());
        MATCHER_NAMES.iter().copied().chain(hosts).collect()
    }

    /// A matcher of any value. An object is a plain value if none of its keys looks like a matcher.
    pub(super) fn value_matcher(&self, node: &Node) -> Result<Conditions, FileError> {
        let names = self.matcher_names();
        let mut keys = node.members().into_iter().flatten();
        if !keys.any(|(key, _)| looks_like_one_of(key, &names)) {
            return Ok(Conditions(vec![Condition::Equals(self.template(node)?)]));
        }
        if let Some((key, value)) = node.members()?.find(|(key, _)| !names.contains(key)) {
            return Err(value.error(format_args!(
                "unknown matcher; {}; to compare with this object, put it under \"equals\"",
                text::choices(key, "the matchers", names)
            )));
        }
        self.conditions(node, &[])
    }

    /// A matcher of a text or a number, for which an object is never a plain value.
    pub(super) fn scalar_matcher(&self, node: &Node) -> Result<Conditions, FileError> {
        if !node.is_object() {
            return Ok(Conditions(vec![Condition::Equals(
                self.text_template(node)?,
            )]));
        }
        if node.members()?.next().is_none() {
            return Err(node.error("is empty, and so would hold for anything"));
        }
        self.conditions(node, &[])
    }

    /// The conditions in the object `node`, which may also have the keys `others`.
    pub(super) fn conditions(&self, node: &Node, others: &[&str]) -> Result<Conditions, FileError> {
        node.allow_only(&[others, &self.matcher_names()].concat())?;
        let mut conditions = Vec::new();
        for (key, value) in node.members()?.filter(|(key, _)| !others.contains(key)) {
            match (key, value.items()) {
                ("contains", Some(items @ [_, ..])) => {
                    for item in items {
                        conditions.push(self.condition(key, item)?);
                    }
                }
                ("not", _) => conditions.extend(self.negations(value)?),
                _ => conditions.push(self.condition(key, value)?),
            }
        }
        Ok(Conditions(conditions))
    }

    /// What stands under `not`. A list there, or under its `contains`, rules out each of its items.
    /// An object there is always a matcher, since a misspelt one would else hold for anything.
    fn negations(&self, node: &Node) -> Result<Vec<Condition>, FileError> {
        if let Some(items) = node.items() {
            let each: Result<Vec<_>, _> = items.iter().map(|item| self.negations(item)).collect();
            return match each? {
                each if each.is_empty() => {
                    Err(node.error("write `not: { equals: [] }` for a list that is not empty"))
                }
                each => Ok(each.into_iter().flatten().collect()),
            };
        }
        let written = self.template(node)?;
        let conditions = match node.is_object() {
            true => self.scalar_matcher(node)?.0,
            false => vec![Condition::Equals(written.clone())],
        };
        if conditions
            .iter()
            .all(|it| matches!(it, Condition::Contains(_)))
        {
            let negate = |it| Condition::Not(Conditions(vec![it]), written.clone());
            return Ok(conditions.into_iter().map(negate).collect());
        }
        Ok(vec![Condition::Not(Conditions(conditions), written)])
    }

    fn condition(&self, key: &str, node: &Node) -> Result<Condition, FileError> {
        let mut hosts = self.extensions.matchers.iter().rev();
        if let Some((_, matcher)) = hosts.find(|(name, _)| name == key) {
            return Ok(Condition::Host(matcher.clone(), self.template(node)?));
        }
        if ["contains", "matches"].contains(&key) && node.as_str() == Some("") {
            return Err(node.error("is empty, and so would hold for anything"));
        }
        Ok(match key {
            "equals" => Condition::Equals(self.template(node)?),
            "contains" => Condition::Contains(self.template(node)?),
            "matches" => {
                let written = self.text_template(node)?;
                let compiled = if written.names().is_empty() {
                    Some(compile(node.text()?).map_err(|problem| node.error(problem))?)
                } else {
                    None
                };
                Condition::Matches(written, compiled)
            }
            "length" => Condition::Length(self.number_matcher(node)?),
            "type" => Condition::Type(read_types(node)?),
            "exists" => Condition::Exists(self.placeholder_or::<bool>(node)?),
            "min" => Condition::Min(self.placeholder_or::<f64>(node)?),
            _ => Condition::Max(self.placeholder_or::<f64>(node)?),
        })
    }

    /// A matcher of a whole number, such as a length or a code.
    pub(super) fn number_matcher(&self, node: &Node) -> Result<Conditions, FileError> {
        if !node.is_object() {
            self.placeholder_or::<i64>(node)?;
        }
        self.scalar_matcher(node)
    }

    /// The value of `node`, which is a `T` or one placeholder.
    fn placeholder_or<T: serde::de::DeserializeOwned>(
        &self,
        node: &Node,
    ) -> Result<Template, FileError> {
        let template = self.template(node)?;
        if template.sole_name().is_none() {
            node.decode::<T>()?;
        }
        Ok(template)
    }
}

/// Whether `key` is one of `names` or a slip of the hand away. A longer word such as `mimeType` is not.
fn looks_like_one_of(key: &str, names: &[&str]) -> bool {
    let nearest = text::nearest(key, names.iter().copied());
    nearest.is_some_and(|name| {
        name.len().abs_diff(key.len()) <= 2 && name.get(..1) == key.to_lowercase().get(..1)
    })
}

fn read_types(node: &Node) -> Result<Vec<&'static str>, FileError> {
    let mut types = Vec::new();
    for item in node.items().unwrap_or(std::slice::from_ref(node)) {
        let name = if item.is_null() { "null" } else { item.text()? };
        let Some(known) = TYPES.iter().find(|known| **known == name) else {
            return Err(item.error(format_args!(
                "unknown type; {}; to compare with this object, put it under \"equals\"",
                text::choices(name, "the types", TYPES.iter().copied())
            )));
        };
        types.push(*known);
    }
    Ok(types)
}
