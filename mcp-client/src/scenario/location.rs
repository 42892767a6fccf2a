//! Where something stands in a scenario's files, with the text of its line.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use mcp_testkit_core::{json::Node, text};

/// A file that has been read.
pub(super) struct SourceFile {
    name: Arc<str>,
    lines: Vec<Arc<str>>,
}

impl SourceFile {
    pub(super) fn new(name: &str, text: &str) -> Self {
        Self {
            name: name.into(),
            lines: text.lines().map(Arc::from).collect(),
        }
    }

    /// The folder that the file's relative paths start from.
    pub(super) fn folder(&self) -> PathBuf {
        let folder = Path::new(&*self.name).parent();
        folder.unwrap_or(Path::new("")).to_owned()
    }

    /// Where `node`, which is a part of this file, stands.
    pub(super) fn locate(&self, node: &Node) -> Location {
        let source = self.lines.get(node.line().saturating_sub(1));
        Location {
            source: source.cloned().unwrap_or_default(),
            file: self.name.clone(),
            line: node.line(),
        }
    }
}

/// A line of a file. It is shown as `file:line`.
#[derive(Clone, PartialEq)]
pub(super) struct Location {
    pub(super) file: Arc<str>,
    pub(super) line: usize,
    /// The text of the line, not yet masked.
    pub(super) source: Arc<str>,
}

impl Location {
    /// A line whose text is not shown.
    pub(super) fn without_source(file: &str, line: usize) -> Self {
        Self {
            file: file.into(),
            line,
            source: Arc::default(),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", text::printable(&self.file), self.line)
    }
}
