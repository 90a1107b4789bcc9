//! Which task the calling thread is in the middle of.

use std::any::Any;
use std::cell::Cell;
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{fmt, ptr};

use smallvec::SmallVec;

use super::callback::Callback;
use super::{CancelSignal, Header, Panic};
use crate::sync::{Stamp, park_until, per_thread};

// Null, or points to the `RunningTask` of an `enter` call that is still on this thread's stack.
per_thread!(RUNNING: Cell<*const ()> = Cell::new(ptr::null()));

/// What a worker or a guest gives to the tasks that it runs.
pub(crate) struct Runner<'a> {
    pub signal: &'a CancelSignal,
    /// Takes a panic that no handle will see.
    pub report: &'a dyn Fn(Panic),
}

/// The running task's sources of a request to cancel, which are its handle and its pool, and what it has seen of one.
#[derive(Default)]
pub(crate) struct RunningTask<'a> {
    header: Option<&'a Header>,
    runner: Option<&'a Runner<'a>>,
    /// Within the innermost [`watch_for_request`].
    pub(super) has_seen_request: Cell<bool>,
    /// Its live [`on_cancel`](crate::on_cancel) guards. While it has one, a request is seen as soon as it is made.
    pub(super) guards: Cell<usize>,
    /// How many of its scopes have had a task that may have stopped half way through something that it borrowed.
    broken_scopes: Cell<usize>,
    /// The `WorkerLocal`s whose states it has used. Few tasks have any, and the rest pay for one word.
    used_states: Cell<Option<Box<UsedStates>>>,
}

type UsedStates = SmallVec<[Weak<dyn Any>; 2]>;

impl<'a> RunningTask<'a> {
    pub fn new(header: Option<&'a Header>, runner: Option<&'a Runner<'a>>) -> Self {
        Self { header, runner, ..Self::default() }
    }

    /// Runs `code` as this task. The task around it, if any, is hidden meanwhile.
    #[inline(always)]
    pub fn enter<R>(&self, code: impl FnOnce() -> R) -> R {
        struct Restore(*const ());
        impl Drop for Restore {
            fn drop(&mut self) {
                RUNNING.with(|running| running.set(self.0));
            }
        }
        let _outer = Restore(RUNNING.with(|running| running.replace(ptr::from_ref(self).cast())));
        code()
    }

