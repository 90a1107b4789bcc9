//! The store in the application's own database. Each operation is one call of a function in `functions/`, and so one
//! transaction with one round trip.

mod append;
mod client;
mod housekeeping;
mod lane;
mod schema;
mod session;

use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use append::Appender;
use client::{QueueClient, only};
use housekeeping::{Housekeeping, Listen};
use parking_lot::Mutex;
use schema::Found;
pub use schema::postgres_schema;
use session::PostgresSession;
use threadworks_connect::postgres::{Address, CallError, FromSql, Parameter, Row, Type};

use super::backend::{Backend, Disposal, IfMissing, Letters, Listener, Position, Room, Session, missing};
use super::parameters::{self, ServerParameters};
use super::records::{DeadLetter, DeathCause, JobStatus, StoreStats, StoredJob};
use crate::error::{Error, ErrorKind, from_connect};
use crate::job::{Added, JobId, NewJob};

/// PostgreSQL 13 brought the functions for transaction ids and random UUIDs that the schema uses.
const OLDEST_SERVER: i32 = 130_000;

pub(super) struct Postgres {
    parameters: ServerParameters,
    listen: Listen,
    appender: Mutex<Appender>,
    appends: QueueClient,
    queries: QueueClient,
}

impl Postgres {
    pub fn open(url: &str, if_missing: IfMissing) -> Result<Self, Error> {
        let own = [&parameters::NAMES[..], &["listen", "pgbouncer"]].concat();
        let mut address = Address::parse(url, &own).map_err(from_connect)?;
        let parameters = ServerParameters::read(|name| address.parameter(name))?;
        let flag = |name| parameters::flag(name, address.parameter(name));
        let listen = match (flag("listen")?, flag("pgbouncer")?) {
            (Some(false), _) | (_, Some(true)) => Listen::Never,
            (Some(true), _) => Listen::Always,
            (None, _) => Listen::UnlessPooled,
        };
        address.rename(parameters.store_name(address.name()));
        let queries = QueueClient::new(&Arc::new(address), &parameters.queue);
        let store = Self { parameters, listen, appender: Mutex::default(), appends: queries.another(), queries };
        store.check_server()?;
        if schema::find(&store.queries)? == Found::Nothing && if_missing == IfMissing::Fail {
            return Err(missing(store.name()));
        }
        Ok(store)
    }

    /// Refuses a server that cannot hold a store.
    fn check_server(&self) -> Result<(), Error> {
        let sql = "SELECT current_setting('server_version_num')::integer, current_setting('server_encoding')";
        let read = |rows| {
            let row = only(rows);
            Ok((row.try_get(0)?, row.try_get(1)?))
        };
        let why = match self.queries.call::<(i32, String)>(sql, &[], read)? {
            (version, _) if version < OLDEST_SERVER => {
                format!("it runs PostgreSQL {}, and 13 or later is needed", version / 10_000)
            }
            (_, encoding) if !matches!(&*encoding, "UTF8" | "SQL_ASCII") => {
                format!("its encoding is {encoding}, and UTF8 is needed")
            }
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::Incompatible, format!("{} cannot hold jobs: {why}", self.name())))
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

    fn migrate(&self) -> Result<(), Error> {
        schema::install(&self.queries)
    }

    /// The store's own transactions turn `synchronous_commit` on.
    fn check_durability(&self) -> Result<(), Error> {
        if self.value("SELECT current_setting('fsync') = 'off'", &[])? {
            return self.parameters.refuse_loss(self.name(), "its fsync is off, not on");
        }
        Ok(())
    }

    fn append(&self, jobs: &[NewJob], room: Room) -> Result<Vec<Result<Added, Error>>, Error> {
        self.appender.lock().append(&self.appends, jobs, room)
    }

    fn session(&self, lease: Duration, listener: Weak<dyn Listener>) -> Result<Box<dyn Session>, Error> {
        let housekeeping = Housekeeping::start(self.queries.another(), self.listen, listener)?;
        Ok(Box::new(PostgresSession::join(&self.queries, lease, housekeeping)))
    }

    fn status(&self, id: JobId) -> Result<Option<JobStatus>, Error> {
        let sql = "SELECT threadworks.job_status($1, $2::uuid)";
        let status: Option<String> = self.value(sql, &[(&id.to_string(), Type::TEXT)])?;
        Ok(status.as_deref().and_then(JobStatus::from_stored))
    }

    fn cancel(&self, id: JobId) -> Result<bool, Error> {
        self.value("SELECT threadworks.cancel_job($1, $2::uuid)", &[(&id.to_string(), Type::TEXT)])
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

    fn stats(&self) -> Result<StoreStats, Error> {
        self.queries.call("SELECT * FROM threadworks.queue_stats($1)", &[], |rows| stats(&only(rows)))
    }

    fn dead_letters(&self, after: Position, limit: usize) -> Result<Vec<(Position, DeadLetter)>, Error> {
        let sql = "SELECT seq, id::text, payload, attempts, cause, error, died_at FROM threadworks.dead_letters
                   WHERE queue = $1 AND seq > $2 ORDER BY seq LIMIT $3";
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

fn stats(row: &Row) -> Result<StoreStats, CallError> {
    let now: SystemTime = row.try_get("moment")?;
    let count = |column| row.try_get(column).map(|count: i64| count.try_into().unwrap_or(0));
    let since = |time| now.duration_since(time).unwrap_or_default();
    let age = |column| row.try_get(column).map(|time: Option<SystemTime>| time.map(since));
    Ok(StoreStats {
        backlog: count("backlog")?,
        running: count("running")?,
        delayed: count("delayed")?,
        oldest_age: age("oldest")?,
        oldest_due_age: age("oldest_due")?,
        dead_letters: count("dead_letters")?,
        last_dead_letter_at: row.try_get("last_death")?,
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
