//! The lock-free queue that ordinary jobs wait in: a lane for each of the usual priorities, in order of arrival.
//!
//! A task that leaves it out of turn, to be cancelled or run by the worker that joins it, leaves an empty entry behind.

use std::ops::RangeInclusive;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::lane::Lane;
use crate::sync::{AtomicU32, AtomicUsize};
use crate::task::{Header, HeldFor, Host, Job, QueuedJob};

/// The priorities that can have a lane.
const PRIORITIES: RangeInclusive<i32> = if cfg!(threadworks_loom) { 0..=1 } else { -10..=10 };
/// The queue may keep this many empty entries, or as many as it has jobs if that is more.
const EMPTY_ENTRIES_ALLOWED: usize = 128;

pub(crate) struct FastQueue {
    /// Lowest priority first.
    lanes: Box<[OnceLock<Box<Lane>>]>,
    /// A bit for each lane that is open.
    in_use: AtomicU32,
    /// Relaxed: it only corrects the length. It wraps below zero while an entry is met before it has been counted.
    empty_entries: AtomicUsize,
}

fn index_of(priority: i32) -> usize {
    (priority - PRIORITIES.start()) as usize
}

impl FastQueue {
    pub fn new() -> Self {
        let lanes = PRIORITIES.map(|_| OnceLock::new()).collect();
        let queue = Self { lanes, in_use: AtomicU32::new(0), empty_entries: AtomicUsize::new(0) };
        queue.open_lane(0);
        queue
    }

    pub fn has_lane(&self, priority: i32) -> bool {
        priority == 0 || (PRIORITIES.contains(&priority) && self.in_use.load(SeqCst) & 1 << index_of(priority) != 0)
    }

    /// Opens a lane for this priority, if there can be one. A worker that is in [`pop`](Self::pop) meanwhile may miss
    /// it, so the first job of the priority must go to the backlog.
    pub fn open_lane(&self, priority: i32) {
        if PRIORITIES.contains(&priority) && self.lanes[index_of(priority)].get().is_none() {
            self.lanes[index_of(priority)].get_or_init(|| Box::new(Lane::new()));
            self.in_use.fetch_or(1 << index_of(priority), SeqCst);
        }
    }

    /// The priority must [have one](Self::has_lane).
    #[inline]
    pub fn lane(&self, priority: i32) -> &Lane {
        self.lanes[index_of(priority)].get().expect("the lane is open")
    }

    pub fn open_lanes(&self) -> impl Iterator<Item = &Lane> {
        PRIORITIES.filter(|&priority| self.has_lane(priority)).map(|priority| self.lane(priority))
    }

    #[inline(always)]
    pub fn push(&self, job: Job, priority: i32) {
        self.lane(priority).push(QueuedJob::new(job));
    }

    /// The priorities that have entries, lowest first.
    pub fn priorities(&self) -> impl Iterator<Item = i32> {
        // The bits are read again at each step. So whoever sees an entry also sees all of a higher priority before it.
        let next_from = |index: u32| {
            Some(self.in_use.load(SeqCst) >> index).filter(|&rest| rest != 0).map(|rest| index + rest.trailing_zeros())
        };
        let indices = std::iter::successors(next_from(0), move |&index| next_from(index + 1));
        indices.map(|index| PRIORITIES.start() + index as i32).filter(|&priority| self.lane(priority).len() > 0)
    }

    /// The next entry, which must go to [`claim`](Self::claim). Until then, its task can still leave out of turn.
    #[inline]
    pub fn pop(&self) -> Option<QueuedJob> {
        let has_one_lane = self.in_use.load(SeqCst).is_power_of_two();
        self.lane(if has_one_lane { 0 } else { self.priorities().last()? }).pop()
    }

    /// The entry's job, unless the entry is empty.
    #[inline(always)]
    pub fn claim<'a>(&self, entry: &'a mut QueuedJob) -> Option<&'a mut Job> {
        let job = entry.claim();
        if job.is_none() {
            self.empty_entries.fetch_sub(1, Relaxed);
        }
        job
    }

    /// Takes this task's job out of turn, if it waits here. `host` is the task's link to this queue's pool.
    pub fn withdraw(&self, task: &Header, host: &dyn Host) -> Option<Job> {
        let job = task.take_job_from(host, HeldFor::FastQueue)?;
        self.empty_entries.fetch_add(1, Relaxed);
        Some(job)
    }

    fn empty_entries(&self) -> usize {
        (self.empty_entries.load(Relaxed) as isize).max(0) as usize
    }

    pub fn jobs(&self) -> usize {
        self.open_lanes().map(Lane::len).sum::<usize>().saturating_sub(self.empty_entries())
    }

    pub fn has_too_many_empty_entries(&self) -> bool {
        self.empty_entries() > self.jobs().max(EMPTY_ENTRIES_ALLOWED)
    }
}
