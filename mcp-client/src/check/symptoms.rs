//! The built-in [`CallCheck`]s.

use std::sync::Arc;

use http::StatusCode;
use mcp_testkit_core::{
    Deviation, RpcError,
    findings::{Finding, Severity, Subject},
    text,
};
use serde_json::{Value, json};

use super::{
    call_check::CallCheck, causes, inputs::path, request::Request, rules, stack_traces,
    trial::Trial,
};
use crate::error::Error;

/// How many arguments are looked at, how much of a text is read, and how much of a trace is shown.
const MAX_PLACES: usize = 100;
const MAX_SEARCHED_CHARS: usize = 20_000;
const MAX_TRACE_LINES: usize = 12;

/// A server, or a proxy before it, may cut off a request of more bytes than this.
const LARGE_REQUEST_BYTES: usize = 8000;

pub(super) fn built_in() -> Vec<Arc<dyn CallCheck>> {
    vec![
        Arc::new(no_answer),
        Arc::new(deviations),
        Arc::new(internal_failure),
        Arc::new(invalid_accepted),
    ]
}

/// A crash, a hang or a lost task.
pub(super) fn no_answer(trial: &Trial) -> Vec<Finding> {
    // Masking all that a server has logged takes far longer than a call, so only a finding reads it.
    let stderr = || trial.process().map(|it| it.stderr()).unwrap_or_default();
    let afterwards = if trial.failed_afterwards {
        " after it had answered"
    } else {
        ""
    };
    let finding = match trial.error() {
        Some(Error::Timeout(_)) if waits_on_purpose(trial.request()) => return Vec::new(),
        Some(Error::Timeout(timeout)) if trial.was_progressing() => {
            let after = timeout.after();
            Finding::warning(
                rules::SLOW_CALL,
                format_args!(
                    "{} after {after:?}",
                    match timeout.is_of_running_task() {
                        true => "its task was still running",
                        false => "it still reported progress",
                    }
                ),
            )
        }
        Some(Error::Timeout(timeout)) => {
            let message = format!(
                "the server was silent for {:?}{afterwards}",
                timeout.after()
            );
            Finding::error(rules::HANG, message).with_cause(trial.request().method())
        }
        // A server may delete a task that it has cancelled, so this need not be a fault.
        Some(error @ Error::TaskLost(_)) => Finding::warning(rules::LOST_TASK, error),
        Some(error @ Error::Transport(_)) => {
            let stderr = stderr();
            let line = causes::failure_line(&stderr).unwrap_or_default();
            let cause = causes::of_message(line, trial.request());
            crash(trial, error, afterwards).with_cause(cause)
        }
        _ => return Vec::new(),
    };
    let expectation = (!trial.failed_afterwards).then(|| orderly_answer(true));
    vec![finding.with_details(stderr()).with_expectation(expectation)]
}

/// What a scenario expects of a mended call: no internal error and no stack trace. Unless
/// `is_refusal_optional`, it must be refused.
fn orderly_answer(is_refusal_optional: bool) -> Value {
    let trace = r"Traceback \(most recent call last\)|\n\s+at .+:\d+";
    let code = json!({ "not": RpcError::INTERNAL_ERROR });
    json!({ "error": { "optional": is_refusal_optional, "code": code, "not": { "matches": trace } } })
}

fn crash(trial: &Trial, error: &Error, afterwards: &str) -> Finding {
    let Some(process) = trial.process() else {
        let message = format!("the connection broke{afterwards}: {error}");
        let finding = Finding::error(rules::CRASH, message);
        if path::size(trial.request().params()) > LARGE_REQUEST_BYTES {
            return finding.with_severity(Severity::Warning);
        }
        return finding;
    };
    let how = match process.exit_status() {
        Some(status) => match status.code() {
            Some(code) => format!("exited with status {code}"),
            None => format!("was ended by {status}"),
        },
        None => "closed its standard streams".to_owned(),
    };
    Finding::error(rules::CRASH, format_args!("the server {how}{afterwards}"))
}

/// Whether the request tells a tool to take its time, as `sleep` with `seconds: 100` does.
pub(super) fn waits_on_purpose(request: &Request) -> bool {
    let (Some(tool), Some(arguments)) = (request.tool(), request.arguments()) else {
        return false;
    };
    let is_long_wait = |name: &str, value: &Value| {
        let words = [
            "duration", "delay", "sleep", "wait", "timeout", "interval", "pause",
        ];
        let units = ["second", "secs", "milli", "minutes", "_ms"];
        let is_time = causes::says(name, &words)
            || (causes::says(name, &units) || name == "ms" || name.ends_with("Ms"))
                && causes::says(
                    &format!("{} {}", tool.name(), tool.description().unwrap_or_default()),
                    &words,
                );
        is_time && value.as_f64().is_some_and(|number| number >= 1.0)
    };
    let places = path::places(arguments, MAX_PLACES);
    let properties = tool
        .input_schema()
        .and_then(|schema| schema["properties"].as_object());
    let mut left_out = properties
        .into_iter()
        .flatten()
        .filter(|(name, _)| arguments.get(name).is_none());
    places
        .iter()
        .any(|(place, value)| is_long_wait(path::name(place), value))
        || left_out.any(|(name, schema)| is_long_wait(name, &schema["default"]))
}

