//! How counts, durations, rates and names are written, the same in TOML, in JSON and in messages.

use std::time::{Duration, SystemTime};

use serde_json::Value;
use threadworks::Rate;

/// The largest whole number that a JavaScript number holds exactly. Larger counts travel as strings.
const EXACT_IN_JAVASCRIPT: u64 = (1 << 53) - 1;

/// The most characters of someone's text that a message repeats.
const LONGEST_QUOTE: usize = 80;

/// The most names that a message lists.
const LONGEST_LIST: usize = 10;

pub const MOST_POOLS: usize = 1000;
const LONGEST_NAME: usize = 256;

pub fn check_name(of: &str, name: &str) -> Result<(), String> {
    if matches!(name, "" | "." | "..") {
        return Err(format!("a {of} cannot be named {}, which no URL can address", quoted(name)));
    }
    if name.len() > LONGEST_NAME {
        return Err(format!("the {of} name {} is longer than {LONGEST_NAME} bytes", quoted(name)));
    }
    if name.contains('\0') {
        return Err(format!("the {of} name {} holds a NUL character, which no thread's name can", quoted(name)));
    }
    Ok(())
}

pub fn write_count(count: usize) -> Value {
    write_number(if count == usize::MAX { u64::MAX } else { count as u64 })
}

pub fn read_count(value: &Value) -> Result<usize, String> {
    read_number(value).map(|count| count.try_into().unwrap_or(usize::MAX))
}

/// A number, or a size such as `256 MiB`, since weights are usually bytes.
pub fn read_weight(value: &Value) -> Result<u64, String> {
    let refusal = || expected("a whole number in plain digits, a size such as \"256 MiB\", or \"unbounded\"", value);
    match value.as_str().map(str::trim).filter(|text| text.ends_with(['B', 'b'])) {
        Some(size) => parse_size::parse_size(size).map_err(|_| refusal()),
        None => read_number(value).map_err(|_| refusal()),
    }
}

pub fn write_number(number: u64) -> Value {
    match number {
        u64::MAX => "unbounded".into(),
        _ if number > EXACT_IN_JAVASCRIPT => number.to_string().into(),
        _ => number.into(),
    }
}

fn read_number(value: &Value) -> Result<u64, String> {
    let count = match value {
        Value::Number(number) => number.as_u64().filter(|&count| count <= EXACT_IN_JAVASCRIPT),
        Value::String(text) if means_no_limit(text) => Some(u64::MAX),
        // As in TOML, `10_000` is a number. `10,000` and `10.000` are not, since in many countries one of them is ten.
        Value::String(text) => text.trim().replace('_', "").parse().ok(),
        _ => None,
    };
    count.ok_or_else(|| {
        let text = value.as_str().unwrap_or_default().trim();
        let only_digits = !text.is_empty() && text.chars().all(|c| c.is_ascii_digit());
        let wanted = if only_digits || value.as_f64().is_some_and(|number| number > EXACT_IN_JAVASCRIPT as f64) {
            "a smaller number, or \"unbounded\""
        } else if text.starts_with(char::is_numeric) {
            "a whole number in plain digits such as 10000, with no separator, space or suffix"
        } else {
            "a whole number from 0 up, or \"unbounded\""
        };
        expected(wanted, value)
    })
}

fn means_no_limit(text: &str) -> bool {
    ["unbounded", "unlimited"].iter().any(|word| text.trim().eq_ignore_ascii_case(word))
}

pub fn write_rate(rate: Option<Rate>) -> String {
    let Some(rate) = rate else { return "unbounded".to_owned() };
    let period = write_duration(rate.period());
    let period = match period.as_str() {
        "1s" => "s",
        "60s" => "m",
        "1h" => "h",
        "1day" => "day",
        other => other,
    };
    format!("{}/{period}", rate.count())
}

