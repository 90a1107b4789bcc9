//! Turns users' keys and groups into numbers, so that their `Hash`, `Eq` and `Drop` never run under a pool's lock.
//!
//! An integer is its own number. Any other key is entered in its pool's table for as long as some task has it. The
//! table takes no part in any wait, so it stands outside the `sync` seam.

use std::any::Any;
use std::borrow::{Borrow, Cow};
use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::num::NonZero;
use std::ops::Deref;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use super::label::label;

const SHARDS: usize = 16;

/// The same for all pools, so that a key keeps its hash when its task moves from one pool to another.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// Equal for two tasks that are in one pool at the same time exactly if their keys are equal. It is packed to keep
/// a task's options small.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(Rust, packed(4))]
pub(crate) struct KeyId {
    number: u64,
    kind: KeyKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum KeyKind {
    NotNegative,
    /// The number is that of an `i64`.
    Negative,
    InTable,
}

impl KeyId {
    /// `None` unless the key is an integer that fits 64 bits. The compiler knows the key's type, and reduces this to one
    /// of its answers.
    #[inline(always)]
    pub(super) fn of_integer(key: &dyn Any) -> Option<Self> {
        let value = integer_value(key)?;
        match u64::try_from(value) {
            Ok(number) => Some(Self { number, kind: KeyKind::NotNegative }),
            Err(_) => Some(Self { number: i64::try_from(value).ok()? as u64, kind: KeyKind::Negative }),
        }
    }
}

/// The value of an integer of any type, unless it is above `i128::MAX`.
#[inline(always)]
fn integer_value(key: &dyn Any) -> Option<i128> {
    macro_rules! try_each {
        ($($type:ty),+) => {$(
            let non_zero = || key.downcast_ref::<NonZero<$type>>().map(|value| value.get());
            if let Some(value) = key.downcast_ref::<$type>().copied().or_else(non_zero) {
                return value.try_into().ok();
            }
        )+};
    }
    try_each!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);
    None
}

/// The owned form of a key that is any other holder of a `B`: for a `&str` or an `Arc<str>`, a `String`.
fn to_owned<B: ToOwned + ?Sized + 'static>(key: &dyn Any) -> Option<B::Owned> {
    fn held_in<H: Deref + 'static>(key: &dyn Any) -> Option<&H::Target> {
        key.downcast_ref::<H>().map(H::deref)
    }
    let borrowed = held_in::<&B>(key)
        .or_else(|| held_in::<Box<B>>(key))
        .or_else(|| held_in::<Arc<B>>(key))
        .or_else(|| held_in::<Cow<B>>(key))
        .or_else(|| held_in::<&B::Owned>(key).or_else(|| held_in::<Arc<B::Owned>>(key)).map(Borrow::borrow));
    borrowed.map(B::to_owned)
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

    /// Unlike the id, it stays the same when the key has had no task for a while. Two keys may have the same.
    pub fn fingerprint(self) -> u64 {
        if self.id.kind == KeyKind::InTable { self.hash } else { self.id.number }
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
    lease: Weak<Lease>,
}

#[derive(Default)]
struct Shard {
    by_hash: BTreeMap<u64, Vec<Entry>>,
    entered: u64,
}

/// One pool's keys and groups, other than integers.
#[derive(Default)]
pub(crate) struct KeyTable {
    shards: [OnceLock<Arc<Mutex<Shard>>>; SHARDS],
}

/// An entry stays in its table for as long as some task has a share of this.
pub(super) type KeyLease = Arc<Lease>;

pub(super) struct Lease {
    pub name: KeyName,
    key: Arc<dyn StoredKey>,
    shard: Arc<Mutex<Shard>>,
}

impl KeyTable {
    pub(super) fn lease<K: Hash + Eq + Send + 'static>(&self, key: K) -> KeyLease {
        // Equal values must be one key, so each kind of value is kept as one type.
        if let Some(text) = to_owned::<str>(&key) {
            self.lease_typed(text)
        } else if let Some(path) = to_owned::<Path>(&key) {
            self.lease_typed(path)
        } else if let Some(bytes) = to_owned::<[u8]>(&key) {
            self.lease_typed(bytes)
        } else if let Some(integer) = integer_value(&key) {
            self.lease_typed(integer)
        } else if let Some(integer) = (&key as &dyn Any).downcast_ref::<NonZero<u128>>() {
            self.lease_typed(integer.get())
        } else {
            self.lease_typed(key)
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
        self.find_or_enter(lease.name.hash, Arc::clone(&lease.key), |key, stored| key.equals(stored), |key| key)
    }

    /// Text for people to know the key by. `None` if no task has it any longer.
    pub fn label(&self, name: KeyName) -> Option<String> {
        let KeyId { number, kind } = name.id;
        match kind {
            KeyKind::NotNegative => Some(number.to_string()),
            KeyKind::Negative => Some((number as i64).to_string()),
            KeyKind::InTable => {
                let shard = self.shards[(name.hash % SHARDS as u64) as usize].get()?;
                let key =
                    Arc::clone(&lock(shard).by_hash.get(&name.hash)?.iter().find(|entry| entry.id == name.id)?.key);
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
        if let Some(lease) =
            entries.iter().filter(|entry| is_equal(&key, &*entry.key)).find_map(|entry| entry.lease.upgrade())
        {
            return lease;
        }
        *entered += 1;
        let (id, key) = (KeyId { number: *entered * SHARDS as u64 + index, kind: KeyKind::InTable }, store(key));
        let lease = Arc::new(Lease { name: KeyName { id, hash }, key: Arc::clone(&key), shard: Arc::clone(shared) });
        entries.push(Entry { key, id, lease: Arc::downgrade(&lease) });
        lease
    }
}

impl Drop for Lease {
    /// The key itself is dropped afterwards, with this share of it.
    fn drop(&mut self) {
        let by_hash = &mut lock(&self.shard).by_hash;
        let Some(entries) = by_hash.get_mut(&self.name.hash) else { return };
        entries.retain(|entry| entry.id != self.name.id);
        if entries.is_empty() {
            by_hash.remove(&self.name.hash);
        }
    }
}
