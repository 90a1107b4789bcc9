//! The thread that adds a queue's recurring jobs.
//!
//! Every process offers each tick, and the store takes the first offer. A process offers only the latest tick that has
//! passed, so one missed tick runs after downtime, however many were missed.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use super::schedule::Schedule;
use super::thread::spawn;
use crate::error::{Error, ErrorKind, check_range};
use crate::job::{Job, JobOptions, NewJob};
use crate::store::Store;

const MOST_SCHEDULES: usize = 1000;
/// The store's clock is read at least this often, since it may be set.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);
const RETRY_AFTER: Duration = Duration::from_millis(250);

/// A recurring job as the program gave it.
pub(super) struct Definition {
    pub name: String,
    pub expression: String,
    pub zone: String,
    pub make: Box<dyn Fn() -> Result<Job, Error> + Send + Sync>,
}

struct Recurring {
    definition: Definition,
    schedule: Schedule,
    /// Since when this has been the recurring job's schedule in any process, once that is known. Earlier ticks were
    /// not missed.
    since: Option<SystemTime>,
    offered: Option<SystemTime>,
}

/// Recurring jobs that are valid.
pub(super) struct Timetable(Vec<Recurring>);

/// The thread ends when this is stopped or dropped.
pub(super) struct Ticker {
    stop: mpsc::Sender<()>,
    pub thread: JoinHandle<()>,
}

impl Timetable {
    pub fn new(definitions: Vec<Definition>) -> Result<Self, Error> {
        check_range("the number of recurring jobs", definitions.len(), 0..=MOST_SCHEDULES)?;
        let mut all: Vec<Recurring> = Vec::new();
        for definition in definitions {
            let Definition { name, expression, zone, .. } = &definition;
            if all.iter().any(|other| other.definition.name == *name) {
                return Err(Error::invalid(format!("two recurring jobs are named {name:?}: give each its own name")));
            }
            let schedule = Schedule::parse(name, expression, zone)?;
            all.push(Recurring { definition, schedule, since: None, offered: None });
        }
        Ok(Self(all))
    }

    /// Starts no thread if there is no recurring job.
    pub fn start(mut self, store: &Store) -> Result<Option<Ticker>, Error> {
        if self.0.is_empty() {
            return Ok(None);
        }
        // So that a tick counts as missed even if this process ends at once. The thread tries again after a failure.
        let _ = self.0.iter_mut().try_for_each(|recurring| recurring.since(store).map(drop));
        let ((stop, stopped), store) = (mpsc::channel(), store.clone());
        let thread = spawn("durable-tick", move || self.run(&store, &stopped))?;
        Ok(Some(Ticker { stop, thread }))
    }

    fn run(mut self, store: &Store, stopped: &mpsc::Receiver<()>) {
        let mut failure: Option<ErrorKind> = None;
        loop {
            let outcome = self.offer_ticks(store);
            if let Err(error) = &outcome
                && failure != Some(error.kind())
            {
                tracing::warn!(%store, "recurring jobs are not added until the store takes them: {error}");
            }
            failure = outcome.as_ref().err().map(Error::kind);
            if stopped.recv_timeout(outcome.unwrap_or(RETRY_AFTER)) != Err(RecvTimeoutError::Timeout) {
                return;
            }
        }
    }

    /// Returns the time until the next tick.
    fn offer_ticks(&mut self, store: &Store) -> Result<Duration, Error> {
        let now = store.access().to_read().now()?;
        let asked = std::time::Instant::now();
        for recurring in &mut self.0 {
            recurring.offer_tick(store, now)?;
        }
        let next = self.0.iter().filter_map(|recurring| recurring.schedule.tick_after(now)).min();
        let sleep = next.and_then(|next| next.duration_since(now).ok()).unwrap_or(LONGEST_SLEEP);
        Ok(sleep.min(LONGEST_SLEEP).saturating_sub(asked.elapsed()))
    }
}

impl Recurring {
    fn since(&mut self, store: &Store) -> Result<SystemTime, Error> {
        let Definition { name, expression, zone, .. } = &self.definition;
        let adopt = || store.access().to_change()?.adopt_schedule(name, &format!("{name} at {expression} in {zone}"));
        let since = self.since.map_or_else(adopt, Ok)?;
        Ok(*self.since.insert(since))
    }

    fn offer_tick(&mut self, store: &Store, now: SystemTime) -> Result<(), Error> {
        // It lies ahead only if the clock was fast then.
        let since = self.since(store)?.min(now);
        self.since = Some(since);
        let is_new = |tick: &SystemTime| *tick > since && self.offered != Some(*tick);
        let Some(tick) = self.schedule.last_tick(now).filter(is_new) else { return Ok(()) };
        let name = &self.definition.name;
        match catch_unwind(AssertUnwindSafe(&self.definition.make)) {
            Ok(Ok(job)) => {
                store.writer().submit(vec![NewJob { job, options: JobOptions::for_tick(name, tick) }])?.wait()?;
            }
            Ok(Err(error)) => tracing::error!(%store, "a tick of recurring job {name:?} is left out: {error}"),
            Err(_) => tracing::error!(%store, "a tick of recurring job {name:?} is left out: making the job panicked"),
        }
        self.offered = Some(tick);
        Ok(())
    }
}

impl Ticker {
    pub fn stop(&self) {
        // This fails only if the thread has ended.
        let _ = self.stop.send(());
    }
}
