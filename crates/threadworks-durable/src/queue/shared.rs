//! What a queue's threads share.
//!
//! The pool is never given a stored job. It is given *permits*, and a permit gets its job only once a worker runs it.
//! So whatever the pool does to a task that waits, no job is lost and no attempt is spent.
//!
//! - The feeder offers a permit for each job that could start, as the pool has room.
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
use threadworks::{PoolHandle, TaskBuilder};

use super::handler::Handler;
use super::state::{Phase, State};
use super::tasks::Tasks;
use crate::job::{Job, LONGEST_TIME};
use crate::store::backend::{Claim, Listener};

pub(super) struct Shared {
    pub pool: PoolHandle,
    task_name: Cow<'static, str>,
    has_timeout: bool,
    pub tasks: Tasks,
    pub state: Mutex<State>,
    pub wake_feeder: Condvar,
    pub wake_dispatcher: Condvar,
    /// Signalled after each exchange and each job, for a shutdown that waits.
    pub progress: Condvar,
}

impl Shared {
    pub fn new(pool: PoolHandle, task_name: Cow<'static, str>, handler: Handler) -> Self {
        let has_timeout = handler.timeout().is_some();
        let state = Mutex::new(State { phase: Phase::Open(Arc::new(handler)), ..State::default() });
        let [wake_feeder, wake_dispatcher, progress] = Default::default();
        Self { pool, task_name, has_timeout, tasks: Tasks::default(), state, wake_feeder, wake_dispatcher, progress }
    }

    /// The options of a permit's task. Its timeout is shortened to the queue's when its handler starts.
    pub fn task(&self) -> TaskBuilder<'_> {
        let task = self.pool.task().name(self.task_name.clone());
        if self.has_timeout { task.timeout(2 * LONGEST_TIME) } else { task }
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
