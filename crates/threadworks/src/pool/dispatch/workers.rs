//! Workers at the lock: how they are started and let go.
//!
//! The rule that keeps every task a worker: a submitted job is queued only while a *started* worker is counted, and a
//! worker leaves of its own accord only while the others are enough for the runnable tasks. For due jobs, and for those
//! that a limit has held back, the timer sees to a worker.
//!
//! A worker is counted from the moment that it is reserved. The submitter then calls the thread factory without the
//! lock (`pool/launch.rs`). Other submitters that would rely on that worker alone wait to see whether it starts.

use std::time::Duration;

use super::roster::Purpose;
use super::{Chore, Dispatch, Reservation};
use crate::pool::RunState;
use crate::pool::status::WorkerStatus;
use crate::task::ThreadRole;

impl Dispatch {
    /// Reserves a worker if there are fewer than the core.
    pub fn reserve_core(&mut self) -> Option<Reservation> {
        let wanted = self.roster.state() == RunState::Running && self.roster.workers() < self.settings.core_threads;
        wanted.then(|| self.roster.reserve(Purpose::Backlog))
    }

    /// Reserves a worker if a runnable task lacks one and there are fewer than `limit`.
    pub fn reserve_for_backlog(&mut self, limit: usize) -> Option<Reservation> {
        let counts = self.counts();
        let wanted = counts.workers < counts.tasks.min(limit).min(self.settings.max_threads);
        wanted.then(|| self.roster.reserve(Purpose::Backlog))
    }

    /// Has the visitor start a worker, for a job whose submitter is not at hand.
    pub(super) fn start_worker(&mut self) {
        let launch = Chore::Launch(self.roster.reserve(Purpose::QueuedJobs));
        if self.has_thread_factory {
            self.chores.add_user_code(launch);
        } else {
            self.chores.add_system_call(launch);
        }
    }

    pub fn launched(&mut self, reservation: Reservation) {
        self.roster.launched(reservation);
        self.timer.wake_for_retry(&mut self.chores);
    }

    pub fn launch_failed(&mut self, reservation: Reservation) {
        let purpose = reservation.purpose;
        self.roster.launch_failed(reservation);
        if self.has_stranded_jobs() || purpose == Purpose::QueuedJobs {
            self.timer.retry_launch_later();
        }
        self.timer.wake_for_retry(&mut self.chores);
    }

    /// Takes as many idle workers off the count as exceed the maximum.
    pub(super) fn dismiss_idle_workers(&mut self) {
        self.roster.dismiss(self.roster.started().saturating_sub(self.settings.max_threads.max(self.running())));
    }

    /// Once no more tasks can come, idle workers stay only for jobs that time alone holds back. A job that waits for
    /// its key or its group is taken by the worker that has that.
    pub(super) fn wants_a_worker_gone(&self) -> bool {
        self.roster.is_overstaffed(self.settings.max_threads)
            || match self.roster.state() {
                RunState::Running => false,
                RunState::Shutdown if self.is_draining() => false,
                RunState::Shutdown => {
                    self.backlog.ready() + self.backlog.scheduled.len() == 0 && self.has_idle_worker()
                }
                _ => true,
            }
    }

    /// Whether a worker would still be idle if every runnable task had one. That counts a job which has passed the gate
    /// and is not yet in the queue, so the gate must be closed.
    fn has_idle_worker(&self) -> bool {
        self.counts().tasks - self.roster.first_tasks() < self.roster.started()
    }

    /// How long a worker stays idle before it asks to leave.
    pub(super) fn keep_alive(&self) -> Duration {
        let is_spare = self.settings.core_timeout || self.roster.started() > self.settings.core_threads;
        if is_spare { self.settings.keep_alive } else { Duration::MAX }
    }

    /// A worker that has been idle for this long asks to leave.
    pub fn retire_if_spare(&mut self, worker: &WorkerStatus, idle_for: Duration) {
        self.gate.close();
        let is_spare = idle_for >= self.keep_alive()
            && self.has_idle_worker()
            && !self.roster.has_too_many_leaving(self.settings.max_threads);
        if is_spare {
            self.retire(worker);
        }
    }

    pub(super) fn retire(&mut self, worker: &WorkerStatus) {
        self.roster.retire();
        worker.set_retired();
        // Before the chores: a thread that is off the count must not take up a task by joining it.
        ThreadRole::get().as_auxiliary().set();
    }
}
