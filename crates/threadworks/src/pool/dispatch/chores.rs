//! What a visit to the pool's lock leaves to be done after unlocking: system calls and user code.

use std::sync::Arc;
use std::task::Waker;

use super::{Reservation, Turn};
use crate::sync::{Parker, Waiter};
use crate::task::{Job, Notices, Panic, RejectReason, Wakeups};

pub(in crate::pool) enum Chore {
    Unpark(Parker),
    Deliver(Notices),
    /// Starts a worker for jobs that have no submitter at hand.
    Launch(Reservation),
    Wake(Waker),
    DropWaker(Waker),
    /// Drops the job of a future that has waited for room in vain, and then tells the future.
    Refuse(Job, Arc<Turn>, RejectReason),
    Report(Panic),
    /// Runs `on_terminated`, and finishes the pool's life.
    Tidy,
}

#[derive(Default)]
pub(in crate::pool) struct Chores {
    /// These are done first, so that no thread waits for user code.
    system_calls: Vec<Chore>,
    user_code: Vec<Chore>,
}

impl Chores {
    /// User code may take any time, so a worker must not hold a task meanwhile, and the timer thread must not run it.
    pub(super) fn has_user_code(&self) -> bool {
        !self.user_code.is_empty()
    }

    pub(super) fn add_system_call(&mut self, chore: Chore) {
        self.system_calls.push(chore);
    }

    pub(super) fn add_user_code(&mut self, chore: Chore) {
        // Other user code might submit a task, and wait for the very worker that is yet to be started.
        let index = if matches!(chore, Chore::Launch(_)) { 0 } else { self.user_code.len() };
        self.user_code.insert(index, chore);
    }

    pub fn unpark(&mut self, thread: Parker) {
        self.add_system_call(Chore::Unpark(thread));
    }

    pub(super) fn wake(&mut self, waiter: Waiter) {
        match waiter {
            Waiter::Thread(thread) => self.unpark(thread),
            Waiter::Future(waker) => self.add_user_code(Chore::Wake(waker)),
        }
    }

    pub(super) fn wake_all(&mut self, Wakeups { future, threads }: Wakeups) {
        threads.into_iter().for_each(|thread| self.unpark(thread));
        if let Some(waker) = future {
            self.add_user_code(Chore::Wake(waker));
        }
    }

    /// Drops a waiter without waking it.
    pub(super) fn forget(&mut self, waiter: Waiter) {
        if let Waiter::Future(waker) = waiter {
            self.add_user_code(Chore::DropWaker(waker));
        }
    }

    /// Splits off the user code, for other threads to run.
    pub(super) fn take_user_code(&mut self) -> Vec<Chore> {
        std::mem::take(&mut self.user_code)
    }

    /// Takes them all, in the order in which they are to be done.
    pub(super) fn take(&mut self) -> Vec<Chore> {
        self.system_calls.append(&mut self.user_code);
        std::mem::take(&mut self.system_calls)
    }
}
