//! Messages for text that is not TOML.
//!
//! The text may be a file of secrets that was given by mistake, so a line is repeated only as far as it sets a known
//! key. The parser's own messages repeat nothing.

use super::Fault;
use super::text::line_of;
use crate::alarm::RulePatch;
use crate::settings::Key;
use crate::spelling::{quoted, read_count, unseen_character};

pub(super) const TABLES: [&str; 3] = ["pools", "alarms", "job_queues"];

pub(super) fn explain(text: &str, error: &toml::de::Error) -> Fault {
    let line = error.span().map(|span| line_of(text, span.start));
    let statement = line.and_then(|line| text.lines().nth(line - 1)?.split('#').next()).unwrap_or_default();
    let message = odd_character(statement).unwrap_or_else(|| match known_assignment(statement) {
        Some((key, value)) => format!("{key} = …: {}", bare_value(value).as_deref().unwrap_or(error.message())),
        None => error.message().to_owned(),
    });
    Fault { line, message }
}

/// Names what a word processor, a web page or an input method has put in, which the writer cannot see.
fn odd_character(statement: &str) -> Option<String> {
    if let Some(character) = unseen_character(statement) {
        return Some(format!("there is {character}; type the line again with plain spaces"));
    }
    let found = statement.chars().find(|c| "“”„‘’«»＝［］＂．".contains(*c))?;
    Some(format!("TOML does not read {found}; use the plain \" = . [ and ] of an English keyboard"))
}

/// The key and the value, if the key is one of a pool or of an alarm.
fn known_assignment(statement: &str) -> Option<(&str, &str)> {
    let (path, value) = statement.trim().split_once('=')?;
    let is_ours = path.split_once('.').is_none_or(|(table, _)| TABLES.contains(&table));
    let key = path.rsplit('.').next()?.trim();
    (is_ours && Key::names().chain(RulePatch::KEYS).any(|name| name == key)).then_some((key, value.trim()))
}

/// Explains a value without quotes that TOML cannot read, such as `60s` or `10,000`.
fn bare_value(value: &str) -> Option<String> {
    if value.is_empty() || value.contains(['"', '\'', '[', '{', '=']) || toml::de::DeValue::parse(value).is_ok() {
        return None;
    }
    let is_numeric = value.trim_end_matches(['k', 'K']).chars().all(|c| "0123456789,._ ".contains(c));
    let as_count = read_count(&value.into()).err().filter(|_| is_numeric);
    Some(as_count.unwrap_or_else(|| format!("this value needs quotes, as {}", quoted(value))))
}
