//! Reads and replaces a mocks file on disk.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use mcp_testkit_core::json::{FileError, Node};
use mcp_testkit_listener::MocksFile;
use serde::de::IgnoredAny;

/// How long a recorder waits for another program to let go of its file, and how often it looks.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);
const LOCK_INTERVAL: Duration = Duration::from_millis(2);

/// Whether the file exists and is not empty.
pub(super) fn has_content(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.len() > 0)
}

/// Reads a mocks file as a tree, after checking that a listener would accept it.
pub(crate) fn read_checked(path: &Path) -> Result<Node, FileError> {
    MocksFile::load(path)?;
    Node::read(path)
}

/// Whether the file says that its first recording was cut short.
pub(super) fn is_marked_incomplete(path: &Path) -> bool {
    let Ok(file) = Node::read(path) else {
        return false;
    };
    file.get("recordedWith")
        .is_some_and(|recorded_with| recorded_with.get("incomplete").is_some())
}

/// A file that no other recorder writes for as long as this lives.
pub(super) struct LockedFile {
    path: PathBuf,
    _lock: Option<File>,
}

impl LockedFile {
    /// Waits for other recorders. Where the file system has no locks, it goes on without.
    pub(super) fn new(path: &Path) -> io::Result<Self> {
        // A symbolic link stays, and the file that it points to is replaced.
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder)?;
        let lock = match while_busy(|| lock_folder(folder)) {
            Err(error) if is_busy(&error) => {
                return Err(io::Error::other(format!(
                    "another program keeps its folder locked: {error}"
                )));
            }
            outcome => outcome.ok(),
        };
        Ok(Self { path, _lock: lock })
    }

    /// What the file holds, which is nothing if it is missing.
    pub(super) fn read(&self) -> io::Result<Vec<u8>> {
        match fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            outcome => outcome,
        }
    }

    /// Replaces the file in one step, so that a crash leaves either the old text or the new. Gives
    /// false, and changes nothing, if an editor has meanwhile replaced what was `read`.
    pub(super) fn replace(&self, read: &[u8], text: &str) -> io::Result<bool> {
        // The draft always has the same name, so those that crashes leave cannot pile up.
        let mut name = OsString::from(".");
        name.push(self.path.file_name().unwrap_or_default());
        let draft = self.path.with_file_name(name).with_added_extension("draft");
        _ = fs::remove_file(&draft);
        let outcome = self.replace_through(&draft, read, text);
        _ = fs::remove_file(&draft);
        outcome
    }

    fn replace_through(&self, draft: &Path, read: &[u8], text: &str) -> io::Result<bool> {
        let mut file = File::create_new(draft)?;
        if let Ok(old) = self.path.metadata() {
            file.set_permissions(old.permissions())?;
        }
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        drop(file);
        while_busy(|| {
            let is_unchanged = self.read()? == read;
            if is_unchanged {
                fs::rename(draft, &self.path)?;
            }
            Ok(is_unchanged)
        })
    }
}

/// The lock is on the folder, because the file is replaced and a lock file would be left behind.
#[cfg(not(windows))]
fn lock_folder(folder: &Path) -> io::Result<File> {
    let folder = File::open(folder)?;
    folder.try_lock()?;
    Ok(folder)
}

/// Windows cannot lock a folder. It lets only one process open this file, and deletes it even if
/// that process is killed.
#[cfg(windows)]
fn lock_folder(folder: &Path) -> io::Result<File> {
    use std::os::windows::fs::OpenOptionsExt;

    const FILE_FLAG_DELETE_ON_CLOSE: u32 = 0x0400_0000;
    File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .share_mode(0)
        .custom_flags(FILE_FLAG_DELETE_ON_CLOSE)
        .open(folder.join(".mcp-testkit.lock"))
}

/// Whether another program has the file for the moment. On Windows a virus scanner or an indexer
/// that has it open keeps it from being replaced.
fn is_busy(error: &io::Error) -> bool {
    const ERROR_ACCESS_DENIED: i32 = 5;
    const ERROR_SHARING_VIOLATION: i32 = 32;
    let is_in_use = matches!(
        error.raw_os_error(),
        Some(ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION)
    );
    error.kind() == io::ErrorKind::WouldBlock || (cfg!(windows) && is_in_use)
}

fn while_busy<T>(attempt: impl Fn() -> io::Result<T>) -> io::Result<T> {
    let began = Instant::now();
    loop {
        match attempt() {
            Err(error) if is_busy(&error) && began.elapsed() < LOCK_TIMEOUT => {
                std::thread::sleep(LOCK_INTERVAL)
            }
            outcome => return outcome,
        }
    }
}

/// Whether rewriting `content` would lose a part of it, such as its comments.
pub(super) fn is_more_than_json(content: &[u8]) -> bool {
    !content.is_empty() && serde_json::from_slice::<IgnoredAny>(content).is_err()
}

/// Saves `content` as `FILE.bak`, or the next free `FILE.bak2`, unless one of those already has it.
pub(super) fn back_up(path: &Path, content: &[u8]) -> io::Result<PathBuf> {
    let mut backup = path.with_added_extension("bak");
    let mut number = 1;
    while backup.exists() {
        if fs::read(&backup).is_ok_and(|kept| kept == content) {
            return Ok(backup);
        }
        number += 1;
        backup = path.with_added_extension(format!("bak{number}"));
    }
    let mut file = File::create_new(&backup)?;
    if let Ok(original) = path.metadata() {
        file.set_permissions(original.permissions())?;
    }
    file.write_all(content)?;
    Ok(backup)
}
