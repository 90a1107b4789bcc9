//! The store in the application's own database. Each operation is one call of a function in `functions/`, and so one
//! transaction with one round trip.
//!
//! `migrations/` describes the tables. Claims use `SKIP LOCKED`, and a consumer's row in `consumers` is the lease on
//! all its jobs. `functions/keys.sql` has the rules that keep a key in order. No row is shared by all writers: counts
//! are sums of rows that each change adds.

mod append;
mod client;
mod housekeeping;
mod lane;
mod schema;
mod server;
mod session;
mod sql_enqueue;

use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use append::Appender;
use client::{QueueClient, only};
use parking_lot::Mutex;
pub use schema::postgres_schema;
use server::Server;
use session::PostgresSession;
pub use sql_enqueue::SqlEnqueue;
use threadworks_connect::postgres::{CallError, FromSql, Parameter, Row, Type};

use super::backend::{Backend, CONSUMER_COUNTS_FOR, Disposal, IfMissing, Letters, Listener, Position, Room, Session};
use super::records::{DeadLetter, DeathCause, JobStatus, Reading, StoreStats, StoredJob};
use super::time::to_millis;
use crate::error::Error;
use crate::job::{Added, JobId, NewJob};

/// The start of a query whose rows `dead_letter` reads.
const SELECT_LETTERS: &str =
    "SELECT seq, id::text, payload, attempts, cause, error, died_at FROM threadworks.dead_letters AS letter";

pub(super) struct Postgres {
    server: Arc<Server>,
    appender: Mutex<Appender>,
    appends: QueueClient,
    queries: QueueClient,
}

impl Postgres {
    fn new(server: &Arc<Server>, queue: &str) -> Self {
        let [appends, queries] = [&server.appends, &server.queries].map(|client| QueueClient::new(client, queue));
        Self { server: Arc::clone(server), appender: Mutex::default(), appends, queries }
    }

    pub fn open(url: &str, if_missing: IfMissing) -> Result<Self, Error> {
        let server = Arc::new(Server::at(url)?);
        let store = Self::new(&server, server.parameters.required_queue()?);
        server::check(&store.queries, if_missing)?;
        Ok(store)
    }

    /// `None` if the URL names a queue.
    pub fn all_queues(url: &str) -> Result<Option<Vec<Box<dyn Backend>>>, Error> {
        let server = Arc::new(Server::at(url)?);
        if server.parameters.queue.is_some() {
            return Ok(None);
        }
        let client = QueueClient::without_queue(&server.queries);
        server::check(&client, IfMissing::Fail)?;
        Ok(Some(server::queue_names(&client)?.iter().map(|name| Box::new(Self::new(&server, name)) as _).collect()))
    }

    /// Runs a statement that gives one value.
    fn value<T: for<'a> FromSql<'a>>(&self, sql: &str, parameters: &[Parameter<'_>]) -> Result<T, Error> {
        self.queries.call(sql, parameters, |rows| Ok(only(rows).try_get(0)?))
    }
}

impl Backend for Postgres {
    fn name(&self) -> &str {
        self.queries.name()
    }

    fn queue(&self) -> Option<&str> {
        Some(&self.queries.queue)
    }

    fn sibling(&self, queue: &str) -> Result<Box<dyn Backend>, Error> {
        Ok(Box::new(Self::new(&self.server, queue)))
    }

    fn queue_in_sql(&self) -> Option<&str> {
        self.queue()
    }

    fn migrate(&self) -> Result<(), Error> {
        schema::install(&self.queries)
    }

    /// The store's own transactions turn `synchronous_commit` on.
    fn check_durability(&self) -> Result<(), Error> {
        if self.value("SELECT current_setting('fsync') = 'off'", &[])? {
            return self.server.parameters.refuse_loss(self.name(), "its fsync is off, not on");
        }
        Ok(())
    }

    fn append(&self, jobs: &[NewJob], room: Room) -> Result<Vec<Result<Added, Error>>, Error> {
        self.appender.lock().append(&self.appends, jobs, room)
    }

    fn session(&self, lease: Duration, listener: Weak<dyn Listener>) -> Result<Box<dyn Session>, Error> {
        let client = QueueClient::new(&self.server.rounds(), &self.queries.queue);
        let subscription = self.server.housekeeping.subscribe(&client.queue, listener)?;
        Ok(Box::new(PostgresSession::join(&client, lease, subscription)))
    }

    fn status(&self, id: JobId) -> Result<Option<JobStatus>, Error> {
        let sql = "SELECT threadworks.job_status($1, $2::uuid)";
        let status: Option<String> = self.value(sql, &[(&id.to_string(), Type::TEXT)])?;
        Ok(status.as_deref().and_then(JobStatus::from_stored))
    }

    fn cancel(&self, id: JobId, keep_outcome: Duration) -> Result<bool, Error> {
        let sql = "SELECT threadworks.cancel_job($1, $2::uuid, $3)";
        self.value(sql, &[(&id.to_string(), Type::TEXT), (&to_millis(keep_outcome), Type::INT8)])
    }

    fn set_paused(&self, is_paused: bool) -> Result<(), Error> {
        self.queries.call("SELECT FROM threadworks.set_paused($1, $2)", &[(&is_paused, Type::BOOL)], |_| Ok(()))
    }

