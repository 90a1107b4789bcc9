//! The last five minutes of a pool, a sample a second.

use std::collections::VecDeque;
use std::time::{Duration, Instant, SystemTime};

use serde::Serialize;
use threadworks::{Accuracy, Histogram, PoolHandle, Settings, Stats, TaskTimings};

const KEPT: usize = 300;

/// A little under a second, so that the monitor's fourth tick always qualifies.
const SPACING: Duration = Duration::from_millis(900);

/// Rates and quantiles cover the time since the sample before.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Sample {
    /// Milliseconds since the Unix epoch.
    pub at: u64,
    pub workers: usize,
    pub active: usize,
    pub queued: usize,
    pub blocked: usize,
    pub finished_per_second: f64,
    pub refused_per_second: f64,
    pub shed_per_second: f64,
    pub patience_seconds: Option<f64>,
    pub expired_per_second: f64,
    pub timed_out_per_second: f64,
    pub cancelled_per_second: f64,
    pub wait_p50_seconds: Option<f64>,
    pub wait_p99_seconds: Option<f64>,
    pub oldest_queued_seconds: Option<f64>,
    #[serde(skip)]
    pub oldest_queued_accuracy: Accuracy,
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
        let refused = rise(|stats| stats.rejected + stats.discarded);

        let timings =
            (settings.timing && (finished > 0.0 || stats.queued > 0 || stats.blocked > 0)).then(|| pool.timings());
        let waits =
            timings.as_ref().map(|timings| timings.all.wait.since(&self.timings.wait)).filter(|new| new.count() > 0);
        let wait = |quantile| waits.as_ref().map(|waits| waits.quantile(quantile).as_secs_f64());

        if self.samples.len() == KEPT {
            self.samples.pop_front();
        }
        self.samples.push_back(Sample {
            at: epoch_millis(SystemTime::now()),
            workers: stats.workers,
            active: stats.active,
            queued: stats.queued,
            blocked: stats.blocked,
            finished_per_second: finished / elapsed.as_secs_f64(),
            refused_per_second: refused / elapsed.as_secs_f64(),
            shed_per_second: rise(|stats| stats.shed) / elapsed.as_secs_f64(),
            patience_seconds: stats.patience.map(|patience| patience.as_secs_f64()),
            expired_per_second: rise(|stats| stats.expired) / elapsed.as_secs_f64(),
            timed_out_per_second: rise(|stats| stats.timed_out) / elapsed.as_secs_f64(),
            cancelled_per_second: rise(|stats| stats.cancelled) / elapsed.as_secs_f64(),
            wait_p50_seconds: wait(0.5),
            wait_p99_seconds: wait(0.99),
            oldest_queued_seconds: timings.as_ref().and_then(|all| all.oldest_queued).map(|age| age.as_secs_f64()),
            oldest_queued_accuracy: timings.as_ref().map(|all| all.oldest_queued_accuracy).unwrap_or_default(),
        });
        self.recent_waits = waits.unwrap_or_default();
        self.taken += elapsed;
        self.stats = *stats;
        if let Some(timings) = timings {
            self.timings = timings.all;
        }
    }

    pub fn timings(&self) -> &TaskTimings {
        &self.timings
    }

    pub fn recent_waits(&self) -> &Histogram {
        &self.recent_waits
    }

    /// Oldest first.
    pub fn samples(&self) -> &VecDeque<Sample> {
        &self.samples
    }
}

pub fn epoch_millis(at: SystemTime) -> u64 {
    at.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}
