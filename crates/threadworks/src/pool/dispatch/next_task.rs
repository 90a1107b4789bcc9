//! Giving a worker a task under the lock: its next one, or one that it joins.

use std::sync::Arc;
use std::time::Duration;

use super::Dispatch;
use crate::pool::RunState;
use crate::pool::status::WorkerStatus;
use crate::sync::Stamp;
use crate::task::{CancelSignal, Header, HeldFor, Host, Job, QueuedJob, RunHere};

/// A worker that joins a task and leaves it queued looks again this often. By the time that the task can start, every
/// other worker may be joining one too.
const RECHECK: Duration = Duration::from_millis(10);

/// A task without a group is timed only while groups compete with it, or the pool is shedding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::pool) enum Metering {
    NotNeeded,
    /// The worker must call [`Dispatch::end_metering`] after the task.
    Begun,
}

impl Dispatch {
    /// A worker asks for its next task, and may be retired instead. It brings the entry that it has taken from the fast
    /// queue, if any.
    pub fn next_for(&mut self, worker: &WorkerStatus, entry: Option<QueuedJob>) -> Option<(Job, Metering)> {
        if let Some(entry) = entry {
            self.move_to_backlog(entry);
        }
        self.serve_waiters();
        if self.chores.has_user_code() {
            return None;
        }
        if !self.roster.is_overstaffed(self.settings.max_threads) && self.roster.state() < RunState::Stop {
            self.move_first_to_backlog();
            if let Some(job) = self.backlog.pop() {
                worker.begin_task(&job);
                // The job has left a place in its group.
                self.blocked.by_needs.reconsider(job.needs());
                if job.needs().group.is_some() || !(self.backlog.groups.has_turns() || self.is_shedding()) {
                    return Some((job, Metering::NotNeeded));
                }
                self.backlog.groups.start_ungrouped();
                return Some((job, Metering::Begun));
            }
        }
        if self.wants_a_worker_gone() {
            self.retire(worker);
        }
        None
    }

    pub fn end_metering(&mut self) {
        self.backlog.groups.end_ungrouped();
    }

    /// Removes a task that could start now, for a worker to run as a guest inside its own task.
    pub fn take_runnable(&mut self, task: &Header, host: &dyn Host) -> Result<(Job, Arc<CancelSignal>), RunHere> {
        // A stopped pool starts nothing, and is about to take the task out of its queue.
        if self.roster.state() >= RunState::Stop {
            return Err(RunHere::Elsewhere);
        }
        if task.state().holds_job_for(HeldFor::DueTime) {
            let now = Stamp::now();
            while self.queue_next_due_job(now) {}
        }
        self.serve_waiters();
        // A worker cannot leave a task that it runs when that times out, so it lets another have it if one is free.
        let has_worker_on_its_way = || self.counts().tasks <= self.roster.started().min(self.settings.max_threads);
        if task.state().has_timeout() && !task.state().is_closure_taken() && has_worker_on_its_way() {
            return Err(RunHere::NotYet { retry_at: Stamp::after(RECHECK) });
        }
        let is_held = task.state().holds_job_for(HeldFor::DueTime)
            || task.place().is_some_and(|place| self.front.keys.holds(place, task));
        let job = match self.backlog.find(task) {
            _ if is_held => None,
            Some(place) => self.backlog.take_if_startable(place),
            None => match self.take_from_fast_queue(task, host) {
                None => return Err(RunHere::Elsewhere),
                job => job,
            },
        };
        match job {
            Some(job) => {
                self.gate.leave();
                self.blocked.by_needs.reconsider(job.needs());
                Ok((job, self.add_running_guest()))
            }
            None => Err(RunHere::NotYet { retry_at: self.backlog.next_start().min(Stamp::after(RECHECK)) }),
        }
    }
}
