//! Mounts a mocks file, and under `--watch` mounts it anew whenever it changes.

use std::{
    convert::Infallible,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use mcp_testkit_core::{FileError, RawJson, json::Node};
use mcp_testkit_listener::{Endpoint, MocksFile, Mounted};

use crate::notes::print_note;

/// Looking at the file works on every file system, and however an editor saves.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// What tells one state of a file from the next. A file that is missing has none.
type Stamp = Option<(SystemTime, u64)>;

/// A mocks file as it was when it was read.
pub(crate) struct ServedFile {
    path: PathBuf,
    stamp: Stamp,
    server_options: Option<RawJson>,
    mocks: MocksFile,
}

impl ServedFile {
    pub(crate) fn load(path: &Path) -> Result<Self, FileError> {
        // The stamp comes first, so that an edit during the reading is noticed.
        let stamp = stamp_of(path);
        let json = Node::read(path)?;
        Ok(Self {
            path: path.to_owned(),
            stamp,
            server_options: json.get("server").map(Node::to_raw),
            mocks: MocksFile::from_json(&json)?,
        })
    }

    pub(crate) fn mocks(&self) -> &MocksFile {
        &self.mocks
    }
}

fn stamp_of(path: &Path) -> Stamp {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

/// Mounts the file now. The future follows its changes if `is_watched`, and never ends.
pub(crate) fn mount(
    file: Option<ServedFile>,
    endpoint: &Endpoint,
    is_watched: bool,
) -> impl Future<Output = Infallible> + use<> {
    let watcher = file.map(|file| Watcher {
        mounted: endpoint.mount(file.mocks),
        endpoint: endpoint.clone(),
        path: file.path,
        read_at: file.stamp,
        server_options: file.server_options,
    });
    async move {
        match watcher.filter(|_| is_watched) {
            Some(watcher) => watcher.follow().await,
            None => std::future::pending().await,
        }
    }
}

struct Watcher {
    endpoint: Endpoint,
    mounted: Mounted,
    path: PathBuf,
    read_at: Stamp,
    /// Those that the endpoint was started with.
    server_options: Option<RawJson>,
}

impl Watcher {
    async fn follow(mut self) -> Infallible {
        let mut last_seen = self.read_at;
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let stamp = stamp_of(&self.path);
            // An editor may take several steps to save, so the file must have come to rest.
            if stamp != self.read_at && stamp == last_seen {
                self.read_at = stamp;
                self.reload();
            }
            last_seen = stamp;
        }
    }

    fn reload(&mut self) {
        let file = match ServedFile::load(&self.path) {
            Ok(file) => file,
            Err(error) => {
                return print_note(format_args!("error: {error}\nThe earlier mocks stay."));
            }
        };
        self.mounted = self.endpoint.replace(&self.mounted, file.mocks);
        print_note(format_args!("Reloaded {}.", self.path.display()));
        if file.server_options != self.server_options {
            print_note("warning: the options under `server` change only with a restart");
        }
    }
}
