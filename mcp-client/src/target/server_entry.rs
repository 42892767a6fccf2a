//! Reading one server of a server list, in any of the spellings that editors and agents use.

use std::path::{Path, PathBuf};

use mcp_testkit_core::{
    RawJson, TransportKind,
    json::{FileError, Node, read_text, template},
};

use super::{
    command::Command, env_file, keeper::expand_home, placeholders::Placeholders, server::Target,
};

const ENVIRONMENT_KEYS: &[&str] = &["env", "environment"];

/// The value of the first of `keys` that `node` has, unless that value is null or blank.
pub(super) fn first_filled<'a>(node: &'a Node, keys: &[&str]) -> Option<&'a Node> {
    keys.iter()
        .filter_map(|key| node.get(key))
        .find(|value| !is_blank(value))
}

fn is_blank(value: &Node) -> bool {
    match value.as_str() {
        Some(text) => text.trim().is_empty(),
        None => value.to_raw().is_null(),
    }
}

/// The object that describes one server.
pub(super) struct ServerEntry<'a> {
    node: &'a Node,
    placeholders: &'a Placeholders,
}

impl<'a> ServerEntry<'a> {
    pub(super) fn new(entry: &'a Node, placeholders: &'a Placeholders) -> Self {
        // Some files keep the details one level down, under the transport or the command.
        let nested = ["transport", "command"]
            .iter()
            .filter_map(|key| entry.get(key))
            .find(|inner| first_filled(inner, &["url", "command", "path"]).is_some());
        Self {
            node: nested.unwrap_or(entry),
            placeholders,
        }
    }

    pub(super) fn to_target(&self) -> Result<Target, FileError> {
        let transport = self.transport()?;
        let url = first_filled(self.node, &["url", "serverUrl", "httpUrl"]);
        let command = first_filled(self.node, &["command", "path"]);
        match (transport, url, command) {
            (None, Some(_), Some(_)) => {
                let problem = "has both a URL and a command; say which to use with \"type\"";
                Err(self.node.error(problem))
            }
            (None | Some(TransportKind::Stdio), _, Some(command)) => {
                Ok(self.command(command)?.into())
            }
            (None | Some(TransportKind::Http | TransportKind::Sse), Some(url), _) => {
                let mut target = Target::from(self.placeholders.fill(url)?);
                target.transport = transport;
                target.headers = self.headers()?;
                Ok(target)
            }
            (Some(TransportKind::Stdio), _, None) => Err(self.node.error("needs a \"command\"")),
            _ => Err(self
                .node
                .error("needs a \"url\", or a \"command\" with the type stdio")),
        }
    }

    /// The transport, if the entry names one.
    fn transport(&self) -> Result<Option<TransportKind>, FileError> {
        let Some(declared) = first_filled(self.node, &["type", "transport", "transportType"])
        else {
            return Ok(None);
        };
        let kind = declared.get("type").unwrap_or(declared);
        match kind.as_str() {
            // These say no more than whether the entry has a URL or a command.
            Some("local" | "remote" | "auto") => Ok(None),
            _ => kind.decode().map(Some),
        }
    }

    fn headers(&self) -> Result<Vec<(String, String)>, FileError> {
        let mut headers = self.fill_members(&["headers", "http_headers"])?;
        // Codex names the variables that hold secrets, and leaves out a header that has no value.
        for (name, variable) in self.fill_members(&["env_http_headers"])? {
            if let Some(value) = self.placeholders.variable(&variable)
                && !value.trim().is_empty()
            {
                headers.retain(|(other, _)| !other.eq_ignore_ascii_case(&name));
                headers.push((name, value));
            }
        }
        if let Some(node) = first_filled(self.node, &["bearer_token_env_var"]) {
            let variable = node.text()?;
            let token = self.placeholders.variable(variable).unwrap_or_default();
            if token.trim().is_empty() {
                return Err(node.error(format_args!(
                    "the environment variable {variable} is not set"
                )));
            }
            headers.push((
                "Authorization".to_owned(),
                format!("Bearer {}", token.trim()),
            ));
        }
        Ok(headers)
    }

