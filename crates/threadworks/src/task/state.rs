//! The state of a task that has a handle: one word, changed only by the transitions here.
//!
//! Every transition is `AcqRel` and every load is `Acquire`. The word hands the job, the closure, the result and the
//! waker from one thread to another, and whoever sees that a task has ended must also see all that it did.

use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::task::Poll;

use crate::sync::AtomicU32;

/// Someone has won the closure, to run it, drop it or hand it back.
const CLOSURE_TAKEN: u32 = 1;
/// The cell holds a result. Whoever clears this bit has won that result.
const HAS_RESULT: u32 = 1 << 1;
/// The result is a panic.
const PANICKED: u32 = 1 << 2;
/// The handle has been joined or dropped.
const HANDLE_GONE: u32 = 1 << 3;
/// The header holds a waker, which whoever resolves the handle must take.
pub(super) const HAS_WAKER: u32 = 1 << 4;
/// A thread has parked to wait for the end.
pub(super) const THREAD_WAITS: u32 = 1 << 5;
/// The task has been asked to stop.
const CANCEL_REQUESTED: u32 = 1 << 6;
/// The owner has seen the ending or has cancelled the task, and so needs no other word that it was cut short.
const ACKNOWLEDGED: u32 = 1 << 7;
/// The closure borrows from a scope. This never changes.
const BORROWS: u32 = 1 << 8;
/// The task is one run of a series. This is set before any pool has it.
const PERIODIC: u32 = 1 << 9;
/// A pool has accepted the task.
const ACCEPTED: u32 = 1 << 10;
/// The header holds the task's job, for one of two queues. Whoever clears the bit has won that job.
const JOB_IS_QUEUED: u32 = 1 << 11;
const JOB_IS_SCHEDULED: u32 = 1 << 12;
/// The header has been told of a place.
const HAS_PLACE: u32 = 1 << 13;
/// The task has a timeout. This is set before any pool has it.
const HAS_TIMEOUT: u32 = 1 << 14;
/// The timeout has resolved the handle, ahead of the task's end.
const TIMED_OUT: u32 = 1 << 15;
/// The bits from here up hold the [`Ending`], or zero until there is one. They are written once.
const ENDING_SHIFT: u32 = 16;

/// The queue that a task's header holds its job for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HeldFor {
    FastQueue,
    DueTime,
}

fn job_bit(queue: HeldFor) -> u32 {
    if queue == HeldFor::FastQueue { JOB_IS_QUEUED } else { JOB_IS_SCHEDULED }
}

/// Whether a task's closure may outlive the call that submitted it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Captures {
    /// It is `'static`, so it may be given to a rejection handler or returned by `shutdown_now`.
    Owned,
    /// It borrows from a scope. It never leaves the pool, and is dropped before the task ends.
    Borrowed,
}

/// The one outcome that an accepted task is counted under, unless a rejection handler takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Completed = 1,
    /// It returned after seeing a request to cancel that its owner did not make. It is counted as completed.
    Interrupted,
    Panicked,
    Cancelled,
    Discarded,
    Expired,
    Shutdown,
}

/// The state at one instant.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Snapshot(u32);

impl Snapshot {
    pub(super) fn has(self, flag: u32) -> bool {
        self.0 & flag != 0
    }

    pub fn has_ended(self) -> bool {
        self.0 >> ENDING_SHIFT != 0
    }

    /// Whether the handle has its answer. Only a timeout gives it that before the task has ended.
    pub fn is_resolved(self) -> bool {
        self.has_ended() || self.has_timed_out()
    }

    pub fn has_timed_out(self) -> bool {
        self.has(TIMED_OUT)
    }

    /// Whether it has run and may have stopped half way, whoever knows of that.
    pub fn may_be_half_done(self) -> bool {
        match self.ending() {
            Some(Ending::Completed) => self.has(TIMED_OUT | CANCEL_REQUESTED),
            ending => matches!(ending, Some(Ending::Interrupted | Ending::Panicked)),
        }
    }

    pub fn has_timeout(self) -> bool {
        self.has(HAS_TIMEOUT)
    }

    /// Whether it is too late to keep the closure from running.
    pub fn is_closure_taken(self) -> bool {
        self.has(CLOSURE_TAKEN)
    }

    pub fn ending(self) -> Option<Ending> {
        use Ending::*;
        let endings = [Completed, Interrupted, Panicked, Cancelled, Discarded, Expired, Shutdown];
        endings.into_iter().find(|&ending| ending as u32 == self.0 >> ENDING_SHIFT)
    }

    pub fn is_handle_gone(self) -> bool {
        self.has(HANDLE_GONE)
    }

    pub fn is_cancel_requested(self) -> bool {
        self.has(CANCEL_REQUESTED)
    }

    pub fn is_acknowledged(self) -> bool {
        self.has(ACKNOWLEDGED)
    }

    pub fn is_periodic(self) -> bool {
        self.has(PERIODIC)
    }

    pub fn is_accepted(self) -> bool {
        self.has(ACCEPTED)
    }

    pub fn holds_job_for(self, queue: HeldFor) -> bool {
        self.has(job_bit(queue))
    }

    pub(super) fn has_place(self) -> bool {
        self.has(HAS_PLACE)
    }

    pub fn captures(self) -> Captures {
        if self.has(BORROWS) { Captures::Borrowed } else { Captures::Owned }
    }

    /// A scoped task's panic stays in the cell when the handle is dropped, for the scope to resume.
    fn keeps_panic_for_scope(self) -> bool {
        self.has(BORROWS) && self.has(PANICKED)
    }
}

/// Whether a transition gave the caller the job, the closure or the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub(super) enum Take {
    Won,
    Lost,
}

