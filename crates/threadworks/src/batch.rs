//! Submitting many tasks and waiting for all of them, or for one.

use std::collections::VecDeque;
use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::completion::{CompletionQueue, cancel_all, interrupt_all};
use crate::pool::PoolHandle;
use crate::sync::Stamp;
use crate::task::{
    Header, Host, RawHandle, RejectReason, Rejected, Task, TaskError, WhenFull, is_cancelled, passing_requests_on,
};

type Execute<'a> = &'a dyn Fn(Task) -> Result<(), Rejected<Task>>;

/// Why [`invoke_any`](PoolHandle::invoke_any) has no value.
#[derive(Debug)]
#[non_exhaustive]
pub enum InvokeError<E> {
    /// There were no tasks.
    Empty,
    /// Every task failed, and the last to do so returned this.
    Failed(E),
    /// Every task failed, and the last to do so panicked, was interrupted or never ran.
    Task(TaskError),
    /// A task was rejected. The others are cancelled.
    Rejected(RejectReason),
    /// No task succeeded in time. All are cancelled.
    TimedOut,
}

impl<E: fmt::Display> fmt::Display for InvokeError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => f.write_str("there were no tasks to invoke"),
            Self::Failed(error) => write!(f, "every task failed; the last: {error}"),
            Self::Task(error) => write!(f, "every task failed; the last: {error}"),
            Self::Rejected(reason) => reason.describe(None, f),
            Self::TimedOut => f.write_str("no task succeeded in time"),
        }
    }
}

impl<E: fmt::Debug + fmt::Display> Error for InvokeError<E> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        if let Self::Rejected(reason) = self { reason.source() } else { None }
    }
}

/// Tasks in input order. Dropping it cancels those that are left.
pub(crate) struct InOrder<'a, T>(pub VecDeque<RawHandle<'a, T>>);

impl<T> InOrder<'_, T> {
    pub fn interrupt(&self) {
        interrupt_all(self.0.iter());
    }

    /// Waits for every task, and says whether that was before `deadline`.
    fn wait(&self, deadline: Stamp) -> bool {
        if deadline == Stamp::NEVER {
            Header::finish_all(self.0.iter().map(RawHandle::header));
        }
        self.0.iter().all(|handle| handle.header().wait(deadline))
    }
}

impl<T> Drop for InOrder<'_, T> {
    fn drop(&mut self) {
        cancel_all(self.0.iter());
    }
}

/// `Ok(None)` if the time ran out, or the calling task was asked to cancel, before this one was accepted.
fn start<F: FnOnce() -> T + Send + 'static, T: Send + 'static>(
    execute: Execute<'_>,
    task: F,
    deadline: Stamp,
) -> Result<Option<RawHandle<'static, T>>, Rejected<F>> {
    let is_too_late = || deadline.has_passed() || is_cancelled();
    if is_too_late() {
        return Ok(None);
    }
    match Task::with_handle(task, WhenFull::Batch(deadline), execute) {
        Ok(handle) => Ok(Some(handle.0)),
        Err(rejected) if rejected.reason().is_lack_of_room() && is_too_late() => Ok(None),
        Err(rejected) => Err(rejected),
    }
}

pub(crate) fn invoke_all<F: FnOnce() -> T + Send + 'static, T: Send + 'static>(
    execute: Execute<'_>,
    tasks: impl IntoIterator<Item = F>,
    timeout: Duration,
) -> Result<Vec<Result<T, TaskError>>, Rejected<F>> {
    let deadline = Stamp::after(timeout);
    let mut started = InOrder(VecDeque::new());
    let mut total = 0;
    for task in tasks {
        // After a request, the started tasks are cancelled once below, and not again for each of the rest.
        if !is_cancelled() {
            let handle = passing_requests_on(|| started.interrupt(), || start(execute, task, deadline))?;
            started.0.extend(handle);
        }
        total += 1;
    }
    let in_time = passing_requests_on(|| started.interrupt(), || started.wait(deadline));
    let finished: Vec<_> = started.0.iter().map(|handle| in_time || handle.header().is_resolved()).collect();
    if !in_time {
        cancel_all(started.0.iter());
    }
    let results = started.0.drain(..).zip(finished).map(|(handle, finished)| finished.then(|| handle.join()));
    let unfinished = std::iter::repeat_with(|| None);
    Ok(results.chain(unfinished).take(total).map(|result| result.unwrap_or(Err(TaskError::Cancelled))).collect())
}

/// The latest failure among the tasks of `invoke_any`. A panic that the caller will not get to see goes to its pool.
struct LastFailure<E>(InvokeError<E>, Option<Arc<dyn Host>>);

impl<E> LastFailure<E> {
    fn judge<T>(&mut self, handle: RawHandle<'_, Result<T, E>>) -> Option<T> {
        let host = handle.header().host();
        match handle.join() {
            Ok(Ok(value)) => return Some(value),
            Ok(Err(error)) => *self = Self(InvokeError::Failed(error), host),
            Err(error) => *self = Self(InvokeError::Task(error), host),
        }
        None
    }

