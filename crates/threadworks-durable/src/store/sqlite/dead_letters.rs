//! Reading, retrying and purging dead letters.

use rusqlite::{Connection, OptionalExtension, Row, params};

use super::clock::now;
use super::{append, keys};
use crate::job::JobId;
use crate::store::backend::{Disposal, Letters, Position};
use crate::store::records::{DeadLetter, DeathCause};
use crate::store::time::from_stamp;

/// The start of a query whose rows `read_letter` reads.
const SELECT: &str = "SELECT seq, id, payload, attempts, cause, error, died_at FROM dead_letters";

pub(super) fn find(db: &Connection, id: JobId) -> rusqlite::Result<Option<DeadLetter>> {
    let mut newest = db.prepare_cached(&format!("{SELECT} WHERE id = ?1 ORDER BY seq DESC"))?;
    Ok(newest.query_row([id.to_string()], read_letter).optional()?.map(|(_, letter)| letter))
}

pub(super) fn list(db: &Connection, after: Position, limit: usize) -> rusqlite::Result<Vec<(Position, DeadLetter)>> {
    let mut later = db.prepare_cached(&format!("{SELECT} WHERE seq > ?1 ORDER BY seq"))?;
    later.query_map([after.0 as i64], read_letter)?.take(limit).collect()
}

pub(super) fn last(db: &Connection) -> rusqlite::Result<Option<Position>> {
    let last: Option<i64> = db.query_row("SELECT max(seq) FROM dead_letters", [], |row| row.get(0))?;
    Ok(last.map(|seq| Position(seq as u64, 0)))
}

pub(super) fn dispose(db: &Connection, letters: Letters, disposal: Disposal) -> rusqlite::Result<u64> {
    let seq = |row: &Row<'_>| row.get::<_, i64>(0);
    let chosen: Vec<i64> = match letters {
        Letters::Named(id) => {
            let mut named = db.prepare_cached("SELECT seq FROM dead_letters WHERE id = ?1")?;
            named.query_map([id.to_string()], seq)?.collect::<Result<_, _>>()?
        }
        Letters::Through { last, limit } => {
            let mut oldest = db.prepare_cached("SELECT seq FROM dead_letters WHERE seq <= ?1 ORDER BY seq")?;
            oldest.query_map([last.0 as i64], seq)?.take(limit).collect::<Result<_, _>>()?
        }
    };
    for &seq in &chosen {
        if disposal == Disposal::Retry {
            requeue(db, seq)?;
        } else {
            let sql = "DELETE FROM unique_keys WHERE id = (SELECT id FROM dead_letters WHERE seq = ?1)";
            db.prepare_cached(sql)?.execute([seq])?;
        }
        db.prepare_cached("DELETE FROM dead_letters WHERE seq = ?1")?.execute([seq])?;
    }
    Ok(chosen.len() as u64)
}

/// Copies a dead letter to the end of the backlog.
fn requeue(db: &Connection, seq: i64) -> rusqlite::Result<()> {
    let (sql, now) = ("SELECT id, order_key, held_key FROM dead_letters WHERE seq = ?1", now());
    let (id, key, held_key): (String, Option<String>, Option<String>) =
        db.prepare_cached(sql)?.query_row([seq], |row| row.try_into())?;
    if let Some(held_key) = held_key {
        append::take_unique_key(db, &held_key, &id, None, now)?;
    }
    let sql = "INSERT INTO jobs (id, stored_at, state, attempts, order_key, held_key, payload)
               SELECT id, ?2, ?3, attempts, order_key, held_key, payload FROM dead_letters WHERE seq = ?1";
    db.prepare_cached(sql)?.execute(params![seq, now, keys::state_on_arrival(db, key.as_deref(), 0, now)?]).map(drop)
}

fn read_letter(row: &Row<'_>) -> rusqlite::Result<(Position, DeadLetter)> {
    let letter = DeadLetter {
        id: JobId::from_stored(row.get_ref(1)?.as_bytes()?),
        payload: String::from_utf8_lossy(row.get_ref(2)?.as_bytes()?).into_owned(),
        attempts: row.get(3)?,
        cause: DeathCause::from_stored(row.get_ref(4)?.as_str()?),
        error: row.get(5)?,
        died_at: from_stamp(row.get(6)?),
    };
    Ok((Position(row.get::<_, i64>(0)? as u64, 0), letter))
}
