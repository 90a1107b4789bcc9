//! How tasks end, and how the pool does.

use std::sync::Arc;

use super::{Dispatch, Event};
use crate::pool::RunState;
use crate::sync::thread;
use crate::task::{Ending, Header, Job, KeyId, Place, Tracked, Watchers};

/// A task whose captures are gone and whose hooks have run. It is yet to be counted and resolved.
pub(in crate::pool) struct Ended {
    pub ending: Ending,
    pub cell: Option<Arc<dyn Tracked>>,
    /// The key that it still has.
    pub key: Option<KeyId>,
}

impl Ended {
    /// For `perform` to fill in.
    pub fn blank() -> Self {
        Self { ending: Ending::Completed, cell: None, key: None }
    }
}

impl Dispatch {
    /// Counts the task and resolves its handle in one visit, so nobody sees one without the other.
    #[inline]
    pub(super) fn settle(&mut self, ended: &Ended) {
        *match ended.ending {
            Ending::Completed => &mut self.completed,
            Ending::Panicked => &mut self.tally.panicked,
            Ending::Cancelled => &mut self.tally.cancelled,
            Ending::Discarded => &mut self.tally.discarded,
            Ending::Expired => &mut self.tally.expired,
            Ending::Shutdown => &mut self.tally.returned,
        } += 1;
        if let Some(key) = ended.key {
            self.backlog.release(key);
        }
        if let Some(cell) = &ended.cell {
            match cell.header().end(ended.ending) {
                Watchers::Nobody => {}
                watchers => self.wake_watchers(cell, watchers),
            }
        }
        self.after_ending();
    }

    #[inline]
    pub(super) fn after_ending(&mut self) {
        if self.blocked.anyone_waits() {
            self.promise_room();
        }
        if self.backlog.runnable() == 0 && self.is_watched(Event::Idle) && self.is_idle() {
            self.announce(Event::Idle);
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.running + self.backlog.runnable() + self.backlog.held() + self.guests.len() == 0
    }

    pub(super) fn add_guest(&mut self) {
        self.guests.push(thread::current().id());
    }

    /// Whether the pool is waiting for something that the calling thread is in the middle of.
    pub fn waits_for_this_thread(&self) -> bool {
        let thread = thread::current().id();
        self.guests.contains(&thread) || self.crew.is_launcher(thread)
    }

    /// A guest is done with its tasks.
    pub fn dismiss_guest(&mut self, ended: &[Ended]) {
        let thread = thread::current().id();
        if let Some(index) = self.guests.iter().rposition(|&guest| guest == thread) {
            self.guests.swap_remove(index);
        }
        ended.iter().for_each(|ended| self.settle(ended));
        self.staff();
        self.after_ending();
        self.try_tidy();
    }

    /// Removes a waiting job, for the caller to end as a guest.
    pub(super) fn withdraw(&mut self, place: Place) -> Option<Job> {
        let job = self.backlog.withdraw(place)?;
        self.add_guest();
        self.promise_room();
        Some(job)
    }

    pub fn withdraw_task(&mut self, task: &Header) -> Option<Job> {
        self.withdraw(self.backlog.find(task)?)
    }

    /// Removes a runnable job, for a worker to run as a guest inside its own task.
    pub fn take_runnable(&mut self, task: &Header) -> Option<Job> {
        let place = self.backlog.find(task).filter(|place| matches!(place, Place::Fifo(_) | Place::Ordered(_)))?;
        let job = self.backlog.take(place)?;
        self.add_guest();
        self.promise_room();
        Some(job)
    }

    /// Enters `Shutdown` or `Stop`. Returns the queued jobs and the scheduled jobs that the pool gives up, for the
    /// caller to end as a guest; `None` if the pool was that far already.
    pub fn close(&mut self, to: RunState) -> Option<(Vec<Job>, Vec<Job>)> {
        if self.ctl.state() >= to {
            return None;
        }
        self.ctl.advance(to);
        while let Some(sleeper) = self.idle.call_oldest() {
            self.unpark(sleeper);
        }
        self.nudge_submitters();
        self.announce(Event::LaunchSettled);
        self.nudge_timer();
        self.add_guest();
        let queued = if to == RunState::Stop { self.backlog.drain_queued() } else { Vec::new() };
        Some((queued, self.backlog.drain_scheduled()))
    }

    /// The tasks that are running, on workers or on callers.
    pub fn still_running(&self) -> usize {
        self.running + self.guests.len()
    }

    pub(super) fn try_tidy(&mut self) {
        if matches!(self.ctl.state(), RunState::Shutdown | RunState::Stop) && self.crew.is_gone() && self.is_idle() {
            self.ctl.advance(RunState::Tidying);
            self.add_guest();
            self.order_tidying();
        }
    }

    pub fn terminate(&mut self) {
        self.ctl.advance(RunState::Terminated);
        self.dismiss_guest(&[]);
        self.announce(Event::Terminated);
    }
}
