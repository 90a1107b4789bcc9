//! When a job runs again, and when it is given up on.

use std::time::Duration;

use crate::error::{Error, check_range};

const LONGEST_BACKOFF: Duration = Duration::from_secs(365 * 86_400);

#[derive(Clone, Copy, Debug)]
pub(super) struct Retry {
    pub max_attempts: u32,
    pub first_backoff: Duration,
    pub max_backoff: Duration,
}

impl Default for Retry {
    fn default() -> Self {
        Self { max_attempts: 10, first_backoff: Duration::from_secs(1), max_backoff: Duration::from_secs(300) }
    }
}

impl Retry {
    pub fn validate(&self) -> Result<(), Error> {
        check_range("max_attempts", self.max_attempts, 1..=u32::MAX)?;
        check_range("the first backoff", self.first_backoff, Duration::ZERO..=self.max_backoff.min(LONGEST_BACKOFF))
    }

    /// The wait after a job's `failures`th failure. Up to half is added, so that jobs that failed together part.
    pub fn backoff(&self, failures: u32) -> Duration {
        let longest = self.max_backoff.min(LONGEST_BACKOFF);
        let doubled = self.first_backoff.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1)));
        doubled.min(longest).mul_f64(1.0 + fastrand::f64() / 2.0).min(longest)
    }

    /// Crashes in a row that make a dead letter. One is never enough, since it says nothing of which job was to blame.
    pub fn max_crashes(&self) -> u32 {
        self.max_attempts.clamp(2, 5)
    }

    /// Crashes in a row after which a job runs alone. The first is let pass where it can be: most are no job's doing.
    pub fn suspect_after(&self) -> u32 {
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
        assert_eq!(retry.backoff(10), Duration::from_secs(300));
        assert_eq!(Retry { max_backoff: Duration::MAX, ..retry }.backoff(u32::MAX), LONGEST_BACKOFF);
    }

    #[test]
    fn a_job_runs_alone_before_it_is_blamed_for_crashes() {
        for max_attempts in [1, 2, 3, 10, u32::MAX] {
            let retry = Retry { max_attempts, ..Retry::default() };
            assert!((1..retry.max_crashes()).contains(&retry.suspect_after()));
        }
    }
}
