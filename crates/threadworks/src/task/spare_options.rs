//! Boxes for [`Options`], passed back in batches from the workers that empty them to the threads that fill them.
//!
//! A box that one thread allocates and another frees has the two meet at the allocator's own lock, which costs more
//! than all the rest of a task. This takes no part in any wait, so it stands outside the `sync` seam.

use std::cell::RefCell;

use crossbeam_queue::SegQueue;

use super::Options;

const BATCH: usize = 32;
/// An idle process keeps this many batches, and the one of each thread.
const BATCHES_KEPT: usize = 8;

#[allow(clippy::vec_box, reason = "the boxes are what is being kept")]
type Batch = Vec<Box<Options>>;

static FULL_BATCHES: SegQueue<Batch> = SegQueue::new();

thread_local!(static OWN_BATCH: RefCell<Batch> = const { RefCell::new(Vec::new()) });

impl Options {
    #[inline]
    pub fn boxed(self) -> Box<Self> {
        let Some(mut spare) = take_spare() else { return Box::new(self) };
        // A spare owns nothing, and to look at it would be to wait for memory that is only to be written.
        std::mem::forget(std::mem::replace(&mut *spare, self));
        spare
    }

    #[inline]
    pub fn unbox(mut self: Box<Self>) -> Self {
        let options = std::mem::take(&mut *self);
        self.keep_as_spare();
        options
    }

    /// Drops the user's values, and keeps the box for another task.
    pub fn recycle(mut self: Box<Self>) {
        (self.name, self.trace, self.runtime, self.owned) = (None, None, None, None);
        self.keep_as_spare();
    }

    /// It must own nothing.
    fn keep_as_spare(self: Box<Self>) {
        // This fails while the thread's locals are being destroyed, and then the box is freed.
        _ = OWN_BATCH.try_with(|batch| {
            let mut batch = batch.borrow_mut();
            if batch.len() == BATCH {
                FULL_BATCHES.push(std::mem::replace(&mut batch, Vec::with_capacity(BATCH)));
            }
            batch.push(self);
        });
    }
}

fn take_spare() -> Option<Box<Options>> {
    let take = |batch: &RefCell<Batch>| {
        let mut batch = batch.borrow_mut();
        if batch.is_empty() {
            *batch = FULL_BATCHES.pop()?;
        }
        batch.pop()
    };
    OWN_BATCH.try_with(take).ok()?
}

/// How many more boxes a burst has left than are kept.
pub(crate) fn surplus() -> usize {
    FULL_BATCHES.len().saturating_sub(BATCHES_KEPT) * BATCH
}

pub(crate) fn free_surplus() {
    while surplus() > 0 {
        FULL_BATCHES.pop();
    }
}
