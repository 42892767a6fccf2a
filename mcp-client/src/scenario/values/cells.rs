//! Giving a type to a value that came as text: a cell of a CSV file, a flag or an environment
//! variable.

use mcp_testkit_core::RawJson;

use super::numbers::{self, DecimalMark};
use crate::client::argument_types::has_one_of;

/// What a value is for, which decides what becomes of one that is empty or of a wrong type.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::scenario) enum Purpose {
    /// A wrong one is refused.
    Send,
    /// A wrong one stays text.
    SendEvenIfWrong,
    /// The allowed type is that of the actual value, and there is none if that is absent.
    Compare,
}

/// `text` as one of the `allowed` types, or `None` if it is empty and is to be left out. With no
/// types it is JSON where it reads as JSON. An error goes on from "the value", as in "is no list".
pub(in crate::scenario) fn with_type(
    text: &str,
    decimals: DecimalMark,
    allowed: &[&str],
    purpose: Purpose,
) -> Result<Option<RawJson>, String> {
    let trimmed = text.trim();
    if purpose == Purpose::Compare && trimmed.is_empty() && allowed != ["null"] {
        return Ok((!allowed.is_empty()).then(|| string(text)));
    }
    let takes_text = allowed.is_empty() || allowed.contains(&"string");
    if !takes_text
        && (allowed.contains(&"number") || allowed.contains(&"integer"))
        && let Some(number) = numbers::read(trimmed, decimals)?
    {
        return Ok(Some(number));
    }
    let json = trimmed.parse::<RawJson>().ok();
    let json = json.filter(|json| json.string().is_none());
    if let Some(json) = json.filter(|json| allowed.is_empty() || has_one_of(json, allowed)) {
        return Ok(Some(json));
    }
    if takes_text {
        return Ok(Some(string(text)));
    }
    if trimmed.is_empty() {
        return Ok(allowed.contains(&"null").then_some(RawJson::NULL));
    }
    match boolean(trimmed).filter(|_| allowed.contains(&"boolean")) {
        Some(flag) => Ok(Some(serde_json::Value::from(flag).into())),
        None if purpose != Purpose::Send => Ok(Some(string(text))),
        None => Err(format!(
            "is not of the type {}, which the schema asks for; \
             only a step that expects an error sends it as text",
            allowed.join(" or ")
        )),
    }
}

/// `text` as a JSON string.
pub(in crate::scenario) fn string(text: &str) -> RawJson {
    RawJson::encode(text).expect("a string always serializes")
}

fn boolean(text: &str) -> Option<bool> {
    let is_among = |words: [&str; 3]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_among(["true", "yes", "1"]) {
        return Some(true);
    }
    is_among(["false", "no", "0"]).then_some(false)
}
