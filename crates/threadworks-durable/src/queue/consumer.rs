//! The life of a queue's threads: starting them, waiting for the work to end, and stopping them.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use threadworks::RunState;

use super::dispatcher::Dispatcher;
use super::feeder::feed;
use super::permit::is_in_handler;
#[cfg(feature = "recurring")]
use super::recurring::Ticker;
use super::retry::Retry;
use super::shared::Shared;
use super::state::{Phase, State};
use super::thread::{join_by, spawn};
use crate::error::{Error, ErrorKind, ShutdownError};
use crate::job::Job;
use crate::store::Store;
use crate::store::backend::STORE_TIMEOUT;

const LONGEST_NOTICE: Duration = Duration::from_secs(1);

pub(super) struct Consumer {
    pub shared: Arc<Shared>,
    /// `None` once finished.
    dispatcher: Option<JoinHandle<()>>,
    #[cfg(feature = "recurring")]
    ticker: Option<Ticker>,
}

impl Consumer {
    pub fn start(shared: Shared, store: &Store, retry: Retry, claim_ahead: usize) -> Result<Self, Error> {
        let (settings, shared) = (shared.pool.settings(), Arc::new(shared));
        shared.state.lock().permits.fit_to(&settings);
        let mut dispatcher = Dispatcher::new(&shared, store, retry, claim_ahead)?;
        // Spill mode must know from its first job whether stored ones wait.
        dispatcher.exchange(&mut shared.state.lock());
        let dispatcher = spawn("durable-store", move || dispatcher.run())?;
        let consumer = Self {
            shared: Arc::clone(&shared),
            dispatcher: Some(dispatcher),
            #[cfg(feature = "recurring")]
            ticker: None,
        };
        // Never joined: it may be waiting for room in the pool, and holds nothing that matters after a shutdown.
        spawn("durable-feed", move || feed(&shared))?;
        Ok(consumer)
    }

    #[cfg(feature = "recurring")]
    pub fn with_ticker(mut self, ticker: Option<Ticker>) -> Self {
        self.ticker = ticker;
        self
    }

    pub fn wait_empty(&self, store: &Store, timeout: Duration) -> bool {
        let started = Instant::now();
        let mut pause = Duration::from_millis(1);
        let is_idle = || {
            let state = self.shared.state.lock();
            state.permits.running() == 0 && state.unstored.is_empty()
        };
        loop {
            let can_progress = self.shared.pool.state() != RunState::Terminated && !is_in_handler(&self.shared);
            // Jobs move between memory and the store, so memory is checked on both sides of the look.
            let writes = store.writer().ended();
            let is_empty = is_idle() && store.stats().is_ok_and(|stats| stats.backlog == 0) && is_idle();
            if is_empty && store.writer().begun() == writes {
                return true;
            }
            let left = timeout.saturating_sub(started.elapsed());
            if left.is_zero() || !can_progress {
                return false;
            }
            thread::sleep(pause.min(left));
            pause = (started.elapsed() / 50).clamp(pause, Duration::from_millis(100));
        }
    }

    /// Waits for handlers, and then for their results and the jobs in memory to reach the store.
    pub fn shut_down(&mut self, timeout: Duration) -> Result<(), ShutdownError<Job>> {
        self.stop();
        if self.dispatcher.is_some() && !is_in_handler(&self.shared) {
            wait_then_cancel(&[self], timeout);
        }
        self.finish(Instant::now() + STORE_TIMEOUT)
    }

    /// Starts no more jobs, and adds no more recurring ones.
    pub fn stop(&self) {
        #[cfg(feature = "recurring")]
        if let Some(ticker) = &self.ticker {
            ticker.stop();
        }
        self.shared.stop();
    }

    /// Waits until the store has all that a stopped queue has to tell it, and ends the queue's threads.
    pub fn finish(&mut self, deadline: Instant) -> Result<(), ShutdownError<Job>> {
        let Some(dispatcher) = self.dispatcher.take() else { return Ok(()) };
        let shared = &*self.shared;
        let mut state = shared.state.lock();
        let is_unrecorded = |state: &mut State| state.store.may_have_unseen_claims() || state.has_unrecorded_work();
        shared.progress.wait_while_until(&mut state, is_unrecorded, deadline);
        state.phase = Phase::Closed;
        let store_error = state.has_unrecorded_work().then(|| state.store.outage().cloned().unwrap_or_else(no_answer));
        let (jobs, still_running) = (state.withdraw_unstored_jobs(), state.permits.running());
        drop(state);

        shared.wake_dispatcher.notify_one();
        if still_running == 0 {
            join_by(deadline, dispatcher);
        }
        #[cfg(feature = "recurring")]
        if let Some(ticker) = self.ticker.take() {
            join_by(deadline, ticker.thread);
        }
        if still_running == 0 && store_error.is_none() {
            return Ok(());
        }
        Err(ShutdownError { still_running, store_error, jobs })
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        if let Err(error) = self.shut_down(if thread::panicking() { Duration::ZERO } else { Duration::MAX }) {
            tracing::error!("{error}");
        }
    }
}

fn has_handlers(state: &mut State) -> bool {
    state.permits.running() > 0
}

/// How long before the end of a shutdown's time its work is asked to cancel.
pub(super) fn notice_within(timeout: Duration) -> Duration {
    (timeout / 4).min(LONGEST_NOTICE)
}

/// Lets the handlers of stopped queues finish for most of `timeout`, and gives them the rest of it to heed a request to
/// cancel.
pub(super) fn wait_then_cancel(consumers: &[&Consumer], timeout: Duration) {
    let (began, queues) = (Instant::now(), consumers.iter().map(|consumer| &*consumer.shared));
    let still_runs_after = |shared: &Shared, time: Duration| {
        let mut state = shared.state.lock();
        shared.progress.wait_while_for(&mut state, has_handlers, time.saturating_sub(began.elapsed()));
        has_handlers(&mut state)
    };
    for shared in queues.clone() {
        still_runs_after(shared, timeout - notice_within(timeout));
        // That includes the permits which wait in the pool. Under a rate, they would hold up its shutdown.
        shared.tasks.cancel_all();
    }
    for shared in queues {
        if still_runs_after(shared, timeout) {
            // These would be lost with the process, which is about to end.
            let mut state = shared.state.lock();
            let in_memory = state.unstored.copy_running();
            shared.store(&mut state, in_memory);
        }
    }
}

fn no_answer() -> Error {
    Error::new(ErrorKind::Unavailable, "the store did not answer in time")
}
