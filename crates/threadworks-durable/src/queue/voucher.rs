//! The task that the pool runs: the right to start one job.

use std::cell::Cell;
use std::sync::Arc;

use threadworks::RunState;

use super::board::{Board, Phase, State};
use super::handler::Handler;
use crate::job::Job;
use crate::store::backend::{Fate, Held, Settlement};

thread_local! {
    static IN_HANDLER_OF: Cell<*const Board> = const { Cell::new(std::ptr::null()) };
}

/// Whether this thread is inside the handler of this board's queue, and so cannot wait for its jobs.
pub(super) fn is_in_handler(board: &Board) -> bool {
    std::ptr::eq(IN_HANDLER_OF.get(), board)
}

/// Counted in `State::vouchers` until it gets a job or is dropped.
pub(super) struct Voucher(Option<Arc<Board>>);

impl Voucher {
    pub fn issue(board: &Arc<Board>, state: &mut State) -> Self {
        state.vouchers += 1;
        Self(Some(Arc::clone(board)))
    }

    pub fn run(mut self) {
        let Some((mut held, handler)) = self.0.as_deref().and_then(find_job) else { return };
        let Some(board) = self.0.take() else { return };
        let outer = IN_HANDLER_OF.replace(Arc::as_ptr(&board));
        let (fate, panic) = handler.run(&mut held);
        // Before the job is counted as ended, so that a finished shutdown leaves no capture alive.
        drop(handler);
        IN_HANDLER_OF.set(outer);

        let mut state = board.state.lock();
        state.running -= 1;
        if held.position.is_none() && matches!(fate, Fate::Done) {
            state.forget(&held.job);
        } else {
            state.settlements.push(Settlement { held, fate });
        }
        if !state.settlements.is_empty() || state.phase != Phase::Open {
            board.wake_dispatcher.notify_one();
        }
        board.nudge_feeder(&state);
        board.progress.notify_all();
        drop(state);
        // The job is safe. The pool now counts and reports the panic as it does any other.
        if let Some(panic) = panic {
            std::panic::resume_unwind(panic);
        }
    }
}

/// On success the voucher has moved from `vouchers` to `running`.
fn find_job(board: &Board) -> Option<(Held, Arc<Handler>)> {
    let pool_state = board.pool.state();
    let mut state = board.state.lock();
    if state.phase != Phase::Open || pool_state >= RunState::Stop {
        return None;
    }
    if let Some(job) = state.memory.pop_front() {
        state.vouchers -= 1;
        state.running += 1;
        return Some((Held { job, position: None, crashes: 0 }, state.handler.clone()?));
    }
    // A pool that is shutting down finishes what was promised to it, but the backlog was not.
    if pool_state != RunState::Running || state.startable() == 0 {
        return None;
    }
    let handler = state.handler.clone()?;
    let (asker, answer) = oneshot::channel();
    state.askers.push(asker);
    drop(state);
    board.wake_dispatcher.notify_one();
    Some((answer.recv().ok()?, handler))
}

impl Drop for Voucher {
    fn drop(&mut self) {
        if let Some(board) = self.0.take() {
            let mut state = board.state.lock();
            state.vouchers -= 1;
            board.nudge_feeder(&state);
        }
    }
}

/// Spill mode's short cut: keeps the job in memory if the pool takes a voucher for it now, or else returns it.
pub(super) fn bypass_store(board: &Arc<Board>, job: Job, writes_begun: u64) -> Option<Job> {
    let id = job.id;
    let mut state = board.state.lock();
    if !state.may_keep(&job, writes_begun) {
        return Some(job);
    }
    state.keep(job);
    let voucher = Voucher::issue(board, &mut state);
    drop(state);
    match board.pool.task().name(board.task_name.clone()).try_execute(move || voucher.run()) {
        Ok(()) => None,
        // The refused voucher outlives this, so that the feeder sees no job without one.
        Err(_refused) => board.state.lock().take_back(id),
    }
}
