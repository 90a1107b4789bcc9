//! Tasks that a group's limit or the rate holds back, as they become runnable.
//!
//! Such a task started no worker when it came, and no submitter is at hand when it is let go. So whoever lets it go
//! starts the worker that the admission table would have given it. A pool with either limit always has a timer thread,
//! which tries again if that fails. So has one with a weight capacity, which can keep a task waiting with no worker
//! left.

use super::Dispatch;
use crate::pool::RunState;

/// Whether a task has just found no room, which lets a pool grow past its core.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pressure {
    Ordinary,
    Saturated,
}

impl Dispatch {
    /// Lets the rate allow a start if it is time, without waiting for the timer thread, and starts what is owed.
    pub(super) fn see_to_held_jobs(&mut self) {
        if self.backlog.has_rate() {
            // Only the backlog keeps to the rate.
            self.move_jobs_to_backlog(usize::MAX);
            self.backlog.advance_rate();
        }
        self.start_owed_workers(Pressure::Ordinary);
        self.timer.wake_by(self.backlog.next_start(), &mut self.chores);
    }

    /// Gives the rate a start back.
    pub fn refund_start(&mut self) {
        self.backlog.refund_start();
    }

    /// Whether a runnable task waits that a worker should be started for.
    pub(super) fn lacks_workers(&self, pressure: Pressure) -> bool {
        let counts = self.counts();
        if self.roster.state() >= RunState::Stop {
            false
        } else if pressure == Pressure::Saturated || (self.blocked.anyone_waits() && self.settings.holds_tasks_back()) {
            counts.workers < counts.tasks.min(self.settings.max_threads)
        } else {
            counts.lacks_workers(&self.settings)
        }
    }

    /// After a start has failed, the timer thread tries again at its own pace.
    pub(super) fn start_owed_workers(&mut self, pressure: Pressure) {
        while self.lacks_workers(pressure) && !self.timer.has_failed_launch() {
            self.start_worker();
        }
    }
}
