//! Which task the calling thread is in the middle of.

use std::cell::Cell;
use std::num::NonZeroU64;
use std::ptr;
use std::sync::Arc;

use super::callback::Callback;
use super::{CancelSignal, Header, Panic};
use crate::sync::per_thread;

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
    pub(super) header: Option<&'a Header>,
    pub(super) runner: Option<&'a Runner<'a>>,
    /// Within the innermost [`watch_for_request`](super::watch_for_request).
    pub(super) has_seen_request: Cell<bool>,
    /// Its live [`on_cancel`](crate::on_cancel) guards. While it has one, a request is seen as soon as it is made.
    pub(super) guards: Cell<usize>,
    pub(super) state_use: StateUse,
}

/// One use of a worker's state. A thread's later uses have higher numbers.
pub(crate) type UseNumber = NonZeroU64;

/// What a task has done with its worker's states.
#[derive(Default)]
pub(super) struct StateUse {
    pub first: Cell<Option<UseNumber>>,
    /// How many of its scopes have had a task that may have stopped half way through something that it borrowed.
    pub broken_scopes: Cell<usize>,
}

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
    pub(super) fn sees_request(&self) -> bool {
        let has_request = self.has_request();
        self.has_seen_request.set(self.has_seen_request.get() || has_request);
        has_request
    }

    pub(super) fn has_seen(&self) -> bool {
        self.has_seen_request.get() || (self.guards.get() > 0 && self.has_request())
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

/// Gives a panic to the pool that runs the calling task. Without one, only the process's panic hook has seen it.
pub(crate) fn report_to_own_pool(panic: Panic) {
    RunningTask::with_current(|task| {
        if let Some(runner) = task.runner {
            (runner.report)(panic);
        }
    });
}
