//! A `fault`: a name, or an object with one key for those that take a value.

use http::{HeaderName, HeaderValue};
use mcp_testkit_core::json::{FileError, Node};

use super::lookup::members_of;
use crate::reply::Fault;

type MakeFault = fn() -> Fault;

/// The faults that are written as a name alone.
const WITHOUT_VALUE: &[(&str, MakeFault)] = &[
    ("hang", Fault::hang),
    ("rateLimit", Fault::rate_limit),
    ("serverError", Fault::server_error),
    ("unauthorized", Fault::unauthorized),
    ("expiredSession", Fault::expired_session),
    ("endStream", Fault::end_stream),
    ("reset", Fault::reset),
    ("answerAfterCancel", Fault::answer_after_cancel),
    ("doubledResponse", Fault::doubled_response),
    ("brokenJson", Fault::broken_json),
    ("wrongId", Fault::wrong_id),
    ("stringId", Fault::string_id),
    ("nullId", Fault::null_id),
    ("ping", Fault::ping),
    ("eventStream", Fault::event_stream),
    ("crlf", Fault::crlf),
    ("splitData", Fault::split_data),
    ("comments", Fault::comments),
    ("noEventName", Fault::no_event_name),
    ("emptyEvent", Fault::empty_event),
    ("keepOpen", Fault::keep_open),
    ("charset", Fault::charset),
    ("gzip", Fault::gzip),
    ("taskNeverEnds", Fault::task_never_ends),
    ("taskVanishes", Fault::task_vanishes),
    ("taskFailsLate", Fault::task_fails_late),
];
/// The faults that are written as an object with this key.
const WITH_VALUE: &[&str] = &[
    "delay",
    "jitter",
    "endlessProgress",
    "status",
    "htmlPage",
    "rateLimit",
    "oversized",
    "nextCursor",
    "cutAfter",
    "drip",
    "interrupt",
    "stdoutNoise",
    "stderrFlood",
    "afterResponder",
];
const MAX_PADDED_BYTES: usize = 1 << 30;

pub(super) fn read(node: &Node) -> Result<Fault, FileError> {
    if let Some(name) = node.as_str() {
        return match WITHOUT_VALUE.iter().find(|(known, _)| *known == name) {
            Some((_, make)) => Ok(make()),
            None => Err(unknown_fault(node)),
        };
    }
    let (key, value) = node
        .one_of(WITH_VALUE)?
        .ok_or_else(|| unknown_fault(node))?;
    if key == "status" {
        return read_http_answer(node, value);
    }
    node.allow_only(&[key])?;
    Ok(match key {
        "delay" => Fault::delay(value.duration()?),
        "jitter" => {
            let [min, max] = node.each(key) else {
                let expected = r#"expected two lengths of time, such as ["10ms", "50ms"]"#;
                return Err(value.error(expected));
            };
            Fault::jitter(min.duration()?, max.duration()?)
        }
        "endlessProgress" => Fault::endless_progress(value.duration()?),
        "htmlPage" => Fault::html_page(read_status(value)?),
        "rateLimit" => Fault::rate_limit_for(value.duration()?),
        "oversized" => {
            let bytes = value.decode()?;
            if bytes > MAX_PADDED_BYTES {
                return Err(value.error("must be at most 1 GiB"));
            }
            Fault::oversized(bytes)
        }
        "nextCursor" => Fault::next_cursor(value.decode::<serde_json::Value>()?),
        "cutAfter" => Fault::cut_after(value.decode()?),
        "drip" => Fault::drip(value.duration()?),
        "interrupt" => Fault::interrupt(value.duration()?),
        "stdoutNoise" => Fault::stdout_noise(value.text()?),
        "stderrFlood" => Fault::stderr_flood(value.decode()?),
        "afterResponder" => read(value)?.after_responder(),
        _ => return Err(unknown_fault(node)),
    })
}

fn unknown_fault(node: &Node) -> FileError {
    let names: Vec<_> = WITHOUT_VALUE.iter().map(|(name, _)| *name).collect();
    node.error(format_args!(
        "unknown fault; use one of {}, or an object with one of the keys {}",
        names.join(", "),
        WITH_VALUE.join(", ")
    ))
}

fn read_status(node: &Node) -> Result<u16, FileError> {
    match node.text()?.parse() {
        Ok(status @ 200..=999) => Ok(status),
        _ => Err(node.error("expected an HTTP status from 200 to 999")),
    }
}

/// Reads a `status`, with the `headers` and `body` that may stand beside it in `node`.
fn read_http_answer(node: &Node, status: &Node) -> Result<Fault, FileError> {
    node.allow_only(&["status", "headers", "body"])?;
    let mut fault = Fault::status(read_status(status)?);
    for (name, header) in members_of(node, "headers")? {
        let name = HeaderName::try_from(name).map_err(|error| header.error(error))?;
        let value = HeaderValue::try_from(header.text()?).map_err(|error| header.error(error))?;
        fault = fault.with_header(name, value);
    }
    if let Some(body) = node.get("body") {
        fault = match body.as_str() {
            Some(text) => fault.with_body(text),
            None => fault.with_body(body.to_raw().as_str()),
        };
    }
    Ok(fault)
}
