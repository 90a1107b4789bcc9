//! The task names that have histograms of their own in one pool.
//!
//! The table only grows, so looking a name up takes no lock and writes nothing. It takes no part in any wait, so it
//! stands outside the `sync` seam.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Mutex, OnceLock, PoisonError};

const MAX_NAMES: usize = 100;
/// More than twice the names, so that every search soon meets an empty slot.
const SLOTS: usize = 256;

/// A name's number, from zero, in the order in which the pool first timed them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct NameId(pub usize);

type Slot = OnceLock<(Box<str>, NameId)>;

#[derive(Default)]
pub(crate) struct Names {
    /// A pool that times no named task never allocates this.
    slots: OnceLock<Box<[Slot]>>,
    /// Held while a name is added.
    adding: Mutex<()>,
    /// Release and Acquire: whoever finds it at the limit also finds every name.
    count: AtomicUsize,
}

impl Names {
    /// The name's number, or else the slot that would get it, which was empty a moment ago.
    fn search(&self, name: &str) -> Result<NameId, &Slot> {
        let slots = self.slots.get_or_init(|| (0..SLOTS).map(|_| Slot::new()).collect());
        let mut index = name.bytes().fold(name.len(), |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        loop {
            let slot = &slots[index % SLOTS];
            match slot.get() {
                None => return Err(slot),
                Some((other, id)) if **other == *name => return Ok(*id),
                Some(_) => index = index.wrapping_add(1),
            }
        }
    }

    /// The name's number, unless the table is full without it.
    pub(super) fn intern(&self, name: &str) -> Option<NameId> {
        self.search(name).ok().or_else(|| self.add(name))
    }

    fn add(&self, name: &str) -> Option<NameId> {
        if self.count.load(Acquire) == MAX_NAMES {
            return self.search(name).ok();
        }
        let _adding = self.adding.lock().unwrap_or_else(PoisonError::into_inner);
        let count = self.count.load(Acquire);
        match self.search(name) {
            Ok(id) => Some(id),
            Err(_) if count == MAX_NAMES => None,
            Err(slot) => {
                slot.get_or_init(|| (name.into(), NameId(count)));
                self.count.store(count + 1, Release);
                Some(NameId(count))
            }
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, NameId)> {
        let slots = self.slots.get().into_iter().flatten();
        slots.filter_map(Slot::get).map(|(name, id)| (&**name, *id))
    }
}
