//! How a running task sees a request to cancel.

use std::fmt;
use std::time::Duration;

use super::RunningTask;
use crate::sync::{Stamp, park_until};

/// Whether the task that calls this has been asked to cancel: through its handle, by its timeout, by
/// [`cancel_running`](crate::PoolHandle::cancel_running), by `shutdown_now`, or along with a task that waits for it.
///
/// Rust cannot interrupt a thread, so a long task should check this regularly. Outside a task it returns `false`.
///
/// The pool assumes that a task which gets `true` stops early. The task's handle then returns an error instead of the
/// value, unless the request came through that handle.
///
/// A request also reaches the children that the task waits for, now or later, and a child that a full pool makes the
/// task run inside `submit`. It does not reach such a child if the task had already seen the request, so cleanup tasks
/// can run.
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

/// Moves the calling task's timeout to `at`, and says whether it has one that is later.
pub(crate) fn bring_timeout_forward(at: Stamp) -> bool {
    RunningTask::with_current(|task| task.runner.is_some_and(|runner| runner.signal.bring_timeout_forward(at)))
}
