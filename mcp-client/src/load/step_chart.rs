//! A bar chart of each step's latency, as SVG.

use html_escape::encode_safe;
use mcp_testkit_core::text;

use super::{measurement::Phase, report::Row, table::step_name};

// In the units of the SVG's view box.
const BARS_LEFT: f64 = 270.0;
const LONGEST_BAR: f64 = 440.0;
const ROW_HEIGHT: usize = 24;

const MAX_LABEL_CHARS: usize = 38;

/// A heading with the legend, and a bar for each repeated step that has succeeded. The `colours`
/// are those of the 50th, 95th and 99th percentiles.
pub(super) fn to_html(rows: &[Row], colours: [&str; 3]) -> String {
    let repeated = rows.iter().filter(|row| row.phase == Phase::Iteration);
    let measured = Vec::from_iter(repeated.filter_map(|row| Some((row, row.latency?))));
    if measured.is_empty() {
        return String::new();
    }
    let highest = measured
        .iter()
        .map(|(_, it)| it.p99_ms)
        .fold(1e-6, f64::max);
    let length = |milliseconds: f64| LONGEST_BAR * milliseconds / highest;

    let mut svg = String::new();
    for (index, (row, latency)) in measured.iter().enumerate() {
        let y = index * ROW_HEIGHT + 4;
        let name = step_name(&row.step, row.tool.as_deref());
        let label = encode_safe(text::prefix(&name, MAX_LABEL_CHARS));
        svg += &format!(
            "<text x='{BARS_LEFT}' y='{y}' dx='-8' dy='12' text-anchor='end'>{label}</text>"
        );
        let percentiles @ [p50, p95, p99] = [latency.p50_ms, latency.p95_ms, latency.p99_ms];
        // The longest is drawn first, so that the others lie on top of it.
        for (value, colour) in percentiles.into_iter().zip(colours).rev() {
            let width = length(value);
            svg += &format!(
                "<rect x='{BARS_LEFT}' y='{y}' width='{width:.1}' height='16' fill='{colour}'/>"
            );
        }
        let x = BARS_LEFT + length(p99) + 6.0;
        svg += &format!("<text x='{x:.1}' y='{y}' dy='12'>{p50:.2}, {p95:.2}, {p99:.2} ms</text>");
    }
    let mut legend = String::new();
    for (name, colour) in ["p50", "p95", "p99"].into_iter().zip(colours) {
        legend += &format!("<span><i style='background:{colour}'></i>{name}</span>");
    }
    let height = measured.len() * ROW_HEIGHT;
    format!(
        "<h2>Latency of each step{legend}</h2>\
         <svg viewBox='0 0 920 {height}' role='img' aria-label='Latency of each step'>{svg}</svg>"
    )
}
