//! A consumer of a server, which holds its jobs on a lease and takes over only those of the dead.

use std::collections::HashMap;
use std::time::{Duration, Instant, SystemTime};

use uuid::Uuid;

use super::backend::{Position, Presence, Reply, Request, STORE_TIMEOUT, Session, Settlement, Want};
use crate::error::Error;
use crate::job::JobId;

const LONGEST_HEARTBEAT: Duration = Duration::from_secs(1);

/// A server that runs a consumer's round as one atomic step.
pub(super) trait LeaseServer: Send {
    fn name(&self) -> &str;

    /// It never sends a round twice: after a failure a round must be made anew, and say that it follows one.
    fn run(&mut self, round: &Round<'_>) -> Result<Answer, Error>;
}

pub(super) struct Round<'a> {
    pub consumer: Uuid,
    pub lease: Duration,
    pub presence: Presence,
    /// The server refuses a round that arrives after one which knows of more failures.
    pub failed_rounds: u64,
    /// The last round may have claimed jobs unseen, so the server releases what is this consumer's and is not `held`.
    pub follows_failure: bool,
    /// Whether the round renews and checks `held`, and looks at all of the queue.
    pub sweeps: bool,
    /// Jobs whose lease ran out before this time on the server's clock are taken over.
    pub take_over_before: Option<SystemTime>,
    pub held: &'a HashMap<JobId, Position>,
    /// These two stand in place of the request's own.
    pub settlements: &'a [&'a Settlement],
    pub want: Want,
    pub request: &'a Request<'a>,
}

pub(super) struct Answer {
    pub reply: Reply,
    /// Those of `held` that are no longer this consumer's.
    pub lost: Vec<JobId>,
    pub clock: SystemTime,
    /// Whether there are jobs that only a sweep can claim.
    pub needs_sweep: bool,
}

/// A round that succeeded. The server's clock read `clock` at some moment from `began` to `ended`.
#[derive(Clone, Copy)]
struct Contact {
    began: Instant,
    ended: Instant,
    clock: SystemTime,
}

pub(super) struct LeaseHolder<S> {
    server: S,
    id: Uuid,
    length: Duration,
    /// Once `Leaving`, it stays so, since the server may have been told.
    presence: Presence,
    held: HashMap<JobId, Position>,
    failed_rounds: u64,
    follows_failure: bool,
    last_contact: Option<Contact>,
    next_sweep: Instant,
    /// Until then nothing is taken over, since live consumers may not have had the chance to renew.
    grace_until: Instant,
}

impl<S: LeaseServer> LeaseHolder<S> {
    pub fn new(server: S, length: Duration) -> Self {
        let now = Instant::now();
        Self {
            server,
            id: Uuid::now_v7(),
            length,
            presence: Presence::Staying,
            held: HashMap::new(),
            failed_rounds: 0,
            follows_failure: false,
            last_contact: None,
            next_sweep: now,
            grace_until: now,
        }
    }

    /// A part of an exchange: `settlements` and `want` stand in place of the request's own.
    pub fn exchange_part(
        &mut self,
        request: &Request<'_>,
        settlements: &[&Settlement],
        want: Want,
    ) -> Result<Reply, Error> {
        for settlement in settlements {
            self.held.remove(&settlement.claim.job.id);
        }
        let began = Instant::now();
        let mut reply = self.round(request, settlements, want)?;
        // A reply that took much of the lease may bring jobs that another consumer has by now.
        if !reply.claims.is_empty() && began.elapsed() > self.length / 2 {
            self.round(request, &[], Want::NOTHING).inspect_err(|_| self.take_reply_as_lost(&reply))?;
            reply.claims.retain(|claim| self.held.contains_key(&claim.job.id));
        }
        Ok(reply)
    }

    /// Has the next round give back what this reply claimed.
    pub fn take_reply_as_lost(&mut self, reply: &Reply) {
        for claim in &reply.claims {
            self.held.remove(&claim.job.id);
        }
        self.note_failure();
    }

    #[cfg(feature = "postgres")]
    pub fn may_hold_unseen_claims(&self) -> bool {
        self.follows_failure
    }

    fn note_failure(&mut self) {
        self.follows_failure = true;
        self.failed_rounds += 1;
    }

    fn round(&mut self, request: &Request<'_>, settlements: &[&Settlement], want: Want) -> Result<Reply, Error> {
        if request.presence == Presence::Leaving {
            self.presence = Presence::Leaving;
        }
        let began = Instant::now();
        let sweeps = self.follows_failure || began >= self.next_sweep;
        let round = Round {
            consumer: self.id,
            lease: self.length,
            presence: self.presence,
            failed_rounds: self.failed_rounds,
            follows_failure: self.follows_failure,
            sweeps,
            take_over_before: self.takeover_time(began).filter(|_| sweeps),
            held: &self.held,
            settlements,
            want,
            request,
        };
        let Answer { reply, lost, clock, needs_sweep } =
            self.server.run(&round).inspect_err(|_| self.note_failure())?;
        self.note_contact(Contact { began, ended: Instant::now(), clock });
        if needs_sweep {
            self.next_sweep = began;
        } else if began >= self.next_sweep {
            self.next_sweep = began + self.heartbeat();
        }
        for job in lost {
            self.held.remove(&job);
            let store = self.server.name();
            tracing::warn!(%store, %job, "the lease on job {job} in {store} ran out, so it may run twice");
        }
        self.held.extend(reply.claims.iter().map(|claim| (claim.job.id, claim.position.unwrap_or_default())));
        Ok(reply)
    }

    /// The least that the server's clock reads `now` unless it was set back, if jobs may be taken over. By this time,
    /// and not by the clock itself, a step forward ends no lease in the round that first meets it.
    fn takeover_time(&self, now: Instant) -> Option<SystemTime> {
        let last = self.last_contact?;
        (now >= self.grace_until && !self.was_away(last, now)).then(|| last.clock + (now - last.ended))
    }

    /// A connection that merely broke does not count, or a bad network would put off every takeover for good.
    fn was_away(&self, last: Contact, now: Instant) -> bool {
        now - last.began > self.length / 2
    }

    fn note_contact(&mut self, contact: Contact) {
        let grace = match self.last_contact.replace(contact) {
            // The server may have been away until just now, and live consumers may still wait for their last call to
            // fail.
            None => self.length.min(STORE_TIMEOUT + LONGEST_HEARTBEAT),
            Some(last) if contact.clock > last.clock + (contact.ended - last.began) + self.heartbeat() => {
                // The clock has stepped forward, and has made every lease look older than it is.
                self.length.max(2 * LONGEST_HEARTBEAT)
            }
            Some(last) if self.was_away(last, contact.began) => self.length,
            Some(_) => Duration::ZERO,
        };
        self.grace_until = self.grace_until.max(contact.ended + grace);
        self.follows_failure = false;
    }
}

impl<S: LeaseServer> Session for LeaseHolder<S> {
    fn exchange(&mut self, request: &Request<'_>) -> Result<Reply, Error> {
        self.exchange_part(request, &request.settlements.iter().collect::<Vec<_>>(), request.want)
    }

    fn heartbeat(&self) -> Duration {
        (self.length / 6).min(LONGEST_HEARTBEAT)
    }
}
