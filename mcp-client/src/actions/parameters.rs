//! What an action takes, and checking what a user gave against it.

use std::fmt;

use serde::Serialize;

use crate::error::Error;

/// A parameter of an action, described so that a host can show it in a form.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[must_use]
pub struct Parameter {
    name: String,
    help: String,
    default: Option<String>,
    required: bool,
    repeatable: bool,
}

impl Parameter {
    /// An optional parameter that can be given once.
    pub fn new(name: &str, help: &str) -> Self {
        Self {
            name: name.to_owned(),
            help: help.to_owned(),
            default: None,
            required: false,
            repeatable: false,
        }
    }

    /// Sets the value to use when the parameter is left out or blank.
    pub fn with_default(self, default: &str) -> Self {
        Self {
            default: Some(default.to_owned()),
            ..self
        }
    }

    /// Makes the parameter required.
    pub fn required(self) -> Self {
        Self {
            required: true,
            ..self
        }
    }

    /// Lets the parameter be given many times.
    pub fn repeatable(self) -> Self {
        Self {
            repeatable: true,
            ..self
        }
    }

    /// The parameter's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A sentence that explains the parameter to the user.
    pub fn help(&self) -> &str {
        &self.help
    }

    /// The value that is used when the parameter is left out or blank.
    pub fn default_value(&self) -> Option<&str> {
        self.default.as_deref()
    }

    /// Whether the parameter must be given.
    pub fn is_required(&self) -> bool {
        self.required
    }

    /// Whether the parameter can be given many times.
    pub fn is_repeatable(&self) -> bool {
        self.repeatable
    }
}

/// A value that a user gave for the parameter `name`.
#[derive(Clone)]
pub(super) struct NamedValue {
    pub(super) name: String,
    pub(super) value: String,
}

impl NamedValue {
    pub(super) fn new(name: impl Into<String>, value: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            value: value.into(),
        }
    }
}

/// The values of an action's parameters, checked and with their defaults.
#[derive(Clone)]
pub struct Values {
    /// The names are spelt as the parameters spell them.
    entries: Vec<NamedValue>,
}

impl Values {
    /// Checks what was given against the parameters of `action`, and adds their defaults.
    pub(super) fn check(
        action: &str,
        parameters: &[Parameter],
        given: Vec<NamedValue>,
    ) -> Result<Self, Error> {
        let mut values = Self {
            entries: Vec::new(),
        };
        for NamedValue { name, value } in given {
            let parameter = find_parameter(action, parameters, &name)?;
            if !parameter.repeatable && values.all(&parameter.name).next().is_some() {
                return Err(Error::usage(format_args!(
                    "The parameter {name:?} of {action} is given twice. Keep one."
                )));
            }
            values.entries.push(NamedValue::new(&parameter.name, value));
        }
        for parameter in parameters {
            if values.get(&parameter.name).is_some() {
                continue;
            }
            if let Some(default) = &parameter.default {
                values
                    .entries
                    .push(NamedValue::new(&parameter.name, default));
            } else if parameter.required {
                return Err(Error::usage(format_args!(
                    "{action} needs the parameter {:?}. {}",
                    parameter.name, parameter.help
                )));
            }
        }
        Ok(values)
    }

    /// The value without space around it, unless it is left out or blank.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name)
            .map(str::trim)
            .find(|value| !value.is_empty())
    }

    /// Like [`get`](Self::get), but a missing value is an error that the user can act on.
    ///
    /// # Errors
    ///
    /// If the parameter has no value.
    pub fn require(&self, name: &str) -> Result<&str, Error> {
        self.get(name).ok_or_else(|| {
            Error::usage(format_args!(
                "The parameter {name:?} is needed. Fill it in."
            ))
        })
    }

    /// Every value of this name, in order and exactly as given.
    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.entries
            .iter()
            .filter(move |entry| entry.name == name)
            .map(|entry| entry.value.as_str())
    }
}

fn find_parameter<'a>(
    action: &str,
    parameters: &'a [Parameter],
    name: &str,
) -> Result<&'a Parameter, Error> {
    for parameter in parameters {
        if parameter.name.eq_ignore_ascii_case(name.trim()) {
            return Ok(parameter);
        }
    }
    let known: Vec<_> = parameters.iter().map(Parameter::name).collect();
    Err(Error::usage(format_args!(
        "{action} has no parameter {name:?}. Its parameters are: [{}].",
        known.join(", ")
    )))
}

/// Shows only the names, because a value may be a secret.
impl fmt::Debug for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set()
            .entries(self.entries.iter().map(|entry| &entry.name))
            .finish()
    }
}
