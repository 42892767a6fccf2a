//! A journal's file that grows as messages come.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, BufWriter, Seek, Write},
    path::PathBuf,
};

use mcp_testkit_client::{
    Journal, Masker, RawJson,
    journal::{Event, Observer},
    text,
};
use parking_lot::Mutex;

use crate::notes::print_note;

/// An observer that writes each event as a line. A message is journaled before it is sent, so a
/// client that has its response also finds it in the file.
pub(crate) struct JournalFile {
    path: PathBuf,
    /// The secrets that the messages so far have shown by their names.
    learned: Masker,
    /// It is `None` until the first line, and an error from the first one that could not be written.
    file: Mutex<Option<io::Result<File>>>,
}

impl JournalFile {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self {
            path,
            learned: Masker::new().learning(),
            file: Mutex::new(None),
        }
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.file.lock().is_some()
    }

    pub(crate) fn append(&self, lines: &str) {
        let mut state = self.file.lock();
        let state = state.get_or_insert_with(|| File::create(&self.path));
        if let Ok(file) = state
            && let Err(error) = file.write_all(lines.as_bytes())
        {
            print_note(format_args!(
                "warning: cannot write {}: {error}",
                self.path.display()
            ));
            *state = Err(error);
        }
    }

    /// Adds the last lines, and masks in the earlier ones what has turned out to be a secret since.
    pub(crate) fn finish(&self, journal: &Journal) -> io::Result<()> {
        self.append(&journal.notes_as_json_lines());
        // Whatever comes now is too late, and must not begin the file anew.
        let ended = Err(io::Error::other("the journal has ended"));
        self.file.lock().replace(ended).transpose()?;
        let masker = journal.masker().clone().and(&self.learned);
        if masker.learned_count() == 0 {
            return Ok(());
        }
        self.mask_again(&masker.without_built_in_rules())
    }

    /// It goes through a second file, since the journal may be larger than memory.
    fn mask_again(&self, masker: &Masker) -> io::Result<()> {
        let copy_path = self
            .path
            .with_added_extension(format!("{}.tmp", std::process::id()));
        let mut copy = File::options()
            .read(true)
            .write(true)
            .create_new(true)
            .open(&copy_path)?;
        let mut rewrite = || {
            if self.write_masked(masker, &copy)? {
                copy.rewind()?;
                io::copy(&mut copy, &mut File::create(&self.path)?)?;
            }
            Ok(())
        };
        let rewritten = rewrite();
        drop(copy);
        rewritten.and(fs::remove_file(copy_path))
    }

    /// Gives whether any line has changed.
    fn write_masked(&self, masker: &Masker, copy: &File) -> io::Result<bool> {
        let mut copy = BufWriter::new(copy);
        let mut has_changed = false;
        for line in BufReader::new(File::open(&self.path)?).lines() {
            let line = line?;
            let masked = match line.parse::<RawJson>() {
                Ok(json) => masker.mask_json(&json).to_string(),
                Err(_) => masker.mask(&line),
            };
            has_changed |= masked != line;
            writeln!(copy, "{}", text::printable(&masked))?;
        }
        copy.flush()?;
        Ok(has_changed)
    }
}

impl Observer for JournalFile {
    fn observe(&self, event: &Event<'_>) {
        if let Some(line) = event.to_json_line(&self.learned) {
            self.append(&line);
        }
    }
}
