//! A consumer's round, as a member of the stream's consumer group. Each is one call of `exchange.lua`.

use std::time::Duration;

use redis::ScriptInvocation;

use super::client::{EXCHANGE, QueueClient, entry_id, position};
use crate::error::Error;
use crate::job::{Job, JobId};
use crate::store::backend::{Action, CLAIM_BYTES, CONSUMER_COUNTS_FOR, Claim, Presence, Reply, Settlement, Want};
use crate::store::lease::{Answer, LeaseServer, Round};
use crate::store::time::{from_stamp, to_millis, to_stamp};

/// Entry id, job id, payload, attempts, failures, crashes, milliseconds for which it has been undecodable, key, held
/// key.
type ClaimedEntry = (String, Vec<u8>, Vec<u8>, u32, u32, u32, Option<u64>, Option<String>, Option<String>);
/// Claims, entries whose lease is lost, unread entries, orphans, poison jobs, milliseconds until a job is due, the
/// time, and whether the queue is paused.
type Returned = (Vec<ClaimedEntry>, Vec<String>, usize, usize, usize, Option<u64>, i64, bool);

impl LeaseServer for QueueClient {
    fn name(&self) -> &str {
        self.name()
    }

    fn run(&mut self, round: &Round<'_>) -> Result<Answer, Error> {
        let mut call = self.prepare(&EXCHANGE, round.consumer);
        write_arguments(&mut call, round);
        let (entries, lost, unread, orphans, poison, next_due, now, is_paused): Returned = self.call(&call)?;
        let next_due = next_due.map(Duration::from_millis);
        let claims = entries.into_iter().map(claim).collect::<Result<_, _>>()?;
        let lost = round.held.iter().filter(|(_, position)| !lost.is_empty() && lost.contains(&entry_id(**position)));
        Ok(Answer {
            reply: Reply { claims, ready: unread + orphans, poison, next_due, is_paused },
            lost: lost.map(|(job, _)| *job).collect(),
            clock: from_stamp(now),
            needs_sweep: orphans + poison > 0,
        })
    }
}

fn claim(
    (entry, id, payload, attempts, failures, crashes, undecodable_for, key, held_key): ClaimedEntry,
) -> Result<Claim, Error> {
    let job = Job { id: JobId::from_stored(&id), payload, attempts, failures };
    let undecodable_for = undecodable_for.map(Duration::from_millis);
    Ok(Claim { job, position: Some(position(&entry)?), key, held_key, crashes, undecodable_for })
}

fn consumer_name(round: &Round<'_>, presence: Presence) -> String {
    let mark = if presence == Presence::Leaving { ":leaving" } else { "" };
    format!("{}{mark}:{}", round.consumer, round.lease.as_millis())
}

/// In the order in which the script reads them.
fn write_arguments(call: &mut ScriptInvocation<'_>, round: &Round<'_>) {
    call.arg(consumer_name(round, round.presence)).arg(consumer_name(round, Presence::Staying));
    call.arg(round.failed_rounds).arg(if round.follows_failure { "follows-failure" } else { "" });
    call.arg(if round.want == Want::Poison { "poison" } else { "ordinary" }).arg(round.want.count()).arg(CLAIM_BYTES);
    call.arg(round.request.poison_after).arg(round.request.longest_wait.as_millis());
    call.arg(to_millis(round.request.keep_outcomes)).arg(to_millis(CONSUMER_COUNTS_FOR));
    call.arg(if round.sweeps { "sweep" } else { "" });
    call.arg(round.take_over_before.map(|time| to_stamp(time).to_string()).unwrap_or_default());

    let is_plain_success = |Settlement { claim, action }: &Settlement| {
        matches!(action, Action::Complete)
            && claim.position.is_some()
            && claim.key.is_none()
            && claim.held_key.is_none()
    };
    let (plain_successes, others): (Vec<&Settlement>, Vec<_>) =
        round.settlements.iter().partition(|it| is_plain_success(it));
    call.arg(plain_successes.len()).arg(others.len());
    for Settlement { claim, .. } in plain_successes {
        call.arg(claim.position.map(entry_id)).arg(claim.job.id.to_string());
    }
    for Settlement { claim: Claim { job, position, .. }, action } in others {
        let (cause, message) = action.death().map_or(("", ""), |(cause, error)| (cause.as_str(), error));
        let payload: &[u8] = if position.is_some() { &[] } else { &job.payload };
        call.arg(position.map(entry_id).unwrap_or_default()).arg(job.id.to_string());
        call.arg(job.attempts).arg(job.failures).arg(payload);
        call.arg(action.name()).arg(to_millis(action.wait())).arg(cause).arg(message);
    }
    let renewals: Vec<String> = round.held.values().filter(|_| round.sweeps).copied().map(entry_id).collect();
    call.arg(renewals.len()).arg(renewals);
}
