//! The shared store: a Redis stream with one consumer group. Each operation is one Lua script, and so atomic.
//!
//! # Keys
//!
//! Every key starts with `threadworks:{NAME}:`. Times are milliseconds since 1970.
//!
//! - `meta` (hash): `format`, which is `threadworks-durable`, and `version`. It may also have `paused`, `resumed_at`,
//!   `consumer_seen_at` and `keep_outcomes`, and during a migration `migration_step` and `migration_place`.
//! - `ready` (stream): waiting and running jobs. The fields are `id`, `stored_at`, `attempts` (runs begun), `failures`
//!   (errors, panics and timeouts) and `payload`, and optionally `key`, `held_key` and `undecodable_since`.
//! - `delayed` (stream): jobs in a delay or a backoff, with the same fields.
//! - `due` (sorted set): the entry ids of `delayed`, by due time.
//! - `backoffs` (sorted set): the members of `due` that are backoffs.
//! - `behind` (stream): jobs behind another job of their key, with the same fields and optionally `due_at`.
//! - `lines` (sorted set): for each entry of `behind`, `LENGTH:KEY` and the entry id, padded so that they sort.
//! - `heads` (hash): the keys that have a job. For a recurring job's key, the value is `waiting` or `running`.
//! - `released` (sorted set): the entries of `ready` that were given back and keep their place.
//! - `earlier-runs` (hash): the runs that those entries do not count.
//! - `late-successes` (sorted set): the ids of jobs that succeeded after their lease was lost, kept for 7 days.
//! - `unique` (hash): each unique key's job id and expiry. A job's `held_key` has no expiry, and ends with the job.
//! - `unique-until` (sorted set): the unique keys by expiry.
//! - `unique-of` (hash): each job's unique key.
//! - `outcome:ID` (hash): a job's `status` and `expires_at`. The key expires at that time.
//! - `ticks` (hash): each schedule's last tick.
//! - `schedules` (hash): since when each schedule has been in use.
//! - `adopted` (hash): each recurring job's schedule.
//! - `ids` (hash): each job's entry, by job id. It is built on demand and may be deleted.
//! - `ages` (sorted set): the ids of jobs that were postponed or requeued, by `stored_at`.
//! - `dead` (stream): dead letters. The fields are `id`, `attempts`, `cause`, `error` and `payload`, and optionally
//!   `key` and `held_key`. The entry id is the time of death.
//! - `dead-ids` (hash): each dead letter's entry, by job id.
//! - `receipt:UUID` (hash): a producer's last `batch` and its `outcomes`, or a consumer's `failed_rounds` and the last
//!   job that it `added`. It makes a resent call idempotent, and is kept for 60 s.
//!
//! # Consumers
//!
//! The consumer group of `ready` is `consumers`. A consumer's name is `UUID:LEASE_IN_MS`, or `UUID:leaving:LEASE_IN_MS`
//! once it is shutting down. A running job is a pending entry. Its idle time is measured against the lease, and each
//! delivery after the first counts as a crash.

mod client;
mod durability;
mod round;
mod server;

use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use client::{
    ADOPT_SCHEDULE, APPEND, CHECK_PERMISSIONS, DEAD_LETTERS, DISPOSE, FIND, IS_UP_TO_DATE, JOBS, MIGRATE, NOW,
    QueueClient, SET_PAUSED, STATS, entry_id, position,
};
use redis::{FromRedisValue, Script, ScriptInvocation, ToRedisArgs};
use server::Server;
use uuid::Uuid;

use super::backend::{
    Backend, CLOCK_WAS_WRONG, CONSUMER_COUNTS_FOR, Disposal, IfMissing, Letters, Listener, Position, Room, Session,
    missing,
};
use super::lease::LeaseHolder;
use super::records::{DeadLetter, DeathCause, JobStatus, Reading, StoreStats, StoredJob};
use super::time::{from_stamp, to_millis, to_stamp};
use crate::error::Error;
use crate::job::{Added, Due, JobId, JobOptions, NewJob, Once};

const NO_ARGUMENTS: &[&str] = &[];

/// Backlog, running, delayed and dead letters; in milliseconds the oldest age, the oldest due age and the time of the
/// last death; whether it is paused; milliseconds since the resume; and whether it has a consumer, if that is known.
type Counts = (u64, u64, u64, u64, u64, Option<u64>, Option<i64>, bool, Option<u64>, Option<bool>);
/// Entry id, job id, payload, attempts, cause, error.
type Letter = (String, Vec<u8>, Vec<u8>, u32, String, String);
/// Id, payload, attempts, key, and the times at which it was stored and is due.
type Listed = (Vec<u8>, Vec<u8>, u32, Option<String>, i64, Option<i64>);

