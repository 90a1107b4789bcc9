//! Bringing a store to the newest format.

use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, Transaction, TransactionBehavior, ffi};

use super::connection::{VERSION, stored_version, wait_for_locks_until};
use super::slots::is_vacant;

/// Each makes the format with its number. Never change one that has been released.
const MIGRATIONS: [&str; VERSION as usize] = [
    include_str!("migrations/1.sql"),
    include_str!("migrations/2.sql"),
    include_str!("migrations/3.sql"),
    include_str!("migrations/4.sql"),
];

/// Another process may be migrating, which copies every job.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// Runs the migrations that the store lacks, all or none. `path` is its file, if consumers may have that open.
pub(super) fn migrate(connection: &Connection, path: Option<&Path>) -> rusqlite::Result<()> {
    if stored_version(connection)? >= VERSION {
        return Ok(());
    }
    wait_for_locks_until(Instant::now() + LONGEST_WAIT);
    let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
    run_migrations(&transaction)?;
    if let Some(path) = path {
        mark_live_consumers_as_leaving(&transaction, path)?;
    }
    transaction.commit()
}

pub(super) fn run_migrations(db: &Connection) -> rusqlite::Result<()> {
    let version = stored_version(db)?;
    for (number, migration) in (1..).zip(MIGRATIONS).filter(|(number, _)| *number > version) {
        // A store of version 1 got the tables of version 2 when it first needed them, and that number only with a key.
        if number != 2 || !db.table_exists(None, "schedules")? {
            db.execute_batch(migration)?;
        }
        db.pragma_update(None, "user_version", number)?;
    }
    Ok(())
}

/// They stop at the new version, and that is no crash.
fn mark_live_consumers_as_leaving(db: &Connection, path: &Path) -> rusqlite::Result<()> {
    let mut holders = db.prepare("SELECT DISTINCT holder FROM jobs WHERE state = 'running' AND holder NOT NULL")?;
    for holder in holders.query_map([], |row| row.get(0))?.collect::<Result<Vec<i64>, _>>()? {
        if !is_vacant(path, holder) {
            db.execute("UPDATE jobs SET is_leaving = 1 WHERE state = 'running' AND holder = ?1", [holder])?;
        }
    }
    Ok(())
}

/// A private copy of an older store in the newest format, so that it can be read and stay as it is.
pub(super) struct MigratedCopy {
    pub connection: Connection,
    /// It serves for ten times as long as it took to make, so that a long listing does not copy the store for each
    /// page.
    fresh_until: Instant,
}

impl MigratedCopy {
    pub fn of(source: &Connection) -> rusqlite::Result<Self> {
        // With no name, SQLite makes a temporary file.
        let (began, mut connection) = (Instant::now(), Connection::open("")?);
        if Backup::new(source, &mut connection)?.step(-1)? != StepResult::Done {
            return Err(rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_BUSY), None));
        }
        migrate(&connection, None)?;
        Ok(Self { connection, fresh_until: Instant::now() + 10 * began.elapsed() })
    }

    pub fn is_fresh(&self) -> bool {
        Instant::now() < self.fresh_until
    }
}
