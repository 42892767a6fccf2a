//! The `--journal` flag, which several subcommands share.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use clap::Args;
use mcp_testkit_client::Journal;
use mcp_testkit_listener::ListenerBuilder;

use crate::{failure::Failure, journal_file::JournalFile, opening::Opening, output};

#[derive(Args)]
pub(crate) struct JournalFlag {
    /// Save all messages as JSON Lines, or on exit as a Mermaid diagram if the name ends in .mmd
    #[arg(long, value_name = "FILE")]
    journal: Option<PathBuf>,
    #[arg(skip)]
    growing: OnceLock<Arc<JournalFile>>,
}

impl JournalFlag {
    /// Fails if the journal would be written over one of `inputs`, or cannot be written. That is
    /// tried before the run, so that a bad path loses no messages.
    pub(crate) fn check<'a>(
        &self,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<(), Failure> {
        let Some(path) = &self.journal else {
            return Ok(());
        };
        output::refuse_overwrite("--journal", path, inputs)?;
        output::check_writable(path)
    }

    /// Has the file grow with each message of this listener, where its format and its kind allow.
    pub(crate) fn follow(&self, listener: ListenerBuilder) -> ListenerBuilder {
        // Writing to a pipe could block the listener.
        let can_grow = |path: &&PathBuf| !is_diagram(path) && (path.is_file() || !path.exists());
        match self.journal.as_ref().filter(can_grow) {
            Some(path) => {
                let file = self
                    .growing
                    .get_or_init(|| Arc::new(JournalFile::new(path.clone())));
                listener.observer(file.clone())
            }
            None => listener,
        }
    }

    /// Empties the file that is to grow, once it is certain that the listener has started.
    pub(crate) fn begin(&self) {
        if let Some(file) = self.growing.get() {
            file.append("");
        }
    }

    /// Saves what `opening` saw if connecting failed, and passes `connected` on.
    pub(crate) fn save_on_failure<T>(
        &self,
        connected: Result<T, impl Into<Failure>>,
        opening: &Opening,
    ) -> Result<T, Failure> {
        let journal = opening.stop();
        if connected.is_err()
            && let Some(journal) = journal
            && let Err(unsaved) = self.save(&journal)
        {
            // The failure to connect decides the exit status.
            unsaved.report();
        }
        connected.map_err(Into::into)
    }

    /// Writes the file, if the flag was given.
    pub(crate) fn save(&self, journal: &Journal) -> Result<(), Failure> {
        let Some(path) = &self.journal else {
            return Ok(());
        };
        if let Some(file) = self.growing.get().filter(|file| file.has_begun()) {
            return file
                .finish(journal)
                .map_err(|error| output::write_failure(path, &error));
        }
        let text = if is_diagram(path) {
            journal.to_mermaid()
        } else {
            journal.to_json_lines()
        };
        std::fs::write(path, text).map_err(|error| output::write_failure(path, &error))
    }
}

fn is_diagram(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("mmd"))
}