    fn jobs(&self, status: JobStatus, limit: usize) -> Result<Vec<StoredJob>, Error> {
        let sql = "SELECT id::text, payload, attempts, order_key, stored_at,
                          CASE WHEN due_at > statement_timestamp() THEN due_at END AS yet_due_at
                   FROM threadworks.list_jobs($1, $2, $3)";
        let parameters: [Parameter<'_>; 2] = [(&status.as_str(), Type::TEXT), (&(limit as i64), Type::INT8)];
        let jobs = self.queries.server.call(|connection| {
            // This brings the queue up to date, under locks that a reader must not keep through a long reply.
            self.queries.query(connection, "SELECT FROM threadworks.queue_stats($1)", &[])?;
            self.queries.query(connection, sql, &parameters)?.iter().map(stored_job).collect()
        });
        jobs.map_err(|cause| self.queries.explain(cause))
    }

    fn now(&self) -> Result<SystemTime, Error> {
        self.value("SELECT clock_timestamp()", &[])
    }

    fn adopt_schedule(&self, name: &str, schedule: &str) -> Result<SystemTime, Error> {
        self.value("SELECT threadworks.adopt_schedule($1, $2, $3)", &[(&name, Type::TEXT), (&schedule, Type::TEXT)])
    }

    fn read(&self) -> Result<Reading, Error> {
        self.queries.call("SELECT * FROM threadworks.queue_stats($1)", &[], |rows| reading(&only(rows)))
    }

    fn dead_letter(&self, id: JobId) -> Result<Option<DeadLetter>, Error> {
        let sql = format!("{SELECT_LETTERS} WHERE letter.id = $2::uuid AND queue IS NOT DISTINCT FROM $1");
        let found = self
            .queries
            .call(&sql, &[(&id.to_string(), Type::TEXT)], |rows| rows.first().map(dead_letter).transpose())?;
        Ok(found.map(|(_, letter)| letter))
    }

    fn dead_letters(&self, after: Position, limit: usize) -> Result<Vec<(Position, DeadLetter)>, Error> {
        let sql = &format!("{SELECT_LETTERS} WHERE queue = $1 AND seq > $2 ORDER BY seq LIMIT $3");
        let parameters: [Parameter<'_>; 2] = [(&(after.0 as i64), Type::INT8), (&(limit as i64), Type::INT8)];
        self.queries.call(sql, &parameters, |rows| rows.iter().map(dead_letter).collect())
    }

    fn last_dead_letter(&self) -> Result<Option<Position>, Error> {
        let last: Option<i64> = self.value("SELECT max(seq) FROM threadworks.dead_letters WHERE queue = $1", &[])?;
        Ok(last.map(|seq| Position(seq as u64, 0)))
    }

    fn dispose(&self, letters: Letters, disposal: Disposal) -> Result<u64, Error> {
        let (id, last, limit) = match letters {
            Letters::Named(id) => (Some(id.to_string()), None, None),
            Letters::Through { last, limit } => (None, Some(last.0 as i64), Some(limit as i64)),
        };
        let retries = disposal == Disposal::Retry;
        let sql = "SELECT threadworks.dispose_of_dead_letters($1, $2, $3::uuid, $4, $5)";
        self.value(sql, &[(&retries, Type::BOOL), (&id, Type::TEXT), (&last, Type::INT8), (&limit, Type::INT8)])
            .map(i64::unsigned_abs)
    }

    fn backup_to(&self, _: &Path) -> Result<(), Error> {
        Err(Error::invalid(format!("{} is in PostgreSQL: back the database up, as with `pg_dump`", self.name())))
    }
}

fn reading(row: &Row) -> Result<Reading, CallError> {
    let now: SystemTime = row.try_get("moment")?;
    let count = |column| row.try_get(column).map(|count: i64| count.try_into().unwrap_or(0));
    let since = |time| now.duration_since(time).unwrap_or_default();
    let age = |column| row.try_get(column).map(|time: Option<SystemTime>| time.map(since));
    let stats = StoreStats {
        backlog: count("backlog")?,
        running: count("running")?,
        delayed: count("delayed")?,
        oldest_age: age("oldest")?,
        oldest_due_age: age("oldest_due")?,
        dead_letters: count("dead_letters")?,
        last_dead_letter_at: row.try_get("last_death")?,
        ..StoreStats::default()
    };
    // A store of an earlier format is read through its own functions.
    if row.columns().iter().all(|column| column.name() != "is_paused") {
        return Ok(Reading { stats, ..Reading::default() });
    }
    Ok(Reading {
        stats: StoreStats { is_paused: row.try_get("is_paused")?, ..stats },
        has_consumer: Some(age("consumer_seen_at")?.is_some_and(|age| age < CONSUMER_COUNTS_FOR)),
        since_resume: age("resumed_at")?,
    })
}

fn stored_job(row: &Row) -> Result<StoredJob, CallError> {
    Ok(StoredJob {
        id: JobId::from_stored(row.try_get::<_, &str>("id")?.as_bytes()),
        payload: row.try_get("payload")?,
        attempts: row.try_get::<_, i32>("attempts")?.unsigned_abs(),
        key: row.try_get("order_key")?,
        stored_at: row.try_get("stored_at")?,
        due_at: row.try_get("yet_due_at")?,
    })
}

fn dead_letter(row: &Row) -> Result<(Position, DeadLetter), CallError> {
    let letter = DeadLetter {
        id: JobId::from_stored(row.try_get::<_, &str>("id")?.as_bytes()),
        payload: row.try_get("payload")?,
        attempts: row.try_get::<_, i32>("attempts")?.unsigned_abs(),
        cause: DeathCause::from_stored(row.try_get("cause")?),
        error: row.try_get("error")?,
        died_at: row.try_get("died_at")?,
    };
    Ok((Position(row.try_get::<_, i64>("seq")? as u64, 0), letter))
}
