//! What a queue's threads share.
//!
//! The pool is never given a stored job. It is given *permits*, and a permit gets its job only once a worker runs it.
//! So whatever the pool does to a task that waits, no job is lost and no attempt is spent.
//!
//! - The feeder offers a permit for each job that could start, as the pool has room.
//! - A permit whose job has ended leaves its own successor, so that its worker does not go on to a task of lower
//!   priority while the feeder wakes.
//! - A running permit takes a prefetched job, or else asks for one and waits.
//! - The dispatcher claims jobs for all who ask and records all results, in one exchange with the store.
//!
//! A worker's result is recorded no later than its next claim, so a crash repeats at most one job for each worker, and
//! those that `claim_ahead` has prefetched.
//!
//! No user code runs under the lock, and neither the pool nor the store is called under it.

use std::borrow::Cow;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use threadworks::{PoolHandle, RunState, TaskBuilder};

use super::handler::Handler;
use super::permits::Permits;
use super::state::{Phase, State};
use super::tasks::Tasks;
use crate::job::{Job, LONGEST_TIME};
use crate::store::backend::{Claim, Listener};

/// How a queue uses its pool.
#[derive(Debug)]
pub(super) struct PoolUse {
    pub task_name: Cow<'static, str>,
    pub priority: i32,
    pub max_running: Option<usize>,
}

pub(super) struct Shared {
    pub pool: PoolHandle,
    pool_use: PoolUse,
    has_timeout: bool,
    /// If so, the store hears of every success, also that of a job which it never held.
    pub keeps_outcomes: bool,
    pub tasks: Tasks,
    pub state: Mutex<State>,
    pub wake_feeder: Condvar,
    pub wake_dispatcher: Condvar,
    /// Signalled after each exchange and each job, for a shutdown that waits.
    pub progress: Condvar,
}

impl Shared {
    pub fn new(pool: PoolHandle, pool_use: PoolUse, handler: Handler, keeps_outcomes: bool) -> Self {
        let (has_timeout, permits) = (handler.timeout().is_some(), Permits::new(pool_use.max_running));
        let state = Mutex::new(State { phase: Phase::Open(Arc::new(handler)), permits, ..State::default() });
        let (tasks, [wake_feeder, wake_dispatcher, progress]) = Default::default();
        Self { pool, pool_use, has_timeout, keeps_outcomes, tasks, state, wake_feeder, wake_dispatcher, progress }
    }

    /// The options of a permit's task. Its timeout is shortened to the queue's when its handler starts.
    pub fn task(&self) -> TaskBuilder<'_> {
        let task = self.pool.task().name(self.pool_use.task_name.clone()).priority(self.pool_use.priority);
        if self.has_timeout { task.timeout(2 * LONGEST_TIME) } else { task }
    }

    /// Lets no more jobs start, and sends those that have not started to the store. Says whether the queue was open.
    pub fn stop(&self) -> bool {
        let mut state = self.state.lock();
        if !state.is_open() {
            return false;
        }
        let handler = std::mem::replace(&mut state.phase, Phase::Closing);
        state.permits.refuse_all_requests();
        state.release_prefetched_jobs();
        // The store hears of it at once, since the process may be killed while it waits for its handlers.
        state.store.mark_stale();
        self.store_waiting_jobs(&mut state);
        self.wake_feeder.notify_one();
        drop(state);
        drop(handler);
        true
    }

    /// Whether the queue or its pool is shutting down, so that someone may be waiting for the handlers.
    pub fn is_ending(&self) -> bool {
        self.pool.state() != RunState::Running || !self.state.lock().is_open()
    }

    /// Sends jobs that were only in memory to the store.
    pub fn store(&self, state: &mut State, jobs: impl IntoIterator<Item = Job>) {
        state.outbox.release(jobs.into_iter().map(Claim::unstored));
        self.wake_dispatcher.notify_one();
    }

    /// Sends the jobs that wait in memory to the store.
    pub fn store_waiting_jobs(&self, state: &mut State) {
        let waiting = state.unstored.take_all_waiting();
        self.store(state, waiting);
    }

    pub fn wake_dispatcher_unless_it_awaits_more(&self, state: &State) {
        if !state.awaits_more_workers() {
            self.wake_dispatcher.notify_one();
        }
    }

    /// Wakes the feeder if it has something to offer, or must start to watch for a resize.
    pub fn wake_feeder_if_needed(&self, state: &State) {
        if state.startable() > 0 {
            self.wake_feeder.notify_one();
        }
    }
}

impl Listener for Shared {
    fn jobs_added(&self) {
        let mut state = self.state.lock();
        if state.store.ready() < state.permits.most() {
            state.store.note_jobs_added();
            self.wake_feeder.notify_one();
        }
    }
}
