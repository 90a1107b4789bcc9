//! The workers that have no task, and which of them to rouse. `ARCHITECTURE.md` explains the protocol.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::seat::Seat;
use crate::sync::{AtomicBool, Padded, Parker};

/// What the searcher watches. Relaxed: it only shortens a spin, after which the searcher takes the lock either way.
#[derive(Clone, Default)]
pub(super) struct Bell(Arc<Padded<AtomicBool>>);

impl Bell {
    #[inline]
    pub fn has_rung(&self) -> bool {
        self.0.0.load(Relaxed)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Searcher {
    None,
    Spinning,
    Rung,
}

#[repr(C)] // The fields that every task touches come first.
pub(super) struct IdleStack {
    searcher: Searcher,
    /// Sleepers taken off the stack that have not yet come back to the lock.
    called: u32,
    /// The most recently idle is at the back.
    sleepers: VecDeque<(Arc<Seat>, Parker)>,
    bell: Bell,
}

impl IdleStack {
    pub fn new(bell: Bell) -> Self {
        Self { searcher: Searcher::None, called: 0, sleepers: VecDeque::new(), bell }
    }

    /// Makes sure that some idle worker, if there is one, is on its way to the lock. Returns one to unpark.
    #[inline]
    pub fn summon(&mut self) -> Option<Parker> {
        match self.searcher {
            Searcher::None if self.called == 0 => {
                let sleeper = self.sleepers.pop_back()?;
                Some(self.call(sleeper))
            }
            Searcher::Spinning => {
                self.searcher = Searcher::Rung;
                self.bell.0.0.store(true, Relaxed);
                None
            }
            Searcher::None | Searcher::Rung => None,
        }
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

    /// Makes the caller the searcher, unless there is one.
    #[inline]
    pub fn begin_search(&mut self) -> bool {
        let vacant = self.searcher == Searcher::None;
        if vacant {
            self.searcher = Searcher::Spinning;
            self.bell.0.0.store(false, Relaxed);
        }
        vacant
    }

    #[inline]
    pub fn end_search(&mut self) {
        self.searcher = Searcher::None;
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
