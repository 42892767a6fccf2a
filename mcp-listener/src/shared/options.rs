//! The options that are plain data.

use std::{panic::Location, time::Duration};

use mcp_testkit_core::{
    Limits, Masker, Revision, Rule,
    journal::Verbosity,
    model::{Capabilities, Implementation},
};

pub(crate) const DEFAULT_WAIT_TIMEOUT: Duration = Duration::from_secs(10);

/// An endpoint's options. The methods of `ListenerBuilder` set and document them.
#[derive(Clone)]
pub(crate) struct Options {
    pub(crate) label: Option<String>,
    /// Where the user began its builder.
    pub(crate) origin: Option<&'static Location<'static>>,
    /// The revisions that it speaks, oldest first.
    pub(crate) revisions: Vec<Revision>,
    pub(crate) server_info: Implementation,
    pub(crate) instructions: Option<String>,
    pub(crate) capabilities: Option<Capabilities>,
    pub(crate) declares_mounted: bool,
    pub(crate) extensions: Vec<(String, serde_json::Value)>,
    pub(crate) limits: Limits,
    pub(crate) page_size: Option<usize>,
    pub(crate) workers: usize,
    pub(crate) heartbeat: Duration,
    pub(crate) session_timeout: Duration,
    pub(crate) stall_timeout: Duration,
    pub(crate) wait_timeout: Duration,
    pub(crate) seed: u64,
    pub(crate) strict: bool,
    pub(crate) verify_arguments: bool,
    pub(crate) allowed_rules: Vec<Rule>,
    pub(crate) has_http_sessions: bool,
    pub(crate) has_http_streams: bool,
    #[cfg(feature = "schema")]
    pub(crate) check_schemas: bool,
    pub(crate) is_https: bool,
    pub(crate) sse_path: String,
    pub(crate) allowed_hosts: Vec<String>,
    pub(crate) allowed_origins: Vec<String>,
    pub(crate) verbosity: Verbosity,
    pub(crate) masker: Masker,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            label: None,
            origin: None,
            revisions: Revision::ALL.to_vec(),
            server_info: Implementation::new("mcp-testkit", env!("CARGO_PKG_VERSION")),
            instructions: None,
            capabilities: None,
            declares_mounted: false,
            extensions: Vec::new(),
            limits: Limits::default(),
            page_size: None,
            workers: 50,
            heartbeat: Duration::from_secs(15),
            session_timeout: Duration::from_secs(600),
            stall_timeout: Duration::from_secs(30),
            wait_timeout: DEFAULT_WAIT_TIMEOUT,
            seed: 0,
            strict: false,
            verify_arguments: false,
            allowed_rules: Vec::new(),
            has_http_sessions: true,
            has_http_streams: true,
            #[cfg(feature = "schema")]
            check_schemas: false,
            is_https: false,
            sse_path: "/sse".to_owned(),
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
            verbosity: Verbosity::default(),
            masker: Masker::new(),
        }
    }
}

impl Options {
    pub(crate) fn speaks(&self, revision: Revision) -> bool {
        self.revisions.contains(&revision)
    }

    pub(crate) fn has_extension(&self, name: &str) -> bool {
        self.extensions.iter().any(|(other, _)| other == name)
    }

    pub(crate) fn speaks_stateless(&self) -> bool {
        self.revisions
            .iter()
            .any(|revision| revision.is_stateless())
    }

    /// The newest revision of the handshake era that it speaks.
    pub(crate) fn newest_handshake(&self) -> Option<Revision> {
        self.revisions
            .iter()
            .copied()
            .rfind(|revision| !revision.is_stateless())
    }

    /// Whether a client can get a session over HTTP.
    pub(crate) fn offers_http_sessions(&self) -> bool {
        self.has_http_sessions && self.newest_handshake().is_some()
    }

    /// The names of the revisions that it speaks, newest first.
    pub(crate) fn revision_names(&self) -> Vec<&'static str> {
        self.revisions
            .iter()
            .rev()
            .map(|revision| revision.as_str())
            .collect()
    }
}
