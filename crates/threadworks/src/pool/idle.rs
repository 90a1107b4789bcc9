//! The workers that have no task, and which of them to rouse. `ARCHITECTURE.md` explains the protocol.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::seat::Seat;
use crate::sync::{AtomicBool, Padded, Parker};

/// With a short queue, workers run dry again and again. If only one could search, the rest would be parked and woken
/// each time. Under loom it is one, so that small models have sleepers too.
const MAX_SEARCHERS: u8 = if cfg!(threadworks_loom) { 1 } else { 4 };

/// What searchers watch. Relaxed: it only shortens a spin, after which a searcher takes the lock either way.
#[derive(Clone, Default)]
pub(super) struct Bell(Arc<Padded<AtomicBool>>);

impl Bell {
    #[inline]
    pub fn has_rung(&self) -> bool {
        self.0.0.load(Relaxed)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum BellState {
    Silent,
    Rung,
}

#[repr(C)] // The fields that every task touches come first.
pub(super) struct IdleStack {
    searchers: u8,
    bell_state: BellState,
    /// Sleepers taken off the stack that have not yet come back to the lock.
    called: u32,
    /// The most recently idle is at the back.
    sleepers: VecDeque<(Arc<Seat>, Parker)>,
    bell: Bell,
}

impl IdleStack {
    pub fn new(bell: Bell) -> Self {
        Self { searchers: 0, bell_state: BellState::Silent, called: 0, sleepers: VecDeque::new(), bell }
    }

    /// Makes sure that some idle worker, if there is one, is on its way to the lock. Returns one to unpark.
    #[inline]
    pub fn summon(&mut self) -> Option<Parker> {
        if self.searchers > 0 {
            if self.bell_state == BellState::Silent {
                self.set_bell(BellState::Rung);
            }
        } else if self.called == 0 && !self.sleepers.is_empty() {
            return self.sleepers.pop_back().map(|sleeper| self.call(sleeper));
        }
        None
    }

    #[inline]
    fn set_bell(&mut self, state: BellState) {
        self.bell_state = state;
        self.bell.0.0.store(state == BellState::Rung, Relaxed);
    }

    /// Calls the sleeper that has been idle for longest.
    pub fn call_oldest(&mut self) -> Option<Parker> {
        let sleeper = self.sleepers.pop_front()?;
        Some(self.call(sleeper))
    }

    fn call(&mut self, (seat, parker): (Arc<Seat>, Parker)) -> Parker {
        seat.call();
        self.called += 1;
        parker
    }

    /// The sleepers, to unpark where they lie so that they look at new settings.
    pub fn sleepers(&self) -> impl Iterator<Item = Parker> {
        self.sleepers.iter().map(|(_, parker)| parker.clone())
    }

    /// Makes the caller a searcher, unless there are enough. Nothing may be runnable.
    #[inline]
    pub fn begin_search(&mut self) -> bool {
        let vacant = self.searchers < MAX_SEARCHERS;
        if vacant {
            self.searchers += 1;
            self.set_bell(BellState::Silent);
        }
        vacant
    }

    #[inline]
    pub fn end_search(&mut self) {
        self.searchers -= 1;
    }

    pub fn lie_down(&mut self, seat: &Arc<Seat>, parker: &Parker) {
        self.sleepers.push_back((Arc::clone(seat), parker.clone()));
    }

    /// A sleeper is back at the lock. Says whether it was called; if not, it is still on the stack.
    pub fn answer(&mut self, seat: &Seat) -> bool {
        let called = seat.take_call();
        self.called -= u32::from(called);
        called
    }

    /// Takes a sleeper off the stack. One whose keep-alive has run out is at the front, or near it.
    pub fn get_up(&mut self, seat: &Arc<Seat>) {
        if let Some(index) = self.sleepers.iter().position(|(other, _)| Arc::ptr_eq(other, seat)) {
            self.sleepers.remove(index);
        }
    }
}
