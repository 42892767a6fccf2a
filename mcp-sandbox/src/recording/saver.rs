//! Decides when the document is written to disk.

use std::{io, path::PathBuf, sync::Arc, time::Duration};

use mcp_testkit_core::{
    Limits, RawJson,
    json::{FileError, Node, ObjectWriter},
    text,
};
use mcp_testkit_listener::MocksFile;
use parking_lot::Mutex;
use serde_json::json;

use super::{
    disk::{self, LockedFile},
    document::{Document, Mode},
    request::Request,
    secrets::Secrets,
    warnings::Warnings,
};

/// Up to this size the file is saved before every reply. Beyond it that would take quadratic time.
const SMALL_FILE_BYTES: usize = 256 * 1024;
/// A larger file is still saved at once when it has grown by one part in this many.
const GROWTH_DIVISOR: usize = 16;
/// How long any other change to a larger file waits to be saved.
const SAVE_DELAY: Duration = Duration::from_secs(1);
/// How much one recording may add to a file.
const MAX_ADDED_BYTES: usize = 64 << 20;
/// About what one entry in the order of calls adds to it.
const BYTES_PER_RUN: usize = 32;
/// How often a save begins anew because the file was changed meanwhile.
const MAX_ATTEMPTS: usize = 5;

/// How a recording ended.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    /// It saw every call, so it may drop what it has outdated.
    Complete,
    /// A panic or a lost call cut it short, so the file keeps all that it had.
    CutShort,
}

/// Owns the document of a recording, and saves it after each change.
pub(super) struct Saver {
    path: PathBuf,
    state: Mutex<State>,
    /// It is locked while writing, so an older text never replaces a newer one.
    on_disk: Mutex<OnDisk>,
    secrets: Arc<Secrets>,
    warnings: Arc<Warnings>,
}

/// What we know of the file.
struct OnDisk {
    /// What it held when we last read or wrote it.
    latest: Vec<u8>,
    /// What it held before a recording that replaces its calls.
    original: Vec<u8>,
}

struct State {
    document: Document,
    /// Whether the document has changed since it was last saved.
    is_dirty: bool,
    /// Whether a delayed save is waiting.
    is_scheduled: bool,
    /// Whether changes are accepted, which they are between `begin` and `end`.
    is_open: bool,
    file_bytes: usize,
    unsaved_bytes: usize,
    added_bytes: usize,
    /// How many secrets had been learned when all that is recorded was last masked.
    masked_secrets: u64,
    /// Says why the first call that could not be recorded was left out.
    first_omission: Option<FileError>,
}

impl Saver {
    /// `content` is what the file held when `document` was read from it.
    pub(super) fn new(
        path: PathBuf,
        document: Document,
        content: Vec<u8>,
        secrets: Arc<Secrets>,
        warnings: Arc<Warnings>,
    ) -> Arc<Self> {
        let original = match document.mode {
            Mode::Replace => content.clone(),
            Mode::Extend | Mode::First => Vec::new(),
        };
        Arc::new(Self {
            path,
            state: Mutex::new(State {
                document,
                is_dirty: false,
                is_scheduled: false,
                is_open: false,
                file_bytes: 0,
                unsaved_bytes: 0,
                added_bytes: 0,
                masked_secrets: 0,
                first_omission: None,
            }),
            on_disk: Mutex::new(OnDisk {
                latest: content,
                original,
            }),
            secrets,
            warnings,
        })
    }

    /// Saves for the first time, which shows whether the file can be written at all.
    pub(super) fn begin(&self) -> Result<(), FileError> {
        {
            let mut state = self.state.lock();
            state.is_open = true;
            state.is_dirty = true;
        }
        self.save(None)
    }

    /// Records one call. If it must be left out, that is a warning, and `end` reports it.
    pub(super) async fn add_call(self: &Arc<Self>, method: &str, params: &RawJson, reply: RawJson) {
        let request = Request::from_call(method, params, |json| self.secrets.mask_and_sort(json));
        let unmasked = Request::from_call(method, params, RawJson::clone);
        match self.try_add_call(&request, &unmasked, reply) {
            Ok(()) => self.save_soon().await,
            Err(reason) => self.leave_out(method, &reason),
        }
    }

