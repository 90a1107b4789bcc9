//! Jobs that wait for their key.

use std::collections::{BTreeMap, BTreeSet};

use crate::task::{Job, KeyId};

/// Where a job stands for eviction: the smallest goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    /// Zero unless the pool orders by priority.
    pub priority: i32,
    pub age: u64,
}

/// A key is busy while one of its jobs is runnable or running. Its other jobs are held here, in order of arrival.
#[derive(Default)]
pub(super) struct Lanes {
    busy: BTreeSet<KeyId>,
    held: BTreeMap<u64, (Rank, Job)>,
    by_key: BTreeSet<(KeyId, u64)>,
    by_rank: BTreeSet<(Rank, u64)>,
}

impl Lanes {
    #[inline]
    pub fn len(&self) -> usize {
        self.held.len()
    }

    pub fn is_busy(&self, key: KeyId) -> bool {
        self.busy.contains(&key)
    }

    /// Makes the key busy, and says whether it was free.
    pub fn occupy(&mut self, key: KeyId) -> bool {
        self.busy.insert(key)
    }

    pub fn hold(&mut self, key: KeyId, arrival: u64, rank: Rank, job: Job) {
        self.by_key.insert((key, arrival));
        self.by_rank.insert((rank, arrival));
        self.held.insert(arrival, (rank, job));
    }

    /// The arrival of the job that gets the key next. If there is none, the key is now free.
    pub fn pass_on(&mut self, key: KeyId) -> Option<u64> {
        let next = self.by_key.range((key, 0)..=(key, u64::MAX)).next().map(|&(_, arrival)| arrival);
        if next.is_none() {
            self.busy.remove(&key);
        }
        next
    }

    pub fn get(&self, arrival: u64) -> Option<&Job> {
        self.held.get(&arrival).map(|(_, job)| job)
    }

    pub fn remove(&mut self, arrival: u64) -> Option<Job> {
        let (rank, job) = self.held.remove(&arrival)?;
        self.by_rank.remove(&(rank, arrival));
        if let Some(key) = job.key() {
            self.by_key.remove(&(key, arrival));
        }
        Some(job)
    }

    pub fn oldest(&self) -> Option<(u64, &Job)> {
        self.held.first_key_value().map(|(arrival, (_, job))| (*arrival, job))
    }

    pub fn victim(&self) -> Option<(Rank, u64)> {
        self.by_rank.first().copied()
    }
}
