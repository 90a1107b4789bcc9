//! A consumer of a SQLite store.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rusqlite::Connection;

use super::claim::Claimer;
use super::clock::{due_after, now};
use super::database::Database;
use super::settle::{frees_a_job, settle};
use super::slots::Slot;
use super::writable::Survive;
use super::{append, outcomes, stats};
use crate::error::{Error, ErrorKind};
use crate::store::backend::{Action, Presence, Reply, Request, Session, Settlement};
use crate::store::records::JobStatus;

const SWEEP_EVERY: Duration = Duration::from_millis(500);
const EXPIRED_ROWS_PER_SWEEP: i64 = 2000;

pub(super) struct SqliteSession {
    database: Arc<Database>,
    slot: Slot,
    _counted: Arc<()>,
    claimer: Claimer,
    presence: Presence,
    last_sweep: Option<Instant>,
}

impl SqliteSession {
    pub fn join(database: Arc<Database>) -> Result<Self, Error> {
        database.check_writable()?;
        let slot = match database.path() {
            Some(path) => Slot::take_any(path).map_err(|cause| cannot_lock(&database, cause))?,
            None => Slot::in_memory(),
        };
        let (claimer, _counted) = (Claimer::new(slot.number), Arc::clone(&database.own_consumers));
        Ok(Self { database, claimer, slot, _counted, presence: Presence::Staying, last_sweep: None })
    }

    fn sweep(&mut self, request: &Request<'_>) -> Result<(), Error> {
        if self.last_sweep.is_none() {
            stats::mend_totals(&self.database)?;
            if self.database.read(outcomes::time_of_consumers)? != request.keep_outcomes {
                let announce = |db: &Connection| outcomes::set_time_of_consumers(db, request.keep_outcomes);
                self.database.write(Survive::ProcessDeath, announce)?;
            }
        }
        self.free_jobs_of_dead_consumers()?;
        self.bring_forward(request.longest_wait)?;
        if self.database.read(|db| Ok(append::has_expired_keys(db, now())? || outcomes::has_expired(db, now())?))? {
            self.database.write(Survive::ProcessDeath, |db| {
                append::remove_expired_keys(db, EXPIRED_ROWS_PER_SWEEP, now())?;
                outcomes::remove_expired(db, EXPIRED_ROWS_PER_SWEEP, now())
            })?;
        }
        self.last_sweep = Some(Instant::now());
        Ok(())
    }

    fn free_jobs_of_dead_consumers(&self) -> Result<(), Error> {
        let Some(path) = self.database.path() else { return Ok(()) };
        let holders: Vec<i64> = self.database.read(|db| {
            let sql = "SELECT DISTINCT holder FROM jobs WHERE state = 'running' AND holder NOT NULL";
            db.prepare_cached(sql)?.query_map([], |row| row.get(0))?.collect()
        })?;
        for holder in holders {
            if holder != self.slot.number {
                // Kept for the write, so that no new consumer claims jobs under this number meanwhile.
                if let Some(vacant) = Slot::take(path, holder).map_err(|cause| cannot_lock(&self.database, cause))? {
                    self.orphan(&vacant)?;
                }
            } else if self.last_sweep.is_none() {
                // Nothing is claimed before the first sweep, so these belong to the number's last owner.
                self.orphan(&self.slot)?;
            }
        }
        Ok(())
    }

    fn orphan(&self, slot: &Slot) -> Result<(), Error> {
        let sql =
            "UPDATE jobs SET state = iif(is_leaving, 'ready', 'orphaned'), crashes = iif(is_leaving, 0, crashes + 1),
                                   holder = NULL, is_leaving = 0
                   WHERE state = 'running' AND holder = ?1";
        self.database.write(Survive::ProcessDeath, |db| db.execute(sql, [slot.number])).map(drop)
    }

    /// Mends the due times of jobs that were put off while the clock was fast, a bounded number at a time.
    fn bring_forward(&self, longest_wait: Duration) -> Result<(), Error> {
        let too_late = "SELECT seq FROM jobs WHERE state = 'backing_off' AND due_at > ?1 LIMIT 10000";
        let latest = || due_after(longest_wait, now());
        if self.database.read(|db| db.prepare_cached(too_late)?.exists([latest()]))? {
            let sql = format!("UPDATE jobs SET due_at = ?1 - abs(random() % ?2) WHERE seq IN ({too_late})");
            let spread = longest_wait.as_millis() as i64 / 3;
            self.database.write(Survive::ProcessDeath, |db| db.execute(&sql, [latest(), spread]))?;
        }
        Ok(())
    }

    /// Settles and claims in one transaction. Gives `None`, with nothing changed, if that must survive more.
    fn write_round(&mut self, request: &Request<'_>, survive: Survive) -> Result<Option<Reply>, Error> {
        let begins_to_leave = self.begins_to_leave(request);
        self.database.write(survive, |db| {
            let (now, holder) = (now(), self.slot.number);
            for settlement in request.settlements {
                // Or a power cut could bring a job back after the next of its key has run.
                if survive == Survive::ProcessDeath && frees_a_job(db, settlement)? {
                    return Ok(None);
                }
            }
            for settlement in request.settlements {
                settle(db, settlement, holder, now)?;
            }
            let successes = request.settlements.iter().filter(|it| matches!(it.action, Action::Complete));
            let succeeded = successes.map(|settlement| settlement.claim.job.id);
            outcomes::keep(db, succeeded, JobStatus::Succeeded, request.keep_outcomes, now)?;
            if begins_to_leave {
                db.execute("UPDATE jobs SET is_leaving = 1 WHERE state = 'running' AND holder = ?1", [holder])?;
            }
            self.claimer.serve(db, request, now).map(Some)
        })
    }

    fn begins_to_leave(&self, request: &Request<'_>) -> bool {
        (self.presence, request.presence) == (Presence::Staying, Presence::Leaving)
    }
}

impl Session for SqliteSession {
    fn exchange(&mut self, request: &Request<'_>) -> Result<Reply, Error> {
        if self.last_sweep.is_none_or(|last| last.elapsed() >= SWEEP_EVERY) {
            self.sweep(request)?;
        }
        if request.only_looks() && !self.begins_to_leave(request) {
            return self.database.read(|db| self.claimer.serve(db, request, now()));
        }
        let adds_jobs = request.settlements.iter().any(Settlement::adds_job);
        let mut survive = if adds_jobs { Survive::PowerLoss } else { Survive::ProcessDeath };
        loop {
            if let Some(reply) = self.write_round(request, survive)? {
                self.presence = request.presence;
                return Ok(reply);
            }
            survive = Survive::PowerLoss;
        }
    }

    fn heartbeat(&self) -> Duration {
        SWEEP_EVERY
    }
}

fn cannot_lock(database: &Database, cause: std::io::Error) -> Error {
    Error::new(ErrorKind::Unavailable, format!("cannot lock a file in {}-locks: {cause}", database.name))
        .caused_by(cause)
}
