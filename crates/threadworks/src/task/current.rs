//! Which task the calling thread is in the middle of.

use std::cell::Cell;
use std::time::Duration;
use std::{fmt, ptr};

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

/// The running task's sources of a request to cancel: its handle, and its pool.
#[derive(Clone, Copy, Default)]
pub(crate) struct RunningTask<'a> {
    pub header: Option<&'a Header>,
    pub runner: Option<&'a Runner<'a>>,
}

impl RunningTask<'_> {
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

    pub(super) fn with_current<R>(read: impl FnOnce(RunningTask<'_>) -> R) -> R {
        // SAFETY: a pointer in `RUNNING` belongs to an `enter` further up this stack, which borrows the value until it
        // has put the outer pointer back. `read` returns before that, and cannot keep the borrow.
        let running = unsafe { RUNNING.with(Cell::get).cast::<RunningTask<'_>>().as_ref() };
        read(running.copied().unwrap_or_default())
    }

    pub(super) fn is_cancelled(self) -> bool {
        self.header.is_some_and(|header| header.state().is_cancel_requested())
            || self.runner.is_some_and(|runner| runner.signal.is_raised())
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

/// Whether the task that calls this has been asked to cancel: through its handle, by its timeout, by
/// [`cancel_running`](crate::PoolHandle::cancel_running) or by `shutdown_now`.
///
/// Rust cannot interrupt a thread, so a long task should look now and then. Outside a task it is `false`.
pub fn is_cancelled() -> bool {
    RunningTask::with_current(|task| task.is_cancelled())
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
    let deadline = Stamp::after(duration);
    RunningTask::with_current(|task| {
        let wait = || {
            while !task.is_cancelled() {
                if deadline.has_passed() {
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
