//! A report as one page that needs no script and nothing from elsewhere.

use html_escape::encode_safe;

use super::{Moment, Report};

const STYLE: &str = "body{font:15px/1.5 system-ui,sans-serif;max-width:920px;margin:2em auto;padding:0 1em;color:#1c2430}\
    table{border-collapse:collapse;width:100%}th,td{padding:.3em .6em;text-align:right;border-bottom:1px solid #dde}\
    th:first-child,td:first-child{text-align:left}li,td:first-child{overflow-wrap:anywhere}\
    svg{width:100%}svg text{font-size:12px;fill:#556}h2 span{font-size:14px;font-weight:400;margin-left:1em}";
const BLUE: &str = "#1f6fd0";
const ORANGE: &str = "#c96a00";
const RED: &str = "#c4243c";

type Series = (&'static str, &'static str, fn(&Moment) -> Option<f64>);

impl Report {
    /// One self-contained HTML page, with the table and charts of throughput and latency.
    pub fn to_html(&self) -> String {
        let row = |(index, cells): (usize, &Vec<String>)| {
            let tag = if index == 0 { "th" } else { "td" };
            format!(
                "<tr>{}</tr>",
                cells.iter().map(|cell| format!("<{tag}>{}</{tag}>", encode_safe(cell))).collect::<String>()
            )
        };
        let table: String = self.cells().iter().enumerate().map(row).collect();
        let remarks: String = self.remarks().iter().map(|line| format!("<li>{}</li>", encode_safe(line))).collect();
        let throughput = self.chart(
            "Calls a second",
            &[("all", BLUE, |at| Some(at.calls_per_second)), ("failed", RED, |at| Some(at.errors_per_second))],
        );
        let percentiles: [Series; 3] = [
            ("p50", BLUE, |at| Some(at.latency?.p50_ms)),
            ("p95", ORANGE, |at| Some(at.latency?.p95_ms)),
            ("p99", RED, |at| Some(at.latency?.p99_ms)),
        ];
        format!(
            "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content='width=device-width'>\
             <meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\
             <title>Load test</title><style>{STYLE}</style><h1>Load test {}</h1><p>{}.</p><table>{table}</table><ul>{remarks}</ul>{throughput}{}</html>\n",
            if self.passed() { "passed" } else { "failed" },
            self.headline(),
            self.chart("Latency in ms", &percentiles),
        )
    }

    fn chart(&self, title: &str, series: &[Series]) -> String {
        let highest = series.iter().flat_map(|(.., value)| self.timeline.iter().filter_map(value)).fold(1e-3, f64::max);
        let magnitude = 10_f64.powf((highest / 4.0).log10().floor());
        let step = [1.0, 2.0, 5.0]
            .into_iter()
            .map(|factor| factor * magnitude)
            .find(|step| step * 4.0 >= highest)
            .unwrap_or(10.0 * magnitude);
        let (x, y) = (|seconds: f64| 60.0 + 820.0 * seconds / self.seconds, |value: f64| 210.0 - 50.0 * value / step);
        let mut svg = String::new();
        for tick in [0.0, 1.0, 2.0, 3.0, 4.0] {
            let (value, seconds) = ((tick * step * 1e6).round() / 1e6, self.seconds * tick / 4.0);
            svg += &format!(
                "<path d='M60 {0:.1}H880' stroke='#dde'/><text x='54' y='{0:.1}' dy='4' text-anchor='end'>{value}</text>",
                y(value)
            );
            svg += &format!("<text x='{:.1}' y='230' text-anchor='middle'>{seconds:.1} s</text>", x(seconds));
        }
        let mut legend = String::new();
        for (name, colour, value) in series {
            let points: Vec<_> = self
                .timeline
                .iter()
                .filter_map(|at| Some(format!("{:.1},{:.1}", x(at.seconds), y(value(at)?))))
                .collect();
            // The first point twice, so that a lone one still shows as a dot.
            let points = points.first().into_iter().chain(&points).cloned().collect::<Vec<_>>().join(" ");
            svg += &format!(
                "<polyline points='{points}' fill='none' stroke='{colour}' stroke-width='2' stroke-linecap='round'/>"
            );
            legend += &format!("<span style='color:{colour}'>— {name}</span>");
        }
        format!("<h2>{title}{legend}</h2><svg viewBox='0 0 910 240' role='img' aria-label='{title}'>{svg}</svg>")
    }
}
