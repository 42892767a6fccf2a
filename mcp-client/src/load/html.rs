//! A report as one HTML page, which needs no script and no other file.

use html_escape::encode_safe;

use super::{
    chart::{Chart, Series},
    report::{ErrorGroup, Report},
    step_chart,
    table::{opening_lines, step_name, summary, table},
};

const STYLE: &str = "\
    body{font:15px/1.5 system-ui,sans-serif;max-width:960px;margin:2em auto;padding:0 1em;\
        color:#1c2430;background:#fff}\
    h1{margin:0}\
    h2{font-size:19px;margin:1.4em 0 .4em}\
    h2 span{font-size:14px;font-weight:400;margin-left:1.2em;white-space:nowrap}\
    h2 i{display:inline-block;width:18px;height:3px;margin-right:6px;vertical-align:middle}\
    .passed{color:#17753a}\
    .failed{color:#c4243c}\
    h3{font-size:15px;margin:1em 0 0}\
    .about,small{color:#556}\
    small{display:block}\
    h3,.about,li{overflow-wrap:anywhere}\
    div{overflow-x:auto}\
    table{border-collapse:collapse;width:100%;font-size:14px;font-variant-numeric:tabular-nums}\
    th,td{padding:.3em .6em;text-align:right;border-bottom:1px solid #dde}\
    tr:last-child{font-weight:600}\
    th:first-child,td:first-child{text-align:left;white-space:pre-wrap;overflow-wrap:anywhere;\
        min-width:13em}\
    svg{width:100%}\
    svg text{font-size:13px;fill:#445}\
    .grid{stroke:#e4e6ee}\
    .axis{stroke:#778;fill:none}";
/// The page shows text from the server under test, so it may load and run nothing.
const CONTENT_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

const BLUE: &str = "#1f6fd0";
const ORANGE: &str = "#d98200";
const PURPLE: &str = "#7a3fb0";
const RED: &str = "#c4243c";

const THROUGHPUT: Chart = Chart {
    title: "Throughput",
    unit: "calls a second",
    series: &[
        Series {
            name: "all",
            colour: BLUE,
            value: |moment| Some(moment.calls_per_second),
        },
        Series {
            name: "failed",
            colour: RED,
            value: |moment| Some(moment.errors_per_second),
        },
    ],
};
const USERS: Chart = Chart {
    title: "Users",
    unit: "users",
    series: &[Series {
        name: "iterating",
        colour: BLUE,
        value: |moment| Some(moment.users as f64),
    }],
};
const LATENCY: Chart = Chart {
    title: "Latency of successes",
    unit: "ms",
    series: &[
        Series {
            name: "p99",
            colour: PURPLE,
            value: |moment| Some(moment.latency?.p99_ms),
        },
        Series {
            name: "p95",
            colour: ORANGE,
            value: |moment| Some(moment.latency?.p95_ms),
        },
        Series {
            name: "p50",
            colour: BLUE,
            value: |moment| Some(moment.latency?.p50_ms),
        },
    ],
};

impl Report {
    /// One self-contained HTML page, with the table, the errors of each step, and charts of the
    /// users, the throughput and the latency.
    pub fn to_html(&self) -> String {
        let outcome = outcome_word(self.passed());
        let opening = opening_paragraphs(self);
        let summary = summary(self);
        let verdicts = verdict_items(self);
        let throughput = THROUGHPUT.to_html(&self.timeline);
        let latency = LATENCY.to_html(&self.timeline);
        let users = USERS.to_html(&self.timeline);
        let step_latency = step_chart::to_html(&self.steps, [BLUE, ORANGE, PURPLE]);
        let target = encode_safe(self.target.as_deref().unwrap_or_default());
        let date = self.date.replace('T', " ").replace('Z', " UTC");
        let rows = table_rows(self);
        let errors = error_section(self);
        format!(
            "<!doctype html><html lang=en><meta charset=utf-8>\
             <meta name=viewport content='width=device-width'>\
             <meta http-equiv=Content-Security-Policy content=\"{CONTENT_POLICY}\">\
             <title>Load test {outcome}</title><style>{STYLE}</style>\
             <h1>Load test <span class={outcome}>{outcome}</span></h1>\
             <p class=about>{target} <time>{date}</time></p>\
             {opening}<p>{summary}.</p><ul>{verdicts}</ul>\
             {users}{throughput}{latency}{step_latency}\
             <h2>Steps</h2><div><table>{rows}</table></div>\
             {errors}</html>\n"
        )
    }
}

/// The word for an outcome, which is also its CSS class.
fn outcome_word(passed: bool) -> &'static str {
    if passed { "passed" } else { "failed" }
}

fn opening_paragraphs(report: &Report) -> String {
    let mut html = String::new();
    for line in opening_lines(report) {
        html += &format!("<p class=failed>{}</p>", encode_safe(&line));
    }
    html
}

fn verdict_items(report: &Report) -> String {
    let mut html = String::new();
    for verdict in &report.thresholds {
        let class = outcome_word(verdict.passed);
        let text = verdict.to_string();
        html += &format!("<li class={class}>{}</li>", encode_safe(&text));
    }
    html
}

fn table_rows(report: &Report) -> String {
    let mut html = String::new();
    for (index, line) in table(report).iter().enumerate() {
        let tag = if index == 0 { "th" } else { "td" };
        html += "<tr>";
        for cell in line {
            html += &format!("<{tag}>{}</{tag}>", encode_safe(cell));
        }
        html += "</tr>";
    }
    html
}

/// The errors under a heading for each step, or nothing if there were none.
fn error_section(report: &Report) -> String {
    let mut html = String::new();
    let is_of_one_step =
        |a: &ErrorGroup, b: &ErrorGroup| (a.phase, &a.step, &a.tool) == (b.phase, &b.step, &b.tool);
    for groups in report.error_groups.chunk_by(is_of_one_step) {
        let step = step_name(&groups[0].step, groups[0].tool.as_deref());
        html += &format!("<h3>{}</h3><ul>", encode_safe(&step));
        for group in groups {
            html += &format!("<li>{} × {}", group.count, encode_safe(&group.message));
            if group.example != group.message {
                html += &format!("<small>such as: {}</small>", encode_safe(&group.example));
            }
            html += "</li>";
        }
        html += "</ul>";
    }
    if html.is_empty() {
        return html;
    }
    format!("<h2>Errors</h2>{html}")
}