    fn take(&mut self) -> InvokeError<E> {
        std::mem::replace(&mut self.0, InvokeError::Empty)
    }
}

impl<E> Drop for LastFailure<E> {
    fn drop(&mut self) {
        if let (InvokeError::Task(TaskError::Panicked(panic)), Some(host)) = (self.take(), &self.1) {
            host.report(panic);
        }
    }
}

pub(crate) fn invoke_any<F: FnOnce() -> Result<T, E> + Send + 'static, T: Send + 'static, E: Send + 'static>(
    execute: Execute<'_>,
    tasks: impl IntoIterator<Item = F>,
    timeout: Duration,
) -> Result<T, InvokeError<E>> {
    let deadline = Stamp::after(timeout);
    let mut started = CompletionQueue::new();
    let mut last = LastFailure(InvokeError::Empty, None);
    let mut first_success = |tasks: &mut CompletionQueue<'_, _>, until| {
        std::iter::from_fn(|| tasks.next(until)).find_map(|handle| last.judge(handle))
    };
    for task in tasks {
        let failure = match passing_requests_on(|| started.interrupt(), || start(execute, task, deadline)) {
            Ok(Some(handle)) => {
                started.push(handle);
                None
            }
            Ok(None) if is_cancelled() => Some(InvokeError::Task(TaskError::Cancelled)),
            Ok(None) => Some(InvokeError::TimedOut),
            Err(rejected) => Some(InvokeError::Rejected(rejected.into_reason())),
        };
        // Only those that have finished already, as this deadline has always passed.
        if let Some(outcome) = first_success(&mut started, Stamp::UNTIMED).map(Ok).or(failure.map(Err)) {
            return outcome;
        }
    }
    first_success(&mut started, deadline)
        .ok_or_else(|| if started.len() > 0 { InvokeError::TimedOut } else { last.take() })
}

impl PoolHandle {
    /// Submits every task and waits for all of them. The results are in input order.
    ///
    /// If the pool is full, the call waits for room under any policy. A worker of this pool that calls it runs the
    /// tasks that are still queued. If the calling task is asked to cancel, these tasks are cancelled too.
    ///
    /// ```
    /// let pool = threadworks::ThreadPool::fixed(4);
    /// let squares = pool.invoke_all((1..=3).map(|n| move || n * n))?;
    /// assert_eq!(squares.into_iter().collect::<Result<Vec<_>, _>>()?, [1, 4, 9]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// A task is rejected, as after a shutdown. Those before it are cancelled, and those after it are not submitted.
    pub fn invoke_all<F, T>(&self, tasks: impl IntoIterator<Item = F>) -> Result<Vec<Result<T, TaskError>>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.invoke_all_timeout(tasks, Duration::MAX)
    }

    /// As [`invoke_all`](Self::invoke_all), for at most `timeout`, any wait for room included.
    ///
    /// A task that is unfinished by then is cancelled without being waited for, and its result is
    /// [`TaskError::Cancelled`]. The caller runs no queued task itself, so a worker that calls this times out if no
    /// other worker is free. A worker does run a task for which there is no room, which can make the call exceed
    /// `timeout`.
    ///
    /// # Errors
    /// A task is rejected before the timeout.
    pub fn invoke_all_timeout<F, T>(
        &self,
        tasks: impl IntoIterator<Item = F>,
        timeout: Duration,
    ) -> Result<Vec<Result<T, TaskError>>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        invoke_all(&|task| self.adopt(task), tasks, timeout)
    }

    /// Submits the tasks and returns the first `Ok` that one of them gives. The rest are cancelled, not waited for.
    ///
    /// It waits for room and passes on a request to cancel as [`invoke_all`](Self::invoke_all) does. Called by one of
    /// the pool's workers, it runs tasks that are still queued itself, one at a time.
    ///
    /// ```
    /// let pool = threadworks::ThreadPool::fixed(4);
    /// let number = pool.invoke_any(["one", "2", "three"].map(|text| move || text.parse::<u32>()))?;
    /// assert_eq!(number, 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// There were no tasks, one was rejected, or all failed; then it is the last failure.
    pub fn invoke_any<F, T, E>(&self, tasks: impl IntoIterator<Item = F>) -> Result<T, InvokeError<E>>
    where
        F: FnOnce() -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        self.invoke_any_timeout(tasks, Duration::MAX)
    }

    /// As [`invoke_any`](Self::invoke_any), with a timeout like that of
    /// [`invoke_all_timeout`](Self::invoke_all_timeout).
    ///
    /// # Errors
    /// As for `invoke_any`, or the time ran out.
    pub fn invoke_any_timeout<F, T, E>(
        &self,
        tasks: impl IntoIterator<Item = F>,
        timeout: Duration,
    ) -> Result<T, InvokeError<E>>
    where
        F: FnOnce() -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        invoke_any(&|task| self.adopt(task), tasks, timeout)
    }
}
