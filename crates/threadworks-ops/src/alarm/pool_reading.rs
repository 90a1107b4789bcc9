//! What each alarm of a pool measures.

use std::time::Duration;

use threadworks::{Accuracy, PoolHandle, RunState, Settings, Stats};

use super::kind::{AlarmKind, Threshold};
use super::obstacle::Obstacle;
use super::reading::{NoReading, Reading, RecentCount, counted};
use crate::settings::advice::THREAD_LIMIT;
use crate::spelling::quoted;

const REFUSAL_WINDOW: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub struct PoolReader {
    refusals: u64,
    recent: RecentCount,
}

impl PoolReader {
    pub fn new(stats: &Stats) -> Self {
        Self { refusals: stats.rejected + stats.discarded, recent: RecentCount::default() }
    }

    pub fn look<'a>(&mut self, pool: &'a PoolHandle, settings: &'a Settings, stats: &'a Stats) -> PoolLook<'a> {
        let earlier = std::mem::replace(&mut self.refusals, stats.rejected + stats.discarded);
        let recent_refusals = self.recent.add(self.refusals.saturating_sub(earlier), REFUSAL_WINDOW);
        PoolLook { pool, settings, stats, recent_refusals }
    }
}

/// A pool at one moment.
#[derive(Debug)]
pub struct PoolLook<'a> {
    pool: &'a PoolHandle,
    settings: &'a Settings,
    stats: &'a Stats,
    recent_refusals: u64,
}

impl PoolLook<'_> {
    pub fn read(&self, kind: AlarmKind, threshold: Threshold) -> Result<Reading, NoReading> {
        if let Some(obstacle) = Obstacle::to_measuring(kind, threshold, self.settings) {
            return Err(NoReading::RuledOut(obstacle.cause));
        }
        let &Stats { active, queued, .. } = self.stats;
        let max_threads = self.settings.max_threads.min(THREAD_LIMIT);
        let (value, detail) = match kind {
            AlarmKind::Activity => (active as f64, format!("{active} of at most {max_threads} threads are busy")),
            AlarmKind::Backlog => (queued as f64, format!("{} queued", counted(queued as u64, "task"))),
            AlarmKind::Refusals => {
                let (count, window) = (self.recent_refusals, REFUSAL_WINDOW.as_secs());
                let refused = format!("{} rejected or discarded in the last {window} s", counted(count, "task"));
                let cause = self.stats.patience.map(|patience| {
                    format!("; the pool is shedding, as callers give up after {}", seconds(patience, Accuracy::Exact))
                });
                (count as f64, refused + &cause.unwrap_or_default())
            }
            AlarmKind::QueueWait => self.oldest_queued(),
            AlarmKind::LongTask => self.longest_running(),
            AlarmKind::DeadLetters | AlarmKind::JobWait | AlarmKind::StoreDown => return Err(NoReading::Unknown),
        };
        let whole = if kind == AlarmKind::Activity { max_threads } else { self.settings.queue_capacity };
        let reading = Reading { value, threshold: threshold.value(whole), detail };
        // A pool that is shut down goes on refusing tasks, so that alarm keeps its silence and recovers as usual.
        if !reading.is_high() && kind != AlarmKind::Refusals && self.pool.state() != RunState::Running {
            return Err(NoReading::RuledOut("the pool was shut down".to_owned()));
        }
        Ok(reading)
    }

    fn oldest_queued(&self) -> (f64, String) {
        let tasks_wait = self.stats.queued > 0 || self.stats.blocked > 0;
        let timings = tasks_wait.then(|| self.pool.timings());
        let Some((age, accuracy)) = timings.and_then(|it| Some((it.oldest_queued?, it.oldest_queued_accuracy))) else {
            return (0.0, "no task is waiting".to_owned());
        };
        (age.as_secs_f64(), format!("the oldest queued or blocked task has waited {}", seconds(age, accuracy)))
    }

    fn longest_running(&self) -> (f64, String) {
        let workers = if self.stats.active > 0 { self.pool.workers() } else { Vec::new() };
        let running = workers.iter().filter_map(|worker| Some((worker.running_for?, worker)));
        let Some((age, worker)) = running.max_by_key(|&(age, _)| age) else {
            return (0.0, "no task is running".to_owned());
        };
        let task = worker.task.as_deref().map_or_else(|| "a task".to_owned(), |name| format!("task {}", quoted(name)));
        let time = seconds(age, worker.running_for_accuracy);
        (age.as_secs_f64(), format!("{task} has run for {time} on {}", quoted(&worker.name)))
    }
}

fn seconds(time: Duration, accuracy: Accuracy) -> String {
    let bound = if accuracy == Accuracy::AtLeast { "at least " } else { "" };
    format!("{bound}{:.2} s", time.as_secs_f64())
}
