//! Recognising a job store, and making one in an empty database.

use std::fs;
use std::path::Path;

use rusqlite::{Connection, TransactionBehavior};

use super::connection::{VERSION, translate};
use super::migrate::run_migrations;
use crate::error::{Error, ErrorKind};
use crate::store::backend::{IfMissing, foreign, missing, other_version};

/// "TWJQ" in the file's header.
const APPLICATION_ID: i64 = 0x5457_4A51;
const SMALLEST_DATABASE: u64 = 512;

enum Contents {
    Nothing,
    Store { version: i64 },
    Foreign,
}

/// Refuses whatever is not a store of a known version, without changing it.
pub(super) fn recognise(connection: &mut Connection, name: &str, if_missing: IfMissing) -> Result<(), Error> {
    let failed = |cause| translate(name, cause);
    let mut found = contents(connection).map_err(failed)?;
    if matches!(found, Contents::Nothing) && if_missing == IfMissing::Create {
        found = create(connection).map_err(failed)?;
    }
    match found {
        Contents::Store { version: 1..=VERSION } => Ok(()),
        Contents::Store { version } => Err(other_version(name, version, VERSION)),
        Contents::Foreign => Err(foreign(name)),
        Contents::Nothing => Err(missing(name)),
    }
}

/// Names the causes that SQLite would call "unable to open database file", or miss.
pub(super) fn check_path(path: &Path, name: &str, if_missing: IfMissing) -> Result<(), Error> {
    match fs::metadata(path) {
        Ok(file) if !file.is_file() => Err(Error::invalid(format!("{name} is not a file: name one, such as jobs.db"))),
        // SQLite takes a file of one byte for an empty one, and overwrites it.
        Ok(file) if (1..SMALLEST_DATABASE).contains(&file.len()) => Err(foreign(name)),
        Ok(_) => Ok(()),
        Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => {
            Err(Error::new(ErrorKind::Unavailable, format!("cannot open {name}: {cause}")).caused_by(cause))
        }
        Err(_) if if_missing == IfMissing::Fail => Err(missing(name)),
        Err(_) if path.parent().is_some_and(Path::is_dir) => Ok(()),
        Err(_) => Err(Error::new(ErrorKind::NotFound, format!("cannot create {name}: its directory does not exist"))),
    }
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
        run_migrations(&transaction)?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    }
    transaction.commit()?;
    contents(connection)
}
