//! Turns users' keys into numbers, so that their `Hash`, `Eq` and `Drop` never run under a pool's lock.
//!
//! The table belongs to the process, so a task keeps its key when it moves from one pool to another. It holds a key
//! only while some task does. It takes no part in any wait, so it stands outside the `sync` seam.

use std::any::Any;
use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

const SHARDS: usize = 16;

/// Equal for two tasks that exist at the same time exactly if their keys are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct KeyId(u64);

/// One task's share of a key.
#[derive(Debug)]
pub(crate) struct KeyLease {
    hash: u64,
    id: KeyId,
}

struct Entry {
    key: Box<dyn Any + Send>,
    id: KeyId,
    leases: usize,
}

type Shard = HashMap<u64, Vec<Entry>>;

#[derive(Default)]
struct Table {
    hasher: RandomState,
    next_id: AtomicU64,
    shards: [Mutex<Shard>; SHARDS],
}

static TABLE: LazyLock<Table> = LazyLock::new(Table::default);

fn shard(hash: u64) -> MutexGuard<'static, Shard> {
    TABLE.shards[hash as usize % SHARDS].lock().unwrap_or_else(PoisonError::into_inner)
}

impl KeyLease {
    pub fn new<K: Hash + Eq + Send + 'static>(key: K) -> Self {
        // `"a" == String::from("a")`, so the two must be one key although their types differ.
        match (&key as &dyn Any).downcast_ref::<&'static str>() {
            Some(text) => Self::intern(String::from(*text)),
            None => Self::intern(key),
        }
    }

    fn intern<K: Hash + Eq + Send + 'static>(key: K) -> Self {
        let hash = TABLE.hasher.hash_one(&key);
        let mut shard = shard(hash);
        let entries = shard.entry(hash).or_insert_with(|| Vec::with_capacity(1));
        if let Some(entry) = entries.iter_mut().find(|entry| entry.key.downcast_ref() == Some(&key)) {
            entry.leases += 1;
            let lease = Self { hash, id: entry.id };
            drop(shard);
            return lease;
        }
        // Relaxed: only uniqueness matters.
        let id = KeyId(TABLE.next_id.fetch_add(1, Relaxed));
        entries.push(Entry { key: Box::new(key), id, leases: 1 });
        Self { hash, id }
    }

    pub fn id(&self) -> KeyId {
        self.id
    }
}

impl Drop for KeyLease {
    fn drop(&mut self) {
        let mut shard = shard(self.hash);
        let Some(entries) = shard.get_mut(&self.hash) else { return };
        let Some(index) = entries.iter().position(|entry| entry.id == self.id) else { return };
        entries[index].leases -= 1;
        if entries[index].leases > 0 {
            return;
        }
        let unused = entries.swap_remove(index);
        if entries.is_empty() {
            shard.remove(&self.hash);
            if shard.capacity() > 64 && shard.len() < shard.capacity() / 8 {
                shard.shrink_to_fit();
            }
        }
        drop(shard);
        drop(unused);
    }
}
