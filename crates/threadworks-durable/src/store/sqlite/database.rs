//! The SQLite file: recognising it, creating it, and transactions on it.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, thread};

use parking_lot::{FairMutex, Mutex};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use crate::error::{Error, ErrorKind};
use crate::store::backend::{FORMAT_VERSION, IfMissing, STORE_TIMEOUT, foreign, missing, other_version};

/// "TWJQ" in the file's header.
const APPLICATION_ID: i64 = 0x5457_4A51;
const SMALLEST_DATABASE: u64 = 512;
const BUSY_PAUSE: Duration = Duration::from_millis(1);

/// What a commit must survive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Survive {
    /// For a change whose loss would lose a job.
    PowerLoss,
    /// For a change whose loss would only repeat a job. It waits for no disk flush.
    ProcessDeath,
}

pub(super) struct Database {
    pub name: String,
    /// With links resolved, so that every process finds the same lock files.
    pub path: PathBuf,
    reader: Mutex<Connection>,
    /// Fair, so that busy producers and a busy consumer take turns.
    writer: FairMutex<(Connection, Survive)>,
}

enum Contents {
    Nothing,
    Store { version: i64 },
    Foreign,
}

impl Database {
    pub fn open(given: &Path, if_missing: IfMissing) -> Result<Self, Error> {
        let name = given.display().to_string();
        let cannot_open = |cause| Error::new(ErrorKind::Unavailable, format!("cannot open {name}: {cause}"));
        let failed = |cause| translate(&name, &cause);
        // An absolute path is never read as `:memory:` or a `file:` URI.
        let path = std::path::absolute(given).map_err(cannot_open)?;
        check_path(&path, &name, if_missing)?;

        let had_log = beside(&fs::canonicalize(&path).unwrap_or_else(|_| path.clone()), "-wal").exists();
        let mut writer = connect(&path, OpenFlags::SQLITE_OPEN_CREATE).map_err(failed)?;
        // Closing would otherwise fold another program's log into its file.
        writer.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, had_log).map_err(failed)?;
        let mut found = contents(&writer).map_err(failed)?;
        if matches!(found, Contents::Nothing) && if_missing == IfMissing::Create {
            found = create(&mut writer).map_err(failed)?;
        }
        match found {
            Contents::Store { version: FORMAT_VERSION } => {}
            Contents::Store { version } => return Err(other_version(&name, version)),
            Contents::Foreign => return Err(foreign(&name)),
            Contents::Nothing => return Err(missing(&name)),
        }
        configure(&writer).map_err(failed)?;
        let reader = Mutex::new(connect(&path, OpenFlags::empty()).map_err(failed)?);
        let path = fs::canonicalize(&path).map_err(cannot_open)?;
        Ok(Self { name, path, reader, writer: FairMutex::new((writer, Survive::PowerLoss)) })
    }

    /// Reads one snapshot, without waiting for any writer.
    pub fn read<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, Error> {
        self.transact(&self.reader.lock(), "BEGIN", work)
    }

    pub fn write<T>(
        &self,
        survive: Survive,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        // SQLite would go on writing to a deleted file, and the jobs would end with the process.
        if survive == Survive::PowerLoss && !self.path.exists() {
            return Err(Error::new(ErrorKind::NotFound, format!("{} was deleted or moved while open", self.name)));
        }
        let (connection, current) = &mut *self.writer.lock();
        if *current != survive {
            let level = if survive == Survive::PowerLoss { "FULL" } else { "NORMAL" };
            connection.pragma_update(None, "synchronous", level).map_err(|cause| translate(&self.name, &cause))?;
            *current = survive;
        }
        self.transact(connection, "BEGIN IMMEDIATE", work)
    }

    fn transact<T>(
        &self,
        connection: &Connection,
        begin: &str,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        let attempt = || {
            connection.prepare_cached(begin)?.execute([])?;
            // A newer release may have taken the file over since it was opened.
            let version: i64 = connection.prepare_cached("PRAGMA user_version")?.query_row([], |row| row.get(0))?;
            if version != FORMAT_VERSION {
                return Ok(Err(other_version(&self.name, version)));
            }
            let value = work(connection)?;
            connection.prepare_cached("COMMIT")?.execute([])?;
            Ok(Ok(value))
        };
        let result = attempt().unwrap_or_else(|cause| Err(translate(&self.name, &cause)));
        if !connection.is_autocommit() {
            let _ = connection.execute_batch("ROLLBACK");
        }
        result
    }
}

