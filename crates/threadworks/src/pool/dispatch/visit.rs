//! A worker's visit: it reports what it did and learns what to do next, under one lock.

use std::sync::Arc;
use std::time::Duration;

use super::chores::Weight;
use super::{Dispatch, Ended};
use crate::pool::RunState;
use crate::pool::seat::Seat;
use crate::queue::LINGER;
use crate::stats::WorkerState;
use crate::sync::{Parker, Spinner, Stamp};
use crate::task::Job;

/// A worker's own state between visits.
pub(in crate::pool) struct Shift {
    pub seat: Arc<Seat>,
    pub parker: Parker,
    /// The job to run, after `Next::Run`.
    pub job: Option<Job>,
    /// The job just run. Its cell stays here so that it is dropped after unlocking.
    pub ended: Ended,
    pub spinner: Spinner,
    /// How long it has been without a task, and the time, both as of its last waking.
    pub idle_for: Duration,
    pub woke_at: Stamp,
    pub sleep_limit: Duration,
    /// What it was last told.
    pub last: Next,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::pool) enum Next {
    Run,
    /// Spin until the bell rings, briefly.
    Search,
    /// Park for at most `Shift::sleep_limit`.
    Sleep,
    /// Perform the chores, and come back.
    Return,
    Exit,
}

impl Dispatch {
    /// The visit under load, on its own: one plain task is done and the next is there, so the counts of running tasks
    /// and of workers stay as they are. Says whether it was so; if not, it has done nothing.
    #[inline(always)]
    pub fn relay(&mut self, shift: &mut Shift) -> bool {
        let ordinary = !self.blocked.anyone_waits() && !self.is_overstaffed();
        if !ordinary || !self.backlog.pop_plain(&mut shift.job) {
            return false;
        }
        shift.seat.count_task();
        self.completed += 1;
        self.staff();
        true
    }

    #[inline]
    pub fn visit(&mut self, shift: &mut Shift) -> Next {
        match shift.last {
            Next::Run => {
                shift.seat.count_task();
                shift.idle_for = Duration::ZERO;
                self.running -= 1;
                self.settle(&shift.ended);
            }
            Next::Search => self.idle.end_search(),
            Next::Sleep if !self.idle.answer(&shift.seat) => {
                if self.backlog.runnable() == 0 && !self.has_timed_out(shift) {
                    return self.doze(shift);
                }
                self.idle.get_up(&shift.seat);
            }
            Next::Sleep | Next::Return | Next::Exit => {}
        }
        if self.weight != Weight::UserCode && !self.is_overstaffed() && self.backlog.pop(&mut shift.job) {
            self.running += 1;
            shift.seat.set_state(WorkerState::Running);
            self.staff();
            return Next::Run;
        }
        self.without_task(shift)
    }

    #[inline(never)]
    fn without_task(&mut self, shift: &mut Shift) -> Next {
        shift.seat.set_state(WorkerState::Idle);
        if self.weight == Weight::UserCode {
            self.staff();
            return Next::Return;
        }
        // Jobs that wait for a key need not hold this worker: whichever has their key will take them.
        if self.is_overstaffed() || self.ctl.state() != RunState::Running || self.has_timed_out(shift) {
            self.retire(&shift.seat);
            return Next::Exit;
        }
        if shift.last != Next::Search && shift.spinner.pays() && self.idle.begin_search() {
            return Next::Search;
        }
        self.idle.lie_down(&shift.seat, &shift.parker);
        self.doze(shift)
    }

    fn keep_alive(&self) -> Duration {
        let spare = self.settings.core_timeout || self.started() > self.settings.core_threads;
        if spare { self.settings.keep_alive } else { Duration::MAX }
    }

    fn has_timed_out(&self, shift: &Shift) -> bool {
        shift.idle_for >= self.keep_alive()
    }

    fn doze(&mut self, shift: &mut Shift) -> Next {
        let memory = self.backlog.fifo().trim(shift.woke_at);
        self.free(memory);
        let limit = match self.keep_alive() {
            Duration::MAX => Duration::MAX,
            keep_alive => keep_alive.saturating_sub(shift.idle_for),
        };
        shift.sleep_limit = if self.backlog.fifo().has_surplus() { limit.min(LINGER) } else { limit };
        Next::Sleep
    }
}
