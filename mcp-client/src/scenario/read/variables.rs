//! The `variables` of a scenario, which may refer to one another in any order.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use mcp_testkit_core::json::{FileError, Node};

use super::{
    documents::{Document, members},
    reader::KnownNames,
};
use crate::scenario::{
    plan::Plan,
    values::{scope::Variable, template::Template},
};

/// How much all variables may copy from one another. A few lines could otherwise fill the memory.
const MAX_COPIED_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 32;

/// Gives `plan` its variables. Those that are `given` win over a file's, and a file's over those
/// of the files that it includes. `used` has the names of all placeholders.
pub(super) fn read(
    documents: &[Document],
    given: &[(String, Variable)],
    used: &BTreeSet<String>,
    plan: &mut Plan,
) -> Result<KnownNames, FileError> {
    let mut written = BTreeMap::new();
    for document in documents {
        written.extend(members(&document.root, "variables")?);
    }
    let mut names = BTreeSet::from_iter(written.keys().map(ToString::to_string));
    for name in used {
        let value = name.strip_prefix("env.").and_then(std::env::var_os);
        if let Some(value) = value {
            plan.scope
                .set_fixed(name, Variable::untyped(&value.to_string_lossy()));
        }
    }
    for (name, value) in given {
        written.remove(name.as_str());
        names.insert(name.clone());
        plan.scope.set_fixed(name, value.clone());
    }
    let mut resolver = Resolver {
        known: KnownNames {
            scope: plan.scope.clone(),
            variables: Arc::new(names),
            ..KnownNames::default()
        },
        plan,
        written,
        under_way: Vec::new(),
        copied_bytes: 0,
    };
    while let Some((name, node)) = resolver.written.pop_first() {
        resolver.resolve(name, node)?;
    }
    Ok(resolver.known)
}

struct Resolver<'a> {
    plan: &'a mut Plan,
    known: KnownNames,
    /// The variables that have no value yet.
    written: BTreeMap<&'a str, &'a Node>,
    /// The variables that wait for the one that is being resolved.
    under_way: Vec<&'a str>,
    copied_bytes: usize,
}

impl<'a> Resolver<'a> {
    fn resolve(&mut self, name: &'a str, node: &'a Node) -> Result<(), FileError> {
        let template = Template::new(node.to_raw());
        self.under_way.push(name);
        if self.under_way.len() > MAX_DEPTH {
            return Err(node.error(format_args!(
                "variables refer to one another deeper than the limit of {MAX_DEPTH}"
            )));
        }
        let mut is_changing = false;
        for used in template.names() {
            is_changing |= self.resolve_placeholder(used, node)?;
        }
        self.under_way.pop();

        let value = template.fill_variable(&self.known.scope);
        let value = value.map_err(|problem| node.error(problem))?;
        self.known.scope.set_fixed(name, value.clone());
        if is_changing {
            self.plan.changing_variables.push((name.into(), template));
        } else {
            self.plan.scope.set_fixed(name, value);
        }
        Ok(())
    }

    /// Gives the placeholder `used` in `node` its value. Says whether that differs among users or
    /// iterations.
    fn resolve_placeholder(&mut self, used: &str, node: &Node) -> Result<bool, FileError> {
        let whole = match used.split_once('.') {
            Some((whole, _)) if !self.known.variables.contains(used) => whole,
            _ => used,
        };
        // A variable called `user` may be made of the user's number.
        let is_counter = ["user", "iteration"].contains(&whole)
            && (!self.known.variables.contains(whole) || self.under_way.last() == Some(&whole));
        if self.under_way.contains(&whole) && !is_counter {
            return Err(node.error(format_args!("the variable \"{whole}\" refers to itself")));
        }
        if let Some((name, node)) = self.written.remove_entry(whole) {
            self.resolve(name, node)?;
        }
        self.known.admit(used, node)?;
        let value = self.known.scope.get(used);
        self.copied_bytes += value.map_or(0, |value| value.json.as_str().len());
        if self.copied_bytes > MAX_COPIED_BYTES {
            return Err(node.error("the variables expand to more than the limit of 16 MiB"));
        }
        let mut changing = self.plan.changing_variables.iter();
        Ok(is_counter || changing.any(|(name, _)| **name == *whole))
    }
}
