//! A line chart over thread counts, as inline SVG. It is given only the program's own words, so it escapes nothing.

use std::fmt::{self, Display};

const WIDTH: f64 = 480.0;
const HEIGHT: f64 = 300.0;
const LEFT: f64 = 68.0;
const RIGHT: f64 = WIDTH - 14.0;
const TOP: f64 = 38.0;
const BOTTOM: f64 = HEIGHT - 42.0;
/// Keeps the first and last sizes off the edges.
const INSET: f64 = 16.0;
const NARROWEST_LABEL: f64 = 26.0;

pub struct Line {
    /// Its name in tooltips, and its class in the style sheet.
    pub name: &'static str,
    pub points: Vec<(usize, f64)>,
}

pub struct Chart {
    pub title: &'static str,
    pub lines: Vec<Line>,
    /// Drawn faintly, behind the lines.
    pub scatter: Vec<(usize, f64)>,
    /// A value to reach or to stay under.
    pub threshold: Option<f64>,
    /// Sizes to point out, each with a word that is also its class.
    pub marks: Vec<(usize, &'static str)>,
    pub label: fn(f64) -> String,
}

/// Threads run along a logarithmic axis, since the search halves and doubles. Values run up from zero.
struct Axes {
    sizes: Vec<usize>,
    step: f64,
    steps: u32,
}

impl Axes {
    fn new(chart: &Chart) -> Self {
        let points = || chart.lines.iter().flat_map(|line| &line.points).chain(&chart.scatter);
        // Marked sizes come first, to have first claim on the room for labels.
        let sizes = chart.marks.iter().map(|mark| mark.0).chain(points().map(|point| point.0)).collect();
        let most = points().map(|point| point.1).chain(chart.threshold).fold(0.0, f64::max);
        let most = if most > 0.0 { most * 1.02 } else { 1.0 };
        let decade = 10_f64.powf((most / 5.0).log10().floor());
        let step = [1.0, 2.0, 5.0].into_iter().find(|n| n * decade * 5.0 >= most).unwrap_or(10.0) * decade;
        Self { sizes, step, steps: (most / step).ceil() as u32 }
    }

    fn x(&self, threads: usize) -> f64 {
        let log = |threads: Option<&usize>| (*threads.unwrap_or(&1) as f64).ln();
        let (least, most) = (log(self.sizes.iter().min()), log(self.sizes.iter().max()));
        let along = if most > least { (log(Some(&threads)) - least) / (most - least) } else { 0.5 };
        LEFT + INSET + along * (RIGHT - LEFT - 2.0 * INSET)
    }

    fn y(&self, value: f64) -> f64 {
        BOTTOM - value / (self.step * f64::from(self.steps)) * (BOTTOM - TOP)
    }
}

impl Chart {
    fn draw_axes(&self, axes: &Axes, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for value in (0..=axes.steps).map(|step| axes.step * f64::from(step)) {
            let (x, y, label) = (LEFT - 8.0, axes.y(value), (self.label)(value));
            writeln!(f, r#"<path class="grid" d="M{LEFT} {y:.1}H{RIGHT}"/>"#)?;
            writeln!(f, r#"<text x="{x}" y="{y:.1}" dy="4" text-anchor="end">{label}</text>"#)?;
        }
        let mut taken: Vec<f64> = Vec::new();
        for &threads in &axes.sizes {
            let x = axes.x(threads);
            if taken.iter().all(|other| (x - other).abs() >= NARROWEST_LABEL) {
                writeln!(f, r#"<path class="grid" d="M{x:.1} {BOTTOM}v5"/>"#)?;
                writeln!(f, r#"<text x="{x:.1}" y="{BOTTOM}" dy="19" text-anchor="middle">{threads}</text>"#)?;
                taken.push(x);
            }
        }
        writeln!(f, r#"<text x="{}" y="{HEIGHT}" dy="-4" text-anchor="middle">threads</text>"#, LEFT.midpoint(RIGHT))
    }
}

impl Display for Chart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axes = Axes::new(self);
        writeln!(f, r#"<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{} by threads">"#, self.title)?;
        self.draw_axes(&axes, f)?;
        for (row, &(threads, word)) in self.marks.iter().enumerate() {
            // Each label has its own row, and reads away from the other mark if the edges leave room.
            let (x, y) = (axes.x(threads), 12.0 + 15.0 * row as f64);
            let is_left_of_another = self.marks.iter().any(|mark| mark.0 > threads);
            let room = 7.5 * (word.len() + 5) as f64;
            let (anchor, dx) =
                if x + room > WIDTH || (is_left_of_another && x > room) { ("end", -6) } else { ("start", 6) };
            writeln!(f, r#"<g class="mark {word}"><path d="M{x:.1} {}V{BOTTOM}"/>"#, y - 10.0)?;
            writeln!(f, r#"<text x="{x:.1}" y="{y}" dx="{dx}" text-anchor="{anchor}">{word}: {threads}</text></g>"#)?;
        }
        if let Some(value) = self.threshold {
            writeln!(f, r#"<path class="threshold" d="M{LEFT} {:.1}H{RIGHT}"/>"#, axes.y(value))?;
        }
        for &(threads, value) in &self.scatter {
            writeln!(f, r#"<circle class="run" cx="{:.1}" cy="{:.1}" r="2.5"/>"#, axes.x(threads), axes.y(value))?;
        }
        for Line { name, points } in &self.lines {
            let path: Vec<_> =
                points.iter().map(|&(n, value)| format!("{:.1},{:.1}", axes.x(n), axes.y(value))).collect();
            writeln!(f, r#"<g class="line {name}"><polyline points="{}"/>"#, path.join(" "))?;
            for &(threads, value) in points {
                let (x, y, label) = (axes.x(threads), axes.y(value), (self.label)(value));
                writeln!(
                    f,
                    r#"<circle cx="{x:.1}" cy="{y:.1}" r="3.5"><title>{name} at {threads}: {label}</title></circle>"#
                )?;
            }
            writeln!(f, "</g>")?;
        }
        writeln!(f, "</svg>")
    }
}