    fn leave_out(&self, method: &str, reason: &str) {
        let reason = text::prefix(reason, 1000);
        let error = self.error(&format!("a {method} was left out: {reason}"));
        self.warnings.give(&error.to_string());
        self.state.lock().first_omission.get_or_insert(error);
    }

    fn try_add_call(
        &self,
        request: &Request,
        unmasked: &Request,
        reply: RawJson,
    ) -> Result<(), String> {
        let mock = request.begin_method_mock().raw("reply", &reply).finish();
        let bytes = mock.as_str().len();
        check_readable(mock)?;

        let mut state = self.state.lock();
        if state.added_bytes + bytes > MAX_ADDED_BYTES {
            return Err(too_much_added());
        }
        if !state.is_open {
            return Ok(());
        }
        let added = state.document.calls.add(request.clone(), unmasked, reply);
        if added.has_new_reply {
            state.added_bytes += bytes;
            state.unsaved_bytes += bytes;
        }
        if added.has_new_run {
            state.added_bytes += BYTES_PER_RUN;
        }
        drop(state);
        if added.is_masked_alike {
            self.warn_of_alike_calls(request);
        }
        Ok(())
    }

    fn warn_of_alike_calls(&self, request: &Request) {
        self.warnings.give(&format!(
            "two calls of {} differ only in what is masked, so replay answers them by their order: \
             {}; if that is no secret, exempt its key",
            request.name.as_deref().unwrap_or(&request.method),
            text::prefix(request.input.as_str(), 200),
        ));
    }

    /// Changes the document and saves it. `change` gives the number of bytes that it adds.
    pub(super) async fn edit(self: &Arc<Self>, change: impl FnOnce(&mut Document) -> usize) {
        {
            let mut state = self.state.lock();
            if !state.is_open {
                return;
            }
            if state.added_bytes > MAX_ADDED_BYTES {
                drop(state);
                return self.leave_out("list", &too_much_added());
            }
            state.added_bytes += change(&mut state.document);
        }
        self.save_soon().await;
    }

    /// Saves for the last time. Fails if that does, or if any call was left out.
    pub(super) fn end(&self, ending: Ending) -> Result<(), FileError> {
        let omission = {
            let mut state = self.state.lock();
            state.is_open = false;
            state.is_dirty = true;
            state.first_omission.take()
        };
        self.save(Some(ending))?;
        match omission {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }

    /// Saves a change now, or after a delay if the file is large.
    async fn save_soon(self: &Arc<Self>) {
        {
            let mut state = self.state.lock();
            if !state.is_open {
                return;
            }
            state.is_dirty = true;
            if state.file_bytes > SMALL_FILE_BYTES.max(state.unsaved_bytes * GROWTH_DIVISOR) {
                if !state.is_scheduled {
                    state.is_scheduled = true;
                    tokio::spawn(self.clone().save_after_delay());
                }
                return;
            }
        }
        self.clone().save_on_blocking_thread().await;
    }

    async fn save_after_delay(self: Arc<Self>) {
        tokio::time::sleep(SAVE_DELAY).await;
        self.state.lock().is_scheduled = false;
        self.save_on_blocking_thread().await;
    }

    /// A failure is only a warning. Later saves try again, and the last one reports it.
    async fn save_on_blocking_thread(self: Arc<Self>) {
        let saver = self.clone();
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || saver.save(None)).await {
            self.warnings.give(&format!(
                "{error}; the calls are kept until it can be saved"
            ));
        }
    }

