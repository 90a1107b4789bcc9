//! A queue in order of arrival for any number of threads, made of linked blocks of slots.
//!
//! It differs from crossbeam's `SegQueue` in three ways that halve the cost of a flood: a push or a pop is one atomic
//! read-modify-write and not two, blocks are used again, and a job without a handle has its options beside it.
//!
//! 1. A thread touches a slot's contents only from when it claims that position until it moves the slot's state on.
//! 2. An end's block changes only while its position is *between* two blocks, where nothing can be claimed. So a
//!    block that was read after a position is that position's, if the claim then succeeds.
//! 3. The lane has one share of each block. Once the tail has entered a block, it is used again or freed only when
//!    every slot is `POPPED`, or with the lane.
//!
//! Positions are SeqCst, for the wake protocol. States and blocks are stored with Release and loaded with Acquire.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::{Arc, OnceLock};

use crossbeam_queue::SegQueue;
use crossbeam_utils::{Backoff, CachePadded};

use crate::sync::{AtomicPtr, AtomicU32, AtomicU64, UnsafeCell, snooze};
use crate::task::{Options, QueuedJob};

const SLOTS: usize = if cfg!(threadworks_loom) { 2 } else { 63 };
/// A block has a position for each slot, and then the one between it and the next.
const POSITIONS: u64 = SLOTS as u64 + 1;
const SPARES_KEPT: usize = 4;

const EMPTY: u32 = 0;
const PUSHED: u32 = 1;
const POPPED: u32 = 2;

pub(crate) struct Lane {
    head: CachePadded<End>,
    tail: CachePadded<End>,
    /// The blocks that the head has left.
    spares: SegQueue<Arc<Block>>,
}

struct End {
    position: AtomicU64,
    block: AtomicPtr<Block>,
    /// The head's last look at the tail's position, which spares most pops another. Relaxed: any old one is safe.
    tail_seen: AtomicU64,
}

struct Block {
    slots: Box<[(AtomicU32, UnsafeCell<Option<QueuedJob>>)]>,
    options: OnceLock<Box<[UnsafeCell<Option<Options>>]>>,
    next: AtomicPtr<Block>,
}

// SAFETY: by rule 1, one thread at a time touches a slot's job and options, which are `Send`.
unsafe impl Sync for Block {}

impl Block {
    fn new() -> Arc<Self> {
        let slots = (0..SLOTS).map(|_| (AtomicU32::new(EMPTY), UnsafeCell::new(None))).collect();
        let block = Arc::new(Self { slots, options: OnceLock::new(), next: AtomicPtr::default() });
        if cfg!(threadworks_loom) {
            // Loom cannot see that a `OnceLock` orders memory.
            block.options();
        }
        block
    }

    fn options(&self) -> &[UnsafeCell<Option<Options>>] {
        self.options.get_or_init(|| (0..SLOTS).map(|_| UnsafeCell::new(None)).collect())
    }
}

impl End {
    /// Claims the next position if it `is_wanted`, and returns its block and its slot's index.
    #[inline(always)]
    fn claim(&self, mut is_wanted: impl FnMut(u64) -> bool) -> Option<(*const Block, usize)> {
        let backoff = Backoff::new();
        loop {
            let (position, block) = (self.position.load(SeqCst), self.block.load(Acquire));
            let index = (position % POSITIONS) as usize;
            if index == SLOTS {
                snooze(&backoff);
            } else if !is_wanted(position) {
                return None;
            } else if self.position.compare_exchange(position, position + 1, SeqCst, Relaxed).is_ok() {
                return Some((block, index));
            } else {
                backoff.spin();
            }
        }
    }

    /// Whoever has claimed a block's last slot calls this.
    fn move_to(&self, next: *mut Block) {
        self.block.store(next, Release);
        self.position.fetch_add(1, SeqCst);
    }

    fn slots_passed(&self) -> u64 {
        let position = self.position.load(SeqCst);
        position - position / POSITIONS
    }
}

impl Lane {
    pub fn new() -> Self {
        let first = Arc::into_raw(Block::new()).cast_mut();
        let end =
            || End { position: AtomicU64::new(0), block: AtomicPtr::new(first), tail_seen: AtomicU64::new(0) }.into();
        Self { head: end(), tail: end(), spares: SegQueue::new() }
    }

