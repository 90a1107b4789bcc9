//! One way to run transactions, whether the store is a file, a file that this user may only read, or memory.

use std::path::Path;
use std::sync::Arc;

use parking_lot::{FairMutex, Mutex};
use rusqlite::Connection;
use threadworks_connect::sqlite::{Address, MEMORY};

use super::connection::{CACHED_STATEMENTS, VERSION, begin_call, cannot_use, stored_version, transact, translate};
use super::format::{check_path, recognise};
use super::migrate::MigratedCopy;
use super::read_only::ReadOnlyFile;
use super::writable::{Survive, WritableFile};
use crate::error::{Error, ErrorKind};
use crate::store::backend::IfMissing;

pub(super) struct Database {
    pub name: String,
    /// Each consumer in this process keeps a clone.
    pub own_consumers: Arc<()>,
    storage: Storage,
    copy: Mutex<Option<MigratedCopy>>,
}

enum Storage {
    Writable(Box<WritableFile>),
    ReadOnly(ReadOnlyFile),
    Memory(FairMutex<Connection>),
}

impl Database {
    pub fn open(address: Address, if_missing: IfMissing) -> Result<Self, Error> {
        begin_call();
        let (Address::File(path) | Address::ExistingFile(path) | Address::ReadOnlyFile(path)) = &address else {
            return Self::in_memory(MEMORY, if_missing);
        };
        let name = path.display().to_string();
        // SQLite never reads an absolute path as `:memory:` or a `file:` URL.
        let path = std::path::absolute(path).map_err(|cause| cannot_use(&name, cause))?;
        if !matches!(address, Address::ReadOnlyFile(_)) {
            let if_missing = if matches!(address, Address::File(_)) { if_missing } else { IfMissing::Fail };
            check_path(&path, &name, if_missing)?;
            if let Some(file) = WritableFile::open(&path, &name, if_missing)? {
                return Ok(Self::new(&name, Storage::Writable(Box::new(file))));
            }
        }
        check_path(&path, &name, IfMissing::Fail)?;
        Ok(Self::new(&name, Storage::ReadOnly(ReadOnlyFile::open(&path, &name)?)))
    }

    pub fn in_memory(name: &str, if_missing: IfMissing) -> Result<Self, Error> {
        let mut connection = Connection::open_in_memory().map_err(|cause| translate(name, cause))?;
        connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        recognise(&mut connection, name, if_missing)?;
        Ok(Self::new(name, Storage::Memory(FairMutex::new(connection))))
    }

    fn new(name: &str, storage: Storage) -> Self {
        Self { name: name.to_owned(), own_consumers: Arc::default(), storage, copy: Mutex::default() }
    }

    /// The file beside which consumers keep their locks; `None` for a store in memory.
    pub fn path(&self) -> Option<&Path> {
        match &self.storage {
            Storage::Writable(file) => Some(&file.path),
            Storage::ReadOnly(file) => Some(&file.path),
            Storage::Memory(_) => None,
        }
    }

    pub fn check_writable(&self) -> Result<(), Error> {
        if matches!(self.storage, Storage::ReadOnly(_)) { Err(self.read_only()) } else { Ok(()) }
    }

    /// A store that may only be read stays as it is.
    pub fn migrate(&self) -> Result<(), Error> {
        begin_call();
        match &self.storage {
            Storage::Writable(file) => file.migrate(),
            Storage::ReadOnly(_) | Storage::Memory(_) => Ok(()),
        }
    }

    /// Reads one snapshot, in the newest format.
    pub fn read<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, Error> {
        let read = |db: &Connection| {
            let mut copy = self.copy.lock();
            let snapshot = match (stored_version(db), copy.take().filter(MigratedCopy::is_fresh)) {
                (Ok(..VERSION), fresh) => {
                    let fresh = fresh.map_or_else(|| MigratedCopy::of(db), Ok);
                    transact(
                        &copy.insert(fresh.map_err(|cause| translate(&self.name, cause))?).connection,
                        "BEGIN",
                        work,
                    )
                }
                _ => {
                    drop(copy);
                    transact(db, "BEGIN", work)
                }
            };
            snapshot.map_err(|cause| cause.into_error(&self.name))
        };
        begin_call();
        match &self.storage {
            Storage::Writable(file) => file.read(read),
            _ => self.read_apart(read),
        }
    }

    pub fn write<T>(
        &self,
        survive: Survive,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        match &self.storage {
            Storage::Writable(file) => file.write(survive, work),
            Storage::ReadOnly(_) => Err(self.read_only()),
            Storage::Memory(db) => {
                transact(&db.lock(), "BEGIN", work).map_err(|failure| failure.into_error(&self.name))
            }
        }
    }

    /// Lends a connection that is in no transaction. In a file, it is one that no other reader waits for.
    pub fn read_apart<T>(&self, work: impl FnOnce(&Connection) -> Result<T, Error>) -> Result<T, Error> {
        begin_call();
        match &self.storage {
            Storage::Writable(file) => file.read_apart(work),
            Storage::ReadOnly(file) => file.read(|connection| work(connection)),
            Storage::Memory(connection) => work(&connection.lock()),
        }
    }

    fn read_only(&self) -> Error {
        let message =
            format!("{} is open only for reading: this user may not write to it, or mode=ro was given", self.name);
        Error::new(ErrorKind::Unavailable, message)
    }
}
