//! Scheduled jobs: accepting them, and queueing them when they fall due.

use std::time::Duration;

use super::Dispatch;
use super::weights::Capacity;
use crate::pool::RunState;
use crate::pool::config::Config;
use crate::queue::Placement;
use crate::sync::Stamp;
use crate::task::{Job, RejectReason};

/// A job that has been due for this long shows that the timer thread does not keep up.
const TIMER_IS_BEHIND: Duration = Duration::from_millis(1);
/// The most alarms of each kind that the timer deals with in one visit.
pub(super) const BATCH: usize = 64;

/// What a scheduled job is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scheduling {
    Once,
    FirstRun,
    /// A periodic task's next run, which no limit refuses.
    LaterRun,
}

/// Whether a pool that is shut down waits for this scheduled job. It never waits for one that has no end.
pub(super) fn is_kept_at_shutdown(job: &Job, config: &Config) -> bool {
    let is_periodic = job.header().is_some_and(|header| header.state().is_periodic());
    config.runs_delayed_after_shutdown && job.queued_at != Stamp::NEVER && !is_periodic
}

impl Dispatch {
    /// Takes the job, to be queued at its `queued_at`, unless the most that may be scheduled are, or its weight
    /// does not fit.
    pub fn schedule(
        &mut self,
        slot: &mut Option<Job>,
        scheduling: Scheduling,
        config: &Config,
    ) -> Result<(), RejectReason> {
        let is_new = scheduling != Scheduling::LaterRun;
        // A draining pool takes only a job that it would have kept, had that come earlier.
        let is_kept = |job: &Job| is_kept_at_shutdown(job, config);
        let is_open = self.closing.is_none() || (self.is_open_to_this_thread() && slot.as_ref().is_some_and(is_kept));
        let refusal = if !is_open {
            Some(RejectReason::Shutdown)
        } else if is_new && self.backlog.scheduled.len() >= config.max_scheduled {
            Some(RejectReason::Saturated)
        } else {
            slot.as_ref().and_then(|job| self.lacking_weight(job.needs())).map(Capacity::reason)
        };
        if let Some(reason) = refusal {
            self.tally.rejected += u64::from(is_new);
            return Err(reason);
        }
        if let Some(job) = slot.take() {
            self.count_accepted(&job);
            self.timer.wake_by(job.queued_at, &mut self.chores);
            self.backlog.scheduled.insert(job);
        }
        // Many threads can schedule jobs faster than the one timer thread queues them, so each does its share.
        if self.backlog.scheduled.next_due_time().plus(TIMER_IS_BEHIND) < Stamp::about_now() {
            let now = Stamp::now();
            _ = (0..BATCH).all(|_| self.queue_next_due_job(now));
        }
        Ok(())
    }

    /// Queues a job that is due, even past the capacity: it was accepted long ago. Says whether there was one.
    pub(super) fn queue_next_due_job(&mut self, now: Stamp) -> bool {
        let mut slot = self.backlog.scheduled.pop_due(now);
        if self.front.try_accept(&mut slot) {
            // The gate has counted it a second time.
            self.tally.accepted -= 1;
            return true;
        }
        let Some(job) = slot else { return false };
        self.gate.close();
        let is_stopped = self.roster.state() >= RunState::Stop;
        let placement = if is_stopped { Placement::Waits } else { self.provide_for(self.decide(job.needs(), true)) };
        self.enqueue(job, placement);
        true
    }
}
