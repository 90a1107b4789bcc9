//! How the pool ends.
//!
//! A drop, `shutdown` and `shutdown_now` each close the pool more harshly than the one before. A drop *drains* the
//! pool: the state is `Shutdown`, but until the pool is idle it keeps its workers and admits tasks that are submitted
//! from inside it.

use std::sync::Arc;

use super::schedule::is_kept_at_shutdown;
use super::{Chore, Closing, Dispatch, Event};
use crate::pool::RunState;
use crate::pool::config::Config;
use crate::sync::{Stamp, thread};
use crate::task::{Area, Ending, Host, Job, RejectReason, Task};

impl Dispatch {
    /// Closes the pool, and says whether it was not yet closed that harshly. The caller must then, after `Stop`,
    /// [take the queued tasks](Self::take_queued_tasks), end what is left in `Area::GivenUp`, and call `finish_closing`.
    pub fn close(&mut self, how: Closing, config: &Config) -> bool {
        if self.closing >= Some(how) || self.roster.state() >= RunState::Tidying {
            return false;
        }
        self.closing = Some(how);
        let to = if how == Closing::Stop { RunState::Stop } else { RunState::Shutdown };
        self.gate.close();
        self.closers.push(thread::current().id());
        // What is due by now counts as queued. A pool that is to stop starts no worker for it.
        let now = Stamp::now();
        if to == RunState::Stop {
            self.roster.advance(to);
            self.cancel_all_running();
        }
        while self.queue_next_due_job(now) {}
        self.roster.advance(to);
        self.helpers.wake_idle(usize::MAX, &mut self.chores);
        self.refuse_blocked_tasks(RejectReason::Shutdown, |blocked| how != Closing::Drain || !blocked.is_from_inside);
        self.give_up_scheduled_jobs(|job| to < RunState::Stop && is_kept_at_shutdown(job, config));
        true
    }

    /// Adds the tasks that a stopped pool has queued to `returned`. Says whether that was all: a task that passed the
    /// gate just before it closed may not have reached the queue yet.
    pub fn take_queued_tasks(&mut self, origin: &Arc<dyn Host>, returned: &mut Vec<Task>) -> bool {
        let now = Stamp::now();
        while self.expire_next_overdue_job(now) {}
        for job in self.drain() {
            let needs = job.needs();
            match Task::from_job(job, Some(Arc::clone(origin))) {
                Ok(task) => {
                    self.release_weight(needs);
                    self.count_and_resolve(Ending::Shutdown, task.job().and_then(Job::header));
                    returned.push(task);
                }
                Err(scoped) => self.backlog.push_to_drop(Area::GivenUp, scoped),
            }
        }
        self.load() <= self.running()
    }

    fn give_up_scheduled_jobs(&mut self, is_kept: impl Fn(&Job) -> bool) {
        let mut kept = Vec::new();
        while let Some(job) = self.backlog.scheduled.pop_due(Stamp::NEVER) {
            if is_kept(&job) {
                kept.push(job);
            } else {
                self.backlog.push_to_drop(Area::GivenUp, job);
            }
        }
        kept.into_iter().for_each(|job| self.backlog.scheduled.insert(job));
    }

    pub fn finish_closing(&mut self) {
        let thread = thread::current().id();
        if let Some(index) = self.closers.iter().position(|&closer| closer == thread) {
            self.closers.swap_remove(index);
        }
    }

    /// Takes a pool that is shut down as far towards its end as it can go now.
    pub(super) fn wind_down(&mut self) {
        if self.timer_is_done() {
            self.timer.wake(&mut self.chores);
        }
        if self.roster.state() < RunState::Tidying && self.roster.is_empty() && self.is_idle() {
            self.roster.advance(RunState::Tidying);
            self.closers.push(thread::current().id());
            self.chores.add_user_code(Chore::Tidy);
            // Empty entries would keep their cells, and through those the pool, alive.
            self.move_jobs_to_backlog(usize::MAX);
        }
    }

    pub fn terminate(&mut self) {
        self.roster.advance(RunState::Terminated);
        self.finish_closing();
        self.watchers.announce(Event::Terminated, &mut self.chores);
    }
}
