//! The run state and the count of workers, from a thread's reservation to its last visit.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::pool::RunState;
use crate::pool::run_state::PublishedState;
use crate::pool::status::WorkerStatus;
use crate::pool::threads::WorkerThreads;
use crate::sync::{ThreadId, thread};

/// However small the pool, this many retired threads may be on their way out at once.
const LEAVING_ALLOWED: usize = 4;

/// What a worker is started for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    /// A task that its submitter keeps until the thread has started. It has the worker's slot meanwhile.
    FirstTask,
    Backlog,
    /// Jobs that fall due, are let go or are moved in from the blocked line. Only such a worker may be started by
    /// another thread than the one that reserved it.
    QueuedJobs,
}

/// A worker that is counted and has no thread yet. It must come back to `launched` or `launch_failed`.
#[derive(Debug)]
#[must_use]
pub(in crate::pool) struct Reservation {
    pub number: usize,
    pub(super) purpose: Purpose,
}

#[derive(Default)]
pub(in crate::pool) struct Roster {
    /// Those being started included.
    workers: usize,
    starting: usize,
    first_tasks: usize,
    /// Idle workers already taken off the count. Workers are alike, so the next ones at the lock leave.
    dismissed: usize,
    largest: usize,
    has_failed_to_grow: bool,
    /// Every thread from its reservation to its last visit, the timer and its helpers too.
    threads: usize,
    /// For each reserved worker, the thread that is to start it, once that is known, and any that stands in for that.
    launchers: Vec<ThreadId>,
    /// A status stays until its thread's last visit, so that its timings can still be collected.
    statuses: BTreeMap<usize, Arc<WorkerStatus>>,
    numbers_used: usize,
    numbers_freed: BTreeSet<usize>,
    os_threads: WorkerThreads,
    published: PublishedState,
}

impl Roster {
    pub fn new(published: PublishedState, os_threads: WorkerThreads) -> Self {
        Self { os_threads, published, ..Self::default() }
    }

    pub fn state(&self) -> RunState {
        self.published.load().0
    }

    pub fn advance(&mut self, to: RunState) {
        self.published.store(self.state().max(to), self.workers);
    }

    pub fn workers(&self) -> usize {
        self.workers
    }

    fn set_workers(&mut self, workers: usize) {
        self.workers = workers;
        self.published.store(self.state(), self.workers);
    }

    pub fn starting(&self) -> usize {
        self.starting
    }

    /// The workers that are known to have a thread.
    pub fn started(&self) -> usize {
        self.workers - self.starting
    }

    /// The tasks that workers are being started for.
    pub fn first_tasks(&self) -> usize {
        self.first_tasks
    }

    pub fn largest(&self) -> usize {
        self.largest.max(self.workers)
    }

    /// Whether every thread has made its last visit.
    pub fn is_empty(&self) -> bool {
        self.threads == 0
    }

    pub fn statuses(&self) -> impl Iterator<Item = &Arc<WorkerStatus>> {
        self.statuses.values()
    }

    pub(super) fn reserve(&mut self, purpose: Purpose) -> Reservation {
        self.set_workers(self.workers + 1);
        self.starting += 1;
        self.first_tasks += usize::from(purpose == Purpose::FirstTask);
        self.threads += 1;
        if purpose != Purpose::QueuedJobs {
            self.add_launcher();
        }
        let number = self.numbers_freed.pop_first().unwrap_or_else(|| {
            self.numbers_used += 1;
            self.numbers_used
        });
        Reservation { number, purpose }
    }

    /// The calling thread is about to make a reserved worker's thread.
    pub fn begin_launch(&mut self, reservation: &Reservation, status: &Arc<WorkerStatus>) {
        if reservation.purpose == Purpose::QueuedJobs {
            self.add_launcher();
        }
        self.statuses.insert(status.number, Arc::clone(status));
    }

    pub fn is_this_thread_launching(&self) -> bool {
        self.launchers.contains(&thread::current().id())
    }

    pub fn add_launcher(&mut self) {
        self.launchers.push(thread::current().id());
    }

    pub fn remove_launcher(&mut self) {
        let launcher = thread::current().id();
        if let Some(index) = self.launchers.iter().position(|&other| other == launcher) {
            self.launchers.swap_remove(index);
        }
    }

    fn end_launch(&mut self, reservation: &Reservation) {
        self.remove_launcher();
        self.starting -= 1;
        self.first_tasks -= usize::from(reservation.purpose == Purpose::FirstTask);
    }

    pub fn launched(&mut self, reservation: Reservation) {
        self.end_launch(&reservation);
        self.largest = self.largest.max(self.started());
        self.forget_failure();
    }

    pub fn launch_failed(&mut self, reservation: Reservation) {
        self.end_launch(&reservation);
        self.set_workers(self.workers - 1);
        self.worker_gone(reservation.number);
        self.has_failed_to_grow = true;
    }

    /// Whether the last start of a thread failed.
    pub fn has_failed_to_grow(&self) -> bool {
        self.has_failed_to_grow
    }

    pub fn forget_failure(&mut self) {
        self.has_failed_to_grow = false;
    }

    /// Takes idle workers off the count ahead of their leaving.
    pub fn dismiss(&mut self, workers: usize) {
        self.set_workers(self.workers - workers);
        self.dismissed += workers;
    }

    /// Whether a worker without a task should leave although there may be work.
    pub fn is_overstaffed(&self, max_threads: usize) -> bool {
        self.dismissed > 0 || self.started() > max_threads
    }

    /// Whether so many threads are still on their way out that no more should time out. Their replacements would
    /// otherwise pile up without bound behind a slow hook or destructor.
    pub fn has_too_many_leaving(&self, max_threads: usize) -> bool {
        self.os_threads.get().saturating_sub(self.workers) >= max_threads.max(LEAVING_ALLOWED)
    }

    pub fn retire(&mut self) {
        match self.dismissed.checked_sub(1) {
            Some(rest) => self.dismissed = rest,
            None => self.set_workers(self.workers - 1),
        }
    }

    pub fn worker_gone(&mut self, number: usize) {
        self.statuses.remove(&number);
        self.numbers_freed.insert(number);
        self.threads -= 1;
    }

    /// Counts the timer thread or a helper.
    pub fn add_auxiliary(&mut self) {
        self.threads += 1;
    }

    /// The last visit of the timer thread or of a helper.
    pub fn auxiliary_gone(&mut self) {
        self.threads -= 1;
    }
}
