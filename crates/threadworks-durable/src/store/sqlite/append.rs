//! Storing new jobs.

use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, params};

use super::clock::{due_after, now};
use super::keys;
use crate::job::{Added, Due, JobId, NewJob, Once};
use crate::store::backend::{CLOCK_WAS_WRONG, Room};
use crate::store::time::{to_millis, to_stamp};

/// Gives `None` for each job that found no room.
pub(super) fn append(db: &Connection, jobs: &[NewJob], room: Room) -> rusqlite::Result<Vec<Option<Added>>> {
    let backlog: i64 = db.prepare_cached("SELECT backlog FROM totals")?.query_row([], |row| row.get(0))?;
    let free = room.max_jobs.saturating_sub(backlog as u64);
    let (mut free, now) = (if free < room.least_for(jobs.len()) { 0 } else { free }, now());
    if jobs.iter().any(|new| !new.options.is_plain()) {
        // More than can be added, so that they are removed even while no consumer runs.
        remove_expired_keys(db, 2 * jobs.len() as i64, now)?;
    }
    // OR FAIL spares each row a statement journal; any error rolls the whole transaction back anyway.
    let sql = "INSERT OR FAIL INTO jobs (id, stored_at, state, payload) VALUES (?1, ?2, 'ready', ?3)";
    let mut insert_plain = db.prepare_cached(sql)?;
    let mut outcomes = Vec::with_capacity(jobs.len());
    for new in jobs {
        let first = match &new.options.once {
            Some(Once::Unique { key, .. }) => owner_of_unique_key(db, key, now)?,
            // No caller needs the job of an earlier offer, so this one's id stands for it.
            Some(Once::Tick { name, at }) if free > 0 && !take_tick(db, name, to_stamp(*at), new, now)? => {
                Some(new.job.id)
            }
            _ => None,
        };
        if first.is_some() || free == 0 {
            outcomes.push(first.map(Added::duplicate_of));
            continue;
        }
        if new.options.is_plain() {
            insert_plain.execute(params![new.job.id.to_string(), now, new.job.payload])?;
        } else {
            insert_with_options(db, new, now)?;
        }
        free -= 1;
        outcomes.push(Some(Added::new(new.job.id)));
    }
    Ok(outcomes)
}

fn owner_of_unique_key(db: &Connection, key: &str, now: i64) -> rusqlite::Result<Option<JobId>> {
    db.prepare_cached("SELECT id FROM unique_keys WHERE key = ?1 AND expires_at > ?2")?
        .query_row(params![key, now], |row| Ok(JobId::from_stored(row.get_ref(0)?.as_bytes()?)))
        .optional()
}

/// Says whether this tick of a recurring job gets a job: it is new, and the last tick's job does not still wait.
fn take_tick(db: &Connection, name: &str, tick: i64, new: &NewJob, now: i64) -> rusqlite::Result<bool> {
    let sql = "SELECT at FROM ticks WHERE name = ?1";
    let last: i64 = db.prepare_cached(sql)?.query_row([name], |row| row.get(0)).optional()?.unwrap_or(i64::MIN);
    if last < tick || last > now + to_millis(CLOCK_WAS_WRONG) {
        db.prepare_cached("INSERT OR REPLACE INTO ticks VALUES (?1, ?2)")?.execute(params![name, tick])?;
    }
    Ok(last < tick && !keys::has_waiting_job(db, new.options.key.as_deref().unwrap_or_default())?)
}

fn insert_with_options(db: &Connection, NewJob { job, options }: &NewJob, now: i64) -> rusqlite::Result<()> {
    let id = job.id.to_string();
    if let Some(Once::Unique { key, window }) = &options.once {
        take_unique_key(db, key, &id, *window, now)?;
    }
    let due_at = match options.due {
        Some(Due::After(delay)) if !delay.is_zero() => due_after(delay, now),
        Some(Due::At(time)) if to_stamp(time) > now => to_stamp(time),
        _ => 0,
    };
    let state = keys::state_on_arrival(db, options.key.as_deref(), due_at, now)?;
    let sql = "INSERT OR FAIL INTO jobs (id, stored_at, state, due_at, order_key, held_key, payload)
               VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)";
    let row = params![id, now, state, due_at, options.key, options.held_key(), job.payload];
    db.prepare_cached(sql)?.execute(row).map(drop)
}

/// Gives the key to a job if it is free: for a `window`, or with none until the job has ended.
pub(super) fn take_unique_key(
    db: &Connection,
    key: &str,
    id: &str,
    window: Option<Duration>,
    now: i64,
) -> rusqlite::Result<()> {
    let sql = "INSERT INTO unique_keys VALUES (?1, ?2, ?3)
               ON CONFLICT DO UPDATE SET id = ?2, expires_at = ?3 WHERE expires_at <= ?4";
    let expires_at = window.map_or(i64::MAX, |window| now + to_millis(window));
    db.prepare_cached(sql)?.execute(params![key, id, expires_at, now]).map(drop)
}

pub(super) fn has_expired_keys(db: &Connection, now: i64) -> rusqlite::Result<bool> {
    db.prepare_cached("SELECT 1 FROM unique_keys WHERE expires_at <= ?1")?.exists([now])
}

pub(super) fn remove_expired_keys(db: &Connection, limit: i64, now: i64) -> rusqlite::Result<()> {
    let sql = "DELETE FROM unique_keys WHERE key IN (SELECT key FROM unique_keys WHERE expires_at <= ?1 LIMIT ?2 + 0)";
    db.prepare_cached(sql)?.execute([now, limit]).map(drop)
}
