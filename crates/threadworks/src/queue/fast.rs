//! The lock-free queue that ordinary jobs wait in, in order of arrival.
//!
//! A task that leaves it out of turn, to be cancelled or run by the worker that joins it, leaves an empty entry behind.

use std::sync::atomic::Ordering::Relaxed;

use crate::sync::{AtomicUsize, SegQueue};
use crate::task::{Header, Host, Job, QueuedJob};

/// This many empty entries may linger, or as many as there are jobs if that is more.
const EMPTY_ENTRIES_ALLOWED: usize = 128;

pub(crate) struct FastQueue {
    entries: SegQueue<QueuedJob>,
    /// Relaxed: it only corrects the length. It wraps below zero while an entry is met before it has been counted.
    empty_entries: AtomicUsize,
}

impl FastQueue {
    pub fn new() -> Self {
        Self { entries: SegQueue::new(), empty_entries: AtomicUsize::new(0) }
    }

    pub fn push(&self, job: Job) {
        self.entries.push(QueuedJob::new(job));
    }

    /// The entry must go to [`claim`](Self::claim). Until then, its task can still leave out of turn.
    pub fn pop(&self) -> Option<QueuedJob> {
        self.entries.pop()
    }

    /// The entry's job, unless the entry is empty.
    pub fn claim(&self, entry: QueuedJob) -> Option<Job> {
        let job = entry.claim();
        if job.is_none() {
            self.empty_entries.fetch_sub(1, Relaxed);
        }
        job
    }

    /// Takes this task's job out of turn, if it waits here. `host` is the task's link to this queue's pool.
    pub fn withdraw(&self, task: &Header, host: &dyn Host) -> Option<Job> {
        let job = task.take_job_from(host)?;
        self.empty_entries.fetch_add(1, Relaxed);
        Some(job)
    }

    /// The number of entries, empty ones included.
    pub fn entries(&self) -> usize {
        self.entries.len()
    }

    fn empty_entries(&self) -> usize {
        (self.empty_entries.load(Relaxed) as isize).max(0) as usize
    }

    pub fn jobs(&self) -> usize {
        self.entries().saturating_sub(self.empty_entries())
    }

    pub fn has_too_many_empty_entries(&self) -> bool {
        self.empty_entries() > self.jobs().max(EMPTY_ENTRIES_ALLOWED)
    }
}
