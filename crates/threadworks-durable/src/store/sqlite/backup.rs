//! Writing a store, as of one moment, to a new file.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use rusqlite::OpenFlags;
use threadworks_connect::sqlite::create_private;
use uuid::Uuid;

use super::connection::{VERSION, beside, connect, stored_version};
use super::database::Database;
use crate::error::{Error, ErrorKind};

pub(super) fn write(database: &Database, destination: &Path) -> Result<(), Error> {
    // A log that is left from another database would be read as this one's.
    for path in [destination.to_owned(), beside(destination, "-wal")] {
        if fs::symlink_metadata(&path).is_ok() {
            return Err(Error::invalid(format!("{} exists: name a new file for the backup", path.display())));
        }
    }
    let failed = |cause: io::Error| {
        let kind = if cause.kind() == io::ErrorKind::StorageFull { ErrorKind::Full } else { ErrorKind::Unavailable };
        Error::new(kind, format!("cannot back {} up to {}: {cause}", database.name, destination.display()))
            .caused_by(cause)
    };
    let destination = std::path::absolute(destination).map_err(failed)?;
    // Only a whole backup gets the name that was asked for.
    let partial = beside(&destination, &format!(".{}.partial", Uuid::now_v7()));
    create_private(&partial).map_err(failed)?;
    let result = database
        .read_apart(|source| copy(source, &partial).map_err(|cause| failed(to_io_error(cause))))
        .and_then(|()| publish(&partial, &destination).map_err(failed));
    if result.is_err() {
        let _ = fs::remove_file(&partial);
    }
    result
}

fn copy(source: &rusqlite::Connection, path: &Path) -> rusqlite::Result<()> {
    source.execute("VACUUM INTO CAST(?1 AS TEXT)", [path.as_os_str().as_encoded_bytes()])?;
    // The jobs that run now have no consumer in the copy, and that is no crash. An older format is kept as it is.
    let copy = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    if stored_version(&copy)? == VERSION {
        copy.execute("UPDATE jobs SET is_leaving = 1 WHERE state = 'running'", [])?;
    }
    Ok(())
}

fn publish(partial: &Path, destination: &Path) -> io::Result<()> {
    File::options().write(true).open(partial)?.sync_all()?;
    fs::rename(partial, destination)?;
    match destination.parent() {
        Some(directory) if cfg!(unix) => File::open(directory)?.sync_all(),
        _ => Ok(()),
    }
}

fn to_io_error(cause: rusqlite::Error) -> io::Error {
    match cause.sqlite_error_code() {
        Some(rusqlite::ErrorCode::DiskFull) => io::ErrorKind::StorageFull.into(),
        _ => io::Error::other(cause),
    }
}
