//! What the calling thread is in the middle of: which task, and whose thread it is.

use std::cell::Cell;
use std::collections::HashMap;
use std::time::Duration;
use std::{fmt, ptr};

use super::{Header, Host};
use crate::sync::{Mutex, Parker, Stamp, ThreadId, park_until, per_thread};

// Null, or points to the `Frame` of an `enter` call that is still on this thread's stack.
per_thread!(FRAME: Cell<*const ()> = Cell::new(ptr::null()));
per_thread!(HOME: Cell<Home> = Cell::new(Home::Outside));

/// The running task's two sources of a cancel request: its handle, and its pool's `shutdown_now`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Frame<'a> {
    pub task: Option<&'a Header>,
    pub host: Option<&'a dyn Host>,
}

impl Frame<'_> {
    /// Runs `code` as this task. The frame around it, if any, is hidden meanwhile.
    #[inline(always)]
    pub fn enter<R>(&self, code: impl FnOnce() -> R) -> R {
        struct Restore(*const ());
        impl Drop for Restore {
            #[inline]
            fn drop(&mut self) {
                FRAME.with(|frame| frame.set(self.0));
            }
        }
        let _outer = Restore(FRAME.with(|frame| frame.replace(ptr::from_ref(self).cast())));
        code()
    }

    fn with_current<R>(read: impl FnOnce(Frame<'_>) -> R) -> R {
        // SAFETY: a pointer in `FRAME` belongs to an `enter` further up this stack, which borrows the frame until it
        // has put the outer pointer back. `read` returns before that, and cannot keep the borrow.
        let frame = unsafe { FRAME.with(Cell::get).cast::<Frame<'_>>().as_ref() };
        read(frame.copied().unwrap_or_default())
    }

    fn is_cancelled(self) -> bool {
        self.task.is_some_and(Header::is_cancel_requested) || self.host.is_some_and(Host::is_stopping)
    }
}

/// The pool that a thread belongs to, by its id. It outlives the worker loop, for thread-local destructors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Home {
    Outside,
    Worker(u64),
    /// The timer thread, or a worker on its way out.
    Staff(u64),
}

impl Home {
    pub fn get() -> Self {
        HOME.with(Cell::get)
    }

    pub fn set(self) {
        HOME.with(|home| home.set(self));
    }

    pub fn is_any_worker() -> bool {
        matches!(Self::get(), Self::Worker(_))
    }

    pub fn is_in(pool: u64) -> bool {
        matches!(Self::get(), Self::Worker(home) | Self::Staff(home) if home == pool)
    }
}

/// The threads that are in [`sleep`] inside one pool's tasks.
#[derive(Default)]
pub(crate) struct Naps(Mutex<HashMap<ThreadId, Parker>>);

impl Naps {
    fn listening<R>(&self, wait: impl FnOnce() -> R) -> R {
        let parker = Parker::current();
        let thread = parker.thread();
        self.0.lock().insert(thread, parker);
        let result = wait();
        self.0.lock().remove(&thread);
        result
    }

    /// Call once `is_stopping` is true. A sleeper lists itself before it looks, so it is either seen here or sees that.
    pub fn interrupt(&self) {
        let sleepers = std::mem::take(&mut *self.0.lock());
        sleepers.values().for_each(Parker::unpark);
    }
}

/// Whether the task that calls this has been asked to cancel, through its handle or by `shutdown_now`.
///
/// Rust cannot interrupt a thread, so a long task should look now and then. Outside a task it is `false`.
pub fn is_cancelled() -> bool {
    Frame::with_current(|frame| frame.is_cancelled())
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
    Frame::with_current(|frame| {
        let nap = || {
            while !frame.is_cancelled() {
                if deadline.has_passed() {
                    return Ok(());
                }
                park_until(deadline);
            }
            Err(Cancelled)
        };
        let nap = || frame.task.map_or_else(nap, |task| task.listening(nap));
        frame.host.map_or_else(nap, |host| host.naps().listening(nap))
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
