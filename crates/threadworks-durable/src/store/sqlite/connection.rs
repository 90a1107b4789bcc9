//! What holds for every connection to a store: how it is made, how it runs a transaction, and what its errors mean.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::error::{Error, ErrorKind};
use crate::store::backend::{STORE_TIMEOUT, foreign, other_version};

/// The newest format, as `user_version` gives it.
pub(super) const VERSION: i64 = 4;

pub(super) const CACHED_STATEMENTS: usize = 64;
pub(super) const BUSY_PAUSE: Duration = Duration::from_millis(1);

thread_local! {
    /// Until when this thread's current call waits for another process's lock.
    static DEADLINE: Cell<Instant> = Cell::new(Instant::now());
}

/// Why a transaction failed.
pub(super) enum TransactionError {
    Sqlite(rusqlite::Error),
    /// A newer release has taken the file over, or an older file has been put in its place.
    OtherVersion(i64),
}

impl From<rusqlite::Error> for TransactionError {
    fn from(cause: rusqlite::Error) -> Self {
        Self::Sqlite(cause)
    }
}

impl TransactionError {
    pub fn is_locked_out(&self) -> bool {
        matches!(self, Self::Sqlite(cause) if cause.sqlite_error_code() == Some(ErrorCode::DatabaseBusy))
    }

    pub fn into_error(self, name: &str) -> Error {
        match self {
            Self::Sqlite(cause) => translate(name, cause),
            Self::OtherVersion(version) => other_version(name, version, VERSION),
        }
    }
}

/// Starts the time of a call, and returns when that ends.
pub(super) fn begin_call() -> Instant {
    wait_for_locks_until(Instant::now() + STORE_TIMEOUT);
    DEADLINE.get()
}

pub(super) fn wait_for_locks_until(deadline: Instant) {
    DEADLINE.set(deadline);
}

pub(super) fn connect(path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    #[allow(unused_mut, reason = "only later versions of rusqlite need it")]
    let mut connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_handler(Some(wait_while_busy))?;
    connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
    Ok(connection)
}

/// Says whether to try again. SQLite's own handler backs off to 100 ms, and would miss a busy neighbour's short gaps.
fn wait_while_busy(_tries: i32) -> bool {
    thread::sleep(BUSY_PAUSE);
    Instant::now() < DEADLINE.get()
}

pub(super) fn stored_version(connection: &Connection) -> rusqlite::Result<i64> {
    connection.prepare_cached("PRAGMA user_version")?.query_row([], |row| row.get(0))
}

/// Runs `work` between the statement `begin` and a commit, or rolls it back.
pub(super) fn transact<T>(
    connection: &Connection,
    begin: &str,
    work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
) -> Result<T, TransactionError> {
    let attempt = || {
        connection.prepare_cached(begin)?.execute([])?;
        let version = stored_version(connection)?;
        if version != VERSION {
            return Err(TransactionError::OtherVersion(version));
        }
        let value = work(connection)?;
        connection.prepare_cached("COMMIT")?.execute([])?;
        Ok(value)
    };
    let result = attempt();
    if !connection.is_autocommit() {
        let _ = connection.execute_batch("ROLLBACK");
    }
    result
}

pub(super) fn translate(name: &str, cause: rusqlite::Error) -> Error {
    let error = match cause.sqlite_error_code() {
        Some(ErrorCode::NotADatabase) => foreign(name),
        Some(ErrorCode::DiskFull) => Error::new(ErrorKind::Full, format!("the disk that holds {name} is full")),
        Some(ErrorCode::DatabaseBusy) => locked_out(name, "another process"),
        Some(ErrorCode::ReadOnly) => {
            let message = format!("cannot write to {name}: check the owner and mode of its directory, -wal and -shm");
            Error::new(ErrorKind::Unavailable, message)
        }
        _ => return cannot_use(name, cause),
    };
    error.caused_by(cause)
}

pub(super) fn locked_out(name: &str, holder: &str) -> Error {
    let message = format!(
        "{holder} has kept {name} locked for {STORE_TIMEOUT:?}: it is frozen or has left a transaction open, and \
         nobody can write until it goes on or ends"
    );
    Error::new(ErrorKind::Unavailable, message)
}

pub(super) fn cannot_use(name: &str, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    let cause = cause.into();
    Error::new(ErrorKind::Unavailable, format!("cannot use {name}: {cause}")).caused_by(cause)
}

/// The path with a suffix on its file name.
pub(super) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
