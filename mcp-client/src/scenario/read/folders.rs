//! Finding the scenarios in a folder, which may also hold mocks, data and files to include.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use mcp_testkit_core::{
    json::{FileError, Node},
    text,
};

use super::documents::{Document, identity};

const EXTENSIONS: &[&str] = &["yaml", "yml", "json", "jsonc"];
/// These hold the files of other programs.
const SKIPPED_FOLDERS: &[&str] = &["node_modules", "target"];

/// The scenarios in `folder` and below it, in the order of their paths.
pub(in crate::scenario) fn scenarios_in(folder: &Path) -> Result<Vec<Document>, FileError> {
    let mut paths = Vec::new();
    add_files(folder, &mut HashSet::new(), &mut paths)?;
    let mut documents = Vec::new();
    let mut included = HashSet::new();
    for path in paths {
        // A file that cannot be parsed is refused. Passing over it would lose its tests unseen.
        let document = Document::read(&path)?;
        if is_scenario(&document) {
            let paths = document.included_paths()?;
            included.extend(paths.iter().map(|(_, path)| identity(path)));
            documents.push(document);
        }
    }
    let (parts, scenarios): (Vec<_>, Vec<_>) = documents
        .into_iter()
        .partition(|document| included.contains(&document.identity));
    // Files that include only one another would else never be looked at.
    for part in parts {
        part.with_included()?;
    }
    if scenarios.is_empty() {
        let problem = "holds no scenario: no YAML or JSON file in it has \"tests\"";
        return Err(FileError::new(folder.display(), problem));
    }
    Ok(scenarios)
}

/// A misspelt key counts, so that the file is refused for it.
fn is_scenario(document: &Document) -> bool {
    let has_steps = |node: &Node| {
        let items = node.items().unwrap_or(std::slice::from_ref(node));
        items.iter().any(|item| item.get("steps").is_some())
    };
    let root = &document.root;
    let is_of_a_scenario = |(key, value): (&str, &Node)| {
        let is_like_tests = value.items().is_some() && text::nearest(key, ["tests"]).is_some();
        // TypeScript's settings have an `include` too.
        let includes_files = key == "include" && root.get("compilerOptions").is_none();
        key == "tests" || includes_files || is_like_tests || has_steps(value)
    };
    has_steps(root) || root.members().into_iter().flatten().any(is_of_a_scenario)
}

fn add_files(
    folder: &Path,
    visited: &mut HashSet<PathBuf>,
    files: &mut Vec<PathBuf>,
) -> Result<(), FileError> {
    // A symbolic link may lead back to a folder above it.
    if !visited.insert(identity(folder)) {
        return Ok(());
    }
    let entries = fs::read_dir(folder).and_then(|entries| {
        entries
            .map(|entry| Ok(entry?.path()))
            .collect::<Result<Vec<_>, _>>()
    });
    let mut paths = entries.map_err(|error| {
        FileError::new(folder.display(), format_args!("cannot be read: {error}"))
    })?;
    paths.sort();
    for path in paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let extension = path.extension().unwrap_or_default();
        if name.starts_with('.') || SKIPPED_FOLDERS.contains(&&*name) {
            continue;
        }
        if path.is_dir() {
            add_files(&path, visited, files)?;
        } else if EXTENSIONS
            .iter()
            .any(|it| extension.eq_ignore_ascii_case(it))
        {
            files.push(path);
        }
    }
    Ok(())
}
