//! The states that the calling worker keeps for [`WorkerLocal`](super::WorkerLocal)s.
//!
//! The worker empties the list as it retires, so no state is left for a thread-local's destructor to drop. No user code
//! runs while the list is borrowed.

use std::any::Any;
use std::cell::RefCell;
use std::sync::Weak;

use crate::sync::per_thread;
use crate::task::{Panic, UseNumber, catch};

per_thread!(STATES: RefCell<Vec<Entry>> = RefCell::new(Vec::new()));

/// Stands for one `WorkerLocal` and its clones.
pub(super) type Owner = Weak<dyn Any>;

struct Entry {
    owner: Owner,
    slot: Slot,
}

pub(super) enum Slot {
    Empty,
    /// With its last use.
    Kept(Box<dyn Any>, UseNumber),
    /// A call further up this thread's stack has it.
    InUse,
}

/// Puts `slot` in the place of this owner's, and returns what was there.
pub(super) fn replace(owner: &Owner, slot: Slot) -> Slot {
    STATES.with(|states| {
        let mut states = states.borrow_mut();
        if let Some(entry) = states.iter_mut().find(|entry| entry.owner.ptr_eq(owner)) {
            return std::mem::replace(&mut entry.slot, slot);
        }
        states.push(Entry { owner: owner.clone(), slot });
        Slot::Empty
    })
}

#[cold]
pub(super) fn drop_used_since(first: UseNumber, report: impl Fn(Panic)) {
    drop_where(|entry| matches!(entry.slot, Slot::Kept(_, last_use) if last_use >= first), report);
}

/// Drops the states that nobody can use again.
pub(super) fn drop_orphans(report: impl Fn(Panic)) {
    drop_where(|entry| entry.owner.strong_count() == 0, report);
}

pub(super) fn drop_all(report: impl Fn(Panic)) {
    drop_where(|_| true, report);
}

/// The newest goes first, since it may have been built from the others.
fn drop_where(is_unwanted: impl Fn(&Entry) -> bool, report: impl Fn(Panic)) {
    let take_next = |states: &RefCell<Vec<Entry>>| {
        let mut states = states.borrow_mut();
        let index = states.iter().rposition(&is_unwanted)?;
        Some(states.remove(index))
    };
    while let Some(entry) = STATES.with(take_next) {
        catch(|| drop(entry)).unwrap_or_else(&report);
    }
}
