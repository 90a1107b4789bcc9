//! One call to submit a task that the gate has not admitted, which may take several visits.

use std::io;
use std::sync::Arc;
use std::task::Waker;

use super::{Reservation, Turn};
use crate::pool::nesting::Depth;
use crate::sync::Stamp;
use crate::task::{CancelSignal, Ending, Job, RejectReason, WhenFull};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::pool) enum Caller {
    /// A thread that is not the pool's.
    Outsider,
    /// The pool's own threads must not wait for it, as it may be waiting for them.
    OwnWorker,
    OwnAuxiliary,
    /// Async code, which must neither block nor be borrowed.
    Future,
}

pub(in crate::pool) struct Submission {
    /// Why the thread that was started for it failed.
    pub launch_error: Option<io::Error>,
    /// A future's waker, which is taken if it is to wait.
    pub waker: Option<Waker>,
    pub depth: Depth,
    pub when_full: WhenFull,
    pub(super) caller: Caller,
    pub(super) was_saturated: bool,
    /// Its number in the blocked line, which it keeps however often it has to wait again.
    pub(super) number: Option<u64>,
    /// While it is too deep and waits for workers to make room: when it next checks that they are at work, and how
    /// many tasks had run at the last check.
    pub(super) progress_check: Option<(Stamp, u64)>,
}

impl Submission {
    pub fn new(when_full: WhenFull, caller: Caller, depth: Depth) -> Self {
        Self {
            launch_error: None,
            waker: None,
            depth,
            when_full,
            caller,
            was_saturated: false,
            number: None,
            progress_check: None,
        }
    }
}

/// What the submitter does next.
#[must_use]
pub(in crate::pool) enum Step {
    Accepted,
    TryAgain,
    Refused(RejectReason),
    Launch(Reservation),
    /// The job is in the blocked line. Wait for the verdict; a thread takes the job out again at this time.
    Wait(Arc<Turn>, Stamp),
    /// The job is accepted, and the caller is now a guest that runs it.
    RunHere(Job, Arc<CancelSignal>),
    /// The job is accepted, and the caller is now a guest that ends this one, which may be the same.
    End(Job, Ending),
    /// Ask the rejection handler, and count what it did. If it leaves the job, that is refused for this reason.
    Offer(RejectReason),
}
