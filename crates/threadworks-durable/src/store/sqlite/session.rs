//! A consumer of a SQLite store. The numbers of the states are explained in `schema.sql`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rusqlite::{Connection, Row, params};

use super::database::{Database, Survive, millis, now};
use super::slots::Slot;
use crate::error::{Error, ErrorKind};
use crate::job::{Job, JobId};
use crate::store::backend::{Fate, Held, Position, Reply, Request, Session, Settlement, Want};

const SWEEP_EVERY: Duration = Duration::from_millis(500);

pub(super) struct SqliteSession {
    database: Arc<Database>,
    slot: Slot,
    last_sweep: Option<Instant>,
}

impl SqliteSession {
    pub fn join(database: Arc<Database>) -> Result<Self, Error> {
        let slot = Slot::take_any(&database.path).map_err(|cause| cannot_lock(&database, &cause))?;
        Ok(Self { database, slot, last_sweep: None })
    }

    /// Frees the jobs of consumers that have died.
    fn sweep(&mut self) -> Result<(), Error> {
        let holders: Vec<i64> = self.database.read(|db| {
            let sql = "SELECT DISTINCT holder FROM jobs WHERE state = 0 AND holder NOT NULL";
            db.prepare_cached(sql)?.query_map([], |row| row.get(0))?.collect()
        })?;
        for holder in holders {
            if holder != self.slot.number {
                // Kept for the write, so that no new consumer claims jobs under this number meanwhile.
                let slot = Slot::take(&self.database.path, holder);
                if let Some(vacant) = slot.map_err(|cause| cannot_lock(&self.database, &cause))? {
                    self.orphan(&vacant)?;
                }
            } else if self.last_sweep.is_none() {
                // Nothing is claimed before the first sweep, so these belong to the number's last owner.
                self.orphan(&self.slot)?;
            }
        }
        self.last_sweep = Some(Instant::now());
        Ok(())
    }

    fn orphan(&self, slot: &Slot) -> Result<(), Error> {
        let sql = "UPDATE jobs SET state = 1, holder = NULL, crashes = crashes + 1 WHERE state = 0 AND holder = ?1";
        self.database.write(Survive::ProcessDeath, |db| db.prepare_cached(sql)?.execute([slot.number])).map(drop)
    }

    fn settle(&self, db: &Connection, Settlement { held, fate }: &Settlement, now: i64) -> rusqlite::Result<()> {
        let Job { id, payload, attempts, failures } = &held.job;
        let claim = held.position.map(|Position(seq, _)| (seq as i64, self.slot.number));
        match (fate, claim) {
            (Fate::Again { after }, _) => {
                let (state, due_at) = if after.is_zero() { (2, 0) } else { (3, now + after.as_millis() as i64 + 1) };
                if let Some((seq, holder)) = claim {
                    let sql = "UPDATE jobs SET state = ?3, due_at = ?4, attempts = ?5, failures = ?6, crashes = 0,
                               holder = NULL WHERE seq = ?1 AND holder = ?2";
                    db.prepare_cached(sql)?.execute(params![seq, holder, state, due_at, attempts, failures])?;
                } else {
                    let sql = "INSERT INTO jobs (id, stored_at, state, due_at, attempts, failures, payload)
                               VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)";
                    let row = params![id.to_string(), now, state, due_at, attempts, failures, payload];
                    db.prepare_cached(sql)?.execute(row)?;
                }
            }
            (Fate::Done | Fate::Dead { .. }, _) => {
                let delete =
                    |claim| db.prepare_cached("DELETE FROM jobs WHERE seq = ?1 AND holder = ?2")?.execute(claim);
                let was_ours = claim.map_or(Ok(1), delete)? == 1;
                if was_ours && let Fate::Dead { cause, error } = fate {
                    let sql = "INSERT INTO dead_letters (id, died_at, attempts, cause, error, payload)
                               VALUES (?1, ?2, ?3, ?4, ?5, ?6)";
                    let row = params![id.to_string(), now, attempts, cause.as_str(), error, payload];
                    db.prepare_cached(sql)?.execute(row)?;
                }
            }
        }
        Ok(())
    }

    /// Orphans come first, then ready jobs in the order they were stored.
    fn claim(&self, db: &Connection, request: &Request<'_>, now: i64) -> rusqlite::Result<Vec<Held>> {
        const COLUMNS: &str = "SELECT seq, id, attempts, failures, crashes, payload FROM jobs";
        let (count, crashes) = match request.want {
            Want::Ordinary(0) => return Ok(Vec::new()),
            Want::Ordinary(count) => (count, (0, request.suspect_after - 1)),
            Want::Suspect => (1, (request.suspect_after, u32::MAX)),
        };
        let sql = format!("{COLUMNS} WHERE state = 1 AND crashes BETWEEN ?1 AND ?2 ORDER BY due_at, seq");
        let mut claimed: Vec<Held> =
            db.prepare_cached(&sql)?.query_map(crashes, held)?.take(count).collect::<Result<_, _>>()?;
        if request.want != Want::Suspect {
            promote(db, now)?;
            let mut ready = db.prepare_cached(&format!("{COLUMNS} WHERE state = 2 ORDER BY due_at, seq"))?;
            for job in ready.query_map([], held)?.take(count - claimed.len()) {
                claimed.push(job?);
            }
        }
        let sql = "UPDATE jobs SET state = 0, holder = ?2, attempts = attempts + 1 WHERE seq = ?1";
        let mut take = db.prepare_cached(sql)?;
        for Position(seq, _) in claimed.iter().filter_map(|held| held.position) {
            take.execute([seq as i64, self.slot.number])?;
        }
        Ok(claimed)
    }
}

