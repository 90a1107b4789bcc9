//! Results in the order in which their tasks end.

use std::fmt;
use std::future::poll_fn;
use std::time::Duration;

use crate::completion::CompletionQueue;
use crate::sync::Stamp;
use crate::task::{RawHandle, TaskError, TaskHandle};

/// A set of handles from any pools, which returns their results in completion order. Dropping the set cancels the
/// remaining tasks.
///
/// ```
/// use threadworks::{TaskSet, ThreadPool};
///
/// let pool = ThreadPool::fixed(4);
/// let mut set = TaskSet::new();
/// for n in 1..=3 {
///     set.push(pool.submit(move || n * n)?);
/// }
/// let mut sum = 0;
/// while let Some(square) = set.join_next() {
///     sum += square?;
/// }
/// assert_eq!(sum, 14);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct TaskSet<T>(CompletionQueue<'static, T>);

impl<T> TaskSet<T> {
    /// A set without tasks.
    pub fn new() -> Self {
        Self(CompletionQueue::new())
    }

    /// Adds a task. One that has ended already counts as ending now.
    pub fn push(&mut self, handle: TaskHandle<T>) {
        self.0.push(handle.0);
    }

    /// The tasks whose results have not been taken.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether every result has been taken.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Waits for the next task to end and gives its result, or `None` if the set is empty.
    ///
    /// A worker that calls this runs the set's tasks that are still queued in its own pool. If the calling task is
    /// asked to cancel, the set's tasks are cancelled too.
    pub fn join_next(&mut self) -> Option<Result<T, TaskError>> {
        self.0.next(Stamp::NEVER).map(RawHandle::join)
    }

    /// [`join_next`](Self::join_next) for async code. Dropping the future, as a `select!` may, loses no result.
    pub async fn join_next_async(&mut self) -> Option<Result<T, TaskError>> {
        poll_fn(|context| self.0.poll_next(context.waker())).await.map(RawHandle::join)
    }

    /// Waits at most `timeout`, and returns whether a result is ready. An empty set returns `false` at once.
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        self.0.wait(Stamp::after(timeout))
    }
}

impl<T> Default for TaskSet<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Extend<TaskHandle<T>> for TaskSet<T> {
    fn extend<I: IntoIterator<Item = TaskHandle<T>>>(&mut self, handles: I) {
        handles.into_iter().for_each(|handle| self.push(handle));
    }
}

impl<T> FromIterator<TaskHandle<T>> for TaskSet<T> {
    fn from_iter<I: IntoIterator<Item = TaskHandle<T>>>(handles: I) -> Self {
        let mut set = Self::new();
        set.extend(handles);
        set
    }
}

impl<T> fmt::Debug for TaskSet<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskSet").field("len", &self.len()).finish()
    }
}
