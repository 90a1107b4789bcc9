//! The embedded store: one SQLite file in write-ahead-log mode.
//!
//! `migrations/` describes the tables. The index of job ids is not there, because it is built on demand. A result is
//! not flushed unless it lets the next job of a key start.

mod append;
mod backup;
mod claim;
mod clock;
mod connection;
mod database;
mod dead_letters;
mod format;
mod identity;
mod keys;
mod log_growth;
mod lookup;
mod migrate;
mod outcomes;
#[cfg_attr(not(all(target_os = "linux", target_pointer_width = "64")), path = "protection_unsupported.rs")]
mod protection;
mod read_only;
mod session;
mod settle;
mod slots;
mod stats;
mod writable;

use std::collections::hash_map::{Entry, HashMap};
use std::ffi::OsStr;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use clock::now;
use database::Database;
use parking_lot::Mutex;
use rusqlite::params;
use session::SqliteSession;
use threadworks_connect::sqlite::{Address, MEMORY};
use writable::Survive;

use super::backend::{Backend, Disposal, IfMissing, Letters, Listener, Position, Room, Session};
use super::records::{DeadLetter, JobStatus, Reading, StoredJob};
use super::time::from_stamp;
use crate::error::{Error, from_connect};
use crate::job::{Added, JobId, NewJob};

pub(super) struct Sqlite {
    database: Arc<Database>,
    /// The named queues of a store in memory, which last for as long as any of its queues is open.
    siblings: Arc<Mutex<HashMap<String, Arc<Database>>>>,
}

impl Sqlite {
    pub fn open(location: &OsStr, if_missing: IfMissing) -> Result<Self, Error> {
        let database = Database::open(Address::parse(location).map_err(from_connect)?, if_missing)?;
        Ok(Self { database: Arc::new(database), siblings: Arc::default() })
    }
}

impl Backend for Sqlite {
    fn name(&self) -> &str {
        &self.database.name
    }

    fn queue(&self) -> Option<&str> {
        None
    }

    fn sibling(&self, queue: &str) -> Result<Box<dyn Backend>, Error> {
        if self.database.path().is_some() {
            let file = self.name();
            return Err(Error::invalid(format!("{file} holds one queue: open another file for the queue {queue}")));
        }
        let database = match self.siblings.lock().entry(queue.to_owned()) {
            Entry::Occupied(known) => Arc::clone(known.get()),
            Entry::Vacant(place) => {
                let database = Database::in_memory(&format!("{MEMORY}?queue={queue}"), IfMissing::Create)?;
                Arc::clone(place.insert(Arc::new(database)))
            }
        };
        Ok(Box::new(Self { database, siblings: Arc::clone(&self.siblings) }))
    }

    fn migrate(&self) -> Result<(), Error> {
        self.database.migrate()
    }

    /// The store sets how its file is flushed itself.
    fn check_durability(&self) -> Result<(), Error> {
        Ok(())
    }

    fn append(&self, jobs: &[NewJob], room: Room) -> Result<Vec<Result<Added, Error>>, Error> {
        let outcomes = self.database.write(Survive::PowerLoss, |db| append::append(db, jobs, room))?;
        Ok(outcomes.into_iter().map(|added| added.ok_or_else(|| room.refusal(self.name()))).collect())
    }

    fn session(&self, _lease: Duration, _: Weak<dyn Listener>) -> Result<Box<dyn Session>, Error> {
        Ok(Box::new(SqliteSession::join(Arc::clone(&self.database))?))
    }

    fn status(&self, id: JobId) -> Result<Option<JobStatus>, Error> {
        if !self.database.read(lookup::has_index_of_ids)? {
            // A store that cannot be written now is searched without it.
            let _ = self.database.write(Survive::ProcessDeath, lookup::ensure_index_of_ids);
        }
        self.database.read(|db| lookup::status(db, id))
    }

    fn cancel(&self, id: JobId, keep_outcome: Duration) -> Result<bool, Error> {
        self.database.write(Survive::PowerLoss, |db| lookup::cancel(db, id, keep_outcome))
    }

    fn set_paused(&self, is_paused: bool) -> Result<(), Error> {
        let sql = "UPDATE queue SET is_paused = ?1, resumed_at = iif(?1, NULL, ?2) WHERE is_paused <> ?1";
        self.database.write(Survive::PowerLoss, |db| db.execute(sql, params![is_paused, now()])).map(drop)
    }

    fn jobs(&self, status: JobStatus, limit: usize) -> Result<Vec<StoredJob>, Error> {
        self.database.read(|db| lookup::jobs(db, status, limit))
    }

    fn now(&self) -> Result<SystemTime, Error> {
        Ok(SystemTime::now())
    }

    fn adopt_schedule(&self, name: &str, schedule: &str) -> Result<SystemTime, Error> {
        self.database.write(Survive::PowerLoss, |db| {
            let replaced = db.execute("DELETE FROM schedules WHERE name = ?1 AND schedule <> ?2", [name, schedule])?;
            let sql = "INSERT INTO schedules (name, schedule, since) VALUES (?1, ?2, ?3)
                       ON CONFLICT DO UPDATE SET name = ?1, since = iif(?4, ?3, since) RETURNING since";
            db.query_row(sql, params![name, schedule, now(), replaced > 0], |row| row.get(0)).map(from_stamp)
        })
    }

    fn read(&self) -> Result<Reading, Error> {
        self.database.read(|db| stats::read(db, &self.database))
    }

    fn dead_letter(&self, id: JobId) -> Result<Option<DeadLetter>, Error> {
        self.database.read(|db| dead_letters::find(db, id))
    }

    fn dead_letters(&self, after: Position, limit: usize) -> Result<Vec<(Position, DeadLetter)>, Error> {
        self.database.read(|db| dead_letters::list(db, after, limit))
    }

    fn last_dead_letter(&self) -> Result<Option<Position>, Error> {
        self.database.read(dead_letters::last)
    }

    fn dispose(&self, letters: Letters, disposal: Disposal) -> Result<u64, Error> {
        self.database.write(Survive::PowerLoss, |db| dead_letters::dispose(db, letters, disposal))
    }

    fn backup_to(&self, path: &Path) -> Result<(), Error> {
        backup::write(&self.database, path)
    }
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
            store.database.write(Survive::PowerLoss, |db| db.pragma_update(None, "max_page_count", pages)).unwrap();
        };
        let job = Job::encode(&"x".repeat(20_000), usize::MAX).unwrap();
        let jobs = vec![NewJob { job, options: JobOptions::default() }; 10];
        let room = Room { max_jobs: u64::MAX, fit: Fit::AsManyAsFit };

        allow_pages(30);
        let error = store.append(&jobs, room).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Full);
        assert!(error.to_string().ends_with("jobs.db is full"), "{error}");
        assert_eq!(store.read().unwrap().stats.backlog, 0);

        allow_pages(1000);
        assert_eq!(store.append(&jobs, room).unwrap().iter().flatten().count(), 10);
        assert_eq!(store.read().unwrap().stats.backlog, 10);
    }
}
