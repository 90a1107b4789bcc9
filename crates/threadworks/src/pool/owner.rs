//! The pool's owner.

use std::ops::Deref;
use std::time::Duration;

use super::PoolHandle;
use super::dispatch::Closing;
use crate::task::Task;

/// The owner of a thread pool. It derefs to [`PoolHandle`], which has most of the methods.
///
/// Dropping the owner *drains* the pool and waits for termination, so `main` cannot return with work unfinished.
/// Draining is like [`shutdown`](PoolHandle::shutdown), except that the pool's own tasks can still submit, so a tree of
/// tasks finishes. To end an endless chain of tasks, call `shutdown`.
///
/// A drop inside one of the pool's own tasks does not wait. A drop during unwinding calls
/// [`shutdown_now`](PoolHandle::shutdown_now) and does not wait. In async code, await
/// [`terminated`](PoolHandle::terminated) before the drop, or use [`shutdown_background`](Self::shutdown_background).
///
/// Windows lets no thread start or exit while a thread-local's destructor runs. So there, do not keep the owner in a
/// `thread_local!`, and keep anything that is slow to drop in a [`worker_local`](PoolHandle::worker_local).
///
/// # An idle pool
///
/// An idle pool uses no CPU. Up to four workers spin for 50 µs before they sleep, and only if their last wait was
/// short.
///
/// The memory of a burst is freed about half a second later, except for up to 64 KiB for each priority that has been
/// used. With glibc, a worker calls `malloc_trim` after a burst of tens of thousands of tasks. Other allocators decide
/// for themselves whether to return freed memory to the system.
#[derive(Debug)]
#[must_use = "dropping a pool shuts it down"]
pub struct ThreadPool {
    handle: PoolHandle,
    drains_on_drop: bool,
}

/// What [`ThreadPool::shutdown_timeout`] left undone.
#[derive(Debug)]
#[non_exhaustive]
pub struct ShutdownReport {
    /// The tasks still queued at the deadline, as [`shutdown_now`](PoolHandle::shutdown_now) returns them.
    pub never_started: Vec<Task>,
    /// How many tasks were running at the deadline. They have been asked to cancel, and were not waited for.
    pub still_running: usize,
}

impl ThreadPool {
    pub(super) fn new(handle: PoolHandle) -> Self {
        Self { handle, drains_on_drop: true }
    }

    /// Lets the pool [drain](ThreadPool) for at most `timeout`. Then calls [`shutdown_now`](PoolHandle::shutdown_now),
    /// and returns without waiting further.
    pub fn shutdown_timeout(mut self, timeout: Duration) -> ShutdownReport {
        self.drains_on_drop = false;
        self.close(Closing::Drain);
        if self.await_termination(timeout) {
            return ShutdownReport { never_started: Vec::new(), still_running: 0 };
        }
        let (never_started, still_running) = self.close(Closing::Stop);
        ShutdownReport { never_started, still_running }
    }

    /// Lets the pool [drain](ThreadPool), for as long as the process lives, and does not wait.
    pub fn shutdown_background(mut self) {
        self.drains_on_drop = false;
        self.close(Closing::Drain);
    }
}

impl Deref for ThreadPool {
    type Target = PoolHandle;

    fn deref(&self) -> &PoolHandle {
        &self.handle
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        if self.drains_on_drop && std::thread::panicking() {
            drop(self.shutdown_now());
        } else if self.drains_on_drop {
            self.close(Closing::Drain);
            self.await_termination(Duration::MAX);
        }
    }
}
