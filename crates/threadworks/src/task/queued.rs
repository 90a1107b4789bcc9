//! Jobs in the fast queue or the schedule, which their handles can take out without looking for them.
//!
//! The task's header holds its job meanwhile, for whoever claims it first, and the queue has only a share of the cell.
//! `header.rs` states the rules.

use std::sync::Arc;

use super::header::HeldJob;
use super::{AnyCell, Body, Header, HeldFor, Host, Job, Options};

impl Header {
    /// Takes the task's job out of turn, if it waits in that queue of this host's pool.
    pub fn take_job_from(&self, host: &dyn Host, queue: HeldFor) -> Option<Job> {
        let HeldJob { cell, queued_at, serial, options } = self.take_held_job_from(host, queue)?;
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
        // SAFETY: the caller owns the task's job and gives it up, and the pointer is of this header's cell.
        unsafe { cell.header().hold_job(held, queue) };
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
