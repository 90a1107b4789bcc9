//! The keys that are busy, and the jobs that each holds back, in shards that have a lock each.
//!
//! A key is busy from the moment that one of its jobs is let through until that job ends. A shard is locked alone or
//! inside the pool's lock, and its holder waits for nothing but a task's own header.
//!
//! The worker that ends a task passes the task's key on. If the next job is ordinary, that needs only the shard's lock.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::hash::BuildHasher;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam_utils::CachePadded;
use foldhash::fast::RandomState;

use super::Order;
use super::ages::Ages;
use super::key_line::KeyLine;
use super::line::{first_victim, victim_place};
use crate::sync::{AtomicBool, AtomicUsize, Mutex, Stamp};
use crate::task::{Area, Header, Job, KeyId, Place, Rank};

/// A power of two.
const SHARDS: usize = if cfg!(threadworks_loom) { 1 } else { 32 };
/// In place of a shard's count, while a job is on its way in or out. A reader then takes the lock.
const CHANGING: usize = usize::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KeyState {
    Free,
    Busy,
}

pub(crate) struct Keys {
    order: Order,
    hasher: RandomState,
    /// Spares a pool without keys the look at each shard. Relaxed: it is set before the first such job is admitted.
    is_used: AtomicBool,
    shards: Box<[CachePadded<Shard>]>,
}

#[derive(Default)]
struct Shard {
    /// A copy of `Holdings::count`, or `CHANGING`. Release and Acquire: whoever sees that a job is not held any more
    /// also sees where it went.
    held: AtomicUsize,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    /// Not a hash table: once glibc has freed a block of megabytes, it keeps twice as much in each thread's heap.
    busy: BTreeMap<KeyId, KeyLine>,
    holdings: Holdings,
}

/// What is known of all the jobs that wait in one shard.
#[derive(Default)]
struct Holdings {
    count: usize,
    ages: Ages,
    /// It is made for the first eviction, so a pool with any other policy never pays for it.
    by_rank: Option<BTreeMap<Rank, KeyId>>,
}

impl Holdings {
    fn add(&mut self, job: &Job, rank: Rank, key: KeyId) {
        self.count += 1;
        self.ages.add(job);
        if let Some(by_rank) = &mut self.by_rank {
            by_rank.insert(rank, key);
        }
    }

    fn remove(&mut self, job: &Job, rank: Rank) {
        self.count -= 1;
        self.ages.remove(job);
        if let Some(by_rank) = &mut self.by_rank {
            by_rank.remove(&rank);
        }
    }
}

impl Keys {
    pub fn new(order: Order) -> Self {
        let shards = (0..SHARDS).map(|_| CachePadded::default()).collect();
        Self { order, hasher: RandomState::default(), is_used: AtomicBool::new(false), shards }
    }

    fn shard(&self, key: KeyId) -> &Shard {
        &self.shards[self.hasher.hash_one(key) as usize & (SHARDS - 1)]
    }

    fn shards_in_use(&self) -> impl Iterator<Item = &CachePadded<Shard>> {
        self.shards.iter().take(if self.is_used.load(Relaxed) { SHARDS } else { 0 })
    }

    /// The jobs that wait for their key. It misses none whose admission the caller has seen.
    pub fn held(&self) -> usize {
        let count = |shard: &CachePadded<Shard>| match shard.held.load(Acquire) {
            CHANGING => shard.table.lock().holdings.count,
            count => count,
        };
        self.shards_in_use().map(count).sum()
    }

    pub fn is_busy(&self, key: KeyId) -> bool {
        self.tasks_of(key) > 0
    }

    /// The job that has this key, and those that wait for it.
    pub fn tasks_of(&self, key: KeyId) -> usize {
        self.shard(key).table.lock().busy.get(&key).map_or(0, |waiting| 1 + waiting.len())
    }

