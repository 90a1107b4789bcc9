//! One consumer's rounds. Each is one call of `consumer_round` in `consumer.sql`.

use std::borrow::Cow;
use std::time::SystemTime;

use threadworks_connect::postgres::{CallError, Parameter, Row, Type};

use super::client::{QueueClient, only};
use crate::error::Error;
use crate::job::{Job, JobId};
use crate::store::backend::{
    Action, CLAIM_BYTES, CONSUMER_COUNTS_FOR, Claim, Position, Presence, Reply, Settlement, Want,
};
use crate::store::lease::{Answer, LeaseServer, Round};
use crate::store::time::{from_millis, to_millis};

const ROUND: &str = "CALL threadworks.consumer_round(
    $1, $2::uuid, $3, $4, $5, $6, $7, $8, $9::uuid[], $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20::uuid[],
    $21::uuid[], $22, $23, $24, $25, $26, $27, $28, $29, $30)";

pub(super) struct Lane {
    client: QueueClient,
    /// Where the next round starts to look for ready jobs, and for unplaced ones. A sweep looks everywhere.
    ready_from: Option<SystemTime>,
    all_placed_in: Option<String>,
    /// Whether the last round left as many jobs ready as it would count.
    has_backlog: bool,
}

impl Lane {
    pub fn new(client: QueueClient) -> Self {
        Self { client, ready_from: None, all_placed_in: None, has_backlog: false }
    }

    fn call(&mut self, round: &Round<'_>) -> Result<Answer, CallError> {
        let request = round.request;
        let held: Vec<String> = round.held.keys().filter(|_| round.sweeps).map(ToString::to_string).collect();
        let settled = SettlementColumns::of(round.settlements);
        // A job that is released keeps its turn, which lies before the place that the last round reached.
        let releases = round.settlements.iter().any(|settlement| matches!(settlement.action, Action::Release));
        let parameters: [Parameter<'_>; 30] = [
            (&&*self.client.queue, Type::TEXT),
            (&round.consumer.to_string(), Type::TEXT),
            (&to_millis(round.lease), Type::INT8),
            (&(round.presence == Presence::Leaving), Type::BOOL),
            (&(round.failed_rounds as i64), Type::INT8),
            (&round.follows_failure, Type::BOOL),
            (&round.sweeps, Type::BOOL),
            (&round.take_over_before, Type::TIMESTAMPTZ),
            (&held, Type::TEXT_ARRAY),
            (&!round.held.is_empty(), Type::BOOL),
            (&self.has_backlog, Type::BOOL),
            (&to_integer(round.want.count()), Type::INT4),
            (&(CLAIM_BYTES as i64), Type::INT8),
            (&(round.want == Want::Poison), Type::BOOL),
            (&to_integer(request.poison_after), Type::INT4),
            (&to_millis(request.longest_wait), Type::INT8),
            (&to_integer(request.count_up_to), Type::INT4),
            (&to_millis(request.keep_outcomes), Type::INT8),
            (&to_millis(CONSUMER_COUNTS_FOR), Type::INT8),
            (&settled.completed, Type::TEXT_ARRAY),
            (&settled.other_ids, Type::TEXT_ARRAY),
            (&settled.actions, Type::TEXT_ARRAY),
            (&settled.attempts, Type::INT4_ARRAY),
            (&settled.failures, Type::INT4_ARRAY),
            (&settled.waits, Type::INT8_ARRAY),
            (&settled.causes, Type::TEXT_ARRAY),
            (&settled.errors, Type::TEXT_ARRAY),
            (&settled.unstored_payloads, Type::TEXT_ARRAY),
            (&self.ready_from.filter(|_| !round.sweeps && !releases), Type::TIMESTAMPTZ),
            (&self.all_placed_in.as_deref().filter(|_| !round.sweeps), Type::TEXT),
        ];
        let row = only(self.client.server.call(|connection| connection.query_as_is(ROUND, &parameters))?);
        (self.ready_from, self.all_placed_in) = (row.try_get("ready_from")?, row.try_get("all_placed_in")?);
        let count = |column| row.try_get(column).map(|count: i64| count as usize);
        self.has_backlog = count("ready")? >= request.count_up_to;
        let next_due = row.try_get::<_, Option<i64>>("next_due_millis")?.map(from_millis);
        let lost = row.try_get::<_, Option<Vec<&str>>>("lost")?.unwrap_or_default();
        Ok(Answer {
            reply: Reply {
                claims: claims(&row)?,
                ready: count("ready")?,
                poison: count("poison")?,
                next_due,
                is_paused: row.try_get("is_paused")?,
            },
            lost: lost.into_iter().map(|id| JobId::from_stored(id.as_bytes())).collect(),
            clock: row.try_get("moment")?,
            needs_sweep: false,
        })
    }
}

