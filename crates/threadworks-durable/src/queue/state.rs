//! All that is under a queue's lock, and the questions that take several of its parts to answer.

use std::sync::Arc;
use std::time::Instant;

use super::handler::Handler;
use super::outbox::Outbox;
use super::permits::{Handover, Permits, RequestNumber};
use super::poison::Isolation;
use super::prefetch::Prefetch;
use super::store_view::StoreView;
use super::unstored::Unstored;
use crate::job::Job;
use crate::store::backend::{Claim, Presence};

#[derive(Default)]
pub(super) enum Phase {
    Open(Arc<Handler>),
    /// No job starts any more, and permits that are left in the pool keep nothing of the user's alive.
    Closing,
    /// Nobody waits any more, so the dispatcher gives up on a store that fails.
    #[default]
    Closed,
}

#[derive(Default)]
pub(super) struct State {
    pub phase: Phase,
    pub permits: Permits,
    pub prefetch: Prefetch,
    pub unstored: Unstored,
    pub outbox: Outbox,
    pub store: StoreView,
    pub isolation: Isolation,
    /// While the dispatcher puts an exchange off, how many workers it expects to ask for a job.
    pub awaited_workers: Option<usize>,
}

impl State {
    pub fn is_open(&self) -> bool {
        matches!(self.phase, Phase::Open(_))
    }

    /// How many stored jobs could start now, given a worker each.
    pub fn startable(&self) -> usize {
        if self.isolation.lets_jobs_start() {
            self.prefetch.len() + self.store.claimable()
        } else {
            usize::from(self.poison_job_may_start())
        }
    }

    /// Whether the pool should be given one more permit for a stored job.
    pub fn wants_permit(&self) -> bool {
        self.is_open() && self.permits.wants_another(self.startable(), self.unstored.waiting())
    }

    pub fn poison_job_may_start(&self) -> bool {
        self.isolation.lets_poison_job_start(self.jobs_in_hand(), Instant::now())
    }

    /// Jobs that run, or that will without a claim.
    pub fn jobs_in_hand(&self) -> usize {
        self.permits.running() + self.unstored.waiting()
    }

    /// Starts a prefetched job, for a permit that has none.
    pub fn start_prefetched_job(&mut self) -> Option<Claim> {
        let claim = self.prefetch.take()?;
        self.permits.note_stored_job_started();
        Some(claim)
    }

    /// Gives prefetched jobs to the workers that wait for one.
    pub fn answer_requests(&mut self) -> Vec<Handover> {
        self.permits.answer_requests(|| self.prefetch.take())
    }

    /// Ends a worker's wait for a job, and that of all who asked earlier.
    pub fn withdraw_request(&mut self, request: RequestNumber) {
        if request != self.permits.last_request() || !self.store.needs_a_waiting_worker() {
            self.permits.refuse_requests_through(request);
        }
    }

    pub fn release_prefetched_jobs(&mut self) {
        self.outbox.release(self.prefetch.take_all());
    }

    /// Whether the exchange that the dispatcher is putting off would serve more workers if it waited a moment longer.
    pub fn awaits_more_workers(&self) -> bool {
        let is_flowing = self.is_open() && self.store.ready() > 0 && !self.prefetch.is_running_low();
        is_flowing && self.awaited_workers.is_some_and(|awaited| self.permits.asking() < awaited)
    }

    /// Whether a new job may skip the store: it overtakes no stored job, and memory has room.
    pub fn may_keep(&self, job: &Job, writes_begun: u64) -> bool {
        self.is_open()
            && self.prefetch.len() == 0
            && self.store.is_drained_after(writes_begun)
            && self.isolation.lets_jobs_start()
            && self.permits.is_below_max_running(self.unstored.waiting())
            && self.unstored.has_room_for(job)
    }

    /// Whether the end of the process now would lose a result, or be taken for a crash.
    pub fn has_unrecorded_work(&self) -> bool {
        !self.outbox.is_empty() || (self.permits.running() > 0 && self.store.presence() == Presence::Staying)
    }

    /// Takes the jobs that are not stored and do not run, to hand them back to the program.
    pub fn withdraw_unstored_jobs(&mut self) -> Vec<Job> {
        let jobs = self.outbox.withdraw(|it| it.adds_job() && !self.unstored.is_copy_of_running(&it.claim.job));
        for job in &jobs {
            self.unstored.forget(job);
        }
        jobs
    }
}
