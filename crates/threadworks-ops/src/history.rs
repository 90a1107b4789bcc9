//! The last five minutes of a pool, a sample a second.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde::Serialize;
use threadworks::{Histogram, PoolHandle, Settings, Stats, TaskTimings};

use crate::api::{Recent, accuracy};
use crate::time::Timestamp;

const KEPT: usize = 300;

/// A little under a second, so that the monitor's fourth tick always qualifies.
const SPACING: Duration = Duration::from_millis(900);

/// Rates and quantiles cover the time since the sample before.
#[derive(Clone, Debug, Serialize)]
pub struct Sample {
    pub at: Timestamp,
    pub workers: usize,
    pub active: usize,
    pub queued: usize,
    pub blocked: usize,
    #[serde(flatten)]
    pub recent: Recent,
}

#[derive(Debug)]
pub struct History {
    samples: VecDeque<Sample>,
    taken: Instant,
    stats: Stats,
    /// Of all tasks, up to the last sample.
    timings: TaskTimings,
    /// The waits that the last sample covers.
    recent_waits: Histogram,
}

impl History {
    pub fn new(pool: &PoolHandle) -> Self {
        Self {
            samples: VecDeque::new(),
            taken: Instant::now(),
            stats: pool.stats(),
            timings: pool.timings().all,
            recent_waits: Histogram::default(),
        }
    }

    pub fn sample_if_due(&mut self, pool: &PoolHandle, settings: &Settings, stats: &Stats) {
        let elapsed = self.taken.elapsed();
        if elapsed < SPACING {
            return;
        }
        let rise = |count: fn(&Stats) -> u64| count(stats).saturating_sub(count(&self.stats)) as f64;
        let finished = rise(|stats| stats.completed + stats.panicked);
        let rate = |count: f64| Some(count / elapsed.as_secs_f64());

        let timings =
            (settings.timing && (finished > 0.0 || stats.queued > 0 || stats.blocked > 0)).then(|| pool.timings());
        let waits =
            timings.as_ref().map(|timings| timings.all.wait.since(&self.timings.wait)).filter(|new| new.count() > 0);
        let wait = |quantile| waits.as_ref().map(|waits| waits.quantile(quantile).as_secs_f64());

        if self.samples.len() == KEPT {
            self.samples.pop_front();
        }
        self.samples.push_back(Sample {
            at: Timestamp::of_this_host(),
            workers: stats.workers,
            active: stats.active,
            queued: stats.queued,
            blocked: stats.blocked,
            recent: Recent {
                finished_per_second: rate(finished),
                refused_per_second: rate(rise(|stats| stats.rejected + stats.discarded)),
                shed_per_second: rate(rise(|stats| stats.shed)),
                patience_seconds: stats.patience.map(|patience| patience.as_secs_f64()),
                expired_per_second: rate(rise(|stats| stats.expired)),
                timed_out_per_second: rate(rise(|stats| stats.timed_out)),
                cancelled_per_second: rate(rise(|stats| stats.cancelled)),
                wait_p50_seconds: wait(0.5),
                wait_p99_seconds: wait(0.99),
                oldest_queued_seconds: timings.as_ref().and_then(|all| all.oldest_queued).map(|age| age.as_secs_f64()),
                oldest_queued_accuracy: timings
                    .as_ref()
                    .and_then(|all| accuracy(all.oldest_queued, all.oldest_queued_accuracy)),
            },
        });
        self.recent_waits = waits.unwrap_or_default();
        self.taken += elapsed;
        self.stats = *stats;
        if let Some(timings) = timings {
            self.timings = timings.all;
        }
    }

    #[cfg(feature = "fleet")]
    pub fn timings(&self) -> &TaskTimings {
        &self.timings
    }

    #[cfg(feature = "fleet")]
    pub fn recent_waits(&self) -> &Histogram {
        &self.recent_waits
    }

    /// Oldest first.
    #[cfg(any(feature = "server", feature = "fleet"))]
    pub fn samples(&self) -> &VecDeque<Sample> {
        &self.samples
    }
}
