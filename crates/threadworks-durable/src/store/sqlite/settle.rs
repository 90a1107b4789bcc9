//! Recording what became of a consumer's jobs.

use rusqlite::{Connection, params};

use super::clock::due_after;
use super::keys;
use crate::job::Job;
use crate::store::backend::{Action, Claim, Position, Settlement};

pub(super) fn settle(db: &Connection, settlement: &Settlement, holder: i64, now: i64) -> rusqlite::Result<()> {
    match settlement.action {
        Action::Complete | Action::DeadLetter { .. } => remove(db, settlement, holder, now),
        _ => put_back(db, settlement, holder, now),
    }
}

/// Whether the settlement lets the next job of a key go.
pub(super) fn frees_a_job(db: &Connection, Settlement { claim, action }: &Settlement) -> rusqlite::Result<bool> {
    match (claim, action) {
        (
            Claim { key: Some(key), position: Some(Position(seq, _)), .. },
            Action::Complete | Action::DeadLetter { .. },
        ) => keys::has_job_after(db, key, *seq as i64),
        _ => Ok(false),
    }
}

fn remove(db: &Connection, Settlement { claim, action }: &Settlement, holder: i64, now: i64) -> rusqlite::Result<()> {
    if let Some(Position(seq, _)) = claim.position
        && db.prepare_cached("DELETE FROM jobs WHERE seq = ?1 AND holder = ?2")?.execute([seq as i64, holder])? == 0
    {
        return Ok(());
    }
    if let Some((cause, error)) = action.death() {
        let Job { id, payload, attempts, .. } = &claim.job;
        let sql = "INSERT INTO dead_letters (id, died_at, attempts, cause, error, order_key, held_key, payload)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)";
        let row = params![id.to_string(), now, attempts, cause.as_str(), error, claim.key, claim.held_key, payload];
        db.prepare_cached(sql)?.execute(row)?;
    }
    Ok(())
}

fn put_back(db: &Connection, Settlement { claim, action }: &Settlement, holder: i64, now: i64) -> rusqlite::Result<()> {
    let Job { id, payload, attempts, failures } = &claim.job;
    // With no time of its own, a job keeps its turn. One that was never stored then stands in line with the new jobs.
    let (state, due_at) = match action {
        Action::Release => ("ready", None),
        _ if action.wait().is_zero() => ("ready", Some(now)),
        Action::Postpone { after } => ("delayed", Some(due_after(*after, now))),
        _ => ("backing_off", Some(due_after(action.wait(), now))),
    };
    let Some(Position(seq, _)) = claim.position else {
        let sql = "INSERT INTO jobs (id, stored_at, state, due_at, attempts, failures, payload)
                   VALUES (?1, ?2, ?3, coalesce(?4, 0), ?5, ?6, ?7)";
        let row = params![id.to_string(), now, state, due_at, attempts, failures, payload];
        return db.prepare_cached(sql)?.execute(row).map(drop);
    };
    let stays_undecodable = matches!(action, Action::Release | Action::RetryUndecodable { .. });
    let failed_to_decode_at = matches!(action, Action::RetryUndecodable { .. }).then_some(now);
    let sql = "UPDATE jobs SET state = ?3, due_at = coalesce(?4, due_at), attempts = ?5, failures = ?6, crashes = 0,
                               holder = NULL, is_leaving = 0,
                               undecodable_since = iif(?7, coalesce(undecodable_since, ?8), NULL)
               WHERE seq = ?1 AND holder = ?2";
    let row = params![seq as i64, holder, state, due_at, attempts, failures, stays_undecodable, failed_to_decode_at];
    db.prepare_cached(sql)?.execute(row).map(drop)
}
