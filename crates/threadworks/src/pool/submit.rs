//! The submitter's side: carrying out what the dispatch decides.

use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::dispatch::{Caller, HandOver, Step, Submission, Turn, Verdict};
use super::launch::launch;
use super::nesting::{Depth, nested};
use super::timer::need_timer;
use super::{Link, Shared, guest};
use crate::sync::{Stamp, after_spinning, park_until, spin_until};
use crate::task::{
    Cancelled, Job, Refusal, RejectReason, SpanUse, Task, ThreadRole, WhenFull, has_seen_request,
    park_unless_cancelled, passing_requests_on,
};

/// Submits from a thread that may block. It takes the job out of `job`, unless that is refused.
pub(crate) fn submit(pool: &Arc<Shared>, job: &mut Option<Job>, when_full: WhenFull) -> Result<(), Refusal> {
    if try_submit(pool, job)? { Ok(()) } else { submit_under_lock(pool, job, when_full) }
}

#[inline(never)]
fn submit_under_lock(pool: &Arc<Shared>, job: &mut Option<Job>, when_full: WhenFull) -> Result<(), Refusal> {
    let caller = match ThreadRole::get() {
        ThreadRole::Worker(id) if id == pool.config.id => Caller::OwnWorker,
        ThreadRole::Auxiliary(id) if id == pool.config.id => Caller::OwnAuxiliary,
        _ => Caller::Outsider,
    };
    let mut submission = Submission::new(when_full, caller, Depth::of_this_thread(pool.config.stack_size));
    while let Some((turn, until)) = admit(pool, job, &mut submission)? {
        let can_be_cancelled = matches!(when_full, WhenFull::Batch(_));
        if wait_for_room(&turn, until, can_be_cancelled).is_err() {
            submission.when_full = WhenFull::Refuse;
        }
        if let Verdict::TryAgain(handed_back) = stop_waiting(pool, &turn) {
            *job = Some(handed_back);
        }
    }
    Ok(())
}

/// Readies the job, and submits it if the gate lets it in. Says whether it did.
#[inline(always)]
pub(crate) fn try_submit(pool: &Arc<Shared>, slot: &mut Option<Job>) -> Result<bool, Refusal> {
    let Some(job) = slot else { return Ok(true) };
    // A task that comes from another pool keeps the context that it has.
    if !job.options.as_ref().is_some_and(|options| options.has_context()) {
        pool.config.carriers.capture(job, SpanUse::Enter, |panic| pool.report(panic));
    }
    try_gate(pool, slot)
}

/// Submits the job with the context that it has, if the pool has room now.
pub(crate) fn submit_if_room(pool: &Arc<Shared>, job: &mut Option<Job>) -> Result<(), Refusal> {
    if try_gate(pool, job)? { Ok(()) } else { submit_under_lock(pool, job, WhenFull::Withdraw) }
}

#[inline(always)]
fn try_gate(pool: &Arc<Shared>, slot: &mut Option<Job>) -> Result<bool, Refusal> {
    let Some(job) = slot else { return Ok(true) };
    if job.options.as_ref().is_some_and(|options| options.has_time_limit()) {
        need_timer(pool)?;
        job.announce_timeout();
    }
    job.queued_at = pool.timings.stamp();
    let is_accepted = pool.front.try_accept(slot);
    if is_accepted {
        pool.front.wake_worker();
    }
    Ok(is_accepted)
}

/// Carries out what the dispatch decides, until the job in `slot` is accepted, refused or left in the blocked line.
fn admit(
    pool: &Arc<Shared>,
    slot: &mut Option<Job>,
    submission: &mut Submission,
) -> Result<Option<(Arc<Turn>, Stamp)>, Refusal> {
    while slot.is_some() {
        match pool.visit(|dispatch| dispatch.admit(slot, submission)) {
            Step::Accepted | Step::TryAgain => {}
            Step::Refused(reason) => return Err(pool.refusal(reason, submission.launch_error.take())),
            Step::Wait(turn, until) => return Ok(Some((turn, until))),
            Step::Launch(reservation) => {
                let has_hook = pool.hooks().on_thread_start.is_some();
                let how = if has_hook { HandOver::ThroughBacklog } else { HandOver::Direct };
                submission.launch_error = launch(pool, reservation, |dispatch| dispatch.hand_over(slot, how)).err();
            }
            // The submitter would be waiting for it if it were queued, unless it has no handle or is a clean-up.
            Step::RunHere(job, signal) if job.header().is_some() && !has_seen_request() => {
                passing_requests_on(|| signal.raise_for_good().deliver(), || nested(|| guest::run(pool, job, &signal)));
            }
            Step::RunHere(job, signal) => nested(|| guest::run(pool, job, &signal)),
            Step::End(job, ending) => nested(|| guest::end_unstarted(pool, job, ending)),
            Step::Offer(reason) => offer(pool, slot, reason)?,
        }
    }
    Ok(None)
}

