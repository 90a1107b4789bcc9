//! What each alarm measures.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use threadworks::{PoolHandle, Settings, Stats};

use super::rule::{AlarmKind, Threshold};
use crate::advice::THREAD_LIMIT;
use crate::spelling::quoted;

const REFUSAL_WINDOW: Duration = Duration::from_secs(10);

/// A measure beside its threshold, both as a count or both in seconds.
#[derive(Clone, Debug)]
pub struct Reading {
    pub value: f64,
    pub threshold: f64,
    pub detail: String,
}

impl Reading {
    pub fn is_high(&self) -> bool {
        // A share of a queue with no room is zero, and an empty queue is no backlog.
        self.value > 0.0 && self.value >= self.threshold
    }
}

/// Turns a pool's refusal counters into a count over the last [`REFUSAL_WINDOW`].
#[derive(Debug)]
pub struct RefusalWindow {
    total: u64,
    rises: VecDeque<(Instant, u64)>,
}

impl RefusalWindow {
    pub fn new(stats: &Stats) -> Self {
        Self { total: stats.rejected + stats.discarded, rises: VecDeque::new() }
    }

    pub fn advance(&mut self, now: Instant, stats: &Stats) -> u64 {
        let total = stats.rejected + stats.discarded;
        if total > self.total {
            self.rises.push_back((now, total - self.total));
            self.total = total;
        }
        self.rises.retain(|&(at, _)| now.duration_since(at) < REFUSAL_WINDOW);
        self.rises.iter().map(|&(_, rise)| rise).sum()
    }
}

/// A pool at one moment.
#[derive(Debug)]
pub struct Look<'a> {
    pub pool: &'a PoolHandle,
    pub settings: &'a Settings,
    pub stats: &'a Stats,
    pub recent_refusals: u64,
}

impl Look<'_> {
    pub fn read(&self, kind: AlarmKind, threshold: Threshold) -> Reading {
        let &Stats { active, queued, .. } = self.stats;
        let max_threads = self.settings.max_threads.min(THREAD_LIMIT);
        let (value, detail) = match kind {
            AlarmKind::Activity => (active as f64, format!("{active} of at most {max_threads} threads are busy")),
            AlarmKind::Backlog => (queued as f64, format!("{} queued", tasks(queued as u64))),
            AlarmKind::Refusals => {
                let (count, window) = (self.recent_refusals, REFUSAL_WINDOW.as_secs());
                (count as f64, format!("{} refused or discarded in the last {window} s", tasks(count)))
            }
            AlarmKind::QueueWait => self.oldest_queued(),
            AlarmKind::LongTask => self.longest_running(),
        };
        let whole = if kind == AlarmKind::Activity { max_threads } else { self.settings.queue_capacity };
        let threshold = match threshold {
            Threshold::Count(count) => count as f64,
            Threshold::Percent(share) => (whole as f64 * share / 100.0).ceil(),
            Threshold::Time(time) => time.as_secs_f64(),
        };
        Reading { value, threshold, detail }
    }

    fn oldest_queued(&self) -> (f64, String) {
        let worth_asking = self.settings.timing && self.stats.queued > 0;
        match worth_asking.then(|| self.pool.timings().oldest_queued).flatten().map(|age| age.as_secs_f64()) {
            Some(age) => (age, format!("the oldest queued task has waited {age:.2} s")),
            None => self.nothing("no task is waiting"),
        }
    }

    fn longest_running(&self) -> (f64, String) {
        let workers = if self.settings.timing && self.stats.active > 0 { self.pool.workers() } else { Vec::new() };
        let running = workers.iter().filter_map(|worker| Some((worker.running_for?, worker)));
        let Some((age, worker)) = running.max_by_key(|&(age, _)| age) else {
            return self.nothing("no task is running");
        };
        let task = worker.task.as_deref().map_or_else(|| "a task".to_owned(), |name| format!("task {}", quoted(name)));
        let age = age.as_secs_f64();
        (age, format!("{task} has run for {age:.2} s on {}", quoted(&worker.name)))
    }

    fn nothing(&self, detail: &str) -> (f64, String) {
        (0.0, if self.settings.timing { detail } else { "timing is off" }.to_owned())
    }
}

fn tasks(count: u64) -> String {
    if count == 1 { "1 task".to_owned() } else { format!("{count} tasks") }
}
