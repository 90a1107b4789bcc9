//! The steps of the timer thread and its helpers, and the jobs that they give up.
//!
//! The timer thread starts with the first due time, deadline or timeout, or with a rate limit, `group_threads` or a
//! weight capacity. It moves jobs between places, asks tasks to cancel and starts plain threads. Whatever runs user
//! code becomes an *errand* for a helper thread, and the timer starts more helpers while the others are held up.

use super::held::Pressure;
use super::schedule::BATCH;
use super::{Dispatch, Errand, HelperLocal, HelperStep};
use crate::pool::RunState;
use crate::sync::{Parker, Stamp, thread};
use crate::task::Area;

#[must_use]
pub(in crate::pool) enum TimerStep {
    Sleep(Stamp),
    StartHelper,
    Exit,
}

impl Dispatch {
    /// Counts the timer thread before it is started, unless it would have nothing left to do. Says whether it did.
    pub fn count_timer_thread(&mut self) -> bool {
        let is_needed = !self.timer_is_done();
        if is_needed {
            self.roster.add_auxiliary();
        }
        is_needed
    }

    /// Frees the slot of a job whose deadline has passed, and leaves it to be dropped. Says whether there was one.
    pub(super) fn expire_next_overdue_job(&mut self, now: Stamp) -> bool {
        let Some(job) = self.backlog.overdue(now).and_then(|place| self.withdraw(place, |_| true)) else {
            return false;
        };
        self.backlog.push_to_drop(Area::Expired, job);
        true
    }

    /// Moves stranded jobs to `Area::GivenUp` if the pool is shut down, and says whether it did.
    pub fn give_up_stranded_jobs(&mut self) -> bool {
        let is_hopeless = self.has_stranded_jobs() && self.roster.state() != RunState::Running;
        if is_hopeless {
            for job in self.drain() {
                self.backlog.push_to_drop(Area::GivenUp, job);
            }
        }
        is_hopeless
    }

    /// The earliest time at which something is due, other than a running task's timeout.
    pub(super) fn next_alarm(&self) -> Stamp {
        let backlog = &self.backlog;
        let for_jobs = backlog.scheduled.next_due_time().min(backlog.next_deadline()).min(backlog.next_start());
        for_jobs.min(self.blocked.next_alarm())
    }

    fn errands_waiting(&self) -> usize {
        self.helpers.errands.len() + self.backlog.expired()
    }

    /// After a shutdown the timer stays while any task is left, since even a running one may have a timeout.
    pub(super) fn timer_is_done(&self) -> bool {
        let under_way = self.guests.len() + self.roster.starting() + self.errands_waiting();
        let is_closed = self.closing.is_some() && !self.is_draining();
        is_closed && self.load() + self.backlog.scheduled.len() + under_way == 0
    }

    pub fn timer_step(&mut self, now: Stamp) -> TimerStep {
        self.timer.wakes_at = Stamp::UNTIMED;
        self.timer.thread.get_or_insert_with(Parker::current);
        for _ in 0..BATCH {
            let queued = self.queue_next_due_job(now);
            let expired = self.expire_next_overdue_job(now);
            if !(self.end_next_overdue_wait(now) || queued || expired) {
                break;
            }
        }
        self.time_out_tasks(now);
        if self.next_launch() <= now {
            self.start_worker();
        }
        self.serve_waiters();
        self.keep_user_code_off_timer();

        if self.helpers.supervise(self.errands_waiting(), now, &mut self.chores) {
            self.roster.add_auxiliary();
            return TimerStep::StartHelper;
        }
        if self.timer_is_done() {
            self.timer.thread = None;
            return TimerStep::Exit;
        }
        let alarms = self.next_alarm().min(self.front.timeouts.alarm());
        self.timer.wakes_at = alarms.min(self.next_launch()).min(self.helpers.next_check());
        TimerStep::Sleep(self.timer.wakes_at)
    }

    /// When to make up for workers that failed to start. They are tried one at a time, until the jobs have as many as
    /// the admission table would have given them.
    fn next_launch(&mut self) -> Stamp {
        if self.roster.starting() > 0 || !self.timer.has_failed_launch() {
            return Stamp::NEVER;
        }
        if !self.lacks_workers(Pressure::Ordinary) {
            self.timer.next_launch = Stamp::NEVER;
        }
        self.timer.next_launch
    }

    /// If the visitor is the timer thread, its helpers get the user code that the visit leaves.
    pub(super) fn keep_user_code_off_timer(&mut self) {
        let is_timer = |timer: &Parker| timer.thread() == thread::current().id();
        if self.chores.has_user_code() && self.timer.thread.as_ref().is_some_and(is_timer) {
            self.helpers.errands.extend(self.chores.take_user_code());
            self.timer.wake(&mut self.chores);
        }
    }

    fn take_errand(&mut self) -> Option<Errand> {
        let errand = self.helpers.errands.pop_front().map(Errand::Chore);
        errand.or_else(|| self.take_to_drop(Area::Expired).map(|(job, ending)| Errand::End(job, ending)))
    }

    pub fn helper_step(&mut self, helper: &mut HelperLocal, now: Stamp) -> HelperStep {
        let errand = self.take_errand();
        self.helpers.step(helper, errand, self.roster.state() == RunState::Running, now)
    }

    /// A helper could not be started. Returns an errand for the timer thread itself, if there is no other.
    pub fn helper_failed(&mut self) -> Option<Errand> {
        self.helpers.start_failed();
        self.roster.auxiliary_gone();
        if self.helpers.is_empty() { self.take_errand() } else { None }
    }
}
