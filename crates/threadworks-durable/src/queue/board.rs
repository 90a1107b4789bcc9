//! What a queue's threads share.
//!
//! The pool is never given a job. It is given *vouchers*, and a voucher gets its job only once a worker runs it. So
//! whatever the pool does to a task that waits, no job is lost and no attempt is spent.
//!
//! - The feeder offers a voucher for each job that could start, as the pool has room.
//! - A running voucher takes a job from `memory`, or leaves a request in `askers` and waits.
//! - The dispatcher serves all askers and records all `settlements` in one exchange with the store.
//!
//! A worker's result is recorded no later than its next claim, so a crash repeats at most one job for each worker.
//! No user code runs under the lock, and neither the pool nor the store is called under it.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use threadworks::PoolHandle;

use super::handler::Handler;
use super::isolation::{Isolation, Turn};
use crate::error::Error;
use crate::job::{Job, JobId};
use crate::store::backend::{Fate, Held, Settlement};
use crate::store::writer::Listener;

/// The most that spill mode keeps in memory, however long the pool's queue is.
const MEMORY_JOBS: usize = 10_000;
const MEMORY_BYTES: usize = 32 << 20;

pub(super) struct Board {
    pub pool: PoolHandle,
    pub task_name: Cow<'static, str>,
    pub state: Mutex<State>,
    pub wake_feeder: Condvar,
    pub wake_dispatcher: Condvar,
    /// Signalled after each exchange and each job, for a shutdown that waits.
    pub progress: Condvar,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Open,
    /// No job starts any more.
    Closing,
    /// Nobody waits any more; the dispatcher leaves when the last handler has returned.
    Closed,
}

pub(super) struct State {
    pub phase: Phase,
    /// Taken at shutdown, so that vouchers left in the pool keep nothing of the user's alive.
    pub handler: Option<Arc<Handler>>,
    /// Jobs that spill mode accepted without storing, and that have not started.
    pub memory: VecDeque<Job>,
    /// The payload bytes of every unstored job: in `memory`, running or unsettled.
    pub unstored_bytes: usize,
    pub unstored_jobs: usize,
    /// Vouchers that exist and have no job yet, askers included.
    pub vouchers: usize,
    pub askers: Vec<oneshot::Sender<Held>>,
    pub running: usize,
    pub settlements: Vec<Settlement>,
    /// What the exchange now under way took from `askers` and `settlements`.
    pub claiming: usize,
    pub settling: usize,
    /// Stored jobs that could start, as of the last exchange.
    pub ready: usize,
    /// How many of this process's writes had ended before the last exchange; `None` before the first.
    pub writes_seen: Option<u64>,
    /// `ready` is out of date.
    pub stale: bool,
    /// How many vouchers, with or without a job, the feeder keeps in the pool at most.
    pub window: usize,
    pub isolation: Isolation,
    /// Why the last exchange failed.
    pub outage: Option<Error>,
}

impl Board {
    pub fn new(pool: PoolHandle, task_name: Cow<'static, str>, handler: Handler) -> Self {
        let state = Mutex::new(State {
            phase: Phase::Open,
            handler: Some(Arc::new(handler)),
            memory: VecDeque::new(),
            unstored_bytes: 0,
            unstored_jobs: 0,
            vouchers: 0,
            askers: Vec::new(),
            running: 0,
            settlements: Vec::new(),
            claiming: 0,
            settling: 0,
            ready: 0,
            writes_seen: None,
            stale: false,
            window: 1,
            isolation: Isolation::Off,
            outage: None,
        });
        let [wake_feeder, wake_dispatcher, progress] = Default::default();
        Self { pool, task_name, state, wake_feeder, wake_dispatcher, progress }
    }

    /// Sends the jobs that wait in memory to the store.
    pub fn evacuate(&self, state: &mut State) {
        state.settlements.extend(state.memory.drain(..).map(|job| Settlement {
            held: Held { job, position: None, crashes: 0 },
            fate: Fate::Again { after: Duration::ZERO },
        }));
        self.wake_dispatcher.notify_one();
    }

    /// Wakes the feeder if it has something to offer, or must start to watch for a resize.
    pub fn nudge_feeder(&self, state: &State) {
        if state.startable() > 0 {
            self.wake_feeder.notify_one();
        }
    }
}

impl Listener for Board {
    fn jobs_added(&self) {
        let mut state = self.state.lock();
        if state.ready < state.window {
            state.stale = true;
            self.wake_dispatcher.notify_one();
        }
    }
}

impl State {
    /// How many jobs could start now, given a worker each.
    pub fn startable(&self) -> usize {
        let stored = if self.isolation.lets_jobs_start() { self.ready } else { 0 };
        self.memory.len() + stored.max(usize::from(self.suspect_may_start()))
    }

    pub fn suspect_may_start(&self) -> bool {
        self.isolation.has_waiting_suspect() && self.running == 0 && self.memory.is_empty() && Turn::is_free()
    }

    /// Whether a new job may skip the store: it overtakes no stored job, and memory has room.
    pub fn may_keep(&self, job: &Job, writes_begun: u64) -> bool {
        self.phase == Phase::Open
            && self.ready == 0
            && self.writes_seen == Some(writes_begun)
            && self.isolation.lets_jobs_start()
            && self.unstored_jobs < MEMORY_JOBS
            && self.unstored_bytes + job.payload.len() <= MEMORY_BYTES
    }

    pub fn keep(&mut self, job: Job) {
        self.unstored_jobs += 1;
        self.unstored_bytes += job.payload.len();
        self.memory.push_back(job);
    }

    /// Undoes `keep`, unless the job has moved on.
    pub fn take_back(&mut self, id: JobId) -> Option<Job> {
        let job = self.memory.remove(self.memory.iter().rposition(|job| job.id == id)?)?;
        self.forget(&job);
        Some(job)
    }

    /// Notes that an unstored job is now done, stored or handed back.
    pub fn forget(&mut self, job: &Job) {
        self.unstored_jobs -= 1;
        self.unstored_bytes -= job.payload.len();
    }

    pub fn unsettled(&self) -> usize {
        self.settlements.len() + self.settling
    }
}