impl Take {
    fn won_if(condition: bool) -> Self {
        if condition { Self::Won } else { Self::Lost }
    }
}

pub(super) struct State(AtomicU32);

impl State {
    pub fn new(captures: Captures) -> Self {
        Self(AtomicU32::new(if captures == Captures::Borrowed { BORROWS } else { 0 }))
    }

    pub fn load(&self) -> Snapshot {
        Snapshot(self.0.load(Acquire))
    }

    /// Sets flags, and returns the state before.
    fn set(&self, flags: u32) -> Snapshot {
        Snapshot(self.0.fetch_or(flags, AcqRel))
    }

    /// Applies `change` unless it gives `None`. Either way it returns the state before.
    fn update(&self, change: impl Fn(Snapshot) -> Option<u32>) -> Result<Snapshot, Snapshot> {
        self.0.fetch_update(AcqRel, Acquire, |bits| change(Snapshot(bits))).map(Snapshot).map_err(Snapshot)
    }

    /// The job's owner has put it into the header.
    pub fn give_job(&self, queue: HeldFor) {
        self.set(job_bit(queue) | ACCEPTED);
    }

    /// Exactly one caller wins for each `give_job`.
    pub fn take_job(&self, queue: HeldFor) -> Take {
        Take::won_if(self.0.fetch_and(!job_bit(queue), AcqRel) & job_bit(queue) != 0)
    }

    pub fn note_place(&self) {
        self.set(HAS_PLACE | ACCEPTED);
    }

    /// Exactly one caller wins.
    pub fn take_closure(&self) -> Take {
        Take::won_if(!self.set(CLOSURE_TAKEN).has(CLOSURE_TAKEN))
    }

    /// The runner has put its result into the cell, and wins it back if nobody will take it.
    #[inline]
    pub fn publish_result(&self, ending: Ending) -> Take {
        let flags = if ending == Ending::Panicked { HAS_RESULT | PANICKED } else { HAS_RESULT };
        let published = self.update(|before| {
            debug_assert!(before.has(CLOSURE_TAKEN) && !before.has(HAS_RESULT), "{before:?}");
            let after = Snapshot(before.0 | flags);
            // The handle has resolved already if the task has timed out, or `shutdown_now` has returned it.
            let for_handle = !before.is_handle_gone() && !before.is_resolved();
            (for_handle || after.keeps_panic_for_scope()).then_some(after.0)
        });
        Take::won_if(published.is_err())
    }

    /// The handle has seen the end, and takes the result if there is one.
    pub fn join(&self) -> Take {
        let (Ok(before) | Err(before)) =
            self.update(|before| Some(before.0 & !HAS_RESULT | HANDLE_GONE | ACKNOWLEDGED));
        debug_assert!(before.has_ended() && !before.is_handle_gone(), "{before:?}");
        Take::won_if(before.has(HAS_RESULT))
    }

    /// The handle is dropped unread, and takes the result, if there is one, in order to drop that too.
    pub fn detach(&self) -> Take {
        let taken = |before: Snapshot| if before.keeps_panic_for_scope() { 0 } else { before.0 & HAS_RESULT };
        let (Ok(before) | Err(before)) = self.update(|before| Some(before.0 & !taken(before) | HANDLE_GONE));
        Take::won_if(taken(before) != 0)
    }

    /// A scope takes a result that the handle has left.
    pub fn take_result(&self) -> Take {
        Take::won_if(self.0.fetch_and(!HAS_RESULT, AcqRel) & HAS_RESULT != 0)
    }

    /// The handle gives the waker's slot to whoever resolves it. `Ready`: it had resolved.
    pub fn give_waker(&self) -> Poll<()> {
        self.change_while_pending(|bits| bits | HAS_WAKER)
    }

    /// The handle takes the waker's slot back, if it had given it. `Ready`: it had resolved.
    pub fn reclaim_waker(&self) -> Poll<()> {
        let now = self.load();
        if now.is_resolved() {
            Poll::Ready(())
        } else if now.has(HAS_WAKER) {
            self.change_while_pending(|bits| bits & !HAS_WAKER)
        } else {
            Poll::Pending
        }
    }

    fn change_while_pending(&self, change: impl Fn(u32) -> u32) -> Poll<()> {
        let changed = self.update(|before| (!before.is_resolved()).then(|| change(before.0)));
        if changed.is_ok() { Poll::Pending } else { Poll::Ready(()) }
    }

    /// Resolves the handle of a running task, and returns the state before. `None` if the task has its result already.
    /// It clears the waker bit, so that the end of the task leaves the waker to this caller.
    pub fn time_out(&self) -> Option<Snapshot> {
        let is_in_time = |before: Snapshot| before.is_resolved() || before.has(HAS_RESULT);
        self.update(|before| (!is_in_time(before)).then_some(before.0 & !HAS_WAKER | TIMED_OUT)).ok()
    }

    /// Resolves the handle, and returns the state before. Only the first ending counts, and a later one gives `None`: a
    /// task that `shutdown_now` returned ends again when it is run.
    pub fn end(&self, ending: Ending) -> Option<Snapshot> {
        self.update(|before| (!before.has_ended()).then_some(before.0 | (ending as u32) << ENDING_SHIFT)).ok()
    }

    pub fn note_waiting_thread(&self) {
        self.set(THREAD_WAITS);
    }

    pub fn request_cancel(&self) {
        self.set(CANCEL_REQUESTED);
    }

    pub fn mark_periodic(&self) {
        self.set(PERIODIC);
    }

    pub fn note_timeout(&self) {
        self.set(HAS_TIMEOUT);
    }

    pub fn acknowledge(&self) {
        self.set(ACKNOWLEDGED);
    }
}
