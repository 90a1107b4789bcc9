//! What the controller is told about a pool.

use std::time::Duration;

use crate::system::CpuLoad;

/// Tasks wait if a backlog shows in this share of the looks at the pool.
const BACKLOG_SHARE: f64 = 0.5;
/// Or if this share of them found the pool full, which is the only sign of a pool that refuses tasks and has no queue.
const SATURATED_SHARE: f64 = 0.02;
/// Less than this share of the cores is not worth another thread.
const SPARE_SHARE: f64 = 0.05;

/// A pool over one interval, or over several in a row.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    pub elapsed: Duration,
    /// The threads that the pool may use without growing.
    pub size: usize,
    pub completed: u64,
    /// Tasks that found the pool full.
    pub saturated: u64,
    /// The share of the time in which tasks were queued or blocked and every thread was busy.
    pub backlog: f64,
    pub mean_busy: f64,
    pub peak_busy: usize,
    pub cpu: CpuLoad,
}

impl Sample {
    /// This sample and the one after it, as one.
    pub fn then(self, next: Self) -> Self {
        let elapsed = self.elapsed + next.elapsed;
        let weight = next.elapsed.div_duration_f64(elapsed);
        let mean = |earlier: f64, later: f64| earlier + (later - earlier) * weight;
        Self {
            elapsed,
            size: next.size,
            completed: self.completed + next.completed,
            saturated: self.saturated + next.saturated,
            backlog: mean(self.backlog, next.backlog),
            mean_busy: mean(self.mean_busy, next.mean_busy),
            peak_busy: self.peak_busy.max(next.peak_busy),
            cpu: CpuLoad {
                cores: next.cpu.cores,
                used: mean(self.cpu.used, next.cpu.used),
                spare: mean(self.cpu.spare, next.cpu.spare),
            },
        }
    }

    pub fn throughput(&self) -> f64 {
        self.completed as f64 / self.elapsed.as_secs_f64()
    }

    pub fn per_thread(&self) -> f64 {
        self.throughput() / self.size as f64
    }

    /// The seconds for which a task holds a thread, by Little's law.
    pub fn task_time(&self) -> f64 {
        self.mean_busy / self.throughput()
    }

    pub fn tasks_wait(&self) -> bool {
        self.backlog >= BACKLOG_SHARE || self.saturated as f64 > SATURATED_SHARE * self.completed as f64
    }

    pub fn has_spare_cpu(&self) -> bool {
        self.cpu.spare >= SPARE_SHARE * self.cpu.cores
    }

    /// The relative error to expect in `throughput` from where the interval happened to cut the tasks.
    pub fn counting_error(&self) -> f64 {
        1.0 / (self.completed.max(1) as f64).sqrt()
    }
}

/// Consecutive samples, taken together.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Window {
    pub samples: u32,
    sum: Option<Sample>,
}

impl Window {
    /// Returns the whole window so far.
    pub fn push(&mut self, sample: Sample) -> Sample {
        self.samples += 1;
        *self.sum.insert(self.sum.map_or(sample, |sum| sum.then(sample)))
    }
}
