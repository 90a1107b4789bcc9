//! Numbers and times as people read them.

use std::time::Duration;

/// Three significant digits, or all the whole ones, with no trailing zeros: `0.25`, `44.4`, `1,980`.
pub fn number(value: f64) -> String {
    let decimals = if value > 0.0 { (2.0 - value.log10().floor()).clamp(0.0, 9.0) as usize } else { 0 };
    let text = format!("{value:.decimals$}");
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    match fraction.trim_end_matches('0') {
        "" => groups.join(","),
        fraction => format!("{}.{fraction}", groups.join(",")),
    }
}

pub fn time(time: Duration) -> String {
    let seconds = time.as_secs_f64();
    let units = [(1.0, "s"), (1e3, "ms"), (1e6, "µs"), (1e9, "ns")];
    let (scale, unit) = units.into_iter().find(|(scale, _)| seconds * scale >= 0.9995).unwrap_or(units[1]);
    format!("{} {unit}", number(seconds * scale))
}

/// Rounded down, so that a share that misses 95% or 99% never reads as reaching it.
pub fn percent(share: f64) -> String {
    format!("{:.1}%", (share * 1000.0 + 1e-9).floor() / 10.0)
}

pub fn count(count: f64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1.0 { "" } else { "s" })
}

pub fn threads(threads: usize) -> String {
    count(threads as f64, "thread")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits_and_drop_empty_ones() {
        let numbers = [0.0, 0.0123, 0.5, 44.44, 100.0, 1980.4, 1e6].map(number);
        assert_eq!(numbers, ["0", "0.0123", "0.5", "44.4", "100", "1,980", "1,000,000"]);
        let times = [0, 7, 999_999, 2_000_000, 10_160_000, 90_000_000_000].map(Duration::from_nanos).map(time);
        assert_eq!(times, ["0 ms", "7 ns", "1 ms", "2 ms", "10.2 ms", "90 s"]);
        assert_eq!([0.98999, 0.99, 1.0].map(percent), ["98.9%", "99.0%", "100.0%"]);
    }
}
