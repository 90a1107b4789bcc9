//! The task that the pool runs: the right to start one job.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use oneshot::RecvTimeoutError;
use threadworks::{RunState, job_queues};

use super::handler::Handler;
use super::shared::Shared;
use super::state::{Phase, State};
use super::store_view::LONGEST_WAIT_FOR_JOB;
use super::tasks::TaskNumber;
use super::unstored::{Owner, Ticket};
use crate::job::Job;
use crate::store::backend::{Action, Claim, Settlement};

thread_local! {
    static IN_HANDLER_OF: Cell<*const Shared> = const { Cell::new(std::ptr::null()) };
}

/// Whether this thread is inside this queue's handler, and so cannot wait for its jobs.
pub(super) fn is_in_handler(shared: &Shared) -> bool {
    std::ptr::eq(IN_HANDLER_OF.get(), shared)
}

/// Which job a permit may start.
///
/// The pool runs a task in the context of its submitter. So a permit that a producer submits starts that producer's
/// job and no other, and stored jobs start only under permits that carry nobody's context.
#[derive(Clone, Copy)]
enum Target {
    /// Whichever the store gives.
    Stored,
    Unstored(Ticket),
}

pub(super) struct Permit {
    shared: Arc<Shared>,
    pub number: TaskNumber,
    /// `None` once the permit has its job.
    target: Option<Target>,
}

impl Permit {
    pub fn for_stored_job(shared: &Arc<Shared>, state: &mut State) -> Self {
        state.permits.note_offered();
        Self::new(shared, Target::Stored)
    }

    fn new(shared: &Arc<Shared>, target: Target) -> Self {
        Self { shared: Arc::clone(shared), number: shared.tasks.add(), target: Some(target) }
    }

    pub fn run(mut self) {
        let shared = Arc::clone(&self.shared);
        // Replicas offer permits for the same job, and the rate is for the one that gets it.
        let Some((mut claim, handler)) = self.find_job() else { return job_queues::refund_start(&shared.pool) };
        // Until the handler runs, the permit for a stored job is in nobody's context.
        let submit = matches!(self.target.take(), Some(Target::Stored)).then(|| shared.task().prepare());
        let (outer, began) = (IN_HANDLER_OF.replace(Arc::as_ptr(&shared)), Instant::now());
        let (action, panic) = handler.run(&mut claim, &shared.pool, &|| shared.is_ending());
        // Before the job is counted as ended, so that a finished shutdown leaves no capture alive.
        drop(handler);
        IN_HANDLER_OF.set(outer);

        let may_have_successor = submit.is_some() && shared.pool.state() == RunState::Running;
        let successor = self.finish(Settlement { claim, action }, began.elapsed(), may_have_successor);
        // A pool that is full drops the successor, which leaves the wait for room to the feeder.
        if let (Some(submit), Some(permit @ Self { number, .. })) = (submit, successor)
            && let Some(handle) = submit(move || permit.run())
        {
            shared.tasks.set_handle(number, handle);
        }
        // The job is safe, and the task's handle is gone. The pool now reports the panic as it does any other.
        if let Some(panic) = panic {
            std::panic::resume_unwind(panic);
        }
    }

    /// On success the job is counted as running.
    fn find_job(&self) -> Option<(Claim, Arc<Handler>)> {
        let pool_state = self.shared.pool.state();
        let mut state = self.shared.state.lock();
        let handler = match &state.phase {
            Phase::Open(handler) if pool_state < RunState::Stop => Arc::clone(handler),
            _ => return None,
        };
        if let Target::Unstored(ticket) = self.target? {
            let job = state.unstored.start(ticket)?;
            state.permits.note_unstored_job_started();
            return Some((Claim::unstored(job), handler));
        }
        // A pool that is shutting down finishes what was promised to it, but the backlog was not.
        if pool_state != RunState::Running || state.startable() == 0 {
            return None;
        }
        if let Some(claim) = state.start_prefetched_job() {
            return Some((claim, handler));
        }
        let (request, answer) = state.permits.ask_for_job();
        self.shared.wake_dispatcher_unless_it_awaits_more(&state);
        drop(state);
        let claim = match answer.recv_timeout(LONGEST_WAIT_FOR_JOB) {
            Err(RecvTimeoutError::Timeout) => {
                self.shared.state.lock().withdraw_request(request);
                // This returns at once, unless a job is on its way or the request must stand.
                answer.recv().ok()
            }
            answered => answered.ok(),
        };
        Some((claim?, handler))
    }

    /// Gives the permit that is to take this one's place, if one is wanted.
    fn finish(self, settlement: Settlement, run_time: Duration, may_have_successor: bool) -> Option<Self> {
        let (shared, job) = (&self.shared, &settlement.claim.job);
        let mut state = shared.state.lock();
        state.permits.note_job_ended(run_time);
        state.isolation.job_ended(job.id);
        if settlement.claim.position.is_some() {
            state.outbox.push(settlement);
        } else if state.unstored.finish(job.id) == Owner::Worker {
            match settlement.action {
                Action::Complete if !shared.keeps_outcomes => state.unstored.forget(job),
                _ => state.outbox.push(settlement),
            }
        }
        if state.outbox.has_waiting() || !state.is_open() {
            shared.wake_dispatcher_unless_it_awaits_more(&state);
        }
        let successor = (may_have_successor && state.wants_permit()).then(|| Self::for_stored_job(shared, &mut state));
        if state.wants_permit() {
            shared.wake_feeder.notify_one();
        }
        shared.progress.notify_all();
        successor
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let shared = &self.shared;
        shared.tasks.remove(self.number);
        let Some(target) = self.target else { return };
        let mut state = shared.state.lock();
        match target {
            Target::Stored => state.permits.note_ended_without_job(),
            Target::Unstored(ticket) => {
                let evicted = state.unstored.take_waiting(ticket);
                shared.store(&mut state, evicted);
            }
        }
        shared.wake_feeder_if_needed(&state);
    }
}

/// Spill mode's short cut: keeps the job in memory if the pool takes a permit for it now, or else returns it.
pub(super) fn bypass_store(shared: &Arc<Shared>, job: Job, writes_begun: u64) -> Option<Job> {
    let mut state = shared.state.lock();
    if !state.may_keep(&job, writes_begun) {
        return Some(job);
    }
    let ticket = state.unstored.keep(job);
    drop(state);
    let permit = Permit::new(shared, Target::Unstored(ticket));
    let number = permit.number;
    match shared.task().try_submit(move || permit.run()) {
        Ok(handle) => {
            shared.tasks.set_handle(number, handle);
            None
        }
        // The refused permit outlives this. Dropped earlier, it would store the job with nobody waiting for the result.
        Err(_refused) => {
            let mut state = shared.state.lock();
            let job = state.unstored.take_waiting(ticket)?;
            state.unstored.forget(&job);
            Some(job)
        }
    }
}