    fn command(&self, written: &Node) -> Result<Command, FileError> {
        let environment = self.environment()?;
        let mut placeholders = self.placeholders.clone();
        placeholders.own_environment = environment.iter().cloned().collect();

        let folder = self.working_folder(&placeholders)?;
        let words = self.command_words(written, &placeholders, folder.as_deref())?;
        let Some((program, arguments)) = words.split_first() else {
            return Err(written.error("is empty"));
        };
        let mut command = Command::new(expand_home(program.clone())).args(arguments);
        if first_filled(self.node, &["args"]).is_some() {
            command = command.args(self.fill_arguments("args", &placeholders)?);
        }
        if let Some(folder) = folder {
            command = command.current_dir(folder);
        }
        for (name, value) in environment {
            command = command.env(name, value);
        }
        if let Some(variables) = first_filled(self.node, ENVIRONMENT_KEYS) {
            for (name, value) in variables.members()? {
                if value.to_raw().is_null() {
                    command = command.env_remove(name);
                }
            }
        }
        Ok(command)
    }

    /// The variables of `envFile`, and then those of `env`, which replace them.
    fn environment(&self) -> Result<Vec<(String, String)>, FileError> {
        let mut variables = Vec::new();
        if let Some(node) = first_filled(self.node, &["envFile"]) {
            let workspace = &self.placeholders.workspace.folder;
            let path = workspace.join(self.placeholders.fill_path(node)?);
            variables = env_file::parse(&read_text(&path).map_err(|error| node.error(error))?);
        }
        variables.extend(self.fill_members(ENVIRONMENT_KEYS)?);
        Ok(variables)
    }

    /// Where the server runs, unless that is the current folder.
    fn working_folder(&self, placeholders: &Placeholders) -> Result<Option<PathBuf>, FileError> {
        let workspace = &placeholders.workspace;
        Ok(match first_filled(self.node, &["cwd"]) {
            Some(folder) => Some(workspace.folder.join(placeholders.fill_path(folder)?)),
            None => workspace.is_project.then(|| workspace.folder.clone()),
        })
    }

    /// The program and its first arguments, from an array, a program's path or a command line.
    fn command_words(
        &self,
        written: &Node,
        placeholders: &Placeholders,
        folder: Option<&Path>,
    ) -> Result<Vec<String>, FileError> {
        if written.as_str().is_none() {
            return self.fill_arguments("command", placeholders);
        }
        let text = placeholders.fill(written)?;
        let path = folder
            .unwrap_or(Path::new(""))
            .join(expand_home(text.clone()));
        // A path may contain spaces, and splitting would remove the backslashes of a Windows path.
        if path.exists() || text.contains('\\') {
            return Ok(vec![text]);
        }
        if !placeholders.scenario_variables.is_empty() {
            return split_and_fill(written, placeholders);
        }
        // Several editors accept a whole command line where only the program belongs.
        shell_words::split(&text).map_err(|error| written.error(error))
    }

    /// The items of the list `key`, with their placeholders filled in.
    fn fill_arguments(
        &self,
        key: &str,
        placeholders: &Placeholders,
    ) -> Result<Vec<String>, FileError> {
        let mut arguments = Vec::new();
        for item in self.node.each(key) {
            arguments.push(if placeholders.keeper.expands_home_in_arguments() {
                placeholders.fill_path(item)?
            } else {
                placeholders.fill(item)?
            });
        }
        Ok(arguments)
    }

    /// The names and values of the object under the first of `keys`. A null value is left out.
    fn fill_members(&self, keys: &[&str]) -> Result<Vec<(String, String)>, FileError> {
        let mut members = Vec::new();
        if let Some(object) = first_filled(self.node, keys) {
            for (name, value) in object.members()? {
                if !value.to_raw().is_null() {
                    members.push((name.to_owned(), self.placeholders.fill(value)?));
                }
            }
        }
        Ok(members)
    }
}

/// The words of a scenario's command line. It is split first, so that a value stays in its word.
fn split_and_fill(written: &Node, placeholders: &Placeholders) -> Result<Vec<String>, FileError> {
    let without_spaces = |name: &str| RawJson::encode(&format!("{{{{{name}}}}}")).ok();
    let line = template::fill_text(written.text()?, without_spaces);
    let words = shell_words::split(&line).map_err(|error| written.error(error))?;
    let fill = |word: &String| placeholders.fill_text(word, written);
    words.iter().map(fill).collect()
}

/// The server that a scenario in `folder` describes with `entry`.
#[cfg(feature = "scenario")]
pub(crate) fn scenario_target(
    entry: &Node,
    folder: &Path,
    scenario_variables: std::collections::HashMap<String, String>,
) -> Result<Target, FileError> {
    let placeholders = Placeholders {
        keeper: super::keeper::Keeper::Unknown,
        workspace: super::keeper::Workspace::project(folder),
        file_folder: folder.to_owned(),
        given: Default::default(),
        declared: Default::default(),
        own_environment: Default::default(),
        scenario_variables,
    };
    ServerEntry::new(entry, &placeholders).to_target()
}