    /// Writes the document. `ending` is given for the last time.
    fn save(&self, ending: Option<Ending>) -> Result<(), FileError> {
        let mut on_disk = self.on_disk.lock();
        if !self.state.lock().is_dirty {
            return Ok(());
        }
        let file = LockedFile::new(&self.path).map_err(|error| self.write_error(&error))?;
        for _ in 0..MAX_ATTEMPTS {
            match self.try_save(&file, &mut on_disk, ending) {
                Ok(true) => return Ok(()),
                Ok(false) => {}
                Err(error) => {
                    self.state.lock().is_dirty = true;
                    return Err(error);
                }
            }
        }
        self.state.lock().is_dirty = true;
        Err(self.error("cannot be written: another program keeps changing it"))
    }

    /// Gives false if the file was changed while this ran.
    fn try_save(
        &self,
        file: &LockedFile,
        on_disk: &mut OnDisk,
        ending: Option<Ending>,
    ) -> Result<bool, FileError> {
        let content = file.read().map_err(|error| self.write_error(&error))?;
        if content != on_disk.latest && !content.is_empty() {
            let reopened = self.state.lock().document.reopen(&self.path);
            match reopened {
                Ok(()) => on_disk.latest.clone_from(&content),
                // Somebody may be in the middle of an edit, so the file is theirs until the end.
                Err(error) if ending.is_none() => return Err(error),
                Err(_) => self.back_up(&content, "which has a mistake")?,
            }
        }
        if disk::is_more_than_json(&content) {
            disk::back_up(&self.path, &content).map_err(|error| self.write_error(&error))?;
        }
        if ending == Some(Ending::CutShort)
            && !on_disk.original.is_empty()
            && self.state.lock().document.calls.has_replaced_replies()
        {
            self.back_up(&on_disk.original, "some of whose replies were replaced")?;
        }

        let text = self.render(ending);
        if text.len() > Node::MAX_BYTES {
            return Err(self.error("would grow past the limit of 256 MiB"));
        }
        if text.as_bytes() != content
            && !file
                .replace(&content, &text)
                .map_err(|error| self.write_error(&error))?
        {
            return Ok(false);
        }
        on_disk.latest = text.into_bytes();
        Ok(true)
    }

    fn back_up(&self, content: &[u8], why: &str) -> Result<(), FileError> {
        let backup =
            disk::back_up(&self.path, content).map_err(|error| self.write_error(&error))?;
        self.warnings.give(&format!(
            "the earlier file, {why}, is kept as {}",
            backup.display()
        ));
        Ok(())
    }

    fn render(&self, ending: Option<Ending>) -> String {
        let mut state = self.state.lock();
        let learned = self.secrets.masker().learned_count();
        let mut alike = None;
        if std::mem::replace(&mut state.masked_secrets, learned) < learned {
            alike = state.document.mask_again(&self.secrets);
        }
        if ending == Some(Ending::Complete) {
            state.document.drop_outdated();
        }
        let text = state.document.render();
        state.document.calls.mark_saved();
        state.is_dirty = false;
        state.file_bytes = text.len();
        state.unsaved_bytes = 0;
        drop(state);
        if let Some(request) = alike {
            self.warn_of_alike_calls(&request);
        }
        text
    }

    fn write_error(&self, error: &io::Error) -> FileError {
        self.error(&format!("cannot be written: {error}"))
    }

    fn error(&self, problem: &str) -> FileError {
        FileError::new(self.path.display(), problem)
    }
}

/// Checks that a listener can read `mock` back, because one bad mock makes the whole file useless.
fn check_readable(mock: RawJson) -> Result<(), String> {
    mock.check_decodable(&Limits::default())
        .map_err(|limit| format!("it has {limit}"))?;
    let file = ObjectWriter::new()
        .raw("version", &json!(1).into())
        .array("mocks", [mock])
        .finish();
    // The name begins the error's text, which follows "was left out:".
    MocksFile::parse("it", file.as_str()).map_err(|error| error.to_string())?;
    Ok(())
}

fn too_much_added() -> String {
    format!(
        "one recording may add {} MiB to a file",
        MAX_ADDED_BYTES >> 20
    )
}