impl LeaseServer for Lane {
    fn name(&self) -> &str {
        self.client.name()
    }

    fn run(&mut self, round: &Round<'_>) -> Result<Answer, Error> {
        self.call(round).map_err(|cause| self.client.explain(cause))
    }
}

fn claims(row: &Row) -> Result<Vec<Claim>, CallError> {
    let Some(ids) = row.try_get::<_, Option<Vec<&str>>>("ids")? else { return Ok(Vec::new()) };
    let payloads: Vec<&str> = row.try_get("payloads")?;
    let keys: Vec<Option<&str>> = row.try_get("keys")?;
    let attempts: Vec<i32> = row.try_get("earlier_attempts")?;
    let failures: Vec<i32> = row.try_get("earlier_failures")?;
    let crashes: Vec<i32> = row.try_get("crash_counts")?;
    let undecodable_for: Vec<Option<i64>> = row.try_get("undecodable_millis")?;
    let claim = |(index, id): (usize, &str)| Claim {
        job: Job {
            id: JobId::from_stored(id.as_bytes()),
            payload: payloads[index].into(),
            attempts: attempts[index].unsigned_abs(),
            failures: failures[index].unsigned_abs(),
        },
        // A job is found by its id.
        position: Some(Position::default()),
        key: keys[index].map(str::to_owned),
        held_key: None,
        crashes: crashes[index].unsigned_abs(),
        undecodable_for: undecodable_for[index].map(from_millis),
    };
    Ok(ids.into_iter().enumerate().map(claim).collect())
}

/// It stays one short of the largest, since a claim adds one to the attempts.
fn to_integer(count: impl TryInto<i32>) -> i32 {
    count.try_into().unwrap_or(i32::MAX).min(i32::MAX - 1)
}

/// The jobs that succeeded, and for each of the others an item in each of the other lists.
#[derive(Default)]
struct SettlementColumns<'a> {
    completed: Vec<String>,
    other_ids: Vec<String>,
    actions: Vec<&'static str>,
    attempts: Vec<i32>,
    failures: Vec<i32>,
    waits: Vec<i64>,
    causes: Vec<Option<&'static str>>,
    errors: Vec<Option<String>>,
    unstored_payloads: Vec<Option<Cow<'a, str>>>,
}

impl<'a> SettlementColumns<'a> {
    fn of(settlements: &[&'a Settlement]) -> Self {
        let mut columns = Self::default();
        for Settlement { claim: Claim { job, position, .. }, action } in settlements {
            if let Action::Complete = action {
                columns.completed.push(job.id.to_string());
                continue;
            }
            let death = action.death();
            columns.other_ids.push(job.id.to_string());
            columns.actions.push(action.name());
            columns.attempts.push(to_integer(job.attempts));
            columns.failures.push(to_integer(job.failures));
            columns.waits.push(to_millis(action.wait()));
            columns.causes.push(death.map(|(cause, _)| cause.as_str()));
            // PostgreSQL's text cannot hold a NUL.
            columns.errors.push(death.map(|(_, error)| error.replace('\0', "\u{FFFD}")));
            columns.unstored_payloads.push(position.is_none().then(|| job.json()));
        }
        columns
    }
}
