//! The one list of settings. The config, the environment, the API, the change log and the console's form all follow
//! it, so a new setting is a new row in [`TABLE`].

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde_json::Value;
use threadworks::{Growth, Rate, Rejection, Settings, Shedding};

use crate::spelling::{self, expected, quoted};

macro_rules! row {
    ($field:ident: $type:ty, $label:literal) => {
        Row {
            name: stringify!($field),
            label: $label,
            input: <$type as Spelled>::INPUT,
            read: |value, settings| <$type as Spelled>::read(value).map(|value| settings.$field = value),
            write: |settings| Spelled::write(settings.$field),
            copy: |from, to| to.$field = from.$field,
            differs: |one, other| one.$field != other.$field,
        }
    };
}

/// In the order of the form. [`Key`] has constants for the first two and the last.
const TABLE: &[Row] = &[
    row!(core_threads: usize, "Core threads"),
    row!(max_threads: usize, "Max threads"),
    row!(queue_capacity: usize, "Queue capacity"),
    row!(keep_alive: Duration, "Keep-alive"),
    row!(growth: Growth, "Growth"),
    row!(rejection: Rejection, "When full"),
    row!(shedding: Shedding, "Shedding"),
    row!(weight_capacity: u64, "Weight capacity"),
    row!(group_threads: usize, "Threads per group"),
    row!(group_queue_capacity: usize, "Queue per group"),
    row!(group_weight_capacity: u64, "Weight per group"),
    row!(rate_limit: Option<Rate>, "Rate limit"),
    row!(core_timeout: bool, "Core timeout"),
    row!(timing: bool, "Time tasks"),
];

/// Not a setting of its own: it gives one value to both sizes.
pub const THREADS: &str = "threads";

struct Row {
    name: &'static str,
    label: &'static str,
    input: Input,
    read: fn(&Value, &mut Settings) -> Result<(), String>,
    write: fn(&Settings) -> Value,
    copy: fn(&Settings, &mut Settings),
    differs: fn(&Settings, &Settings) -> bool,
}

/// How a form asks for a value.
#[derive(Clone, Copy, Debug)]
pub enum Input {
    Text { hint: &'static str },
    Choice(&'static [&'static str]),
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

    pub fn named(name: &str) -> Result<Self, String> {
        Self::find(name).ok_or_else(|| {
            let names: Vec<_> = Self::all().map(Self::name).collect();
            format!("unknown key {}; the settings are {THREADS}, {}", quoted(name), names.join(", "))
        })
    }

    /// The keys that a name which a user has typed stands for.
    pub fn meant_by(name: &str) -> Result<Vec<Self>, String> {
        Ok(if name == THREADS { Self::SIZES.into() } else { vec![Self::named(name)?] })
    }

    pub fn name(self) -> &'static str {
        TABLE[self.0].name
    }

    pub fn label(self) -> &'static str {
        TABLE[self.0].label
    }

    pub fn input(self) -> Input {
        TABLE[self.0].input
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

/// A type that settings have.
trait Spelled: Sized {
    const INPUT: Input;
    fn read(value: &Value) -> Result<Self, String>;
    fn write(self) -> Value;
}

impl Spelled for usize {
    const INPUT: Input = Input::Text { hint: "A number, or unbounded" };

    fn read(value: &Value) -> Result<Self, String> {
        spelling::read_count(value)
    }

    fn write(self) -> Value {
        spelling::write_count(self)
    }
}

impl Spelled for u64 {
    const INPUT: Input = Input::Text { hint: "Such as 5000 or 256 MiB, or unbounded" };

    fn read(value: &Value) -> Result<Self, String> {
        spelling::read_weight(value)
    }

    fn write(self) -> Value {
        spelling::write_number(self)
    }
}

impl Spelled for Duration {
    const INPUT: Input = Input::Text { hint: "Such as 60s or 5m, or never" };

    fn read(value: &Value) -> Result<Self, String> {
        spelling::read_duration(value)
    }

    fn write(self) -> Value {
        spelling::write_duration(self).into()
    }
}

impl Spelled for Option<Rate> {
    const INPUT: Input = Input::Text { hint: "Such as 50/s or 100/5m, or unbounded" };

    fn read(value: &Value) -> Result<Self, String> {
        spelling::read_rate(value)
    }

    fn write(self) -> Value {
        spelling::write_rate(self).into()
    }
}

impl Spelled for bool {
    const INPUT: Input = Input::Switch;

    fn read(value: &Value) -> Result<Self, String> {
        spelling::read_switch(value)
    }

    fn write(self) -> Value {
        self.into()
    }
}

/// An enum that is written as one of a few words.
trait Choice: FromStr + fmt::Display {
    const WORDS: &[&str];
}

impl Choice for Growth {
    const WORDS: &[&str] = &["queue-first", "threads-first"];
}

impl Choice for Rejection {
    const WORDS: &[&str] = &["abort", "caller-runs", "discard", "discard-oldest", "block", "custom"];
}

impl Choice for Shedding {
    const WORDS: &[&str] = &["adaptive", "off"];
}

impl<T: Choice> Spelled for T {
    const INPUT: Input = Input::Choice(T::WORDS);

    fn read(value: &Value) -> Result<Self, String> {
        value.as_str().and_then(|text| text.trim().parse().ok()).ok_or_else(|| {
            let words: Vec<_> = T::WORDS.iter().map(|word| quoted(word)).collect();
            expected(&format!("one of {}", words.join(", ")), value)
        })
    }

    fn write(self) -> Value {
        self.to_string().into()
    }
}
