//! The right to a task's result: what every kind of handle is made of. A cell has one at most.

use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::canceller::cancel;
use super::cell::ResultCell;
use super::{Area, Canceller, Header, NewCell, RunHere, TaskError, ThreadRole};
use crate::sync::{Stamp, after_spinning, spin_until};

pub(crate) struct RawHandle<'a, T> {
    cell: Arc<dyn ResultCell<T> + 'a>,
    has_given_result: bool,
}

impl Header {
    /// Runs the task on this thread if that is a worker of the pool where the task is runnable.
    pub fn run_here(&self) -> RunHere {
        if !ThreadRole::is_any_worker() || self.has_ended() {
            return RunHere::Elsewhere;
        }
        self.host().map_or(RunHere::Elsewhere, |host| host.run_here(self))
    }

    /// Waits for the end, however long it takes, running the task here if this worker can.
    pub fn finish(&self) {
        while !self.has_ended() {
            let until = match self.run_here() {
                RunHere::NotYet { retry_at } => retry_at,
                RunHere::Ran | RunHere::Elsewhere => Stamp::NEVER,
            };
            self.end_if_waiting_in(Area::Expired);
            self.wait(until);
        }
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

    /// Waits until the task ends or `deadline` passes, and says whether it has ended.
    pub fn wait(&self, deadline: Stamp) -> bool {
        if self.has_ended() || deadline.has_passed() {
            return self.has_ended();
        }
        self.end_if_waiting_in(Area::GivenUp);
        spin_until(Duration::ZERO, || self.has_ended()) || after_spinning(|| self.park_until_ended(deadline))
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
        self.header().wait(Stamp::after(timeout))
    }

    pub fn join(mut self) -> Result<T, TaskError> {
        self.header().finish();
        self.take()
    }

    /// Has `waker` woken when the task ends, in place of any earlier one. It is `Ready` if the task has ended.
    pub fn set_waker(&mut self, waker: &Waker) -> Poll<()> {
        // SAFETY: `new` consumes the `NewCell`, so this is the one handle, and it is borrowed exclusively.
        unsafe { self.header().set_waker(waker) }
    }

    pub fn poll(&mut self, waker: &Waker) -> Poll<Result<T, TaskError>> {
        assert!(!self.has_given_result, "a task handle was polled after it gave its result");
        let header = self.header();
        if !header.has_ended() {
            header.end_if_waiting_in(Area::GivenUp);
        }
        self.set_waker(waker).map(|()| self.take())
    }

    /// The result of a task that has ended.
    fn take(&mut self) -> Result<T, TaskError> {
        self.has_given_result = true;
        match self.cell.join() {
            Some(result) => result.map_err(TaskError::Panicked),
            None => Err(self.header().unrun_error().unwrap_or(TaskError::Discarded)),
        }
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
