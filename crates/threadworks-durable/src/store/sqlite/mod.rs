//! The embedded store: one SQLite file in write-ahead-log mode.

mod append;
mod backup;
mod claim;
mod clock;
mod connection;
mod database;
mod format;
mod identity;
mod keys;
mod log_growth;
mod lookup;
mod migrate;
#[cfg_attr(not(all(target_os = "linux", target_pointer_width = "64")), path = "protection_unsupported.rs")]
mod protection;
mod read_only;
mod session;
mod settle;
mod slots;
mod stats;
mod writable;

use std::ffi::OsStr;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use clock::now;
use database::Database;
use rusqlite::{Connection, Row, params};
use session::SqliteSession;
use threadworks_connect::sqlite::Address;
use writable::Survive;

use super::backend::{Backend, Disposal, IfMissing, Letters, Listener, Position, Room, Session};
use super::records::{DeadLetter, DeathCause, JobStatus, StoreStats, StoredJob};
use super::time::from_stamp;
use crate::error::{Error, from_connect};
use crate::job::{Added, JobId, NewJob};

pub(super) struct Sqlite(Arc<Database>);

impl Sqlite {
    pub fn open(location: &OsStr, if_missing: IfMissing) -> Result<Self, Error> {
        Database::open(Address::parse(location).map_err(from_connect)?, if_missing).map(Arc::new).map(Self)
    }
}

impl Backend for Sqlite {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn migrate(&self) -> Result<(), Error> {
        self.0.migrate()
    }

    /// The store sets how its file is flushed itself.
    fn check_durability(&self) -> Result<(), Error> {
        Ok(())
    }

    fn append(&self, jobs: &[NewJob], room: Room) -> Result<Vec<Result<Added, Error>>, Error> {
        let outcomes = self.0.write(Survive::PowerLoss, |db| append::append(db, jobs, room))?;
        Ok(outcomes.into_iter().map(|added| added.ok_or_else(|| room.refusal(self.name()))).collect())
    }

    fn session(&self, _lease: Duration, _: Weak<dyn Listener>) -> Result<Box<dyn Session>, Error> {
        Ok(Box::new(SqliteSession::join(Arc::clone(&self.0))?))
    }

    fn status(&self, id: JobId) -> Result<Option<JobStatus>, Error> {
        if !self.0.read(lookup::has_index_of_ids)? {
            // A store that cannot be written now is searched without it.
            let _ = self.0.write(Survive::ProcessDeath, lookup::ensure_index_of_ids);
        }
        self.0.read(|db| lookup::status(db, id))
    }

    fn cancel(&self, id: JobId) -> Result<bool, Error> {
        self.0.write(Survive::PowerLoss, |db| lookup::cancel(db, id))
    }

    fn jobs(&self, status: JobStatus, limit: usize) -> Result<Vec<StoredJob>, Error> {
        self.0.read(|db| lookup::jobs(db, status, limit))
    }

    fn now(&self) -> Result<SystemTime, Error> {
        Ok(SystemTime::now())
    }

    fn adopt_schedule(&self, name: &str, schedule: &str) -> Result<SystemTime, Error> {
        self.0.write(Survive::PowerLoss, |db| {
            let replaced = db.execute("DELETE FROM schedules WHERE name = ?1 AND schedule <> ?2", [name, schedule])?;
            let sql = "INSERT INTO schedules (name, schedule, since) VALUES (?1, ?2, ?3)
                       ON CONFLICT DO UPDATE SET name = ?1, since = iif(?4, ?3, since) RETURNING since";
            db.query_row(sql, params![name, schedule, now(), replaced > 0], |row| row.get(0)).map(from_stamp)
        })
    }

    fn stats(&self) -> Result<StoreStats, Error> {
        self.0.read(|db| stats::read(db, self.0.path()))
    }

    fn dead_letters(&self, after: Position, limit: usize) -> Result<Vec<(Position, DeadLetter)>, Error> {
        let sql = "SELECT seq, id, payload, attempts, cause, error, died_at FROM dead_letters WHERE seq > ?1
                   ORDER BY seq";
        self.0.read(|db| db.prepare_cached(sql)?.query_map([after.0 as i64], dead_letter)?.take(limit).collect())
    }

