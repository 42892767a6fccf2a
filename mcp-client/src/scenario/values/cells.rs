//! Giving a type to a value that came as text: a cell of a CSV file, a flag or an environment
//! variable.

use mcp_testkit_core::RawJson;

use crate::client::argument_types::has_one_of;

/// Whether `text` could stand for anything but a string. If not, no schema is needed to send it.
pub(in crate::scenario) fn may_have_another_type(text: &str) -> bool {
    let text = text.trim();
    text.is_empty()
        || boolean(text).is_some()
        || !matches!(number(text), Ok(None))
        || text.parse::<RawJson>().is_ok()
}

/// `text` as one of the `allowed` types, or `None` if it is empty and is to be left out. With no
/// types it is JSON where it reads as JSON. What fits no type stays text, since a test may well
/// send a wrong value.
pub(in crate::scenario) fn with_type(
    text: &str,
    allowed: &[&str],
) -> Result<Option<RawJson>, &'static str> {
    let trimmed = text.trim();
    let json = trimmed.parse::<RawJson>().ok();
    let json = json.filter(|json| json.string().is_none());
    if let Some(json) = json.filter(|json| allowed.is_empty() || has_one_of(json, allowed)) {
        return Ok(Some(json));
    }
    if allowed.is_empty() || allowed.contains(&"string") {
        return Ok(Some(string(text)));
    }
    if trimmed.is_empty() {
        return Ok(allowed.contains(&"null").then_some(RawJson::NULL));
    }
    if allowed.contains(&"boolean")
        && let Some(flag) = boolean(trimmed)
    {
        return Ok(Some(serde_json::Value::from(flag).into()));
    }
    if (allowed.contains(&"number") || allowed.contains(&"integer"))
        && let Some(number) = number(trimmed)?
    {
        return Ok(Some(number));
    }
    Ok(Some(string(text)))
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

/// Reads a number as a spreadsheet writes it in any country, such as `1,234.50` or `1 234,5`.
fn number(text: &str) -> Result<Option<RawJson>, &'static str> {
    let (sign, unsigned) = match text.strip_prefix(['-', '−']) {
        Some(unsigned) => ("-", unsigned),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.' || c == ',') {
        return Ok(None);
    }
    let exponent_start = unsigned.find(['e', 'E']).unwrap_or(unsigned.len());
    let (digits, exponent) = unsigned.split_at(exponent_start);

    // The last mark is the decimal one, unless it stands several times.
    let mark = digits.rfind(['.', ',']);
    let mark = mark.filter(|&at| !digits[..at].contains(&digits[at..=at]));
    let (whole, fraction) = match mark {
        Some(at) => (&digits[..at], &digits[at + 1..]),
        None => (digits, ""),
    };
    let groups = Vec::from_iter(whole.split([',', '.', ' ', '\'', '’', '\u{a0}', '\u{202f}']));
    let has_wrong_group = groups[1..].iter().any(|group| group.len() != 3);
    let whole = groups.concat();
    let are_digits = whole
        .bytes()
        .chain(fraction.bytes())
        .all(|byte| byte.is_ascii_digit());
    if has_wrong_group || !are_digits || whole.len() + fraction.len() == 0 {
        return Ok(None);
    }
    let has_decimal_comma = mark.is_some_and(|at| digits[at..].starts_with(','));
    let could_be_a_group = (1..=3).contains(&whole.len()) && !whole.starts_with('0');
    if has_decimal_comma && could_be_a_group && fraction.len() == 3 && exponent.is_empty() {
        return Err("its comma could mark thousands or decimals; \
                    write the number without a comma, as in 1234 or 1.234");
    }

    let whole = match whole.trim_start_matches('0') {
        "" => "0",
        whole => whole,
    };
    let json = match fraction.trim_end_matches('0') {
        "" => format!("{sign}{whole}{exponent}"),
        fraction => format!("{sign}{whole}.{fraction}{exponent}"),
    };
    Ok(json.parse().ok())
}
