//! Shows a server's progress, log messages and tasks on standard error, as they come.

use mcp_testkit_client::{
    RawJson,
    journal::{Direction, Event},
};
use mcp_testkit_core::{Masker, method, model::Task, text};

use crate::notes::print_note;

/// How much of one notification is shown.
const MAX_LINE_CHARS: usize = 2000;

/// An observer for a client.
pub(crate) fn print(event: &Event<'_>) {
    let Event::Message(entry) = event else {
        return;
    };
    let Some(message) = entry
        .message()
        .filter(|_| entry.direction() == Direction::ToClient)
    else {
        return;
    };
    let describe = match message.method() {
        Some(method::PROGRESS) => progress_line,
        Some(method::LOG_MESSAGE) => log_line,
        _ => return,
    };
    // The entry's text is masked, and its message is not.
    let masked = entry.text().parse::<RawJson>().ok();
    if let Some(params) = masked.and_then(|json| json.get("params")) {
        print_note(text::printable(text::prefix(
            &describe(&params),
            MAX_LINE_CHARS,
        )));
    }
}

pub(crate) fn print_task(task: &Task, masker: &Masker) {
    let message = task
        .message()
        .map(|it| format!(": {}", masker.excerpt(it.as_bytes(), MAX_LINE_CHARS)));
    print_note(format_args!(
        "task: {}{}",
        task.status(),
        message.unwrap_or_default()
    ));
}

fn progress_line(params: &RawJson) -> String {
    let part = |key, before| part(params, key, before);
    format!(
        "progress:{}{}{}",
        part("progress", " "),
        part("total", " of "),
        part("message", ": ")
    )
}

fn log_line(params: &RawJson) -> String {
    let part = |key, before| part(params, key, before);
    format!(
        "log:{}{}{}",
        part("level", " "),
        part("logger", " "),
        part("data", ": ")
    )
}

/// The member `key` as text with `before` in front of it, or nothing if it is absent.
fn part(params: &RawJson, key: &str, before: &str) -> String {
    match params.get(key) {
        Some(value) => format!(
            "{before}{}",
            value.string().unwrap_or(value.as_str().into())
        ),
        None => String::new(),
    }
}
