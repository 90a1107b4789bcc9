//! The one list of settings. The config, the environment, the API, the change log and the console's form all follow
//! it, so a new setting is a new row in [`TABLE`].

use std::fmt;
use std::str::FromStr;

use serde::Serialize;
use serde_json::Value;
use threadworks::Settings;

use crate::spelling::{
    expected, quoted, read_count, read_duration, read_rate, read_switch, read_weight, write_count, write_duration,
    write_number, write_rate,
};

/// A field of [`Settings`], its label and input in the form, and the functions that read and write its value.
macro_rules! row {
    ($field:ident, $label:literal, one of $words:expr) => {
        row!($field, $label, Input::Choice { choices: $words }, |it| read_word($words, it), write_word)
    };
    ($field:ident, $label:literal, $input:expr, $read:expr, $write:expr) => {
        Row {
            field: Field { key: stringify!($field), label: $label, input: $input },
            read: |value, settings| $read(value).map(|value| settings.$field = value),
            write: |settings| Value::from($write(settings.$field)),
            copy: |from, to| to.$field = from.$field,
            differs: |one, other| one.$field != other.$field,
        }
    };
}

const COUNT: Input = Input::Text { hint: "A number, or unbounded" };
const WEIGHT: Input = Input::Text { hint: "Such as 5000 or 256 MiB, or unbounded" };
const DURATION: Input = Input::Text { hint: "Such as 60s or 5m, or never" };
const RATE: Input = Input::Text { hint: "Such as 50/s or 100/5m, or unbounded" };

/// In the order of the form. [`Key`] has constants for the first two and the last.
const TABLE: &[Row] = &[
    row!(core_threads, "Core threads", COUNT, read_count, write_count),
    row!(max_threads, "Max threads", COUNT, read_count, write_count),
    row!(queue_capacity, "Queue capacity", COUNT, read_count, write_count),
    row!(keep_alive, "Keep-alive", DURATION, read_duration, write_duration),
    row!(growth, "Growth", one of &["queue-first", "threads-first"]),
    row!(rejection, "When full", one of &["abort", "caller-runs", "discard", "discard-oldest", "block", "custom"]),
    row!(shedding, "Shedding", one of &["adaptive", "off"]),
    row!(weight_capacity, "Weight capacity", WEIGHT, read_weight, write_number),
    row!(group_threads, "Threads per group", COUNT, read_count, write_count),
    row!(group_queue_capacity, "Queue per group", COUNT, read_count, write_count),
    row!(group_weight_capacity, "Weight per group", WEIGHT, read_weight, write_number),
    row!(rate_limit, "Rate limit", RATE, read_rate, write_rate),
    row!(core_timeout, "Core timeout", Input::Switch, read_switch, Value::Bool),
    row!(timing, "Time tasks", Input::Switch, read_switch, Value::Bool),
];

/// Not a setting of its own: it gives one value to both sizes.
pub const THREADS: &str = "threads";

struct Row {
    field: Field,
    read: fn(&Value, &mut Settings) -> Result<(), String>,
    write: fn(&Settings) -> Value,
    copy: fn(&Settings, &mut Settings),
    differs: fn(&Settings, &Settings) -> bool,
}

/// How the console's form asks for a setting.
#[derive(Serialize)]
pub struct Field {
    key: &'static str,
    label: &'static str,
    #[serde(flatten)]
    input: Input,
}

#[derive(Serialize)]
#[serde(tag = "input", rename_all = "lowercase")]
enum Input {
    Text { hint: &'static str },
    Choice { choices: &'static [&'static str] },
    Switch,
}

/// One of the settings. It displays as its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(usize);

impl Key {
    pub const CORE_THREADS: Self = Self(0);
    pub const MAX_THREADS: Self = Self(1);
    pub const TIMING: Self = Self(TABLE.len() - 1);
    pub const SIZES: [Self; 2] = [Self::CORE_THREADS, Self::MAX_THREADS];

    pub fn all() -> impl Iterator<Item = Self> {
        (0..TABLE.len()).map(Self)
    }

    pub fn find(name: &str) -> Option<Self> {
        Self::all().find(|key| key.name() == name)
    }

    /// Every name that a user may type.
    pub fn names() -> impl Iterator<Item = &'static str> {
        [THREADS].into_iter().chain(Self::all().map(Self::name))
    }

    /// The keys that a name which a user has typed stands for.
    pub fn meant_by(name: &str) -> Result<Vec<Self>, String> {
        let unknown =
            || format!("unknown key {}; the settings are {}", quoted(name), Vec::from_iter(Self::names()).join(", "));
        Ok(if name == THREADS { Self::SIZES.into() } else { vec![Self::find(name).ok_or_else(unknown)?] })
    }

    pub fn name(self) -> &'static str {
        TABLE[self.0].field.key
    }

    #[cfg(feature = "server")]
    pub fn field(self) -> &'static Field {
        &TABLE[self.0].field
    }

    pub fn read(self, value: &Value, into: &mut Settings) -> Result<(), String> {
        (TABLE[self.0].read)(value, into)
    }

    /// Spelled so that [`read`](Self::read) gives it back.
    pub fn write(self, settings: &Settings) -> Value {
        (TABLE[self.0].write)(settings)
    }

    pub fn copy(self, from: &Settings, to: &mut Settings) {
        (TABLE[self.0].copy)(from, to);
    }

    pub fn differs(self, one: &Settings, other: &Settings) -> bool {
        (TABLE[self.0].differs)(one, other)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

fn read_word<T: FromStr>(words: &[&str], value: &Value) -> Result<T, String> {
    value.as_str().and_then(|text| text.trim().parse().ok()).ok_or_else(|| {
        let words: Vec<_> = words.iter().map(|word| quoted(word)).collect();
        expected(&format!("one of {}", words.join(", ")), value)
    })
}

fn write_word(word: impl fmt::Display) -> String {
    word.to_string()
}
