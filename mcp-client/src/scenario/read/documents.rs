//! A scenario's file, and the files that it includes.

use std::path::{Path, PathBuf};

use mcp_testkit_core::json::{FileError, Node, read_text};

use crate::scenario::location::SourceFile;

const VERSION: u64 = 1;
const MAX_INCLUDE_DEPTH: usize = 16;

const KEYS: &[&str] = &[
    "version",
    "$schema",
    "description",
    "server",
    "servers",
    "protocol",
    "strict",
    "variables",
    "answers",
    "include",
    "setup",
    "tests",
    "teardown",
];

/// One file, parsed.
pub(in crate::scenario) struct Document {
    pub(in crate::scenario) root: Node,
    pub(super) source: SourceFile,
    /// The same for every way to name the file.
    pub(in crate::scenario) identity: PathBuf,
}

impl Document {
    pub(in crate::scenario) fn read(path: &Path) -> Result<Self, FileError> {
        Self::parse(&path.display().to_string(), &read_text(path)?)
    }

    pub(in crate::scenario) fn parse(name: &str, text: &str) -> Result<Self, FileError> {
        Ok(Self {
            root: Node::parse(name, text)?,
            source: SourceFile::new(name, text.trim_start_matches('\u{feff}')),
            identity: identity(Path::new(name)),
        })
    }

    /// Whether it is a path: `steps` at the top, with no version and no tests.
    pub(super) fn is_path(&self) -> bool {
        let has = |key| self.root.get(key).is_some();
        has("steps") && !has("version") && !has("tests")
    }

    /// The files that it names under `include`.
    pub(super) fn included_paths(&self) -> Result<Vec<(&Node, PathBuf)>, FileError> {
        let mut paths = Vec::new();
        for node in list(&self.root, "include") {
            paths.push((node, self.source.folder().join(node.text()?)));
        }
        Ok(paths)
    }

    /// It and all that it includes, each file once and after those that it includes.
    pub(super) fn with_included(self) -> Result<Vec<Self>, FileError> {
        let mut documents = Vec::new();
        self.add_to(&mut documents, &mut Vec::new())?;
        Ok(documents)
    }

    /// `including` holds the files on the way from the main one to this.
    fn add_to(
        self,
        documents: &mut Vec<Self>,
        including: &mut Vec<PathBuf>,
    ) -> Result<(), FileError> {
        self.check_keys()?;
        including.push(self.identity.clone());
        for (node, path) in self.included_paths()? {
            let identity = identity(&path);
            if including.contains(&identity) {
                return Err(node.error("the files include one another in a circle"));
            }
            if including.len() > MAX_INCLUDE_DEPTH {
                return Err(node.error(format_args!(
                    "includes are nested deeper than the limit of {MAX_INCLUDE_DEPTH}"
                )));
            }
            if documents.iter().all(|known| known.identity != identity) {
                let text = read_text(&path).map_err(|error| node.error(error))?;
                Self::parse(&path.display().to_string(), &text)?.add_to(documents, including)?;
            }
        }
        including.pop();
        documents.push(self);
        Ok(())
    }

    fn check_keys(&self) -> Result<(), FileError> {
        if let Some(version) = self.root.get("version")
            && version.decode::<u64>()? != VERSION
        {
            return Err(version.error(format_args!(
                "this release reads version {VERSION}; a newer file needs a newer mcp-testkit"
            )));
        }
        if let Some(steps) = self.root.get("steps") {
            return Err(steps.error(STEPS_BELONG_TO_A_TEST));
        }
        self.root.allow_only(KEYS)
    }
}

pub(super) const STEPS_BELONG_TO_A_TEST: &str =
    "steps belong to a test; write \"tests\", and in it an entry with a \"name\" and \"steps\"";

pub(super) fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// The member `key`, unless it is absent or has nothing after it.
pub(super) fn filled<'a>(node: &'a Node, key: &str) -> Option<&'a Node> {
    node.get(key).filter(|value| !value.is_null())
}

/// The items of the list `key`. A list of one may be written as its item.
pub(super) fn list<'a>(node: &'a Node, key: &str) -> &'a [Node] {
    filled(node, key).map_or(&[], |_| node.each(key))
}

/// The members of the object `key`, which may be absent.
pub(super) fn members<'a>(
    node: &'a Node,
    key: &str,
) -> Result<Vec<(&'a str, &'a Node)>, FileError> {
    match filled(node, key) {
        Some(object) => Ok(object.members()?.collect()),
        None => Ok(Vec::new()),
    }
}
