//! The right to a task's result: what every kind of handle is made of. A cell has one at most.

use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::canceller::{cancel, interrupt};
use super::cell::ResultCell;
use super::{Area, Canceller, Header, NewCell, RunHere, TaskError, ThreadRole, is_cancelled, passing_requests_on};
use crate::sync::{Stamp, after_spinning, spin_until};

pub(crate) struct RawHandle<'a, T> {
    cell: Arc<dyn ResultCell<T> + 'a>,
    has_given_result: bool,
}

impl Header {
    /// Runs the task on this thread if that is a worker of the pool where the task is runnable.
    pub fn run_here(&self) -> RunHere {
        if !ThreadRole::is_any_worker() || self.is_resolved() {
            return RunHere::Elsewhere;
        }
        self.host().map_or(RunHere::Elsewhere, |host| host.run_here(self))
    }

    /// Waits for the handle to resolve, however long it takes, running the task here if this worker can.
    pub fn finish(&self) {
        while !self.is_resolved() {
            let until = match self.run_here() {
                RunHere::NotYet { retry_at } => retry_at,
                RunHere::Ran | RunHere::Elsewhere => Stamp::NEVER,
            };
            self.end_if_waiting_in(Area::Expired);
            self.wait(until);
        }
    }

    /// As [`finish`](Self::finish), for several tasks. All that this worker can run comes first: a task that it waits for
    /// may be waiting for a later one.
    pub fn finish_all<'a>(tasks: impl Iterator<Item = &'a Self> + Clone) {
        tasks.clone().for_each(|task| _ = task.run_here());
        tasks.for_each(Self::finish);
    }

    /// Tasks that will never run are dropped in turn. The destructor of one may wait for another, which must
    /// therefore not wait for its own turn. Expired tasks have many helpers, so only a join ends one of those.
    fn end_if_waiting_in(&self, area: Area) {
        if self.place().is_some_and(|place| place.area == area) {
            if let Some(host) = self.host() {
                host.cancel(self);
            }
        }
    }

    /// Waits until the handle resolves or `deadline` passes, and says whether it has resolved.
    pub fn wait(&self, deadline: Stamp) -> bool {
        if self.is_resolved() || deadline.has_passed() {
            return self.is_resolved();
        }
        self.end_if_waiting_in(Area::GivenUp);
        spin_until(Duration::ZERO, || self.is_resolved())
            || after_spinning(|| self.park_until(Self::is_resolved, deadline))
    }
}

impl<'a, T> RawHandle<'a, T> {
    pub fn new<F: FnOnce() -> T + Send + 'a>(cell: NewCell<F, T>) -> Self
    where
        T: Send + 'a,
    {
        Self { cell: cell.into_result_cell(), has_given_result: false }
    }

    pub fn header(&self) -> &Header {
        self.cell.header()
    }

    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        let deadline = Stamp::after(timeout);
        if deadline == Stamp::NEVER {
            self.header().finish();
        }
        self.header().wait(deadline)
    }

    pub fn join(mut self) -> Result<T, TaskError> {
        if !self.header().is_resolved() {
            passing_requests_on(|| self.interrupt(), || self.header().finish());
        }
        self.take()
    }

    /// Has `waker` woken when the handle resolves, in place of any earlier one. It is `Ready` if it has resolved.
    pub fn set_waker(&mut self, waker: &Waker) -> Poll<()> {
        // SAFETY: `new` consumes the `NewCell`, so this is the one handle, and it is borrowed exclusively.
        unsafe { self.header().set_waker(waker) }
    }

    pub fn poll(&mut self, waker: &Waker) -> Poll<Result<T, TaskError>> {
        assert!(!self.has_given_result, "a task handle was polled after it gave its result");
        let header = self.header();
        if !header.is_resolved() {
            header.end_if_waiting_in(Area::GivenUp);
        }
        self.set_waker(waker).map(|()| self.take())
    }

    /// The answer of a handle that has resolved.
    fn take(&mut self) -> Result<T, TaskError> {
        self.has_given_result = true;
        let error = if self.header().state().has_timed_out() {
            self.header().acknowledge();
            self.cell.detach();
            TaskError::TimedOut
        } else {
            match self.cell.join() {
                Some(Ok(value)) => return Ok(value),
                Some(Err(panic)) => TaskError::Panicked(panic),
                None => self.header().unfinished_error().unwrap_or(TaskError::Discarded),
            }
        };
        // If the calling task has been asked to cancel, that may be why this one failed. Then it has seen the request.
        is_cancelled();
        Err(error)
    }

    /// Cancels the task along with the one that waits for it.
    pub fn interrupt(&self) {
        interrupt(&*self.cell);
    }

    pub fn cancel(&self) -> bool {
        cancel(&*self.cell)
    }
}

impl<T: 'static> RawHandle<'static, T> {
    pub fn canceller(&self) -> Canceller {
        Canceller(Arc::clone(&self.cell).into_any())
    }
}

impl<T> Drop for RawHandle<'_, T> {
    fn drop(&mut self) {
        if !self.has_given_result {
            // SAFETY: as in `set_waker`.
            unsafe { self.header().clear_waker() };
            self.cell.detach();
        }
    }
}
