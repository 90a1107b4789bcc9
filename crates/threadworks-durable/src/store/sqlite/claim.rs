//! Choosing the jobs that a consumer gets.

use rusqlite::{Connection, Params, Row, params};

use crate::job::{Job, JobId};
use crate::store::backend::{CLAIM_BYTES, Claim, Position, Reply, Request, Want};
use crate::store::time::from_millis;

/// The start of a query whose rows `read_claim` reads.
macro_rules! select_jobs {
    ($rest:literal) => {
        concat!(
            "SELECT seq, id, attempts, failures, crashes, payload, undecodable_since, order_key, held_key FROM jobs ",
            $rest
        )
    };
}

const POISON: &str = select_jobs!("WHERE state = 'orphaned' AND crashes >= ?1 ORDER BY crashes DESC, seq");
const ORPHANS: &str = select_jobs!("WHERE state = 'orphaned' AND crashes < ?1 ORDER BY due_at, seq");
const RETRIES: &str = select_jobs!("WHERE state = 'ready' AND due_at > 0 ORDER BY due_at, seq");
const NEW_JOBS: &str = select_jobs!("WHERE state = 'ready' AND due_at = 0 ORDER BY seq");

/// Takes jobs for one consumer. Orphans come first. After them, due retries and new jobs take turns to lead, so that
/// neither can keep the other waiting.
pub(super) struct Claimer {
    holder: i64,
    lines: [&'static str; 2],
}

impl Claimer {
    pub fn new(holder: i64) -> Self {
        Self { holder, lines: [RETRIES, NEW_JOBS] }
    }

    /// Claims what the request wants, and counts what is left.
    pub fn serve(&mut self, db: &Connection, request: &Request<'_>, now: i64) -> rusqlite::Result<Reply> {
        if db.prepare_cached("SELECT 1 FROM queue WHERE is_paused")?.exists([])? {
            return Ok(Reply { is_paused: true, ..Reply::default() });
        }
        let claims = self.claim(db, request, now)?;
        Ok(Reply { claims, ..look_ahead(db, request, now)? })
    }

    fn claim(&mut self, db: &Connection, request: &Request<'_>, now: i64) -> rusqlite::Result<Vec<Claim>> {
        let mut chosen = Chosen { claims: Vec::new(), most: request.want.count(), bytes: 0, now };
        match request.want {
            Want::NOTHING => return Ok(Vec::new()),
            Want::Poison => chosen.add(db, POISON, [request.poison_after])?,
            Want::Ordinary(_) => {
                promote(db, now)?;
                chosen.add(db, ORPHANS, [request.poison_after])?;
                for line in self.lines {
                    chosen.add(db, line, [])?;
                }
                self.lines.reverse();
            }
        }
        // As in the triggers, OR FAIL spares a journal for each statement.
        let sql = "UPDATE OR FAIL jobs SET state = 'running', holder = ?2, attempts = attempts + 1 WHERE seq = ?1";
        let mut take = db.prepare_cached(sql)?;
        for Position(seq, _) in chosen.claims.iter().filter_map(|claim| claim.position) {
            take.execute([seq as i64, self.holder])?;
        }
        Ok(chosen.claims)
    }
}

struct Chosen {
    claims: Vec<Claim>,
    most: usize,
    bytes: usize,
    now: i64,
}

impl Chosen {
    /// Adds the jobs that a query gives, while there is room.
    fn add(&mut self, db: &Connection, sql: &str, values: impl Params) -> rusqlite::Result<()> {
        let mut statement = db.prepare_cached(sql)?;
        let mut rows = statement.query(values)?;
        while self.claims.len() < self.most
            && self.bytes < CLAIM_BYTES
            && let Some(row) = rows.next()?
        {
            let claim = read_claim(row, self.now)?;
            self.bytes += claim.job.payload.len();
            self.claims.push(claim);
        }
        Ok(())
    }
}

fn read_claim(row: &Row<'_>, now: i64) -> rusqlite::Result<Claim> {
    let count = |column| row.get(column).map(|count: i64| u32::try_from(count).unwrap_or(0));
    let id = JobId::from_stored(row.get_ref(1)?.as_bytes()?);
    Ok(Claim {
        job: Job { id, attempts: count(2)?, failures: count(3)?, payload: row.get(5)? },
        position: Some(Position(row.get::<_, i64>(0)? as u64, 0)),
        key: row.get(7)?,
        held_key: row.get(8)?,
        crashes: count(4)?,
        undecodable_for: row.get::<_, Option<i64>>(6)?.map(|since| from_millis(now.saturating_sub(since))),
    })
}

/// Makes delayed jobs ready once they are due, a bounded number at a time.
fn promote(db: &Connection, now: i64) -> rusqlite::Result<()> {
    // With the state as a parameter, SQLite would compile the statement again each time it is bound.
    for sql in [
        "SELECT seq FROM jobs WHERE state = 'delayed' AND due_at <= ?1 ORDER BY due_at LIMIT 256",
        "SELECT seq FROM jobs WHERE state = 'backing_off' AND due_at <= ?1 ORDER BY due_at LIMIT 256",
    ] {
        let mut due = db.prepare_cached(sql)?;
        for seq in due.query_map([now], |row| row.get(0))?.collect::<Result<Vec<i64>, _>>()? {
            db.prepare_cached("UPDATE jobs SET state = 'ready' WHERE seq = ?1")?.execute([seq])?;
        }
    }
    Ok(())
}

fn look_ahead(db: &Connection, request: &Request<'_>, now: i64) -> rusqlite::Result<Reply> {
    // A bare parameter as a LIMIT would have SQLite compile the statement again each time it is bound.
    let sql = "SELECT (SELECT count(*) FROM (
                          SELECT 1 FROM jobs WHERE state = 'ready'
                          UNION ALL SELECT 1 FROM jobs WHERE state = 'delayed' AND due_at <= ?2
                          UNION ALL SELECT 1 FROM jobs WHERE state = 'backing_off' AND due_at <= ?2
                          LIMIT ?1 + 0
                      )) + (SELECT count(*) FROM jobs WHERE state = 'orphaned' AND crashes < ?3),
                      (SELECT count(*) FROM jobs WHERE state = 'orphaned' AND crashes >= ?3),
                      (SELECT min(due_at) FROM jobs WHERE state = 'delayed' AND due_at > ?2),
                      (SELECT min(due_at) FROM jobs WHERE state = 'backing_off' AND due_at > ?2)";
    db.prepare_cached(sql)?.query_row(params![request.count_up_to as i64, now, request.poison_after], |row| {
        let (ready, poison, delay_ends, backoff_ends) = <(i64, i64, Option<i64>, Option<i64>)>::try_from(row)?;
        let next_due = delay_ends.into_iter().chain(backoff_ends).min().map(|due_at| from_millis(due_at - now));
        Ok(Reply { ready: ready as usize, poison: poison as usize, next_due, ..Reply::default() })
    })
}
