//! Turns users' keys and groups into numbers, so that their `Hash`, `Eq` and `Drop` never run under a pool's lock.
//!
//! An integer is its own number. Any other key is entered in its pool's table for as long as some task has it. The
//! table takes no part in any wait, so it stands outside the `sync` seam.

use std::any::Any;
use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};

use super::label::label;

const SHARDS: usize = 16;

/// The same for all pools, so that a key keeps its hash when its task moves from one pool to another.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// Equal for two tasks that are in one pool at the same time exactly if their keys are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct KeyId {
    number: u64,
    kind: KeyKind,
}

/// Keys of different types are different keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum KeyKind {
    U32,
    U64,
    Usize,
    I32,
    I64,
    InTable,
}

impl KeyId {
    /// The compiler knows the key's type, and reduces this to one of its answers.
    #[inline(always)]
    pub(super) fn of_integer(key: &dyn Any) -> Option<Self> {
        let (kind, number) = if let Some(&key) = key.downcast_ref::<u32>() {
            (KeyKind::U32, u64::from(key))
        } else if let Some(&key) = key.downcast_ref::<u64>() {
            (KeyKind::U64, key)
        } else if let Some(&key) = key.downcast_ref::<usize>() {
            (KeyKind::Usize, key as u64)
        } else if let Some(&key) = key.downcast_ref::<i32>() {
            (KeyKind::I32, key as u64)
        } else {
            (KeyKind::I64, *key.downcast_ref::<i64>()? as u64)
        };
        Some(Self { number, kind })
    }
}

/// All that it takes to find a key's text, for as long as some task has the key.
#[derive(Clone, Copy, Debug)]
pub(crate) struct KeyName {
    pub id: KeyId,
    hash: u64,
}

impl KeyName {
    pub(super) fn of_integer(id: KeyId) -> Self {
        Self { id, hash: 0 }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A key of any type. It is behind a mutex because it need not be `Sync`, and two pools' tables may share it.
trait StoredKey: Send + Sync {
    fn as_any(&self) -> &dyn Any;
    fn equals(&self, other: &dyn StoredKey) -> bool;
    fn label(&self) -> String;
}

impl<K: Hash + Eq + Send + 'static> StoredKey for Mutex<K> {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn equals(&self, other: &dyn StoredKey) -> bool {
        let Some(other) = other.as_any().downcast_ref::<Self>() else { return false };
        // Locked in order of address, since another pool may be comparing the same two.
        let (first, second) = if std::ptr::from_ref(self) < other { (self, other) } else { (other, self) };
        std::ptr::eq(self, other) || *lock(first) == *lock(second)
    }

    fn label(&self) -> String {
        label(&*lock(self))
    }
}

struct Entry {
    key: Arc<dyn StoredKey>,
    id: KeyId,
    leases: usize,
}

#[derive(Default)]
struct Shard {
    by_hash: HashMap<u64, Vec<Entry>>,
    entered: u64,
}

impl Shard {
    fn entry(&mut self, name: KeyName) -> Option<&mut Entry> {
        self.by_hash.get_mut(&name.hash)?.iter_mut().find(|entry| entry.id == name.id)
    }
}

/// One pool's keys and groups, other than integers.
#[derive(Default)]
pub(crate) struct KeyTable {
    shards: [OnceLock<Arc<Mutex<Shard>>>; SHARDS],
}

/// One task's share of an entry in a [`KeyTable`].
pub(super) struct KeyLease {
    shard: Arc<Mutex<Shard>>,
    hash: u64,
    id: KeyId,
}

impl KeyTable {
    pub(super) fn lease<K: Hash + Eq + Send + 'static>(&self, key: K) -> KeyLease {
        // `"a" == String::from("a")`, so the two must be one key although their types differ.
        match (&key as &dyn Any).downcast_ref::<&'static str>() {
            Some(text) => self.lease_typed(String::from(*text)),
            None => self.lease_typed(key),
        }
    }

    fn lease_typed<K: Hash + Eq + Send + 'static>(&self, key: K) -> KeyLease {
        let hash = HASHER.hash_one(&key);
        let is_equal = |key: &K, stored: &dyn StoredKey| {
            stored.as_any().downcast_ref::<Mutex<K>>().is_some_and(|stored| *lock(stored) == *key)
        };
        self.find_or_enter(hash, key, is_equal, |key| Arc::new(Mutex::new(key)))
    }

    /// Leases in this table a key that was leased in this or another.
    pub(super) fn lease_again(&self, lease: &KeyLease) -> KeyLease {
        let key = Arc::clone(&lock(&lease.shard).entry(lease.name()).expect("an entry stays while it is leased").key);
        self.find_or_enter(lease.hash, key, |key, stored| key.equals(stored), |key| key)
    }

    /// Text for people to know the key by. `None` if no task has it any longer.
    pub fn label(&self, name: KeyName) -> Option<String> {
        let KeyId { number, kind } = name.id;
        match kind {
            KeyKind::U32 | KeyKind::U64 | KeyKind::Usize => Some(number.to_string()),
            KeyKind::I32 | KeyKind::I64 => Some((number as i64).to_string()),
            KeyKind::InTable => {
                let shard = self.shards[(name.hash % SHARDS as u64) as usize].get()?;
                let key = Arc::clone(&lock(shard).entry(name)?.key);
                Some(key.label())
            }
        }
    }

    /// A key that is there already is dropped after the shard is unlocked, since arguments outlive locals.
    fn find_or_enter<K>(
        &self,
        hash: u64,
        key: K,
        is_equal: impl Fn(&K, &dyn StoredKey) -> bool,
        store: impl FnOnce(K) -> Arc<dyn StoredKey>,
    ) -> KeyLease {
        let index = hash % SHARDS as u64;
        let shared = self.shards[index as usize].get_or_init(Arc::default);
        let mut shard = lock(shared);
        let Shard { by_hash, entered } = &mut *shard;
        let entries = by_hash.entry(hash).or_insert_with(|| Vec::with_capacity(1));
        let id = match entries.iter_mut().find(|entry| is_equal(&key, &*entry.key)) {
            Some(entry) => {
                entry.leases += 1;
                entry.id
            }
            None => {
                *entered += 1;
                let id = KeyId { number: *entered * SHARDS as u64 + index, kind: KeyKind::InTable };
                entries.push(Entry { key: store(key), id, leases: 1 });
                id
            }
        };
        KeyLease { shard: Arc::clone(shared), hash, id }
    }
}

impl KeyLease {
    pub fn id(&self) -> KeyId {
        self.id
    }

    pub fn name(&self) -> KeyName {
        KeyName { id: self.id, hash: self.hash }
    }
}

impl Clone for KeyLease {
    fn clone(&self) -> Self {
        lock(&self.shard).entry(self.name()).expect("an entry stays while it is leased").leases += 1;
        Self { shard: Arc::clone(&self.shard), hash: self.hash, id: self.id }
    }
}

impl Drop for KeyLease {
    fn drop(&mut self) {
        let mut shard = lock(&self.shard);
        let by_hash = &mut shard.by_hash;
        let Some(entries) = by_hash.get_mut(&self.hash) else { return };
        let Some(index) = entries.iter().position(|entry| entry.id == self.id) else { return };
        entries[index].leases -= 1;
        if entries[index].leases > 0 {
            return;
        }
        let unused = entries.swap_remove(index);
        if entries.is_empty() {
            by_hash.remove(&self.hash);
            if by_hash.capacity() > 64 && by_hash.len() < by_hash.capacity() / 8 {
                by_hash.shrink_to_fit();
            }
        }
        drop(shard);
        drop(unused);
    }
}
