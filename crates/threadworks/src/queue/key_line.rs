//! The jobs that wait for one key, oldest first.
//!
//! A job that is taken from the middle leaves a hole, and the holes are closed when they outnumber the jobs. So each
//! step takes a constant time on average, apart from a binary search, and memory follows the number of jobs.

use std::collections::VecDeque;

use crate::task::Job;

/// A line's room is not shrunk below this many jobs.
const SMALL_LINE: usize = 8;

#[derive(Default)]
pub(super) struct KeyLine {
    /// In order of their serials. The first is never a hole.
    entries: VecDeque<(u64, Option<Job>)>,
    holes: usize,
}

impl KeyLine {
    /// The job's serial must be higher than any in the line.
    pub fn push(&mut self, job: Job) {
        self.entries.push_back((job.serial, Some(job)));
    }

    pub fn len(&self) -> usize {
        self.entries.len() - self.holes
    }

    pub fn first(&self) -> Option<&Job> {
        self.entries.front()?.1.as_ref()
    }

    pub fn pop(&mut self) -> Option<Job> {
        let (_, job) = self.entries.pop_front()?;
        self.close_up();
        job
    }

    fn position(&self, serial: u64) -> Option<usize> {
        self.entries.binary_search_by_key(&serial, |&(serial, _)| serial).ok()
    }

    pub fn get(&self, serial: u64) -> Option<&Job> {
        self.entries[self.position(serial)?].1.as_ref()
    }

    pub fn remove(&mut self, serial: u64) -> Option<Job> {
        let index = self.position(serial)?;
        let job = self.entries[index].1.take()?;
        self.holes += 1;
        self.close_up();
        Some(job)
    }

    fn close_up(&mut self) {
        while self.holes > 0 && self.first().is_none() {
            self.entries.pop_front();
            self.holes -= 1;
        }
        if 2 * self.holes > self.entries.len() {
            self.entries.retain(|(_, job)| job.is_some());
            self.holes = 0;
        }
        if self.entries.capacity() > SMALL_LINE.max(8 * self.entries.len()) {
            self.entries.shrink_to(2 * self.entries.len());
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Job> {
        self.entries.iter().filter_map(|(_, job)| job.as_ref())
    }
}
