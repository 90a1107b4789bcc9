//! Locks, atomics, threads and time: the one seam between the pool and the machine.
//!
//! With `--cfg threadworks_loom` the same names come from loom, so the code that ships is the code that is checked.

#[cfg(all(target_os = "linux", target_arch = "x86_64", not(threadworks_loom)))]
mod counter;
#[cfg(threadworks_loom)]
mod model;
#[cfg(not(threadworks_loom))]
mod native;
mod process_threads;
mod scheduling;
mod spin;
mod stamp;
mod starter;
mod waiter;

#[cfg(threadworks_loom)]
pub use model::advance_time;
#[cfg(threadworks_loom)]
pub(crate) use model::*;
#[cfg(not(threadworks_loom))]
pub(crate) use native::*;
pub(crate) use process_threads::ProcessThread;
pub(crate) use spin::{after_spinning, note_cpus, snooze, spin_until};
#[cfg(all(test, not(threadworks_loom)))]
pub(crate) use stamp::SIMULATED_TIME;
pub(crate) use stamp::{AtomicStamp, Stamp, nanos_of, park_until};
pub(crate) use starter::Starter;
pub(crate) use waiter::{Parkers, Waiter, unlist_this_thread};

/// Goes between two `SeqCst` accesses whose order matters. Loom takes those for `AcqRel`, and understands only a fence.
pub(crate) fn model_fence() {
    if cfg!(threadworks_loom) {
        fence(std::sync::atomic::Ordering::SeqCst);
    }
}