pub(super) struct Redis {
    server: Arc<Server>,
    /// Names the receipt in which this writer's last batch is noted.
    id: Uuid,
    appends: QueueClient,
    queries: QueueClient,
}

impl Redis {
    fn new(server: &Arc<Server>, queue: &str) -> Self {
        let [appends, queries] = [&server.appends, &server.queries].map(|client| QueueClient::new(client, queue));
        Self { server: Arc::clone(server), id: Uuid::now_v7(), appends, queries }
    }

    pub fn open(url: &str, if_missing: IfMissing) -> Result<Self, Error> {
        let server = Arc::new(Server::at(url)?);
        let store = Self::new(&server, server.parameters.required_queue()?);
        // A server that wants a password says so only to a short command, and hangs up on a long one.
        let greeting = server.queries.call(|connection| redis::cmd("TIME").exec(connection));
        greeting.map_err(|cause| store.queries.explain(cause))?;
        match if_missing {
            IfMissing::Create => store.query::<()>(&CHECK_PERMISSIONS, NO_ARGUMENTS)?,
            IfMissing::Fail if store.counts()?.is_some() => {}
            IfMissing::Fail => return Err(missing(store.name())),
        }
        Ok(store)
    }

    /// `None` if the URL names a queue.
    pub fn all_queues(url: &str) -> Result<Option<Vec<Box<dyn Backend>>>, Error> {
        let server = Arc::new(Server::at(url)?);
        if server.parameters.queue.is_some() {
            return Ok(None);
        }
        Ok(Some(server.queue_names()?.iter().map(|name| Box::new(Self::new(&server, name)) as _).collect()))
    }

    /// `None` if there is no such queue.
    fn counts(&self) -> Result<Option<Counts>, Error> {
        self.query(&STATS, to_millis(CONSUMER_COUNTS_FOR))
    }

    fn letters(&self, arguments: impl ToRedisArgs) -> Result<Vec<(Position, DeadLetter)>, Error> {
        let read = |(entry, id, payload, attempts, cause, error): Letter| {
            let position = position(&entry)?;
            let letter = DeadLetter {
                id: JobId::from_stored(&id),
                payload: String::from_utf8_lossy(&payload).into_owned(),
                attempts,
                cause: DeathCause::from_stored(&cause),
                error,
                died_at: SystemTime::UNIX_EPOCH + Duration::from_millis(position.0),
            };
            Ok((position, letter))
        };
        self.query::<Vec<Letter>>(&DEAD_LETTERS, arguments)?.into_iter().map(read).collect()
    }

    fn query<T: FromRedisValue>(&self, script: &'static Script, arguments: impl ToRedisArgs) -> Result<T, Error> {
        self.queries.call_or_repeat(self.queries.prepare(script, self.id).arg(arguments))
    }

    /// The status that a job had before `action`. No call is sent twice, since a second cancel would find nothing.
    fn find(&self, id: JobId, action: impl ToRedisArgs) -> Result<Option<JobStatus>, Error> {
        let mut call = self.queries.prepare(&FIND, self.id);
        call.arg(id.to_string()).arg(action);
        loop {
            let answer: String = self.queries.call(&call)?;
            if answer != "again" {
                return Ok(JobStatus::from_stored(&answer));
            }
        }
    }
}

/// Writes a job's options as `append.lua` reads them.
fn add_options(call: &mut ScriptInvocation<'_>, JobOptions { due, once, key }: &JobOptions) {
    match due {
        Some(Due::After(delay)) => call.arg(("delay", to_millis(*delay))),
        Some(Due::At(time)) => call.arg(("at", to_stamp(*time))),
        None => call,
    };
    match once {
        Some(Once::Unique { key, window: Some(window) }) => call.arg(("unique", key, "window", to_millis(*window))),
        Some(Once::Unique { key, window: None }) => call.arg(("unique", key, "held_key", key)),
        Some(Once::Tick { name, at }) => {
            call.arg(("schedule", name, "tick", to_stamp(*at), "clock_was_wrong", to_millis(CLOCK_WAS_WRONG)))
        }
        None => call,
    };
    call.arg(key.as_ref().map(|key| ("key", key))).arg("");
}

impl Backend for Redis {
    fn name(&self) -> &str {
        self.queries.name()
    }

    fn queue(&self) -> Option<&str> {
        Some(&self.queries.queue)
    }

    fn sibling(&self, queue: &str) -> Result<Box<dyn Backend>, Error> {
        Ok(Box::new(Self::new(&self.server, queue)))
    }

