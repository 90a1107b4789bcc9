//! The rate limit: whether a job may start now, and if not, when.
//!
//! It is applied when a worker takes a job, and not when the job arrives. Jobs that were let through one by one could
//! gather behind busy workers, and then start all at once.

use std::time::Duration;

use crate::rate::Rate;
use crate::sync::Stamp;

/// No thread wakes on the dot. While jobs are waiting, a start that is late by up to this much does not delay those
/// that follow, or a high rate could never be reached.
const LATENESS_MADE_UP: Duration = Duration::from_millis(1);

/// Whether a job is waiting for nothing but the rate and a worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Demand {
    JobsWait,
    Idle,
}

pub(super) struct Pace {
    /// How many jobs may start now: none or one, or `usize::MAX` without a rate.
    allowance: usize,
    interval: Duration,
    /// The time that the last start counts as having had. `None` before the first under a rate.
    last_start: Option<Stamp>,
    /// The demand at the moment that the allowance was given.
    demand: Demand,
}

impl Default for Pace {
    fn default() -> Self {
        Self { allowance: usize::MAX, interval: Duration::ZERO, last_start: None, demand: Demand::Idle }
    }
}

impl Pace {
    /// A new rate counts from the last start, so that changing it earns no start.
    pub fn set_rate(&mut self, rate: Option<Rate>) {
        match rate.map(|rate| rate.interval()) {
            None => *self = Self::default(),
            Some(interval) if interval == self.interval => {}
            Some(interval) => {
                (self.allowance, self.interval) = (0, interval);
                self.advance(Stamp::now(), Demand::Idle);
            }
        }
    }

    pub fn is_limited(&self) -> bool {
        self.allowance != usize::MAX
    }

    pub fn allowance(&self) -> usize {
        self.allowance
    }

    /// When a job may start again; `NEVER` if one may already.
    pub fn next_start(&self) -> Stamp {
        if self.allowance > 0 { Stamp::NEVER } else { self.earliest_start() }
    }

    fn earliest_start(&self) -> Stamp {
        self.last_start.map_or(Stamp::UNTIMED, |last| last.plus(self.interval))
    }

    /// Allows one start if its time has come, and says whether it did.
    pub fn advance(&mut self, now: Stamp, demand: Demand) -> bool {
        let is_due = self.next_start() <= now;
        if is_due {
            (self.allowance, self.demand) = (1, demand);
        }
        is_due
    }

    /// Allows a start now, in place of one that did no work.
    pub fn refund(&mut self) {
        if self.allowance == 0 {
            (self.allowance, self.demand) = (1, Demand::Idle);
        }
    }

    /// A job has used the allowance. `demand` is what it leaves.
    pub fn note_start(&mut self, now: Stamp, demand: Demand) {
        self.last_start = Some(match self.demand {
            Demand::Idle => now,
            Demand::JobsWait => self.earliest_start().max(now.minus(LATENESS_MADE_UP)),
        });
        self.allowance = 0;
        self.advance(now, demand);
    }
}

#[cfg(all(test, not(threadworks_loom)))]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    /// The times of `count` starts that are each late by up to `lateness`, with jobs waiting throughout.
    fn starts(per_second: u32, count: usize, lateness: Duration, seed: u64) -> Vec<Stamp> {
        let (mut random, mut pace, mut now) = (fastrand::Rng::with_seed(seed), Pace::default(), Stamp::now());
        pace.set_rate(Some(Rate::per_second(per_second)));
        let mut start = || {
            if pace.allowance() == 0 {
                now = pace.next_start().plus(lateness.mul_f64(random.f64()));
                assert!(pace.advance(now, Demand::JobsWait));
            }
            pace.note_start(now, Demand::JobsWait);
            now
        };
        (0..count).map(|_| start()).collect()
    }

    #[test]
    fn no_second_has_more_than_one_extra_start_however_late_they_are() {
        for (seed, lateness) in [0, 1, 5, 19, 20, 100].map(Duration::from_millis).into_iter().enumerate() {
            let starts = starts(50, 2000, lateness, seed as u64);
            assert!(starts.windows(52).all(|run| run[51].since(run[0]) > SECOND), "{lateness:?}");
        }
    }

    #[test]
    fn a_high_rate_is_reached_by_threads_that_wake_late() {
        let starts = starts(100_000, 100_001, Duration::from_micros(500), 0);
        let time = starts[100_000].since(starts[0]);
        assert!((SECOND..SECOND + LATENESS_MADE_UP).contains(&time), "{time:?}");
    }

    #[test]
    fn idle_time_earns_nothing() {
        let mut pace = Pace::default();
        pace.set_rate(Some(Rate::per_second(100_000)));
        pace.note_start(Stamp::now(), Demand::Idle);
        let much_later = Stamp::after(SECOND);
        assert!(pace.advance(much_later, Demand::Idle));
        pace.note_start(much_later, Demand::JobsWait);
        assert_eq!(pace.next_start(), much_later.plus(Duration::from_micros(10)));
    }
}
