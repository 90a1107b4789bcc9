//! Cutting users' text to a limit.

/// The longest start of `text` that is whole characters and at most `bytes` long.
pub(crate) fn clip(text: &str, bytes: usize) -> &str {
    if text.len() <= bytes {
        return text;
    }
    (0..=bytes).rev().find_map(|end| text.get(..end)).unwrap_or_default()
}
