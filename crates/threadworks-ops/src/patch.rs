//! A pool's settings as keys and values: what a file's table, a request's body and the change log hold.

use std::str::FromStr;
use std::time::Duration;

use serde_json::{Map, Value};
use threadworks::{ConfigError, Growth, Rejection, Settings, ThreadPool};

use crate::spelling::{expected, quoted, read_count, read_duration, read_switch, write_count, write_duration};

const KEYS: &str = "core_threads, max_threads, keep_alive, core_timeout, queue_capacity, growth, rejection and timing";
const POLICIES: &str = "\"abort\", \"caller-runs\", \"discard\", \"discard-oldest\", \"block\" or \"custom\"";

/// New values for some of a pool's settings.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Patch {
    core_threads: Option<usize>,
    max_threads: Option<usize>,
    keep_alive: Option<Duration>,
    core_timeout: Option<bool>,
    queue_capacity: Option<usize>,
    growth: Option<Growth>,
    rejection: Option<Rejection>,
    timing: Option<bool>,
}

impl Patch {
    /// Reads one key's value. The error names the key.
    pub fn set(&mut self, key: &str, value: &Value) -> Result<(), String> {
        let outcome = match key {
            "core_threads" => fill(&mut self.core_threads, read_count(value)),
            "max_threads" => fill(&mut self.max_threads, read_count(value)),
            "keep_alive" => fill(&mut self.keep_alive, read_duration(value)),
            "core_timeout" => fill(&mut self.core_timeout, read_switch(value)),
            "queue_capacity" => fill(&mut self.queue_capacity, read_count(value)),
            "growth" => fill(&mut self.growth, read_choice(value, "\"queue-first\" or \"threads-first\"")),
            "rejection" => fill(&mut self.rejection, read_choice(value, POLICIES)),
            "timing" => fill(&mut self.timing, read_switch(value)),
            _ => return Err(format!("unknown key {}; the settings are {KEYS}", quoted(key))),
        };
        outcome.map_err(|problem| format!("{key}: {problem}"))
    }

    pub fn apply_to(&self, settings: &mut Settings) {
        settings.core_threads = self.core_threads.unwrap_or(settings.core_threads);
        settings.max_threads = self.max_threads.unwrap_or(settings.max_threads);
        settings.keep_alive = self.keep_alive.unwrap_or(settings.keep_alive);
        settings.core_timeout = self.core_timeout.unwrap_or(settings.core_timeout);
        settings.queue_capacity = self.queue_capacity.unwrap_or(settings.queue_capacity);
        settings.growth = self.growth.unwrap_or(settings.growth);
        settings.rejection = self.rejection.unwrap_or(settings.rejection);
        settings.timing = self.timing.unwrap_or(settings.timing);
    }

    /// The settings of a new pool. As with the pool's builder, a thread count left out yields to the one given.
    pub fn over_defaults(&self) -> Settings {
        let mut settings = Settings::default();
        settings.core_threads = settings.core_threads.min(self.max_threads.unwrap_or(usize::MAX));
        settings.max_threads = settings.max_threads.max(self.core_threads.unwrap_or(0));
        self.apply_to(&mut settings);
        settings
    }

    pub fn build(&self, name: &str) -> Result<ThreadPool, ConfigError> {
        ThreadPool::builder().name(name).settings(self.over_defaults()).build()
    }

    /// Whether this asks for a handler, which only the pool itself knows that it has.
    pub fn needs_handler(&self) -> bool {
        self.rejection == Some(Rejection::Custom)
    }
}

fn fill<T>(slot: &mut Option<T>, value: Result<T, String>) -> Result<(), String> {
    match slot.replace(value?) {
        Some(_) => Err("it is given twice".to_owned()),
        None => Ok(()),
    }
}

fn read_choice<T: FromStr>(value: &Value, choices: &str) -> Result<T, String> {
    value.as_str().and_then(|text| text.trim().parse().ok()).ok_or_else(|| expected(choices, value))
}

/// Every setting, spelled so that [`Patch::set`] reads it back.
pub fn write_settings(settings: &Settings) -> Map<String, Value> {
    let fields = [
        ("core_threads", write_count(settings.core_threads)),
        ("max_threads", write_count(settings.max_threads)),
        ("keep_alive", write_duration(settings.keep_alive).into()),
        ("core_timeout", settings.core_timeout.into()),
        ("queue_capacity", write_count(settings.queue_capacity)),
        ("growth", settings.growth.to_string().into()),
        ("rejection", settings.rejection.to_string().into()),
        ("timing", settings.timing.into()),
    ];
    fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}
