//! Finding a poison job, which kills the process that runs it.
//!
//! A job that was running at several crashes in a row is taken for one. It runs with no other job beside it, so that
//! the next crash has one possible cause. For that, new jobs are held back: for up to `PAUSE` while the running ones
//! end, and then for up to `ALONE` while it runs. After each such hold they flow for `REST`, so neither a long job nor
//! a long line of poison jobs stalls the queue.
//!
//! A process starts one poison job at a time. Before it starts the next, it waits up to `ALONE` for the previous one,
//! or up to `LAST_RUN_EXCLUSIVE_FOR` if one more crash would make that job a dead letter.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use crate::job::JobId;

const PAUSE: Duration = Duration::from_secs(2);
pub(super) const ALONE: Duration = Duration::from_secs(3);
const REST: Duration = Duration::from_secs(5);
/// After this many pauses that running jobs have outlasted, poison jobs start beside those jobs.
const MOST_FAILED_PAUSES: u32 = 2;
/// How long other poison jobs wait for one that the next crash would make a dead letter. They are the
/// likeliest cause of that crash.
const LAST_RUN_EXCLUSIVE_FOR: Duration = Duration::from_secs(600);

static SLOT_IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// The right to run a poison job. There is one for the whole process, since a crash makes poison jobs in all its
/// queues.
pub(super) struct PoisonSlot(());

impl PoisonSlot {
    pub fn take() -> Option<Self> {
        if SLOT_IS_TAKEN.swap(true, SeqCst) { None } else { Some(Self(())) }
    }
}

impl Drop for PoisonSlot {
    fn drop(&mut self) {
        SLOT_IS_TAKEN.store(false, SeqCst);
    }
}

#[derive(Clone, Copy, Debug, Default)]
enum Stage {
    #[default]
    Off,
    /// No ordinary job starts.
    Holding { since: Instant },
    /// No poison job starts.
    Resting { since: Instant },
}

struct PoisonRun {
    id: JobId,
    alone_until: Instant,
    exclusive_until: Instant,
    _slot: PoisonSlot,
}

/// What a look at the store and the queue found.
#[derive(Clone, Copy)]
pub(super) struct Load {
    pub poison: usize,
    pub ready: usize,
    pub running: usize,
}

/// A change that the log should hear of.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Event {
    Found(usize),
    NoLongerAlone(JobId),
}

#[derive(Default)]
pub(super) struct Isolation {
    stage: Stage,
    waiting_poison_jobs: usize,
    failed_pauses: u32,
    run: Option<PoisonRun>,
    /// Poison jobs that still run after giving up the slot. Nothing waits for them to end.
    overdue: Vec<JobId>,
}

impl Isolation {
    pub fn waiting_poison_jobs(&self) -> usize {
        self.waiting_poison_jobs
    }

    pub fn lets_jobs_start(&self) -> bool {
        !matches!(self.stage, Stage::Holding { .. })
    }

    pub fn lets_poison_job_start(&self, running: usize, now: Instant) -> bool {
        matches!(self.stage, Stage::Holding { since } if now < since + PAUSE)
            && self.has_candidate()
            && (running == self.overdue.len() || self.failed_pauses >= MOST_FAILED_PAUSES)
    }

    fn has_candidate(&self) -> bool {
        self.waiting_poison_jobs > 0 && !SLOT_IS_TAKEN.load(SeqCst)
    }

    /// `crashes_left` is how many more crashes would make the job a dead letter.
    pub fn poison_job_started(&mut self, id: JobId, crashes_left: u32, slot: PoisonSlot, now: Instant) {
        let exclusive_until = now + if crashes_left > 1 { ALONE } else { LAST_RUN_EXCLUSIVE_FOR };
        self.run = Some(PoisonRun { id, alone_until: now + ALONE, exclusive_until, _slot: slot });
    }

    pub fn job_ended(&mut self, id: JobId) {
        if self.run.as_ref().is_some_and(|run| run.id == id) {
            self.run = None;
        }
        self.overdue.retain(|overdue| *overdue != id);
    }

    pub fn update(&mut self, load: Load, now: Instant) -> Option<Event> {
        let is_news = self.waiting_poison_jobs == 0 && load.poison > 0;
        self.waiting_poison_jobs = load.poison;
        if load.poison == 0 {
            self.failed_pauses = 0;
        }
        let outlasted = self.advance(load, now);
        if let Some(run) = self.run.take_if(|run| now >= run.exclusive_until) {
            self.overdue.push(run.id);
        }
        outlasted.map(Event::NoLongerAlone).or(is_news.then_some(Event::Found(load.poison)))
    }

    /// Moves to the next stage if this one is over. Returns the poison job whose time alone has just run out.
    fn advance(&mut self, load: Load, now: Instant) -> Option<JobId> {
        let others_run = load.running > self.overdue.len();
        match (self.stage, &self.run) {
            (Stage::Holding { .. }, Some(run)) if now < run.alone_until => {}
            (Stage::Holding { .. }, Some(run)) => {
                self.stage = Stage::Resting { since: now };
                return Some(run.id);
            }
            (Stage::Holding { .. }, None) if !self.has_candidate() => self.stage = Stage::Off,
            (Stage::Holding { since }, None) if now < since + PAUSE => {}
            (Stage::Holding { .. }, None) => {
                self.failed_pauses = self.failed_pauses.saturating_add(others_run.into());
                self.stage = Stage::Resting { since: now };
            }
            (Stage::Resting { since }, _) if now < since + REST && (others_run || load.ready > 0) => {}
            _ if self.has_candidate() => self.stage = Stage::Holding { since: now },
            _ => self.stage = Stage::Off,
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays 30 seconds in which ordinary jobs always wait and no job ever ends. Returns the seconds in which jobs were
    /// held back, and those in which a poison job started.
    fn play(mut load: Load, crashes_left: u32) -> (Vec<u64>, Vec<u64>) {
        let (start, mut isolation) = (Instant::now(), Isolation::default());
        let (mut held, mut started) = (Vec::new(), Vec::new());
        for second in 0..30 {
            let now = start + Duration::from_secs(second);
            isolation.update(load, now);
            if isolation.lets_poison_job_start(load.running, now) {
                isolation.poison_job_started(JobId::generate(), crashes_left, PoisonSlot::take().unwrap(), now);
                load = Load { poison: load.poison - 1, running: load.running + 1, ..load };
                started.push(second);
            }
            if !isolation.lets_jobs_start() {
                held.push(second);
            }
        }
        (held, started)
    }

    /// One test, since the slot belongs to the process.
    #[test]
    fn jobs_are_held_back_for_seconds_at_most_whatever_hangs() {
        let two_poison_jobs = Load { poison: 2, ready: 1, running: 0 };
        assert_eq!(play(two_poison_jobs, 3), (vec![0, 1, 2, 8, 9, 10], vec![0, 8]));
        assert_eq!(play(two_poison_jobs, 1), (vec![0, 1, 2], vec![0]), "a last run has no other poison job beside it");
        let behind_a_long_job = Load { poison: 1, ready: 1, running: 1 };
        assert_eq!(play(behind_a_long_job, 3), (vec![0, 1, 7, 8, 14, 15, 16], vec![14]));
    }
}
