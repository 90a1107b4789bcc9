//! The public handle.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use super::{Canceller, RawHandle, TaskError};

/// The result of a submitted task, when it comes. Join it, or await it on any runtime.
///
/// Dropping the handle detaches the task, which still runs; if it panics, the pool's `on_panic` hook is told.
///
/// ```
/// let pool = threadworks::ThreadPool::fixed(2);
/// let answer = pool.submit(|| 6 * 7)?;
/// assert_eq!(answer.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct TaskHandle<T>(pub(crate) RawHandle<'static, T>);

impl<T> TaskHandle<T> {
    /// Waits for the task and returns its value. If the caller is a task that is asked to cancel, so is this one.
    ///
    /// Called by a worker on a task that is runnable and still queued in the same pool, it runs that task itself, so
    /// tasks may join their children. One that waits for its key, its group, the rate or its due time is run once it
    /// can start. The join can still deadlock if a task ahead of it with the same key needs a worker and none is free.
    ///
    /// # Errors
    /// The task panicked, timed out, was interrupted or never ran.
    pub fn join(self) -> Result<T, TaskError> {
        self.0.join()
    }

    /// Waits at most `timeout` and says whether the task [is finished](Self::is_finished). It passes on no request to
    /// cancel.
    ///
    /// With `Duration::MAX`, a worker runs the task itself as in [`join`](Self::join). With any real limit it does not,
    /// so it may wait in vain on a pool that has no other worker free.
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        self.0.wait_timeout(timeout)
    }

    /// Whether the task has ended or timed out, so that [`join`](Self::join) would return at once.
    pub fn is_finished(&self) -> bool {
        self.0.header().is_resolved()
    }

    /// Cancels the task.
    ///
    /// `true`: it will never run, and its slot and its captures are already freed. `false`: it has ended, or a thread
    /// has taken it. In that case [`is_cancelled`](crate::is_cancelled) is now true inside it, and it ends with
    /// whatever it returns.
    pub fn cancel(&self) -> bool {
        self.0.cancel()
    }

    /// A way to cancel the task that can be cloned and sent elsewhere, and that stays valid when the handle is gone.
    pub fn canceller(&self) -> Canceller
    where
        T: 'static,
    {
        self.0.canceller()
    }
}

impl<T> Future for TaskHandle<T> {
    type Output = Result<T, TaskError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.poll(context.waker())
    }
}

impl<T> UnwindSafe for TaskHandle<T> {}
impl<T> RefUnwindSafe for TaskHandle<T> {}

impl<T> fmt::Debug for TaskHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskHandle").field("finished", &self.is_finished()).finish()
    }
}
