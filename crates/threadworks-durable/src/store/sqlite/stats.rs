//! A store's counts and ages.

use std::path::Path;
use std::sync::Arc;

use rusqlite::Connection;

use super::clock::now;
use super::database::Database;
use super::slots::{is_any_taken, is_vacant};
use super::writable::Survive;
use crate::error::Error;
use crate::store::records::{Reading, StoreStats};
use crate::store::time::{from_millis, from_stamp};

pub(super) fn read(db: &Connection, database: &Database) -> rusqlite::Result<Reading> {
    let (now, path) = (now(), database.path());
    let age = |time: i64| from_millis(now.saturating_sub(time));
    let abandoned_since = path.map_or(Ok(None), |path| abandoned_since(db, path))?;
    db.prepare_cached(include_str!("stats.sql"))?.query_row([now], |row| {
        let count = |column| row.get(column).map(|count: i64| count as u64);
        let time = |column| row.get::<_, Option<i64>>(column);
        let stats = StoreStats {
            backlog: count(0)?,
            running: count(1)?,
            delayed: count(2)?,
            dead_letters: count(3)?,
            oldest_age: time(4)?.map(age),
            oldest_due_age: time(5)?.map(age).max(abandoned_since.map(age)),
            last_dead_letter_at: time(6)?.map(from_stamp),
            is_paused: row.get(7)?,
            ..StoreStats::default()
        };
        let has_consumer = Arc::strong_count(&database.own_consumers) > 1 || path.is_some_and(is_any_taken);
        Ok(Reading { stats, has_consumer: Some(has_consumer), since_resume: time(8)?.map(age) })
    })
}

/// A dead consumer's jobs are due again, though with no consumer left they stay marked as running. The time of its
/// death is not known, so they count from when they were last due.
fn abandoned_since(db: &Connection, path: &Path) -> rusqlite::Result<Option<i64>> {
    let sql = "SELECT holder, min(max(due_at, stored_at)) FROM jobs
               WHERE state = 'running' AND holder NOT NULL GROUP BY holder";
    let holders: Vec<(i64, i64)> =
        db.prepare_cached(sql)?.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
    Ok(holders.into_iter().filter(|&(holder, _)| is_vacant(path, holder)).map(|(_, since)| since).min())
}

/// Counts the jobs anew, if the totals are wrong. Only a change by hand can make them so.
pub(super) fn mend_totals(database: &Database) -> Result<(), Error> {
    let counts = "(SELECT count(*) FROM jobs), (SELECT count(*) FROM jobs WHERE state IN ('delayed', 'backing_off')),
                  (SELECT count(*) FROM dead_letters)";
    let are_right = format!("SELECT 1 FROM totals WHERE (backlog, delayed, dead_letters) = ({counts})");
    if database.read(|db| db.prepare(&are_right)?.exists([]))? {
        return Ok(());
    }
    let recount = format!("DELETE FROM totals; INSERT INTO totals VALUES ({counts})");
    database.write(Survive::ProcessDeath, |db| db.execute_batch(&recount))
}
