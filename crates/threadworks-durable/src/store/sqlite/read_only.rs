//! A store's file that this process may only read.
//!
//! An ordinary reader makes `-wal` and `-shm` files if there are none. One that cannot write to the database cannot
//! remove them again, and as they are its own, the store's owner could no longer write. So each read has a connection
//! of its own, which uses those files only if they are there already.

use std::fs;
use std::path::{Path, PathBuf};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, OpenFlags};

use super::connection::{beside, cannot_use, connect, translate};
use super::format::recognise;
use crate::error::Error;
use crate::store::backend::IfMissing;

pub(super) struct ReadOnlyFile {
    name: String,
    pub path: PathBuf,
}

impl ReadOnlyFile {
    pub fn open(path: &Path, name: &str) -> Result<Self, Error> {
        let path = fs::canonicalize(path).map_err(|cause| cannot_use(name, cause))?;
        let file = Self { name: name.to_owned(), path };
        file.read(|connection| recognise(connection, name, IfMissing::Fail))?;
        Ok(file)
    }

    pub fn read<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T, Error>) -> Result<T, Error> {
        if beside(&self.path, "-wal").exists() {
            return work(&mut self.connect("readonly_shm=1")?);
        }
        // Nobody has the store open. This read takes no lock, so it is good only if the file does not change under it.
        let modified = || fs::metadata(&self.path).and_then(|file| file.modified()).ok();
        let before = modified();
        let result = work(&mut self.connect("immutable=1")?);
        if modified() != before {
            return Err(cannot_use(&self.name, "it changed while it was read; try again"));
        }
        result
    }

    fn connect(&self, parameter: &str) -> Result<Connection, Error> {
        let path = percent_encode(self.path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        connect(format!("file:{path}?{parameter}").as_ref(), flags).map_err(|cause| translate(&self.name, cause))
    }
}
