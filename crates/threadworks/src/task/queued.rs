//! Jobs in the fast queue or the schedule, which their handles can take out without looking for them.
//!
//! The task's header holds its job meanwhile, for whoever claims it first, and the queue has only a share of the cell.
//! Who may touch the header's slot:
//!
//! 1. The task has one [`Job`]. Its owner may fill the slot, and gives the job up by setting the state's job bit.
//! 2. The one caller that clears that bit may empty the slot, and then owns the job.

use std::sync::Arc;

use super::state::Take;
use super::{AnyCell, Body, Header, Job, Options};
use crate::sync::{Stamp, UnsafeCell};

/// The queue that a task's header holds its job for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HeldFor {
    FastQueue,
    DueTime,
}

/// What it takes to make a task's job again.
struct HeldJob {
    /// From `Arc::as_ptr`. It is the cell that this lies in, so a share of it would only cost time.
    cell: *const dyn AnyCell,
    queued_at: Stamp,
    serial: u64,
    options: Option<Box<Options>>,
}

#[derive(Default)]
pub(super) struct JobSlot(UnsafeCell<Option<HeldJob>>);

// SAFETY: the pointer is to a cell, which is `Send` and `Sync`, and the options are `Send`.
unsafe impl Send for JobSlot {}
// SAFETY: by rules 1 and 2, one thread at a time touches the slot.
unsafe impl Sync for JobSlot {}

impl Header {
    fn take_held_job(&self, queue: HeldFor) -> Option<HeldJob> {
        // SAFETY: this call cleared the job bit (rule 2).
        (self.state.take_job(queue) == Take::Won).then(|| unsafe { self.job.0.replace(None) })?
    }

    /// Takes the task's job out of turn, if it waits in such a queue.
    pub(super) fn take_job(&self, queue: HeldFor) -> Option<Job> {
        let HeldJob { cell, queued_at, serial, options } = self.take_held_job(queue)?;
        // SAFETY: the pointer is of the `Arc` that this header lies in, and whoever lent the header has a share of that.
        let cell = unsafe {
            Arc::increment_strong_count(cell);
            Arc::from_raw(cell)
        };
        Some(Job { body: Body::Cell(cell), queued_at, serial, options })
    }
}

/// Leaves the job in its header, if it has one.
#[inline]
fn leave_in_header(job: &mut Job, queue: HeldFor) {
    if let Body::Cell(cell) = &job.body {
        let held = HeldJob {
            cell: Arc::as_ptr(cell),
            queued_at: job.queued_at,
            serial: job.serial,
            options: job.options.take(),
        };
        let header = cell.header();
        // SAFETY: the caller owns the task's job, so the bit is clear (rule 1).
        unsafe { header.job.0.replace(Some(held)) };
        header.state.give_job(queue);
    }
}

/// An entry of the fast queue.
pub(crate) struct QueuedJob(Job);

impl QueuedJob {
    #[inline(always)]
    pub fn new(mut job: Job) -> Self {
        leave_in_header(&mut job, HeldFor::FastQueue);
        Self(job)
    }

    /// The options of a job without a handle.
    pub fn options(&mut self) -> &mut Option<Box<Options>> {
        &mut self.0.options
    }

    /// Makes the job whole again where it lies. `None` if the task has left out of turn.
    pub fn claim(&mut self) -> Option<&mut Job> {
        if let Some(header) = self.0.header() {
            self.0.options = header.take_held_job(HeldFor::FastQueue)?.options;
        }
        Some(&mut self.0)
    }
}

/// A job that waits for its due time. There may be millions, so it is only a share of the cell.
pub(crate) struct ScheduledJob(Arc<dyn AnyCell>);

impl ScheduledJob {
    pub fn new(mut job: Job) -> Self {
        leave_in_header(&mut job, HeldFor::DueTime);
        let Body::Cell(cell) = job.body else { unreachable!("every scheduled task has a handle") };
        Self(cell)
    }

    pub fn claim(self) -> Option<Job> {
        let HeldJob { queued_at, serial, options, .. } = self.0.header().take_held_job(HeldFor::DueTime)?;
        Some(Job { body: Body::Cell(self.0), queued_at, serial, options })
    }
}
