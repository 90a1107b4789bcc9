//! Admission without a lock.
//!
//! Each task that enters the pool takes the next *ticket*, which is also its serial number. The pool's *load* is the
//! tickets given out less the tasks that have ended. While the load is below the [`Limits`], the admission table would
//! accept any task without starting a thread. So while the gate is open, a submitter below the limit only has to take a
//! ticket, with one compare-and-swap. The gate never rejects a task: it leaves that decision to the table.
//!
//! Workers count their endings on separate cache lines. A submitter uses the last sum of those counts, and adds them up
//! again only if that sum would keep it out. An old sum overstates the load, so the gate never admits too many.
//!
//! All else is done by the one [`Gatekeeper`], under the pool's lock. The dispatch closes the gate before it decides
//! anything from the load, and from then on the load can only fall. `dispatch/orders.rs` says when the gate reopens.
//!
//! A task that has a ticket may not have reached the queue yet. So the load, and not the queue's length, is what keeps
//! the last worker from leaving and what `shutdown_now` waits on.
//!
//! The tickets' word is written with Release and read with Acquire, so whoever takes a ticket has seen the limits
//! that it was opened with. So are the counts of endings, so whoever sees one sees all that the task did. The limits
//! and the last sum are Relaxed: the compare-and-swap fails if the limits have changed, and any old sum is safe.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

use crossbeam_utils::CachePadded;

use crate::pool::admission::{Limits, Start};
use crate::sync::{AtomicU64, AtomicUsize, model_fence};

/// Further workers share the counters.
const COUNTERS: usize = if cfg!(threadworks_loom) { 2 } else { 32 };
/// The word of tickets has this bit, and the count above it.
const OPEN: u64 = 1;
const TICKET: u64 = 2;

#[derive(Default)]
pub(in crate::pool) struct Gate {
    entrance: CachePadded<Entrance>,
    /// Tasks that workers have completed without the lock.
    completed: [CachePadded<AtomicU64>; COUNTERS],
    /// Tickets that were given back under the lock.
    given_back: CachePadded<AtomicU64>,
}

/// All that a submitter usually touches.
#[derive(Default)]
struct Entrance {
    tickets: AtomicU64,
    last_sum_of_endings: AtomicU64,
    limit_if_free: AtomicUsize,
    limit_if_held: AtomicUsize,
}

impl Gate {
    /// Admits a task and returns its ticket, or leaves the decision to the admission table.
    #[inline(always)]
    pub fn try_enter(&self, start: Start) -> Option<u64> {
        loop {
            let word = self.tickets_if_room(start)?;
            if self.entrance.tickets.compare_exchange(word, word + TICKET, AcqRel, Relaxed).is_ok() {
                return Some(word / TICKET);
            }
        }
    }

    /// The word of tickets, if the gate would admit a task.
    #[inline(always)]
    pub fn tickets_if_room(&self, start: Start) -> Option<u64> {
        let Entrance { tickets, last_sum_of_endings, limit_if_free, limit_if_held } = &*self.entrance;
        let (word, limit) = (tickets.load(Acquire), if start == Start::Free { limit_if_free } else { limit_if_held });
        let has_room = |ended| (word / TICKET).saturating_sub(ended) < limit.load(Relaxed) as u64;
        let add_up_endings = || {
            let ended = self.completed() + self.given_back.load(Acquire);
            last_sum_of_endings.store(ended, Relaxed);
            ended
        };
        (word & OPEN != 0 && (has_room(last_sum_of_endings.load(Relaxed)) || has_room(add_up_endings())))
            .then_some(word)
    }

    /// The worker with this number has completed a task, whose place is now free. It is SeqCst because the
    /// worker goes on to read its [orders](super::Front::give_orders).
    pub fn complete(&self, worker: usize) {
        self.completed[worker % COUNTERS].fetch_add(1, SeqCst);
        model_fence();
    }

    pub fn completed(&self) -> u64 {
        self.completed.iter().map(|count| count.load(Acquire)).sum()
    }

    fn tickets(&self) -> u64 {
        self.entrance.tickets.load(Acquire) / TICKET
    }
}

/// The gate as the holder of the pool's lock works it.
pub(in crate::pool) struct Gatekeeper {
    gate: Arc<Gate>,
    pub is_open: bool,
    limits: Limits,
    /// The tickets that were taken under the lock.
    issued: u64,
    /// While the gate is closed, the load as it was last read, so that one visit's decisions rest on one figure.
    load: Cell<Option<usize>>,
}

impl Gatekeeper {
    pub fn new(gate: Arc<Gate>) -> Self {
        Self { gate, is_open: false, limits: Limits { if_free: 0, if_held: 0 }, issued: 0, load: Cell::new(None) }
    }

    pub fn close(&mut self) {
        if std::mem::take(&mut self.is_open) {
            self.gate.entrance.tickets.fetch_and(!OPEN, AcqRel);
        }
    }

    pub fn open(&mut self, limits: Limits) {
        if self.limits != limits {
            self.close();
            self.limits = limits;
            self.gate.entrance.limit_if_free.store(limits.if_free, Relaxed);
            self.gate.entrance.limit_if_held.store(limits.if_held, Relaxed);
            // This changes the word, for a submitter that read the former limits and has been held up since.
            self.new_serial();
        }
        if !std::mem::replace(&mut self.is_open, true) {
            self.forget_load();
            self.gate.entrance.tickets.fetch_or(OPEN, AcqRel);
        }
    }

    /// Lets a task in whatever the load, and returns its ticket.
    pub fn enter(&mut self) -> u64 {
        self.issued += 1;
        self.load.set(self.load.get().map(|load| load + 1));
        self.gate.entrance.tickets.fetch_add(TICKET, AcqRel) / TICKET
    }

    /// A task has given up its place.
    pub fn leave(&mut self) {
        self.load.set(self.load.get().map(|load| load.saturating_sub(1)));
        self.gate.given_back.fetch_add(1, Release);
    }

    /// A serial that is higher than any so far, for a task that is in already.
    pub fn new_serial(&mut self) -> u64 {
        let serial = self.enter();
        self.leave();
        serial
    }

    /// The tickets that were taken under the lock, less those given back there. It wraps below zero.
    pub fn entered_less_left(&self) -> u64 {
        self.issued.wrapping_sub(self.gate.given_back.load(Acquire))
    }

    /// How many tasks the gate has admitted by itself.
    pub fn admitted(&self) -> u64 {
        self.gate.tickets() - self.issued
    }

    /// The next [`load`](Self::load) is read afresh.
    pub fn forget_load(&mut self) {
        self.load.set(None);
    }

    /// The tasks that have a place. While tasks pass the open gate, it may be too high by one for each worker.
    pub fn load(&self, workers: usize) -> usize {
        let read = || {
            loop {
                let (completed, tickets) = (self.gate.completed(), self.gate.tickets());
                if !self.is_open || self.gate.completed() - completed <= workers as u64 {
                    return (tickets - completed - self.gate.given_back.load(Acquire)) as usize;
                }
            }
        };
        let load = self.load.get().unwrap_or_else(read);
        self.load.set((!self.is_open).then_some(load));
        load
    }
}
