//! The public handle.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use super::{Canceller, RawHandle, TaskError};

/// A handle to the result of a submitted task. Join it, or await it on any runtime.
///
/// Dropping the handle detaches the task, which still runs and keeps its slot. If a detached task panics, the panic
/// goes to the pool's `on_panic` hook.
///
/// A task ends in this order: its captures are dropped, the hooks run, it is counted and its slot is freed, and then
/// its handle resolves. A task that never started frees its slot first. A task that times out, or that `shutdown_now`
/// returns, still has its captures when its handle resolves.
///
/// ```
/// let pool = threadworks::ThreadPool::fixed(2);
/// let answer = pool.submit(|| 6 * 7)?;
/// assert_eq!(answer.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct TaskHandle<T>(pub(crate) RawHandle<'static, T>);

impl<T> TaskHandle<T> {
    /// Waits for the task and returns its value. If the calling task is asked to cancel, the joined task is cancelled
    /// too.
    ///
    /// A worker that joins a queued task of its own pool runs that task itself, so tasks can join their children. If
    /// the task waits for its key, its group, the rate limit or its due time, the worker runs it once it can start.
    /// Nested joins use stack as recursion does, with no bound.
    ///
    /// A join on the same pool can deadlock in two cases: if the joined task waits for a key or a group's thread that
    /// no worker is free to release, or if the destructor of a cancelled task makes the join.
    ///
    /// # Errors
    /// The task panicked, timed out, was interrupted or never ran.
    pub fn join(self) -> Result<T, TaskError> {
        self.0.join()
    }

    /// Waits at most `timeout`, and returns whether the task [is finished](Self::is_finished). Unlike `join`, it does
    /// not pass on a request to cancel the calling task.
    ///
    /// With `Duration::MAX`, a worker runs the task itself as in [`join`](Self::join). With any other timeout it does
    /// not, so the wait times out if no other worker is free.
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        self.0.wait_timeout(timeout)
    }

    /// Whether the task has ended or timed out, so that [`join`](Self::join) would return at once.
    pub fn is_finished(&self) -> bool {
        self.0.header().is_resolved()
    }

    /// Cancels the task.
    ///
    /// Returns `true` if the task will never run; its slot and its captures have then been freed. Returns `false` if
    /// the task has ended or started. A running task then finds [`is_cancelled`](crate::is_cancelled) true, and the
    /// handle returns whatever the task returns.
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
