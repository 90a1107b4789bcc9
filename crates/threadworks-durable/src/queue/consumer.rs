//! The life of a queue's threads: starting them, waiting for the work to end, and stopping them.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use threadworks::RunState;

use super::board::{Board, Phase, State};
use super::dispatcher::Dispatcher;
use super::feeder::feed;
use super::voucher::is_in_handler;
use crate::error::{Error, ShutdownError};
use crate::job::Job;
use crate::store::Store;
use crate::store::backend::STORE_TIMEOUT;

pub(super) struct Consumer {
    pub board: Arc<Board>,
    /// `None` once stopped.
    dispatcher: Option<JoinHandle<()>>,
}

impl Consumer {
    pub fn start(board: Board, store: &Store, suspect_after: u32) -> Result<Self, Error> {
        let board = Arc::new(board);
        store.writer().listen(Arc::<Board>::downgrade(&board));
        let mut dispatcher = Dispatcher::new(&board, store, suspect_after)?;
        // Spill mode must know from its first job whether stored ones wait.
        dispatcher.exchange(&mut board.state.lock());
        let dispatcher = spawn("durable-store", move || dispatcher.run())?;
        let consumer = Self { board: Arc::clone(&board), dispatcher: Some(dispatcher) };
        // Never joined: it may be waiting for room in the pool, and holds nothing that matters after a shutdown.
        spawn("durable-feed", move || feed(&board))?;
        Ok(consumer)
    }

    pub fn wait_empty(&self, store: &Store, timeout: Duration) -> bool {
        let started = Instant::now();
        let mut pause = Duration::from_millis(1);
        let is_idle = || {
            let state = self.board.state.lock();
            state.running + state.unstored_jobs == 0
        };
        loop {
            let can_progress = self.board.pool.state() != RunState::Terminated && !is_in_handler(&self.board);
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

    /// Waits up to `timeout` for handlers, then for their results and the jobs in memory to reach the store.
    pub fn stop(&mut self, timeout: Duration) -> Result<(), ShutdownError<Job>> {
        let Some(dispatcher) = self.dispatcher.take() else { return Ok(()) };
        let board = &*self.board;
        let timeout = if is_in_handler(board) { Duration::ZERO } else { timeout };
        let mut state = board.state.lock();
        state.phase = Phase::Closing;
        state.askers.clear();
        board.evacuate(&mut state);
        board.wake_feeder.notify_one();

        board.progress.wait_while_for(&mut state, |state| state.running + state.claiming > 0, timeout);
        board.progress.wait_while_for(&mut state, |state| state.unsettled() > 0, STORE_TIMEOUT);
        // An exchange that is under way may yet store the jobs, and it ends within the store's own time limits.
        board.progress.wait_while(&mut state, |state| state.settling + state.claiming > 0);
        state.phase = Phase::Closed;
        let store_error = state.outage.clone().filter(|_| state.unsettled() > 0);
        let jobs = if store_error.is_some() { take_unstored(&mut state) } else { Vec::new() };
        let (still_running, handler) = (state.running, state.handler.take());
        drop(state);
        drop(handler);

        board.wake_dispatcher.notify_one();
        if still_running == 0 {
            let _ = dispatcher.join();
        }
        if still_running == 0 && store_error.is_none() {
            return Ok(());
        }
        Err(ShutdownError { still_running, store_error, jobs })
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        if let Err(error) = self.stop(if thread::panicking() { Duration::ZERO } else { Duration::MAX }) {
            log::error!("{error}");
        }
    }
}

fn take_unstored(state: &mut State) -> Vec<Job> {
    let unstored = state.settlements.extract_if(.., |settlement| settlement.held.position.is_none());
    let jobs: Vec<Job> = unstored.map(|settlement| settlement.held.job).collect();
    jobs.iter().for_each(|job| state.forget(job));
    jobs
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>, Error> {
    thread::Builder::new().name(name.to_owned()).spawn(work).map_err(Error::no_thread)
}
