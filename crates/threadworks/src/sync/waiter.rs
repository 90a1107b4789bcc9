//! Those who wait: threads and futures.

use std::task::Waker;

use super::{Parker, ThreadId};

/// A thread or a future to wake. Cloning, waking or dropping a `Waker` runs user code.
#[derive(Debug)]
pub(crate) enum Waiter {
    Thread(Parker),
    Future(Waker),
}

impl Waiter {
    pub fn this_thread() -> Self {
        Self::Thread(Parker::current())
    }
}

/// A list of parked threads that is two words long and allocates nothing for the first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Parkers {
    first: Option<Parker>,
    rest: Option<Box<Parkers>>,
}

impl Parkers {
    pub fn push(&mut self, parker: Parker) {
        if let Some(first) = self.first.replace(parker) {
            self.rest = Some(Box::new(Self { first: Some(first), rest: self.rest.take() }));
        }
    }

    pub fn remove(&mut self, thread: ThreadId) {
        for parker in std::mem::take(self) {
            if parker.thread() != thread {
                self.push(parker);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    pub fn unpark_all(self) {
        self.for_each(|parker| parker.unpark());
    }
}

impl Iterator for Parkers {
    type Item = Parker;

    fn next(&mut self) -> Option<Parker> {
        let first = self.first.take();
        if let Some(rest) = self.rest.take() {
            *self = *rest;
        }
        first
    }
}