impl Session for SqliteSession {
    fn exchange(&mut self, request: &Request<'_>) -> Result<Reply, Error> {
        if self.last_sweep.is_none_or(|last| last.elapsed() >= SWEEP_EVERY) {
            self.sweep()?;
        }
        if request.settlements.is_empty() && request.want == Want::Ordinary(0) {
            return self.database.read(|db| look_ahead(db, request, now()));
        }
        let adds_jobs = request.settlements.iter().any(|settlement| settlement.held.position.is_none());
        self.database.write(if adds_jobs { Survive::PowerLoss } else { Survive::ProcessDeath }, |db| {
            let now = now();
            request.settlements.iter().try_for_each(|settlement| self.settle(db, settlement, now))?;
            let claimed = self.claim(db, request, now)?;
            Ok(Reply { claimed, ..look_ahead(db, request, now)? })
        })
    }

    fn heartbeat(&self) -> Duration {
        SWEEP_EVERY
    }
}

/// Makes delayed jobs ready once they are due, a bounded number at a time.
fn promote(db: &Connection, now: i64) -> rusqlite::Result<()> {
    let mut due =
        db.prepare_cached("SELECT seq FROM jobs WHERE state = 3 AND due_at <= ?1 ORDER BY due_at LIMIT 256")?;
    for seq in due.query_map([now], |row| row.get(0))?.collect::<Result<Vec<i64>, _>>()? {
        db.prepare_cached("UPDATE jobs SET state = 2, due_at = 0 WHERE seq = ?1")?.execute([seq])?;
    }
    Ok(())
}

fn look_ahead(db: &Connection, request: &Request<'_>, now: i64) -> rusqlite::Result<Reply> {
    // A bare parameter as a LIMIT would have SQLite compile the statement again each time it is bound.
    let sql = "SELECT (SELECT count(*) FROM (SELECT 1 FROM jobs WHERE state = 2 LIMIT ?1 + 0))
                    + (SELECT count(*) FROM (SELECT 1 FROM jobs WHERE state = 3 AND due_at <= ?2 LIMIT ?1 + 0))
                    + (SELECT count(*) FROM jobs WHERE state = 1 AND crashes < ?3),
                      (SELECT count(*) FROM jobs WHERE state = 1 AND crashes >= ?3),
                      (SELECT min(due_at) FROM jobs WHERE state = 3 AND due_at > ?2)";
    db.prepare_cached(sql)?.query_row(params![request.count_up_to as i64, now, request.suspect_after], |row| {
        let (ready, suspects, due_at) = <(i64, i64, Option<i64>)>::try_from(row)?;
        let next_due = due_at.map(|due_at| millis(due_at - now));
        Ok(Reply { claimed: Vec::new(), ready: ready as usize, suspects: suspects as usize, next_due })
    })
}

fn held(row: &Row<'_>) -> rusqlite::Result<Held> {
    let count = |column| row.get(column).map(|count: i64| u32::try_from(count).unwrap_or(0));
    let id = JobId::from_stored(row.get_ref(1)?.as_bytes()?);
    let job = Job { id, attempts: count(2)?, failures: count(3)?, payload: row.get(5)? };
    Ok(Held { job, position: Some(Position(row.get::<_, i64>(0)? as u64, 0)), crashes: count(4)? })
}

fn cannot_lock(database: &Database, cause: &std::io::Error) -> Error {
    Error::new(ErrorKind::Unavailable, format!("cannot lock a file in {}-locks: {cause}", database.name))
}
