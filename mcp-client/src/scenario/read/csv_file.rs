//! Rows from a CSV file, as spreadsheets save it and as people type it.

use std::{cmp::Reverse, collections::BTreeSet, sync::Arc};

use csv::{ReaderBuilder, StringRecord};
use mcp_testkit_core::json::FileError;

use crate::scenario::{
    plan::Row,
    values::{numbers::DecimalMark, scope::Variable},
};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How many lines of titles and notes may stand above the header.
const MAX_LINES_ABOVE_HEADER: usize = 20;

/// One record, with its cells cleaned and without the empty ones at its end.
struct Record {
    line: usize,
    cells: Vec<String>,
    /// Whether it has a quote that is not closed at the end of its cell, and so has swallowed the lines after it.
    has_open_quote: bool,
    has_quotes: bool,
    has_delimiter: bool,
}

/// Reads `text`; errors call it `file`. `used` has the names of the test's placeholders: a column
/// that differs from one only in case, spaces and punctuation takes that name. Those that are
/// `needed`, as nothing else gives them a value, show which line is the header.
pub(super) fn parse(
    file: &str,
    text: &str,
    used: &BTreeSet<String>,
    needed: &BTreeSet<String>,
) -> Result<Vec<Row>, FileError> {
    let error = |line, problem: &str| FileError::new(file, problem).at_line(line);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let Some((delimiter, position)) = find_header(&text, needed) else {
        return Err(FileError::new(file, "is empty"));
    };
    let mut records = records(&text, delimiter).skip(position);
    let header = records
        .next()
        .ok_or_else(|| FileError::new(file, "is empty"))?;
    let columns = Vec::from_iter(header.cells.iter().map(|cell| column_name(cell, used)));
    let mut seen = BTreeSet::new();
    if let Some(twice) = columns
        .iter()
        .find(|it| !it.is_empty() && !seen.insert(*it))
    {
        return Err(error(
            header.line,
            &format!("the column {twice:?} stands twice; keep one"),
        ));
    }

    // The header stands again where tables were joined.
    let records =
        Vec::from_iter(records.filter(|it| it.cells != header.cells || columns.len() == 1));
    let cells = records.iter().flat_map(|record| &record.cells);
    let decimals = DecimalMark::of(cells.map(String::as_str), delimiter);
    let mut rows = Vec::new();
    for record in records {
        if columns.len() > 1 && !record.has_delimiter {
            let problem = format!(
                "has no {:?}, as the other lines do; remove it if it is no row",
                char::from(delimiter)
            );
            return Err(error(record.line, &problem));
        }
        if record.has_open_quote {
            return Err(error(
                record.line,
                "a quote is opened and not closed at the end of its cell",
            ));
        }
        if record.cells.len() > columns.len() {
            let problem = format!(
                "has {} cells, and the header has {}; put a cell with {:?} in it in double quotes",
                record.cells.len(),
                columns.len(),
                char::from(delimiter)
            );
            return Err(error(record.line, &problem));
        }
        // A spreadsheet may leave out the empty cells at the end of a line.
        let cells = record
            .cells
            .iter()
            .map(String::as_str)
            .chain(std::iter::repeat(""));
        let named = columns
            .iter()
            .zip(cells)
            .filter(|(name, _)| !name.is_empty());
        rows.push(Row {
            line: record.line,
            cells: named
                .map(|(name, cell)| (name.clone(), Variable::cell(cell, decimals)))
                .collect(),
        });
    }
    Ok(rows)
}

/// The delimiter and the position among the records of the line that names the most placeholders.
/// Among equals it is the first, with the delimiter that gives it the most cells.
fn find_header(text: &str, used: &BTreeSet<String>) -> Option<(u8, usize)> {
    let mut best = None;
    let mut best_score = None;
    for delimiter in DELIMITERS {
        for (position, record) in records(text, delimiter)
            .take(MAX_LINES_ABOVE_HEADER)
            .enumerate()
        {
            let names =
                BTreeSet::from_iter(record.cells.iter().map(|cell| column_name(cell, used)));
            let used_count = names.iter().filter(|name| used.contains(&***name)).count();
            let score = Some((used_count, Reverse(position), record.cells.len()));
            if score > best_score {
                best_score = score;
                best = Some((delimiter, position));
            }
        }
    }
    best
}

/// The records that are not blank.
fn records(text: &str, delimiter: u8) -> impl Iterator<Item = Record> {
    let mut reader = ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let mut record = StringRecord::new();
    let all = std::iter::from_fn(move || {
        let before = reader.position().clone();
        // Text in memory, with any number of cells on a line, cannot fail to be read.
        reader
            .read_record(&mut record)
            .ok()
            .filter(|has_record| *has_record)?;
        let read = &text[before.byte() as usize..reader.position().byte() as usize];
        let source = read.trim_start_matches('\n');
        let mut cells = Vec::from_iter(record.iter().map(|cell| clean(cell, source)));
        while cells.last().is_some_and(String::is_empty) {
            cells.pop();
        }
        Some(Record {
            line: before.line() as usize + read.len() - source.len(),
            has_open_quote: record
                .iter()
                .any(|cell| cell.contains('\n') && !is_quoted(cell, source)),
            has_quotes: source.contains('"'),
            has_delimiter: record.len() > 1,
            cells,
        })
    });
    // A line such as `""` is a row with an empty cell, and is how that is written.
    all.filter(|record| !record.cells.is_empty() || (record.has_quotes && !record.has_delimiter))
}

/// Whether its line `source` has all of `cell` within quotes.
fn is_quoted(cell: &str, source: &str) -> bool {
    source.contains(&format!("\"{}\"", cell.replace('"', "\"\"")))
}

/// A cell without the space around it, unless its line `source` has that space within quotes.
fn clean(cell: &str, source: &str) -> String {
    let trimmed = cell.trim();
    if trimmed.len() == cell.len() || is_quoted(cell, source) {
        return cell.to_owned();
    }
    // After a space, as in `a, "b"`, the parser has taken the quotes for text.
    match trimmed
        .strip_prefix('"')
        .and_then(|it| it.strip_suffix('"'))
    {
        Some(quoted) => quoted.replace("\"\"", "\""),
        None => trimmed.to_owned(),
    }
}

fn column_name(cell: &str, used: &BTreeSet<String>) -> Arc<str> {
    let comparable = |name: &str| -> String {
        let letters = name.chars().filter(|c| c.is_alphanumeric());
        letters.flat_map(char::to_lowercase).collect()
    };
    let cell = cell.trim();
    let wanted = comparable(cell);
    let alike = || {
        used.iter()
            .find(|name| comparable(name) == wanted && !wanted.is_empty())
    };
    used.get(cell)
        .or_else(alike)
        .map_or(cell, String::as_str)
        .into()
}
