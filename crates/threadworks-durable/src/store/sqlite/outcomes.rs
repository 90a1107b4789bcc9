//! Remembering for a while how jobs have ended.

use std::time::Duration;

use rusqlite::{Connection, params};

use crate::job::JobId;
use crate::store::records::JobStatus;
use crate::store::time::{from_millis, to_millis};

pub(super) fn keep(
    db: &Connection,
    jobs: impl IntoIterator<Item = JobId>,
    status: JobStatus,
    time: Duration,
    now: i64,
) -> rusqlite::Result<()> {
    if time.is_zero() {
        return Ok(());
    }
    let (mut insert, mut added) = (db.prepare_cached("INSERT OR REPLACE INTO outcomes VALUES (?1, ?2, ?3)")?, 0);
    for id in jobs {
        added += insert.execute(params![id.to_string(), status.as_str(), now + to_millis(time)])?;
    }
    // More than were added, so that the table keeps its size at any rate of jobs.
    remove_expired(db, 2 * added as i64, now)
}

pub(super) fn has_expired(db: &Connection, now: i64) -> rusqlite::Result<bool> {
    db.prepare_cached("SELECT 1 FROM outcomes WHERE expires_at <= ?1")?.exists([now])
}

pub(super) fn remove_expired(db: &Connection, limit: i64, now: i64) -> rusqlite::Result<()> {
    let sql = "DELETE FROM outcomes WHERE id IN (SELECT id FROM outcomes WHERE expires_at <= ?1 LIMIT ?2 + 0)";
    db.prepare_cached(sql)?.execute([now, limit]).map(drop)
}

/// For how long the queue's latest consumer keeps outcomes.
pub(super) fn time_of_consumers(db: &Connection) -> rusqlite::Result<Duration> {
    db.prepare_cached("SELECT keep_outcomes FROM queue")?.query_row([], |row| row.get(0)).map(from_millis)
}

pub(super) fn set_time_of_consumers(db: &Connection, time: Duration) -> rusqlite::Result<()> {
    db.execute("UPDATE queue SET keep_outcomes = ?1", [to_millis(time)]).map(drop)
}
