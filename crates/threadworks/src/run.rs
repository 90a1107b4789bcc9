//! Blocking work from async code.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use crate::pool::{Link, PoolHandle, WaitingSubmission, try_submit};
use crate::sync::Stamp;
use crate::task::{Body, Captures, Job, NewCell, Options, RawHandle, Refusal, RejectReason, RunError, WhenFull};

/// The options that count from the moment at which a task is submitted.
#[derive(Clone, Copy, Default)]
pub(crate) struct TimeLimits {
    pub expire_after: Option<Duration>,
    pub wait_for_room: Option<Duration>,
}

impl TimeLimits {
    #[inline]
    pub fn start(self, options: &mut Options, by_default: WhenFull) -> WhenFull {
        options.expires = self.expire_after.map_or(Stamp::NEVER, Stamp::after);
        self.wait_for_room.map_or(by_default, |time| WhenFull::Wait(Stamp::after(time)))
    }
}

/// The future of [`PoolHandle::run`].
#[must_use = "the task is submitted when the future is awaited or started, and cancelled when it is dropped"]
pub struct Run<T> {
    handle: RawHandle<'static, T>,
    link: Arc<Link>,
    /// Until the pool has it.
    job: Option<Job>,
    phase: Phase,
}

enum Phase {
    Unsubmitted(TimeLimits),
    WaitingForRoom(Box<WaitingSubmission>),
    /// At this time, if the pool times its callers.
    Accepted(Stamp),
    Refused(RejectReason),
    Finished,
}

impl<T: Send + 'static> Run<T> {
    pub(crate) fn new(
        pool: &PoolHandle,
        task: impl FnOnce() -> T + Send + 'static,
        options: Option<Options>,
        limits: TimeLimits,
    ) -> Self {
        let cell = NewCell::new(task, Some(pool.host()), Captures::Owned);
        let job = Some(Job::new(Body::Cell(cell.share()), options.map(Options::boxed)));
        Self { handle: RawHandle::new(cell), link: pool.link(), job, phase: Phase::Unsubmitted(limits) }
    }
}

impl<T> Run<T> {
    /// Submits the task now, as tokio's `spawn_blocking` does, and not at the first poll.
    ///
    /// It never blocks. If the pool is full and the policy waits, the task starts waiting for room now. A rejection is
    /// returned when the future is awaited. Dropping the future still cancels the task.
    ///
    /// ```
    /// # pollster::block_on(async {
    /// let pool = threadworks::ThreadPool::fixed(4);
    /// let squares: Vec<_> = (1..=3).map(|n| pool.run(move || n * n).start()).collect();
    /// let mut sum = 0;
    /// for square in squares {
    ///     sum += square.await?;
    /// }
    /// assert_eq!(sum, 14);
    /// # Ok::<(), threadworks::RunError>(()) }).unwrap();
    /// ```
    pub fn start(mut self) -> Self {
        if matches!(self.phase, Phase::Unsubmitted(_)) {
            self.go_on_submitting(Waker::noop());
        }
        self
    }

    /// Takes the submission as far as it can go now.
    fn go_on_submitting(&mut self, waker: &Waker) {
        match self.poll_submit(waker) {
            Poll::Ready(Ok(())) => self.phase = Phase::Accepted(self.link.pool.caller_stamp()),
            Poll::Ready(Err(refusal)) => (self.phase, self.job) = (Phase::Refused(refusal.into()), None),
            Poll::Pending => {}
        }
    }

    fn poll_submit(&mut self, waker: &Waker) -> Poll<Result<(), Refusal>> {
        let pool = &self.link.pool;
        // From here on the task may run and end with no further poll.
        _ = self.handle.set_waker(waker);
        let limits = match &mut self.phase {
            Phase::Unsubmitted(limits) => *limits,
            Phase::WaitingForRoom(submission) => return submission.poll(pool, &mut self.job, waker),
            Phase::Accepted(_) | Phase::Refused(_) | Phase::Finished => unreachable!("the submission is over"),
        };
        let options = self.job.as_mut().and_then(|job| job.options.as_mut());
        let when_full = options.map_or(WhenFull::Policy, |options| limits.start(options, WhenFull::Policy));
        if try_submit(pool, &mut self.job)? {
            return Poll::Ready(Ok(()));
        }
        let mut submission = WaitingSubmission::new(pool, when_full)?;
        let progress = submission.poll(pool, &mut self.job, waker);
        if progress.is_pending() {
            self.phase = Phase::WaitingForRoom(Box::new(submission));
        }
        progress
    }
}

impl<T> Future for Run<T> {
    type Output = Result<T, RunError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let is_first_poll = matches!(this.phase, Phase::Unsubmitted(_));
        if is_first_poll || matches!(this.phase, Phase::WaitingForRoom(_)) {
            this.go_on_submitting(context.waker());
        }
        let result = match this.phase {
            Phase::Unsubmitted(_) | Phase::WaitingForRoom(_) => return Poll::Pending,
            Phase::Accepted(_) if is_first_poll && !this.handle.header().is_resolved() => return Poll::Pending,
            Phase::Accepted(_) => ready!(this.handle.poll(context.waker())).map_err(RunError::Task),
            Phase::Refused(reason) => Err(RunError::Rejected(reason)),
            Phase::Finished => panic!("a `run` future was polled after it gave its result"),
        };
        this.phase = Phase::Finished;
        Poll::Ready(result)
    }
}

impl<T> Drop for Run<T> {
    fn drop(&mut self) {
        let pool = &self.link.pool;
        match &mut self.phase {
            Phase::WaitingForRoom(submission) => {
                if submission.abandon(pool) {
                    self.handle.cancel();
                }
            }
            Phase::Accepted(submitted) => {
                if !self.handle.header().is_resolved() {
                    pool.note_give_up(self.handle.header(), *submitted);
                }
                self.handle.cancel();
            }
            Phase::Unsubmitted(_) | Phase::Refused(_) | Phase::Finished => {}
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
    /// The task is submitted at the first poll, or at [`start`](Run::start). Under `Block` and `CallerRuns` the future
    /// waits for room, and never blocks the async thread or runs the task there. The task enters as soon as there is
    /// room, even if the future is not being polled.
    ///
    /// Dropping the future cancels the task, so a queued task never starts once its client has disconnected. A task
    /// that has started is asked to cancel, and keeps its slot until it returns. When a long queue makes callers time
    /// out, the pool [sheds](crate::Shedding) the calls that would not finish in time.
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
        Run::new(self, task, None, TimeLimits::default())
    }
}
