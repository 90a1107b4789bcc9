//! The two rules of thumb: threads from a task's times, and a queue from the longest acceptable wait.

use std::time::Duration;

use crate::MAX_THREADS;
use crate::error::{Error, HOUR, NANOSECOND, check};

/// Where an average task's time goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TaskTimes {
    /// Time on a CPU.
    pub cpu: Duration,
    /// Time blocked on anything but a CPU: the network, a disk, a lock, a sleep.
    pub wait: Duration,
    /// Time spent ready to run with no CPU free. It is no part of `wait`, because more threads only add to it. `None`
    /// if the times were given and not measured, or the system does not report it.
    pub waited_for_cpu: Option<Duration>,
}

impl TaskTimes {
    /// Takes estimates of the two times. [`Meter`](crate::Meter) measures them.
    ///
    /// # Errors
    ///
    /// If `cpu` is zero, or either time is over an hour.
    pub fn new(cpu: Duration, wait: Duration) -> Result<Self, Error> {
        Ok(Self {
            cpu: check("cpu", cpu, NANOSECOND..=HOUR)?,
            wait: check("wait", wait, Duration::ZERO..=HOUR)?,
            waited_for_cpu: None,
        })
    }

    /// How long the task takes when it has a CPU whenever it wants one.
    pub fn total(&self) -> Duration {
        self.cpu.saturating_add(self.wait)
    }

    /// The threads that keep `cores` busy: `cores × (1 + wait / cpu)`, rounded, and from 1 to [`MAX_THREADS`].
    ///
    /// It assumes that whatever the task waits for can serve any number of calls at once.
    ///
    /// # Errors
    ///
    /// If `cores` is not from 0.001 to 10,000.
    pub fn threads(&self, cores: f64) -> Result<usize, Error> {
        let cores = check("cores", cores, 0.001..=10_000.0)?;
        let threads = cores * (1.0 + self.wait.div_duration_f64(self.cpu.max(NANOSECOND)));
        Ok((threads.round() as usize).clamp(1, MAX_THREADS))
    }
}

/// The longest queue that a pool finishing `throughput` tasks a second clears within `max_wait`: their product, by
/// Little's law, rounded.
///
/// ```
/// # use std::time::Duration;
/// assert_eq!(threadworks_sizing::queue_capacity(4000.0, Duration::from_millis(250))?, 1000);
/// # Ok::<(), threadworks_sizing::Error>(())
/// ```
///
/// # Errors
///
/// If `throughput` is not from 0 to 10¹⁵, or `max_wait` is over an hour.
pub fn queue_capacity(throughput: f64, max_wait: Duration) -> Result<usize, Error> {
    let throughput = check("throughput", throughput, 0.0..=1e15)?;
    let max_wait = check("max_wait", max_wait, Duration::ZERO..=HOUR)?;
    Ok((throughput * max_wait.as_secs_f64()).round() as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn threads(cores: f64, cpu_us: u64, wait_us: u64) -> Result<usize, Error> {
        TaskTimes::new(Duration::from_micros(cpu_us), Duration::from_micros(wait_us))?.threads(cores)
    }

    #[test]
    fn threads_follow_the_ratio_of_waiting_to_computing() {
        assert_eq!(threads(8.0, 2000, 18_000).unwrap(), 80);
        assert_eq!(threads(2.0, 1000, 0).unwrap(), 2);
        assert_eq!(threads(2.0, 1000, 20).unwrap(), 2);
        assert_eq!(threads(0.5, 1000, 9000).unwrap(), 5);
    }

    #[test]
    fn the_answer_is_a_size_that_a_pool_can_have() {
        assert_eq!(threads(0.1, 1000, 0).unwrap(), 1);
        assert_eq!(threads(64.0, 1, 10_000_000).unwrap(), MAX_THREADS);
    }

    #[test]
    fn nonsense_is_refused_by_name() {
        assert_eq!(threads(2.0, 0, 5).unwrap_err().to_string(), "cpu must be from 1ns to 3600s, not 0ns");
        for cores in [0.0, -1.0, f64::NAN, f64::INFINITY] {
            assert!(matches!(threads(cores, 1, 1), Err(Error::Invalid { argument: "cores", .. })));
        }
        assert!(queue_capacity(f64::NAN, HOUR).is_err());
        assert!(queue_capacity(1.0, Duration::MAX).is_err());
    }

    #[test]
    fn a_queue_holds_what_the_pool_clears_in_the_longest_wait() {
        assert_eq!(queue_capacity(100.0, Duration::from_millis(290)).unwrap(), 29);
        assert_eq!(queue_capacity(2.4, Duration::from_secs(1)).unwrap(), 2);
        assert_eq!(queue_capacity(100.0, Duration::ZERO).unwrap(), 0);
    }
}