    #[inline(always)]
    pub fn push(&self, mut entry: QueuedJob) {
        // What may allocate comes before the claim, since other threads may wait from then on.
        let (options, mut next) = (entry.options().take().map(Options::unbox), None);
        let prepare = |position| {
            next =
                (position % POSITIONS == SLOTS as u64 - 1).then(|| next.take().unwrap_or_else(|| self.empty_block()));
            true
        };
        let (block, index) = self.tail.claim(prepare).expect("the tail wants every position");
        // SAFETY: this thread has claimed a slot of the block (rules 2 and 3).
        let block = unsafe { &*block };
        if let Some(next) = next.map(|next| Arc::into_raw(next).cast_mut()) {
            block.next.store(next, Release);
            self.tail.move_to(next);
        }
        let (state, slot) = &block.slots[index];
        // SAFETY: the slot is this thread's (rule 1). Both cells hold `None`, which is not worth reading.
        unsafe {
            if let Some(options) = options {
                std::mem::forget(block.options()[index].replace(Some(options)));
            }
            std::mem::forget(slot.replace(Some(entry)));
        }
        state.store(PUSHED, Release);
    }

    /// If the first position has been claimed and not yet filled, this waits for it.
    #[inline(always)]
    pub fn pop(&self) -> Option<QueuedJob> {
        let look_at_tail = |position| {
            let tail = self.tail.position.load(SeqCst);
            self.head.tail_seen.store(tail, Relaxed);
            position < tail
        };
        let (pointer, index) = self.head.claim(|at| at < self.head.tail_seen.load(Relaxed) || look_at_tail(at))?;
        // SAFETY: this thread has claimed a slot of the block (rules 2 and 3).
        let (block, backoff) = (unsafe { &*pointer }, Backoff::new());
        let (state, slot) = &block.slots[index];
        while state.load(Acquire) == EMPTY {
            snooze(&backoff);
        }
        if index == SLOTS - 1 {
            self.head.move_to(block.next.load(Acquire));
            // SAFETY: this is the lane's share (rule 3), which only the head was left to point to.
            self.spares.push(unsafe { Arc::from_raw(pointer) });
        }
        // SAFETY: the slot has been pushed, and is now this thread's (rule 1).
        let (mut entry, options) =
            unsafe { (slot.replace(None), block.options.get().and_then(|all| all[index].replace(None))) };
        state.store(POPPED, Release);
        if let (Some(entry), Some(options)) = (&mut entry, options) {
            *entry.options() = Some(options.boxed());
        }
        entry
    }

    pub fn len(&self) -> usize {
        let popped = self.head.slots_passed();
        self.tail.slots_passed().saturating_sub(popped) as usize
    }

    /// A spare block that nobody touches any more. A thread that is stalled in a pop holds back only its own block.
    fn take_spare(&self) -> Option<Arc<Block>> {
        for _ in 0..self.spares.len() {
            let block = self.spares.pop()?;
            if block.slots.iter().all(|(state, _)| state.load(Acquire) == POPPED) {
                return Some(block);
            }
            self.spares.push(block);
        }
        None
    }

    fn empty_block(&self) -> Arc<Block> {
        let Some(block) = self.take_spare() else { return Block::new() };
        block.slots.iter().for_each(|(state, _)| state.store(EMPTY, Release));
        block
    }

    /// How many jobs the spare blocks have room for, beyond those that an idle lane keeps.
    pub fn surplus(&self) -> usize {
        self.spares.len().saturating_sub(SPARES_KEPT) * SLOTS
    }

    pub fn free_surplus(&self) {
        while self.surplus() > 0 && self.take_spare().is_some() {}
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        while self.pop().is_some() {}
        // SAFETY: both ends are now in this block, and this is the lane's share of it (rule 3).
        drop(unsafe { Arc::from_raw(self.head.block.load(Acquire)) });
    }
}

#[cfg(all(test, not(threadworks_loom)))]
mod tests {
    use super::*;
    use crate::task::{Body, InlineClosure, Job};

    #[test]
    fn a_worker_that_is_stalled_in_a_pop_holds_back_only_its_own_block() {
        let lane = Lane::new();
        let push = || lane.push(QueuedJob::new(Job::new(Body::Closure(InlineClosure::new(|| ())), None)));
        push();
        // This is how a pop begins.
        assert!(lane.head.claim(|_| true).is_some());
        for _ in 0..1000 * SLOTS {
            push();
            assert!(lane.pop().is_some());
        }
        assert_eq!(lane.spares.len(), 2, "the stalled worker's block, and one that takes turns with the tail's");
    }
}
