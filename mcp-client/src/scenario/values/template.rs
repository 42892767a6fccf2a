//! Text and JSON of a scenario that may have placeholders.

use std::borrow::Cow;

use mcp_testkit_core::{
    RawJson,
    json::{ObjectWriter, template},
};

use super::{
    cells::{self, Purpose},
    scope::{Scope, Variable, text_of},
};

/// Gives the types that are allowed at a place, which is a list of keys and indices.
pub(in crate::scenario) type TypesAt<'a> = &'a dyn Fn(&[String]) -> Vec<&'a str>;

/// A value as it is written in a file.
#[derive(Clone)]
pub(in crate::scenario) struct Template {
    json: RawJson,
    /// The names of its placeholders.
    names: Vec<String>,
}

impl Template {
    pub(in crate::scenario) fn new(json: RawJson) -> Self {
        Self {
            names: template::names_in_json(&json),
            json,
        }
    }

    /// A value in which `{{ }}` is ordinary text.
    pub(in crate::scenario) fn literal(json: RawJson) -> Self {
        Self {
            json,
            names: Vec::new(),
        }
    }

    pub(in crate::scenario) fn written(&self) -> &RawJson {
        &self.json
    }

    pub(in crate::scenario) fn names(&self) -> &[String] {
        &self.names
    }

    /// The name of the placeholder that is all of this value, if it is one.
    pub(in crate::scenario) fn sole_name(&self) -> Option<&str> {
        let [name] = self.names.as_slice() else {
            return None;
        };
        let text = self.json.string()?;
        let inside = text.strip_prefix("{{")?.strip_suffix("}}")?;
        (inside.trim() == name).then_some(name)
    }

    /// The value with its placeholders filled in. Untyped variables go in as strings.
    pub(in crate::scenario) fn fill(&self, scope: &Scope) -> Result<RawJson, String> {
        if self.names.is_empty() {
            return Ok(self.json.clone());
        }
        template::fill_json(&self.json, |name| Ok(scope.get(name)?.json))
    }

    /// Like [`fill`](Self::fill), as text.
    pub(in crate::scenario) fn fill_text(&self, scope: &Scope) -> Result<Cow<'_, str>, String> {
        if self.names.is_empty() {
            return Ok(text_of(&self.json));
        }
        Ok(text_of(&self.fill(scope)?).into_owned().into())
    }

    /// Like [`fill_text`](Self::fill_text), with each value passed through `escape`.
    pub(in crate::scenario) fn fill_escaped(
        &self,
        scope: &Scope,
        escape: impl Fn(&str) -> String,
    ) -> Result<String, String> {
        let escaped = template::fill_json(&self.json, |name| {
            let value = scope.get(name)?.json;
            Ok::<_, String>(cells::string(&escape(&text_of(&value))))
        })?;
        Ok(text_of(&escaped).into_owned())
    }

    /// Like [`fill`](Self::fill), for the value of a variable: one that is all of it stays untyped.
    pub(in crate::scenario) fn fill_variable(&self, scope: &Scope) -> Result<Variable, String> {
        match self.sole_name() {
            Some(name) => scope.get(name),
            None => self.fill(scope).map(Variable::typed),
        }
    }

    /// Whether an untyped variable is among its placeholders.
    pub(in crate::scenario) fn depends_on_types(&self, scope: &Scope) -> bool {
        let mut values = self.names.iter().filter_map(|name| scope.get(name).ok());
        values.any(|value| value.untyped.is_some())
    }

    /// Like [`fill`](Self::fill), but an untyped variable that is a whole string takes its type
    /// from `types_at`.
    pub(in crate::scenario) fn fill_typed(
        &self,
        scope: &Scope,
        types_at: TypesAt<'_>,
        purpose: Purpose,
    ) -> Result<RawJson, String> {
        if !self.depends_on_types(scope) {
            return self.fill(scope);
        }
        let filled = fill_part(&self.json, scope, types_at, purpose, &mut Vec::new())?;
        Ok(filled.unwrap_or_else(|| cells::string("")))
    }
}

/// Fills the part of a template that lies at `place`. Gives `None` if it is to be left out.
fn fill_part(
    json: &RawJson,
    scope: &Scope,
    types_at: TypesAt<'_>,
    purpose: Purpose,
    place: &mut Vec<String>,
) -> Result<Option<RawJson>, String> {
    let mut fill_child = |step: String, child: &RawJson| {
        place.push(step);
        let filled = fill_part(child, scope, types_at, purpose, place);
        place.pop();
        filled
    };
    if json.is_object() {
        let mut object = ObjectWriter::new();
        for (key, member) in json.members() {
            object = object.optional(&key, fill_child(key.to_string(), &member)?.as_ref());
        }
        return Ok(Some(object.finish()));
    }
    if json.is_array() {
        let mut items = Vec::new();
        for (index, item) in json.items().enumerate() {
            items.extend(fill_child(index.to_string(), &item)?);
        }
        return Ok(Some(array(&items)));
    }
    let scalar = Template::new(json.clone());
    let value = scalar.fill_variable(scope)?;
    let Some(decimals) = value.untyped else {
        return Ok(Some(value.json));
    };
    cells::with_type(&text_of(&value.json), decimals, &types_at(place), purpose).map_err(
        |problem| {
            let name = scalar.sole_name().unwrap_or_default();
            format!("the value {} of {{{{{name}}}}} {problem}", value.json)
        },
    )
}

/// The JSON array of these items.
pub(in crate::scenario) fn array(items: &[RawJson]) -> RawJson {
    RawJson::encode(items).expect("valid JSON always serializes")
}
