//! How often tasks may start.

use std::fmt;
use std::time::Duration;

/// A number of starts in a period, for [`Settings::rate_limit`](crate::Settings::rate_limit).
///
/// Starts are spaced evenly: 100 a minute is one every 600 ms, and never 100 at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(deny_unknown_fields))]
pub struct Rate {
    count: u32,
    period: Duration,
}

impl Rate {
    pub(crate) const LONGEST_PERIOD: Duration = Duration::from_secs(366 * 24 * 60 * 60);

    /// `count` starts in each `period`. A pool rejects a rate in which either is zero, or whose period is over 366
    /// days.
    pub const fn new(count: u32, period: Duration) -> Self {
        Self { count, period }
    }

    /// `count` starts in each second.
    pub const fn per_second(count: u32) -> Self {
        Self::new(count, Duration::from_secs(1))
    }

    /// The starts in each period.
    pub const fn count(&self) -> u32 {
        self.count
    }

    /// The time that `count` starts are spread over.
    pub const fn period(&self) -> Duration {
        self.period
    }

    /// The time from one start to the next. It is rounded up, so that the rate is never passed. The rate must be valid.
    pub(crate) fn interval(&self) -> Duration {
        Duration::from_nanos(self.period.as_nanos().div_ceil(u128::from(self.count)) as u64)
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} per {:?}", self.count, self.period)
    }
}
