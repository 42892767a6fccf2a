//! The lists of servers that editors and agents keep.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    path::{Path, PathBuf},
};

use mcp_testkit_core::json::{FileError, Node, read_text};

use super::{
    keeper::{Keeper, Workspace},
    placeholders::Placeholders,
    server::Target,
    server_entry::{ServerEntry, first_filled},
    toml_file,
};

/// The keys under which a file may list its servers.
const LIST_KEYS: &[&str] = &[
    "mcpServers",
    "servers",
    "mcp.servers",
    "context_servers",
    "mcp_servers",
];

/// A configuration file that lists MCP servers, read as the editor or agent saved it.
///
/// Comments, trailing commas and unknown keys are allowed. Placeholders such as `${VAR}` are filled
/// in as the program that keeps the file would, and only for the server that is asked for.
///
/// ```
/// use mcp_testkit_client::ServerList;
///
/// let list = ServerList::parse("mcp.json", r#"{
///     "mcpServers": { "docs": { "type": "streamable-http", "url": "http://localhost:8080/mcp" } },
/// }"#).unwrap();
/// assert_eq!(list.target(None).unwrap().url(), Some("http://localhost:8080/mcp"));
/// ```
#[derive(Clone)]
pub struct ServerList {
    /// The list, or the whole file if it has only the lists of projects. Errors point here.
    place: Node,
    servers: Vec<Server>,
    placeholders: Placeholders,
}

/// One server of the file.
#[derive(Clone)]
struct Server {
    name: String,
    entry: Node,
    /// Its project's folder, in a file that has a list for each project.
    project: Option<PathBuf>,
    /// Whether its project is another than the one in which we run.
    is_of_other_project: bool,
    is_disabled: bool,
}

impl ServerList {
    /// Reads a file. The workspace is the file's folder, or the folder above a settings folder such
    /// as `.vscode`.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or holds no list of servers.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, FileError> {
        let name = path.as_ref().display().to_string();
        let text = read_text(path.as_ref())?;
        let path = std::path::absolute(&path).map_err(|error| FileError::new(&name, error))?;
        Self::read(&name, &text, &path, Workspace::of(&path))
    }

    /// Reads `text`. Errors give `name` as the file, and it says whose syntax the text has, as a
    /// path would. The workspace is the current folder.
    ///
    /// # Errors
    ///
    /// If the text holds no list of servers.
    pub fn parse(name: &str, text: &str) -> Result<Self, FileError> {
        let workspace = Workspace {
            folder: PathBuf::from("."),
            is_project: false,
        };
        Self::read(name, text, Path::new(name), workspace)
    }

    fn read(name: &str, text: &str, path: &Path, workspace: Workspace) -> Result<Self, FileError> {
        let keeper = Keeper::of(path);
        let root = match keeper {
            Keeper::Codex => toml_file::parse(name, text)?,
            _ => Node::parse(name, text)?,
        };
        let mut placeholders = Placeholders {
            keeper,
            workspace,
            file_folder: path.parent().unwrap_or(path).to_owned(),
            given: HashMap::new(),
            declared: input_defaults(&root),
            own_environment: HashMap::new(),
            scenario_variables: HashMap::new(),
        };
        add_workspace_folders(&root, &mut placeholders);

        let mut servers = project_servers(&root)?;
        let list = find_list(&root);
        if let Some(list) = list {
            servers.extend(read_servers(list, None)?);
        } else if servers.is_empty() {
            return Err(
                root.error("lists no servers: expected \"mcpServers\" or \"servers\" at the top")
            );
        }
        if let Some((_, project)) = current_project(&root) {
            let disabled = project.each("disabledMcpServers");
            for server in servers
                .iter_mut()
                .filter(|server| !server.is_of_other_project)
            {
                server.is_disabled |= disabled
                    .iter()
                    .any(|name| name.as_str() == Some(&server.name));
            }
        }
        Ok(Self {
            place: list.unwrap_or(&root).clone(),
            servers,
            placeholders,
        })
    }

    /// Gives a placeholder a value that overrides the environment. The name is `TOKEN` for
    /// `${TOKEN}` and `${env:TOKEN}`, or `input:key` for `${input:key}`.
    #[must_use]
    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.placeholders
            .given
            .insert(name.to_owned(), value.to_owned());
        self
    }

    /// The servers' names, in the file's order.
    pub fn names(&self) -> Vec<&str> {
        let mut seen = HashSet::new();
        let names = self.servers.iter().map(|server| server.name.as_str());
        names.filter(|name| seen.insert(*name)).collect()
    }

    /// The server of this name. With no name, it is the only one that is not disabled.
    ///
    /// # Errors
    ///
    /// If there is no such server, or its entry has a mistake or a placeholder with no value.
    pub fn target(&self, name: Option<&str>) -> Result<Target, FileError> {
        let candidates = self.candidates(name);
        let names = self.names();
        let problem = match (candidates.as_slice(), name) {
            ([server], _) => return self.target_of(server),
            ([], Some(name)) => format!("has no server {name:?}; it has {names:?}"),
            (_, Some(name)) => {
                let folders = candidates
                    .iter()
                    .filter_map(|server| server.project.as_ref());
                let folders: Vec<_> = folders.collect();
                format!("several projects have a server {name:?}; run in one of {folders:?}")
            }
            (_, None) => format!("name the server to use; there are {names:?}"),
        };
        Err(self.place.error(problem))
    }

    /// The servers that may be meant. Those of other projects count only if no other does.
    fn candidates(&self, name: Option<&str>) -> Vec<&Server> {
        let is_meant = |server: &&Server| match name {
            Some(name) => name == server.name,
            None => !server.is_disabled,
        };
        let meant = self.servers.iter().filter(is_meant);
        let (others, mut own): (Vec<_>, Vec<_>) =
            meant.partition(|server| server.is_of_other_project);
        // The project's servers come first, and hide the user's of the same name.
        let mut seen = HashSet::new();
        own.retain(|server| seen.insert(&server.name));
        if own.is_empty() { others } else { own }
    }

    fn target_of(&self, server: &Server) -> Result<Target, FileError> {
        let mut placeholders = self.placeholders.clone();
        if let Some(project) = &server.project {
            placeholders.workspace = Workspace::project(project);
        }
        ServerEntry::new(&server.entry, &placeholders).to_target()
    }
}

