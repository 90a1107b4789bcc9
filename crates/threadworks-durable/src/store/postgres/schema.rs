//! The store's schema: finding it, making it and bringing it up to date.
//!
//! The tables are the *format*, which changes by numbered migrations. The functions are code: a release with a higher
//! *revision* replaces them, and one with a lower leaves them. So within a format, a revision keeps what earlier ones
//! call.

use std::sync::LazyLock;
use std::time::Duration;

use threadworks_connect::postgres::{CallError, Connection, SqlState};

use super::client::{QueueClient, only};
use crate::error::{Error, ErrorKind};
use crate::store::backend::{foreign, other_version};

/// Each makes the format with its number. Never change one that has been released.
const MIGRATIONS: [&str; 3] =
    [include_str!("migrations/1.sql"), include_str!("migrations/2.sql"), include_str!("migrations/3.sql")];
const FORMAT: i32 = MIGRATIONS.len() as i32;

const FUNCTIONS: [&str; 9] = [
    include_str!("functions/keys.sql"),
    include_str!("functions/unique_keys.sql"),
    include_str!("functions/counts.sql"),
    include_str!("functions/housekeeping.sql"),
    include_str!("functions/enqueue.sql"),
    include_str!("functions/producer.sql"),
    include_str!("functions/reading.sql"),
    include_str!("functions/consumer.sql"),
    include_str!("functions/settings.sql"),
];
/// It rises with each change to the functions, and with each new format.
const REVISION: i32 = 2;

/// A migration builds indexes, and may first wait for its turn and its locks.
const LONGEST_MIGRATION: Duration = Duration::from_secs(600);

/// The SQL that makes a PostgreSQL job store or brings it up to date, for a database in which the application may not.
///
/// It is one statement, and safe to run again. It makes the schema `threadworks`, which holds every queue of the
/// database.
///
/// Jobs and dead letters may be changed by hand, restored or replicated. Counts under 1,000 are always exact. After a
/// change with triggers off, larger counts are corrected at the next full count. That count runs every 10 s, plus 5
/// minutes for each million jobs, and above 100,000 jobs it needs a running consumer. It also frees the
/// `unique_until_done` keys of truncated jobs.
pub fn postgres_schema() -> &'static str {
    static SQL: LazyLock<String> = LazyLock::new(|| {
        let step = |(number, sql)| format!("        IF stored_format < {number} THEN\n\n{sql}\n        END IF;\n");
        include_str!("install.sql")
            .replace("{FORMAT}", &FORMAT.to_string())
            .replace("{REVISION}", &REVISION.to_string())
            .replace("{MIGRATIONS}", &(1..).zip(MIGRATIONS).map(step).collect::<String>())
            .replace("{FUNCTIONS}", &FUNCTIONS.join("\n"))
            .replace("{TRIGGERS}", include_str!("functions/triggers.sql"))
    });
    &SQL
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Found {
    Nothing,
    Outdated,
    UpToDate,
}

/// Refuses a store of a newer format.
pub(super) fn find(client: &QueueClient) -> Result<Found, Error> {
    let numbers = client.server.call_or_repeat(|it| Ok((number(it, "job_format")?, number(it, "job_revision")?)));
    match numbers.map_err(|cause| client.explain(cause))? {
        (None, _) => Ok(Found::Nothing),
        (Some(format), _) if format > FORMAT => Err(other_version(client.name(), format, FORMAT.into())),
        (_, Some(revision)) if revision >= REVISION => Ok(Found::UpToDate),
        _ => Ok(Found::Outdated),
    }
}

/// What one of the store's functions gives, if it has that function.
fn number(connection: &mut Connection, function: &str) -> Result<Option<i32>, CallError> {
    let sql =
        format!("SELECT FROM pg_proc WHERE pronamespace = to_regnamespace('threadworks') AND proname = '{function}'");
    if connection.query(&sql, &[])?.is_empty() {
        return Ok(None);
    }
    Ok(only(connection.query(&format!("SELECT threadworks.{function}()"), &[])?).try_get(0)?)
}

pub(super) fn install(client: &QueueClient) -> Result<(), Error> {
    let found = find(client)?;
    if found == Found::UpToDate {
        return Ok(());
    }
    let installed = client.server.call(|connection| {
        connection.allow(LONGEST_MIGRATION);
        connection.query(postgres_schema(), &[])
    });
    let Err(cause) = installed else { return Ok(()) };
    let (store, way_out) = (client.name(), "have its owner run the SQL that `threadworks jobs --schema` prints");
    let error = match (cause.code(), found) {
        (Some(&SqlState::DUPLICATE_TABLE | &SqlState::DUPLICATE_OBJECT), Found::Nothing) => foreign(store),
        (Some(&SqlState::INSUFFICIENT_PRIVILEGE), Found::Nothing) => Error::new(
            ErrorKind::NotFound,
            format!("there is no job store at {store}, and its user may not make one: {way_out}"),
        ),
        (Some(&SqlState::INSUFFICIENT_PRIVILEGE), _) => Error::new(
            ErrorKind::Incompatible,
            format!("the job store at {store} is of an earlier release, and its user may not upgrade it: {way_out}"),
        ),
        _ => return Err(client.explain(cause)),
    };
    Err(error.caused_by(cause.into_source()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_to_the_functions_comes_with_a_new_revision() {
        let code = FUNCTIONS.iter().flat_map(|file| file.lines()).filter(|line| !line.trim_start().starts_with("--"));
        let bytes = code.flat_map(str::split_whitespace).flat_map(str::bytes);
        let checksum = bytes.fold(0_u32, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte.into()));
        assert_eq!(
            (REVISION, checksum),
            (2, 2_789_350_170),
            "raise REVISION, or stores will keep the former functions"
        );
    }
}
