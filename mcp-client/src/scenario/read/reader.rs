//! What the reading of every part of a file needs: the names that are known there.

use std::{collections::BTreeSet, sync::Arc};

use mcp_testkit_core::{
    json::{FileError, Node, template},
    text,
};

use crate::{
    actions::Actions,
    scenario::{
        expect::matcher::Matcher,
        location::SourceFile,
        values::{scope::Scope, template::Template},
    },
};

/// What a host has added to the format.
#[derive(Clone, Default)]
pub(in crate::scenario) struct Extensions {
    pub(in crate::scenario) actions: Actions,
    pub(in crate::scenario) matchers: Vec<(String, Arc<dyn Matcher>)>,
}

/// The names that a placeholder may have at one point of a scenario.
#[derive(Clone, Default)]
pub(super) struct KnownNames {
    /// The variables of the first user in its first iteration.
    pub(super) scope: Scope,
    /// The names of the variables, for messages.
    pub(super) variables: Arc<BTreeSet<String>>,
    /// The columns and the captures so far, whose values only a run has.
    pub(super) later: Vec<String>,
    /// All that any step captures, for messages.
    pub(super) captured_anywhere: Arc<BTreeSet<String>>,
}

impl KnownNames {
    /// Fails, at `node`, unless the placeholder `name` will have a value.
    pub(super) fn admit(&self, name: &str, node: &Node) -> Result<(), FileError> {
        let whole = name.split('.').next().unwrap_or(name);
        let is_later = self.later.iter().any(|it| it == name || it == whole);
        if is_later || self.scope.get(name).is_ok() {
            return Ok(());
        }
        let problem = if let Some(variable) = name.strip_prefix("env.") {
            format!("the environment variable {variable} is not set")
        } else if self.scope.get(whole).is_ok() {
            format!("the variable \"{whole}\" has no such part")
        } else if self.captured_anywhere.contains(whole) {
            "it is not captured before this point; a capture lasts until its test ends, \
             and one of the setup for the whole file"
                .to_owned()
        } else {
            let known = self
                .later
                .iter()
                .chain(&*self.variables)
                .map(String::as_str);
            text::choices(whole, "the names here", known.chain(["user", "iteration"]))
        };
        Err(node.error(format_args!("{{{{{name}}}}} has no value; {problem}")))
    }
}

/// Reads the parts of one file.
pub(super) struct Reader<'a> {
    pub(super) source: &'a SourceFile,
    pub(super) extensions: &'a Extensions,
    /// The names of the servers, by their positions.
    pub(super) servers: &'a [Option<String>],
    pub(super) names: KnownNames,
    /// Whether `{{ }}` is ordinary text in the step that is being read.
    pub(super) is_literal: bool,
}

impl Reader<'_> {
    /// The value of `node`, whose placeholders must all be known.
    pub(super) fn template(&self, node: &Node) -> Result<Template, FileError> {
        if self.is_literal {
            return Ok(Template::literal(node.to_raw()));
        }
        self.admit_all(node)?;
        Ok(Template::new(node.to_raw()))
    }

    /// Like [`template`](Self::template), for a value that must be text.
    pub(super) fn text_template(&self, node: &Node) -> Result<Template, FileError> {
        node.text()?;
        self.template(node)
    }

    /// Checks the placeholders in `text`, which stands at `node`.
    pub(super) fn admit_text(&self, text: &str, node: &Node) -> Result<(), FileError> {
        for name in template::names_in_text(text).filter(|_| !self.is_literal) {
            self.names.admit(name, node)?;
        }
        Ok(())
    }

    fn admit_all(&self, node: &Node) -> Result<(), FileError> {
        self.admit_text(node.as_str().unwrap_or_default(), node)?;
        for item in node.items().unwrap_or_default() {
            self.admit_all(item)?;
        }
        for (key, member) in node.members().into_iter().flatten() {
            if template::names_in_text(key).next().is_some() {
                return Err(member.error(
                    "a key cannot have a placeholder; to send {{ }} as it is, \
                     give the step \"literal\": true",
                ));
            }
            self.admit_all(member)?;
        }
        Ok(())
    }
}
