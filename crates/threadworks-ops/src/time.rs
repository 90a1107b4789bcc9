//! The time of a change. In a fleet it is the store's, so the replicas' own clocks need not agree.

use std::fmt;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::spelling::write_time;

/// The end of the year 9999, after which RFC 3339 cannot write a time.
const LATEST: i64 = 253_402_300_799_999;

/// Milliseconds since the Unix epoch. It displays as RFC 3339.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "i64")]
pub struct Timestamp(i64);

impl Timestamp {
    pub fn of_this_host() -> Self {
        SystemTime::now().into()
    }

    pub fn millis(self) -> i64 {
        self.0
    }

    /// Zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis((self.0 - earlier.0).max(0) as u64)
    }

    pub fn plus(self, time: Duration) -> Self {
        self.0.saturating_add(time.as_millis().try_into().unwrap_or(i64::MAX)).into()
    }

    /// This time, or the first one after `earlier` if this is not.
    #[cfg(feature = "fleet")]
    pub fn after(self, earlier: Self) -> Self {
        self.max((earlier.0 + 1).into())
    }
}

impl From<i64> for Timestamp {
    fn from(millis: i64) -> Self {
        Self(millis.clamp(0, LATEST))
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self(0).plus(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&write_time(SystemTime::UNIX_EPOCH + self.since(Self(0))))
    }
}

/// This host's clock, until it is set. From then on it runs from the time to which it was last set.
#[derive(Debug, Default)]
pub struct Clock(Mutex<Option<(Timestamp, Instant)>>);

impl Clock {
    #[cfg(feature = "fleet")]
    pub fn set(&self, time: Timestamp) {
        *self.0.lock() = Some((time, Instant::now()));
    }

    pub fn now(&self) -> Timestamp {
        self.0.lock().map_or_else(Timestamp::of_this_host, |(time, set_at)| time.plus(set_at.elapsed()))
    }
}
