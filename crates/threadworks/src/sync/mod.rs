//! Locks, atomics, threads and time: the one seam between the pool and the machine.
//!
//! With `--cfg threadworks_loom` the same names come from loom, so the code that ships is the code that is checked.
//! Every wait in the crate is [`park_until`] in a loop around a condition.

#[cfg(threadworks_loom)]
mod model;
#[cfg(not(threadworks_loom))]
mod native;
mod spin;
mod stamp;
mod waiter;

#[cfg(threadworks_loom)]
pub use model::advance_time;
#[cfg(threadworks_loom)]
pub(crate) use model::*;
#[cfg(not(threadworks_loom))]
pub(crate) use native::*;
pub(crate) use spin::{Spinner, give_way};
pub(crate) use stamp::Stamp;
pub(crate) use waiter::{Parkers, Waiter};

/// Keeps a value on cache lines of its own, so that writing it does not slow readers of its neighbours.
#[derive(Debug, Default)]
#[repr(align(128))]
pub(crate) struct Padded<T>(pub T);

/// Parks the calling thread until it is unparked or `deadline` passes. It may also return for no reason.
pub(crate) fn park_until(deadline: Stamp) {
    if deadline == Stamp::NEVER { park() } else { park_until_nanos(deadline.nanos()) }
}