/// The object that lists the servers.
fn find_list(root: &Node) -> Option<&Node> {
    if let Some(list) = first_filled(root, LIST_KEYS) {
        return Some(list);
    }
    match root.get("mcp") {
        // An editor's general settings have the list in their `mcp` section.
        Some(mcp) => Some(mcp.get("servers").unwrap_or(mcp)),
        // A `.code-workspace` file holds such settings.
        None => find_list(root.get("settings")?),
    }
}

fn read_servers(list: &Node, project: Option<&Path>) -> Result<Vec<Server>, FileError> {
    let servers = list.members()?.map(|(name, entry)| Server {
        name: name.to_owned(),
        entry: entry.clone(),
        project: project.map(Path::to_owned),
        is_of_other_project: false,
        is_disabled: is_disabled(entry),
    });
    Ok(servers.collect())
}

/// The folder and the settings of each project in `~/.claude.json`.
fn projects(root: &Node) -> impl Iterator<Item = (&Path, &Node)> {
    let members = root.get("projects").and_then(|all| all.members().ok());
    let members = members.into_iter().flatten();
    members.map(|(folder, settings)| (Path::new(folder), settings))
}

/// The innermost project that holds the current folder.
fn current_project(root: &Node) -> Option<(&Path, &Node)> {
    let current = std::env::current_dir().ok()?;
    projects(root)
        .filter(|(folder, _)| current.starts_with(folder))
        .max_by_key(|(folder, _)| folder.as_os_str().len())
}

fn project_servers(root: &Node) -> Result<Vec<Server>, FileError> {
    let current = current_project(root).map(|(folder, _)| folder);
    let mut servers = Vec::new();
    for (folder, settings) in projects(root) {
        if let Some(list) = first_filled(settings, &["mcpServers"]) {
            for mut server in read_servers(list, Some(folder))? {
                server.is_of_other_project = Some(folder) != current;
                servers.push(server);
            }
        }
    }
    Ok(servers)
}

/// The values that VS Code offers when it asks for an `${input:…}`.
fn input_defaults(root: &Node) -> HashMap<String, String> {
    let settings = root.get("settings").unwrap_or(root);
    let mut defaults = HashMap::new();
    for input in settings.get("mcp").unwrap_or(root).each("inputs") {
        if let Some(id) = input.get("id").and_then(Node::as_str)
            && let Some(default) = input.get("default").and_then(Node::as_str)
        {
            defaults.insert(format!("input:{id}"), default.to_owned());
        }
    }
    defaults
}

/// Names the `folders` of a `.code-workspace` file. The first is the workspace.
fn add_workspace_folders(root: &Node, placeholders: &mut Placeholders) {
    for entry in root.each("folders").iter().rev() {
        let Some(path) = entry.get("path").and_then(Node::as_str) else {
            continue;
        };
        let folder: PathBuf = placeholders.file_folder.join(path).components().collect();
        let name = match entry.get("name").and_then(Node::as_str) {
            Some(name) => name.into(),
            None => folder.file_name().unwrap_or_default().to_string_lossy(),
        };
        let value = folder.display().to_string();
        placeholders
            .declared
            .insert(format!("workspaceFolder:{name}"), value);
        placeholders.workspace = Workspace::project(folder);
    }
}

fn is_disabled(entry: &Node) -> bool {
    let flag = |key| entry.get(key)?.text().ok();
    flag("disabled") == Some("true") || flag("enabled") == Some("false")
}

impl fmt::Debug for ServerList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ServerList").field(&self.names()).finish()
    }
}
