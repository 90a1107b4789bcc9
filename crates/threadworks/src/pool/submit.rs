//! The submitter's side: carrying out what the dispatch decides.

use std::fmt;
use std::sync::Arc;
use std::task::{Poll, Waker};

use super::dispatch::{Call, Caller, Dispatch, Step};
use super::{PoolHandle, Shared};
use crate::sync::{Stamp, Waiter, give_way, park_until};
use crate::task::{
    Body, Cell, Claim, Custody, Erased, Header, Home, Host, Job, Label, Patience, Refusal, RejectReason, Rejected,
    Task, TaskHandle, Tracked,
};

pub(super) type Handler = dyn Fn(&PoolHandle, Offer<'_>) + Send + Sync;

/// A task that a saturated pool offers to its [rejection handler](crate::Builder::on_rejected).
///
/// If the handler does not take it, the submitter gets it back as under [`Rejection::Abort`](crate::Rejection::Abort).
pub struct Offer<'a> {
    job: &'a mut Option<Job>,
    pool: &'a Arc<Shared>,
}

impl Offer<'_> {
    /// The name given with [`TaskBuilder::name`](crate::TaskBuilder::name).
    pub fn name(&self) -> Option<&str> {
        self.job.as_ref()?.label.as_ref()?.name.as_deref()
    }

    /// Takes the task; the submitter gets `Ok`. Its handle resolves when it is run, or as `Discarded` if it is dropped.
    pub fn take(self) -> Task {
        self.pool.with(Dispatch::count_diverted);
        Task::from_parts(self.job.take(), Some(self.pool.host()))
    }
}

impl fmt::Debug for Offer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Offer").field("name", &self.name()).finish_non_exhaustive()
    }
}

enum Progress {
    Done(Result<(), Refusal>),
    Waiting(Stamp),
}

impl Shared {
    #[inline]
    pub(crate) fn host(self: &Arc<Self>) -> Arc<dyn Host> {
        Arc::<Self>::clone(self)
    }