    /// Lets `admit` give the job in `slot` its serial, or refuse it, and returns that answer. An admitted job is taken
    /// out to wait if its key is busy. Otherwise it stays in `slot`, and has the key.
    pub fn admit(&self, key: KeyId, slot: &mut Option<Job>, admit: impl FnOnce(&mut Job, KeyState) -> bool) -> bool {
        let (shard, Some(job)) = (self.shard(key), slot.as_mut()) else { return false };
        if !self.is_used.load(Relaxed) {
            self.is_used.store(true, Relaxed);
        }
        let Table { busy, holdings } = &mut *shard.table.lock();
        let waiting = match busy.entry(key) {
            Entry::Occupied(waiting) => waiting.into_mut(),
            Entry::Vacant(free) => {
                let is_admitted = admit(job, KeyState::Free);
                if is_admitted {
                    free.insert(KeyLine::default());
                }
                return is_admitted;
            }
        };
        shard.held.store(CHANGING, Release);
        let is_admitted = admit(job, KeyState::Busy);
        if let Some(job) = slot.take_if(|_| is_admitted) {
            let rank = self.order.rank(&job);
            job.set_place(Place { area: Area::BehindKey(key), rank });
            holdings.add(&job, rank, key);
            waiting.push(job);
        }
        shard.held.store(holdings.count, Release);
        is_admitted
    }

    /// The job that had `key` has ended. The key becomes free, or the next job gets it if that `may_go_on`. If not,
    /// nothing is done. Otherwise `go_on` is called with that job, if any, before another thread can see the change.
    pub fn release<R>(
        &self,
        key: KeyId,
        may_go_on: impl FnOnce(&Job) -> bool,
        go_on: impl FnOnce(Option<Job>) -> R,
    ) -> Option<R> {
        let shard = self.shard(key);
        let Table { busy, holdings } = &mut *shard.table.lock();
        let Entry::Occupied(mut waiting) = busy.entry(key) else { unreachable!("a key that is released is busy") };
        if !waiting.get().first().is_none_or(may_go_on) {
            return None;
        }
        let next = waiting.get_mut().pop();
        if let Some(job) = &next {
            shard.held.store(CHANGING, Release);
            holdings.remove(job, self.order.rank(job));
        } else {
            waiting.remove();
        }
        let result = go_on(next);
        shard.held.store(holdings.count, Release);
        Some(result)
    }

    /// Whether this very task waits for its key at this place.
    pub fn holds(&self, Place { area, rank }: Place, task: &Header) -> bool {
        let Area::BehindKey(key) = area else { return false };
        let table = self.shard(key).table.lock();
        table.busy.get(&key).and_then(|waiting| waiting.get(rank.serial)).is_some_and(|job| job.is(task))
    }

    /// Removes the job of this rank that waits for `key`, if it is the one that `is_wanted`.
    pub fn remove(&self, key: KeyId, rank: Rank, is_wanted: impl FnOnce(&Job) -> bool) -> Option<Job> {
        let shard = self.shard(key);
        let Table { busy, holdings } = &mut *shard.table.lock();
        let waiting = busy.get_mut(&key)?;
        if !is_wanted(waiting.get(rank.serial)?) {
            return None;
        }
        let job = waiting.remove(rank.serial)?;
        holdings.remove(&job, rank);
        shard.held.store(holdings.count, Release);
        Some(job)
    }

    fn ranks(&self, table: &Table) -> BTreeMap<Rank, KeyId> {
        table.busy.iter().flat_map(|(&key, line)| line.iter().map(move |job| (self.order.rank(job), key))).collect()
    }

    /// Where the jobs wait, oldest first.
    pub fn places(&self) -> Vec<Place> {
        let ranks = self.shards_in_use().flat_map(|shard| self.ranks(&shard.table.lock()));
        let mut places: Vec<_> = ranks.map(|(rank, key)| Place { area: Area::BehindKey(key), rank }).collect();
        places.sort_unstable_by_key(|place| place.rank.serial);
        places
    }

    /// The job for `DiscardOldest` to evict.
    pub fn victim(&self) -> Option<Place> {
        first_victim(self.shards_in_use().filter(|shard| shard.held.load(Acquire) > 0).map(|shard| {
            let mut table = shard.table.lock();
            let by_rank = table.holdings.by_rank.take().unwrap_or_else(|| self.ranks(&table));
            victim_place(table.holdings.by_rank.insert(by_rank), |&key| Area::BehindKey(key))
        }))
    }

    /// When the oldest job that waits was submitted.
    pub fn oldest(&self) -> Option<Stamp> {
        self.shards_in_use().filter_map(|shard| shard.table.lock().holdings.ages.oldest()).min()
    }
}
