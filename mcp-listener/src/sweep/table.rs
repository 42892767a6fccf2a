//! The table of faults and outcomes.

use std::{collections::BTreeSet, fmt};

use mcp_testkit_core::text;

use super::{outcome::CaseReport, plan::Place};

/// Writes a row for each fault, and a column for each place that has a case.
pub(super) fn write(f: &mut fmt::Formatter<'_>, cases: &[CaseReport]) -> fmt::Result {
    let places: BTreeSet<Place> = cases.iter().map(|case| case.place).collect();
    let mut head = vec!["fault".to_owned(), "legal".to_owned()];
    head.extend(places.iter().map(Place::to_string));
    let mut rows = vec![head];
    for of_fault in cases.chunk_by(|a, b| a.fault == b.fault) {
        let is_legal = of_fault.iter().any(|case| case.legal);
        let mut row = vec![
            text::printable(&of_fault[0].fault).into_owned(),
            if is_legal { "yes" } else { "no" }.to_owned(),
        ];
        for place in &places {
            let case = of_fault.iter().find(|case| case.place == *place);
            row.push(case.map_or("-".to_owned(), cell));
        }
        rows.push(row);
    }
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
    for row in &rows {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell:width$}"));
        writeln!(f, "{}", Vec::from_iter(cells).join("  ").trim_end())?;
    }
    Ok(())
}

/// The rules that were broken, with the errors in capitals, or else how the run ended.
fn cell(case: &CaseReport) -> String {
    if case.findings.is_empty() {
        return case.outcome.to_string();
    }
    let rules = case
        .findings
        .iter()
        .map(|finding| match finding.is_error() {
            true => finding.rule().to_uppercase(),
            false => finding.rule().to_owned(),
        });
    Vec::from_iter(rules).join(",")
}
