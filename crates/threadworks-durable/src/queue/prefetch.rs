//! Jobs that are claimed and that no worker has yet.
//!
//! No other process can run such a job. So a queue prefetches only as many jobs as it started in the last tenth of a
//! second, and releases them if they are not started soon after all.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::store::backend::Claim;

pub(super) const MOST_JOBS: usize = 10_000;
/// No more are claimed than would take this much memory, if all were as large as the largest of the last claim.
const MOST_BYTES: usize = 32 << 20;
const PERIOD: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Prefetch {
    limit: usize,
    /// How long after its arrival a job may still start. It is well within the lease.
    longest_wait: Duration,
    jobs: VecDeque<(Instant, Claim)>,
    largest_payload: usize,
    period_began: Option<Instant>,
    started_in_period: usize,
    started_in_last_period: usize,
}

impl Prefetch {
    pub fn new(limit: usize, longest_wait: Duration) -> Self {
        Self { limit, longest_wait, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.jobs.len()
    }

    /// How many more to claim now.
    pub fn room(&mut self, now: Instant) -> usize {
        let elapsed = self.period_began.map_or(Duration::MAX, |began| now - began);
        if elapsed >= PERIOD {
            self.started_in_last_period = if elapsed < 2 * PERIOD { self.started_in_period } else { 0 };
            (self.period_began, self.started_in_period) = (Some(now), 0);
        }
        self.wanted().saturating_sub(self.jobs.len())
    }

    fn wanted(&self) -> usize {
        let pace = self.started_in_period.max(self.started_in_last_period);
        pace.min(self.limit).min(MOST_BYTES / self.largest_payload.max(1))
    }

    /// Whether it is in use, and half of what it should hold is gone.
    pub fn is_running_low(&self) -> bool {
        self.jobs.len() < self.wanted().div_ceil(2)
    }

    pub fn add(&mut self, claims: Vec<Claim>, now: Instant) {
        self.largest_payload = claims.iter().map(|claim| claim.job.payload.len()).max().unwrap_or(self.largest_payload);
        self.jobs.extend(claims.into_iter().map(|claim| (now, claim)));
    }

    /// The next job, unless it has waited too long to be started.
    pub fn take(&mut self) -> Option<Claim> {
        let longest_wait = self.longest_wait;
        let (_, claim) = self.jobs.pop_front_if(|(arrived, _)| arrived.elapsed() < longest_wait)?;
        self.started_in_period += 1;
        Some(claim)
    }

    pub fn has_stale_job(&self) -> bool {
        self.jobs.front().is_some_and(|(arrived, _)| arrived.elapsed() >= self.longest_wait)
    }

    pub fn take_all(&mut self) -> Vec<Claim> {
        self.jobs.drain(..).map(|(_, claim)| claim).collect()
    }
}
