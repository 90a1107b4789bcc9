//! What a queue knows of its store, as of the last exchange.

use std::time::{Duration, Instant};

use crate::error::Error;
use crate::store::backend::{Presence, Reply, Want};

/// The longest that a worker waits for the store to bring it a job. The pool has other work, which a slow store must
/// not hold up. A job that comes later waits for the next worker.
pub(super) const LONGEST_WAIT_FOR_JOB: Duration = Duration::from_secs(1);

/// How the last exchange that asked for jobs has fared.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum LastClaim {
    #[default]
    Succeeded,
    /// The store may have given jobs unseen.
    InDoubt,
    /// It failed, and a later exchange has released whatever it claimed.
    Failed,
}

#[derive(Clone, Copy)]
struct Exchange {
    began: Instant,
    want: Want,
    presence: Presence,
    writes_ended: u64,
}

#[derive(Default)]
pub(super) struct StoreView {
    /// Stored jobs that could start.
    ready: usize,
    is_paused: bool,
    /// Jobs have been added since the last exchange began. A worker may ask for one with no look at the store first.
    heard_of_jobs: bool,
    /// An exchange is needed even if no worker waits for one.
    is_stale: bool,
    /// How many of this process's writes had ended before the last exchange; `None` before the first.
    writes_seen: Option<u64>,
    /// What the store last recorded about this consumer.
    presence: Presence,
    /// Why the last exchange failed.
    outage: Option<Error>,
    last_claim: LastClaim,
    /// Claims have waited for a worker in vain, and none has come quickly since.
    wastes_claims: bool,
    under_way: Option<Exchange>,
}

impl StoreView {
    pub fn ready(&self) -> usize {
        self.ready
    }

    /// For how many workers it is worth asking the store for a job.
    pub fn claimable(&self) -> usize {
        let jobs = self.ready + usize::from(self.heard_of_jobs);
        let is_slow = self.under_way.is_some_and(|it| it.began.elapsed() >= LONGEST_WAIT_FOR_JOB);
        if self.is_paused || self.outage.is_some() || is_slow {
            0
        } else if self.last_claim == LastClaim::Succeeded {
            jobs
        } else {
            jobs.min(1)
        }
    }

    pub fn is_paused(&self) -> bool {
        self.is_paused
    }

    /// Whether the store is known to be running and to have no job ready, although this process has begun this many
    /// writes.
    pub fn is_drained_after(&self, writes_begun: u64) -> bool {
        !self.is_paused && self.ready == 0 && self.writes_seen == Some(writes_begun)
    }

    pub fn note_jobs_added(&mut self) {
        self.heard_of_jobs = true;
    }

    pub fn mark_stale(&mut self) {
        self.is_stale = true;
    }

    pub fn is_stale(&self) -> bool {
        self.is_stale
    }

    pub fn outage(&self) -> Option<&Error> {
        self.outage.as_ref()
    }

    pub fn presence(&self) -> Presence {
        self.presence
    }

    /// Whether the store may count jobs as this consumer's that it does not know of.
    pub fn may_have_unseen_claims(&self) -> bool {
        self.last_claim == LastClaim::InDoubt || self.under_way.is_some_and(|exchange| exchange.want != Want::NOTHING)
    }

    pub fn note_wasted_claims(&mut self) {
        self.wastes_claims = true;
    }

    /// Whether one worker must wait for as long as the claim takes. A poison job may start only at its moment, and on a
    /// busy pool a late job would be released again before any worker came for it.
    pub fn needs_a_waiting_worker(&self) -> bool {
        self.wastes_claims || self.under_way.is_some_and(|exchange| exchange.want == Want::Poison)
    }

    pub fn begin_exchange(&mut self, want: Want, presence: Presence, writes_ended: u64, began: Instant) {
        self.under_way = Some(Exchange { began, want, presence, writes_ended });
        (self.is_stale, self.heard_of_jobs) = (false, false);
    }

    /// An exchange that has failed reads as a store with no job ready.
    pub fn end_exchange(&mut self, reply: Result<&Reply, &Error>) {
        let Some(exchange) = self.under_way.take() else { return };
        (self.ready, self.outage) = (reply.map_or(0, |reply| reply.ready), reply.err().cloned());
        self.writes_seen = Some(exchange.writes_ended);
        if let Ok(reply) = reply {
            (self.presence, self.is_paused) = (exchange.presence, reply.is_paused);
        }
        let claims = exchange.want != Want::NOTHING;
        if reply.is_err() || (claims && exchange.began.elapsed() < LONGEST_WAIT_FOR_JOB) {
            self.wastes_claims = false;
        }
        self.last_claim = match (claims, reply.is_ok(), self.last_claim) {
            (true, true, _) => LastClaim::Succeeded,
            (true, false, _) => LastClaim::InDoubt,
            (false, true, LastClaim::InDoubt) => LastClaim::Failed,
            (false, _, unchanged) => unchanged,
        };
    }
}