fn deviations(trial: &Trial) -> Vec<Finding> {
    trial.deviations().iter().map(of_deviation).collect()
}

pub(super) fn of_deviation(deviation: &Deviation) -> Finding {
    Finding::error(deviation.rule(), deviation.message())
        .with_cause(causes::of_deviation(deviation))
        .with_details(format_args!("specification: {}", deviation.section()))
        // One that concerns no part of the answer may come at any time after it.
        .with_expectation(deviation.pointer().map(|_| orderly_answer(true)))
}

/// An internal error, or else a stack trace. One that has both is one finding.
fn internal_failure(trial: &Trial) -> Vec<Finding> {
    let request = trial.request();
    let trace = stack_traces::find(trial);
    let is_internal = match trial.error() {
        // A prompt has no schema, so its arguments are guesses. A probe names what does not exist.
        Some(Error::Rpc(error)) if error.code() == RpcError::INTERNAL_ERROR => {
            let is_guess =
                request.tool().is_none() && request.arguments().is_some_and(|it| *it != json!({}));
            *request.subject() != Subject::Server && !is_guess
        }
        Some(Error::Http(http)) => {
            http.status().is_server_error() && http.status() != StatusCode::SERVICE_UNAVAILABLE
        }
        _ => false,
    };
    let expectation = is_internal.then(|| orderly_answer(true));
    let text = trial.text();
    if let Some(trace) = trace {
        let line = causes::failure_line(&trace).unwrap_or_default();
        let rule = if is_internal {
            rules::INTERNAL_ERROR
        } else {
            rules::STACK_TRACE
        };
        // A result may well hold a trace on purpose, as that of a tool that reads logs does.
        let is_failure = trial.error().is_some() || reads_like_an_error(&text);
        let severity = if is_failure {
            Severity::Error
        } else {
            Severity::Warning
        };
        let shown = Vec::from_iter(trace.lines().take(MAX_TRACE_LINES)).join("\n");
        let finding = Finding::error(rule, "its answer holds a stack trace")
            .with_severity(severity)
            .with_cause(causes::of_message(line, request))
            .with_expectation(expectation)
            .with_details(shown);
        return vec![finding];
    }
    if !is_internal || causes::is_rate_limit(&text) {
        return Vec::new();
    }
    let cause = causes::of_message(&text, request);
    let finding = Finding::error(rules::INTERNAL_ERROR, text)
        .with_cause(cause)
        .with_expectation(expectation);
    if trial.was_asked() {
        let finding = finding
            .with_details("The server had asked a question, and may only refuse the answer.");
        return vec![finding.with_severity(Severity::Warning)];
    }
    vec![finding]
}

fn invalid_accepted(trial: &Trial) -> Vec<Finding> {
    let (Some(breach), Some(_)) = (trial.request().breach(), trial.result()) else {
        return Vec::new();
    };
    let text = trial.text();
    let finding = if reads_like_an_error(&text) {
        let start = text::prefix(&text, 100);
        let message = format!("it refuses an input without setting `isError`: {start}");
        Finding::warning(rules::ERROR_AS_SUCCESS, message)
    } else if breach.is_minor() {
        let message = format!("it coerces or ignores a value that breaks {breach}");
        Finding::warning(rules::LENIENT_INPUT, message)
    } else {
        let message = format!("it accepts arguments that break {breach}");
        Finding::error(rules::INVALID_ACCEPTED, message)
            .with_expectation(Some(orderly_answer(false)))
    };
    vec![finding]
}

/// Whether the text of a result that claims success says that the call failed.
pub(super) fn reads_like_an_error(text: &str) -> bool {
    if let Ok(json @ Value::Object(_)) =
        serde_json::from_str(text::prefix(text, MAX_SEARCHED_CHARS))
    {
        let has_error = json
            .get("error")
            .is_some_and(|it| it.is_string() || it.is_object());
        return has_error || json["success"] == false || json["status"] == "error";
    }
    let start = text::prefix(text, 40).to_lowercase();
    let start = start.trim_start_matches(|c: char| !c.is_alphanumeric());
    let openings = [
        "error",
        "invalid ",
        "failed",
        "validation error",
        "validation failed",
        "traceback",
        "an error",
        "missing required",
    ];
    openings.iter().any(|opening| start.starts_with(opening))
}

/// Whether the trial is a success that also reads like one.
pub(super) fn is_good(trial: &Trial) -> bool {
    trial.result().is_some() && !reads_like_an_error(&trial.text())
}