    fn migrate(&self) -> Result<(), Error> {
        while !self.query(&IS_UP_TO_DATE, NO_ARGUMENTS)? {
            self.query::<()>(&MIGRATE, NO_ARGUMENTS)?;
        }
        Ok(())
    }

    fn check_durability(&self) -> Result<(), Error> {
        let weak = durability::weak_settings(&self.queries)?;
        if weak.is_empty() { Ok(()) } else { self.server.parameters.refuse_loss(self.name(), &weak.join(", and ")) }
    }

    fn append(&self, jobs: &[NewJob], room: Room) -> Result<Vec<Result<Added, Error>>, Error> {
        let mut call = self.appends.prepare(&APPEND, self.id);
        call.arg(Uuid::now_v7().to_string()).arg(room.max_jobs).arg(room.least_for(jobs.len())).arg(jobs.len());
        for NewJob { job, options } in jobs {
            add_options(call.arg(job.id.to_string()).arg(&job.payload), options);
        }
        let words: Vec<String> = self.appends.call_or_repeat(&call)?;
        Ok(jobs.iter().zip(&words).map(|(new, word)| room.read_outcome(new, word, self.name())).collect())
    }

    fn session(&self, lease: Duration, _: Weak<dyn Listener>) -> Result<Box<dyn Session>, Error> {
        Ok(Box::new(LeaseHolder::new(self.queries.another(), lease)))
    }

    fn status(&self, id: JobId) -> Result<Option<JobStatus>, Error> {
        self.find(id, "status")
    }

    fn cancel(&self, id: JobId, keep_outcome: Duration) -> Result<bool, Error> {
        let before = self.find(id, ("cancel", to_millis(keep_outcome)))?;
        Ok(matches!(before, Some(JobStatus::Waiting | JobStatus::Delayed)))
    }

    fn set_paused(&self, is_paused: bool) -> Result<(), Error> {
        self.query(&SET_PAUSED, if is_paused { "pause" } else { "resume" })
    }

    fn jobs(&self, status: JobStatus, limit: usize) -> Result<Vec<StoredJob>, Error> {
        let read = |(id, payload, attempts, key, stored_at, due_at): Listed| StoredJob {
            id: JobId::from_stored(&id),
            payload: String::from_utf8_lossy(&payload).into_owned(),
            attempts,
            key,
            stored_at: from_stamp(stored_at),
            due_at: due_at.map(from_stamp),
        };
        Ok(self.query::<Vec<Listed>>(&JOBS, (status.as_str(), limit))?.into_iter().map(read).collect())
    }

    fn now(&self) -> Result<SystemTime, Error> {
        self.query(&NOW, NO_ARGUMENTS).map(from_stamp)
    }

    fn adopt_schedule(&self, name: &str, schedule: &str) -> Result<SystemTime, Error> {
        self.query(&ADOPT_SCHEDULE, (name, schedule)).map(from_stamp)
    }

    fn read(&self) -> Result<Reading, Error> {
        let (backlog, running, delayed, dead_letters, age, due_age, died_at, is_paused, since_resume, has_consumer) =
            self.counts()?.unwrap_or_default();
        let stats = StoreStats {
            backlog,
            running,
            delayed,
            dead_letters,
            oldest_age: (backlog > 0).then(|| Duration::from_millis(age)),
            oldest_due_age: due_age.map(Duration::from_millis),
            last_dead_letter_at: died_at.map(from_stamp),
            is_paused,
            ..StoreStats::default()
        };
        Ok(Reading { stats, has_consumer, since_resume: since_resume.map(Duration::from_millis) })
    }

    fn dead_letter(&self, id: JobId) -> Result<Option<DeadLetter>, Error> {
        Ok(self.letters(("named", id.to_string()))?.pop().map(|(_, letter)| letter))
    }

    fn dead_letters(&self, after: Position, limit: usize) -> Result<Vec<(Position, DeadLetter)>, Error> {
        self.letters(("after", entry_id(after), limit))
    }

    fn last_dead_letter(&self) -> Result<Option<Position>, Error> {
        Ok(self.letters("last")?.pop().map(|(position, _)| position))
    }

    fn dispose(&self, letters: Letters, disposal: Disposal) -> Result<u64, Error> {
        let action = if disposal == Disposal::Retry { "retry" } else { "purge" };
        match letters {
            Letters::Named(id) => self.query(&DISPOSE, (action, id.to_string())),
            Letters::Through { last, limit } => self.query(&DISPOSE, (action, entry_id(last), limit)),
        }
    }

    fn backup_to(&self, _: &Path) -> Result<(), Error> {
        Err(Error::invalid(format!("{} is in Redis: back the server up, as with `redis-cli --rdb FILE`", self.name())))
    }
}
