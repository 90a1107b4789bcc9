//! Counts the tasks of a run, and adds up the runs of a size.

use std::collections::BTreeMap;
use std::time::Duration;

use threadworks::Histogram;

use super::report::{Goal, Measurement, Verdict};

pub(super) const HUNG: &str = "did not finish";
const MOST_CAUSES: usize = 10;
const LONGEST_CAUSE: usize = 200;
const OTHER_CAUSES: &str = "other causes";
/// The share of a goal's tasks that must succeed in time.
const ON_TIME: f64 = 0.99;
/// The share of a goal's rate that counts as all of it, given where a run happens to cut the tasks.
const KEPT_UP: f64 = 0.97;

/// A CPU quota is usually refilled this often. A window that cut a period would catch a burst or a stall too many.
const QUOTA_PERIOD: Duration = Duration::from_millis(100);

/// Failures by cause, in bounded memory.
#[derive(Clone, Debug, Default)]
pub(super) struct Failures(pub BTreeMap<String, u64>);

impl Failures {
    pub fn add(&mut self, cause: &str, tasks: u64) {
        let cause = &cause[..cause.floor_char_boundary(LONGEST_CAUSE)];
        let cause = if self.0.len() < MOST_CAUSES || self.0.contains_key(cause) { cause } else { OTHER_CAUSES };
        *self.0.entry(cause.to_owned()).or_default() += tasks;
    }

    pub fn merge(&mut self, other: &Self) {
        for (cause, &tasks) in &other.0 {
            self.add(cause, tasks);
        }
    }

    pub fn total(&self) -> u64 {
        self.0.values().sum()
    }

    pub fn commonest(&self) -> Option<&str> {
        let named = self.0.iter().filter(|(cause, _)| *cause != OTHER_CAUSES);
        named.max_by_key(|&(_, tasks)| tasks).map(|(cause, _)| cause.as_str())
    }
}

/// The parts of a run, as times from its start: a warm-up, the window that is measured, and a tail.
#[derive(Clone, Copy, Debug)]
pub(super) struct Timetable {
    pub warm_up: Duration,
    pub window: Duration,
    /// The time of one task alone.
    pub task: Duration,
}

impl Timetable {
    /// Fits about thirty runs into the budget, or fewer and longer ones for slow tasks and low rates.
    pub fn new(budget: Duration, task: Duration, goal: Option<Goal>) -> Self {
        let task = task.max(Duration::from_micros(1));
        let periods = (budget / 40).max(task * 3).div_duration_f64(QUOTA_PERIOD).max(1.0);
        let mut window = QUOTA_PERIOD * periods as u32;
        if let Some(Goal { rate, .. }) = goal {
            let tasks = (window.as_secs_f64() * rate).max(100_f64.min(budget.as_secs_f64() / 12.0 * rate));
            window = Duration::from_secs_f64(tasks.ceil() / rate);
        }
        Self { warm_up: (window / 4).max(task.mul_f64(1.5)), window, task }
    }

    /// The load outlasts the window by one task, so that tasks which straddle its end run as the others did.
    pub fn load_ends(&self) -> Duration {
        self.warm_up + self.window + self.task
    }

    /// How much of a task that ended at `ended` belongs to the window. Spreading each task over its length keeps the
    /// count true when slow tasks end in waves, where a window could otherwise catch one wave more or less.
    pub fn credit(&self, ended: Duration) -> f64 {
        let from = ended.saturating_sub(self.task).max(self.warm_up);
        ended.min(self.warm_up + self.window).saturating_sub(from).div_duration_f64(self.task)
    }
}

/// What happened in one run, or in several.
#[derive(Clone, Debug, Default)]
pub(super) struct Tally {
    /// Successful tasks in the window, some of them in part.
    pub credit: f64,
    pub succeeded: u64,
    pub failures: Failures,
    pub refused: u64,
    pub latency: Histogram,
    /// The time for which tasks held threads.
    pub busy: Duration,
    /// Under a goal: the tasks due in the window, and those of them that succeeded in time.
    pub due: u64,
    pub on_time: u64,
}

/// The runs of one size.
#[derive(Debug, Default)]
pub(super) struct Series {
    throughputs: Vec<f64>,
    sum: Tally,
}

