//! The part of a cell that does not depend on the closure's type: its state, where it waits, and who waits for it.
//!
//! Who may touch the waker:
//!
//! 1. While the state's waker bit is clear, the task's one handle may. It fills the slot and then sets the bit.
//! 2. While the bit is set, nobody may. The handle can clear it again, but only until it has resolved.
//! 3. If the bit is set when the handle resolves, the one caller that resolved it takes the waker.
//!
//! Who may touch the job, which the header holds while the task is in the fast queue or the schedule:
//!
//! 4. The task has one [`Job`](super::Job). Its owner may fill the slot, and gives the job up by setting the state's
//!    job bit.
//! 5. The one caller that clears that bit may empty the slot, and then owns the job.
//!
//! A thread that waits lists itself, then sets its flag, and then looks for the end. The end is recorded in the same
//! word as that flag, so whichever of the two comes second sees the first, and no wake-up is lost.

use std::sync::Arc;
use std::task::{Poll, Waker};

use super::callback::Callback;
use super::listeners::Listeners;
use super::state::{HAS_WAKER, Snapshot, State, THREAD_WAITS, Take};
use super::{Captures, Ending, HeldFor, Options, Panic, Place, TaskError, catch};
use crate::sync::{Mutex, Parker, Parkers, Stamp, UnsafeCell, park_until, unlist_this_thread};

/// What a task needs from the pool that holds it.
pub(crate) trait Host: Send + Sync {
    /// Ends the task now if it still waits in this pool, and says how. That is as cancelled, unless the pool had
    /// already decided that it would never run. A worker that has the task is shown as asked to cancel.
    fn cancel(&self, task: &Header) -> Option<Ending>;
    /// Runs the task here and now, if it is runnable and this thread is one of the pool's workers.
    fn run_here(&self, task: &Header) -> RunHere;
    /// Takes a panic that no handle will see.
    fn report(&self, panic: Panic);
}

/// A cell as a pool or a scope sees it.
pub(crate) trait AnyCell: Send + Sync {
    fn header(&self) -> &Header;
    /// Calls the closure and keeps the result for the handle, unless the task was interrupted. If it panics, `on_panic`
    /// is shown that first.
    /// Gives `None` if a cancel took the closure; that cancel then ends the task.
    fn run(&self, on_panic: &dyn Fn(&Panic)) -> Option<Ending>;
    /// Drops the closure unrun, and says whether it was still there.
    fn drop_closure(&self) -> bool;
    /// Drops a value that nobody took, or returns the panic that nobody took.
    fn clear_result(&self) -> Option<Panic>;
}

/// What came of a thread's offer to run a task that it waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RunHere {
    Ran,
    /// It cannot start yet. No other worker may be free when it can, so the thread must offer again at `retry_at`.
    NotYet {
        retry_at: Stamp,
    },
    /// Another thread has it, or it belongs to a pool that this thread does not work for.
    Elsewhere,
}

/// Those that waited for a task that has now ended or timed out. Whoever brought that about must wake them.
#[derive(Default)]
#[must_use]
pub(crate) struct Wakeups {
    pub future: Option<Waker>,
    pub threads: Parkers,
}

impl Wakeups {
    pub fn is_empty(&self) -> bool {
        self.future.is_none() && self.threads.is_empty()
    }

    /// This runs the future's waker.
    pub fn wake(self) {
        self.threads.iter().for_each(Parker::unpark);
        if let Some(waker) = self.future {
            waker.wake();
        }
    }
}

/// What it takes to make a task's job again.
pub(super) struct HeldJob {
    /// From `Arc::as_ptr`. It is the cell that this lies in, so a share of it would only cost time.
    pub cell: *const dyn AnyCell,
    pub queued_at: Stamp,
    pub serial: u64,
    pub options: Option<Box<Options>>,
}

// SAFETY: the pointer is to a cell, which is `Send` and `Sync`, and the options are `Send`.
unsafe impl Send for HeldJob {}

pub(crate) struct Header {
    pub(super) state: State,
    job: UnsafeCell<Option<HeldJob>>,
    waker: UnsafeCell<Option<Waker>>,
    /// A task that goes through the fast queue alone, and is awaited, never locks this.
    links: Mutex<Links>,
}

