//! When a job runs again, and when it is given up on.

use std::time::Duration;

use crate::error::{Error, check_range};

const LONGEST_BACKOFF: Duration = Duration::from_secs(365 * 86_400);
/// However short the backoff, a job that could not be decoded may be put off for this long.
const LEAST_LONGEST_WAIT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug)]
pub(super) struct Retry {
    pub max_attempts: u32,
    pub first_backoff: Duration,
    pub max_backoff: Duration,
    pub undecodable_grace: Duration,
}

impl Default for Retry {
    fn default() -> Self {
        Self {
            max_attempts: 10,
            first_backoff: Duration::from_secs(1),
            max_backoff: Duration::from_secs(300),
            undecodable_grace: Duration::from_secs(3600),
        }
    }
}

impl Retry {
    pub fn validate(&self) -> Result<(), Error> {
        check_range("max_attempts", self.max_attempts, 1..=u32::MAX)?;
        check_range("undecodable_grace", self.undecodable_grace, Duration::ZERO..=LONGEST_BACKOFF)?;
        check_range("the first backoff", self.first_backoff, Duration::ZERO..=self.max_backoff.min(LONGEST_BACKOFF))
    }

    /// The wait after a job's `failures`th failure. It is drawn from a range, so that jobs that failed together part.
    /// The range ends half as high again as it starts, and is moved down where it would pass `max_backoff`.
    pub fn backoff(&self, failures: u32) -> Duration {
        let longest = self.max_backoff.min(LONGEST_BACKOFF);
        let doubled = self.first_backoff.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1)));
        doubled.min(longest * 2 / 3).mul_f64(1.0 + fastrand::f64() / 2.0).min(longest)
    }

    /// The longest that this queue puts a job off. One that is due later was put off while the clock was wrong.
    pub fn longest_wait(&self) -> Duration {
        self.max_backoff.clamp(LEAST_LONGEST_WAIT, LONGEST_BACKOFF)
    }

    /// Crashes in a row that make a dead letter. One is never enough, since it says nothing of which job was to blame.
    pub fn max_crashes(&self) -> u32 {
        self.max_attempts.clamp(2, 5)
    }

    /// Crashes in a row after which a job runs alone. The first is let pass where it can be: most are no job's doing.
    pub fn poison_after(&self) -> u32 {
        (self.max_crashes() - 1).min(2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_doubles_up_to_its_limit_and_never_overflows() {
        fastrand::seed(7);
        let retry = Retry::default();
        for (failures, least) in [(1, 1), (2, 2), (3, 4), (8, 128)] {
            let least = Duration::from_secs(least);
            assert!((least..=least * 3 / 2).contains(&retry.backoff(failures)), "{failures}");
        }
        let endless = Retry { max_backoff: Duration::MAX, ..retry };
        assert!((LONGEST_BACKOFF * 2 / 3..=LONGEST_BACKOFF).contains(&endless.backoff(u32::MAX)));
    }

    #[test]
    fn jobs_that_fail_together_part_at_the_limit_too() {
        fastrand::seed(7);
        let four = Duration::from_secs(4);
        let fixed = Retry { first_backoff: four, max_backoff: four, ..Retry::default() };
        for (retry, failures) in [(fixed, 1), (Retry::default(), 9), (Retry::default(), 10)] {
            let mut waits: Vec<Duration> = (0..60).map(|_| retry.backoff(failures)).collect();
            waits.sort();
            assert!(waits.is_sorted_by(|a, b| a < b), "two jobs return together: {waits:?}");
            assert!(waits[59] <= retry.max_backoff && waits[59] - waits[0] > retry.max_backoff / 4, "{waits:?}");
        }
    }

    #[test]
    fn a_job_runs_alone_before_it_is_blamed_for_crashes() {
        for max_attempts in [1, 2, 3, 10, u32::MAX] {
            let retry = Retry { max_attempts, ..Retry::default() };
            assert!((1..retry.max_crashes()).contains(&retry.poison_after()));
        }
    }
}
