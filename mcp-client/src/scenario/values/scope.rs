//! What the placeholders stand for at one moment of a run.

use std::{borrow::Cow, collections::HashMap, sync::Arc};

use mcp_testkit_core::{Masker, RawJson, json::template};

use super::{cells, numbers::DecimalMark};
use crate::client::operation::variables::Variables;

/// The value of a variable, a column or a capture.
#[derive(Clone)]
pub(in crate::scenario) struct Variable {
    pub(in crate::scenario) json: RawJson,
    /// It is set if the value came as text, and so takes its type from the place that it is put in.
    pub(in crate::scenario) untyped: Option<DecimalMark>,
}

impl Variable {
    pub(in crate::scenario) fn typed(json: RawJson) -> Self {
        Self {
            json,
            untyped: None,
        }
    }

    pub(in crate::scenario) fn untyped(text: &str) -> Self {
        Self::cell(text, DecimalMark::default())
    }

    pub(in crate::scenario) fn cell(text: &str, decimals: DecimalMark) -> Self {
        Self {
            json: cells::string(text),
            untyped: Some(decimals),
        }
    }
}

/// The text of a string, or the JSON of any other value.
pub(in crate::scenario) fn text_of(json: &RawJson) -> Cow<'_, str> {
    json.string().unwrap_or(json.as_str().into())
}

/// The variables of one user.
#[derive(Clone, Default)]
pub(in crate::scenario) struct Scope {
    /// The values that are the same for all users and all tests.
    fixed: Arc<HashMap<String, Variable>>,
    /// The user's number and the iteration.
    pub(in crate::scenario) counters: Variables,
    /// The captures and cells. A later one hides an earlier one of its name, and a fixed one.
    own: Vec<(Arc<str>, Variable)>,
}

impl Scope {
    /// Sets a value for all users. It is for use before the scope is cloned.
    pub(in crate::scenario) fn set_fixed(&mut self, name: &str, value: Variable) {
        Arc::make_mut(&mut self.fixed).insert(name.to_owned(), value);
    }

    pub(in crate::scenario) fn set(&mut self, name: Arc<str>, value: Variable) {
        self.own.push((name, value));
    }

    /// A mark for [`forget_since`](Self::forget_since).
    pub(in crate::scenario) fn mark(&self) -> usize {
        self.own.len()
    }

    pub(in crate::scenario) fn forget_since(&mut self, mark: usize) {
        self.own.truncate(mark);
    }

    /// The value of a placeholder. A dotted name that no variable has leads into one.
    pub(in crate::scenario) fn get(&self, name: &str) -> Result<Variable, String> {
        let part = || {
            let (whole, steps) = name.split_once('.')?;
            template::look_up(&self.get_whole(whole)?.json, steps).map(Variable::typed)
        };
        let value = self.get_whole(name).or_else(part);
        value.ok_or_else(|| format!("{{{{{name}}}}} has no value here"))
    }

    fn get_whole(&self, name: &str) -> Option<Variable> {
        let own = self.own.iter().rev().find(|(own, _)| **own == *name);
        let value = own.map(|(_, value)| value).or(self.fixed.get(name));
        value
            .cloned()
            .or_else(|| self.counters.get(name).map(Variable::typed))
    }

    /// `masker`, and the captures and cells whose names say that they are secrets.
    pub(in crate::scenario) fn add_own_secrets(&self, masker: Masker) -> Masker {
        let own = self.own.iter().map(|(name, value)| (&**name, value));
        add_secrets(masker, own)
    }

    /// `masker`, and the fixed values whose names say that they are secrets.
    pub(in crate::scenario) fn add_fixed_secrets(&self, masker: Masker) -> Masker {
        let fixed = self.fixed.iter().map(|(name, value)| (&**name, value));
        add_secrets(masker, fixed)
    }
}

fn add_secrets<'a>(
    mut masker: Masker,
    values: impl Iterator<Item = (&'a str, &'a Variable)>,
) -> Masker {
    for (name, value) in values {
        masker = masker.with_named(name, &text_of(&value.json));
        if value.json.is_object() || value.json.is_array() {
            masker = masker.learning();
            masker.learn(value.json.as_str());
        }
    }
    masker
}
