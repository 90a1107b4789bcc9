//! The results as a Markdown table and as an SVG chart.

use std::collections::{BTreeMap, BTreeSet};

use crate::measure::Samples;
use crate::pools::Contestant;
use crate::workload::Plan;

pub struct Row {
    pub title: String,
    pub plan: Plan,
    pub samples: BTreeMap<Contestant, Samples>,
}

impl Row {
    /// The fastest peer's time divided by ours.
    fn lead(&self) -> Option<f64> {
        let peers = self.samples.iter().filter(|(contestant, _)| **contestant != Contestant::Threadworks);
        let fastest = peers.map(|(_, samples)| samples.median()).reduce(f64::min)?;
        Some(fastest / self.samples.get(&Contestant::Threadworks)?.median())
    }
}

pub fn table(rows: &[Row]) -> String {
    let columns: BTreeSet<_> = rows.iter().flat_map(|row| row.samples.keys().copied()).collect();
    let line = |first: &str, cell: &dyn Fn(Contestant) -> String, last: &str| {
        let cells: Vec<_> = columns.iter().map(|&contestant| cell(contestant)).collect();
        format!("| {first} | {} | {last} |\n", cells.join(" | "))
    };
    let mut text = line("Workload", &|contestant| contestant.to_string(), "Fastest peer ÷ ours");
    text += &line("---", &|_| "---:".into(), "---:");
    for row in rows {
        let cell = |contestant| row.samples.get(&contestant).map(Samples::to_string).unwrap_or_default();
        text += &line(&row.title, &cell, &row.lead().map(|lead| format!("**{lead:.2}**")).unwrap_or_default());
    }
    text
}

/// One panel for each workload, each on its own scale.
pub fn chart(rows: &[Row]) -> String {
    const COLUMNS: usize = 3;
    const PANEL: (usize, usize) = (330, 165);
    const LONGEST_BAR: f64 = 160.0;
    let (width, height) = (COLUMNS * PANEL.0 + 20, rows.len().div_ceil(COLUMNS) * PANEL.1 + 45);
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="#222">
<rect width="100%" height="100%" fill="#fff"/>
<text x="16" y="24" font-size="14">Nanoseconds per task, median. Shorter is better.</text>
"##
    );
    for (index, row) in rows.iter().enumerate() {
        let (left, top) = (index % COLUMNS * PANEL.0 + 16, index / COLUMNS * PANEL.1 + 56);
        svg += &format!("<g transform=\"translate({left} {top})\">\n<text font-weight=\"bold\">{}</text>\n", row.title);
        let slowest = row.samples.values().map(Samples::median).fold(0.0, f64::max);
        for (line, (contestant, samples)) in row.samples.iter().enumerate() {
            let (y, nanos) = (line * 18 + 21, samples.median());
            let length = (nanos / slowest * LONGEST_BAR).max(1.0);
            let colour = if *contestant == Contestant::Threadworks { "#0b6bcb" } else { "#b4bcc6" };
            svg += &format!(
                r#"<text y="{y}">{contestant}</text><rect x="88" y="{}" width="{length:.0}" height="13" fill="{colour}"/><text x="{:.0}" y="{y}">{nanos:.0}</text>"#,
                y - 11,
                length + 93.0,
            );
            svg += "\n";
        }
        svg += "</g>\n";
    }
    svg + "</svg>\n"
}
