//! Scheduled jobs and deadlines, as the timer thread and its helpers meet them.
//!
//! The timer thread starts with the first due time, deadline or timeout, or with a rate limit, `group_threads` or a
//! weight capacity. It moves jobs between places, asks tasks to cancel and starts plain threads. Whatever runs user
//! code becomes an *errand* for a helper thread, and the timer starts more helpers while the others are held up.

use std::time::Duration;

use super::closing::is_kept_at_shutdown;
use super::held::Pressure;
use super::weights::Capacity;
use super::{Chores, Dispatch, Errand, HelperLocal, HelperStep};
use crate::pool::RunState;
use crate::pool::config::Config;
use crate::queue::Placement;
use crate::sync::{Parker, Stamp, thread};
use crate::task::{Area, Job, RejectReason};

/// How long due jobs wait before the next try, after a worker for them failed to start.
const LAUNCH_RETRY: Duration = Duration::from_millis(10);
/// A job that has been due for this long shows that the timer thread does not keep up.
const TIMER_IS_BEHIND: Duration = Duration::from_millis(1);
/// The most alarms of each kind that the timer deals with in one visit.
const BATCH: usize = 64;

/// The timer thread, as others see it.
pub(super) struct Timer {
    /// While it sleeps, when it will wake by itself. Otherwise `UNTIMED`, which no alarm is earlier than.
    wakes_at: Stamp,
    /// From its first step to its last.
    thread: Option<Parker>,
    /// When to try again to start workers. `NEVER` unless a start has failed.
    next_launch: Stamp,
}

impl Default for Timer {
    fn default() -> Self {
        Self { wakes_at: Stamp::UNTIMED, thread: None, next_launch: Stamp::NEVER }
    }
}

impl Timer {
    pub fn will_wake_by(&self, time: Stamp) -> bool {
        self.wakes_at <= time
    }

    /// Wakes the thread if it would sleep past this time.
    pub fn wake_by(&mut self, time: Stamp, chores: &mut Chores) {
        if time != Stamp::NEVER && !self.will_wake_by(time) {
            self.wake(chores);
        }
    }

    pub fn wake(&mut self, chores: &mut Chores) {
        let is_asleep = std::mem::replace(&mut self.wakes_at, Stamp::UNTIMED) != Stamp::UNTIMED;
        if let Some(thread) = self.thread.as_ref().filter(|_| is_asleep) {
            chores.unpark(thread.clone());
        }
    }

    pub fn has_failed_launch(&self) -> bool {
        self.next_launch != Stamp::NEVER
    }

    pub fn retry_launch_later(&mut self) {
        self.next_launch = Stamp::after(LAUNCH_RETRY);
    }

    pub fn will_retry_launch(&self) -> bool {
        self.has_failed_launch() && self.will_wake_by(self.next_launch)
    }

    pub fn wake_for_retry(&mut self, chores: &mut Chores) {
        self.wake_by(self.next_launch, chores);
    }
}

/// What a scheduled job is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scheduling {
    Once,
    FirstRun,
    /// A periodic task's next run, which no limit refuses.
    LaterRun,
}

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

    /// Frees the slot of a job whose deadline has passed, and leaves it to be dropped. Says whether there was one.
    pub(super) fn expire_next_overdue_job(&mut self, now: Stamp) -> bool {
        let Some(job) = self.backlog.overdue(now).and_then(|place| self.withdraw(place, |_| true)) else {
            return false;
        };
        self.backlog.push_to_drop(Area::Expired, job);
        true
    }

    /// Whether due jobs are left without any worker, because the one that was to take them failed to start.
    pub(super) fn has_stranded_jobs(&self) -> bool {
        self.roster.workers() == 0 && self.counts().tasks > 0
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
