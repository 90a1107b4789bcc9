//! Measures where a task's time goes.

use std::time::{Duration, Instant};

use cpu_time::ThreadTime;
use parking_lot::Mutex;

use crate::error::NANOSECOND;
use crate::formula::TaskTimes;
use crate::system;

/// Measures the CPU time and waiting time of tasks, on any number of threads.
///
/// It sees the calling thread only: work that a task hands to another thread or process counts as waiting. A
/// measurement costs a few system calls, so on a hot path measure a sample of the tasks.
///
/// The meter reads the thread's CPU clock and the wall clock. On Linux it leaves out time spent waiting for a CPU,
/// because counting that as waiting would make an overloaded pool ask for more threads.
///
/// ```
/// use std::{thread, time::Duration};
/// use threadworks_sizing::{Meter, available_cores};
///
/// let meter = Meter::new();
/// for _ in 0..10 {
///     meter.measure(|| thread::sleep(Duration::from_millis(2)));
/// }
/// let times = meter.times().expect("ten tasks were measured");
/// println!("{times:?} asks for {} threads", times.threads(available_cores())?);
/// # Ok::<(), threadworks_sizing::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct Meter {
    totals: Mutex<Totals>,
}

#[derive(Debug, Default)]
struct Totals {
    tasks: u64,
    usage: Usage,
}

impl Meter {
    /// A meter that has measured nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs `task` on this thread, and adds its times to the averages.
    pub fn measure<T>(&self, task: impl FnOnce() -> T) -> T {
        let (value, usage) = Usage::of(task);
        self.record(usage);
        value
    }

    /// The average task so far, or `None` before the first.
    pub fn times(&self) -> Option<TaskTimes> {
        let Totals { tasks, usage } = *self.totals.lock();
        let mean = |total: Duration| total.div_f64(tasks as f64);
        (tasks > 0).then(|| TaskTimes {
            cpu: mean(usage.cpu).max(NANOSECOND),
            // Subtracting totals, not task by task, lets the errors of a coarse CPU clock cancel.
            wait: mean(usage.wall.saturating_sub(usage.cpu + usage.waited_for_cpu.unwrap_or_default())),
            waited_for_cpu: usage.waited_for_cpu.map(mean),
        })
    }

    pub(crate) fn record(&self, usage: Usage) {
        let mut totals = self.totals.lock();
        totals.tasks += 1;
        totals.usage = totals.usage.plus(usage);
    }
}

/// The clocks' advance over some work.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    pub wall: Duration,
    pub cpu: Duration,
    pub waited_for_cpu: Option<Duration>,
}

impl Usage {
    pub fn of<T>(task: impl FnOnce() -> T) -> (T, Self) {
        // The slowest clock is read outermost, so that reading it is not taken for the task's time.
        let waited_before = system::thread_waited_for_cpu();
        let started = Instant::now();
        let cpu_clock = ThreadTime::now();
        let value = task();
        let cpu = cpu_clock.elapsed();
        let wall = started.elapsed();
        let waited_for_cpu =
            system::thread_waited_for_cpu().zip(waited_before).map(|(after, before)| after.saturating_sub(before));
        (value, Self { wall, cpu, waited_for_cpu })
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            wall: self.wall + other.wall,
            cpu: self.cpu + other.cpu,
            waited_for_cpu: self.waited_for_cpu.into_iter().chain(other.waited_for_cpu).reduce(|a, b| a + b),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    #[test]
    fn waiting_for_a_cpu_asks_for_no_more_threads() {
        let meter = Meter::new();
        meter.record(Usage { wall: 50 * MS, cpu: MS, waited_for_cpu: Some(40 * MS) });
        meter.record(Usage { wall: 10 * MS, cpu: MS, waited_for_cpu: Some(Duration::ZERO) });
        let times = meter.times().unwrap();
        assert_eq!((times.cpu, times.wait, times.waited_for_cpu), (MS, 9 * MS, Some(20 * MS)));
        assert_eq!(times.threads(2.0).unwrap(), 20);
    }

    #[test]
    fn a_cpu_clock_coarser_than_the_task_averages_out() {
        let meter = Meter::new();
        for task in 0..16 {
            meter.record(Usage { wall: MS, cpu: if task == 0 { 16 * MS } else { Duration::ZERO }, ..Usage::default() });
        }
        assert_eq!(meter.times(), TaskTimes::new(MS, Duration::ZERO).ok());
    }

    #[test]
    fn an_unused_meter_has_no_times() {
        assert_eq!(Meter::new().times(), None);
    }
}
