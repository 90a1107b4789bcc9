//! A store's file, open for reading and writing.

use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{fs, thread};

use parking_lot::{FairMutex, Mutex};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use threadworks_connect::sqlite::create_private;

use super::connection::{
    BUSY_PAUSE, begin_call, beside, cannot_use, connect, locked_out, stored_version, transact, translate,
};
use super::format::recognise;
use super::identity::Identity;
use super::log_growth::{LogGrowth, USUAL_BYTES};
use super::migrate::migrate;
use super::protection::Protected;
use crate::error::Error;
use crate::store::backend::{IfMissing, STORE_TIMEOUT};

/// What a commit must survive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Survive {
    /// For a change whose loss would lose a job.
    PowerLoss,
    /// For a change whose loss would only repeat a job. It waits for no disk flush.
    ProcessDeath,
}

pub(super) struct WritableFile {
    name: String,
    /// With links resolved, so that every process finds the same lock files.
    pub path: PathBuf,
    identity: Identity,
    connections: Protected<Connections>,
}

struct Connections {
    reader: Mutex<Connection>,
    /// Fair, so that busy producers and a busy consumer take turns.
    writer: FairMutex<Writer>,
}

struct Writer {
    connection: Connection,
    survives: Survive,
    log_growth: LogGrowth,
}

impl WritableFile {
    /// `None` if this user may only read the file. Nothing has been made beside it then.
    pub fn open(path: &Path, name: &str, if_missing: IfMissing) -> Result<Option<Self>, Error> {
        let failed = |cause| translate(name, cause);
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE;
        create_private(path).map_err(|cause| cannot_use(name, cause))?;
        let mut connection = connect(path, flags).map_err(failed)?;
        if connection.is_readonly("main").map_err(failed)? {
            return Ok(None);
        }
        let path = fs::canonicalize(path).map_err(|cause| cannot_use(name, cause))?;
        // Closing would otherwise fold another program's log into its file.
        let has_log = beside(&path, "-wal").exists();
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log).map_err(failed)?;
        recognise(&mut connection, name, if_missing)?;
        configure(&connection).map_err(failed)?;
        let reader = connect(&path, flags).map_err(failed)?;
        // A connection opens the log and its index at its first read.
        for connection in [&connection, &reader] {
            stored_version(connection).map_err(failed)?;
        }

        let identity = Identity::of(&path).map_err(|cause| cannot_use(name, cause))?;
        let writer = Writer { connection, survives: Survive::PowerLoss, log_growth: LogGrowth::new(&path) };
        let connections = Connections { reader: Mutex::new(reader), writer: FairMutex::new(writer) };
        let connections = Protected::new(connections, &path, &identity).map_err(|cause| cannot_use(name, cause))?;
        Ok(Some(Self { name: name.to_owned(), path, identity, connections }))
    }

    pub fn migrate(&self) -> Result<(), Error> {
        let writer = self.connections.writer.lock();
        migrate(&writer.connection, Some(&self.path)).map_err(|cause| translate(&self.name, cause))
    }

    /// Lends the connection for short reads, which waits for no writer.
    pub fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T, Error>) -> Result<T, Error> {
        self.identity.check(&self.name)?;
        work(&self.connections.reader.lock())
    }

    pub fn write<T>(
        &self,
        survive: Survive,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        let turn = self.connections.writer.try_lock_until(begin_call());
        let mut guard = turn.ok_or_else(|| self.locked_out())?;
        let Writer { connection, survives, log_growth } = &mut *guard;
        self.identity.check(&self.name)?;
        if *survives != survive {
            let level = if survive == Survive::PowerLoss { "FULL" } else { "NORMAL" };
            connection.pragma_update(None, "synchronous", level).map_err(|cause| translate(&self.name, cause))?;
            *survives = survive;
        }
        let value = transact(connection, "BEGIN IMMEDIATE", work)
            .map_err(|cause| if cause.is_locked_out() { self.locked_out() } else { cause.into_error(&self.name) })?;
        let change = log_growth.look(connection);
        drop(guard);
        if let Some(change) = change {
            change.log(&self.name);
        }
        // The files may have been deleted during the commit, which then holds nothing that can be acknowledged.
        if survive == Survive::PowerLoss {
            self.identity.check(&self.name)?;
        }
        Ok(value)
    }

    fn locked_out(&self) -> Error {
        match self.connections.writing_process() {
            Some(process) => locked_out(&self.name, &format!("process {process}")),
            None => locked_out(&self.name, "another process"),
        }
    }

    /// Runs a long read on a connection of its own, so that other readers do not wait for it.
    pub fn read_apart<T>(&self, work: impl FnOnce(&Connection) -> Result<T, Error>) -> Result<T, Error> {
        self.identity.check(&self.name)?;
        work(&connect(&self.path, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(|cause| translate(&self.name, cause))?)
    }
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
    connection.pragma_update(None, "journal_size_limit", USUAL_BYTES as i64)?;
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY")
}
