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
    /// The job just run. It stays here so that it is dropped after unlocking.
    pub ended: Option<Ended>,
    pub spinner: Spinner,
    /// How long it has been without a task, and the time, both as of its last waking.
    pub idle_for: Duration,
    pub woke_at: Stamp,
    /// What it was last told.
    pub last: Next,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::pool) enum Next {
    Run,
    /// Spin until the bell rings, briefly.
    Search,
    /// Park for at most this long.
    Sleep(Duration),
    /// Perform the chores, and come back.
    Return,
    Exit,
}

impl Dispatch {
    #[inline]
    pub fn visit(&mut self, shift: &mut Shift) -> Next {
        match shift.last {
            Next::Run => {
                shift.seat.count_task();
                self.running -= 1;
                shift.ended.iter().for_each(|ended| self.settle(ended));
            }
            Next::Search => self.idle.end_search(),
            Next::Sleep(_) if !self.idle.answer(&shift.seat) => {
                if self.backlog.runnable() == 0 && !self.has_timed_out(shift) {
                    return self.doze(shift);
                }
                self.idle.get_up(&shift.seat);
            }
            Next::Sleep(_) | Next::Return | Next::Exit => {}
        }
        if self.weight != Weight::UserCode && !self.is_overstaffed() && self.backlog.pop(&mut shift.job) {
            self.running += 1;
            shift.seat.set_state(WorkerState::Running);
            self.staff();
            return Next::Run;
        }
        self.without_task(shift)
    }

    fn without_task(&mut self, shift: &Shift) -> Next {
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

    fn doze(&mut self, shift: &Shift) -> Next {
        let memory = self.backlog.fifo().trim(shift.woke_at);
        self.free(memory);
        let limit = match self.keep_alive() {
            Duration::MAX => Duration::MAX,
            keep_alive => keep_alive.saturating_sub(shift.idle_for),
        };
        Next::Sleep(if self.backlog.fifo().has_surplus() { limit.min(LINGER) } else { limit })
    }
}
