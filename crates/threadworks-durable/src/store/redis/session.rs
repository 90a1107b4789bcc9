//! A consumer of a Redis store: a member of the stream's consumer group.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use redis::{InfoDict, ScriptInvocation};
use uuid::Uuid;

use super::link::{EXCHANGE, Link, entry_id, position};
use crate::error::Error;
use crate::job::{Job, JobId};
use crate::store::backend::{Fate, Held, Position, Reply, Request, Session, Settlement, Want};

/// Entry id, job id, payload, attempts, failures, crashes.
type Claim = (String, Vec<u8>, Vec<u8>, u32, u32, u32);
/// Claims, entries whose lease is lost, unread entries, orphans, suspects, milliseconds until a job is due.
type Answer = (Vec<Claim>, Vec<String>, usize, usize, usize, Option<u64>);

pub(super) struct RedisSession {
    link: Link,
    consumer: String,
    lease: Duration,
    held: HashMap<Position, JobId>,
    /// When leases are next renewed and expired ones sought.
    next_sweep: Instant,
    /// While Redis is away nobody can renew. After that, live consumers get one lease to do so before this one takes
    /// anything over.
    grace_until: Instant,
}

impl RedisSession {
    pub fn join(mut link: Link, lease: Duration) -> Self {
        let info = link.attempt(|connection| redis::cmd("INFO").arg("server").query::<InfoDict>(connection));
        let uptime: u64 = info.ok().and_then(|info| info.get("uptime_in_seconds")).unwrap_or(0);
        let now = Instant::now();
        // The uptime is a difference of whole seconds, so it may be up to one too high.
        let grace_until = now + lease.saturating_sub(Duration::from_secs(uptime.saturating_sub(1)));
        let consumer = format!("{}:{}", Uuid::now_v7(), lease.as_millis());
        Self { link, consumer, lease, held: HashMap::new(), next_sweep: now, grace_until }
    }

    fn call(&self, request: &Request<'_>, now: Instant) -> ScriptInvocation<'static> {
        let sweeps = now >= self.next_sweep;
        let mut call = self.link.prepare(&EXCHANGE);
        call.arg(&self.consumer);
        match request.want {
            Want::Ordinary(count) => call.arg("ordinary").arg(count),
            Want::Suspect => call.arg("suspect").arg(1),
        };
        call.arg(request.suspect_after).arg(if sweeps && now >= self.grace_until { "take-over" } else { "" });
        call.arg(request.settlements.len());
        for Settlement { held: Held { job, position, .. }, fate } in request.settlements {
            let (fate, detail, message) = match fate {
                Fate::Done => ("done", String::new(), ""),
                Fate::Again { after } => ("again", after.as_millis().to_string(), ""),
                Fate::Dead { cause, error } => ("dead", cause.to_string(), error.as_str()),
            };
            let payload: &[u8] = if position.is_some() { &[] } else { &job.payload };
            call.arg(position.map(entry_id).unwrap_or_default()).arg(fate).arg(job.id.to_string());
            call.arg(job.attempts).arg(job.failures).arg(payload).arg(detail).arg(message);
        }
        let renewals: Vec<String> = self.held.keys().filter(|_| sweeps).copied().map(entry_id).collect();
        call.arg(renewals.len()).arg(renewals);
        call
    }
}

impl Session for RedisSession {
    fn exchange(&mut self, request: &Request<'_>) -> Result<Reply, Error> {
        for position in request.settlements.iter().filter_map(|settlement| settlement.held.position) {
            self.held.remove(&position);
        }
        let started = Instant::now();
        let call = self.call(request, started);
        // Never repeated here: after a lost connection the call must be made again with the grace in force.
        let answer = self.link.attempt(|connection| call.invoke::<Answer>(connection));
        if answer.is_err() || started.elapsed() > self.lease / 2 || self.link.connected_at() >= Some(started) {
            self.grace_until = Instant::now() + self.lease;
        }
        let (claims, lost, unread, orphans, suspects, next_due) =
            answer.map_err(|cause| self.link.address.translate(&cause))?;
        if started >= self.next_sweep && orphans + suspects == 0 {
            self.next_sweep = started + self.heartbeat();
        }

        for entry in lost {
            if let Some(id) = self.held.remove(&position(&entry)?) {
                log::warn!("the lease on job {id} in {} ran out, so it may run twice", self.link.address.name);
            }
        }
        let mut claimed = Vec::with_capacity(claims.len());
        for (entry, id, payload, attempts, failures, crashes) in claims {
            let (position, id) = (position(&entry)?, JobId::from_stored(&id));
            self.held.insert(position, id);
            claimed.push(Held { job: Job { id, payload, attempts, failures }, position: Some(position), crashes });
        }
        Ok(Reply { claimed, ready: unread + orphans, suspects, next_due: next_due.map(Duration::from_millis) })
    }

    fn heartbeat(&self) -> Duration {
        (self.lease / 6).min(Duration::from_secs(1))
    }
}
