//! What a load test is asked for, and what it found.

use std::collections::BTreeMap;
use std::time::Duration;

use threadworks::{Histogram, Settings};

use crate::formula::TaskTimes;

/// A rate to sustain and a latency to keep to.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Goal {
    /// Tasks a second, evenly spaced.
    pub rate: f64,
    /// The time from when a task is due within which 99% of tasks must succeed.
    pub p99: Duration,
}

/// The run that a load test is about to start.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// Time spent so far.
    pub elapsed: Duration,
    /// The size to be tried, or `None` while the task is timed alone.
    pub threads: Option<usize>,
    /// Which run of that size it is, from 1.
    pub run: usize,
}

/// The results of a load test.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The smallest size found [`Verdict::Good`]. `None` if no size met the goal, or none was measured.
    pub recommended: Option<Recommendation>,
    /// Every size tried, smallest first.
    pub measurements: Vec<Measurement>,
    /// The task's times when it ran alone. `None` if the test was interrupted before any task succeeded.
    pub times: Option<TaskTimes>,
    /// The CPUs available.
    pub cores: f64,
    /// The formula's answer for those times and cores.
    pub formula_threads: Option<usize>,
    /// The goal, if one was set.
    pub goal: Option<Goal>,
    /// The longest wait in the queue that the recommended capacity allows for.
    pub max_wait: Duration,
    /// How many tasks failed, by cause. Causes after the first ten share one entry.
    pub failures: BTreeMap<String, u64>,
    /// The last line that a command wrote to its standard error, if any task failed.
    pub last_stderr: Option<String>,
    /// Why the test ended.
    pub ending: Ending,
    /// How long it took.
    pub elapsed: Duration,
}

/// Why a load test ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// The search was complete, and the sizes that decide it were each run at least three times.
    Finished,
    /// As `Finished`, but more threads than the test was allowed might have done better.
    ThreadLimit,
    /// The budget ran out first.
    OutOfTime,
    /// The stop flag was set.
    Interrupted,
}

/// The settings that a load test recommends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recommendation {
    /// The size measured.
    pub core_threads: usize,
    /// The same, so that the size does not depend on the growth order.
    pub max_threads: usize,
    /// The tasks that this size clears within [`Report::max_wait`], up to a million.
    pub queue_capacity: usize,
}

impl Recommendation {
    /// Writes the three values into `settings`, as in `pool.reconfigure(|s| recommended.apply(s))`.
    pub fn apply(&self, settings: &mut Settings) {
        settings.core_threads = self.core_threads;
        settings.max_threads = self.max_threads;
        settings.queue_capacity = self.queue_capacity;
    }
}

/// All the runs of one size.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Measurement {
    /// The size.
    pub threads: usize,
    /// Successful tasks a second in each run, warm-up excluded.
    pub runs: Vec<f64>,
    /// The median of `runs`.
    pub throughput: f64,
    /// Of successful tasks, warm-up excluded. Under a goal it counts from when the task was due, and includes tasks
    /// that were still queued when the run ended, at what they had waited. Otherwise it counts from the task's start.
    /// Percentiles are accurate to about 3%.
    pub latency: Histogram,
    /// Tasks that returned `Ok`, warm-up included.
    pub succeeded: u64,
    /// Tasks that returned `Err`, panicked or hung, warm-up included.
    pub failed: u64,
    /// Tasks that found the queue full. Only a goal's fixed rate can fill it.
    pub refused: u64,
    /// Under a goal, the share of the tasks due that succeeded in time.
    pub on_time: Option<f64>,
    /// Whether the size will do.
    pub verdict: Verdict,
}

impl Measurement {
    pub(super) fn failed_share(&self) -> f64 {
        self.failed as f64 / (self.failed + self.succeeded).max(1) as f64
    }
}

/// Whether a size will do, or why not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It met the goal or, without one, came within 5% of the best throughput.
    Good,
    /// It was more than 5% under the best throughput.
    Slower,
    /// Over 1% of its tasks failed under a goal or, without one, clearly more than at other sizes.
    Failing,
    /// It did not keep up with the goal's rate, so latency would grow for as long as the load lasted.
    FallsBehind,
    /// It kept up, but under 99% of tasks succeeded in time.
    Late,
}