/// Names the causes that SQLite would call "unable to open database file", or miss.
fn check_path(path: &Path, name: &str, if_missing: IfMissing) -> Result<(), Error> {
    match fs::metadata(path) {
        Ok(file) if !file.is_file() => Err(Error::invalid(format!("{name} is not a file: name one, such as jobs.db"))),
        // SQLite takes a file of one byte for an empty one, and overwrites it.
        Ok(file) if (1..SMALLEST_DATABASE).contains(&file.len()) => Err(foreign(name)),
        Ok(_) => Ok(()),
        Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => {
            Err(Error::new(ErrorKind::Unavailable, format!("cannot open {name}: {cause}")))
        }
        Err(_) if if_missing == IfMissing::Fail => Err(missing(name)),
        Err(_) if path.parent().is_some_and(Path::is_dir) => Ok(()),
        Err(_) => Err(Error::new(ErrorKind::NotFound, format!("cannot create {name}: its directory does not exist"))),
    }
}

fn connect(path: &Path, extra: OpenFlags) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX | extra;
    let mut connection = Connection::open_with_flags(path, flags)?;
    // SQLite's own handler backs off to 100 ms, which a busy neighbour's short gaps would starve.
    connection.busy_handler(Some(|tries: i32| {
        thread::sleep(BUSY_PAUSE);
        BUSY_PAUSE * tries.unsigned_abs() < STORE_TIMEOUT
    }))?;
    connection.set_prepared_statement_cache_capacity(32);
    Ok(connection)
}

fn contents(connection: &Connection) -> rusqlite::Result<Contents> {
    let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
               FROM pragma_application_id, pragma_user_version";
    Ok(match connection.query_row(sql, [], |row| <(i64, i64, i64)>::try_from(row))? {
        (APPLICATION_ID, version, _) => Contents::Store { version },
        (0, 0, 0) => Contents::Nothing,
        _ => Contents::Foreign,
    })
}

fn create(connection: &mut Connection) -> rusqlite::Result<Contents> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Another process may have got there first.
    if matches!(contents(&transaction)?, Contents::Nothing) {
        transaction.execute_batch(include_str!("schema.sql"))?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", FORMAT_VERSION)?;
    }
    transaction.commit()?;
    contents(connection)
}

fn configure(connection: &Connection) -> rusqlite::Result<()> {
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    // Changing the journal mode does not always go through the busy handler.
    let deadline = Instant::now() + STORE_TIMEOUT;
    while let Err(cause) = connection.pragma_update(None, "journal_mode", "WAL") {
        if cause.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || Instant::now() > deadline {
            return Err(cause);
        }
        thread::sleep(BUSY_PAUSE);
    }
    connection.execute_batch(
        "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY;
         PRAGMA journal_size_limit = 16777216",
    )
}

fn translate(name: &str, cause: &rusqlite::Error) -> Error {
    match cause.sqlite_error_code() {
        Some(ErrorCode::NotADatabase) => foreign(name),
        Some(ErrorCode::DiskFull) => Error::new(ErrorKind::Full, format!("the disk that holds {name} is full")),
        Some(ErrorCode::DatabaseBusy) => {
            Error::new(ErrorKind::Unavailable, format!("another process has kept {name} locked for {STORE_TIMEOUT:?}"))
        }
        _ => Error::new(ErrorKind::Unavailable, format!("cannot use {name}: {cause}")),
    }
}

/// The path with a suffix on its file name.
pub(super) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Milliseconds since 1970.
pub(super) fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as i64)
}

/// A stored number of milliseconds, with a negative one read as zero.
pub(super) fn millis(count: i64) -> Duration {
    Duration::from_millis(count.try_into().unwrap_or(0))
}
