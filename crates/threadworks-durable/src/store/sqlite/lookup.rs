//! Finding, listing and cancelling the jobs of the backlog.

use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, Row, named_params};

use super::clock::now;
use super::outcomes;
use crate::job::JobId;
use crate::store::records::{JobStatus, StoredJob};
use crate::store::time::from_stamp;

pub(super) fn has_index_of_ids(db: &Connection) -> rusqlite::Result<bool> {
    db.prepare_cached("SELECT 1 FROM sqlite_schema WHERE name = 'jobs_by_id'")?.exists([])
}

/// Every job pays for this index, so it is made only once a job is looked up by its id.
pub(super) fn ensure_index_of_ids(db: &Connection) -> rusqlite::Result<()> {
    db.prepare_cached("CREATE INDEX IF NOT EXISTS jobs_by_id ON jobs (id)")?.execute([]).map(drop)
}

pub(super) fn status(db: &Connection, id: JobId) -> rusqlite::Result<Option<JobStatus>> {
    let sql = "SELECT CASE WHEN state = 'running' THEN 'running'
                           WHEN state IN ('delayed', 'backing_off') AND due_at > :now THEN 'delayed'
                           ELSE 'waiting' END FROM jobs WHERE id = :id
               UNION ALL SELECT 'dead' FROM dead_letters WHERE id = :id
               UNION ALL SELECT status FROM outcomes WHERE id = :id AND expires_at > :now";
    let values = named_params! { ":id": id.to_string(), ":now": now() };
    let status = db.prepare_cached(sql)?.query_row(values, |row| row.get::<_, String>(0)).optional()?;
    Ok(status.as_deref().and_then(JobStatus::from_stored))
}

pub(super) fn cancel(db: &Connection, id: JobId, keep_outcome: Duration) -> rusqlite::Result<bool> {
    ensure_index_of_ids(db)?;
    let text = id.to_string();
    let was_removed = db.prepare_cached("DELETE FROM jobs WHERE id = ?1 AND state <> 'running'")?.execute([&text])? > 0;
    if was_removed {
        db.prepare_cached("DELETE FROM unique_keys WHERE id = ?1")?.execute([&text])?;
        outcomes::keep(db, [id], JobStatus::Cancelled, keep_outcome.max(outcomes::time_of_consumers(db)?), now())?;
    }
    Ok(was_removed)
}

pub(super) fn jobs(db: &Connection, status: JobStatus, limit: usize) -> rusqlite::Result<Vec<StoredJob>> {
    let parts: &[&str] = match status {
        JobStatus::Waiting => &[
            "state = 'orphaned'",
            "state IN ('delayed', 'backing_off') AND due_at <= ?1",
            "state = 'ready'",
            "state = 'behind'",
        ],
        JobStatus::Delayed => &["state IN ('delayed', 'backing_off') AND due_at > ?1"],
        JobStatus::Running => &["state = 'running'"],
        JobStatus::Dead | JobStatus::Succeeded | JobStatus::Cancelled => &[],
    };
    let (mut jobs, now) = (Vec::new(), now());
    for part in parts {
        let mut statement = db.prepare(&format!(
            "SELECT id, payload, attempts, order_key, stored_at, CASE WHEN due_at > ?1 THEN due_at END FROM jobs
             WHERE {part} ORDER BY due_at, seq LIMIT {limit}"
        ))?;
        for job in statement.query_map([now], stored_job)?.take(limit - jobs.len()) {
            jobs.push(job?);
        }
    }
    Ok(jobs)
}

fn stored_job(row: &Row<'_>) -> rusqlite::Result<StoredJob> {
    Ok(StoredJob {
        id: JobId::from_stored(row.get_ref(0)?.as_bytes()?),
        payload: String::from_utf8_lossy(row.get_ref(1)?.as_bytes()?).into_owned(),
        attempts: row.get(2)?,
        key: row.get(3)?,
        stored_at: from_stamp(row.get(4)?),
        due_at: row.get::<_, Option<i64>>(5)?.map(from_stamp),
    })
}
