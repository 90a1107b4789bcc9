//! Those who wait: threads and futures.

use std::task::Waker;

use super::{Parker, thread};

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

/// Parked threads. The first needs no allocation.
pub(crate) type Parkers = smallvec::SmallVec<[Parker; 1]>;

/// Takes the calling thread off the list, if it is on it.
pub(crate) fn unlist_this_thread(threads: &mut Parkers) {
    threads.retain(|other| other.thread() != thread::current().id());
}
