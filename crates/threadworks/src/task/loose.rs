//! A task outside any pool.

use std::fmt;
use std::sync::Arc;

use super::context::in_context;
use super::{
    Body, Captures, Host, InlineClosure, Job, NewCell, Panic, RawHandle, Refusal, Rejected, RunningTask, TaskHandle,
    WhenFull, catch,
};

/// A task that no pool holds: one returned by `shutdown_now`, taken by a rejection handler, or on its way to an
/// [`Executor`](crate::Executor).
///
/// Run it, pass it to another executor, or drop it. If it has a handle that has not yet resolved, dropping it resolves
/// that as [`TaskError::Discarded`](crate::TaskError::Discarded).
pub struct Task {
    /// `None` only while the task is being taken apart.
    job: Option<Job>,
    /// The pool that it came from, which takes a panic that no handle will see.
    origin: Option<Arc<dyn Host>>,
    when_full: WhenFull,
}

impl Task {
    /// The only way to a `Task`. It hands back a job that borrows, since a `Task` can be kept for any time.
    pub(crate) fn from_job(job: Job, origin: Option<Arc<dyn Host>>) -> Result<Self, Job> {
        match job.captures() {
            Captures::Owned => Ok(Self { job: Some(job), origin, when_full: WhenFull::Policy }),
            Captures::Borrowed => Err(job),
        }
    }

    fn from_owned(body: Body) -> Self {
        Self::from_job(Job::new(body, None), None).unwrap_or_else(|_| unreachable!("the closure is 'static"))
    }

    /// A task that calls `closure`. It has no context of its own until a pool accepts it, and otherwise runs in its
    /// executor's context.
    pub fn new(closure: impl FnOnce() + Send + 'static) -> Self {
        Self::from_owned(Body::Closure(InlineClosure::new(closure)))
    }

    /// Makes a task with a handle, and gives it to `execute`.
    pub(crate) fn with_handle<F: FnOnce() -> T + Send + 'static, T: Send + 'static>(
        closure: F,
        when_full: WhenFull,
        execute: impl FnOnce(Self) -> Result<(), Rejected<Self>>,
    ) -> Result<TaskHandle<T>, Rejected<F>> {
        let cell = NewCell::new(closure, None, Captures::Owned);
        let mut task = Self::from_owned(Body::Cell(cell.share()));
        task.when_full = when_full;
        if let Err((refusal, _task)) = execute(task).map_err(Rejected::into_parts) {
            // The closure is there unless an executor handed back some other task. Then the handle tells what it did.
            if let Some(closure) = cell.take_closure() {
                return Err(refusal.of(closure));
            }
        }
        Ok(TaskHandle(RawHandle::new(cell)))
    }

    /// Lets `submit` take the job. If that rejects, it must leave the job, and the task is handed back.
    pub(crate) fn submit_with(
        mut self,
        submit: impl FnOnce(&mut Option<Job>, WhenFull) -> Result<(), Refusal>,
    ) -> Result<(), Rejected<Self>> {
        submit(&mut self.job, self.when_full).map_err(|refusal| refusal.of(self))
    }

    pub(crate) fn job(&self) -> Option<&Job> {
        self.job.as_ref()
    }

    pub(crate) fn into_job(mut self) -> Option<Job> {
        self.job.take()
    }

    /// The name given with [`TaskBuilder::name`](crate::TaskBuilder::name).
    pub fn name(&self) -> Option<&str> {
        self.job.as_ref()?.name()
    }

    /// Runs the task on this thread, in the context captured for it. No pool's hooks run, no pool counts it,
    /// and no pool's limits or timeout apply.
    ///
    /// # Panics
    /// If the task has no handle and panics. One with a handle gives its panic to that.
    pub fn run(mut self) {
        let Some(job) = self.job.take() else { return };
        let report = |panic| self.report(panic);
        // A task that no pool has seen has no context of its own, and its executor may choose one.
        let _hidden = self.origin.is_some().then(|| job.hide_thread_context(report));
        let Job { body, mut options, .. } = job;
        match body {
            Body::Closure(mut closure) => {
                in_context(&mut options, report, || RunningTask::default().enter(|| closure.call()));
            }
            Body::Cell(cell) => {
                let header = cell.header();
                let run = || RunningTask::new(Some(header), None).enter(|| cell.run(&|_| {}));
                let Some(ending) = in_context(&mut options, report, run) else { return };
                catch(|| drop(options)).unwrap_or_else(report);
                header.end_and_wake(ending);
            }
        }
    }

    fn report(&self, panic: Panic) {
        if let Some(origin) = &self.origin {
            origin.report(panic);
        }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        let Some(job) = self.job.take() else { return };
        let report = |panic| self.report(panic);
        let _hidden = self.origin.is_some().then(|| job.hide_thread_context(report));
        job.discard(report);
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").field("name", &self.name()).finish_non_exhaustive()
    }
}