    fn last_dead_letter(&self) -> Result<Option<Position>, Error> {
        let last: Option<i64> =
            self.0.read(|db| db.query_row("SELECT max(seq) FROM dead_letters", [], |row| row.get(0)))?;
        Ok(last.map(|seq| Position(seq as u64, 0)))
    }

    fn dispose(&self, letters: Letters, disposal: Disposal) -> Result<u64, Error> {
        self.0.write(Survive::PowerLoss, |db| {
            let seq = |row: &Row<'_>| row.get::<_, i64>(0);
            let chosen: Vec<i64> = match letters {
                Letters::Named(id) => {
                    let mut named = db.prepare_cached("SELECT seq FROM dead_letters WHERE id = ?1")?;
                    named.query_map([id.to_string()], seq)?.collect::<Result<_, _>>()?
                }
                Letters::Through { last, limit } => {
                    let mut oldest = db.prepare_cached("SELECT seq FROM dead_letters WHERE seq <= ?1 ORDER BY seq")?;
                    oldest.query_map([last.0 as i64], seq)?.take(limit).collect::<Result<_, _>>()?
                }
            };
            for &seq in &chosen {
                if disposal == Disposal::Retry {
                    requeue(db, seq)?;
                } else {
                    let sql = "DELETE FROM unique_keys WHERE id = (SELECT id FROM dead_letters WHERE seq = ?1)";
                    db.prepare_cached(sql)?.execute([seq])?;
                }
                db.prepare_cached("DELETE FROM dead_letters WHERE seq = ?1")?.execute([seq])?;
            }
            Ok(chosen.len() as u64)
        })
    }

    fn backup_to(&self, path: &Path) -> Result<(), Error> {
        backup::write(&self.0, path)
    }
}

/// Copies a dead letter to the end of the backlog.
fn requeue(db: &Connection, seq: i64) -> rusqlite::Result<()> {
    let sql = "SELECT order_key FROM dead_letters WHERE seq = ?1";
    let (key, now): (Option<String>, _) = (db.prepare_cached(sql)?.query_row([seq], |row| row.get(0))?, now());
    let sql = "INSERT INTO jobs (id, stored_at, state, attempts, order_key, payload)
               SELECT id, ?2, ?3, attempts, order_key, payload FROM dead_letters WHERE seq = ?1";
    db.prepare_cached(sql)?.execute(params![seq, now, keys::state_on_arrival(db, key.as_deref(), 0, now)?]).map(drop)
}

fn dead_letter(row: &Row<'_>) -> rusqlite::Result<(Position, DeadLetter)> {
    let letter = DeadLetter {
        id: JobId::from_stored(row.get_ref(1)?.as_bytes()?),
        payload: String::from_utf8_lossy(row.get_ref(2)?.as_bytes()?).into_owned(),
        attempts: row.get(3)?,
        cause: DeathCause::from_stored(row.get_ref(4)?.as_str()?),
        error: row.get(5)?,
        died_at: from_stamp(row.get(6)?),
    };
    Ok((Position(row.get::<_, i64>(0)? as u64, 0), letter))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::ErrorKind;
    use crate::job::{Job, JobOptions};
    use crate::store::backend::Fit;

    #[test]
    fn a_full_disk_refuses_the_whole_batch_and_writing_resumes_with_room() {
        let directory = tempfile::tempdir().unwrap();
        let store = Sqlite::open(directory.path().join("jobs.db").as_os_str(), IfMissing::Create).unwrap();
        // SQLite reports this limit exactly as it does a full disk.
        let allow_pages = |pages: i64| {
            store.0.write(Survive::PowerLoss, |db| db.pragma_update(None, "max_page_count", pages)).unwrap();
        };
        let job = Job::encode(&"x".repeat(20_000), usize::MAX).unwrap();
        let jobs = vec![NewJob { job, options: JobOptions::default() }; 10];
        let room = Room { max_jobs: u64::MAX, fit: Fit::AsManyAsFit };

        allow_pages(30);
        let error = store.append(&jobs, room).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Full);
        assert!(error.to_string().ends_with("jobs.db is full"), "{error}");
        assert_eq!(store.stats().unwrap().backlog, 0);

        allow_pages(1000);
        assert_eq!(store.append(&jobs, room).unwrap().iter().flatten().count(), 10);
        assert_eq!(store.stats().unwrap().backlog, 10);
    }
}
