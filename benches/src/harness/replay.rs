//! Recordings of many calls of one tool.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use crate::{Result, wire};

/// Writes a recording beside `command`. The call that the driver makes comes last in it.
pub(super) fn write_recording(command: &Path, calls: usize) -> Result<PathBuf> {
    let others = (1..calls).map(|number| format!("message {number:08}"));
    let mocks = others.chain([wire::message(wire::SMALL)]).map(|message| {
        let when = json!({ "exactArguments": { "message": message } });
        json!({ "tool": "echo", "when": when, "reply": { "text": message } })
    });
    let file = command.with_file_name(format!("{calls}-calls.json"));
    fs::write(
        &file,
        json!({ "version": 1, "mocks": Value::from_iter(mocks) }).to_string(),
    )?;
    Ok(file)
}
