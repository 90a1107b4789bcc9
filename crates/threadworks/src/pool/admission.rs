//! The admission table: a pure function from counts to a decision.

use super::RunState;
use crate::settings::{Growth, Settings};

#[derive(Clone, Copy, Debug)]
pub(super) struct Counts {
    pub state: RunState,
    /// Those being started included.
    pub workers: usize,
    /// Runnable or running.
    pub tasks: usize,
    /// Waiting for their key.
    pub held: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Key {
    /// The task has no key, or no other task has it.
    Free,
    Busy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Admission {
    Refuse,
    StartWorker,
    IdleWorker,
    Queue,
    Saturated,
}

/// The first row that fits decides.
#[inline]
pub(super) fn admit(counts: Counts, settings: &Settings, key: Key) -> Admission {
    let Counts { state, workers, .. } = counts;
    let runnable = key == Key::Free;
    let may_grow = runnable && workers < settings.max_threads;
    match () {
        () if state != RunState::Running => Admission::Refuse,
        () if runnable && workers < settings.core_threads.max(1) => Admission::StartWorker,
        () if runnable && counts.active() < workers.min(settings.max_threads) => Admission::IdleWorker,
        () if may_grow && settings.growth == Growth::ThreadsFirst => Admission::StartWorker,
        () if counts.queued() < settings.queue_capacity => Admission::Queue,
        () if may_grow => Admission::StartWorker,
        () => Admission::Saturated,
    }
}

/// The table for a task whose thread failed to start: without the rows that would start another.
pub(super) fn admit_without_growth(counts: Counts, settings: &Settings, key: Key) -> Admission {
    let max_threads = settings.max_threads.min(counts.workers);
    match admit(counts, &Settings { core_threads: 0, max_threads, ..settings.clone() }, key) {
        Admission::StartWorker => Admission::Saturated,
        other => other,
    }
}

impl Counts {
    #[inline]
    pub fn active(self) -> usize {
        self.workers.min(self.tasks)
    }

    #[inline]
    pub fn queued(self) -> usize {
        self.tasks - self.active() + self.held
    }

    /// How many more such tasks the table would admit.
    pub fn room(self, settings: &Settings, key: Key) -> usize {
        let in_queue = settings.queue_capacity.saturating_sub(self.queued());
        match key {
            Key::Busy => in_queue,
            Key::Free => in_queue.saturating_add(settings.max_threads.saturating_sub(self.active())),
        }
    }
}
