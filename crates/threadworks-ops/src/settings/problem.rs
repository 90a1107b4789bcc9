//! Why settings, or a request for them, cannot be used.

use threadworks::ConfigError;

use super::table::Key;

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub message: String,
    /// The settings that it concerns, the one at fault first.
    pub keys: Vec<Key>,
}

impl Problem {
    /// Adds what `note` says of each of its settings.
    pub fn with_notes(mut self, note: impl Fn(Key) -> Option<String>) -> Self {
        self.message.extend(self.keys.iter().filter_map(|&key| note(key)).map(|note| format!("; {note}")));
        self
    }
}

impl From<ConfigError> for Problem {
    fn from(error: ConfigError) -> Self {
        Self { message: error.to_string(), keys: error.fields().filter_map(Key::find).collect() }
    }
}
