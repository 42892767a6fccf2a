//! The mocks file: everything about a listener that is plain data.

mod conditions;
mod faults;
mod lookup;
mod mocks;
mod replies;
mod server;
mod template;

use std::path::Path;

use mcp_testkit_core::json::{FileError, Node};

use self::server::ServerOptions;
use crate::{host::ListenerBuilder, mock::Fixture};

const VERSION: u64 = 1;
const KEYS: &[&str] = &[
    "version",
    "$schema",
    "server",
    "recordedWith",
    "tools",
    "resources",
    "resourceTemplates",
    "prompts",
    "ignore",
    "mocks",
    "order",
];

/// Mocks and server options, read from JSON that may have comments.
///
/// ```
/// use mcp_testkit_listener::{Listener, MocksFile};
///
/// let file = MocksFile::parse("mocks.json", r#"{
///     "version": 1,
///     "mocks": [
///         // Any city will do.
///         { "tool": "get_weather", "reply": { "text": "18 °C in {{arguments.city}}" } }
///     ]
/// }"#).unwrap();
/// let server = file.configure(Listener::builder()).start().unwrap();
/// ```
#[derive(Debug, Clone)]
pub struct MocksFile {
    fixture: Fixture,
    server: ServerOptions,
}

impl MocksFile {
    /// Reads and checks a file.
    ///
    /// # Errors
    ///
    /// If the file cannot be read or has a mistake, with its line.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, FileError> {
        Self::from_node(&Node::read(path)?, &[])
    }

    /// Like [`load`](Self::load), and adds these JSON Pointers to the file's `ignore`.
    ///
    /// # Errors
    ///
    /// As `load`.
    pub fn load_ignoring(
        path: impl AsRef<Path>,
        pointers: &[impl AsRef<str>],
    ) -> Result<Self, FileError> {
        let ignored: Vec<_> = pointers.iter().map(AsRef::as_ref).collect();
        Self::from_node(&Node::read(path)?, &ignored)
    }

    /// Reads and checks the text of a file. Errors show `name` as its path.
    ///
    /// # Errors
    ///
    /// If the text has a mistake, with its line.
    pub fn parse(name: &str, text: &str) -> Result<Self, FileError> {
        Self::from_node(&Node::parse(name, text)?, &[])
    }

    /// Applies the file's `server` options to `builder`, and mounts its mocks.
    pub fn configure(self, builder: ListenerBuilder) -> ListenerBuilder {
        self.server.apply(builder).mount(self.fixture)
    }

    /// Applies only the `server` options. Mount the file later, for a handle on its mocks.
    pub fn configure_server(&self, builder: ListenerBuilder) -> ListenerBuilder {
        self.server.clone().apply(builder)
    }

    /// Checks a file that has been read already.
    ///
    /// # Errors
    ///
    /// If it has a mistake, with its line.
    pub fn from_json(root: &Node) -> Result<Self, FileError> {
        Self::from_node(root, &[])
    }

    /// Whether the file says who is let in, with `server.bearer` or `server.basic`.
    #[doc(hidden)]
    pub fn names_callers(&self) -> bool {
        self.server.names_callers()
    }

    fn from_node(root: &Node, ignored: &[&str]) -> Result<Self, FileError> {
        let version = root.require("version")?;
        if version.decode::<u64>()? != VERSION {
            return Err(version.error(format_args!(
                "this release reads version {VERSION}; a newer file needs a newer mcp-testkit"
            )));
        }
        root.allow_only(KEYS)?;
        let fixture = mocks::read_all(root, ignored)?;
        let server = match root.get("server") {
            Some(node) => ServerOptions::read(node)?,
            None => ServerOptions::default(),
        };
        Ok(Self { fixture, server })
    }
}

impl From<MocksFile> for Fixture {
    /// The mocks alone, without the `server` options.
    fn from(file: MocksFile) -> Self {
        file.fixture
    }
}
