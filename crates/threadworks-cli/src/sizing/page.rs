//! `tune --report`: one HTML page that loads nothing and runs nothing.

use std::fmt::{self, Display};
use std::time::Duration;

use threadworks_sizing::Report;

use super::chart::{Chart, Line};
use super::findings::{Findings, best_throughput, is_recommended};
use super::units::{count, number, time};

pub struct Page<'findings>(pub &'findings Findings<'findings>);

/// For text between tags. No text from outside goes into an attribute.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn marks(report: &Report) -> Vec<(usize, &'static str)> {
    let tried = |threads: &usize| {
        let sizes = report.measurements.first().zip(report.measurements.last());
        sizes.is_some_and(|(least, most)| (least.threads..=most.threads).contains(threads))
    };
    let recommended = report.recommended.map(|sizes| (sizes.max_threads, "recommended"));
    recommended.into_iter().chain(report.formula_threads.filter(tried).map(|threads| (threads, "formula"))).collect()
}

fn throughput_chart(report: &Report) -> Chart {
    let sizes = &report.measurements;
    Chart {
        title: "Throughput",
        lines: vec![Line {
            name: "median",
            points: sizes.iter().map(|size| (size.threads, size.throughput)).collect(),
        }],
        scatter: sizes.iter().flat_map(|size| size.runs.iter().map(|&run| (size.threads, run))).collect(),
        threshold: Some(report.goal.map_or(0.95 * best_throughput(report), |goal| goal.rate)),
        marks: marks(report),
        label: number,
    }
}

fn latency_chart(report: &Report) -> Chart {
    let line = |name, quantile| {
        let sizes = report.measurements.iter().filter(|size| size.latency.count() > 0);
        Line { name, points: sizes.map(|size| (size.threads, size.latency.quantile(quantile).as_secs_f64())).collect() }
    };
    Chart {
        title: "Latency",
        lines: vec![line("p99", 0.99), line("p50", 0.5)],
        scatter: Vec::new(),
        threshold: report.goal.map(|goal| goal.p99.as_secs_f64()),
        marks: marks(report),
        label: |seconds| time(Duration::from_secs_f64(seconds)),
    }
}

impl Page<'_> {
    fn charts(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let report = self.0.report;
        let key = |class: &str, words: &str| format!(r#"<span class="key {class}">{words}</span>"#);
        let (threshold, since, goal) = match report.goal {
            Some(_) => ("rate offered", "from when a task was due", key("threshold", "goal")),
            None => ("95% of the best", "from a task's start, every thread busy", String::new()),
        };
        let throughput_keys = [key("median", "median"), key("run", "each run"), key("threshold", threshold)];
        let latency_keys = [key("p50", "p50"), key("p99", "p99"), goal];
        writeln!(f, r#"<div class="charts">"#)?;
        for (chart, detail, keys) in [
            (throughput_chart(report), "successful tasks a second", throughput_keys),
            (latency_chart(report), since, latency_keys),
        ] {
            writeln!(f, "<figure><h2>{} <small>{detail}</small></h2>", chart.title)?;
            writeln!(f, "{chart}<figcaption>{}</figcaption></figure>", keys.concat())?;
        }
        writeln!(f, "</div>")
    }

    fn table(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Findings { report, columns, rows, .. } = self.0;
        writeln!(f, r#"<section class="sizes"><table><thead><tr><th>{}</th></tr></thead>"#, columns.join("</th><th>"))?;
        for (size, row) in report.measurements.iter().zip(rows) {
            let class = if is_recommended(report, size) { r#" class="chosen""# } else { "" };
            writeln!(f, "<tr{class}><td>{}</td></tr>", row.join("</td><td>"))?;
        }
        writeln!(f, "</table></section>")
    }
}

impl Display for Page<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Findings { report, subject, headline, facts, warnings, rows, snippet, .. } = self.0;
        let subject = escape(subject);
        writeln!(f, r#"<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">"#)?;
        writeln!(f, r#"<meta name="viewport" content="width=device-width, initial-scale=1">"#)?;
        writeln!(f, "<title>threadworks tune: {subject}</title>\n<style>\n{}</style>", include_str!("page.css"))?;
        writeln!(
            f,
            "</head><body><main>\n<header><p>threadworks tune</p><h1>{headline}</h1><code>{subject}</code></header>"
        )?;
        if !warnings.is_empty() {
            let items: String = warnings.iter().map(|warning| format!("<li>{}</li>", escape(warning))).collect();
            writeln!(f, r#"<ul class="warnings">{items}</ul>"#)?;
        }
        if !facts.is_empty() {
            let facts: String = facts.iter().map(|(label, fact)| format!("<dt>{label}</dt><dd>{fact}</dd>")).collect();
            let snippet = snippet.as_ref().map(|snippet| format!("<pre>{}</pre>", escape(snippet))).unwrap_or_default();
            writeln!(f, r#"<section class="answer"><dl>{facts}</dl>{snippet}</section>"#)?;
        }
        if !rows.is_empty() {
            self.charts(f)?;
            self.table(f)?;
        }
        let (took, cores, version) = (time(report.elapsed), count(report.cores, "core"), env!("CARGO_PKG_VERSION"));
        writeln!(f, "<footer>Measured in {took} on {cores} by threadworks {version}.</footer>\n</main></body></html>")
    }
}