struct Links {
    host: Option<Arc<dyn Host>>,
    /// Few tasks have one, and a small cell is cheaper to allocate and to pass between CPUs.
    place: Option<Box<Place>>,
    /// The threads are those that wait for the end, and the task's own while it is in [`sleep`](crate::sleep).
    listeners: Listeners,
}

// SAFETY: by rules 1 to 5, one thread at a time touches the waker or the job. Both are `Send`, and the rest is `Sync`.
unsafe impl Sync for Header {}

impl Header {
    #[inline]
    pub(super) fn new(host: Option<Arc<dyn Host>>, captures: Captures) -> Self {
        Self {
            state: State::new(captures),
            job: UnsafeCell::new(None),
            waker: UnsafeCell::new(None),
            links: Mutex::new(Links { host, place: None, listeners: Listeners::default() }),
        }
    }

    pub fn state(&self) -> Snapshot {
        self.state.load()
    }

    /// Tells this task from every other that exists. It is never zero.
    pub fn identity(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    #[inline]
    pub fn has_ended(&self) -> bool {
        self.state().has_ended()
    }

    #[inline]
    pub fn is_resolved(&self) -> bool {
        self.state().is_resolved()
    }

    pub fn place(&self) -> Option<Place> {
        if self.state().has_place() { self.links.lock().place.as_deref().copied() } else { None }
    }

    pub fn set_place(&self, place: Place) {
        self.links.lock().place = Some(Box::new(place));
        self.state.note_place();
    }

    /// # Safety
    /// The caller owns the task's job and gives it up. `job.cell` points to the `Arc` that this header lies in.
    #[inline]
    pub(super) unsafe fn hold_job(&self, job: HeldJob, queue: HeldFor) {
        // SAFETY: the caller owns the task's job, so the bit is clear (rule 4).
        unsafe { self.job.replace(Some(job)) };
        self.state.give_job(queue);
    }

    pub(super) fn take_held_job(&self, queue: HeldFor) -> Option<HeldJob> {
        // SAFETY: this call cleared the job bit (rule 5).
        (self.state.take_job(queue) == Take::Won).then(|| unsafe { self.job.replace(None) })?
    }

    /// Takes the held job only if it waits in that queue of this host's pool.
    pub(super) fn take_held_job_from(&self, host: &dyn Host, queue: HeldFor) -> Option<HeldJob> {
        // While this is locked, the task cannot move to another pool.
        let links = self.links.lock();
        if std::ptr::addr_eq(links.host.as_deref()?, host) { self.take_held_job(queue) } else { None }
    }

    pub fn host(&self) -> Option<Arc<dyn Host>> {
        self.links.lock().host.clone()
    }

    pub fn set_host(&self, host: Arc<dyn Host>) {
        let former = self.links.lock().host.replace(host);
        drop(former);
    }

    /// Runs user code on the task's behalf. A panic goes to the pool, if there is one.
    pub fn guarded(&self, code: impl FnOnce()) {
        if let Err(panic) = catch(code) {
            self.report(panic);
        }
    }

    pub fn report(&self, panic: Panic) {
        if let Some(host) = self.host() {
            host.report(panic);
        }
    }

    /// Ends the task and resolves the handle. This runs no user code, so it may be called under the pool's lock.
    #[inline]
    pub fn end(&self, ending: Ending) -> Wakeups {
        self.resolve(|state| state.end(ending)).unwrap_or_default()
    }

    /// Resolves the handle of a task that is still running. `None` if the task has its result already.
    pub(super) fn time_out(&self) -> Option<Wakeups> {
        // A task that `shutdown_now` has returned runs with a handle that has resolved.
        if self.has_ended() { Some(Wakeups::default()) } else { self.resolve(State::time_out) }
    }

    /// Makes one of the state's two transitions that resolve the handle. Threads stay listed, since a scope goes on
    /// waiting for a task that has timed out.
    #[inline]
    fn resolve(&self, transition: impl FnOnce(&State) -> Option<Snapshot>) -> Option<Wakeups> {
        let before = transition(&self.state)?;
        // SAFETY: this call resolved the handle while the waker bit was set (rule 3).
        let future = if before.has(HAS_WAKER) { unsafe { self.waker.replace(None) } } else { None };
        let threads =
            if before.has(THREAD_WAITS) { self.links.lock().listeners.threads.clone() } else { Parkers::new() };
        Some(Wakeups { future, threads })
    }

    /// Resolves the handle of a task that no pool counts.
    pub fn end_and_wake(&self, ending: Ending) {
        let wakeups = self.end(ending);
        self.guarded(|| wakeups.wake());
    }

    /// The error of a task that has ended without running, or without running to its end.
    pub fn unfinished_error(&self) -> Option<TaskError> {
        let state = self.state();
        match state.ending()? {
            Ending::Completed | Ending::Panicked => None,
            Ending::Interrupted if state.has_timed_out() => Some(TaskError::TimedOut),
            Ending::Interrupted => Some(TaskError::Interrupted),
            Ending::Cancelled => Some(TaskError::Cancelled),
            Ending::Discarded => Some(TaskError::Discarded),
            Ending::Expired => Some(TaskError::Expired),
            Ending::Shutdown => Some(TaskError::Shutdown),
        }
    }

    /// Notes that the owner knows how the task ends.
    pub fn acknowledge(&self) {
        self.state.acknowledge();
    }

    /// Asks a running task to stop, cuts its [`sleep`](crate::sleep) short and sets off its callbacks.
    pub fn request_cancel(&self) {
        let mut links = self.links.lock();
        let notices = links.listeners.notices();
        self.state.request_cancel();
        drop(links);
        notices.deliver();
    }

    pub(super) fn add_callback(&self, callback: &Arc<Callback>) {
        self.links.lock().listeners.add_callback(callback);
    }

    /// Marks the task as one run of a series.
    pub fn mark_periodic(&self) {
        self.state.mark_periodic();
    }

    pub fn note_timeout(&self) {
        self.state.note_timeout();
    }

    /// Runs `wait` with this thread listed to be unparked when the task ends or is asked to cancel.
    pub fn listening<R>(&self, wait: impl FnOnce() -> R) -> R {
        self.links.lock().listeners.threads.push(Parker::current());
        let result = wait();
        unlist_this_thread(&mut self.links.lock().listeners.threads);
        result
    }

    /// Parks until `deadline`, or until the task has ended or resolved, as `is_done` asks. Says whether it has.
    pub fn park_until(&self, is_done: fn(&Self) -> bool, deadline: Stamp) -> bool {
        self.listening(|| {
            self.state.note_waiting_thread();
            while !is_done(self) && !deadline.has_passed() {
                park_until(deadline);
            }
            is_done(self)
        })
    }

    /// Has `waker` woken when the handle resolves, in place of any earlier one. It is `Ready` if it has resolved.
    ///
    /// # Safety
    /// The caller is the task's one handle, and has it exclusively.
    pub(super) unsafe fn set_waker(&self, waker: &Waker) -> Poll<()> {
        if self.state.reclaim_waker().is_ready() {
            return Poll::Ready(());
        }
        // SAFETY: the waker bit is clear, and the caller is the handle (rule 1).
        let former = unsafe { self.waker.replace(None) };
        let waker = former.filter(|former| former.will_wake(waker)).unwrap_or_else(|| waker.clone());
        // SAFETY: as above.
        unsafe { self.waker.replace(Some(waker)) };
        if self.state.give_waker().is_pending() {
            return Poll::Pending;
        }
        // SAFETY: the handle resolved while the bit was clear, so the slot is still the handle's (rule 1).
        let unused = unsafe { self.waker.replace(None) };
        self.guarded(|| drop(unused));
        Poll::Ready(())
    }

    /// Drops the waker, unless whoever resolved the handle has taken it.
    ///
    /// # Safety
    /// As for [`set_waker`](Self::set_waker).
    pub(super) unsafe fn clear_waker(&self) {
        if self.state.reclaim_waker().is_pending() {
            // SAFETY: the waker bit is clear, and the caller is the handle (rule 1).
            let former = unsafe { self.waker.replace(None) };
            self.guarded(|| drop(former));
        }
    }
}
