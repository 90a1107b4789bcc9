//! How counts, durations and names are written, the same in TOML, in JSON and in messages.

use std::time::{Duration, SystemTime};

use serde_json::Value;

/// The largest whole number that a JavaScript number holds exactly. Larger counts travel as strings.
const EXACT_IN_JAVASCRIPT: u64 = (1 << 53) - 1;

/// The most characters of someone's text that a message repeats.
const LONGEST_QUOTE: usize = 80;

pub fn write_count(count: usize) -> Value {
    match count {
        usize::MAX => "unbounded".into(),
        _ if count as u64 > EXACT_IN_JAVASCRIPT => count.to_string().into(),
        _ => count.into(),
    }
}

pub fn read_count(value: &Value) -> Result<usize, String> {
    let count = match value {
        Value::Number(number) => {
            number.as_u64().filter(|&count| count <= EXACT_IN_JAVASCRIPT).and_then(|count| count.try_into().ok())
        }
        Value::String(text) if text.trim().eq_ignore_ascii_case("unbounded") => Some(usize::MAX),
        Value::String(text) => text.trim().parse().ok(),
        _ => None,
    };
    count.ok_or_else(|| expected("a whole number from 0 to 2^53 - 1, or \"unbounded\"", value))
}

pub fn write_duration(duration: Duration) -> String {
    match duration {
        Duration::MAX => "never".to_owned(),
        _ if duration.subsec_nanos() == 0 && duration.as_secs() < 120 => format!("{}s", duration.as_secs()),
        _ => humantime::format_duration(duration).to_string(),
    }
}

pub fn read_duration(value: &Value) -> Result<Duration, String> {
    let refusal = || expected("a duration with a unit, such as \"60s\" or \"250ms\", or \"never\"", value);
    let text = value.as_str().ok_or_else(refusal)?.trim();
    if text.eq_ignore_ascii_case("never") {
        return Ok(Duration::MAX);
    }
    // To humantime a capital M is months, which nobody who types "5M" here means.
    if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
        return Err(format!("{} could mean minutes or months; write \"m\" or \"months\"", quoted(text)));
    }
    humantime::parse_duration(&text.to_lowercase()).map_err(|_| refusal())
}

pub fn read_switch(value: &Value) -> Result<bool, String> {
    let from_text = || value.as_str()?.trim().to_lowercase().parse().ok();
    value.as_bool().or_else(from_text).ok_or_else(|| expected("true or false", value))
}

pub fn write_time(at: SystemTime) -> String {
    humantime::format_rfc3339_millis(at.max(SystemTime::UNIX_EPOCH)).to_string()
}

pub fn expected(what: &str, found: &Value) -> String {
    let found = match found {
        Value::String(text) => quoted(text),
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "a table".to_owned(),
        scalar => scalar.to_string(),
    };
    format!("expected {what}, found {found}")
}

/// Someone's text for a message: in quotes, on one line, with no control character, and cut if long.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn counts_round_trip_even_through_a_javascript_number() {
        for count in (0..usize::BITS).flat_map(|bits| [1 << bits, (1 << bits) + 1, usize::MAX >> bits]) {
            let written = write_count(count);
            let after_javascript = written.as_f64().map_or(written.clone(), |number| json!(number as u64));
            assert_eq!(read_count(&after_javascript), Ok(count));
        }
    }

    #[test]
    fn durations_round_trip() {
        let seconds = (0..64).map(|bits| u64::MAX >> bits).chain([0, 60, 120]);
        for duration in seconds.flat_map(|s| [0, 1, 250_000_000, 999_999_999].map(|ns| Duration::new(s, ns))) {
            assert_eq!(read_duration(&write_duration(duration).into()), Ok(duration));
        }
    }

    #[test]
    fn a_duration_whose_unit_is_in_doubt_is_refused() {
        for value in [json!(60), json!("60"), json!("5M"), json!("1h 5M"), json!("-1s"), json!("")] {
            assert!(read_duration(&value).is_err(), "{value}");
        }
        assert_eq!(read_duration(&json!("250MS")), Ok(Duration::from_millis(250)));
    }
}
