//! The thread that talks to the store for all of a queue's workers.
//!
//! It does not run on the pool, so leases are renewed and results recorded however busy the pool is.

use std::mem::take;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;

use super::board::{Board, Phase, State};
use super::isolation::{Isolation, Turn};
use crate::error::Error;
use crate::store::Store;
use crate::store::backend::{Held, Reply, Request, Session, Settlement, Want};

/// Other processes' jobs are found by looking: soon after any work, and then less and less often.
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

pub(super) struct Dispatcher {
    board: Arc<Board>,
    store: Store,
    session: Box<dyn Session>,
    suspect_after: u32,
    /// Held while the queue's isolation is `Alone`.
    turn: Option<Turn>,
}

impl Dispatcher {
    pub fn new(board: &Arc<Board>, store: &Store, suspect_after: u32) -> Result<Self, Error> {
        Ok(Self {
            board: Arc::clone(board),
            store: store.clone(),
            session: store.session()?,
            suspect_after,
            turn: None,
        })
    }

    pub fn run(mut self) {
        let board = Arc::clone(&self.board);
        let longest_pause = LONGEST_PAUSE.min(self.session.heartbeat());
        let (mut pause, mut next_due) = (SHORTEST_PAUSE, None);
        let mut state = board.state.lock();
        loop {
            let limit = next_due.map_or(pause, |due: Duration| due.min(pause));
            board.wake_dispatcher.wait_while_for(&mut state, |state| !has_work(state) && !is_over(state), limit);
            if is_over(&state) {
                return;
            }
            pause = if has_work(&state) { SHORTEST_PAUSE } else { (pause * 2).min(longest_pause) };
            next_due = self.exchange(&mut state);
        }
    }

    /// One round with the store, during which the lock is released. Returns the time until a delayed job is due.
    pub fn exchange(&mut self, state: &mut MutexGuard<'_, State>) -> Option<Duration> {
        let (askers, settlements) = (take(&mut state.askers), take(&mut state.settlements));
        let want = self.choose(state, askers.len());
        (state.claiming, state.settling, state.stale) = (askers.len(), settlements.len(), false);
        let request =
            Request { settlements: &settlements, want, suspect_after: self.suspect_after, count_up_to: state.window };
        let writes_ended = self.store.writer().ended();

        let was_failing = state.outage.is_some();
        let result = MutexGuard::unlocked(state, || {
            let result = self.session.exchange(&request);
            match &result {
                Err(error) if !was_failing => log::warn!("jobs are on hold until the store works again: {error}"),
                Ok(_) if was_failing => log::info!("{} works again", self.store),
                _ => {}
            }
            result
        });

        (state.claiming, state.settling, state.writes_seen) = (0, 0, Some(writes_ended));
        let Reply { claimed, ready, suspects, next_due } = absorb(state, result, settlements);
        state.ready = ready;
        state.vouchers -= claimed.len();
        state.running += claimed.len();
        if state.isolation != Isolation::Alone || state.running == 0 {
            state.isolation = state.isolation.after_seeing(suspects, Instant::now());
            self.turn = None;
        }
        self.board.nudge_feeder(state);
        self.board.progress.notify_all();
        MutexGuard::unlocked(state, || hand_out(askers, claimed));
        next_due
    }

    fn choose(&mut self, state: &mut State, askers: usize) -> Want {
        if askers > 0
            && state.suspect_may_start()
            && let Some(turn) = Turn::take()
        {
            (state.isolation, self.turn) = (Isolation::Alone, Some(turn));
            return Want::Suspect;
        }
        Want::Ordinary(if state.isolation.lets_jobs_start() { askers } else { 0 })
    }
}

/// In an outage work waits for the next timed try, or the thread would spin.
fn has_work(state: &State) -> bool {
    state.outage.is_none() && (state.stale || !state.askers.is_empty() || !state.settlements.is_empty())
}

fn is_over(state: &State) -> bool {
    state.phase == Phase::Closed && state.running == 0 && (state.settlements.is_empty() || state.outage.is_some())
}

/// A failed exchange reads as an empty store, and its settlements are kept for the next.
fn absorb(state: &mut State, result: Result<Reply, Error>, settlements: Vec<Settlement>) -> Reply {
    state.outage = result.as_ref().err().cloned();
    if result.is_ok() {
        let stored_now = settlements.iter().filter(|settlement| settlement.held.position.is_none());
        stored_now.for_each(|settlement| state.forget(&settlement.held.job));
    } else {
        state.settlements.splice(..0, settlements);
        state.askers.clear();
    }
    result.unwrap_or_default()
}

/// Askers beyond the jobs are dropped, which tells them that there is none.
fn hand_out(askers: Vec<oneshot::Sender<Held>>, claimed: Vec<Held>) {
    for (asker, held) in askers.into_iter().zip(claimed) {
        // An asker waits until it is answered, so this cannot fail.
        let _ = asker.send(held);
    }
}
