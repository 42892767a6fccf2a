//! A JSON Schema as a short type that a person can read, in the manner of TypeScript.

use std::cell::Cell;

use mcp_testkit_core::{json::SchemaDocument, text};
use serde_json::Value;

/// How many parts of one schema are written. References could otherwise multiply them without end.
const MAX_PARTS: usize = 2000;
/// How many references and alternatives are followed on the way to one part.
const MAX_STEPS: usize = 32;
const MAX_CHOICES: usize = 12;
const MAX_VALUE_CHARS: usize = 100;

/// One member of an object.
pub(crate) struct Member<'a> {
    pub(crate) name: &'a str,
    pub(crate) is_required: bool,
    pub(crate) schema: &'a Value,
}

/// Writes the parts of one schema. What it writes is not yet safe to print.
pub(crate) struct Signature<'a> {
    document: SchemaDocument<'a>,
    parts_left: Cell<usize>,
}

impl<'a> Signature<'a> {
    pub(crate) fn new(root: &'a Value) -> Self {
        Self {
            document: SchemaDocument::new(root),
            parts_left: Cell::new(MAX_PARTS),
        }
    }

    /// The members that any branch of `schema` has: the required ones, then the others by name.
    pub(crate) fn members(&self, schema: &'a Value) -> Vec<Member<'a>> {
        let mut binding = vec![schema];
        binding.extend(self.document.resolve(schema, "$ref"));
        binding.extend(schema["allOf"].as_array().into_iter().flatten());
        let required = binding
            .iter()
            .filter_map(|it| it["required"].as_array())
            .flatten();
        let required = Vec::from_iter(required.filter_map(Value::as_str).take(MAX_PARTS));
        let mut members: Vec<Member<'a>> = Vec::new();
        let branches = self.document.included(schema);
        let properties = branches
            .iter()
            .filter_map(|it| it["properties"].as_object());
        for (name, schema) in properties.flatten().take(MAX_PARTS) {
            if members.iter().all(|known| known.name != name) {
                let is_required = required.contains(&name.as_str());
                members.push(Member {
                    name,
                    is_required,
                    schema,
                });
            }
        }
        members.sort_by_cached_key(|it| {
            let place = required.iter().position(|name| *name == it.name);
            (place.unwrap_or(usize::MAX), it.name)
        });
        members
    }

    /// The members of an object in `schema`, or of the items of a list in it.
    pub(crate) fn inner_members(&self, schema: &'a Value) -> Vec<Member<'a>> {
        let branches = self.document.included(schema);
        let items = branches.iter().find_map(|branch| branch.get("items"));
        self.members(items.unwrap_or(schema))
    }

    /// The members of `schema`, with commas between them. Objects are opened `depth` levels down.
    pub(crate) fn member_list(&self, schema: &'a Value, depth: usize) -> Vec<String> {
        let members = self.members(schema);
        members
            .iter()
            .map(|member| self.member(member, depth))
            .collect()
    }

    /// A member as `name?: type = default`.
    pub(crate) fn member(&self, member: &Member<'a>, depth: usize) -> String {
        let mark = if member.is_required { "" } else { "?" };
        let mut text = format!(
            "{}{mark}: {}",
            short(member.name),
            self.type_of(member.schema, depth)
        );
        if let Some(default) = member.schema.get("default").filter(|it| !it.is_null()) {
            text += &format!(" = {}", short(default));
        }
        text
    }

    pub(crate) fn type_of(&self, schema: &'a Value, depth: usize) -> String {
        self.alternatives(schema, depth, 0).join(" | ")
    }

    fn alternatives(&self, schema: &'a Value, depth: usize, steps: usize) -> Vec<String> {
        if steps > MAX_STEPS || self.parts_left.get() == 0 {
            return vec!["…".to_owned()];
        }
        self.parts_left.set(self.parts_left.get() - 1);
        if let Some(constant) = schema.get("const") {
            return vec![short(constant)];
        }
        if let Some(choices) = schema["enum"].as_array() {
            let mut shown = Vec::from_iter(choices.iter().take(MAX_CHOICES).map(short));
            shown.extend((choices.len() > MAX_CHOICES).then(|| "…".to_owned()));
            self.parts_left
                .set(self.parts_left.get().saturating_sub(shown.len()));
            return shown;
        }
        let branches = schema["anyOf"].as_array().or(schema["oneOf"].as_array());
        if let Some(branches) = branches.filter(|_| schema.get("properties").is_none()) {
            let each = branches.iter().take(MAX_CHOICES);
            let mut shown =
                Vec::from_iter(each.flat_map(|it| self.alternatives(it, depth, steps + 1)));
            shown.dedup();
            return shown;
        }
        let names = match &schema["type"] {
            Value::String(name) => vec![name.as_str()],
            Value::Array(names) => names
                .iter()
                .filter_map(Value::as_str)
                .take(MAX_CHOICES)
                .collect(),
            _ if schema.get("properties").is_some() => vec!["object"],
            _ => {
                let other = self
                    .document
                    .resolve(schema, "$ref")
                    .or(schema["allOf"].get(0));
                return match (other, schema) {
                    (Some(other), _) => self.alternatives(other, depth, steps + 1),
                    (None, Value::Bool(false)) => vec!["never".to_owned()],
                    (None, _) => vec!["any".to_owned()],
                };
            }
        };
        names
            .into_iter()
            .map(|name| self.named_type(name, schema, depth, steps))
            .collect()
    }

    fn named_type(&self, name: &str, schema: &'a Value, depth: usize, steps: usize) -> String {
        match name {
            "array" => match &self.alternatives(&schema["items"], depth, steps + 1)[..] {
                [only] => format!("{only}[]"),
                several => format!("({})[]", several.join(" | ")),
            },
            "object" if depth > 0 && !self.members(schema).is_empty() => {
                format!("{{{}}}", self.member_list(schema, depth - 1).join(", "))
            }
            _ => short(name),
        }
    }
}

/// A value or a name, cut if it is long. Many references can lead to the same one.
pub(crate) fn short(value: impl ToString) -> String {
    let whole = value.to_string();
    let start = text::prefix(&whole, MAX_VALUE_CHARS);
    format!(
        "{start}{}",
        if start.len() < whole.len() { "…" } else { "" }
    )
}
