//! A made-up task with known times.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use threadworks::Cancelled;

use crate::MAX_THREADS;
use crate::error::{Error, check};
use crate::formula::TaskTimes;

/// A longer gap between two readings of the clock means that the thread was off the CPU.
const LONGEST_STEP: Duration = Duration::from_micros(5);

/// A made-up task that computes and then waits, for trying sizes before the real task exists.
///
/// ```no_run
/// use std::time::Duration;
/// use threadworks_sizing::{LoadTest, SyntheticTask, TaskTimes};
///
/// let times = TaskTimes::new(Duration::from_millis(1), Duration::from_millis(9))?;
/// let task = SyntheticTask::new(times).backend_slots(4)?;
/// let report = LoadTest::new().run(move || task.run())?;
/// # Ok::<(), threadworks_sizing::Error>(())
/// ```
#[derive(Debug)]
pub struct SyntheticTask {
    times: TaskTimes,
    /// When each of the back end's slots is next free.
    slots: Option<Mutex<BinaryHeap<Reverse<Instant>>>>,
}

impl SyntheticTask {
    /// A task that keeps a CPU busy for `times.cpu` and sleeps for `times.wait`.
    pub fn new(times: TaskTimes) -> Self {
        Self { times, slots: None }
    }

    /// Makes the wait a call to a back end that serves `slots` calls at a time, in order of arrival.
    ///
    /// # Errors
    ///
    /// If `slots` is not from 1 to [`MAX_THREADS`], or the task does not wait.
    pub fn backend_slots(mut self, slots: usize) -> Result<Self, Error> {
        let argument = "backend_slots";
        check(argument, slots, 1..=MAX_THREADS)?;
        if self.times.wait.is_zero() {
            return Err(Error::Invalid { argument, problem: "needs a wait, the time that a call takes".into() });
        }
        self.slots = Some(Mutex::new(vec![Reverse(Instant::now()); slots].into()));
        Ok(self)
    }

    /// Runs the task once, on this thread.
    ///
    /// # Errors
    ///
    /// If the pool that runs it asks it to cancel.
    pub fn run(&self) -> Result<(), Cancelled> {
        self.compute();
        threadworks::sleep(self.book_call())
    }

    /// Spins for the CPU time. The thread's CPU clock would do, but it costs a system call, and on Windows it moves in
    /// steps of 16 ms.
    fn compute(&self) {
        let mut left = self.times.cpu;
        let mut last = Instant::now();
        while !left.is_zero() && !threadworks::is_cancelled() {
            let now = Instant::now();
            left = left.saturating_sub((now - last).min(LONGEST_STEP));
            last = now;
        }
    }

    /// Takes the slot that is free first, and returns the time until the call ends.
    fn book_call(&self) -> Duration {
        let Some(slots) = &self.slots else { return self.times.wait };
        let now = Instant::now();
        let mut slots = slots.lock();
        let mut slot = slots.peek_mut().expect("a back end has at least one slot");
        slot.0 = slot.0.max(now) + self.times.wait;
        slot.0 - now
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::HOUR;

    #[test]
    fn calls_beyond_the_slots_wait_their_turn() {
        let task = SyntheticTask::new(TaskTimes::new(HOUR, HOUR).unwrap()).backend_slots(2).unwrap();
        let hours: Vec<f64> = (0..5).map(|_| task.book_call().div_duration_f64(HOUR).round()).collect();
        assert_eq!(hours, [1.0, 1.0, 2.0, 2.0, 3.0]);
    }
}