    /// Outside a task, `read` is given one that nothing can cancel.
    #[inline(always)]
    pub(super) fn with_current<R>(read: impl FnOnce(&RunningTask<'_>) -> R) -> R {
        // SAFETY: a pointer in `RUNNING` belongs to an `enter` further up this stack, which borrows the value until it
        // has put the outer pointer back. `read` returns before that, and cannot keep the borrow.
        let running = unsafe { RUNNING.with(Cell::get).cast::<RunningTask<'_>>().as_ref() };
        read(running.unwrap_or(&RunningTask::default()))
    }

    pub(super) fn can_be_cancelled(&self) -> bool {
        self.header.is_some() || self.runner.is_some()
    }

    /// Whether it has been asked to cancel. This does not count as the task seeing that.
    pub(super) fn has_request(&self) -> bool {
        self.header.is_some_and(|header| header.state().is_cancel_requested())
            || self.runner.is_some_and(|runner| runner.signal.is_raised())
    }

    /// As [`has_request`](Self::has_request), for an answer that the task's code will act on.
    fn sees_request(&self) -> bool {
        let has_request = self.has_request();
        self.has_seen_request.set(self.has_seen_request.get() || has_request);
        has_request
    }

    fn has_seen(&self) -> bool {
        self.has_seen_request.get() || (self.guards.get() > 0 && self.has_request())
    }

    /// The states that the task has used, if it has seen a request: it may have stopped between two uses.
    #[inline(always)]
    pub fn take_unsound_states(&self) -> Option<Box<UsedStates>> {
        self.used_states.take().filter(|_| self.has_seen())
    }

    /// Has `callback` set off by a request, also by one that has come already.
    pub(super) fn add_callback(&self, callback: &Arc<Callback>) {
        if let Some(header) = self.header {
            header.add_callback(callback);
        }
        if let Some(runner) = self.runner {
            runner.signal.add_callback(callback);
        }
        if self.has_request() {
            callback.make_due();
            callback.set_off();
        }
    }
}

/// Runs `code`, which must not unwind, and says whether the calling task saw a request to cancel meanwhile. If it did,
/// `code` may have left its work half done.
#[inline(always)]
pub(crate) fn watch_for_request<R>(code: impl FnOnce() -> R) -> (R, bool) {
    RunningTask::with_current(|task| {
        let had_seen = task.has_seen_request.replace(false);
        let result = code();
        let has_seen = task.has_seen();
        task.has_seen_request.set(had_seen || has_seen);
        (result, has_seen)
    })
}

/// Whether the calling task knows that it has been asked to cancel.
pub(crate) fn has_seen_request() -> bool {
    RunningTask::with_current(|task| task.has_seen_request.get())
}

pub(crate) fn note_use_of_state(owner: &Weak<dyn Any>) {
    RunningTask::with_current(|task| {
        let mut used = task.used_states.take().unwrap_or_default();
        used.retain(|other| other.strong_count() > 0 && !other.ptr_eq(owner));
        used.push(owner.clone());
        task.used_states.set(Some(used));
    });
}

pub(crate) fn note_broken_scope() {
    RunningTask::with_current(|task| task.broken_scopes.set(task.broken_scopes.get() + 1));
}

pub(crate) fn broken_scopes() -> usize {
    RunningTask::with_current(|task| task.broken_scopes.get())
}

/// Gives a panic to the pool that runs the calling task. Without one, only the process's panic hook has seen it.
pub(crate) fn report_to_own_pool(panic: Panic) {
    RunningTask::with_current(|task| {
        if let Some(runner) = task.runner {
            (runner.report)(panic);
        }
    });
}

/// Whether the task that calls this has been asked to cancel: through its handle, by its timeout, by
/// [`cancel_running`](crate::PoolHandle::cancel_running), by `shutdown_now`, or along with a task that waits for it.
///
/// Rust cannot interrupt a thread, so a long task should look now and then. Outside a task it is `false`.
///
/// A task that gets `true` is taken to stop early. Its handle then gives an error in place of its value, unless that
/// handle made the request.
pub fn is_cancelled() -> bool {
    RunningTask::with_current(|task| task.sees_request())
}

/// Sleeps for `duration`, unless the calling task is asked to cancel first. Outside a task it is a plain sleep.
///
/// ```
/// # use std::time::Duration;
/// let pool = threadworks::ThreadPool::single();
/// let nap = pool.submit(|| threadworks::sleep(Duration::MAX))?;
/// nap.cancel();
/// assert_eq!(nap.join()?, Err(threadworks::Cancelled));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// The task has been asked to cancel, before or during the sleep.
pub fn sleep(duration: Duration) -> Result<(), Cancelled> {
    park_unless_cancelled(Stamp::after(duration), || false)
}

/// Parks until `deadline`, or until this thread is unparked and `is_done`.
pub(crate) fn park_unless_cancelled(deadline: Stamp, is_done: impl Fn() -> bool) -> Result<(), Cancelled> {
    RunningTask::with_current(|task| {
        let wait = || {
            while !task.sees_request() {
                if is_done() || deadline.has_passed() {
                    return Ok(());
                }
                park_until(deadline);
            }
            Err(Cancelled)
        };
        let wait = || task.header.map_or_else(wait, |header| header.listening(wait));
        task.runner.map_or_else(wait, |runner| runner.signal.listening(wait))
    })
}

/// A [`sleep`] was cut short by a request to cancel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cancelled;

impl fmt::Display for Cancelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the task was asked to cancel")
    }
}

impl std::error::Error for Cancelled {}