impl Series {
    pub fn add(&mut self, run: &Tally, window: Duration) {
        self.throughputs.push(run.credit / window.as_secs_f64());
        self.sum.succeeded += run.succeeded;
        self.sum.failures.merge(&run.failures);
        self.sum.refused += run.refused;
        self.sum.latency.merge(&run.latency);
        self.sum.busy += run.busy;
        self.sum.due += run.due;
        self.sum.on_time += run.on_time;
    }

    /// Without a goal the verdict depends on the other sizes, and is left for `search::compare`.
    pub fn measurement(&self, threads: usize, goal: Option<Goal>) -> Measurement {
        let mut sorted = self.throughputs.clone();
        sorted.sort_by(f64::total_cmp);
        let mut size = Measurement {
            threads,
            runs: self.throughputs.clone(),
            throughput: sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2]),
            latency: self.sum.latency.clone(),
            succeeded: self.sum.succeeded,
            failed: self.sum.failures.total(),
            refused: self.sum.refused,
            on_time: goal.map(|_| self.sum.on_time as f64 / self.sum.due.max(1) as f64),
            verdict: Verdict::Good,
        };
        if let Some(goal) = goal {
            size.verdict = self.judge(&size, goal);
        }
        size
    }

    fn judge(&self, size: &Measurement, goal: Goal) -> Verdict {
        // A run is too short for a small shortfall to show as latency, but Little's law shows it.
        let threads_needed = goal.rate * self.sum.busy.as_secs_f64() / (size.succeeded + size.failed).max(1) as f64;
        let one_task = goal.rate * size.runs.len() as f64 / self.sum.due.max(1) as f64;
        if size.failed_share() > 1.0 - ON_TIME {
            Verdict::Failing
        } else if threads_needed >= size.threads as f64 || size.throughput + one_task < KEPT_UP * goal.rate {
            Verdict::FallsBehind
        } else if size.on_time < Some(ON_TIME) {
            Verdict::Late
        } else {
            Verdict::Good
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    #[test]
    fn tasks_that_end_in_waves_give_the_true_rate_wherever_the_window_falls() {
        for warm_up in (450..750).step_by(7) {
            let timetable = Timetable { warm_up: warm_up * MS, window: 1000 * MS, task: 300 * MS };
            let tasks: f64 = (1..20).map(|wave| timetable.credit(wave * 300 * MS)).sum();
            assert!((tasks - 1000.0 / 300.0).abs() < 1e-9, "{tasks}");
        }
    }

    #[test]
    fn causes_take_bounded_memory_and_none_goes_uncounted() {
        let mut failures = Failures::default();
        for request in 0..1000 {
            failures.add(&format!("request {request} {}", "é".repeat(5000)), 1);
        }
        assert_eq!((failures.0.len(), failures.total()), (MOST_CAUSES + 1, 1000));
        assert!(failures.0.keys().all(|cause| cause.len() <= LONGEST_CAUSE));
        assert!(failures.commonest().unwrap().starts_with("request"));
    }

    /// Five threads, offered 500 tasks in a second.
    fn verdict(task_micros: u64, done: u64, on_time: u64, failed: u64) -> Verdict {
        let busy = Duration::from_micros(task_micros * (done + failed));
        let mut run = Tally { credit: done as f64, succeeded: done, busy, due: 500, on_time, ..Tally::default() };
        run.failures.add("no", failed);
        let mut series = Series::default();
        series.add(&run, 1000 * MS);
        series.measurement(5, Some(Goal { rate: 500.0, p99: 1000 * MS })).verdict
    }

    #[test]
    fn a_goal_is_met_only_by_succeeding_in_time_at_a_rate_that_can_last() {
        assert_eq!(verdict(9000, 500, 495, 0), Verdict::Good);
        assert_eq!(verdict(9000, 500, 494, 0), Verdict::Late);
        assert_eq!(verdict(9000, 490, 490, 10), Verdict::Failing);
        assert_eq!(verdict(9000, 450, 500, 0), Verdict::FallsBehind);
        assert_eq!(verdict(10_100, 495, 500, 0), Verdict::FallsBehind, "1% short, with every task still in time");
    }
}
