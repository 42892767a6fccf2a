//! What a server's process has written to its standard error.

use std::collections::VecDeque;

use mcp_testkit_core::{Masker, text};
use parking_lot::Mutex;
use tokio::{io::AsyncReadExt, process::ChildStderr, sync::Notify};
use tokio_util::sync::CancellationToken;

/// How much of the end is kept.
const MAX_KEPT_BYTES: usize = 256 * 1024;
/// How much of the end an error shows.
const MAX_SHOWN_BYTES: usize = 4096;
const MAX_SHOWN_LINES: usize = 20;
/// How much an error shows of a panic that came before those.
const MAX_PANIC_LINES: usize = 6;
const MAX_PANIC_LINE_CHARACTERS: usize = 500;
const READ_BUFFER_BYTES: usize = 16 * 1024;

/// The end of one process's standard error.
pub(super) struct Stderr {
    bytes: Mutex<VecDeque<u8>>,
    grew: Notify,
    pub(super) ended: CancellationToken,
    pub(super) masker: Masker,
}

impl Stderr {
    pub(super) fn new(masker: Masker) -> Self {
        Self {
            bytes: Mutex::default(),
            grew: Notify::new(),
            ended: CancellationToken::new(),
            masker,
        }
    }

    /// Keeps the pipe from filling up, which would block the server.
    pub(super) async fn drain(&self, mut pipe: ChildStderr) {
        let mut buffer = vec![0; READ_BUFFER_BYTES];
        while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
            let mut bytes = self.bytes.lock();
            bytes.extend(&buffer[..length]);
            let excess = bytes.len().saturating_sub(MAX_KEPT_BYTES);
            bytes.drain(..excess);
            self.grew.notify_waiters();
        }
        self.ended.cancel();
    }

    /// All that is kept, with secrets in the clear.
    pub(super) fn unmasked(&self) -> String {
        String::from_utf8_lossy(self.bytes.lock().make_contiguous()).into_owned()
    }

    /// Waits until it holds `wanted`. Gives `false` if it ends without.
    pub(super) async fn comes_to_hold(&self, wanted: &str) -> bool {
        loop {
            let grew = self.grew.notified();
            let has_ended = self.ended.is_cancelled();
            if self.unmasked().contains(wanted) {
                return true;
            }
            if has_ended {
                return false;
            }
            self.ended.run_until_cancelled(grew).await;
        }
    }

    /// The last lines, masked and safe to print. The message of a panic that a backtrace has pushed
    /// out of them comes first.
    pub(super) fn last_lines(&self) -> Vec<String> {
        let whole = self.masker.mask(self.unmasked().trim());
        let end = &whole[whole.ceil_char_boundary(whole.len().saturating_sub(MAX_SHOWN_BYTES))..];
        let shown = end.lines().count().min(MAX_SHOWN_LINES);
        let lines: Vec<_> = whole.lines().collect();
        let first_shown = lines.len() - shown;

        let mut chosen = Vec::new();
        if let Some(start) = lines.iter().rposition(|line| begins_a_panic(line))
            && start < first_shown
        {
            let message = lines[start..first_shown]
                .iter()
                .take(MAX_PANIC_LINES)
                .take_while(|line| !line.starts_with("stack backtrace:"));
            chosen.extend(message.map(|line| text::prefix(line, MAX_PANIC_LINE_CHARACTERS)));
            chosen.push("…");
        }
        chosen.extend(end.lines().skip(end.lines().count() - shown));
        chosen
            .iter()
            .map(|line| text::printable(line).into_owned())
            .collect()
    }

    /// The last lines as the end of an error's message, unless there are none.
    pub(super) fn describe(&self) -> Option<String> {
        let lines = self.last_lines();
        if lines.is_empty() {
            return None;
        }
        let shown = lines.join("\n  ");
        Some(format!("its standard error ends with:\n  {shown}"))
    }
}

/// Whether Rust or Go begins the report of a panic with this line.
fn begins_a_panic(line: &str) -> bool {
    line.starts_with("panic: ") || (line.contains("thread '") && line.contains(" panicked at "))
}
