//! Jobs that wait for their due time.
//!
//! A task that is cancelled leaves an empty entry behind, as in the fast queue. Those are dropped when they come first,
//! or when they outnumber the jobs.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use super::EMPTY_ENTRIES_ALLOWED;
use crate::sync::Stamp;
use crate::task::{Header, HeldFor, Host, Job, ScheduledJob};

struct Entry {
    /// The due time, and a serial that keeps jobs which are due together in order.
    order: Reverse<(Stamp, u64)>,
    job: ScheduledJob,
}

impl Ord for Entry {
    fn cmp(&self, other: &Self) -> Ordering {
        self.order.cmp(&other.order)
    }
}

impl PartialOrd for Entry {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.order == other.order
    }
}

impl Eq for Entry {}

#[derive(Default)]
pub(crate) struct ScheduledJobs {
    /// The first is never empty.
    entries: BinaryHeap<Entry>,
    len: usize,
    last_serial: u64,
}

impl ScheduledJobs {
    pub fn len(&self) -> usize {
        self.len
    }

    /// The job is due at its `queued_at`.
    pub fn insert(&mut self, job: Job) {
        self.len += 1;
        self.last_serial += 1;
        self.entries.push(Entry { order: Reverse((job.queued_at, self.last_serial)), job: ScheduledJob::new(job) });
    }

    pub fn next_due_time(&self) -> Stamp {
        self.entries.peek().map_or(Stamp::NEVER, |first| first.order.0.0)
    }

    /// Removes the job that is due first, if it is due by `time`.
    pub fn pop_due(&mut self, time: Stamp) -> Option<Job> {
        let job = (self.next_due_time() <= time).then(|| self.entries.pop())??.job.claim();
        self.note_removal();
        job
    }

    /// Takes this task's job out, if it waits here. `host` is the task's link to this pool.
    pub fn withdraw(&mut self, task: &Header, host: &dyn Host) -> Option<Job> {
        let job = task.take_job_from(host, HeldFor::DueTime)?;
        self.note_removal();
        Some(job)
    }

    fn note_removal(&mut self) {
        self.len -= 1;
        if self.entries.len() - self.len > self.len.max(EMPTY_ENTRIES_ALLOWED) {
            self.entries.retain(|entry| !entry.job.has_left());
        }
        while self.entries.len() > self.len && self.entries.peek().is_some_and(|first| first.job.has_left()) {
            self.entries.pop();
        }
        if self.entries.capacity() > 8 * self.entries.len().max(EMPTY_ENTRIES_ALLOWED) {
            self.entries.shrink_to(2 * self.entries.len());
        }
    }
}