/// Reads `50/s`, `100/5m` or `50 per second`. Whether a pool can keep to the rate is for the pool to say.
pub fn read_rate(value: &Value) -> Result<Option<Rate>, String> {
    let refusal = || expected("a count and a period, such as \"50/s\" or \"100/5m\", or \"unbounded\"", value);
    let text = value.as_str().ok_or_else(refusal)?.trim();
    if means_no_limit(text) || text.eq_ignore_ascii_case("none") {
        return Ok(None);
    }
    let at_per = || text.to_ascii_lowercase().find("per").map(|at| (&text[..at], &text[at + "per".len()..]));
    let (count, period) = text.split_once('/').or_else(at_per).ok_or_else(refusal)?;
    let count = count.trim().replace('_', "").parse().map_err(|_| {
        let wanted = format!("a whole count in plain digits up to {}, as in \"1000/s\" or \"1/2s\"", u32::MAX);
        expected(&wanted, value)
    })?;
    let period = period.trim();
    let period = if period.starts_with(char::is_alphabetic) { format!("1{period}") } else { period.to_owned() };
    if period.ends_with('M') {
        return Err(format!("{} could mean minutes or months; write \"m\" or \"month\"", quoted(text)));
    }
    Ok(Some(Rate::new(count, read_duration(&period.into()).map_err(|_| refusal())?)))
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
    // humantime panics if its sum overflows in the nanoseconds, so it is given one term at a time.
    let too_long = || format!("{} is longer than any duration; write \"never\"", quoted(text));
    let mut sum = Duration::ZERO;
    for term in terms(&text.to_lowercase()) {
        let term = humantime::parse_duration(term).map_err(|error| match error {
            humantime::DurationError::NumberOverflow if !term.contains('.') => too_long(),
            _ => refusal(),
        })?;
        sum = sum.checked_add(term).ok_or_else(too_long)?;
    }
    Ok(sum)
}

/// Splits `1m 30s` into `1m ` and `30s`.
fn terms(mut text: &str) -> Vec<&str> {
    let mut terms = Vec::new();
    while let Some(unit) = text.find(char::is_alphabetic)
        && let Some(unit_length) = text[unit..].find(|c: char| c.is_ascii_digit())
    {
        let (term, rest) = text.split_at(unit + unit_length);
        terms.push(term);
        text = rest;
    }
    terms.push(text);
    terms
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
        Value::String(text) => match unseen_character(text) {
            Some(character) => format!("{}, which holds {character}", quoted(text)),
            None => quoted(text),
        },
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "a table".to_owned(),
        scalar => scalar.to_string(),
    };
    format!("expected {what}, found {found}")
}

/// Names the first character that looks like a plain space, or like nothing, and is neither.
pub fn unseen_character(text: &str) -> Option<String> {
    text.chars().find_map(|character| {
        let name = match character {
            '\u{a0}' | '\u{2007}' | '\u{202f}' => "a no-break space",
            '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => "an invisible character",
            _ if character.is_whitespace() && !character.is_ascii() => "an unusual space",
            _ => return None,
        };
        Some(format!("{name} (U+{:04X})", u32::from(character)))
    })
}

/// Someone's text for a message: in quotes, on one line, with no control character, and cut if long.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// Names for a message: `"a", "b" and 30 more`.
pub fn listed(names: &[impl AsRef<str>]) -> String {
    let first: Vec<_> = names.iter().take(LONGEST_LIST).map(|name| quoted(name.as_ref())).collect();
    match names.len() - first.len() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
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
    fn rates_round_trip() {
        let periods = [1, 250, 1000, 1500, 60_000, 300_000, 3_600_000, 3_661_000, 86_400_000, 366 * 86_400_000];
        for (count, millis) in [1, 50, u32::MAX].into_iter().flat_map(|count| periods.map(|millis| (count, millis))) {
            let rate = Some(Rate::new(count, Duration::from_millis(millis)));
            assert_eq!(read_rate(&write_rate(rate).into()), Ok(rate));
        }
        assert_eq!(read_rate(&write_rate(None).into()), Ok(None));
    }

    #[test]
    fn a_duration_whose_unit_is_in_doubt_is_refused() {
        for value in [json!(60), json!("60"), json!("5M"), json!("1h 5M"), json!("-1s"), json!("")] {
            assert!(read_duration(&value).is_err(), "{value}");
        }
        assert_eq!(read_duration(&json!("250MS")), Ok(Duration::from_millis(250)));
    }
}
