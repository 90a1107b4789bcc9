//! Text for a terminal.

use std::fmt::Display;
use std::io::{self, Write};

use comfy_table::{Table, presets};
use serde::Serialize;
use serde_json::Value;
use threadworks_ops::api::{Counts, Recent, Values};

/// Prints a line. A reader that has gone away, as `head` does, is no error.
pub fn say(line: impl Display) {
    let _ = writeln!(io::stdout(), "{line}");
}

/// Someone's text with its control characters spelled out.
pub fn plain(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}

pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), plain)
}

pub fn seconds(value: Option<f64>) -> String {
    match value {
        None => "-".to_owned(),
        Some(value @ 1.0..) => format!("{value:.2} s"),
        Some(value) => format!("{:.2} ms", value * 1e3),
    }
}

pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    Table::new().load_preset(presets::NOTHING).set_header(header).add_rows(rows).trim_fmt()
}

/// A pool's blocked tasks, its tasks each second, its wait's p99 and its rejections.
pub fn load_cells(stats: &Counts, recent: &Recent) -> [String; 4] {
    let finished = recent.finished_per_second.map_or_else(|| "-".to_owned(), |rate| format!("{rate:.0}"));
    [stats.blocked.to_string(), finished, seconds(recent.wait_p99_seconds), stats.rejected.to_string()]
}

/// `max_threads=8 timing=true`
pub fn assignments(values: &Values) -> String {
    values.iter().map(|(key, value)| format!("{}={}", plain(key), text(value))).collect::<Vec<_>>().join(" ")
}

pub fn say_warnings<'a>(subject: &str, warnings: impl IntoIterator<Item = &'a String>) {
    for warning in warnings {
        say(format_args!("warning: {}: {}", plain(subject), plain(warning)));
    }
}

pub fn say_json(value: &impl Serialize) -> anyhow::Result<()> {
    say(serde_json::to_string_pretty(value)?);
    Ok(())
}
