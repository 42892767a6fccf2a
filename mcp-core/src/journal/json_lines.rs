//! A journal as JSON Lines, with secrets masked.

use std::{sync::Arc, time::UNIX_EPOCH};

use serde_json::json;

use super::{
    entry::{Direction, Entry, Origin},
    log::Journal,
    observer::Event,
};
use crate::{
    json::{ObjectWriter, RawJson},
    mask::Masker,
    rules::Deviation,
    text,
};

impl Journal {
    /// One JSON object for each line: the entries, oldest first, then the deviations.
    ///
    /// An entry has `time`, `elapsedMs`, `direction` (`toServer` or `toClient`), `transport` and
    /// `exchange`; and where it has them `revision`, `status`, `caller`, `headers` as pairs, and
    /// its body as `message` if that is JSON and else as `text`. A deviation has `deviation`,
    /// `detail` and `section`, and where it has them `pointer` and `expected`. An allowed one has
    /// `allowed` in place of `deviation`. What went unchecked has `unchecked` and `detail`. A first
    /// line with `dropped` counts entries that are gone.
    pub fn to_json_lines(&self) -> String {
        let mut lines = String::new();
        let mut add_line = |json: RawJson| lines.push_str(&line(json));
        let dropped = self.dropped();
        if dropped > 0 {
            add_line(json!({ "dropped": dropped }).into());
        }
        for entry in self.entries_to_show() {
            add_line(entry_to_json(&entry));
        }
        for deviation in self.deviations() {
            add_line(deviation_to_json("deviation", &deviation));
        }
        lines + &self.notes_as_json_lines()
    }

    /// The lines of what is no event: the allowed deviations, and what went unchecked.
    #[doc(hidden)]
    pub fn notes_as_json_lines(&self) -> String {
        let mut lines = String::new();
        for deviation in self.allowed_deviations() {
            lines += &line(deviation_to_json("allowed", &deviation));
        }
        for unchecked in self.unchecked() {
            let json = ObjectWriter::new()
                .string("unchecked", unchecked.subject())
                .string("detail", unchecked.reason());
            lines += &line(json.finish());
        }
        lines
    }
}

impl Event<'_> {
    /// The event's line, for a file that grows. `learned` learns the secrets that a message shows
    /// by their names, and masks them from then on.
    #[doc(hidden)]
    pub fn to_json_line(&self, learned: &Masker) -> Option<String> {
        let json = match self {
            Self::Message(entry) => {
                let masker = entry.masker().clone().and(learned);
                entry.teach(&masker);
                let origin = Arc::new(Origin {
                    masker,
                    ..*entry.origin
                });
                entry_to_json(&Entry {
                    origin,
                    ..Entry::clone(entry)
                })
            }
            Self::Deviation(deviation) => deviation_to_json("deviation", deviation),
            Self::Log(..) => return None,
        };
        Some(line(json))
    }
}

fn line(json: RawJson) -> String {
    format!("{}\n", text::printable(json.on_one_line().as_str()))
}

/// The rule's name stands under `key`.
fn deviation_to_json(key: &str, deviation: &Deviation) -> RawJson {
    let mut line = ObjectWriter::new()
        .string(key, deviation.rule())
        .string("detail", deviation.message())
        .string("section", deviation.section());
    if let (Some(pointer), Some(expected)) = (deviation.pointer(), deviation.expected()) {
        line = line.string("pointer", pointer).string("expected", expected);
    }
    line.finish()
}

fn entry_to_json(entry: &Entry) -> RawJson {
    let time = humantime::format_rfc3339_millis(entry.time().max(UNIX_EPOCH));
    let elapsed_ms = entry.elapsed().as_micros() as f64 / 1e3;
    let direction = match entry.direction() {
        Direction::ToServer => "toServer",
        Direction::ToClient => "toClient",
    };
    let mut line = ObjectWriter::new()
        .string("time", &time.to_string())
        .raw("elapsedMs", &json!(elapsed_ms).into())
        .string("direction", direction)
        .string("transport", entry.transport().as_str())
        .raw("exchange", &json!(entry.exchange()).into());
    if let Some(revision) = entry.revision() {
        line = line.string("revision", revision.as_str());
    }
    if let Some(status) = entry.status() {
        line = line.raw("status", &json!(status.as_u16()).into());
    }
    if let Some(caller) = entry.caller() {
        line = line.string("caller", caller);
    }
    let headers = entry.headers();
    if !headers.is_empty() {
        line = line.raw("headers", &json!(headers).into());
    }
    let body = entry.text();
    if let Ok(message) = body.parse() {
        line = line.raw("message", &message);
    } else if !body.is_empty() {
        line = line.string("text", &body);
    }
    line.finish()
}
