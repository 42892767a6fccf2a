//! Filling in `${VAR}` and its variants in a server list, as the program that keeps it would.
//!
//! What is filled in is never searched again.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use mcp_testkit_core::json::{FileError, Node, read_text};

use super::keeper::{Keeper, Workspace, expand_home};

/// What the placeholders of one server stand for, besides the environment.
#[derive(Clone)]
pub(super) struct Placeholders {
    pub(super) keeper: Keeper,
    pub(super) workspace: Workspace,
    /// The folder of the list's own file.
    pub(super) file_folder: PathBuf,
    /// The values that the host gave. They are used in preference to all others.
    pub(super) given: HashMap<String, String>,
    /// The values that the file gives: the defaults of its inputs, and its named folders.
    pub(super) declared: HashMap<String, String>,
    /// The variables that the server's entry sets.
    pub(super) own_environment: HashMap<String, String>,
    /// What each `{{name}}` stands for, in the entry of a scenario.
    pub(super) scenario_variables: HashMap<String, String>,
}

/// A placeholder at the start of a text.
struct Found<'a> {
    /// All of it, as it is written.
    written: &'a str,
    /// What stands between the braces, or after the `$` if there are none.
    content: &'a str,
}

impl Placeholders {
    /// The text of `node` with its placeholders filled in.
    pub(super) fn fill(&self, node: &Node) -> Result<String, FileError> {
        self.fill_text(node.text()?, node)
    }

    /// Like [`fill`](Self::fill), for a part of the text of `node`.
    pub(super) fn fill_text(&self, text: &str, node: &Node) -> Result<String, FileError> {
        let mut filled = String::new();
        let mut rest = text;
        while let Some(start) = rest.find(['$', '{']) {
            filled.push_str(&rest[..start]);
            rest = &rest[start..];
            if let Some((value, after)) = self.scenario_variable_at_start(rest) {
                filled.push_str(value);
                rest = after;
                continue;
            }
            let mut length = 1;
            match self.find_at_start(rest) {
                Some(found) => {
                    filled += &self
                        .resolve(&found)
                        .map_err(|problem| node.error(problem))?;
                    length = found.written.len();
                }
                None => filled.push_str(&rest[..length]),
            }
            rest = &rest[length..];
        }
        Ok(filled + rest)
    }

    /// Like [`fill`](Self::fill), for a path that may begin with `~`.
    pub(super) fn fill_path(&self, node: &Node) -> Result<String, FileError> {
        self.fill(node).map(expand_home)
    }

    /// The value of an environment variable, unless the host gave another.
    pub(super) fn variable(&self, name: &str) -> Option<String> {
        let given = self.given.get(name).cloned();
        given.or_else(|| std::env::var(name).ok())
    }

    /// The value of the `{{name}}` that `text` begins with, and the text after it.
    fn scenario_variable_at_start<'a>(&self, text: &'a str) -> Option<(&str, &'a str)> {
        let inside = text.strip_prefix("{{")?;
        let (name, after) = inside.split_at(inside.find(['{', '}'])?);
        let value = self.scenario_variables.get(name.trim())?;
        Some((value, after.strip_prefix("}}")?))
    }

    fn find_at_start<'a>(&self, text: &'a str) -> Option<Found<'a>> {
        let is_opencode_style = text.starts_with("{env:") || text.starts_with("{file:");
        let opening = match self.keeper {
            Keeper::Codex => return None,
            _ if text.starts_with("${") => 2,
            Keeper::Opencode if is_opencode_style => 1,
            Keeper::Gemini => {
                let after = text.strip_prefix('$')?;
                let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
                let length = after.len() - after.trim_start_matches(is_in_name).len();
                return (length > 0).then(|| Found {
                    written: &text[..=length],
                    content: &after[..length],
                });
            }
            _ => return None,
        };
        // A placeholder holds no brace, so a text of many openings is still searched only once.
        let end = opening + text[opening..].find(['{', '}'])?;
        text[end..].starts_with('}').then(|| Found {
            written: &text[..=end],
            content: &text[opening..end],
        })
    }

    /// The value of `NAME`, `NAME:-default` or `file:PATH`.
    fn resolve(&self, found: &Found<'_>) -> Result<String, String> {
        if let Some(path) = found.content.strip_prefix("file:") {
            let path = self.file_folder.join(expand_home(path.trim().to_owned()));
            let text = read_text(&path).map_err(|error| error.to_string())?;
            return Ok(text.trim().to_owned());
        }
        let (name, default) = match found.content.split_once(":-") {
            Some((name, default)) => (name.trim(), Some(default)),
            None => (found.content.trim(), None),
        };
        match (self.look_up(name), default) {
            // As in a shell, the default also replaces an empty value.
            (Some(value), Some(default)) if value.is_empty() => Ok(default.to_owned()),
            (Some(value), _) => Ok(value),
            (None, Some(default)) => Ok(default.to_owned()),
            (None, None) => self.unset(name, found.written),
        }
    }

    /// What becomes of a placeholder that has no value.
    fn unset(&self, name: &str, written: &str) -> Result<String, String> {
        let has_braces = written.ends_with('}');
        match (self.keeper, name.split_once(':')) {
            // The server may fill it in, or it may be no placeholder at all.
            (Keeper::ClaudeDesktop, _) => Ok(written.to_owned()),
            (Keeper::Gemini, _) if !has_braces => Ok(written.to_owned()),
            (Keeper::VsCode | Keeper::Opencode, Some(("env", _))) => Ok(String::new()),
            (_, Some(("input", _))) => Err(format!(
                "${{{name}}} is a value that the editor asks for; \
                 use an environment variable in its place"
            )),
            (_, Some(("env", name))) => Err(format!("the environment variable {name} is not set")),
            (_, Some(_)) => Err(format!("${{{name}}} is a value that only the editor knows")),
            (_, None) => Err(format!("the environment variable {name} is not set")),
        }
    }

    fn look_up(&self, name: &str) -> Option<String> {
        if let Some(name) = name.strip_prefix("env:") {
            return self.variable(name);
        }
        if let Some(value) = self.given.get(name).or(self.declared.get(name)) {
            return Some(value.clone());
        }
        let workspace: &Path = &self.workspace.folder;
        let own = self.own_environment.get(name).cloned();
        match name {
            "workspaceFolder" | "workspaceRoot" => Some(workspace.display().to_string()),
            "workspaceFolderBasename" => Some(workspace.file_name()?.display().to_string()),
            "userHome" => Some(std::env::home_dir()?.display().to_string()),
            "/" | "pathSeparator" => Some(std::path::MAIN_SEPARATOR.to_string()),
            // These two fill a placeholder in from their own environment. The others leave it to
            // the server, which sees its entry's variables first.
            _ if matches!(self.keeper, Keeper::ClaudeCode | Keeper::Gemini) => {
                self.variable(name).or(own)
            }
            _ => own.or_else(|| self.variable(name)),
        }
    }
}
