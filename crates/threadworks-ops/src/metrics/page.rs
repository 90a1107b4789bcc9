//! Metrics as values, and as text.

use std::fmt::{self, Display, Write};
use std::ops::Range;
use std::time::Duration;

/// The upper bounds of a histogram's buckets, with their `le` labels. A last bucket takes the rest.
#[rustfmt::skip]
pub const BUCKETS: [(f64, &str); 16] = [
    (1e-5, "1e-05"), (1e-4, "0.0001"), (0.001, "0.001"), (0.005, "0.005"), (0.01, "0.01"), (0.025, "0.025"),
    (0.05, "0.05"), (0.1, "0.1"), (0.25, "0.25"), (0.5, "0.5"), (1.0, "1"), (2.5, "2.5"),
    (5.0, "5"), (10.0, "10"), (60.0, "60"), (300.0, "300"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    /// Version 0.0.4.
    Prometheus,
    /// Version 1.0, without the last line, `# EOF`.
    OpenMetrics,
}

pub enum Value {
    Gauge(f64),
    Counter(u64),
    Summary {
        sum: f64,
        count: u64,
    },
    /// `up_to` has the count up to each of [`BUCKETS`].
    Histogram {
        sum: f64,
        count: u64,
        up_to: Vec<u64>,
    },
}

impl Value {
    pub fn summary(times: &threadworks::Histogram) -> Self {
        Self::Summary { sum: times.sum().as_secs_f64(), count: times.count() }
    }

    pub fn histogram(times: &threadworks::Histogram) -> Self {
        let up_to = BUCKETS.iter().map(|&(bound, _)| times.count_up_to(Duration::from_secs_f64(bound))).collect();
        Self::Histogram { sum: times.sum().as_secs_f64(), count: times.count(), up_to }
    }
}

#[derive(Default)]
pub struct Family {
    /// With the prefix, and for a counter with `_total`.
    pub name: String,
    pub help: &'static str,
    /// There is at least one sample, and all are of one type. Each has its part of `labels`.
    pub samples: Vec<(Range<usize>, Value)>,
    /// Each has its part of `label_values`. An allocation for each label would nearly double a scrape's time.
    labels: Vec<(&'static str, Range<usize>)>,
    label_values: String,
}

/// Every format wants each metric's samples together, while a pool is best read once: so they are gathered here.
#[derive(Default)]
pub struct Page {
    pub families: Vec<Family>,
}

impl Page {
    pub fn add(&mut self, name: &str, help: &'static str, labels: &[(&'static str, &str)], value: Value) {
        const PREFIX: &str = "threadworks_";
        let known = self.families.iter().rposition(|family| family.name.strip_prefix(PREFIX) == Some(name));
        let place = known.unwrap_or_else(|| {
            self.families.push(Family { name: format!("{PREFIX}{name}"), help, ..Family::default() });
            self.families.len() - 1
        });
        self.families[place].add(labels, value);
    }

    pub fn gauge(&mut self, name: &str, help: &'static str, labels: &[(&'static str, &str)], value: impl Into<f64>) {
        self.add(name, help, labels, Value::Gauge(value.into()));
    }

    pub fn to_text(&self, format: Format) -> String {
        let mut text = String::new();
        // Writing to a String cannot fail.
        let _ = self.families.iter().try_for_each(|family| family.write(&mut text, format));
        text
    }
}

impl Family {
    fn add(&mut self, labels: &[(&'static str, &str)], value: Value) {
        self.samples.push((self.labels.len()..self.labels.len() + labels.len(), value));
        for &(key, value) in labels {
            self.labels.push((key, self.label_values.len()..self.label_values.len() + value.len()));
            self.label_values.push_str(value);
        }
    }

    pub fn labels(&self, part: &Range<usize>) -> impl Iterator<Item = (&str, &str)> {
        self.labels[part.clone()].iter().map(|(key, value)| (*key, &self.label_values[value.clone()]))
    }

    /// OpenMetrics has `_total` on a counter's samples, but not on its family.
    pub fn open_metrics_name(&self) -> &str {
        self.name.strip_suffix("_total").unwrap_or(&self.name)
    }

    fn write(&self, text: &mut String, format: Format) -> fmt::Result {
        let Self { name, help, samples, .. } = self;
        let family = if format == Format::OpenMetrics { self.open_metrics_name() } else { name };
        let kind = match samples[0].1 {
            Value::Gauge(_) => "gauge",
            Value::Counter(_) => "counter",
            Value::Summary { .. } => "summary",
            Value::Histogram { .. } => "histogram",
        };
        writeln!(text, "# HELP {family} {help}\n# TYPE {family} {kind}")?;
        let mut labels = String::new();
        for (part, value) in samples {
            labels.clear();
            self.labels(part).for_each(|(key, value)| push_label(&mut labels, key, value));
            if let Value::Histogram { count, up_to, .. } = value {
                for (le, count) in BUCKETS.iter().map(|&(_, le)| le).zip(up_to).chain([("+Inf", count)]) {
                    writeln!(text, "{name}_bucket{{{labels},le=\"{le}\"}} {count}")?;
                }
            }
            let mut line = |suffix: &str, value: &dyn Display| match labels.as_str() {
                "" => writeln!(text, "{name}{suffix} {value}"),
                labels => writeln!(text, "{name}{suffix}{{{labels}}} {value}"),
            };
            match value {
                Value::Gauge(f64::INFINITY) => line("", &"+Inf")?,
                Value::Gauge(value) => line("", value)?,
                Value::Counter(count) => line("", count)?,
                Value::Summary { sum, count } | Value::Histogram { sum, count, .. } => {
                    line("_sum", sum)?;
                    line("_count", count)?;
                }
            }
        }
        Ok(())
    }
}

fn push_label(labels: &mut String, key: &str, value: &str) {
    labels.extend([if labels.is_empty() { "" } else { "," }, key, "=\""]);
    for character in value.chars() {
        match character {
            '\\' | '"' => labels.extend(['\\', character]),
            '\n' => labels.push_str(r"\n"),
            _ => labels.push(character),
        }
    }
    labels.push('"');
}
