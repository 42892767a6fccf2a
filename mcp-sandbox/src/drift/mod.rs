//! Finds out whether a live server has drifted from a mocks file.
//!
//! ```
//! use mcp_testkit_sandbox::drift::DriftCheck;
//! # use mcp_testkit_sandbox::{fixtures, listener::Listener};
//!
//! # #[tokio::main] async fn main() {
//! # let real = Listener::builder().mount(fixtures::tools()).start().unwrap();
//! # let folder = tempfile::tempdir().unwrap();
//! # let (url, file) = (real.url(), folder.path().join("mocks.json"));
//! # std::fs::write(&file, r#"{ "version": 1, "tools": ["echo"] }"#).unwrap();
//! let drift = DriftCheck::new(&file).run(url).await.unwrap();
//! drift.assert_compatible();
//! assert_eq!(drift.findings()[0].to_string(), r#"compatible: tool "sum": added"#);
//! # }
//! ```

mod calls;
mod lists;
mod report;

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use mcp_testkit_client::{Client, ClientBuilder, Masker, Target};
use mcp_testkit_core::json::{Comparison, Node};

pub use report::{Drift, Finding};

use crate::{
    error::Error,
    recording::{capabilities, disk, secrets::Secrets, upstream},
};
use calls::CallRepeater;

/// Compares a mocks file, recorded or written, with the live server. By default it only reads.
///
/// ```
/// use mcp_testkit_sandbox::drift::DriftCheck;
///
/// # async fn test(url: &str) {
/// DriftCheck::new("tests/weather.json").run(url).await.unwrap().assert_compatible();
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct DriftCheck {
    file: PathBuf,
    client: ClientBuilder,
    masker: Masker,
    repeats_calls: bool,
    result_comparison: Comparison,
    accepted: Vec<String>,
}

impl DriftCheck {
    /// A check of this file.
    pub fn new(file: impl AsRef<Path>) -> Self {
        Self {
            file: file.as_ref().to_owned(),
            client: Client::builder(),
            masker: Masker::new(),
            repeats_calls: false,
            result_comparison: Comparison::exact().masked(),
            accepted: Vec::new(),
        }
    }

    /// Sets how to connect to the server.
    pub fn client(self, client: ClientBuilder) -> Self {
        Self { client, ..self }
    }

    /// Also masks what `masker` does in the findings.
    pub fn masker(self, masker: Masker) -> Self {
        Self {
            masker: self.masker.and(&masker),
            ..self
        }
    }

    /// Also makes each recorded call again, with whatever effects it has, and compares the results.
    pub fn repeat_calls(self) -> Self {
        Self {
            repeats_calls: true,
            ..self
        }
    }

    /// Ignores this JSON Pointer in the results of repeated calls; `*` is any key or index. It may
    /// go on into the JSON that a text holds, as in `/content/0/text/time`.
    pub fn ignore(mut self, pointer: &str) -> Self {
        self.result_comparison = self.result_comparison.ignoring(pointer);
        // A server repeats its structured content as text, for older clients.
        if let Some(part) = pointer
            .trim_start_matches('/')
            .strip_prefix("structuredContent/")
        {
            self.result_comparison = self
                .result_comparison
                .ignoring(&format!("/content/*/text/{part}"));
        }
        self
    }

    /// Accepts a breaking finding that you know of. Give its line, or the start of it, such as
    /// `tool "old"` or `tool "search": /inputSchema/required`.
    pub fn accept(mut self, finding: &str) -> Self {
        self.accepted.push(finding.to_owned());
        self
    }

    /// Connects and compares.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or the server cannot be reached. Differences are in the result.
    pub async fn run(&self, target: impl Into<Target>) -> Result<Drift, Error> {
        let file = disk::read_checked(&self.file)?;
        let declared = capabilities::recorded_in(&file)?;
        let secrets = Arc::new(Secrets::new(self.masker.clone()));
        let builder = secrets.learn_tokens_of(self.client.clone());
        let client = upstream::connect(&builder, &target.into(), &declared).await?;
        secrets.add(client.journal().masker());
        let outcome = self.compare(&file, &client, &secrets).await;
        client.close().await;
        outcome
    }

    async fn compare(
        &self,
        file: &Node,
        client: &Client,
        secrets: &Secrets,
    ) -> Result<Drift, Error> {
        let mut drift = Drift::new();
        lists::compare(file, client, secrets, &mut drift).await?;
        if self.repeats_calls {
            let mut repeater = CallRepeater {
                client,
                comparison: &self.result_comparison,
                secrets,
                drift: &mut drift,
            };
            repeater.repeat_all(file).await?;
        }
        for known in &self.accepted {
            drift.accept(known);
        }
        drift.sort_breaking_first();
        Ok(drift)
    }
}

impl fmt::Debug for DriftCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DriftCheck")
            .field("file", &self.file)
            .finish_non_exhaustive()
    }
}
