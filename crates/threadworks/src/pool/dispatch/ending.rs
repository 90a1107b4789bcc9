//! How tasks end, and who waits for the pool to be idle.
//!
//! A *guest* is a thread that runs or ends a task without a worker's slot. It is a caller under `CallerRuns`, a worker
//! that runs the task that it joins, or a thread that drops a cancelled, evicted or expired task. The dispatch lists
//! its guests, so that `wait_idle` and termination wait for them. The list also lets the pool detect a guest that waits
//! for the pool itself, which would otherwise hang.

use std::sync::Arc;

use super::{Dispatch, Event, Guest, Watch};
use crate::pool::RunState;
use crate::sync::{Stamp, Waiter, thread};
use crate::task::{Area, CancelSignal, Ending, Header, Host, Job, Needs};

/// A task whose captures are gone and whose hooks have run. It is yet to be counted and resolved.
#[derive(Clone, Copy)]
pub(in crate::pool) struct Ended<'a> {
    pub ending: Ending,
    /// `None` if it has no handle, or a cancel took its closure first and resolves the handle itself.
    pub task: Option<&'a Header>,
    /// The key, the group's thread and the weight that it still has.
    pub needs: Needs,
}

/// How a job ends that is taken from this area and not run.
fn ending_in(area: Area) -> Ending {
    match area {
        Area::Expired => Ending::Expired,
        Area::GivenUp => Ending::Shutdown,
        _ => Ending::Cancelled,
    }
}

impl Dispatch {
    /// A worker reports a task that it could not finish without the lock.
    pub fn finish(&mut self, ended: Ended<'_>) {
        self.gate.leave();
        self.settle(ended);
    }

    fn settle(&mut self, Ended { ending, task, needs }: Ended<'_>) {
        // The key first: the job that gets it may be of this group, which then need not be freed and made again.
        if let Some(key) = needs.key {
            self.release_key(key);
        }
        if let Some(group) = needs.group {
            self.backlog.groups.release(group);
        }
        self.release_weight(needs);
        // Before anyone sees the task end, and submits the next.
        self.announce_if_idle();
        self.count_and_resolve(ending, task);
    }

    /// A task with these needs has ended, and its captures are no longer the pool's.
    pub fn release_weight(&mut self, needs: Needs) {
        self.weights.remove(needs);
        self.blocked.by_needs.reconsider(needs);
    }

    pub(super) fn count_and_resolve(&mut self, ending: Ending, task: Option<&Header>) {
        *match ending {
            Ending::Completed | Ending::Interrupted => &mut self.tally.completed,
            Ending::Panicked => &mut self.tally.panicked,
            Ending::Cancelled => &mut self.tally.cancelled,
            Ending::Discarded => &mut self.tally.discarded,
            Ending::Expired => &mut self.tally.expired,
            Ending::Shutdown => &mut self.tally.returned,
        } += 1;
        if let Some(task) = task {
            self.chores.wake_all(task.end(ending));
        }
    }

    pub(super) fn add_guest(&mut self) {
        self.guests.push(Guest { thread: thread::current().id(), signal: None });
    }

    /// Lists the calling thread as a guest that runs a task, and returns that task's signal.
    pub(super) fn add_running_guest(&mut self) -> Arc<CancelSignal> {
        let signal = Arc::default();
        self.guests.push(Guest { thread: thread::current().id(), signal: Some(Arc::clone(&signal)) });
        signal
    }

    /// A guest is done with its innermost task.
    pub fn dismiss_guest(&mut self, ended: Ended<'_>) {
        let thread = thread::current().id();
        self.guests.remove(self.guests.iter().rposition(|guest| guest.thread == thread).expect("it is a guest"));
        self.settle(ended);
    }

    /// Removes a task that has not started, for the caller to end as a guest.
    pub(super) fn withdraw_task(&mut self, task: &Header, host: &dyn Host) -> Option<(Job, Ending)> {
        // A job moves from behind its key to the fast queue without this lock, so the places are tried in that order.
        let behind_key = task.place().filter(|place| matches!(place.area, Area::BehindKey(_)));
        let place = behind_key.or_else(|| self.backlog.find(task));
        let placed = place.and_then(|place| Some((self.withdraw(place, |job| job.is(task))?, ending_in(place.area))));
        let (job, ending) = placed.or_else(|| Some((self.withdraw_without_place(task, host)?, Ending::Cancelled)))?;
        self.add_guest();
        // Its deadline may have passed before the timer thread could wake.
        let has_expired = ending == Ending::Cancelled && job.expires().has_passed();
        Some((job, if has_expired { Ending::Expired } else { ending }))
    }

    fn withdraw_without_place(&mut self, task: &Header, host: &dyn Host) -> Option<Job> {
        let Some(job) = self.take_from_fast_queue(task, host) else {
            return self.backlog.scheduled.withdraw(task, host);
        };
        self.give_up_place(&job, Area::Queue);
        Some(job)
    }

    /// Removes the next job in `Area::Expired` or `Area::GivenUp`, for the caller to end as a guest.
    pub fn take_to_drop(&mut self, area: Area) -> Option<(Job, Ending)> {
        let job = self.backlog.pop_to_drop(area)?;
        self.add_guest();
        Some((job, ending_in(area)))
    }

    /// The tasks that are running, on workers or on guests.
    pub fn still_running(&self) -> usize {
        self.running() + self.guests.len()
    }

    /// A scheduled job that is due keeps the pool from being idle, whether or not the timer thread has seen it.
    fn is_idle_now(&mut self) -> bool {
        while self.is_idle() && self.backlog.scheduled.len() > 0 && self.queue_next_due_job(Stamp::now()) {}
        let is_idle = self.is_idle();
        if is_idle {
            // The last task's place is free a moment before its handle resolves.
            self.roster.statuses().for_each(|worker| worker.wait_until_resolved());
        }
        is_idle
    }

    pub(super) fn announce_if_idle(&mut self) {
        if self.watchers.is_watched(Event::Idle) && self.is_idle_now() {
            self.watchers.announce(Event::Idle, &mut self.chores);
        }
    }

    /// Says whether the event has happened. If it has not, `waiter` will be woken when it does.
    pub fn watch(&mut self, watch: &mut Watch, waiter: Waiter) -> bool {
        let was_announced = self.unwatch(watch);
        let happened = match watch.event {
            Event::Idle => was_announced || self.is_idle_now(),
            // All that wait are told of any room, and others may have taken it since.
            Event::Room => self.has_room(),
            Event::Terminated => self.roster.state() == RunState::Terminated,
        };
        if happened {
            self.chores.forget(waiter);
        } else {
            self.watchers.add(watch, waiter);
        }
        happened
    }

    /// Ends the interest, and says whether the event happened first.
    pub fn unwatch(&mut self, watch: &mut Watch) -> bool {
        self.watchers.remove(watch, &mut self.chores)
    }
}
