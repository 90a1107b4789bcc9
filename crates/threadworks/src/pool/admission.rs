//! The admission table: a pure function from counts to a decision, for a pool that is open to the task.

use crate::settings::{Growth, Settings};

#[derive(Clone, Copy, Debug)]
pub(super) struct Counts {
    /// Those being started included.
    pub workers: usize,
    /// Runnable or running.
    pub tasks: usize,
    /// Waiting for their key, their group or the rate.
    pub held: usize,
}

/// What its key, its group and the rate leave open to one more task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Prospect {
    pub start: Start,
    pub is_group_full: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Start {
    /// All that the task needs is a worker.
    Free,
    Held,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Admission {
    StartWorker,
    IdleWorker,
    Queue,
    Saturated,
}

/// The first row that fits decides.
pub(super) fn look_up(counts: Counts, settings: &Settings, prospect: Prospect) -> Admission {
    let workers = counts.workers;
    let runnable = prospect.start == Start::Free;
    let may_grow = runnable && workers < settings.max_threads;
    if runnable && workers < settings.core_threads.max(1) {
        Admission::StartWorker
    } else if runnable && counts.active() < workers.min(settings.max_threads) {
        Admission::IdleWorker
    } else if may_grow && settings.growth == Growth::ThreadsFirst {
        Admission::StartWorker
    } else if counts.queued() < settings.queue_capacity && !prospect.is_group_full {
        Admission::Queue
    } else if may_grow {
        Admission::StartWorker
    } else {
        Admission::Saturated
    }
}

/// The table for a task whose thread failed to start: without the rows that would start another.
pub(super) fn look_up_without_growth(counts: Counts, settings: &Settings, prospect: Prospect) -> Admission {
    let max_threads = settings.max_threads.min(counts.workers);
    match look_up(counts, &Settings { core_threads: 0, max_threads, ..settings.clone() }, prospect) {
        Admission::StartWorker => Admission::Saturated,
        other => other,
    }
}

/// Loads below which the table accepts a task without starting a worker, so that the gate can do so without the table.
/// A load counts the runnable, the running and the held tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Limits {
    pub if_free: usize,
    pub if_held: usize,
}

impl Limits {
    /// They hold for a running pool with no more than `max_threads` workers. `None` if the next task is to start one.
    pub fn of(workers: usize, settings: &Settings) -> Option<Self> {
        let grows_first = settings.growth == Growth::ThreadsFirst && workers < settings.max_threads;
        let if_free = if grows_first { workers } else { workers.saturating_add(settings.queue_capacity) };
        (workers >= settings.core_threads.max(1)).then_some(Self { if_free, if_held: settings.queue_capacity })
    }
}

impl Counts {
    pub fn active(self) -> usize {
        self.workers.min(self.tasks)
    }

    pub fn queued(self) -> usize {
        self.tasks - self.active() + self.held
    }

    /// Whether a task waits that the table would have started a worker for.
    pub fn lacks_workers(self, settings: &Settings) -> bool {
        let grows_to_max = settings.growth == Growth::ThreadsFirst || self.queued() > settings.queue_capacity;
        let limit = if grows_to_max { settings.max_threads } else { settings.core_threads.max(1) };
        self.workers < self.tasks.min(limit)
    }
}