/// Blocks until the job has a verdict or `until` has passed.
fn wait_for_room(turn: &Turn, until: Stamp, can_be_cancelled: bool) -> Result<(), Cancelled> {
    if spin_until(Duration::ZERO, || turn.is_over()) {
        return Ok(());
    }
    after_spinning(|| {
        if can_be_cancelled {
            return park_unless_cancelled(until, || turn.is_over());
        }
        while !turn.is_over() && !until.has_passed() {
            park_until(until);
        }
        Ok(())
    })
}

/// Takes the job out of the line, unless it has a verdict.
fn stop_waiting(pool: &Shared, turn: &Turn) -> Verdict {
    let job = if turn.is_over() { None } else { pool.visit(|dispatch| dispatch.blocked.leave(turn)) };
    let verdict = turn.finish();
    // A job that has left the line without a verdict is being dropped, for a future that will not ask why.
    job.map(Verdict::TryAgain).or(verdict).unwrap_or(Verdict::Refused(RejectReason::Saturated))
}

fn offer(pool: &Arc<Shared>, slot: &mut Option<Job>, reason: RejectReason) -> Result<(), Refusal> {
    if let (Some(handler), Some(job)) = (&pool.rejection_handler, slot.take()) {
        *slot = match Task::from_job(job, Some(Link::new(pool))) {
            Ok(task) => {
                let mut task = Some(task);
                nested(|| pool.hooks().guarded(|| handler(pool, &mut task)));
                task.and_then(Task::into_job)
            }
            Err(scoped) => Some(scoped),
        };
    }
    if slot.is_none() { Ok(()) } else { Err(pool.refuse(reason)) }
}

/// A submission by async code that the gate has not admitted. It must be polled to its end or abandoned.
pub(crate) struct WaitingSubmission {
    submission: Submission,
    /// While the job is in the blocked line.
    turn: Option<Arc<Turn>>,
}

impl WaitingSubmission {
    pub fn new(pool: &Arc<Shared>, when_full: WhenFull) -> Result<Self, Refusal> {
        if matches!(when_full, WhenFull::Wait(until) if until != Stamp::NEVER) {
            need_timer(pool)?;
        }
        Ok(Self { submission: Submission::new(when_full, Caller::Future, Depth::Shallow), turn: None })
    }

    /// It is ready once the job is accepted or refused. Acceptance wakes nobody, so the task must have `waker` too.
    pub fn poll(&mut self, pool: &Arc<Shared>, job: &mut Option<Job>, waker: &Waker) -> Poll<Result<(), Refusal>> {
        if let Some(turn) = &self.turn {
            turn.set_waker(waker.clone());
            if !turn.is_over() {
                return Poll::Pending;
            }
            let verdict = stop_waiting(pool, turn);
            self.turn = None;
            match verdict {
                Verdict::Accepted => return Poll::Ready(Ok(())),
                Verdict::Refused(reason) => return Poll::Ready(Err(pool.refusal(reason, None))),
                Verdict::TryAgain(handed_back) => *job = Some(handed_back),
            }
        }
        self.submission.depth = Depth::of_this_thread(pool.config.stack_size);
        self.submission.waker = Some(waker.clone());
        self.turn = admit(pool, job, &mut self.submission)?.map(|(turn, _)| turn);
        if self.turn.is_some() { Poll::Pending } else { Poll::Ready(Ok(())) }
    }

    /// Stops waiting, and says whether the job had been accepted. If not, it is dropped.
    pub fn abandon(&mut self, pool: &Shared) -> bool {
        self.turn.take().is_some_and(|turn| matches!(stop_waiting(pool, &turn), Verdict::Accepted))
    }
}
