//! What an alarm says.

use std::fmt;
use std::time::SystemTime;

use serde_json::{Value, json};

use super::reading::Reading;
use super::rule::AlarmKind;
use crate::spelling::{quoted, write_time};

/// Whether a [`Notice`] reports trouble or its end. It displays as `firing` or `recovered`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AlarmStatus {
    /// The alarm began to fire, or still fires after its silence period.
    Firing,
    /// The measure is back under the threshold.
    Recovered,
}

impl fmt::Display for AlarmStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Firing => "firing",
            Self::Recovered => "recovered",
        })
    }
}

/// A message from an alarm. It displays as one line for people, free of control characters.
#[derive(Clone, Debug)]
pub struct Notice {
    pub(super) pool: String,
    pub(super) kind: AlarmKind,
    pub(super) status: AlarmStatus,
    pub(super) at: SystemTime,
    pub(super) reading: Reading,
}

impl Notice {
    /// The pool's name.
    pub fn pool(&self) -> &str {
        &self.pool
    }

    /// Which alarm speaks.
    pub fn kind(&self) -> AlarmKind {
        self.kind
    }

    /// Whether it fires or has recovered.
    pub fn status(&self) -> AlarmStatus {
        self.status
    }

    /// When that was seen.
    pub fn at(&self) -> SystemTime {
        self.at
    }

    /// The measure: threads, tasks or seconds, by [`kind`](Self::kind).
    pub fn value(&self) -> f64 {
        self.reading.value
    }

    /// The threshold, in the unit of [`value`](Self::value).
    pub fn threshold(&self) -> f64 {
        self.reading.threshold
    }

    pub(crate) fn to_json(&self) -> Value {
        json!({
            "pool": self.pool,
            "alarm": self.kind.name(),
            "status": self.status.to_string(),
            "at": write_time(self.at),
            "value": self.reading.value,
            "threshold": self.reading.threshold,
            "detail": self.reading.detail,
        })
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, status, reading: Reading { threshold, detail, .. }, .. } = self;
        let unit = if kind.needs_timing() { " s" } else { "" };
        write!(f, "{kind} alarm {status} on pool {}: {detail} (threshold {threshold}{unit})", quoted(&self.pool))
    }
}
