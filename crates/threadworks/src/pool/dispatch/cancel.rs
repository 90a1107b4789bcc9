//! Asking running tasks to cancel: one by its handle, its id or its timeout, or all of them at a stop.
//!
//! A request to cancel is a bit in the task's cell, or the task's number in its thread's [`CancelSignal`]. The running
//! task notes when it has *seen* a request (`task/request.rs`). If it has seen one that the cell's owner did not make,
//! the cell drops the task's value and ends as interrupted. The worker then drops the worker states that the task used
//! (`task/state_use.rs`).
//!
//! At a timeout (`front/timeouts.rs`), the timer first *resolves* the handle and then makes the request. That is the
//! one case in which a handle resolves before its task has *ended*. A scope waits for the end.
//!
//! A task that waits for other tasks registers a callback that cancels them (`task/children.rs`).

use super::{Chore, Dispatch};
use crate::pool::status::WorkerStatus;
use crate::stats::TaskId;
use crate::sync::Stamp;
use crate::task::{CancelSignal, Ending, Header, Host, Job};

impl Dispatch {
    fn signals(&self) -> impl Iterator<Item = &CancelSignal> {
        let of_guests = self.guests.iter().filter_map(|guest| guest.signal.as_deref());
        self.roster.statuses().map(|worker| &worker.cancel_signal).chain(of_guests)
    }

    /// Resolves the handles of the tasks whose time is up, and asks those tasks to cancel.
    pub(super) fn time_out_tasks(&mut self, now: Stamp) {
        let fired = self.front.timeouts.scan(now, self.signals());
        self.tally.timed_out += fired.len() as u64;
        for (wakeups, notices) in fired {
            self.chores.wake_all(wakeups);
            self.chores.add_system_call(Chore::Deliver(notices));
        }
    }

    /// Says whether a worker is running that task.
    pub fn cancel_running(&mut self, task: TaskId) -> bool {
        self.signal_worker(|_, id| id == task)
    }

    /// Removes a task that has not started, for the caller to end as a guest, or else signals the worker that has it.
    pub fn cancel(&mut self, task: &Header, host: &dyn Host) -> Option<(Job, Ending)> {
        let withdrawn = self.withdraw_task(task, host);
        if withdrawn.is_none() && !task.has_ended() {
            self.signal_worker(|worker, _| worker.took_last(task));
        }
        withdrawn
    }

    /// The id is read first, so if the worker has moved on since, the request is for a task that has ended.
    fn signal_worker(&mut self, is_wanted: impl Fn(&WorkerStatus, TaskId) -> bool) -> bool {
        let mut running = self.roster.statuses().filter_map(|worker| Some((worker, worker.task_id()?)));
        let Some((worker, id)) = running.find(|&(worker, id)| is_wanted(worker, id)) else { return false };
        self.chores.add_system_call(Chore::Deliver(worker.cancel_signal.raise(id.earlier_tasks)));
        true
    }

    pub(super) fn cancel_all_running(&mut self) {
        for notices in self.signals().map(CancelSignal::raise_for_good).collect::<Vec<_>>() {
            self.chores.add_system_call(Chore::Deliver(notices));
        }
    }
}
