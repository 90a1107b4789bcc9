//! A SQLite file, for replicas on one host. It adds one table, and leaves the rest of the file alone.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, TransactionBehavior, params};
use threadworks_connect::sqlite::{Address, create_private};

use super::backend::{
    Backend, Condition, Found, Keys, LARGEST_READ, LARGEST_VALUE, MOST_RECORDS, Put, Record, Shelf, StoreError, Written,
};
use crate::time::Timestamp;

const LOCK_PATIENCE: Duration = Duration::from_secs(2);

const SCHEMA: &str = "CREATE TABLE IF NOT EXISTS threadworks_fleet (
    service TEXT NOT NULL, shelf TEXT NOT NULL, key TEXT NOT NULL, written_at INTEGER NOT NULL, value BLOB NOT NULL,
    PRIMARY KEY (service, shelf, key)
)";

pub struct Sqlite {
    path: PathBuf,
    flags: OpenFlags,
    service: String,
    /// With the identity of the file that it has open.
    connection: Option<(Connection, Option<FileId>)>,
}

impl Sqlite {
    pub fn new(address: &OsStr, service: &str) -> Result<Self, StoreError> {
        let refuse = |why| Err(StoreError(format!("a fleet's replicas all write to one file, so it cannot be {why}")));
        let (path, flags) = match Address::parse(address)? {
            Address::File(path) => (path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE),
            Address::ExistingFile(path) => (path, OpenFlags::SQLITE_OPEN_READ_WRITE),
            Address::ReadOnlyFile(_) => return refuse("read-only"),
            Address::Memory => return refuse("in memory"),
        };
        // The file is opened again after a failure, and by then the program may have changed its directory.
        let path =
            std::path::absolute(path).map_err(|cause| StoreError(format!("the path cannot be used: {cause}")))?;
        Ok(Self { path, flags, service: service.to_owned(), connection: None })
    }

    fn connect(&self) -> rusqlite::Result<Connection> {
        let connection = Connection::open_with_flags(&self.path, self.flags)?;
        connection.busy_timeout(LOCK_PATIENCE)?;
        // With a write-ahead log, no reader holds up a writer. A file that holds a program's own tables keeps its mode.
        let tables: i64 = connection.query_row("SELECT count(*) FROM sqlite_schema", [], |row| row.get(0))?;
        if tables == 0 {
            connection.pragma_update(None, "journal_mode", "WAL")?;
        }
        connection.execute_batch(SCHEMA)?;
        Ok(connection)
    }

    fn run<T>(&mut self, work: impl FnOnce(&mut Connection, &str) -> rusqlite::Result<T>) -> Result<T, StoreError> {
        // A file that was deleted or replaced would still take writes, which no other replica could read.
        let open = self.connection.take().filter(|(_, file)| *file == FileId::of(&self.path));
        let (mut connection, file) = match open {
            Some(open) => open,
            None => {
                if self.flags.contains(OpenFlags::SQLITE_OPEN_CREATE) {
                    create_private(&self.path)
                        .map_err(|cause| StoreError(format!("the file cannot be made: {cause}")))?;
                }
                (self.connect().map_err(explain)?, FileId::of(&self.path))
            }
        };
        let value = work(&mut connection, &self.service).map_err(explain)?;
        self.connection = Some((connection, file));
        Ok(value)
    }
}

impl Backend for Sqlite {
    fn name(&self) -> String {
        self.path.display().to_string()
    }

