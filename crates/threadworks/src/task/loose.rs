//! A task outside any pool.

use std::fmt;
use std::sync::Arc;

use super::{
    Body, Cell, Claim, Custody, Ending, Entered, Erased, Frame, Header, Host, Job, Panic, Patience, Rejected,
    TaskHandle, catch,
};

/// A task that no pool holds: one returned by `shutdown_now`, taken by a rejection handler, or on its way to an
/// [`Executor`](crate::Executor).
///
/// Run it, pass it to another executor, or drop it. If it has a handle that has not yet resolved, dropping it resolves
/// that as [`TaskError::Discarded`](crate::TaskError::Discarded).
pub struct Task {
    /// `None` only while the task is being taken apart.
    job: Option<Job>,
    /// Where a panic goes that no handle will see.
    origin: Option<Arc<dyn Host>>,
    pub(crate) patience: Patience,
}

impl Task {
    /// A task that calls `closure`.
    pub fn new(closure: impl FnOnce() + Send + 'static) -> Self {
        Self::from_parts(Some(Job::new(Body::Bare(Erased::new(closure)), None)), None)
    }

    pub(crate) fn from_parts(job: Option<Job>, origin: Option<Arc<dyn Host>>) -> Self {
        Self { job, origin, patience: Patience::POLICY }
    }

    /// Makes a task with a handle, and gives it to `execute`.
    pub(crate) fn tracked<F: FnOnce() -> T + Send + 'static, T: Send + 'static>(
        closure: F,
        patience: Patience,
        execute: impl FnOnce(Self) -> Result<(), Rejected<Self>>,
    ) -> Result<TaskHandle<T>, Rejected<F>> {
        let cell = Arc::new(Cell::new(Header::new(None, Custody::Holder), closure));
        let task = Self { job: Some(Job::new(Body::Tracked(cell.clone()), None)), origin: None, patience };
        if let Err((refusal, _task)) = execute(task).map_err(Rejected::into_parts) {
            // The closure is there unless an executor handed back some other task. Then the handle tells what it did.
            if let Some(closure) = cell.take_closure() {
                return Err(refusal.of(closure));
            }
        }
        Ok(TaskHandle(Claim::new(cell)))
    }

    pub(crate) fn job(&mut self) -> &mut Option<Job> {
        &mut self.job
    }

    /// The name given with [`TaskBuilder::name`](crate::TaskBuilder::name).
    pub fn name(&self) -> Option<&str> {
        self.job.as_ref()?.label.as_ref()?.name.as_deref()
    }

    /// Runs the task on this thread, in the context captured for it. No pool's hooks run and no pool counts it.
    ///
    /// # Panics
    /// If the task has no handle and panics. One with a handle gives its panic to that.
    pub fn run(mut self) {
        let Some(Job { body, mut label, .. }) = self.job.take() else { return };
        let context = label.as_mut().map(|label| std::mem::take(&mut label.context)).unwrap_or_default();
        let entered = Entered::new(context, |panic| self.report(panic));
        match body {
            Body::Bare(mut closure) => Frame::default().enter(|| closure.call()),
            Body::Tracked(cell) => {
                let header = cell.header();
                let Some(result) = Frame { task: Some(header), host: None }.enter(|| cell.run()) else { return };
                drop(entered);
                catch(|| drop(label)).unwrap_or_else(|panic| self.report(panic));
                result.unwrap_or_else(|panic| cell.keep_panic(panic));
                header.wake(header.end(Ending::Completed));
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
        if let Some(cell) = self.job.take().and_then(|job| job.dispose(|panic| self.report(panic))) {
            let header = cell.header();
            header.wake(header.end(Ending::Discarded));
        }
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").field("name", &self.name()).finish_non_exhaustive()
    }
}