    #[inline]
    pub(crate) fn execute<F: FnOnce() + Send + 'static>(
        self: &Arc<Self>,
        closure: F,
        label: Option<Box<Label>>,
        patience: Patience,
    ) -> Result<(), Rejected<F>> {
        let unqueued = if Erased::fits::<F>() {
            self.enqueue_plain(closure, &label, |closure| Body::Bare(Erased::new(closure)))
        } else {
            // Boxed here, so that nothing is allocated under the lock.
            self.enqueue_plain(Erased::new(closure), &label, Body::Bare)
        };
        unqueued.map_or(Ok(()), |body| self.execute_slowly(body, label, patience))
    }

    #[inline(never)]
    fn execute_slowly<F: 'static>(
        self: &Arc<Self>,
        body: Body,
        label: Option<Box<Label>>,
        patience: Patience,
    ) -> Result<(), Rejected<F>> {
        let mut job = Some(Job::new(body, label));
        self.admit(&mut job, patience).map_err(|refusal| {
            let closure = match job.map(|job| job.body) {
                Some(Body::Bare(closure)) => closure.downcast(),
                _ => None,
            };
            refusal.of(closure.expect("a refused job stays with its caller"))
        })
    }

    /// The fast path. It is inlined so that the closure goes from registers to its slot. Gives the body back if
    /// there is more to do than queue it.
    #[inline(always)]
    fn enqueue_plain<P>(&self, payload: P, label: &Option<Box<Label>>, body: impl FnOnce(P) -> Body) -> Option<Body> {
        if label.is_some() || !self.fixed().carriers.is_empty() {
            return Some(body(payload));
        }
        let queued_at = self.stamp();
        let mut dispatch = self.dispatch.0.lock_busy();
        let Some(vacancy) = dispatch.accept_plain() else { return Some(body(payload)) };
        vacancy.fill(Job { body: body(payload), label: None, queued_at });
        self.unlock(dispatch);
        None
    }

    #[inline]
    pub(crate) fn submit<F: FnOnce() -> T + Send + 'static, T: Send + 'static>(
        self: &Arc<Self>,
        closure: F,
        label: Option<Box<Label>>,
        patience: Patience,
    ) -> Result<TaskHandle<T>, Rejected<F>> {
        self.track(closure, |cell| match self.enqueue_plain(cell, &label, Body::Tracked) {
            None => Ok(()),
            Some(body) => self.admit(&mut Some(Job::new(body, label)), patience),
        })
    }

    /// Makes a job with a handle and has `place` put it into the pool.
    #[inline]
    pub(crate) fn track<F: FnOnce() -> T + Send + 'static, T: Send + 'static>(
        self: &Arc<Self>,
        closure: F,
        place: impl FnOnce(Arc<dyn Tracked>) -> Result<(), Refusal>,
    ) -> Result<TaskHandle<T>, Rejected<F>> {
        let cell = Arc::new(Cell::new(Header::new(Some(self.host()), Custody::Holder), closure));
        match place(cell.clone()) {
            Ok(()) => Ok(TaskHandle(Claim::new(cell))),
            Err(refusal) => Err(refusal.of(cell.take_closure().expect("a refused job stays with its caller"))),
        }
    }

    /// Admits a task that was made elsewhere. Its handle, if it has one, now deals with this pool.
    pub(crate) fn adopt(self: &Arc<Self>, mut task: Task) -> Result<(), Rejected<Task>> {
        if let Some(header) = task.job().as_ref().and_then(Job::header) {
            header.set_host(self.host());
        }
        let patience = task.patience;
        self.admit(task.job(), patience).map_err(|refusal| refusal.of(task))
    }

    /// Takes the job out of `job`, unless it is refused.
    pub(crate) fn admit(self: &Arc<Self>, job: &mut Option<Job>, patience: Patience) -> Result<(), Refusal> {
        self.prepare(job)?;
        let caller = if Home::is_in(self.fixed().id) { Caller::Insider } else { Caller::Thread };
        let mut call = Call::new(job.take(), patience, caller);
        loop {
            match self.advance(&mut call, None) {
                Progress::Waiting(until) => park_until(until),
                Progress::Done(result) => {
                    *job = call.job;
                    return result;
                }
            }
        }
    }

    fn prepare(self: &Arc<Self>, job: &mut Option<Job>) -> Result<(), Refusal> {
        let Some(job) = job else { return Ok(()) };
        self.capture_context(job);
        if job.expires() == Stamp::NEVER { Ok(()) } else { self.need_timer() }
    }

    #[inline]
    fn stamp(&self) -> Stamp {
        if self.is_timing() { Stamp::now() } else { Stamp::UNTIMED }
    }

    /// A task that comes from another pool keeps the context that it has.
    pub(super) fn capture_context(&self, job: &mut Job) {
        if job.label.as_ref().is_some_and(|label| !label.context.is_empty()) {
            return;
        }
        for carrier in &self.fixed().carriers {
            match carrier.capture() {
                Ok(Some(context)) => job.label.get_or_insert_default().context.push(context),
                Ok(None) => {}
                Err(panic) => self.report(panic),
            }
        }
    }

    fn advance(self: &Arc<Self>, call: &mut Call, mut waiter: Option<Waiter>) -> Progress {
        loop {
            // The wait for room is not a wait in the queue.
            call.job.iter_mut().for_each(|job| job.queued_at = self.stamp());
            match self.with(|dispatch| dispatch.admit(call, &mut waiter)) {
                Step::Accepted => {}
                Step::Refused(reason) => return Progress::Done(Err(self.refusal(reason, call.launch_error.take()))),
                Step::Retry(_) if give_way() => {}
                Step::Wait(until) | Step::Retry(until) => return Progress::Waiting(until),
                Step::Launch(reservation) => {
                    call.launch_error = self.launch(reservation, |dispatch| dispatch.hand_over(call)).err();
                }
                Step::RunHere => call.job.take().into_iter().for_each(|job| self.run_as_guest(job)),
                Step::End(job, ending) => self.end_unstarted(job, ending),
                Step::Offer => return Progress::Done(self.offer(&mut call.job)),
            }
            if call.job.is_none() {
                return Progress::Done(Ok(()));
            }
        }
    }

    fn offer(self: &Arc<Self>, job: &mut Option<Job>) -> Result<(), Refusal> {
        if let Some(handler) = &self.fixed().handler {
            self.hooks().guarded(|| handler(&PoolHandle::new(Arc::clone(self)), Offer { job, pool: self }));
        }
        if job.is_none() { Ok(()) } else { Err(self.refuse(RejectReason::Saturated)) }
    }
}

/// A submission by async code. Dropping it gives up its place in the line, and its job if it still has that.
pub(crate) struct Entrant {
    pool: Arc<Shared>,
    call: Call,
}

impl Entrant {
    pub fn new(pool: &Arc<Shared>, job: Job, patience: Patience) -> Result<Self, Refusal> {
        let mut job = Some(job);
        pool.prepare(&mut job)?;
        if matches!(patience, Patience::Wait(until) if until != Stamp::NEVER) {
            pool.need_timer()?;
        }
        Ok(Self { pool: Arc::clone(pool), call: Call::new(job, patience, Caller::Future) })
    }

    pub fn poll(&mut self, waker: &Waker) -> Poll<Result<(), Refusal>> {
        match self.pool.advance(&mut self.call, Some(Waiter::Future(waker.clone()))) {
            Progress::Done(result) => Poll::Ready(result),
            Progress::Waiting(_) => Poll::Pending,
        }
    }
}

impl Drop for Entrant {
    fn drop(&mut self) {
        if self.call.is_listed() {
            self.pool.with(|dispatch| dispatch.abandon(&mut self.call));
        }
    }
}