    fn read(&mut self, shelves: &[Shelf], keys: Keys<'_>) -> Result<Found, StoreError> {
        let statement = format!(
            "SELECT key, written_at, iif(octet_length(value) <= {LARGEST_VALUE}, CAST(value AS BLOB), x'')
             FROM threadworks_fleet WHERE service = ?1 AND shelf = ?2 AND {}",
            key_filter(keys)
        );
        self.run(|connection, service| {
            let transaction = connection.transaction()?;
            let mut statement = transaction.prepare_cached(&statement)?;
            let (mut records, mut bytes) = (Vec::new(), 0);
            for (place, shelf) in shelves.iter().enumerate() {
                let mut rows = statement.query(params![service, shelf.to_string(), key_list(keys)])?;
                while records.len() < MOST_RECORDS
                    && let Some(row) = rows.next()?
                {
                    let value = row.get_ref(2)?.as_bytes()?;
                    bytes += value.len();
                    let value = if bytes <= LARGEST_READ { value.to_vec() } else { Vec::new() };
                    let written_at = Timestamp::from(row.get::<_, i64>(1)?);
                    records.push(Record { shelf: place, key: row.get(0)?, written_at, value });
                }
            }
            Ok(Found { now: Timestamp::of_this_host(), records })
        })
    }

    fn write(&mut self, condition: Condition<'_>, records: &[Put]) -> Result<Written, StoreError> {
        let first = &records[0];
        self.run(|connection, service| {
            connection.pragma_update(None, "synchronous", if first.shelf.is_lasting() { "FULL" } else { "NORMAL" })?;
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            if let Some(expected) = condition.value() {
                let holds = transaction.query_row(
                    "SELECT CAST(value AS BLOB) = ?4 FROM threadworks_fleet
                     WHERE service = ?1 AND shelf = ?2 AND key = ?3",
                    params![service, first.shelf.to_string(), first.key, expected],
                    |row| row.get(0),
                );
                if holds.optional()? == Some(false) {
                    return Ok(Written::Nothing);
                }
            }
            let now = Timestamp::of_this_host().millis();
            for Put { shelf, key, value } in records {
                let mut insert = transaction.prepare_cached(
                    "INSERT INTO threadworks_fleet VALUES (?1, ?2, ?3, ?4, ?5)
                     ON CONFLICT DO UPDATE SET written_at = ?4, value = ?5",
                )?;
                insert.execute(params![service, shelf.to_string(), key, now, value])?;
            }
            transaction.commit().map(|()| Written::All)
        })
    }

    fn remove(&mut self, shelf: &Shelf, keys: Keys<'_>, age: Option<Duration>) -> Result<(), StoreError> {
        let statement = format!(
            "DELETE FROM threadworks_fleet WHERE service = ?1 AND shelf = ?2 AND {} AND written_at <= ?4",
            key_filter(keys)
        );
        let latest = age.map_or(i64::MAX, |age| Timestamp::of_this_host().millis() - age.as_millis() as i64);
        self.run(|connection, service| {
            connection.execute(&statement, params![service, shelf.to_string(), key_list(keys), latest]).map(drop)
        })
    }
}

/// A condition on the parameter `?3`, which is the [`key_list`].
fn key_filter(keys: Keys<'_>) -> &'static str {
    match keys {
        Keys::All => "?3 IS NULL",
        Keys::Only(_) => "key IN (SELECT value FROM json_each(?3))",
    }
}

fn key_list(keys: Keys<'_>) -> Option<String> {
    match keys {
        Keys::All => None,
        Keys::Only(keys) => Some(serde_json::json!(keys).to_string()),
    }
}

fn explain(error: rusqlite::Error) -> StoreError {
    StoreError(match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy) => "another process holds the file's lock, and may be frozen".to_owned(),
        Some(ErrorCode::CannotOpen) => "the file cannot be opened; check its directory and its permissions".to_owned(),
        _ => error.to_string(),
    })
}

/// Tells a file from another that has taken its name.
#[derive(Debug, PartialEq)]
struct FileId(u64, u64);

impl FileId {
    /// It does not open the file, since closing it again would drop the locks that SQLite holds.
    #[cfg(unix)]
    fn of(path: &Path) -> Option<Self> {
        use std::os::unix::fs::MetadataExt;
        std::fs::metadata(path).ok().map(|file| Self(file.dev(), file.ino()))
    }

    /// Windows does not let a database be deleted while it is open.
    #[cfg(not(unix))]
    fn of(_: &Path) -> Option<Self> {
        None
    }
}
