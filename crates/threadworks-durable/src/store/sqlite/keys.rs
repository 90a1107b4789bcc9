//! Order by key. Of the jobs with one key, all but the one with the lowest `seq` are behind.

use rusqlite::{Connection, OptionalExtension, params};

/// The state for a job that joins the end of its key, and is due at `due_at`.
pub(super) fn state_on_arrival(
    db: &Connection,
    key: Option<&str>,
    due_at: i64,
    now: i64,
) -> rusqlite::Result<&'static str> {
    Ok(match key {
        Some(key) if has_job_after(db, key, i64::MIN)? => "behind",
        _ if due_at > now => "delayed",
        _ => "ready",
    })
}

pub(super) fn has_job_after(db: &Connection, key: &str, seq: i64) -> rusqlite::Result<bool> {
    db.prepare_cached("SELECT 1 FROM jobs WHERE order_key = ?1 AND seq > ?2")?.exists(params![key, seq])
}

/// Whether a job of this key has yet to start.
pub(super) fn has_waiting_job(db: &Connection, key: &str) -> rusqlite::Result<bool> {
    let sql = "SELECT state <> 'running' FROM jobs WHERE order_key = ?1 ORDER BY seq DESC LIMIT 1";
    Ok(db.prepare_cached(sql)?.query_row([key], |row| row.get(0)).optional()?.unwrap_or(false))
}
