//! Text for a terminal.

use std::fmt::Display;
use std::io::{self, Write};

use comfy_table::{Table, presets};
use serde_json::Value;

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

pub fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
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
pub fn load_cells(pool: &Value) -> [String; 4] {
    let recent = &pool["recent"];
    let finished = recent["finished_per_second"].as_f64().map_or_else(|| "-".to_owned(), |rate| format!("{rate:.0}"));
    [
        text(&pool["stats"]["blocked"]),
        finished,
        seconds(recent["wait_p99_seconds"].as_f64()),
        text(&pool["stats"]["rejected"]),
    ]
}

pub fn say_warnings(pool: &Value) {
    for warning in list(&pool["warnings"]) {
        say(format_args!("warning: {}: {}", text(&pool["name"]), text(warning)));
    }
}
