//! Blocking work from async code.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use crate::pool::{Entrant, PoolHandle, Shared};
use crate::task::{Body, Cell, Claim, Custody, Header, Job, Label, Patience, Refusal, RunError};

/// The future of [`PoolHandle::run`].
#[must_use = "the task is not submitted until the future is awaited"]
pub struct Run<T> {
    claim: Claim<'static, T>,
    phase: Phase,
}

/// Gives a task's options. Deadlines count from when it is called, which is the first poll.
pub(crate) type Options = Box<dyn FnOnce() -> (Option<Box<Label>>, Patience) + Send>;

enum Phase {
    Unpolled(Arc<Shared>, Body, Options),
    Entering(Box<Entrant>),
    Accepted,
    Finished,
}

impl<T: Send + 'static> Run<T> {
    pub(crate) fn new(pool: &Arc<Shared>, task: impl FnOnce() -> T + Send + 'static, options: Options) -> Self {
        let cell = Arc::new(Cell::new(Header::new(Some(pool.host()), Custody::Holder), task));
        Self { phase: Phase::Unpolled(Arc::clone(pool), Body::Tracked(cell.clone()), options), claim: Claim::new(cell) }
    }
}

impl<T> Future for Run<T> {
    type Output = Result<T, RunError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let refused = |refusal: Refusal| RunError::Rejected(refusal.reason);
        loop {
            this.phase = match std::mem::replace(&mut this.phase, Phase::Finished) {
                Phase::Unpolled(pool, body, options) => {
                    let (label, patience) = options();
                    Phase::Entering(Box::new(Entrant::new(&pool, Job::new(body, label), patience).map_err(refused)?))
                }
                Phase::Entering(mut entrant) => {
                    if entrant.poll(context.waker()).map_err(refused)?.is_pending() {
                        this.phase = Phase::Entering(entrant);
                        return Poll::Pending;
                    }
                    Phase::Accepted
                }
                Phase::Accepted => {
                    this.phase = Phase::Accepted;
                    let result = ready!(this.claim.poll(context.waker()));
                    this.phase = Phase::Finished;
                    return Poll::Ready(result.map_err(RunError::Task));
                }
                Phase::Finished => panic!("a `run` future was polled after it gave its result"),
            };
        }
    }
}

impl<T> Drop for Run<T> {
    fn drop(&mut self) {
        if matches!(self.phase, Phase::Accepted) {
            self.claim.cancel();
        }
    }
}

impl<T> fmt::Debug for Run<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").finish_non_exhaustive()
    }
}

impl PoolHandle {
    /// Runs blocking work from async code, on any runtime.
    ///
    /// The task is admitted at the first poll. Under `Block` and `CallerRuns` the future awaits room: it never blocks
    /// the async thread or runs the task there. Dropping the future cancels the task, so work whose client has gone
    /// never starts; if it has started, it is asked to cancel and keeps its slot until it returns.
    ///
    /// ```
    /// # pollster::block_on(async {
    /// let pool = threadworks::ThreadPool::fixed(4);
    /// let entries = pool.run(|| std::fs::read_dir(".").map(Iterator::count)).await??;
    /// assert!(entries > 0);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub fn run<F, T>(&self, task: F) -> Run<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        Run::new(&self.shared, task, Box::new(|| (None, Patience::POLICY)))
    }
}
