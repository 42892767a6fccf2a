//! Numbers as spreadsheets write them in any country, such as `1,234.50` and `1 234,5`.

use mcp_testkit_core::RawJson;

/// What is known of the mark before the decimals, for a number such as `1,234` that could be two.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub(in crate::scenario) enum DecimalMark {
    /// A point marks decimals, as in JSON, and a comma could be either.
    #[default]
    Usual,
    Point,
    Comma,
    Unknown,
}

/// The parts of a number as it is written.
struct Written<'a> {
    sign: &'a str,
    /// The digits before the last mark, without those that group them.
    whole: String,
    /// The last point or comma, unless it stands several times and so groups the thousands.
    mark: Option<char>,
    after_mark: &'a str,
    exponent: &'a str,
    /// Whether the mark could group the thousands as well as stand before the decimals.
    is_doubtful: bool,
}

impl DecimalMark {
    /// What the other numbers among the `cells` of a file show. Semicolons between them suggest
    /// decimal commas, and commas between them speak against those.
    pub(in crate::scenario) fn of<'a>(cells: impl Iterator<Item = &'a str>, delimiter: u8) -> Self {
        let (mut has_point, mut has_comma) = (false, false);
        for number in cells.filter_map(split).filter(|it| !it.is_doubtful) {
            has_point |= number.mark == Some('.');
            has_comma |= number.mark == Some(',');
        }
        match (has_point, has_comma, delimiter) {
            (true, false, _) => Self::Point,
            (false, true, b';' | b'\t' | b'|') => Self::Comma,
            (false, _, b';') | (false, true, _) => Self::Unknown,
            _ => Self::Usual,
        }
    }
}

/// The number that `text` is, if it is one. It fails if `text` could be two numbers.
pub(super) fn read(text: &str, decimals: DecimalMark) -> Result<Option<RawJson>, &'static str> {
    let Some(Written {
        sign,
        mut whole,
        mark,
        after_mark,
        exponent,
        is_doubtful,
    }) = split(text)
    else {
        return Ok(None);
    };
    let mut fraction = after_mark;
    match (mark.filter(|_| is_doubtful), decimals) {
        (None, _)
        | (Some('.'), DecimalMark::Usual | DecimalMark::Point)
        | (Some(','), DecimalMark::Comma) => {}
        (_, DecimalMark::Point | DecimalMark::Comma) => whole += std::mem::take(&mut fraction),
        _ => {
            return Err(
                "could have thousands or decimals; write it as 1234 or with a fourth decimal, as 1.2340",
            );
        }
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

fn split(text: &str) -> Option<Written<'_>> {
    let (sign, unsigned) = match text.strip_prefix(['-', '−']) {
        Some(unsigned) => ("-", unsigned),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.' || c == ',') {
        return None;
    }
    let (digits, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let at = digits.rfind(['.', ',']);
    let at = at.filter(|&at| !digits[..at].contains(&digits[at..=at]));
    let (grouped, after_mark) = at.map_or((digits, ""), |at| (&digits[..at], &digits[at + 1..]));
    let groups = Vec::from_iter(grouped.split([',', '.', ' ', '\'', '’', '\u{a0}', '\u{202f}']));
    let whole = groups.concat();
    let are_digits = whole
        .bytes()
        .chain(after_mark.bytes())
        .all(|byte| byte.is_ascii_digit());
    let has_wrong_group = groups[1..].iter().any(|group| group.len() != 3);
    if has_wrong_group || !are_digits || whole.len() + after_mark.len() == 0 {
        return None;
    }
    let could_be_a_group = (1..=3).contains(&whole.len()) && !whole.starts_with('0');
    Some(Written {
        sign,
        mark: at.and_then(|at| digits[at..].chars().next()),
        is_doubtful: could_be_a_group && after_mark.len() == 3 && exponent.is_empty(),
        whole,
        after_mark,
        exponent,
    })
}
