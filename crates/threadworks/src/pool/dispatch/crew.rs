//! The count of workers, from a thread's reservation to its exit.
//!
//! The rule that keeps every task a worker: a job enters the backlog only while a *started* worker is counted, and
//! the last started worker does not leave while the backlog has one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Dispatch, Event};
use crate::pool::RunState;
use crate::pool::seat::Seat;
use crate::sync::{JoinHandle, ThreadId, has_returned, thread};
use crate::task::Job;

#[derive(Default)]
pub(super) struct Crew {
    /// For each worker being started, the thread that is starting it.
    launchers: Vec<ThreadId>,
    /// Idle workers already taken off the count. Workers are alike, so the next ones at the lock leave.
    dismissed: usize,
    /// Every thread from its reservation to its last visit, the timer's too.
    threads: usize,
    /// A seat stays until its thread's last visit, so that its timings can still be collected.
    seats: BTreeMap<usize, Arc<Seat>>,
    numbers_used: usize,
    numbers_freed: BTreeSet<usize>,
    /// Threads that have left and that nobody has yet undertaken to join.
    exited: Vec<JoinHandle<()>>,
}

impl Crew {
    #[inline]
    pub fn starting(&self) -> usize {
        self.launchers.len()
    }

    pub fn is_launcher(&self, thread: ThreadId) -> bool {
        self.launchers.contains(&thread)
    }

    pub fn is_gone(&self) -> bool {
        self.threads == 0
    }

    pub fn seats(&self) -> Vec<Arc<Seat>> {
        self.seats.values().cloned().collect()
    }
}

/// What a worker is started for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::pool) enum Errand {
    /// A first task, which counts as running meanwhile.
    Task,
    Queue,
}

/// A worker that is counted and has no thread yet. It must come back to `launched` or `launch_failed`.
#[derive(Debug)]
#[must_use]
pub(in crate::pool) struct Reservation {
    pub number: usize,
    errand: Errand,
}

impl Dispatch {
    #[inline]
    pub(super) fn started(&self) -> usize {
        self.ctl.workers() - self.crew.starting()
    }

    pub(super) fn reserve(&mut self, errand: Errand) -> Reservation {
        self.ctl.set_workers(self.ctl.workers() + 1);
        self.running += usize::from(errand == Errand::Task);
        self.crew.launchers.push(thread::current().id());
        self.crew.threads += 1;
        let number = self.crew.numbers_freed.pop_first().unwrap_or_else(|| {
            self.crew.numbers_used += 1;
            self.crew.numbers_used
        });
        Reservation { number, errand }
    }

    /// Reserves a worker if there are fewer than the core.
    pub fn reserve_core(&mut self) -> Option<Reservation> {
        let wanted = self.ctl.state() == RunState::Running && self.ctl.workers() < self.settings.core_threads;
        wanted.then(|| self.reserve(Errand::Queue))
    }

    /// Reserves a worker if a runnable task lacks one and there are fewer than `limit`.
    pub fn reserve_for_backlog(&mut self, limit: usize) -> Option<Reservation> {
        let counts = self.counts();
        (counts.workers < counts.tasks.min(limit).min(self.settings.max_threads)).then(|| self.reserve(Errand::Queue))
    }

    pub fn add_seat(&mut self, seat: &Arc<Seat>) {
        self.crew.seats.insert(seat.number, Arc::clone(seat));
    }

    /// The reserved worker has started. `first` chooses its first job before anyone else sees the room.
    pub fn launched(&mut self, reservation: Reservation, first: impl FnOnce(&mut Self) -> Option<Job>) -> Option<Job> {
        self.end_reservation(&reservation);
        self.tally.largest = self.tally.largest.max(self.started());
        if self.started() - 1 == self.settings.core_threads {
            // Those that fell asleep within the core have no keep-alive running.
            self.nudge_sleepers();
        }
        let first = first(self);
        self.after_ending();
        first
    }

    pub fn launch_failed(&mut self, reservation: Reservation) {
        self.end_reservation(&reservation);
        self.ctl.set_workers(self.ctl.workers() - 1);
        self.after_ending();
        self.thread_gone(Some(reservation.number));
    }

    fn end_reservation(&mut self, reservation: &Reservation) {
        let launcher = thread::current().id();
        if let Some(index) = self.crew.launchers.iter().position(|&other| other == launcher) {
            self.crew.launchers.swap_remove(index);
        }
        self.running -= usize::from(reservation.errand == Errand::Task);
        self.announce(Event::LaunchSettled);
    }

    /// Takes as many idle workers off the count as exceed the maximum.
    pub(super) fn shed_idle_workers(&mut self) {
        let excess = self.started().saturating_sub(self.settings.max_threads.max(self.running));
        self.ctl.set_workers(self.ctl.workers() - excess);
        self.crew.dismissed += excess;
        for _ in 0..excess {
            self.idle.call_oldest().into_iter().for_each(|sleeper| self.unpark(sleeper));
        }
    }

    /// Whether a worker without a task should leave although there may be work.
    #[inline]
    pub(super) fn is_overstaffed(&self) -> bool {
        self.crew.dismissed > 0 || self.started() > self.settings.max_threads
    }

    pub(super) fn retire(&mut self, seat: &Seat) {
        match self.crew.dismissed.checked_sub(1) {
            Some(rest) => self.crew.dismissed = rest,
            None => self.ctl.set_workers(self.ctl.workers() - 1),
        }
        seat.vacate();
        self.staff();
        self.promise_room();
        if self.ctl.workers() == 0 {
            let memory = self.backlog.fifo().release();
            self.free(memory);
        }
    }

    /// Leaves a thread for someone else to join, and returns those that the caller must join. Each thread that exits
    /// joins the ones before it, so whoever joins the last has joined them all.
    pub fn pass_on_joining(&mut self, own: Option<JoinHandle<()>>) -> Vec<JoinHandle<()>> {
        std::mem::replace(&mut self.crew.exited, Vec::from_iter(own))
    }

    /// Leaves a thread that never became a worker to be joined. Returns those that have returned, to be joined now,
    /// so that a factory that keeps failing leaves no pile.
    pub fn abandon_thread(&mut self, thread: JoinHandle<()>) -> Vec<JoinHandle<()>> {
        let (returned, rest) = std::mem::take(&mut self.crew.exited).into_iter().partition(has_returned);
        self.crew.exited = rest;
        self.crew.exited.push(thread);
        returned
    }

    pub fn timer_starting(&mut self) -> bool {
        let running = self.ctl.state() == RunState::Running;
        self.crew.threads += usize::from(running);
        running
    }

    /// A thread's last visit. `number` is a worker's.
    pub fn thread_gone(&mut self, number: Option<usize>) {
        if let Some(number) = number {
            self.crew.seats.remove(&number);
            self.crew.numbers_freed.insert(number);
        }
        self.crew.threads -= 1;
        if self.ctl.state() != RunState::Running {
            self.nudge_timer();
        }
        self.try_tidy();
    }
}
