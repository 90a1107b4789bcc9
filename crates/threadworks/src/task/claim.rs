//! The right to a task's result: what every kind of handle is made of.

use std::cell::Cell;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::cell::Yields;
use super::{Ending, Header, Home, Place, TaskError};
use crate::sync::{Spinner, Stamp, per_thread};

per_thread!(SPINNER: Cell<Spinner> = Cell::new(Spinner::new()));

pub(crate) struct Claim<'a, T> {
    cell: Arc<dyn Yields<T> + 'a>,
    result: Taken,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Taken {
    NotYet,
    Already,
}

impl Header {
    /// Runs the task on this thread if that is a worker of the pool where the task is runnable. Says whether it did.
    pub fn help(&self) -> bool {
        Home::is_any_worker() && !self.has_ended() && self.host().is_some_and(|host| host.help(self))
    }

    /// Waits for the end, however long it takes, running the task here if this worker can.
    pub fn finish(&self) {
        if !self.has_ended() {
            self.help();
            self.wait(Stamp::NEVER);
        }
    }

    /// Waits until the task ends or `deadline` passes, and says whether it has ended.
    pub fn wait(&self, deadline: Stamp) -> bool {
        if self.has_ended() || deadline.has_passed() {
            return self.has_ended();
        }
        let mut spinner = SPINNER.with(Cell::get);
        if spinner.pays() && Spinner::spin(|| self.has_ended()) {
            return true;
        }
        let parked_at = Stamp::now();
        let ended = self.park_until_ended(deadline);
        spinner.waited(Stamp::now().since(parked_at));
        SPINNER.with(|remembered| remembered.set(spinner));
        ended
    }
}

impl<'a, T> Claim<'a, T> {
    #[inline]
    pub fn new<F: FnOnce() -> T + Send + 'a>(cell: Arc<super::Cell<F, T>>) -> Self
    where
        T: Send + 'a,
    {
        Self { cell, result: Taken::NotYet }
    }

    #[inline]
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

    pub fn poll(&mut self, waker: &Waker) -> Poll<Result<T, TaskError>> {
        assert!(self.result == Taken::NotYet, "a task handle was polled after it gave its result");
        let header = self.header();
        if header.has_ended() || header.register(waker.clone()) { Poll::Ready(self.take()) } else { Poll::Pending }
    }

    /// The result of a task that has ended.
    fn take(&mut self) -> Result<T, TaskError> {
        self.result = Taken::Already;
        match self.cell.detach() {
            Some(result) => result.map_err(TaskError::Panicked),
            None => {
                self.header().excuse();
                Err(self.header().unrun_error().unwrap_or(TaskError::Discarded))
            }
        }
    }

    pub fn cancel(&self) -> bool {
        let header = self.header();
        header.excuse();
        if header.has_ended() {
            return false;
        }
        if header.host().is_some_and(|host| host.withdraw(header)) {
            return true;
        }
        // Outside a pool, as with another executor, the closure is the only thing to take away.
        if header.place() == Place::Loose && !header.has_ended() && self.cell.drop_closure() {
            header.wake(header.end(Ending::Cancelled));
            return true;
        }
        header.request_cancel();
        false
    }
}

impl<T> Drop for Claim<'_, T> {
    fn drop(&mut self) {
        let header = self.header();
        header.unregister();
        if self.result == Taken::NotYet {
            match self.cell.abandon() {
                Some(Ok(value)) => header.guarded(|| drop(value)),
                Some(Err(panic)) => header.report(panic),
                None => {}
            }
        }
    }
}
